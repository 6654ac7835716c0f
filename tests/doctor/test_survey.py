"""Which boards `doctor` examines, and what it says of those that work."""

import json
import subprocess
import sys
from contextlib import closing
from itertools import count, repeat

import numpy as np
import pytest
from serial.tools.list_ports_common import ListPortInfo

from radar_drivers import awr1843, bgt60tr13c
from radar_drivers.awr1843.emulator.cli import State
from radar_drivers.virtual_ports import TerminalPort
from radar_stream.doctor import trial
from radar_stream.mountings import save_rotation

XDS110, BASEBOARD, BOOTLOADER = (0x0451, 0xBEF3), (0x058B, 0x0251), (0x03EB, 0x6124)


@pytest.fixture(autouse=True)
def bare_usb(plug, monkeypatch):
    plug()
    monkeypatch.setattr(bgt60tr13c.discovery, "find_devices", lambda backend: [])
    monkeypatch.setattr(trial, "WATCH_S", 0.3)


def usb_port(device, usb_id, location="1-9:1.0"):
    info = ListPortInfo(device, skip_link_detection=True)
    (info.vid, info.pid), info.location = usb_id, location
    return info


def ti_ports(board, place):
    ports = {board.port: f"{place}:1.0", board.data_port: f"{place}:1.3"}
    return [usb_port(port, XDS110, location) for port, location in ports.items()]


def wall(profile):
    return repeat(np.ones((7, 5), np.float32))


@pytest.fixture
def doctor(cli):
    def findings(*options):
        result = cli("doctor", "--json", *options)
        report = json.loads(result.stdout)
        assert result.returncode == bool(report["problems"])
        return [
            f"{each['subject']}, {each['level']}: {each['text']}" for each in report["findings"]
        ]

    return findings


def said(findings, *words):
    return any(all(word in finding for word in words) for finding in findings)


def test_with_no_options_every_board_is_tried_and_left_stopped(doctor, plug):
    with awr1843.Emulator(wall) as ti, awr1843.Emulator() as blind, bgt60tr13c.Emulator() as small:
        plug(*ti_ports(ti, "1-1"), *ti_ports(blind, "1-2"), usb_port(small.port, BASEBOARD))
        findings = doctor()
        assert State.RUNNING not in (ti.firmware.state, blind.firmware.state)
        assert small.firmware.sensor.run is None
    assert findings[0].startswith("installation, ok: radar-stream ")
    assert said(
        findings, f"awr1843 on {ti.port} (USB path 1-1), ok: Board 1-1", "frames of 7 points"
    )
    assert said(findings, f"awr1843 on {ti.port} ", "ok: The model runs on")
    assert said(findings, f"{blind.port} (USB path 1-2), warning", "no points", "cfarCfg")
    assert said(findings, f"bgt60tr13c on {small.port}, ok: Board {bgt60tr13c.Hardware().uuid}")
    assert said(findings, f"bgt60tr13c on {small.port}, warning", "radar-stream orient")
    assert not said(findings, ", problem: ")


def test_with_no_board_both_kinds_are_missed_in_plain_lines(cli):
    result = cli("doctor")
    assert (result.returncode, result.stderr) == (1, "radar-stream: found 2 problems\n")
    assert result.stdout.startswith("installation\n  ok       radar-stream ")
    assert "\n  problem  No TI radar board" in result.stdout
    assert "\n  problem  No Infineon radar board" in result.stdout


def test_a_board_in_its_bootloader_is_not_overlooked_beside_a_good_one(doctor, plug):
    with awr1843.Emulator(wall) as ti:
        plug(*ti_ports(ti, "1-1"), usb_port("/x/ttyACM7", BOOTLOADER))
        findings = doctor()
    assert said(findings, "bgt60tr13c, problem", "bootloader")
    assert said(findings, "awr1843 on", "ok: Board 1-1")


def test_a_port_tells_its_kind_by_usb_and_a_strange_one_is_left_alone(cli, doctor, plug):
    with bgt60tr13c.Emulator() as board, closing(TerminalPort()) as stranger:
        plug(usb_port(board.port, BASEBOARD))
        save_rotation(bgt60tr13c.Hardware().uuid, 90)
        findings = doctor("--port", board.port)
        result = cli("doctor", "--port", stranger.name)
        assert stranger.read() == b""
    assert said(findings, f"bgt60tr13c on {board.port}, ok: Board")
    assert not said(findings, "orient")
    assert result.returncode == 2
    assert "give --device" in result.stderr


@pytest.mark.parametrize(
    "options",
    [
        ("--device", "bgt60tr13c", "--data-port", "x"),
        ("--uuid", "0", "--data-port", "x"),
        ("--config", "absent.toml"),
        ("--config", "x.toml", "--port", "x"),
    ],
)
def test_options_that_make_no_sense_are_refused(cli, options):
    result = cli("doctor", *options)
    assert (result.returncode, result.stdout) == (2, "")


def test_a_settings_file_has_each_radar_tried_and_losses_told(doctor, tmp_path):
    numbers = count()
    with awr1843.Emulator(wall, damage=lambda packet: packet * (next(numbers) != 1)) as board:
        (tmp_path / "site.toml").write_text(
            f'[[radar]]\nname = "rear"\ndevice = "bgt60tr13c"\nport = "{tmp_path}/absent"\n'
            '[[radar]]\nname = "front"\ndevice = "awr1843"\nodometry = "doppler"\n'
            f'port = "{board.port}"\ndata_port = "{board.data_port}"\n'
        )
        findings = doctor("--config", tmp_path / "site.toml")
    assert said(findings, "rear, problem", "no such port")
    assert said(findings, "front, ok", "frames of 7 points")
    assert said(findings, "front, warning: 1 more were lost", "cable")


def test_a_port_whose_name_is_no_text_is_still_reported(doctor, tmp_path):
    findings = doctor("--device", "bgt60tr13c", "--port", f"{tmp_path}/\udcff")
    assert said(findings, "problem", "no such port")


def test_a_profile_that_cannot_work_is_a_finding(doctor, tmp_path):
    (tmp_path / "mute.cfg").write_text(awr1843.default_profile().text + "guiMonitor -1 0 0 0 0 0 0")
    findings = doctor("--device", "awr1843", "--profile", tmp_path / "mute.cfg")
    assert said(findings, "awr1843, problem", "turns the points off")


@pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")
def test_the_program_that_holds_a_port_is_named(doctor):
    hold = "import serial, sys; p = serial.Serial(sys.argv[1], exclusive=True); print(); input()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with (
        bgt60tr13c.Emulator() as board,
        subprocess.Popen([sys.executable, "-uc", hold, board.port], **pipes) as rival,
    ):
        rival.stdout.readline()
        findings = doctor("--device", "bgt60tr13c", "--port", board.port)
        rival.communicate(b"\n")
    assert said(findings, "problem", "another program is using it")
    assert said(findings, f"(process {rival.pid}) has {board.port} open")

"""The real driver against the emulator, through pseudo-terminals and sockets."""

import os
import pickle
import random
import time
from contextlib import closing, contextmanager
from itertools import chain, count, repeat

import numpy as np
import pytest

from radar_drivers.awr1843 import Awr1843, Emulator, NeedsResetError, OtherFirmwareError
from radar_drivers.awr1843.console import FirmwareInfo
from radar_drivers.awr1843.emulator import terminal
from radar_drivers.awr1843.emulator.cli import State
from radar_drivers.awr1843.script import settings_for
from radar_drivers.errors import DeviceError, InputError
from radar_drivers.serial_link import SerialLink, wait_for_input
from radar_drivers.virtual_ports import TerminalPort

PATIENT_S = 20


def radar_on(board, profile, patience_s=PATIENT_S):
    return Awr1843(profile, board.port, board.data_port, patience_s=patience_s)


@contextmanager
def running(profile, *source, patience_s=PATIENT_S, **options):
    with Emulator(*source, **options) as board, radar_on(board, profile, patience_s) as radar:
        yield board, radar


def hasten_watchdog(radar, monkeypatch):
    """Less patience from the start would fail the handshake on a busy machine."""
    monkeypatch.setattr(radar._watchdog, "_limit_s", 1.0)


@pytest.mark.parametrize("sockets", [False, True])
def test_frames_flow_and_leaving_stops_the_sensor(quick, counting_scene, take, sockets):
    profile = quick()
    with Emulator(counting_scene, sockets=sockets) as board:
        with radar_on(board, profile) as radar:
            frames = take(radar, 5)
        assert board.firmware.state == State.STOPPED
    assert str(radar.firmware) == "xWR18xx, mmWave SDK 03.06.02.00"
    assert (radar.notices, radar.counters.discarded_bytes) == ([], 0)
    for number, frame in enumerate(frames, start=1):
        assert frame.number == number
        assert frame.cloud.points.tolist() == [[number, 1, 0.5, -0.25, 20]]
        assert frame.cloud.doppler_step_mps == profile.doppler_step_mps
        assert board.firmware.started_ns < frame.cloud.time_ns < frame.received_ns
        assert frame.received_ns < time.monotonic_ns()


def test_a_driver_can_be_sent_to_another_process_before_it_is_entered(quick, take):
    with Emulator() as board, pickle.loads(pickle.dumps(radar_on(board, quick()))) as radar:
        assert take(radar, 1)


def test_no_points_is_not_no_bytes(quick, take):
    with running(quick()) as (_, radar):
        assert [len(frame.cloud.points) for frame in take(radar, 3)] == [0, 0, 0]


def test_read_gives_nothing_after_its_timeout(quick):
    with running(quick(), lambda _: iter(())) as (_, radar):
        assert radar.read(0) == radar.read(0.05) == []


def test_a_held_frame_comes_without_another_behind_it(quick, take):
    once = quick(frameCfg="0 2 16 1 20 1 0")
    with running(once, damage=lambda packet: packet[:-1] + b"\x02") as (_, radar):
        assert take(radar, 1)[0].number == 1


def test_each_subframe_has_its_own_doppler_step(quick, take):
    profile = quick(
        "advFrameCfg 2 0 0 1 0\n"
        "subFrameCfg 0 0 0 3 16 20 0 1 1 20\nsubFrameCfg 1 0 0 2 32 20 0 1 1 20",
        dfeDataOutputMode="3",
        frameCfg=None,
    )
    with running(profile) as (_, radar):
        steps = [frame.cloud.doppler_step_mps for frame in take(radar, 4)]
    assert steps == [subframe.doppler_step_mps for subframe in profile.subframes] * 2


def test_junk_in_the_boards_line_buffer_is_cleared(quick, take):
    with Emulator() as board:
        with closing(SerialLink(board.port, 115200)) as modem_manager:
            heard = b""
            while b"AT+GCAP" not in heard:
                modem_manager.write(b"AT+GCAP")
                wait_for_input([modem_manager], 0.1)
                heard += modem_manager.read()
        with radar_on(board, quick()) as radar:
            assert take(radar, 1)


def test_a_board_left_running_gives_no_stale_frames(quick, take):
    def scene(profile):
        return repeat(np.full((60, 5), profile.data_baud // 10**6, np.float32))

    with Emulator(scene) as board:
        crashed = radar_on(board, quick("configDataPort 3125000 1")).__enter__()
        crashed._command.close()
        crashed._data.close()
        while board.firmware.frames_sent < 30:
            board.wait(0.02)
        with radar_on(board, quick()) as radar:
            assert not take(radar, 1)[0].cloud.points.any()
    assert radar.notices == ["Changed the data port from 3125000 to 921600 baud."]


@pytest.mark.parametrize(
    ("sdk", "calib_data", "notice"), [("3.5", None, "Added"), ("3.2", "0 0 0", "Left out")]
)
def test_calib_data_is_fitted_to_the_firmware(quick, take, sdk, calib_data, notice):
    with running(quick(calibData=calib_data), sdk=sdk) as (_, radar):
        assert take(radar, 1)
    assert radar.notices[0].startswith(notice)


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"adcbufCfg": "0 1 0 1"}, r"edited.cfg, line 6: .*`adcbufCfg 0 1 0 1`.*Invalid usage"),
        ({"extra": "trackingCfg 1"}, r"'trackingCfg' is not recognized.*\n.*other firmware"),
        ({"aoaFovCfg": None}, r"Full configuration.*\n.*without aoaFovCfg"),
        ({"frameCfg": "0 2 255 0 100 1 0"}, r"Error -1.*\n.*radar cube"),
    ],
)
def test_a_rejection_gives_the_line_and_the_boards_words(quick, changes, words):
    with pytest.raises(InputError, match=words), running(quick(**changes)):
        pass


SDK_2 = {"cfarCfg": "-1 0 0 8 4 4 0 5120", "cfarFovCfg": None}


@pytest.mark.parametrize(
    ("changes", "platform", "sdk", "words"),
    [
        ({}, "xWR14xx", "02.01.00.04", "SDK 3"),
        ({}, "xWR68xx", "03.05.00.04", "77 GHz"),
        (SDK_2, "xWR18xx", "03.05.00.04", "SDK 1 or 2"),
        (SDK_2, "xWR14xx", "02.01.00.04", "an xWR16xx"),
    ],
)
def test_a_profile_for_another_board_is_named(edited, changes, platform, sdk, words):
    with pytest.raises(InputError, match=f"{words}.*the board is an {platform}"):
        settings_for(edited(**changes), FirmwareInfo(platform, sdk, ""))


def test_other_firmware_is_known_by_its_prompt(quick, monkeypatch):
    monkeypatch.setattr(terminal, "PROMPT", "MrrTIDesign:/>")
    with pytest.raises(OtherFirmwareError, match="medium-range"), running(quick()):
        pass


def test_only_damaged_frames_are_lost(quick, counting_scene, take):
    numbers = count(1)

    def drop_a_byte_of_the_third(packet):
        return packet[:50] + packet[51:] if next(numbers) == 3 else packet

    with running(quick(), counting_scene, damage=drop_a_byte_of_the_third) as (_, radar):
        assert [frame.number for frame in take(radar, 4)] == [1, 2, 4, 5]
    assert (radar.counters.damaged_packets, radar.counters.missed_frames) == (1, 1)


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda packet: b"", "started, but .* is silent"),
        (lambda packet: random.Random(0).randbytes(20), "hold no packet.*921600 baud"),
        (lambda packet: packet[:-9], "were damaged"),
    ],
)
def test_a_lack_of_frames_is_diagnosed(quick, take, monkeypatch, damage, words):
    with running(quick(), damage=damage) as (board, radar):
        while board.firmware.frames_sent < 3:
            board.wait(0.02)
        hasten_watchdog(radar, monkeypatch)
        with pytest.raises(DeviceError, match=words):
            take(radar, 1)


def test_a_frame_limit_is_named_and_entering_again_restarts(quick, take, monkeypatch):
    with Emulator() as board:
        radar = radar_on(board, quick(frameCfg="0 2 16 2 20 1 0"))
        with radar:
            take(radar, 2)
            hasten_watchdog(radar, monkeypatch)
            with pytest.raises(DeviceError, match="asks for only 2"):
                take(radar, 1)
        with radar:
            assert take(radar, 1)[0].number == 3


def test_an_overrun_is_heard_on_the_command_port(quick, take):
    def scene(_):
        return (np.ones((size, 5), np.float32) for size in chain([1], repeat(400)))

    with running(quick(), scene) as (_, radar):
        assert len(take(radar, 1)) == 1
        with pytest.raises(NeedsResetError, match=r"DPC Exception.*\n.*cfarCfg"):
            take(radar, 1)


def test_a_reboot_is_noticed(quick, take):
    with running(quick()) as (board, radar):
        board.reset()
        with pytest.raises(DeviceError, match="rebooted"):
            take(radar, 10_000)


@pytest.mark.parametrize("sockets", [False, True])
def test_unplugging_is_a_device_error(quick, take, sockets):
    with Emulator(sockets=sockets) as board:
        radar = radar_on(board, quick()).__enter__()
    with pytest.raises(DeviceError, match="unplugged"):
        take(radar, 10_000)
    radar.__exit__()


def test_swapped_ports_are_named(quick):
    with (
        Emulator() as board,
        pytest.raises(InputError, match=f"swapped. Use --port {board.port} "),
        Awr1843(quick(), board.data_port, board.port),
    ):
        pass


def test_a_board_without_a_prompt_asks_for_the_button(quick):
    with (
        closing(TerminalPort()) as command,
        closing(TerminalPort()) as data,
        pytest.raises(DeviceError, match=r"no prompt.*\n.*NRST"),
        Awr1843(quick(), command.name, data.name, patience_s=0.1),
    ):
        pass


def test_a_second_driver_is_refused_and_harms_nothing(quick, take):
    with running(quick()) as (board, radar):
        with pytest.raises(DeviceError, match="another program"), radar_on(board, quick()):
            pass
        assert take(radar, 3)


def test_absent_ports_and_unknown_urls(tmp_path):
    with pytest.raises(DeviceError, match="no such port"):
        SerialLink(str(tmp_path / "port"), 115200)
    with pytest.raises(InputError, match="serial port"):
        SerialLink("nonsense://", 115200)


def test_a_port_that_takes_nothing_times_out(monkeypatch):
    monkeypatch.setattr("radar_drivers.serial_link._WRITE_TIMEOUT_S", 0.05)
    with (
        closing(TerminalPort()) as port,
        closing(SerialLink(port.name, 115200)) as link,
        pytest.raises(DeviceError, match="takes no data"),
    ):
        link.write(os.urandom(1 << 22))


def test_a_port_without_a_descriptor_is_polled_as_on_windows():
    with closing(SerialLink("loop://", 115200)) as link:
        link.write(b"x")
        wait_for_input([link], PATIENT_S)
        assert link.read() == b"x"

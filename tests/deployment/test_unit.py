"""The installed files, as systemd's own programs read them."""

import json
import os
import shutil
import stat
import subprocess

import pytest

pytestmark = pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="needs systemd")

UNIT = "etc/systemd/system/radar-stream@.service"


def call(*command):
    result = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert result.returncode == 0, result.stdout + result.stderr
    return result


@pytest.mark.parametrize("options", [(), ("--gpu",)])
def test_systemd_has_no_complaint(install, tmp_path, options):
    """With a space and a per cent sign in the program's path, which must exist to pass."""
    program = "/opt/100%i radar/radar-stream"
    install(*options, executable=program)
    for name in (program, "/usr/bin/nvidia-modprobe"):
        (tmp_path / name[1:]).parent.mkdir(parents=True)
        (tmp_path / name[1:]).touch(0o755)
    (tmp_path / UNIT).with_name("sysinit.target").write_text("[Unit]\n")
    verify = ("systemd-analyze", "verify", f"--root={tmp_path}", "radar-stream@front.service")
    result = call(*verify)
    assert result.stdout + result.stderr == ""
    (tmp_path / program[1:]).unlink()
    assert program in subprocess.run(verify, capture_output=True, text=True).stderr


@pytest.mark.parametrize("options", [(), ("--gpu",)])
def test_the_sandbox_is_tight_but_leaves_the_boards(install, tmp_path, options):
    install(*options)
    security = ("systemd-analyze", "security", "--offline=yes", f"--root={tmp_path}")
    report = call(*security, "--threshold=20", "--json=short", "radar-stream@front.service")
    checks = {check["name"]: check for check in json.loads(report.stdout)}
    assert checks["User=/DynamicUser="]["set"]
    assert not checks["PrivateDevices="]["set"]
    devices = checks["DeviceAllow="]["description"]
    assert all(f"char-{kind}" in devices for kind in ("ttyACM", "ttyUSB", "usb_device", "iio"))
    assert ("nvidia" in devices) == bool(options)


def test_the_unit_is_watched_and_restarted_unless_its_settings_are_wrong(install, cli, tmp_path):
    install()
    lines = (tmp_path / UNIT).read_text().splitlines()
    settings = dict(line.split("=", 1) for line in lines if "=" in line and line[0] != "#")
    wanted = {"Type": "notify", "Restart": "always", "StartLimitIntervalSec": "0"}
    assert wanted.items() <= settings.items()
    assert int(settings["WatchdogSec"]) > 1
    _, *arguments = settings["ExecStart"].replace("/etc", f"{tmp_path}/etc").split()
    result = cli(*arguments)
    assert "cannot read the settings" in result.stderr
    assert result.returncode == int(settings["RestartPreventExitStatus"])


@pytest.mark.skipif(not hasattr(os, "geteuid") or os.geteuid(), reason="needs root")
def test_the_user_gets_the_ports_and_a_home(install, tmp_path):
    install()
    call("systemd-sysusers", f"--root={tmp_path}", "radar-stream.conf")
    call("systemd-tmpfiles", f"--root={tmp_path}", "--create", "radar-stream.conf")
    name, _, uid, _, _, home, shell = (tmp_path / "etc/passwd").read_text().strip().split(":")
    assert name == "radar-stream"
    assert shell.endswith("nologin")
    groups = dict(line.split(":", 1) for line in (tmp_path / "etc/group").read_text().split())
    assert groups["dialout"].endswith(":radar-stream")
    status = (tmp_path / home[1:]).stat()
    assert (status.st_uid, stat.S_IMODE(status.st_mode)) == (int(uid), 0o750)

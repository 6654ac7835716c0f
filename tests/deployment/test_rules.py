"""The udev rules under `udevadm test`, in a mount namespace with a made-up /sys, /dev and /run."""

import grp
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

RULES = Path(__file__).parents[2] / "drivers/udev/70-radar-stream.rules"
SCRIPT = """
mount -t tmpfs none /run && mkdir -p /run/udev/rules.d && cp "$1" /run/udev/rules.d &&
mount --bind "$2/sys" /sys && mount --bind "$2/dev" /dev && exec udevadm test "$3"
"""
XDS110, CP2105, BASEBOARD = ("0451", "bef3"), ("10c4", "ea70"), ("058b", "0251")


class System:
    def __init__(self, root):
        self.root = root
        (root / "dev").mkdir()
        os.mknod(root / "dev/null", 0o20666, os.makedev(1, 3))

    def add(self, path, subsystem, node=None, **attributes):
        folder = self.root / "sys/devices" / path
        for name, value in attributes.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(f"{value}\n")
        folder.mkdir(parents=True, exist_ok=True)
        (self.root / "sys/bus" / subsystem).mkdir(parents=True, exist_ok=True)
        (folder / "subsystem").symlink_to(f"/sys/bus/{subsystem}")
        # A major number that is kept for local use, so that the node leads nowhere.
        (folder / "uevent").write_text(f"MAJOR=60\nMINOR=0\nDEVNAME={node}\n" if node else "")
        if node:
            os.mknod(self.root / "dev" / node, 0o20600, os.makedev(60, 0))
        return path

    def plug(self, usb_id, interface, **serial):
        """Behind a hub. Returns the USB device and its serial port."""
        self.add("usb1", "usb", idVendor="1d6b", idProduct="0002", serial="0000:00:14.0")
        self.add("usb1/1-2", "usb", idVendor="0451", idProduct="8142", serial="HUB")
        identity = {"idVendor": usb_id[0], "idProduct": usb_id[1], **serial}
        device = self.add("usb1/1-2/1-2.4", "usb", "usb", **identity)
        parent = self.add(f"{device}/1-2.4:1.{interface}", "usb", bInterfaceNumber=f"0{interface}")
        return device, self.add(f"{parent}/tty/ttyACM0", "tty", "ttyACM0")

    def event(self, path):
        result = subprocess.run(
            ["unshare", "-m", "sh", "-c", SCRIPT, "sh", RULES, self.root, f"/sys/devices/{path}"],
            env=os.environ | {"SYSTEMD_DEVICE_VERIFY_SYSFS": "0"},
            capture_output=True,
            text=True,
            timeout=120,
        )
        assert result.returncode == 0, result.stderr
        assert not re.search(rf"{RULES.name}:\d+.*(Invalid|ignoring|no effect)", result.stderr)
        return result.stdout

    def access(self, node):
        status = (self.root / "dev" / node).stat()
        return grp.getgrgid(status.st_gid).gr_name, status.st_mode & 0o777


@pytest.fixture
def system(tmp_path):
    if not shutil.which("udevadm"):
        pytest.skip("needs udevadm")
    if os.geteuid() or subprocess.call(["unshare", "-m", "true"]):
        pytest.skip("needs root, for a mount namespace")
    try:
        return System(tmp_path)
    except PermissionError:
        pytest.skip("may not make device files")


def links(event):
    return set(re.findall(r"/dev/radar/(\S+)", event))


@pytest.mark.parametrize(
    ("usb_id", "interface", "kind", "port"),
    [
        (XDS110, 0, "awr1843", "port"),
        (XDS110, 3, "awr1843", "data-port"),
        (CP2105, 0, "awr1843", "port"),
        (CP2105, 1, "awr1843", "data-port"),
        (BASEBOARD, 0, "bgt60tr13c", "port"),
        (BASEBOARD, 1, "bgt60tr13c", "port"),
    ],
)
def test_a_board_gets_its_group_its_names_and_peace(system, usb_id, interface, kind, port):
    device, tty = map(system.event, system.plug(usb_id, interface, serial="R01"))
    assert links(tty) == {f"{kind}-R01/{port}", f"usb-1-2.4/{port}"}
    assert not links(device)
    assert all("ID_MM_DEVICE_IGNORE=1" in event for event in (device, tty))
    assert system.access("ttyACM0") == system.access("usb") == ("dialout", 0o660)


def test_a_board_without_a_serial_number_does_not_take_its_hubs(system):
    assert links(system.event(system.plug(BASEBOARD, 0)[1])) == {"usb-1-2.4/port"}


def test_another_device_is_left_alone(system):
    events = "".join(map(system.event, system.plug(("0451", "16a8"), 0, serial="R01")))
    assert not links(events)
    assert "ID_MM_DEVICE_IGNORE" not in events
    assert system.access("usb")[0] == "root"


@pytest.mark.parametrize("channel", ["in_accel_x", "in_anglvel_x", "in_voltage0"])
def test_of_iio_devices_only_an_imu_is_handed_over(system, channel):
    path = system.add("iio:device0", "iio", "iio:device0", **{f"scan_elements/{channel}_en": 0})
    is_imu = channel != "in_voltage0"
    assert ("chgrp -fR dialout /sys/devices/iio:device0/buffer" in system.event(path)) == is_imu
    assert system.access("iio:device0") == (("dialout", 0o640) if is_imu else ("root", 0o600))

"""Finding boards and resetting them, with a stand-in for the USB bus under pyserial and pyusb."""

from dataclasses import dataclass, field
from itertools import chain, repeat

import numpy as np
import pytest
import usb.backend
import usb.core
from serial.tools.list_ports_common import ListPortInfo

from radar_drivers.awr1843 import Awr1843, Emulator, NeedsResetError, Pin, find_boards
from radar_drivers.awr1843.ports import resolve_ports
from radar_drivers.errors import DeviceError, InputError

XDS110, CP2105 = (0x0451, 0xBEF3), (0x10C4, 0xEA70)
PULSE = [bytes.fromhex("2a02000e00"), bytes.fromhex("2a02000e01")]


def port(device, location, usb_id=XDS110, description="n/a"):
    info = ListPortInfo(device, skip_link_detection=True)
    info.vid, info.pid = usb_id
    info.location, info.description, info.serial_number = location, description, "R0000001"
    return info


@pytest.mark.parametrize(
    "ports",
    [
        [port("/x/ttyACM9", "1-2:1.0"), port("/x/ttyACM10", "1-2:1.3")],
        [port("/x/ttyUSB1", "1-2:1.0", CP2105), port("/x/ttyUSB0", "1-2:1.1", CP2105)],
        [port("/x/cu.usbmodemR01", "20-2"), port("/x/cu.usbmodemR04", "20-2")],
        [
            port("COM9", None, description="XDS110 Class Application/User UART (COM9)"),
            port("COM3", None, description="XDS110 Class Auxiliary Data Port (COM3)"),
        ],
    ],
    ids=["linux", "cp2105", "macos", "windows"],
)
def test_ports_are_paired_by_interface_and_not_by_number(plug, ports):
    plug(port("/x/ttyS0", None, (None, None)), *reversed(ports))
    [board] = find_boards()
    assert [board.port, board.data_port] == [info.device for info in ports]


def test_twin_boards_need_a_choice_and_one_port_finds_its_partner(plug, tmp_path):
    places = ["1-1:1.0", "1-2:1.0", "1-2:1.3", "1-1:1.3"]
    plug(*(port(f"/x/tty{number}", place) for number, place in enumerate(places)))
    with pytest.raises(InputError, match=r"--usb-path: /x/tty0 \(.*1-1\), /x/tty1 "):
        resolve_ports(None, None)
    (tmp_path / "by-id").symlink_to("/x/tty0")
    assert resolve_ports(str(tmp_path / "by-id"), None).data_port == "/x/tty3"
    assert resolve_ports(None, "/x/tty2").port == "/x/tty1"
    assert resolve_ports("/x/tty0", "/x/tty2").bridge is None
    with pytest.raises(InputError, match="swapped"):
        resolve_ports("/x/tty3", None)
    with pytest.raises(InputError, match="two ports"):
        resolve_ports("/x/tty0", "/x/tty0")


def test_a_pin_chooses_one_board_or_none(plug):
    places = ["1-1:1.0", "1-1:1.3", "1-2:1.0", "1-2:1.3"]
    plug(*(port(f"/x/tty{number}", place) for number, place in enumerate(places)))
    assert resolve_ports(None, None, Pin(usb_path="1-2")).port == "/x/tty2"
    assert resolve_ports(None, None, Pin("R0000001", "1-1")).port == "/x/tty0"
    with pytest.raises(InputError, match="Several TI boards have the serial number R0000001"):
        resolve_ports(None, None, Pin("R0000001"))
    with pytest.raises(DeviceError, match=r"has the USB path 1-3\. Found: /x/tty0"):
        resolve_ports(None, None, Pin(usb_path="1-3"))


def test_a_board_is_followed_to_new_port_names_and_its_old_ones_are_left_to_another(
    plug, quick, take
):
    with Emulator() as board, Emulator() as returned:
        radar = Awr1843(quick(), board.port, board.data_port, patience_s=20)
        plug(port(board.port, "1-4:1.0"), port(board.data_port, "1-4:1.3"))
        with radar:
            assert radar.last_seen == "1-4"
        another = port(board.port, "1-5:1.0"), port(board.data_port, "1-5:1.3")
        plug(*another)
        with pytest.raises(DeviceError, match="USB path 1-4 is gone"), radar:
            pass
        plug(*another, port(returned.port, "1-4:1.0"), port(returned.data_port, "1-4:1.3"))
        with radar:
            assert take(radar, 1)
            assert radar.ports.port == returned.port


def test_without_a_board_the_other_ports_are_listed(plug):
    plug(port("/x/ttyS0", None, (None, None)))
    with pytest.raises(DeviceError, match=r"No TI radar board.*/x/ttyS0"):
        resolve_ports(None, None)
    with pytest.raises(DeviceError, match="give both"):
        resolve_ports("/x/ttyS0", None)


@dataclass
class Probe:
    hub_port: int
    board: Emulator | None = None
    permitted: bool = True
    requests: list = field(default_factory=list)


class Descriptor:
    def __init__(self, **fields):
        vars(self).update(fields)

    def __getattr__(self, _):
        return 0


class UsbBus(usb.backend.IBackend):
    """XDS110 probes whose reset lines are wired to emulators."""

    def __init__(self, *probes):
        self.probes = probes

    def enumerate_devices(self):
        return self.probes

    def get_device_descriptor(self, probe):
        place = {"bus": 1, "port_numbers": (probe.hub_port,)}
        return Descriptor(idVendor=XDS110[0], idProduct=XDS110[1], bNumConfigurations=1, **place)

    def get_configuration_descriptor(self, probe, config):
        return Descriptor(bConfigurationValue=1, bNumInterfaces=3)

    def get_interface_descriptor(self, probe, interface, alternative, config):
        if alternative:
            raise IndexError
        return Descriptor(bInterfaceNumber=interface, bNumEndpoints=2)

    def get_endpoint_descriptor(self, probe, endpoint, interface, alternative, config):
        return Descriptor(bEndpointAddress=(0x81 + interface, interface)[endpoint], bmAttributes=2)

    def open_device(self, probe):
        if not probe.permitted:
            raise usb.core.USBError("Access denied")
        return probe

    def get_configuration(self, probe):
        return 1

    def close_device(self, *_):
        pass

    claim_interface = release_interface = close_device

    def bulk_write(self, probe, endpoint, interface, data, timeout):
        assert (endpoint, interface) == (2, 2)
        probe.requests.append(bytes(data))
        if probe.requests[-2:] == PULSE:
            probe.board.reset()
        return len(data)


@pytest.fixture
def used_board(plug, quick):
    """On USB, and last run with two transmitters, so that three will halt it."""
    with Emulator() as board:
        plug(port(board.port, "1-4:1.0"), port(board.data_port, "1-4:1.3"))
        with Awr1843(quick(channelCfg="15 5 0"), patience_s=20):
            pass
        yield board


def test_a_board_that_halts_is_reset_and_its_twin_is_not(used_board, quick, take):
    twin, own = Probe(3), Probe(4, used_board)
    with Awr1843(quick(), patience_s=20, usb_backend=UsbBus(twin, own)) as radar:
        assert take(radar, 1)[0].number == 1
    assert (twin.requests, own.requests) == ([], PULSE * 2)
    assert "so it was reset" in radar.notices[0]


@pytest.mark.parametrize(
    ("probe", "words"), [(Probe(3), "cannot be told"), (Probe(4, permitted=False), "Access denied")]
)
def test_without_its_own_probe_the_user_is_asked(used_board, quick, probe, words):
    with (
        pytest.raises(NeedsResetError, match=f"Exception.*{words}.*\nPress its NRST"),
        Awr1843(quick(), patience_s=20, usb_backend=UsbBus(probe)),
    ):
        pass
    assert probe.requests == []


@pytest.mark.parametrize(("by_the_same_driver", "cause"), [(False, "no prompt"), (True, "halted")])
def test_a_board_found_halted_is_reset(plug, quick, take, by_the_same_driver, cause):
    sizes = chain([400], repeat(1))
    with Emulator(lambda _: (np.ones((size, 5), np.float32) for size in sizes)) as board:
        plug(port(board.port, "1-4:1.0"), port(board.data_port, "1-4:1.3"))
        radar = Awr1843(quick(), usb_backend=UsbBus(Probe(4, board)))
        with radar, pytest.raises(NeedsResetError):
            take(radar, 1)
        if not by_the_same_driver:
            radar = Awr1843(quick(), usb_backend=UsbBus(Probe(4, board)))
        with radar:
            assert take(radar, 1)
    assert cause in radar.notices[0]

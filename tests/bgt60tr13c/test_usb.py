"""Finding boards, and the bulk transport, with a stand-in for the bus under pyserial and pyusb."""

import errno
from array import array
from dataclasses import dataclass
from types import SimpleNamespace

import pytest
import usb.backend
import usb.core

from radar_drivers.bgt60tr13c import Bgt60tr13c, Emulator, Hardware, default_profile, find_ports
from radar_drivers.errors import DeviceError, InputError
from radar_drivers.serial_link import SerialLink

BASEBOARD = (0x058B, 0x0251)
TO_HOST, FROM_HOST = 0x81, 0x02


@dataclass
class Plugged:
    usb_id: tuple = BASEBOARD
    port: str | None = None
    claim_errno: int | None = None


class Descriptor(SimpleNamespace):
    def __getattr__(self, _):
        return 0


def port_of(board):
    return SimpleNamespace(device=board.port, vid=BASEBOARD[0], pid=BASEBOARD[1])


class UsbBus(usb.backend.IBackend):
    """CDC devices whose bulk pipes are wired to emulators."""

    def __init__(self, *devices):
        self.devices = devices

    def enumerate_devices(self):
        return self.devices

    def get_device_descriptor(self, device):
        vendor, product = device.usb_id
        place = {"bus": 1, "port_numbers": (2, 4)}
        return Descriptor(idVendor=vendor, idProduct=product, bNumConfigurations=1, **place)

    def get_configuration_descriptor(self, device, config):
        return Descriptor(bConfigurationValue=1, bNumInterfaces=2)

    def get_interface_descriptor(self, device, number, alternative, config):
        if alternative:
            raise IndexError
        kind = (0x02, 0x0A)[number]
        return Descriptor(bInterfaceNumber=number, bInterfaceClass=kind, bNumEndpoints=number + 1)

    def get_endpoint_descriptor(self, device, endpoint, interface, alternative, config):
        address = (TO_HOST, FROM_HOST)[endpoint] if interface else 0x83
        return Descriptor(bEndpointAddress=address, bmAttributes=2 if interface else 3)

    def open_device(self, device):
        return device

    def get_configuration(self, device):
        return 1

    def claim_interface(self, device, number):
        assert number == 1
        if device.claim_errno:
            raise usb.core.USBError("refused", errno=device.claim_errno)
        self.link, self.unread = SerialLink(device.port, 9600), b""

    def release_interface(self, device, number):
        self.link.close()

    def close_device(self, device):
        pass

    def bulk_write(self, device, endpoint, interface, data, timeout_ms):
        assert endpoint == FROM_HOST
        self.link.write(bytes(data))
        return len(data)

    def bulk_read(self, device, endpoint, interface, buffer, timeout_ms):
        assert (endpoint, timeout_ms > 0) == (TO_HOST, True)
        self.unread = self.unread or self.link.receive(timeout_ms / 1000)
        if not self.unread:
            raise usb.core.USBTimeoutError("timed out", errno=errno.ETIMEDOUT)
        data, self.unread = self.unread[: len(buffer)], self.unread[len(buffer) :]
        buffer[: len(data)] = array("B", data)
        return len(data)


@pytest.fixture
def bus(plug):
    plug()
    return UsbBus


def test_without_a_serial_port_the_bulk_pipes_carry_the_same_protocol(
    bus, profile, scene, numbers_of
):
    with Emulator(scene) as board:
        backend = bus(Plugged((0x1D6B, 0x0002)), Plugged(port=board.port))
        assert find_ports(backend) == ["usb:1-2.4"]
        with Bgt60tr13c(profile, usb_backend=backend, patience_s=20) as radar:
            frames = radar.read(20)
            board.overflow()
            while not radar.counters.restarts:
                frames += radar.read()
            frames += radar.read(20)
        assert (board.firmware.sensor.run, board.firmware.mistakes) == (None, [])
    assert len(numbers_of(frames)) >= 2


@pytest.mark.parametrize(
    ("devices", "words"),
    [
        ([], "No Infineon radar board.*charge-only cable"),
        ([Plugged((0x03EB, 0x6124))], "in its bootloader"),
        ([Plugged((0x058B, 0x0058))], "firmware 1.x"),
        ([Plugged((0x058B, 0x0256))], "PSoC 6"),
        ([Plugged(claim_errno=errno.EACCES)], "permission denied"),
        ([Plugged(claim_errno=errno.EBUSY)], "Use its serial port"),
    ],
)
def test_each_reason_for_no_board_has_its_own_words(bus, devices, words):
    with (
        pytest.raises(DeviceError, match=words),
        Bgt60tr13c(default_profile(), usb_backend=bus(*devices)),
    ):
        pass


def test_twin_boards_are_told_apart_by_uuid_on_whichever_port(plug):
    wanted = "00000000-0000-0000-0000-0000000000ab"
    with Emulator() as one, Emulator(hardware=Hardware(uuid=wanted)) as other:
        plug(port_of(one), port_of(other))
        with (
            pytest.raises(InputError, match=f"--uuid.*{wanted}"),
            Bgt60tr13c(default_profile(), patience_s=20),
        ):
            pass
        with Bgt60tr13c(default_profile(), uuid=wanted.upper(), patience_s=20) as radar:
            assert radar.read(20)
            assert one.firmware.sensor.run is None


def test_after_a_reboot_the_board_is_followed_to_its_new_port(plug):
    radar = Bgt60tr13c(default_profile(), patience_s=20)
    with Emulator(hardware=Hardware(uuid="1" * 32)) as stranger, Emulator() as returned:
        with Emulator() as board:
            plug(port_of(board))
            radar.__enter__()
        plug(*(port_of(each) for each in (stranger, returned)))
        while not radar.counters.restarts:
            radar.read(0.1)
        assert radar.read(20)
        assert stranger.firmware.sensor.run is None
        radar.__exit__()

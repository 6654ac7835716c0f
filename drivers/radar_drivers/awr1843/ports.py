"""Finds a board's two serial ports by their USB identity."""

import os
from collections import defaultdict
from dataclasses import dataclass

from serial.tools.list_ports_common import ListPortInfo

from radar_drivers.errors import DeviceError, InputError
from radar_drivers.serial_link import list_port_names, listed_ports

XDS110 = (0x0451, 0xBEF3)
CP2105 = (0x10C4, 0xEA70)
_DATA_PORT_NAMES = ("Auxiliary Data Port", "Standard COM Port")


@dataclass(frozen=True, slots=True)
class UsbBridge:
    usb_id: tuple[int, int]
    location: str | None
    """The bus and hub ports, as in 1-2.4. Many boards share a serial number, but not this."""
    serial_number: str | None


@dataclass(frozen=True, slots=True)
class BoardPorts:
    port: str
    data_port: str
    bridge: UsbBridge | None = None
    """Known only if both ports belong to it."""


@dataclass(frozen=True, slots=True)
class Pin:
    """Chooses a board by what it is or where it is plugged in, as port names come and go."""

    serial_number: str | None = None
    usb_path: str | None = None

    def __bool__(self) -> bool:
        return bool(self.serial_number or self.usb_path)

    def __str__(self) -> str:
        parts = {"serial number": self.serial_number, "USB path": self.usb_path}
        return " and ".join(f"{name} {value}" for name, value in parts.items() if value)

    def fits(self, bridge: UsbBridge | None) -> bool:
        serial, path = (bridge.serial_number, bridge.location) if bridge else (None, None)
        return self.serial_number in (None, serial) and self.usb_path in (None, path)


_ANY_BOARD = Pin()


def find_boards() -> list[BoardPorts]:
    """Every USB bridge of the kinds on TI's radar boards. Some LaunchPads look the same."""
    by_bridge: defaultdict[UsbBridge, list[ListPortInfo]] = defaultdict(list)
    for info in listed_ports():
        usb_id = (info.vid or 0, info.pid or 0)
        if usb_id in (XDS110, CP2105):
            location = info.location.partition(":")[0] if info.location else None
            by_bridge[UsbBridge(usb_id, location, info.serial_number)].append(info)
    boards = []
    for bridge, infos in by_bridge.items():
        if len(infos) == 2:
            command, data = sorted(infos, key=_interface_order)
            boards.append(BoardPorts(command.device, data.device, bridge))
    return sorted(boards, key=lambda board: board.port)


def _interface_order(info: ListPortInfo) -> tuple[bool, str, str]:
    """Windows tells the two apart by description, Linux by interface, and macOS by name."""
    is_data = any(name in info.description for name in _DATA_PORT_NAMES)
    return is_data, (info.location or "").partition(":")[2], info.device


def resolve_ports(
    port: str | None, data_port: str | None, pin: Pin = _ANY_BOARD, last_seen: str | None = None
) -> BoardPorts:
    """Complete what the user gave: both ports, one of them, a pin or nothing.

    `last_seen` is the USB path of the board that was read before. Its ports may have new names.
    """
    boards = find_boards()
    for board in boards if last_seen else ():
        if Pin(usb_path=last_seen).fits(board.bridge) and pin.fits(board.bridge):
            return board
    if pin:
        return _pinned(pin, boards)
    matches = [b for b in boards if _fits(port, b.port) and _fits(data_port, b.data_port)]
    if last_seen and matches and (given := port or data_port):
        raise DeviceError(
            f"The board at USB path {last_seen} is gone, and {given} is now {_listed(matches)}. "
            "Plug it back in there, or start again if that is the same board."
        )
    if port is not None and data_port is not None:
        if _fits(port, data_port):
            raise InputError(f"--port and --data-port are both {port}. The board has two ports.")
        return BoardPorts(port, data_port, matches[0].bridge if matches else None)
    if len(matches) == 1:
        return matches[0]
    if matches:
        raise InputError(
            "Several TI boards are connected. "
            f"Choose one with --port or --usb-path: {_listed(matches)}."
        )
    raise _no_match(port, data_port, boards)


def _pinned(pin: Pin, boards: list[BoardPorts]) -> BoardPorts:
    matches = [board for board in boards if pin.fits(board.bridge)]
    if not matches:
        raise DeviceError(f"No TI board on USB has the {pin}. Found: {_listed(boards) or 'none'}.")
    if len(matches) > 1:
        raise InputError(
            f"Several TI boards have the {pin}. Choose one with --usb-path: {_listed(matches)}."
        )
    return matches[0]


def _listed(boards: list[BoardPorts]) -> str:
    return ", ".join(
        f"{board.port} ({Pin(board.bridge.serial_number, board.bridge.location)})"
        for board in boards
        if board.bridge
    )


def _fits(given: str | None, device: str) -> bool:
    return given is None or _canonical(given) == _canonical(device)


def _canonical(name: str) -> str:
    """Links are followed, and macOS lists as cu.* the ports that people know as tty.*."""
    return os.path.normcase(os.path.realpath(name.replace("/dev/tty.", "/dev/cu.")))


def _no_match(
    port: str | None, data_port: str | None, boards: list[BoardPorts]
) -> DeviceError | InputError:
    given = port or data_port
    if given is None:
        return DeviceError(
            f"No TI radar board is on USB (serial ports: {list_port_names()}). "
            "Check its 5 V supply and that the cable carries data, or give --port and --data-port."
        )
    for board in boards:
        if _fits(port, board.data_port) and _fits(data_port, board.port):
            return swapped_ports_error(board.port, board.data_port)
    return DeviceError(
        f"{given} is not a port of a TI board on USB, so its partner cannot be found. "
        "Check the name, or give both --port and --data-port."
    )


def swapped_ports_error(port: str, data_port: str) -> InputError:
    return InputError(f"The ports are swapped. Use --port {port} --data-port {data_port}.")

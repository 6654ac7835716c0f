"""Finds boards by their USB identity, and says why there is none."""

from typing import Any

from radar_drivers.bgt60tr13c.links import USB_ID, USB_PREFIX
from radar_drivers.errors import DeviceError
from radar_drivers.serial_link import list_port_names, listed_ports
from radar_drivers.usb_bus import find_devices, location

_FLASH = "Flash firmware 2.9.0 with Radar Fusion GUI."
_NOT_SUPPORTED = "Only the Radar Baseboard MCU7 with USB ID 058b:0251 is supported."
_UNUSABLE: dict[tuple[int | None, int | None], str] = {
    (0x03EB, 0x6124): f"A board is in its bootloader. Replug it, or else: {_FLASH}",
    (0x058B, 0x0058): f"A Radar Baseboard MCU7 has firmware 1.x. {_FLASH}",
    (0x058B, 0x0252): f"An Infineon board has the USB ID 058b:0252. {_NOT_SUPPORTED}",
    (0x058B, 0x0256): f"An Infineon PSoC 6 kit is connected. {_NOT_SUPPORTED}",
}


class NoBoardError(DeviceError):
    """Nothing of Infineon's is on USB, not even a board that cannot be used."""


def find_ports(usb_backend: Any = None) -> list[str]:
    """The serial ports of all baseboards or, if there is none, their places on USB.

    Any of them may carry another sensor. Raises `DeviceError` rather than return nothing.
    """
    serial_ports = [((info.vid, info.pid), info.device) for info in listed_ports()]
    found = _baseboards(serial_ports)
    if found:
        return found
    devices = _usb_devices(usb_backend)
    if found := _baseboards(devices):
        return found
    for usb_id, _ in serial_ports + devices:
        if usb_id in _UNUSABLE:
            raise DeviceError(_UNUSABLE[usb_id])
    raise NoBoardError(
        f"No Infineon radar board is on USB (serial ports: {list_port_names()}). "
        "With a charge-only cable it blinks but never appears: try another cable, or give --port."
    )


_Sightings = list[tuple[tuple[int | None, int | None], str]]


def _baseboards(sightings: _Sightings) -> list[str]:
    return sorted(name for usb_id, name in sightings if usb_id == USB_ID)


def _usb_devices(backend: Any) -> _Sightings:
    import usb.core

    try:
        devices = find_devices(backend)
    except (usb.core.NoBackendError, usb.core.USBError):
        return []
    return [((each.idVendor, each.idProduct), USB_PREFIX + location(each)) for each in devices]

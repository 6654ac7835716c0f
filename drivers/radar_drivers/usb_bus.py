"""What the drivers need of pyusb, which is imported only when it is used."""

from typing import Any


def find_devices(backend: Any = None, **match: int) -> list[Any]:
    """`backend` is one of pyusb's, by default libusb. Raises pyusb's own errors."""
    import usb.core

    return list(usb.core.find(find_all=True, backend=backend, **match))


def location(device: Any) -> str:
    """The bus and hub ports, as in 1-2.4."""
    return f"{device.bus}-{'.'.join(map(str, device.port_numbers or ()))}"

"""What the drivers need of pyusb, which is imported only when it is used."""

from functools import cache
from typing import Any


def find_devices(backend: Any = None, **match: int) -> list[Any]:
    """`backend` is one of pyusb's, by default libusb. Raises pyusb's own errors."""
    import usb.core

    if backend is None and not _has_library():
        raise usb.core.NoBackendError("No backend available")
    return list(usb.core.find(find_all=True, backend=backend, **match))


@cache
def _has_library() -> bool:
    """pyusb would look again at each call, by starting compilers, while a board is waited for."""
    import usb.core

    try:
        usb.core.find()
    except usb.core.NoBackendError:
        return False
    return True


def location(device: Any) -> str:
    """The bus and hub ports, as in 1-2.4."""
    return f"{device.bus}-{'.'.join(map(str, device.port_numbers or ()))}"

"""The two ways to the board: its serial port or, where the system gives none, its bulk pipes."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, Protocol

from radar_drivers.errors import DeviceError
from radar_drivers.serial_link import SerialLink
from radar_drivers.usb_bus import find_devices, location

USB_ID = (0x058B, 0x0251)
USB_PREFIX = "usb:"
"""With a location, as in usb:1-2.4, this names a board that has no serial port."""

_BAUD = 921_600  # The firmware ignores it.
_RIVAL = "Radar Fusion GUI, or whatever else has it open"
_CDC_DATA_CLASS = 0x0A
_TO_HOST = 0x80
_READ_BYTES = 1 << 16
_LONGEST_READ_MS = 10  # Data that fills its last USB packet exactly waits for the read to end.
_WRITE_TIMEOUT_MS = 2000


class Link(Protocol):
    """Fails only with `DeviceError`."""

    name: str

    def receive(self, timeout_s: float) -> bytes:
        """What has arrived. It may return with nothing before the time is up."""

    def write(self, data: bytes) -> None: ...

    def close(self) -> None: ...


def open_link(name: str, usb_backend: Any = None) -> Link:
    if name.startswith(USB_PREFIX):
        return UsbLink(name, usb_backend)
    return SerialLink(name, _BAUD, _RIVAL)


class UsbLink:
    """Never takes the board from a kernel driver, as another program may be using its port."""

    def __init__(self, name: str, backend: Any = None) -> None:
        import usb.util

        self.name = name
        with self._failures():
            self._device = self._find(backend)
            try:
                interface = self._data_interface()
                usb.util.claim_interface(self._device, interface)
            except BaseException:
                self.close()
                raise
        self._out, self._in = sorted(interface, key=lambda pipe: pipe.bEndpointAddress & _TO_HOST)

    def receive(self, timeout_s: float) -> bytes:
        import usb.core

        timeout_ms = min(max(round(timeout_s * 1000), 1), _LONGEST_READ_MS)  # 0 would be for ever.
        with self._failures(), suppress(usb.core.USBTimeoutError):
            return bytes(self._in.read(_READ_BYTES, timeout_ms))
        return b""

    def write(self, data: bytes) -> None:
        with self._failures():
            self._out.write(data, _WRITE_TIMEOUT_MS)

    def close(self) -> None:
        import usb.util

        usb.util.dispose_resources(self._device)

    def _find(self, backend: Any) -> Any:
        vendor, product = USB_ID
        for device in find_devices(backend, idVendor=vendor, idProduct=product):
            if USB_PREFIX + location(device) == self.name:
                return device
        raise DeviceError(f"Cannot open {self.name}: no board is there. Check the USB cable.")

    def _data_interface(self) -> Any:
        for interface in self._device.get_active_configuration():
            if interface.bInterfaceClass == _CDC_DATA_CLASS and interface.bNumEndpoints == 2:
                return interface
        raise DeviceError(f"{self.name} has no serial interface. Update the board's firmware.")

    @contextmanager
    def _failures(self) -> Iterator[None]:
        import usb.core

        try:
            yield
        except usb.core.NoBackendError as error:
            raise DeviceError(f"Cannot open {self.name}: install libusb.") from error
        except (usb.core.USBError, NotImplementedError) as error:
            raise DeviceError(f"Cannot use {self.name}: {_explain(error)}") from error


def _explain(error: Exception) -> str:
    match getattr(error, "errno", None):
        case errno.EACCES:
            return "permission denied. Give your user access to USB device 058b:0251."
        case errno.EBUSY:
            return f"a driver or a program holds it. Use its serial port, or close {_RIVAL}."
    return f"{error}. Replug the board."

"""A serial port, or a pyserial URL, that reads without waiting and fails with `DeviceError`."""

import errno
import io
import select
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import serial
from serial.tools import list_ports
from serial.tools.list_ports_common import ListPortInfo

from radar_drivers.errors import BusyError, DeviceError, InputError

if sys.platform == "win32":
    _TerminalError = serial.SerialTimeoutException
else:
    from termios import error as _TerminalError  # noqa: N812 (pyserial lets it out as it comes)

_WRITE_TIMEOUT_S = 2.0
_READ_BYTES = 1 << 16
_MAX_READS = 64
_POLL_S = 0.002
_BUSY = (errno.EAGAIN, errno.EBUSY)

Tap = Callable[[bytes, int], None]
"""Is shown each read of a board's data, which may be empty, and its time on the monotonic clock."""


def no_tap(data: bytes, received_ns: int) -> None:
    pass


class SerialLink:
    """Opened exclusively. Its timeouts never change, as that would reprogram a real port.

    `rival` is what to tell the user to close if the port is busy.
    """

    def __init__(self, name: str, baud: int, rival: str = "that program") -> None:
        self.name = name
        try:
            self._port = serial.serial_for_url(
                name, baud, timeout=0, write_timeout=_WRITE_TIMEOUT_S, exclusive=True
            )
        except ValueError as error:
            raise InputError(f"Cannot open {name}: {error}. Give a serial port.") from error
        except _TerminalError as error:
            raise _lost(name) from error
        except OSError as error:
            kind = BusyError if error.errno in _BUSY else DeviceError
            raise kind(f"Cannot open {name}: {_explain(error, rival)}") from error

    def close(self) -> None:
        self._port.close()

    def fileno(self) -> int:
        return self._port.fileno()

    def set_baud(self, baud: int) -> None:
        with self._failures():
            self._port.baudrate = baud

    def read(self) -> bytes:
        """All that has arrived, which may be nothing."""
        chunks: list[bytes] = []
        with self._failures():
            while len(chunks) < _MAX_READS and (chunk := self._port.read(_READ_BYTES)):
                chunks.append(chunk)
        return b"".join(chunks)

    def receive(self, timeout_s: float) -> bytes:
        """Like `read`, but waits for the first byte, for `timeout_s` at most."""
        wait_for_input([self], timeout_s)
        return self.read()

    def write(self, data: bytes) -> None:
        with self._failures():
            self._port.write(data)

    @contextmanager
    def _failures(self) -> Iterator[None]:
        try:
            yield
        except serial.SerialTimeoutException as error:
            raise DeviceError(f"{self.name} takes no data. Replug the USB cable.") from error
        except (OSError, _TerminalError) as error:
            raise _lost(self.name) from error


def _lost(name: str) -> DeviceError:
    return DeviceError(f"Lost {name}: the board was unplugged, or another program took the port.")


def wait_for_input(links: Sequence[SerialLink], timeout_s: float) -> None:
    """Return when a link may have something to read, or after `timeout_s` at the latest."""
    timeout_s = max(timeout_s, 0)
    try:
        select.select(links, [], [], timeout_s)
    except io.UnsupportedOperation:  # Windows cannot wait on a COM port in this way.
        time.sleep(min(timeout_s, _POLL_S))


def _explain(error: OSError, rival: str) -> str:
    if error.errno == errno.ENOENT:
        return "there is no such port. Check the name and the USB cable."
    if error.errno == errno.EACCES:
        return "permission denied. Join the group that owns it (often dialout) and log in again."
    if error.errno in _BUSY:
        return f"another program is using it. Close {rival}."
    return f"{error}. Check the name, and that no other program is using it."


def listed_ports() -> list[ListPortInfo]:
    try:
        return list(list_ports.comports())
    except (TypeError, ValueError) as error:  # pyserial parses files that have just vanished.
        raise DeviceError("A USB device came or went while the ports were listed.") from error


def list_port_names() -> str:
    """For a message that says that the wanted port is not among them."""
    return ", ".join(sorted(info.device for info in listed_ports())) or "none"

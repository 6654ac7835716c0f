"""The board's end of an emulated serial port: a pseudo-terminal, or a loopback socket."""

import os
import socket
import sys
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from string import digits

from radar_drivers.errors import InputError
from radar_drivers.locks import locked

HAS_PSEUDO_TERMINALS = sys.platform != "win32"
_READ_BYTES = 4096
_MAX_BACKLOG_BYTES = 1 << 16


class VirtualPort(ABC):
    """Never blocks. Like a UART, it loses what the host is too slow to take."""

    name: str
    """What a host passes to pyserial's `serial_for_url`."""

    def __init__(self) -> None:
        self._backlog = bytearray()

    def write(self, data: bytes) -> None:
        """Also sends what it can of the backlog, so call it when `writers` are ready."""
        if len(self._backlog) < _MAX_BACKLOG_BYTES:
            self._backlog += data
        if self._backlog:
            with suppress(BlockingIOError):
                del self._backlog[: self._send(bytes(self._backlog))]

    def writers(self) -> list[int]:
        """The descriptors to wait on for room, if there is a backlog."""
        return self.readers()[-1:] if self._backlog else []

    @abstractmethod
    def readers(self) -> list[int]:
        """The descriptors to wait on for input. The last is the one that carries data."""

    @abstractmethod
    def read(self) -> bytes: ...

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def _send(self, data: bytes) -> int: ...


class TerminalPort(VirtualPort):
    def __init__(self) -> None:
        super().__init__()
        self._board_end: int
        self._host_end: int
        if sys.platform == "win32":
            raise InputError("Windows has no pseudo-terminals. Use sockets.")
        else:  # noqa: RET506 (mypy skips a branch for the platform, but not code after a raise)
            import tty

            # The host's end stays open here too, or the board's would signal hang-up without rest.
            self._board_end, self._host_end = os.openpty()
            tty.setraw(self._host_end)
            os.set_blocking(self._board_end, False)
            self.name = os.ttyname(self._host_end)

    def readers(self) -> list[int]:
        return [self._board_end]

    def read(self) -> bytes:
        try:
            return os.read(self._board_end, _READ_BYTES)
        except BlockingIOError:
            return b""

    def close(self) -> None:
        os.close(self._board_end)
        os.close(self._host_end)

    def _send(self, data: bytes) -> int:
        return os.write(self._board_end, data)


class SocketPort(VirtualPort):
    """Serves one host at a time, and hangs up on a second."""

    def __init__(self) -> None:
        super().__init__()
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._listener.setblocking(False)
        self._host: socket.socket | None = None
        self.name = f"socket://127.0.0.1:{self._listener.getsockname()[1]}"

    def readers(self) -> list[int]:
        return [end.fileno() for end in (self._listener, self._host) if end is not None]

    def read(self) -> bytes:
        data = self._receive()
        with suppress(BlockingIOError, ConnectionError):
            caller, _ = self._listener.accept()
            if self._host is None:
                self._host = caller
                caller.setblocking(False)
                caller.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            else:
                caller.close()
        return data

    def close(self) -> None:
        self._hang_up()
        self._listener.close()

    def _receive(self) -> bytes:
        if self._host is None:
            return b""
        try:
            with suppress(ConnectionError):
                if data := self._host.recv(_READ_BYTES):
                    return data
        except BlockingIOError:
            return b""
        self._hang_up()
        return b""

    def _send(self, data: bytes) -> int:
        with suppress(ConnectionError):
            if self._host is not None:
                return self._host.send(data)
        return len(data)

    def _hang_up(self) -> None:
        if self._host is not None:
            self._host.close()
        self._host = None
        self._backlog.clear()


@contextmanager
def linked(folder: Path, ports: Mapping[str, VirtualPort]) -> Iterator[None]:
    """Give pseudo-terminals steady names in `folder`, replacing only links left by an emulator."""
    if not all(isinstance(port, TerminalPort) for port in ports.values()):
        raise InputError("Only pseudo-terminals can be linked. Use the socket:// URLs instead.")
    with ExitStack() as stack:
        try:
            folder.mkdir(parents=True, exist_ok=True)
            stack.enter_context(locked(folder))  # Tells a stale link from one that is in use.
            for name, port in ports.items():
                _link(folder / name, port.name)
                stack.callback((folder / name).unlink, missing_ok=True)
        except BlockingIOError as error:
            raise InputError(f"Another emulator is using {folder}. Choose another.") from error
        except OSError as error:
            raise InputError(
                f"Cannot make links in {folder}: {error.strerror}. Choose another folder."
            ) from error
        yield


def _link(link: Path, terminal: str) -> None:
    if link.is_symlink() and str(link.readlink()).rstrip(digits) == terminal.rstrip(digits):
        link.unlink()
    if os.path.lexists(link):
        raise InputError(f"{link} exists and is not an emulator's link. Choose another folder.")
    link.symlink_to(terminal)

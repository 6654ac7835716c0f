"""Serves an emulated board's firmware on virtual serial ports, from a background thread."""

import os
import select
import socket
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import ClassVar, Self

from radar_drivers.virtual_ports import SocketPort, TerminalPort, VirtualPort, linked


class EmulatedBoard(ABC):
    """A board that is plugged in while the context lasts.

    With `link`, its ports have steady names in that folder. If its firmware raises, the board
    falls silent, and `wait` or leaving the context raises the error.
    """

    PORTS: ClassVar[tuple[str, ...]]
    ports: dict[str, str]
    """For each of `PORTS`, what a host opens."""

    def __init__(self, link: str | os.PathLike[str] | None, *, sockets: bool) -> None:
        self._link = None if link is None else Path(link)
        self._port_type: type[TerminalPort | SocketPort] = SocketPort if sockets else TerminalPort
        self._lock = threading.Lock()
        self._failure: Exception | None = None

    @property
    def port(self) -> str:
        return self.ports["port"]

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            ends = {name: stack.enter_context(closing(self._port_type())) for name in self.PORTS}
            self.ports = {name: end.name for name, end in ends.items()}
            if self._link is not None:
                stack.enter_context(linked(self._link, ends))
                self.ports = {name: str(self._link / name) for name in ends}
            self._bell, ear = (stack.enter_context(end) for end in socket.socketpair())
            self._ended = threading.Event()
            thread = threading.Thread(
                target=self._serve, args=(ends, ear), name="emulator", daemon=True
            )
            thread.start()
            stack.callback(thread.join)
            stack.callback(self._bell.close)
            self._cleanup = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()
        self.wait(0)

    def wait(self, timeout_s: float | None = None) -> None:
        """Block while the board is being served, and raise whatever stopped it."""
        self._ended.wait(timeout_s)
        failure, self._failure = self._failure, None
        if failure is not None:
            raise failure

    @abstractmethod
    def _step(self, ends: Mapping[str, VirtualPort], now_ns: int) -> int | None:
        """Move bytes both ways, and return when the firmware will have more to send."""

    @contextmanager
    def _paused(self) -> Iterator[int]:
        """Lets another thread change the firmware, and tells it the time."""
        with self._lock:
            yield time.monotonic_ns()
        self._bell.send(b"!")

    def _serve(self, ends: Mapping[str, VirtualPort], ear: socket.socket) -> None:
        try:
            while True:
                with self._lock:
                    due_ns = self._step(ends, time.monotonic_ns())
                timeout_s = None if due_ns is None else max(due_ns - time.monotonic_ns(), 0) / 1e9
                readers = [reader for end in ends.values() for reader in end.readers()]
                writers = [writer for end in ends.values() for writer in end.writers()]
                ready, _, _ = select.select([ear.fileno(), *readers], writers, [], timeout_s)
                if ear.fileno() in ready and not ear.recv(64):
                    return
        except Exception as error:
            self._failure = error
        finally:
            self._ended.set()

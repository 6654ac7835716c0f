"""Serves the emulated firmware on virtual serial ports, from a background thread."""

import os
import select
import socket
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Self

from radar_drivers.awr1843.emulator.firmware import DEFAULT_SDK, Firmware
from radar_drivers.awr1843.emulator.sources import Source, empty_scene
from radar_drivers.virtual_ports import (
    HAS_PSEUDO_TERMINALS,
    SocketPort,
    TerminalPort,
    VirtualPort,
    linked,
)


class Emulator:
    """A board that is plugged in while the context lasts.

        with Emulator(source) as board, Awr1843(profile, board.port, board.data_port) as radar:
            ...

    With `link`, the ports are `link/port` and `link/data-port`. `damage` may alter each packet on
    its way to the host. If the source raises, the board falls silent, and `wait` or leaving the
    context raises the error.
    """

    port: str
    data_port: str

    def __init__(
        self,
        source: Source = empty_scene,
        *,
        link: str | os.PathLike[str] | None = None,
        sdk: str = DEFAULT_SDK,
        sockets: bool = not HAS_PSEUDO_TERMINALS,
        damage: Callable[[bytes], bytes] = bytes,
    ) -> None:
        self.firmware = Firmware(source, time.monotonic_ns(), sdk)
        self._link = None if link is None else Path(link)
        self._port_type: type[TerminalPort | SocketPort] = SocketPort if sockets else TerminalPort
        self._damage = damage
        self._lock = threading.Lock()
        self._failure: Exception | None = None

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            command, data = (stack.enter_context(closing(self._port_type())) for _ in range(2))
            self.port, self.data_port = command.name, data.name
            if self._link is not None:
                stack.enter_context(linked(self._link, {"port": command, "data-port": data}))
                self.port, self.data_port = str(self._link / "port"), str(self._link / "data-port")
            self._bell, ear = (stack.enter_context(end) for end in socket.socketpair())
            self._ended = threading.Event()
            thread = threading.Thread(
                target=self._serve, args=(command, data, ear), name="awr1843-emulator", daemon=True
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

    def reset(self) -> None:
        """Press the reset button."""
        with self._lock:
            self.firmware.reset(time.monotonic_ns())
        self._bell.send(b"!")

    def _serve(self, command: VirtualPort, data: VirtualPort, ear: socket.socket) -> None:
        try:
            while True:
                timeout_s = self._step(command, data)
                readers = [ear.fileno(), *command.readers(), *data.readers()]
                ready, _, _ = select.select(
                    readers, command.writers() + data.writers(), [], timeout_s
                )
                if ear.fileno() in ready and not ear.recv(64):
                    return
        except Exception as error:
            self._failure = error
        finally:
            self._ended.set()

    def _step(self, command: VirtualPort, data: VirtualPort) -> float | None:
        """Move bytes both ways, and return the time until the firmware has more to send."""
        with self._lock:
            data.read()  # The demo never reads this port.
            now_ns = time.monotonic_ns()
            self.firmware.receive(command.read(), now_ns)
            packet = self.firmware.data_output(now_ns)
            data.write(self._damage(packet) if packet else b"")
            command.write(self.firmware.command_output(now_ns))
            due_ns = self.firmware.next_event_ns
        return None if due_ns is None else max(due_ns - time.monotonic_ns(), 0) / 1e9

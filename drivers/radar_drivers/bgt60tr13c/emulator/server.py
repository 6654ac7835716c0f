"""The emulated firmware on its virtual serial port, with the faults that real boards have."""

import os
import time
from collections.abc import Callable, Mapping

from radar_drivers.bgt60tr13c.emulator.firmware import Firmware
from radar_drivers.bgt60tr13c.emulator.handlers import Hardware
from radar_drivers.bgt60tr13c.emulator.sources import Source, empty_scene
from radar_drivers.emulation import EmulatedBoard
from radar_drivers.virtual_ports import HAS_PSEUDO_TERMINALS, VirtualPort

_USUAL_HARDWARE = Hardware()


class Emulator(EmulatedBoard):
    """A BGT60TR13C that is plugged in while the context lasts.

        with Emulator(source) as board, Bgt60tr13c(profile, board.port) as radar:
            ...

    `damage` may alter each packet on its way to the host. Like the real board, it runs on when
    its port is closed, and overflows when that is not read.
    """

    PORTS = ("port",)

    def __init__(
        self,
        source: Source = empty_scene,
        *,
        link: str | os.PathLike[str] | None = None,
        hardware: Hardware = _USUAL_HARDWARE,
        sockets: bool = not HAS_PSEUDO_TERMINALS,
        damage: Callable[[bytes], bytes] = bytes,
    ) -> None:
        super().__init__(link, sockets=sockets)
        self.firmware = Firmware(source, hardware, time.monotonic_ns())
        self._damage = damage
        self._loss = range(0)

    def lose(self, size_bytes: int, after_bytes: int = 0) -> None:
        """Drop a run of the bytes to come, whichever packets they belong to."""
        with self._paused():
            self._loss = range(after_bytes, after_bytes + size_bytes)

    def overflow(self) -> None:
        """Halt the chip, and report it."""
        with self._paused() as now_ns:
            self.firmware.packets.extend(self.firmware.sender.overflow(now_ns))

    def stall(self) -> None:
        """Fall silent in the middle of a packet."""
        with self._paused() as now_ns:
            self.firmware.packets.extend(self.firmware.sender.give_up(now_ns))

    def reboot(self) -> None:
        with self._paused() as now_ns:
            self.firmware.reboot(now_ns)

    def _step(self, ends: Mapping[str, VirtualPort], now_ns: int) -> int | None:
        port = ends["port"]
        self.firmware.receive(port.read(), now_ns)
        port.write(b"")
        if not port.writers() and (packet := self.firmware.output(now_ns)):
            port.write(self._lossy(self._damage(packet)))
        if port.writers():
            self.firmware.sender.note_blocked(time.monotonic_ns())
            return None
        return self.firmware.next_event_ns

    def _lossy(self, data: bytes) -> bytes:
        loss, size = self._loss, len(data)
        self._loss = range(max(loss.start - size, 0), max(loss.stop - size, 0))
        return data[: loss.start] + data[loss.stop :]

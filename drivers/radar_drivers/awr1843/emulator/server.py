"""The emulated firmware on its two virtual serial ports."""

import os
import time
from collections.abc import Callable, Mapping

from radar_drivers.awr1843.emulator.firmware import DEFAULT_SDK, Firmware
from radar_drivers.awr1843.emulator.sources import Source, empty_scene
from radar_drivers.emulation import EmulatedBoard
from radar_drivers.virtual_ports import HAS_PSEUDO_TERMINALS, VirtualPort


class Emulator(EmulatedBoard):
    """An AWR1843 that is plugged in while the context lasts.

        with Emulator(source) as board, Awr1843(profile, board.port, board.data_port) as radar:
            ...

    `damage` may alter each packet on its way to the host.
    """

    PORTS = ("port", "data-port")

    def __init__(
        self,
        source: Source = empty_scene,
        *,
        link: str | os.PathLike[str] | None = None,
        sdk: str = DEFAULT_SDK,
        sockets: bool = not HAS_PSEUDO_TERMINALS,
        damage: Callable[[bytes], bytes] = bytes,
    ) -> None:
        super().__init__(link, sockets=sockets)
        self.firmware = Firmware(source, time.monotonic_ns(), sdk)
        self._damage = damage

    @property
    def data_port(self) -> str:
        return self.ports["data-port"]

    def reset(self) -> None:
        """Press the reset button."""
        with self._paused() as now_ns:
            self.firmware.reset(now_ns)

    def _step(self, ends: Mapping[str, VirtualPort], now_ns: int) -> int | None:
        command, data = ends["port"], ends["data-port"]
        data.read()  # The demo never reads this port.
        self.firmware.receive(command.read(), now_ns)
        packet = self.firmware.data_output(now_ns)
        data.write(self._damage(packet) if packet else b"")
        command.write(self.firmware.command_output(now_ns))
        return self.firmware.next_event_ns

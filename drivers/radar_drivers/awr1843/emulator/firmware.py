"""The emulated board as a state machine: bytes and times in, bytes out. It does no I/O."""

from collections.abc import Iterator
from dataclasses import dataclass

from radar_drivers.awr1843 import wire
from radar_drivers.awr1843.emulator.cli import DemoCli, FirmwareAssertionError, State
from radar_drivers.awr1843.emulator.encoding import encode_packet
from radar_drivers.awr1843.emulator.sources import Source, TimedPoints
from radar_drivers.awr1843.emulator.terminal import Terminal
from radar_drivers.errors import InputError

DEFAULT_SDK = "3.6.2.0"
_OVERRUN = "Obj Det DPC Exception: objectdetection.c, line 1."


@dataclass(frozen=True, slots=True)
class _Transmission:
    due_ns: int
    """When its last byte leaves the UART."""
    packet: bytes | None
    """None if the next frame starts before that, which halts the signal chain."""


class Firmware:
    def __init__(self, source: Source, now_ns: int, sdk: str = DEFAULT_SDK) -> None:
        self._source = source
        self._version = _version_word(sdk)
        self.started_ns: int | None = None
        """When the first frame of the latest start began to chirp."""
        self.frames_sent = 0
        self.reset(now_ns)

    def reset(self, now_ns: int) -> None:
        self.halted = False
        self._booted_ns = now_ns
        self._frame_number = 0
        self._transmissions: Iterator[_Transmission] = iter(())
        self._next: _Transmission | None = None
        self._cli = DemoCli(self._version)
        self._terminal = Terminal()
        self._terminal.print(self._cli.banner())
        self._terminal.prompt()

    @property
    def state(self) -> State:
        return self._cli.state

    @property
    def next_event_ns(self) -> int | None:
        """When there will be output to fetch. None if only the host can cause any."""
        times_ns = (self._terminal.next_event_ns, self._next.due_ns if self._next else None)
        return min((time_ns for time_ns in times_ns if time_ns is not None), default=None)

    def receive(self, data: bytes, now_ns: int) -> None:
        """Take bytes on the command port."""
        if self.halted or (line := self._terminal.receive(data)) is None:
            return
        was_running = self.state == State.RUNNING
        try:
            self._terminal.print(self._cli.execute(line))
        except FirmwareAssertionError as assertion:
            self._halt(str(assertion))
            return
        self._terminal.prompt()
        if self.state != State.RUNNING:
            self._next = None
        elif not was_running:
            self.started_ns = now_ns
            self._transmissions = self._run(now_ns)
            self._next = next(self._transmissions, None)

    def command_output(self, now_ns: int) -> bytes:
        return self._terminal.transmit(now_ns)

    def data_output(self, now_ns: int) -> bytes:
        """The next packet, if it is due."""
        if self._next is None or self._next.due_ns > now_ns:
            return self._cli.take_data_output()
        packet = self._next.packet
        if packet is None:
            self._halt(_OVERRUN)
            return b""
        self.frames_sent += 1
        self._next = next(self._transmissions, None)
        return packet

    def _halt(self, words: str) -> None:
        self._terminal.print([words])
        self.halted, self._next = True, None

    def _run(self, begin_ns: int) -> Iterator[_Transmission]:
        profile = self._cli.profile
        assert profile is not None
        if profile.hardware_triggered:
            return
        for count, item in enumerate(self._source(profile)):
            frame, index = divmod(count, len(profile.subframes))
            if profile.frame_limit and frame >= profile.frame_limit:
                return
            self._frame_number += index == 0
            # Settings can change between frames.
            subframe = (self._cli.profile or profile).subframes[index]
            if not isinstance(item, TimedPoints):
                item = TimedPoints(item, round(subframe.period_s * 1e9))
            points = item.points[: wire.MAX_POINTS]
            if subframe.busy_s(len(points)) > subframe.period_s:
                yield _Transmission(begin_ns + item.period_ns, None)
            sending_ns = begin_ns + round((subframe.chirping_s + subframe.processing_s(0)) * 1e9)
            packet = encode_packet(
                points,
                subframe,
                version=self._version,
                frame_number=self._frame_number,
                cycles=(sending_ns - self._booted_ns) * wire.CYCLE_RATE_HZ // 1_000_000_000,
                subframe_index=index,
            )
            yield _Transmission(
                sending_ns + round(len(packet) * subframe.byte_time_s * 1e9), packet
            )
            begin_ns += item.period_ns


def _version_word(sdk: str) -> int:
    parts = sdk.split(".")
    is_version = len(parts) <= 4 and all(part.isdecimal() and int(part) < 256 for part in parts)
    if not is_version or int(parts[0]) != 3:
        raise InputError(f"The emulator runs mmWave SDK 3, not {sdk}. Give a version such as 3.5.")
    return int.from_bytes(bytes(map(int, parts)).ljust(4, b"\0"), "big")

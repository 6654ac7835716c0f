"""The emulated firmware's data path, from the chip's FIFO to packets. It does no I/O."""

from radar_drivers.bgt60tr13c import slices, wire
from radar_drivers.bgt60tr13c.chip import FIFO_SAMPLES
from radar_drivers.bgt60tr13c.emulator.sensor import Run, Sensor
from radar_drivers.bgt60tr13c.wire import DataPacket, Status

_QUEUE_SAMPLES = (192 << 10) * 2 // 3
_LONGEST_SEND_NS = 2_000_000_000
_FIRST_COUNTER = 65_500  # A host may count on neither a start at 0 nor a distant wrap.


class Sender:
    def __init__(self, sensor: Sensor, now_ns: int, mistakes: list[str]) -> None:
        self.slice_samples: int | None = None
        self.armed = False
        self._sensor = sensor
        self._boot_ns = now_ns
        self._mistakes = mistakes
        self._counter = _FIRST_COUNTER
        self._blocked_since_ns: int | None = None
        self._waited_ns = 0
        """For the host, since the queue was last empty."""

    @property
    def due_ns(self) -> int | None:
        run = self._sensor.run
        return run.time_ns(run.slice_samples) if run and self.armed else None

    def note_blocked(self, now_ns: int) -> None:
        """The host has yet to take what was sent."""
        self._blocked_since_ns = self._blocked_since_ns or now_ns

    def output(self, now_ns: int) -> list[bytes]:
        """The packets of the next slice, if that is due."""
        blocked_ns = now_ns - (self._blocked_since_ns or now_ns)
        self._blocked_since_ns = None
        self._waited_ns += blocked_ns
        run, due_ns = self._sensor.run, self.due_ns
        if run is None or due_ns is None or now_ns < due_ns:
            self._waited_ns = 0
            return []
        # Only the wait for the host counts, so that a busy emulator causes no overflow itself.
        if (
            min(self._waited_ns, now_ns - due_ns)
            > run.time_ns(_QUEUE_SAMPLES + FIFO_SAMPLES) - due_ns
        ):
            report = self.overflow(now_ns)
            return report if blocked_ns < _LONGEST_SEND_NS else []
        return self._slice(run, due_ns)

    def overflow(self, now_ns: int) -> list[bytes]:
        self.armed = False
        self._sensor.overflow()
        code = Status.OVERFLOW.to_bytes(wire.ERROR_CODE_BYTES, "little")
        return [self._packet(wire.FIRST | wire.LAST | wire.ERROR, code, now_ns)]

    def give_up(self, now_ns: int) -> list[bytes]:
        """Stop in the middle of a packet, and report nothing."""
        self.armed = False
        packet = self._packet(wire.FIRST, bytes(wire.MAX_PAYLOAD_BYTES), now_ns)
        return [packet[: len(packet) // 2]]

    def _slice(self, run: Run, time_ns: int) -> list[bytes]:
        if run.slice_samples != self.slice_samples:
            self._mistakes.append("The chip's FIFO limit is not the board's slice length.")
        elif not slices.has_room_for_timestamp(run.slice_samples):
            self._mistakes.append("The slice length leaves no room for a whole timestamp.")
        elif data := run.take_slice():
            return [self._packet(flags, part, time_ns) for flags, part in slices.cut(data)]
        self.armed = False
        return []

    def _packet(self, flags: int, payload: bytes, time_ns: int) -> bytes:
        counter, self._counter = self._counter, (self._counter + 1) % wire.COUNTER_MODULUS
        time_us = (time_ns - self._boot_ns) // 1000 if flags & wire.LAST else None
        return DataPacket(flags, counter, payload, time_us).encode()

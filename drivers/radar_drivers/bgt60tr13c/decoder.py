"""From the board's bytes and their arrival times to responses and timed frames. It does no I/O.

The same chunks with the same times, and `begin` and `end` at the same places among them, always
give the same frames. So a record of these replays exactly.
"""

from collections import deque
from dataclasses import dataclass

from radar_drivers.bgt60tr13c.assembler import Assembler, PackedFrame
from radar_drivers.bgt60tr13c.parser import PacketParser
from radar_drivers.bgt60tr13c.profile import Profile
from radar_drivers.bgt60tr13c.slices import unpack
from radar_drivers.bgt60tr13c.wire import Response
from radar_drivers.frames import RawFrame
from radar_drivers.host_time import HostTime, tightened

_MAX_UNREAD_RESPONSES = 16
_STEP_TOLERANCE = 0.02


@dataclass(frozen=True, slots=True)
class Frame:
    raw: RawFrame
    """Its time is the middle of its chirps, on the host's monotonic clock."""
    received_ns: int
    """When its last byte was read, on the same clock."""
    number: int
    """From 0. Frames that were missed leave a gap."""


@dataclass(slots=True)
class Counters:
    received_bytes: int = 0
    discarded_bytes: int = 0
    frames: int = 0
    missed_frames: int = 0
    """Exact while the chip runs. Over a restart, the periods that passed, and at least 1."""
    restarts: int = 0


class FrameDecoder:
    def __init__(self, profile: Profile) -> None:
        self.counters = Counters()
        self.responses: deque[Response] = deque(maxlen=_MAX_UNREAD_RESPONSES)
        self._profile = profile
        self._period_ns = round(profile.chirps.frame_period_s * 1e9)
        self._parser = PacketParser()
        self._assembler: Assembler | None = None
        self._time = HostTime()
        self._board_time_us: int | None = None

    @property
    def fault(self) -> str | None:
        """Why no more frames will come until the chip is started again."""
        return self._assembler.fault if self._assembler else None

    def begin(self) -> None:
        """The chip is about to be started."""
        self._assembler = Assembler(self._profile)

    def end(self) -> None:
        """Data from here on is left over from an earlier run."""
        self._assembler = None

    def feed(self, data: bytes, received_ns: int) -> list[Frame]:
        """An empty chunk says that the line has gone quiet, as for `PacketParser.feed`."""
        self.counters.received_bytes += len(data)
        packed = []
        for packet in self._parser.feed(data):
            self._count_discarded()
            if isinstance(packet, Response):
                self.responses.append(packet)
            elif self._assembler and (frame := self._assembler.add(packet)):
                packed.append(frame)
        self._count_discarded()
        return self._timed(packed, received_ns) if packed else []

    def _count_discarded(self) -> None:
        discarded = self._parser.discarded_bytes > self.counters.discarded_bytes
        self.counters.discarded_bytes = self._parser.discarded_bytes
        # Once there is a counter to go by, that tells whether the bytes were data.
        if discarded and self._assembler and not self._assembler.has_begun:
            self._assembler.note_loss()

    def _timed(self, packed: list[PackedFrame], received_ns: int) -> list[Frame]:
        chirps = self._profile.chirps
        steps_ns = [self._step_ns(frame) for frame in packed]
        latest_ns = [received_ns - round(chirps.burst_s / 2 * 1e9)] * len(packed)
        bounds_ns = tightened(latest_ns, steps_ns[1:])
        frames = []
        for frame, step_ns, bound_ns in zip(packed, steps_ns, bounds_ns, strict=True):
            self._count(frame, bound_ns)
            time_ns = self._time.advance(step_ns, bound_ns)
            raw = RawFrame(time_ns, unpack(frame.data, chirps.shape), chirps)
            number = self.counters.frames + self.counters.missed_frames - 1
            frames.append(Frame(raw, received_ns, number))
        return frames

    def _step_ns(self, frame: PackedFrame) -> int | None:
        """When slices queue up on the board, a timestamp can be absent or a later slice's."""
        earlier_us, self._board_time_us = self._board_time_us, frame.time_us
        if frame.periods is None:
            return None
        nominal_ns = frame.periods * self._period_ns
        if earlier_us is None or frame.time_us is None:
            return nominal_ns
        step_ns = (frame.time_us - earlier_us) * 1000
        plausible = abs(step_ns - nominal_ns) <= _STEP_TOLERANCE * self._period_ns
        return step_ns if plausible else nominal_ns

    def _count(self, frame: PackedFrame, latest_ns: int) -> None:
        self.counters.frames += 1
        if frame.periods is not None:
            self.counters.missed_frames += frame.periods - 1
        elif self._time.time_ns is not None:
            periods = round((latest_ns - self._time.time_ns) / self._period_ns)
            self.counters.missed_frames += max(periods - 1, 1)

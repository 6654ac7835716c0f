"""A capture as a feed, played in real time."""

import time
from collections.abc import Generator, Iterator

from msgspec.structs import replace

from radar_stream.captures import Capture
from radar_stream.readings import AnyFrame, Losses, Reading, Restart
from radar_stream.service.stopping import POLL_S

_PAUSE_BETWEEN_LAPS_S = 0.1
_LONGEST_PAUSE_S = 10.0


class CaptureFeed:
    """Stamps each reading with the moment that it is played."""

    can_wait = True

    def __init__(self, capture: Capture, speed: float, *, loop: bool) -> None:
        self._capture = capture
        self._speed = speed
        self._loop = loop
        self.chirps = capture.chirps
        self.losses = Losses()

    def readings(self) -> Generator[Reading | None, None, None]:
        yield from self._lap()
        while self._loop:
            yield from _idle_until(time.monotonic() + _PAUSE_BETWEEN_LAPS_S / self._speed)
            yield Restart()
            yield from self._lap()

    def _lap(self) -> Iterator[Reading | None]:
        earlier_laps = self.losses
        due_s, pace = 0.0, None
        for reading in self._capture:
            if pace is not None:
                due_s += pace.pause_s(reading.stamp_ns) / self._speed
                yield from _idle_until(due_s)
            elif isinstance(reading, AnyFrame):  # IMU samples before the first do not delay it.
                due_s, pace = time.monotonic(), _Pace(reading.stamp_ns)
            self.losses = earlier_laps + self._capture.losses
            played = replace(reading, stamp_ns=time.monotonic_ns())
            if isinstance(played, AnyFrame):
                played.received_ns = played.stamp_ns
            yield played


class _Pace:
    """The time between readings, from stamps that may be zero, go back or leap ahead."""

    def __init__(self, first_ns: int) -> None:
        self._previous_ns = self._latest_ns = first_ns

    def pause_s(self, stamp_ns: int) -> float:
        since_ns = self._latest_ns if stamp_ns >= self._latest_ns else self._previous_ns
        self._previous_ns, self._latest_ns = stamp_ns, max(stamp_ns, self._latest_ns)
        return min(max(stamp_ns - since_ns, 0) / 1e9, _LONGEST_PAUSE_S)


def _idle_until(due_s: float) -> Iterator[None]:
    while (wait_s := due_s - time.monotonic()) > POLL_S:
        time.sleep(POLL_S)
        yield None
    time.sleep(max(wait_s, 0))

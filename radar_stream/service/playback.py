"""A capture as a feed, played in real time."""

import time
from collections.abc import Generator, Iterator

from msgspec.structs import replace

from radar_stream.captures import Capture
from radar_stream.readings import AnyFrame, Losses, Reading, Restart
from radar_stream.service.stopping import POLL_S

_PAUSE_BETWEEN_LAPS_S = 0.1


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
        due_s, previous_ns = 0.0, None
        for reading in self._capture:
            if previous_ns is not None:
                due_s += max(reading.stamp_ns - previous_ns, 0) / 1e9 / self._speed
                previous_ns = reading.stamp_ns
                yield from _idle_until(due_s)
            elif isinstance(reading, AnyFrame):  # IMU samples before the first do not delay it.
                due_s, previous_ns = time.monotonic(), reading.stamp_ns
            self.losses = earlier_laps + self._capture.losses
            played = replace(reading, stamp_ns=time.monotonic_ns())
            if isinstance(played, AnyFrame):
                played.received_ns = played.stamp_ns
            yield played


def _idle_until(due_s: float) -> Iterator[None]:
    while (wait_s := due_s - time.monotonic()) > POLL_S:
        time.sleep(POLL_S)
        yield None
    time.sleep(max(wait_s, 0))

"""The sources that a driver process can read: a board, and a capture played in real time."""

import logging
import time
from collections.abc import Generator, Iterator

from msgspec.structs import replace

from radar_drivers.awr1843 import Awr1843
from radar_stream.captures import Capture
from radar_stream.readings import Frame, Losses, Reading, Restart
from radar_stream.service.stopping import POLL_S

log = logging.getLogger(__name__)

_PAUSE_BETWEEN_LAPS_S = 0.1


class BoardFeed:
    can_wait = False

    def __init__(self, board: Awr1843) -> None:
        self._board = board

    @property
    def losses(self) -> Losses:
        return Losses.of_board(self._board.counters)

    def readings(self) -> Generator[Reading | None, None, None]:
        with self._board as board:
            for remark in (*board.profile.warnings, *board.notices):
                log.warning("%s", remark)
            index = 0
            while True:
                for frame in board.read(POLL_S):
                    yield Frame(index, frame.cloud, frame.cloud.time_ns, frame.received_ns)
                    index += 1
                yield None


class CaptureFeed:
    """Stamps each reading with the moment that it is played."""

    can_wait = True

    def __init__(self, capture: Capture, speed: float, *, loop: bool) -> None:
        self._capture = capture
        self._speed = speed
        self._loop = loop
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
            elif isinstance(reading, Frame):  # IMU samples before the first frame do not delay it.
                due_s, previous_ns = time.monotonic(), reading.stamp_ns
            self.losses = earlier_laps + self._capture.losses
            played = replace(reading, stamp_ns=time.monotonic_ns())
            if isinstance(played, Frame):
                played.received_ns = played.stamp_ns
            yield played


def _idle_until(due_s: float) -> Iterator[None]:
    while (wait_s := due_s - time.monotonic()) > POLL_S:
        time.sleep(POLL_S)
        yield None
    time.sleep(max(wait_s, 0))

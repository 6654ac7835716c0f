"""Ties a board's clock, which spaces frames exactly, to the host's monotonic one. It does no I/O.

A frame can be read late but never early, so the least delayed ones tie the two clocks together.
A time later than the frame's arrival is pulled back at once. A lag is made up only when every
frame of a whole window had it, so a busy host does not disturb the spacing.
"""

from collections.abc import Sequence

MIN_STEP_NS = 1_000
_WINDOW_NS = 2_000_000_000
_MAX_SLEW_NS = 1_000_000
"""For each window, so 500 ppm: several times the drift between two crystals."""
_MAX_LAG_NS = 30_000_000


def tightened(latest_ns: Sequence[int], steps_ns: Sequence[int | None]) -> list[int]:
    """Of a backlog read in one go, only the newest arrival says much: work back from it.

    `steps_ns` holds the board's time from each frame to the next, where that is known.
    """
    bounds_ns = list(latest_ns)
    for index, step_ns in reversed(list(enumerate(steps_ns))):
        if step_ns:
            bounds_ns[index] = min(bounds_ns[index], bounds_ns[index + 1] - step_ns)
    return bounds_ns


class HostTime:
    """The time of the newest frame. It always rises."""

    def __init__(self) -> None:
        self.time_ns: int | None = None
        self._window_start_ns = 0
        self._lags_ns: list[int] = []

    def advance(self, step_ns: int | None, latest_ns: int) -> int:
        """Move on by the board's step, if it is known, but not past what the arrival allows."""
        if self.time_ns is None:
            self.time_ns = latest_ns
            return latest_ns
        time_ns = latest_ns if step_ns is None else min(latest_ns, self.time_ns + step_ns)
        time_ns += self._catch_up_ns(latest_ns - time_ns, latest_ns)
        self.time_ns = max(time_ns, self.time_ns + MIN_STEP_NS)
        return self.time_ns

    def _catch_up_ns(self, lag_ns: int, now_ns: int) -> int:
        if not self._lags_ns:
            self._window_start_ns = now_ns
        self._lags_ns.append(lag_ns)
        if now_ns - self._window_start_ns < _WINDOW_NS:
            return 0
        least_ns = min(self._lags_ns)
        self._lags_ns.clear()
        return least_ns if least_ns > _MAX_LAG_NS else min(least_ns, _MAX_SLEW_NS)

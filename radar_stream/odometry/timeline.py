"""Time between frames, from stamps that may repeat, go back, leap or be zero."""

import math

_FIRST_PERIOD_S = 0.05
_LEAP_NS = 30 * 10**9  # a longer gap is believed once the next stamp follows on from it
_SHORTEST_S = 1e-3
_LONGEST_PERIOD_S = 2.0


class Timeline:
    def __init__(self) -> None:
        self.period_s = _FIRST_PERIOD_S
        self._trusted_ns: int | None = None
        self._guessed_s = 0.0  # how far frames with bad stamps have moved time on since then
        self._last_ns = 0
        self.doubted_s = 0.0
        """How far the last stamp leapt ahead, if that is not believed yet."""

    @property
    def now_ns(self) -> int:
        """The time of the last frame, on the stamps' clock."""
        return (self._trusted_ns or 0) + round(self._guessed_s * 1e9)

    def since_s(self, stamp_ns: int) -> float:
        """How far a stamp lies past the last frame, or else 0."""
        return max((stamp_ns - self.now_ns) * 1e-9, 0.0)

    def advance(self, stamp_ns: int) -> float:
        """The seconds since the frame before."""
        since_last_s, self._last_ns = (stamp_ns - self._last_ns) * 1e-9, stamp_ns
        is_confirmed = self._guessed_s > 0 and 0 < since_last_s < _LONGEST_PERIOD_S
        self.doubted_s = 0.0
        if self._trusted_ns is None:
            duration_s = self.period_s
        elif 0 < stamp_ns - self._trusted_ns < (math.inf if is_confirmed else _LEAP_NS):
            duration_s = (stamp_ns - self._trusted_ns) * 1e-9 - self._guessed_s
        elif is_confirmed:
            duration_s = since_last_s  # the clock was set back, and runs on from there
        else:
            self._guessed_s += self.period_s
            self.doubted_s = self.since_s(stamp_ns)
            return self.period_s
        self._trusted_ns, self._guessed_s = stamp_ns, 0.0
        duration_s = max(duration_s, _SHORTEST_S)
        if duration_s < _LONGEST_PERIOD_S:
            self.period_s += 0.3 * (duration_s - self.period_s)
        return duration_s

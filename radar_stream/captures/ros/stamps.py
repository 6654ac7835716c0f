"""Rising times for a topic, from header stamps that may be zero, stand still, go back or leap."""

MAX_TIME_NS = 2**62

_LEAP_NS = 2 * 10**9
_JITTER_NS = 2 * 10**8
_LEAST_STEP_NS = 1000


class StampClock:
    """Keeps each stamp that can be right, and otherwise goes by the recorder's clock.

    Stamps are better, as the recorder gets messages late and in bursts. So a clock that was set,
    or that is not the radar's, is followed again from its second stamp, with a shift.

    `lag_ns` is how far the recorder's clock is ahead of the one that times should be on.
    """

    def __init__(self, lag_ns: int) -> None:
        self.changed = 0
        """How many stamps were not kept as they were."""
        self._lag_ns = lag_ns
        self._shifts_ns = [0]
        """Within the jitter of arrivals, the first that fits is taken."""
        self._trusted_shift_ns = self._trusted_ns = self._period_ns = 0
        self._last: tuple[int, int, int] | None = None

    def time_ns(self, stamp_ns: int, logged_ns: int) -> int:
        if self._last is None:
            guess_ns = logged_ns - self._lag_ns
            self._trusted_ns, floor_ns, is_new = guess_ns - _LEAP_NS, -MAX_TIME_NS, True
        else:
            last_ns, last_stamp_ns, last_logged_ns = self._last
            waited_ns = logged_ns - last_logged_ns
            guess_ns = last_ns + (waited_ns if waited_ns > 0 else self._period_ns)
            floor_ns, is_new = last_ns + _LEAST_STEP_NS, stamp_ns != last_stamp_ns
        chosen_ns = self._choose(stamp_ns if is_new else 0, guess_ns)
        time_ns = min(max(chosen_ns, floor_ns), MAX_TIME_NS)
        self._period_ns = min(time_ns - self._last[0], _LEAP_NS) if self._last else 0
        self._last = time_ns, stamp_ns, logged_ns
        self.changed += time_ns != stamp_ns
        return time_ns

    def _choose(self, stamp_ns: int, guess_ns: int) -> int:
        shifted = [stamp_ns + shift_ns for shift_ns in self._shifts_ns] if stamp_ns else []
        possible = [ns for ns in shifted if self._trusted_ns < ns < guess_ns + _LEAP_NS]
        if possible:
            time_ns = min(possible, key=lambda ns: max(abs(ns - guess_ns), _JITTER_NS))
            self._trusted_ns, self._trusted_shift_ns = time_ns, time_ns - stamp_ns
        else:
            time_ns = guess_ns
        self._shifts_ns = [0, self._trusted_shift_ns, time_ns - stamp_ns if stamp_ns else 0]
        return time_ns

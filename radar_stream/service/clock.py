"""The only place in the service that reads the Unix clock."""

import time

_STEP_NS = 1_000_000


class UnixClock:
    """Holds its offset until the clock is set, so that stamps keep their exact spacing."""

    def __init__(self) -> None:
        self._offset_ns = 0

    def offset_ns(self) -> int:
        """What to add to a time on the monotonic clock."""
        before_ns, unix_ns, after_ns = time.monotonic_ns(), time.time_ns(), time.monotonic_ns()
        # The true offset lies between these two, however long this process was held up.
        least_ns, most_ns = unix_ns - after_ns, unix_ns - before_ns
        if not least_ns - _STEP_NS <= self._offset_ns <= most_ns + _STEP_NS:
            self._offset_ns = (least_ns + most_ns) // 2
        return self._offset_ns

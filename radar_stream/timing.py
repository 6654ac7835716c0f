"""How far into a capture a reading lies, from times that may be zero, go back or leap ahead."""

from radar_stream.readings import AnyFrame, ImuBatch, Reading, Restart

LONGEST_GAP_S = 3600.0
"""A longer one is a clock that was set, and counts as nothing."""


class Elapsed:
    """Seconds since the first frame. They never fall."""

    def __init__(self, lead_s: float = 0.0) -> None:
        self._elapsed_ns = round(lead_s * 1e9)
        self._previous_ns: int | None = None
        self._latest_ns = 0

    @property
    def seconds(self) -> float:
        return self._elapsed_ns / 1e9

    def advance(self, reading: Reading) -> float:
        """Return the seconds at this reading."""
        match reading:
            case Restart(has_new_clock=True):
                self._previous_ns = None
            case _ if isinstance(reading, AnyFrame) and self._previous_ns is None:
                self._previous_ns = self._latest_ns = reading.time_ns
            case _ if isinstance(reading, AnyFrame | ImuBatch) and self._previous_ns is not None:
                self._step(self._previous_ns, reading.time_ns)
        return self.seconds

    def _step(self, previous_ns: int, time_ns: int) -> None:
        gap_ns = time_ns - (self._latest_ns if time_ns >= self._latest_ns else previous_ns)
        self._previous_ns, self._latest_ns = time_ns, max(time_ns, self._latest_ns)
        if 0 < gap_ns <= LONGEST_GAP_S * 1e9:
            self._elapsed_ns += gap_ns

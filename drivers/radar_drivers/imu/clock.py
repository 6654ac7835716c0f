"""Host times for samples that arrive in bursts. It does no I/O.

A sensor spaces its samples by ticks: its own time in any unit, or just their count. How long a
tick lasts is measured against the host's clock, so neither the unit nor the rate has to be given,
and a sensor whose oscillator is a percent off does no harm.
"""

from collections import deque
from collections.abc import Sequence

import numpy as np

from radar_drivers.host_time import MIN_STEP_NS, HostTime, tightened
from radar_drivers.imu.source import Times

_FIRST_STEP_NS = 1_000_000
_MARK_PERIOD_NS = 100_000_000
_MAX_MARKS, _SETTLED_MARKS = 100, 10
_PAUSE_NS = 500_000_000
_MAX_LAG_NS = 50_000_000
_MAX_USUAL_STEPS = 50
_HURRY = 1.01
"""Time runs a little fast, so that the least delayed arrivals keep pulling it back to them."""


class SampleClock:
    """Its times always rise."""

    def __init__(self) -> None:
        self._time = HostTime()
        self._last_tick: float | None = None
        self._recent_steps = deque[float](maxlen=32)
        self._elapsed_ticks = 0.0
        self._marks = deque[tuple[float, int]](maxlen=_MAX_MARKS)
        self._tick_ns: float | None = None

    def stamp(self, ticks: Sequence[float | None], received_ns: int) -> Times:
        """For the samples of one read, at least one. None stands for a sample without a time."""
        steps = [self._step(tick) for tick in ticks]
        self._measure_tick(sum(steps), received_ns)
        steps_ns = list(map(self._duration_ns, steps))
        latest_ns = tightened([received_ns] * len(steps), steps_ns[1:])
        lag_ns = received_ns - (self._time.time_ns or 0) - sum(steps_ns)
        if len(self._marks) < _SETTLED_MARKS or lag_ns > _MAX_LAG_NS:
            return np.array([self._time.advance(None, ns) for ns in latest_ns], np.int64)
        return np.array(list(map(self._time.advance, steps_ns, latest_ns)), np.int64)

    def _step(self, tick: float | None) -> float:
        """A time that has wrapped, started over or lost a digit moves on by the usual step."""
        last, self._last_tick = self._last_tick, tick
        if tick is None:
            return 1.0
        step = np.nan if last is None else tick - last
        recent = self._recent_steps
        if 0 < step < 2**63:
            recent.append(step)
        usual = sorted(recent)[(len(recent) - 1) // 2] if recent else 0.0
        return step if 0 <= step <= _MAX_USUAL_STEPS * usual else usual

    def _duration_ns(self, ticks: float) -> int:
        if self._tick_ns is None:
            return _FIRST_STEP_NS
        return max(round(min(_PAUSE_NS, ticks * self._tick_ns * _HURRY)), MIN_STEP_NS)

    def _measure_tick(self, ticks: float, received_ns: int) -> None:
        """The median slope over half of the last seconds, which a late read cannot bend."""
        self._elapsed_ticks += ticks
        marks = self._marks
        if marks and received_ns - marks[-1][1] > _PAUSE_NS:
            marks.clear()
        if marks and received_ns - marks[-1][1] < _MARK_PERIOD_NS:
            return
        marks.append((self._elapsed_ticks, received_ns))
        if half := len(marks) // 2:
            spans = np.array(marks)[half:] - np.array(marks)[:-half]
            if (spans[:, 0] > 1e-9).all():
                self._tick_ns = float(np.median(spans[:, 1] / spans[:, 0]))

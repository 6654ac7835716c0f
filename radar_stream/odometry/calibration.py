"""Takes back what a wrong lock taught the filter.

To make a lorry fit the IMU and the wheels, the filter bends the mount and the biases, and grows
sure of them. The true world would then never fit.
"""

from dataclasses import dataclass

from radar_stream.odometry.filter import MotionFilter
from radar_stream.odometry.kalman import BIAS, CLOCK_OFFSET, MOUNT
from radar_stream.rotations import Array

_KEEP_EVERY_S = 30.0  # longer than a wrong lock lasts
_PARTS = (BIAS, MOUNT, slice(CLOCK_OFFSET, CLOCK_OFFSET + 1))


@dataclass(frozen=True, slots=True)
class _Learnt:
    mount: Array
    state: Array
    covariance: Array


class Calibration:
    def __init__(self, motion: MotionFilter) -> None:
        self._motion = motion
        self._older = self._newer = self._copy()
        self._since_s = 0.0

    def age(self, duration_s: float, *, is_at_rest: bool) -> None:
        """What a body at rest has learnt is kept at once."""
        self._since_s += duration_s
        if is_at_rest or self._since_s > _KEEP_EVERY_S:
            self._older, self._newer, self._since_s = self._newer, self._copy(), 0.0
        if is_at_rest:
            self._older = self._newer

    def take_back(self) -> None:
        motion, kept = self._motion, self._older
        motion.mount = kept.mount
        for part in _PARTS:
            motion.reset(part, kept.state[part], kept.covariance[part, part])
        motion.doubt_tilt()
        self._newer, self._since_s = kept, 0.0

    def _copy(self) -> _Learnt:
        motion = self._motion
        return _Learnt(motion.mount, motion.state.copy(), motion.covariance.copy())

"""Moves the position on, by as much as the lock on the world allows."""

import math

import numpy as np

from radar_stream.odometry.filter import MotionFilter
from radar_stream.odometry.kalman import POSITION, VELOCITY
from radar_stream.odometry.tracker import State
from radar_stream.rotations import Array

_START_MEMORY_S = 2.0
_LOST_WALK_M, _LOST_WALK_RAD = 1.0, 0.5  # standard deviations gained in a second
_WRONG_LOCK_S, _WRONG_LOCK_RADPS = 4.0, 0.02
# Both are well below a step's own error, which steering goes by.
_REPAID_SHARE, _REPAID_LEVEL_MPS = 0.003, 0.003
_WALKING_MPS = 1.0
_NONE = np.zeros(3)


class Travel:
    def __init__(self, motion: MotionFilter) -> None:
        self._motion = motion
        self._velocity_mps: Array | None = None
        self._unconfirmed_m: Array = _NONE
        self._last_speed_mps = self._missed_s = self._moved_s = 0.0
        self._top_speed_mps = _WALKING_MPS
        self._repaid_m: Array = _NONE

    @property
    def position_m(self) -> Array:
        """The one to publish. The map hangs on the filter's own, which takes no corrections."""
        return self._motion.state[POSITION] + self._repaid_m

    def miss(self, duration_s: float, *, turns: bool) -> None:
        """Time passes unseen."""
        earlier_s, self._missed_s = self._missed_s, self._missed_s + duration_s
        self._motion.wander(
            self.reach_m(self._missed_s) ** 2 - self.reach_m(earlier_s) ** 2,
            turns * _LOST_WALK_RAD**2 * duration_s,
        )

    def reach_m(self, unseen_s: float) -> float:
        """How far the body may go in that time, at its last speed or at one that it is used to."""
        speed_mps = max(self._last_speed_mps, self._top_speed_mps / 2)
        return math.sqrt((speed_mps * unseen_s) ** 2 + _LOST_WALK_M**2 * unseen_s)

    def doubt(self, error_mps: float) -> None:
        """The velocity has been this wrong, since a time that nothing tells."""
        wrong_s = min(self._moved_s, _WRONG_LOCK_S)
        self._motion.wander((error_mps * wrong_s) ** 2, (_WRONG_LOCK_RADPS * wrong_s) ** 2)
        self._moved_s = 0.0

    def step(
        self, state: State, duration_s: float, *, is_held: bool = False, unseen_s: float = 0.0
    ) -> None:
        motion, earlier_mps = self._motion, self._velocity_mps
        self._velocity_mps = motion.rotation @ motion.state[VELOCITY]
        unconfirmed_m, self._unconfirmed_m = self._unconfirmed_m, _NONE
        if state == "lost":
            self._velocity_mps = None
            self.miss(duration_s, turns=not motion.has_imu)
            return
        self._last_speed_mps, self._missed_s = math.hypot(*self._velocity_mps), 0.0
        self._top_speed_mps = max(self._top_speed_mps, self._last_speed_mps)
        self._moved_s += duration_s
        if state != "moving" and unseen_s:
            # The position stays, although nothing says that the body does.
            squared = self._last_speed_mps**2 + motion.covariance[VELOCITY, VELOCITY].trace()
            motion.wander(squared * 2 * unseen_s * duration_s, 0.0)
        if state == "still":
            if not is_held:
                motion.swing(duration_s)
        elif earlier_mps is not None:
            step_m = (earlier_mps + self._velocity_mps) * (duration_s / 2)
            if state == "moving":
                motion.move(unconfirmed_m + step_m, duration_s)
                self._repay(math.hypot(*step_m), duration_s)
            else:
                # Kept aside, so that a start costs no distance once it is confirmed.
                self._unconfirmed_m = (
                    unconfirmed_m * math.exp(-duration_s / _START_MEMORY_S) + step_m
                )

    def _repay(self, length_m: float, duration_s: float) -> None:
        """A tilt or a bias that is found late has bent the way so far. Each step mends a little."""
        most_m = np.full(3, _REPAID_SHARE * length_m)
        most_m[:2] = min(most_m[0], _REPAID_LEVEL_MPS * duration_s)
        part_m = np.minimum(np.maximum(self._motion.owed_m, -most_m), most_m)
        self._motion.owed_m -= part_m
        self._repaid_m = self._repaid_m + part_m

"""Moves the position on, by as much as the lock on the world allows."""

import math

import numpy as np

from radar_stream.odometry.filter import MotionFilter
from radar_stream.odometry.kalman import VELOCITY
from radar_stream.odometry.tracker import State
from radar_stream.rotations import Array

_START_MEMORY_S = 2.0
_LOST_WALK_M, _LOST_WALK_RAD = 1.0, 0.5  # standard deviations gained in a second
_NONE = np.zeros(3)


class Travel:
    def __init__(self, motion: MotionFilter) -> None:
        self._motion = motion
        self._velocity_mps: Array | None = None
        self._unconfirmed_m: Array = _NONE
        self._last_speed_mps = self._missed_s = 0.0

    def miss(self, duration_s: float, *, turns: bool) -> None:
        """Time passes unseen. The body may well have kept its speed."""
        earlier_s, self._missed_s = self._missed_s, self._missed_s + duration_s
        onward = self._last_speed_mps**2 * (self._missed_s**2 - earlier_s**2)
        self._motion.wander(
            onward + _LOST_WALK_M**2 * duration_s, turns * _LOST_WALK_RAD**2 * duration_s
        )

    def step(self, state: State, duration_s: float, *, is_held: bool = False) -> None:
        motion, earlier_mps = self._motion, self._velocity_mps
        self._velocity_mps = motion.rotation @ motion.state[VELOCITY]
        unconfirmed_m, self._unconfirmed_m = self._unconfirmed_m, _NONE
        if state == "lost":
            self._velocity_mps = None
            self.miss(duration_s, turns=not motion.has_imu)
            return
        self._last_speed_mps, self._missed_s = math.hypot(*self._velocity_mps), 0.0
        if state == "still":
            if not is_held:
                motion.swing(duration_s)
        elif earlier_mps is not None:
            step_m = (earlier_mps + self._velocity_mps) * (duration_s / 2)
            if state == "moving":
                motion.move(unconfirmed_m + step_m, duration_s)
            else:
                # Kept aside, so that a start costs no distance once it is confirmed.
                self._unconfirmed_m = (
                    unconfirmed_m * math.exp(-duration_s / _START_MEMORY_S) + step_m
                )

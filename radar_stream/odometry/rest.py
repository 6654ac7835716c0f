"""Reads a gyro's bias off the times when the body is at rest.

A body creeps for a while before its Doppler shows and after it has died away, and a creep in a
curve would pass for a bias. So readings wait until it is known how far they are from either end.
"""

import math

import numpy as np

from radar_stream.odometry.filter import MotionFilter
from radar_stream.odometry.inertial import ImuStep
from radar_stream.odometry.kalman import EYE, RATE_BIAS
from radar_stream.rotations import Array

_CREEP_RADPS = 0.005
_CREEP_FADES_S = np.array([0.15, 0.6])  # of a light body, and of a heavy one
_EDGE_S = 2.5  # further than this from either end, nothing creeps
_TREMOR_DENSITY = 1e-8  # in rad²/s: nothing stands perfectly still


class Rest:
    def __init__(self, motion: MotionFilter) -> None:
        self._motion = motion
        # A row per step: its end and its duration, three rates, and their noise densities.
        self._rows: list[Array] = []
        self._rested_s = 0.0
        self._has_moved = False
        self._crept_s = 0.0
        self._crept_rad: Array = np.zeros(3)  # as read, bias included

    def add(self, imu: ImuStep) -> None:
        """Takes a step that the attitude was held through."""
        self._rested_s += imu.duration_s
        times_s = (self._rested_s, imu.duration_s)
        self._rows.append(np.concatenate([times_s, imu.mean[3:], imu.noise_density[3:]]))
        if self._rested_s - self._rows[0][0] > 2 * _EDGE_S:
            self._take_in(len(self._rows) // 2, math.inf)

    def end(self) -> None:
        """The body is not at rest. The turn that holding its attitude hid is made up for."""
        if self._rows:
            self._take_in(len(self._rows), self._rested_s)
            self._motion.catch_up(self._crept_rad, self._crept_s)
            self._rested_s, self._crept_s, self._crept_rad = 0.0, 0.0, np.zeros(3)
        self._has_moved = True

    def _take_in(self, count: int, ends_s: float) -> None:
        rows, self._rows = np.array(self._rows[:count]), self._rows[count:]
        time_s, duration_s, rates_radps = rows[:, 0], rows[:, 1], rows[:, 2:5]
        from_ends_s = np.array([time_s + (0.0 if self._has_moved else math.inf), ends_s - time_s])
        crept_s = duration_s * (from_ends_s.min(axis=0) < _EDGE_S)
        self._crept_s += float(crept_s.sum())
        self._crept_rad += crept_s @ rates_radps

        # The readings are the bias, creeps of unknown size that fade from each end, and noise.
        density = rows[:, 5:].mean(axis=0) + _TREMOR_DENSITY
        creeps = np.exp(-from_ends_s / _CREEP_FADES_S[:, None, None]).reshape(-1, count)
        overlap = (creeps * duration_s) @ creeps.T
        overlap = overlap + np.eye(len(creeps)) * (density[:, None, None] / _CREEP_RADPS**2)
        telling_s = duration_s * (1 - np.linalg.solve(overlap, creeps @ duration_s) @ creeps)
        surprise_radps = rates_radps - self._motion.state[RATE_BIAS]
        self._motion.update(
            EYE[RATE_BIAS],
            np.diag(telling_s.sum(axis=1) / density),
            (telling_s * surprise_radps.T).sum(axis=1) / density,
        )

"""Notices Doppler that keeps pulling the velocity away from what the IMU feels.

The points then belong to something that speeds up with the body, such as the traffic around it.
"""

import math

import numpy as np

from radar_stream.rotations import Array

_MEMORY_S = 2.0
_LINGERS_S = 5.0  # the pull ends with the acceleration, but the error stays
_SIGMAS = 4.0
_LEAST_MPS = 0.2


class Strain:
    def __init__(self) -> None:
        self._pulled_mps: Array = np.zeros(3)
        self._variance = self._high_s = 0.0
        self.error_mps = 0.0
        """While it is high, the most that the velocity has been pulled by."""

    @property
    def is_high(self) -> bool:
        return self._high_s > 0

    def age(self, duration_s: float) -> None:
        self._high_s = max(self._high_s - duration_s, 0.0)
        kept = math.exp(-duration_s / _MEMORY_S)
        self._pulled_mps *= kept
        self._variance *= kept**2

    def add(self, correction_mps: Array, variance: float) -> None:
        """Takes a correction of the velocity, and the variance that the filter expects of it."""
        self._pulled_mps += correction_mps
        self._variance += max(variance, 0.0)
        pulled_mps = math.hypot(*self._pulled_mps)
        if pulled_mps > _LEAST_MPS + _SIGMAS * math.sqrt(self._variance):
            self._high_s = _LINGERS_S
        self.error_mps = max(self.error_mps, pulled_mps) * self.is_high

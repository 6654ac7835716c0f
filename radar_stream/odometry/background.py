"""How deep the scene is, and so how much each point says about which velocity is the world's.

A crowd or a lorry can outnumber the static points, but it stands in front of them.
"""

import math

import numpy as np

from radar_stream.odometry.scan import Scan
from radar_stream.rotations import Array

_SHELL_GROWTH, _SHELL_OFFSET_M = 0.12, 10.0  # shells are 1.2 m deep nearby, and 12 % far away
_BEYOND_VOTES = 2.2  # leakage at the end of the range and one false alarm are no scene
_MEMORY_S = 3.0
_FOREGROUND_SHARE = 0.33
_LEAST_SAY = 0.12


class Background:
    def __init__(self) -> None:
        self._depth_m = 0.0

    def age(self, duration_s: float) -> None:
        self._depth_m *= math.exp(-duration_s / _MEMORY_S)

    def note(self, scan: Scan, members: Array) -> None:
        """Takes in points that move as one. Chance must not have chosen them."""
        shell = (np.log1p(scan.range_m / _SHELL_OFFSET_M) / _SHELL_GROWTH).astype(np.intp)
        votes = np.minimum(np.bincount(shell, members * scan.weight), 1)
        last = len(votes) - 1 - int(votes[::-1].cumsum().searchsorted(_BEYOND_VOTES))
        self._depth_m = max(self._depth_m, _SHELL_OFFSET_M * math.expm1(last * _SHELL_GROWTH))

    def say(self, scan: Scan) -> Array:
        """For each point, 1 in the background, and less the further in front of it."""
        share = scan.range_m / (_FOREGROUND_SHARE * self._depth_m + 1e-3)
        return np.minimum(np.maximum(share * share, _LEAST_SAY), 1.0)

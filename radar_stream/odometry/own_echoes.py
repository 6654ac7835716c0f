"""Learns where a radar sees things that travel with it.

Parts of the vehicle, leakage inside the chip and the glint of a ceiling all show no Doppler
whatever the speed. They would argue for a standstill for ever.
"""

import numpy as np
from numpy.typing import NDArray

from radar_stream.odometry.scan import RINGS, SECTORS, Scan
from radar_stream.rotations import Array

_NEAR_M = 1.2  # a point this near with no Doppler is suspect from the start
_NEAR_SUSPICION = 0.93
_FAR_RING = 8  # from about 4 m
_MEMORY_S = 4.0
_CERTAIN_SHARE = 0.15  # of the time spent moving


class OwnEchoes:
    def __init__(self) -> None:
        self._seen_share = np.zeros(RINGS * SECTORS)

    def suspicion(self, scan: Scan, step_mps: float) -> Array:
        """For each point, from 0 to nearly 1, how surely it travels with the radar."""
        learnt = np.minimum(self._seen_share[scan.cell] / _CERTAIN_SHARE, 0.99)
        near = (scan.range_m < _NEAR_M) * _NEAR_SUSPICION
        # With peak grouping off, such an echo spills into the next Doppler bin.
        magnitude_mps = np.abs(scan.doppler_mps)
        is_zero = magnitude_mps < max(step_mps / 2, 0.05)
        spills = magnitude_mps < min(1.5 * step_mps, 0.2)
        suspicion: Array = np.maximum(learnt * (is_zero | spills), near * is_zero)
        return suspicion

    def learn(self, scan: Scan, contradicts: NDArray[np.bool_], duration_s: float) -> None:
        """Counts the points that show no Doppler although a static one would have."""
        share = min(duration_s / _MEMORY_S, 1.0)
        self._seen_share *= 1 - share
        self._seen_share[scan.cell[contradicts]] += share

    def are_the_world(self) -> bool:
        """Whether too much, too far away, travels along: then it is the radar that is still."""
        far = self._seen_share.reshape(RINGS, SECTORS)[_FAR_RING:] > _CERTAIN_SHARE
        return bool(far.any(axis=1).sum() >= 4 and far.any(axis=0).sum() >= 3)

    def forget(self) -> None:
        self._seen_share[:] = 0.0

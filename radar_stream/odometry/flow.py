"""The turn rates that would explain how points have moved sideways, as a network's input.

Convolutions on pairs of sparse pictures do not learn to see a turn, so the pairing is done for
them: each point is paired with the recent ones whose range and Doppler lead to it, and each pair
votes for a rate.
"""

from collections import deque

import numpy as np

from radar_stream.odometry.scan import Scan
from radar_stream.processing.projection import Picture
from radar_stream.rotations import Array

_BINS = 32
FLOW_FEATURES = 2 * (_BINS + 2)

_MEMORY_S, _RECENT_S = 0.65, 0.22
_KEEP_EVERY_S = 0.06
_POINTS = 24
_FINEST_RADPS, _FASTEST_RADPS = 0.1, 3.0
_HALF_SPAN = np.arcsinh(_FASTEST_RADPS / _FINEST_RADPS)
_CENTRES = np.linspace(-1, 1, _BINS, dtype=np.float32)
_BLUR = np.exp(-0.5 * ((_CENTRES[:, None] - _CENTRES) * _BINS / 2) ** 2)


class Flow:
    def __init__(self) -> None:
        self._clock_s = 0.0
        # Rows of range, azimuth, Doppler, weight and sideways drift, and the time they were seen.
        self._past = deque[tuple[Picture, float]]()

    def step(self, scan: Scan, velocity_mps: Array, duration_s: float) -> Picture:
        """For pairs near and far in time: the votes for each rate, their mean and their number."""
        self._clock_s += duration_s
        while self._past and self._past[0][1] < self._clock_s - _MEMORY_S:
            self._past.popleft()
        now = _strongest(scan, velocity_mps)
        votes = self._votes(now) if self._past else np.zeros((2, _BINS))
        if not self._past or self._clock_s - self._past[-1][1] > _KEEP_EVERY_S:
            self._past.append((now, self._clock_s))

        votes, total = votes @ _BLUR, votes.sum(axis=1)
        shares = votes / (votes.max(axis=1, keepdims=True) + 0.5)
        sharpened = shares**4
        mean = sharpened @ _CENTRES / (sharpened.sum(axis=1) + 1e-3)
        return np.concatenate([shares.ravel(), 4 * mean, np.log1p(total) / 2], dtype=np.float32)

    def _votes(self, now: Picture) -> Array:
        past = np.concatenate([points for points, _ in self._past], axis=1)
        age_s = np.repeat(
            np.array([self._clock_s - seen_s for _, seen_s in self._past], np.float32),
            [points.shape[1] for points, _ in self._past],
        )
        miss = (now[0, :, None] - past[0] - past[2] * age_s) / (0.12 + 0.006 * past[0])
        new, old = np.nonzero(np.abs(miss) < 2.5)
        (_, azimuth_rad, doppler_mps, weight, drift_radps), age_s = now[:, new], age_s[old]
        _, old_azimuth_rad, old_doppler_mps, old_weight, old_drift_radps = past[:, old]

        rate_radps = (drift_radps + old_drift_radps) / 2 - (azimuth_rad - old_azimuth_rad) / age_s
        place = np.arcsinh(rate_radps / _FINEST_RADPS) / _HALF_SPAN
        change = (doppler_mps - old_doppler_mps) / (0.3 + 0.15 * np.abs(doppler_mps))
        vote = weight * old_weight * np.exp(-0.5 * (miss[new, old] ** 2 + change**2))
        # The outer bins are wider, and would otherwise win by their width alone.
        vote *= (np.abs(place) < 1) / np.hypot(1, rate_radps * age_s / 0.1)
        cell = np.rint((np.clip(place, -1, 1) + 1) * ((_BINS - 1) / 2)) + _BINS * (
            age_s > _RECENT_S
        )
        votes = np.bincount(cell.astype(np.intp), vote, 2 * _BINS)
        return votes.astype(np.float64, copy=False).reshape(2, _BINS)


def _strongest(scan: Scan, velocity_mps: Array) -> Picture:
    forward, left, _ = velocity_mps.tolist()
    drift_radps = (forward * scan.rays[:, 1] - left * scan.rays[:, 0]) / scan.range_m
    # Near points travel with the radar, or sweep past it too fast to be paired.
    weight = scan.weight * np.minimum(scan.range_m / 3, 1) ** 2
    rows = [scan.range_m, scan.polar.azimuth_rad, scan.doppler_mps, weight, drift_radps]
    best = np.argsort(-weight * scan.polar.strength, kind="stable")[:_POINTS]
    return np.array(rows, np.float32)[:, best]

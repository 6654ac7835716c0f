"""How one radar's Doppler errs, learnt from its own frames as it runs."""

import math

import numpy as np

from radar_drivers.frames import PointCloud
from radar_stream.odometry.background import Background
from radar_stream.odometry.own_echoes import OwnEchoes
from radar_stream.odometry.scan import Scan
from radar_stream.rotations import Array

TAIL = 6.0  # degrees of freedom of a static point's Student-t error

# The learnt noises: of Doppler itself in m/s, of angles in radians, and the age in seconds of an
# angle against its Doppler, which matters in turns on radars that track their points.
_START = np.array([0.03, 0.05, 0.01])
_LEAST = np.array([0.01, 0.004, 0.002])
_MOST = np.array([0.1, 0.1, 0.1])
_LEARNING_RATE = 0.004
_FIRST_VOTES = 40  # the first steps are longer, to leave the guess behind
_ELEVATION_FACTOR = 1.5  # these antennas measure elevation worse than azimuth
_ROUNDING_MPS = 0.004  # smaller gaps between values come from a text file's rounding


class DopplerBins:
    """The step and the wrap of Doppler: from the radar's settings, or else from the values seen."""

    def __init__(self) -> None:
        self.step_mps = 0.25
        self.max_mps: float | None = None
        self._gap_mps = math.inf
        self._lowest_mps = self._highest_mps = 0.0

    def learn(self, cloud: PointCloud) -> None:
        if cloud.doppler_step_mps:
            self.step_mps, self.max_mps = cloud.doppler_step_mps, cloud.max_doppler_mps
        elif len(cloud.points):
            self._learn_from(np.sort(cloud.points[:, 3]))

    def _learn_from(self, values_mps: np.ndarray[tuple[int], np.dtype[np.float32]]) -> None:
        gaps_mps = values_mps[1:] - values_mps[:-1]
        self._gap_mps = float(gaps_mps.min(where=gaps_mps > _ROUNDING_MPS, initial=self._gap_mps))
        self._lowest_mps = min(self._lowest_mps, float(values_mps[0]))
        self._highest_mps = max(self._highest_mps, float(values_mps[-1]))
        if self._gap_mps > 1.0:
            return
        self.step_mps = self._gap_mps
        # An FFT has a power of two of bins. Values that reach both of its ends have wrapped.
        below, above = -self._lowest_mps / self.step_mps, self._highest_mps / self.step_mps
        half = 2 ** round(math.log2(max(above + 1, 4)))
        wraps = abs(above + 1 - half) < 0.5 and abs(below + 0.5 - half) < 1
        self.max_mps = self._highest_mps * half / (half - 1) if wraps else None


class DopplerNoise:
    def __init__(self) -> None:
        self.bins = DopplerBins()
        self.own_echoes = OwnEchoes()
        self.background = Background()
        self.turn_rate_radps = 0.0
        self._noises = _START.copy()
        self._votes_seen = 0.0

    @property
    def angle_rad(self) -> float:
        return float(self._noises[1])

    @property
    def floor_mps(self) -> float:
        """The Doppler noise of a point whose angles do not matter."""
        return math.sqrt(self.bins.step_mps**2 / 12 + self._noises[0] ** 2)

    def variance(self, scan: Scan, velocity_mps: Array) -> Array:
        """Of a static point's Doppler. A row for each of several velocities."""
        return self.floor_mps**2 + self._of_turning(scan) + self._of_angles(scan, velocity_mps)

    def learn(self, scan: Scan, static: Array, residual_mps: Array, variance: Array) -> None:
        """Takes each noise a step up the likelihood of the static points' residuals."""
        squared, votes = residual_mps**2 / variance, static * scan.weight
        surprise = votes * ((TAIL + 1) * squared / (TAIL + squared) - 1)
        per_variance = surprise / variance
        total = per_variance.sum()
        of_turning = per_variance @ self._of_turning(scan)
        of_angles = surprise.sum() - total * self.floor_mps**2 - of_turning
        slopes = np.array([total * self._noises[0] ** 2, of_angles, 10 * of_turning])
        self._votes_seen += float(votes.sum())
        rate = max(_LEARNING_RATE, 1 / (_FIRST_VOTES + self._votes_seen / 3))
        self._noises *= np.exp(slopes * (rate / (1 + votes.sum() / 20)))
        self._noises = np.minimum(np.maximum(self._noises, _LEAST), _MOST)

    def _of_turning(self, scan: Scan) -> Array:
        variance: Array = (self._noises[2] * self.turn_rate_radps**2 * scan.range_m) ** 2
        return variance

    def _of_angles(self, scan: Scan, velocity_mps: Array) -> Array:
        forward, left, up = (velocity_mps * self._noises[1]).T[..., None]
        variance: Array = (left - forward * scan.slopes[0]) ** 2
        variance += (_ELEVATION_FACTOR * (up - forward * scan.slopes[1])) ** 2
        variance += 0.1 * forward**2  # dead ahead, only the square of an angle's error counts
        return variance

"""The radar's velocity from one frame's Doppler.

A static point in direction u shows the Doppler -u·v. Each point is taken to be either static,
with noise from its Doppler bin and its angles, or a stray, with any Doppler at all.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from radar_stream.odometry.noise import TAIL, DopplerNoise
from radar_stream.odometry.scan import Scan
from radar_stream.rotations import Array

_STATIC_ODDS = 3.0
_OWN_RANGE_M = 1.2  # within this, a point with no Doppler is likely part of the vehicle
_OWN_STATIC_ODDS = 0.2
_ZERO_SHARE = 0.25  # of the strays, those that keep their distance
_ITERATIONS = 3
_WRAP_PENALTY = 3.0  # log-odds against a speed for which the radar was not set up

_TRIPLES = np.random.default_rng(0).random((48, 3))
_WRAPS = np.resize([0, 0, 0, 0, 1, -1], len(_TRIPLES))
_IDENTITY = np.eye(3)


@dataclass(frozen=True, slots=True)
class Belief:
    """A velocity in the radar's axes, and its covariance."""

    velocity_mps: Array
    covariance: Array


@dataclass(frozen=True, slots=True)
class Trust:
    """What a network expects of each point, having seen its Doppler against the prediction."""

    static: Array
    variance_factor: Array


@dataclass(frozen=True, slots=True)
class Fit:
    velocity_mps: Array
    information: Array
    """What the points alone say, as the inverse of a covariance. It may be singular."""
    pull: Array
    """`information` times the step from the prior to the velocity that the points alone give."""
    static: Array
    """Each point's probability of being static."""
    support: float
    """The votes of the static points."""


class DopplerFrame:
    """Fits and compares velocities on one scan."""

    def __init__(self, scan: Scan, noise: DopplerNoise) -> None:
        self.scan, self.noise = scan, noise
        width_mps = max(noise.bins.step_mps, 0.1)
        magnitude_mps = np.abs(scan.doppler_mps)
        self.is_zero = magnitude_mps < width_mps / 2
        self._is_own = self.is_zero & (scan.range_m < _OWN_RANGE_M)
        spread_mps = np.minimum(1.5 + magnitude_mps, scan.max_doppler_mps or math.inf)
        stray_density = (1 - _ZERO_SHARE) / 2 / spread_mps + self.is_zero * (_ZERO_SHARE / width_mps)
        self._odds = np.where(self._is_own, _OWN_STATIC_ODDS, _STATIC_ODDS) / stray_density

    @cached_property
    def zero_votes(self) -> float:
        """The votes of the points that speak for a standstill."""
        return float(self.scan.weight @ np.where(self._is_own, _OWN_STATIC_ODDS, self.is_zero))

    def fit(self, prior: Belief, start_mps: Array | None = None, trust: Trust | None = None) -> Fit:
        """The most probable velocity near `start_mps`, or else near the prior."""
        scan = self.scan
        velocity_mps = prior.velocity_mps if start_mps is None else start_mps
        spread = variance = self.noise.variance(scan, velocity_mps)
        if trust:
            variance = variance * trust.variance_factor
        if start_mps is None:
            # Until the first step is made, a point may also be off by the prior's own error.
            spread = variance + ((scan.rays @ prior.covariance) * scan.rays).sum(axis=1)
        for _ in range(_ITERATIONS):
            residual_mps = scan.residual_mps(velocity_mps)
            odds, tail = self._static_odds(residual_mps, spread)
            static = odds / (1 + odds)
            if trust:
                static *= trust.static
            weighted = scan.rays.T * (static * scan.weight * (1 + 1 / TAIL) / (tail * variance))
            information = weighted @ scan.rays
            pull = information @ (velocity_mps - prior.velocity_mps) - weighted @ residual_mps
            step = np.linalg.solve(_IDENTITY + information @ prior.covariance, pull)
            velocity_mps = prior.velocity_mps + prior.covariance @ step
            spread = variance
        return Fit(velocity_mps, information, pull, static, float(static @ scan.weight))

    def search(self, prior: Belief) -> Fit:
        """The best fit anywhere in a wide prior, from the velocities that three points give."""
        scan, votes = self.scan, np.cumsum(self.scan.weight)
        triples = np.searchsorted(votes, _TRIPLES * votes[-1])
        rays = scan.rays[triples]
        gain = prior.covariance @ rays.mT
        noise = self.noise.floor_mps**2 + (0.5 * self.noise.angle_rad * scan.doppler_mps) ** 2
        residual_mps = scan.residual_mps(prior.velocity_mps)[triples]
        wraps = _WRAPS * bool(scan.max_doppler_mps)
        residual_mps += wraps[:, None] * (2 * (scan.max_doppler_mps or 0.0))
        spread = rays @ gain + noise[triples][..., None] * _IDENTITY
        steps = np.linalg.solve(spread, residual_mps[..., None])
        shifts_mps = (gain @ steps)[..., 0]
        # Each shift's squared distance in the prior, with no inverse of its covariance.
        distance = (steps.mT @ rays @ shifts_mps[..., None])[:, 0, 0]
        guesses_mps = prior.velocity_mps - shifts_mps
        scores = self.scores(guesses_mps) - distance / 2 - _WRAP_PENALTY * np.abs(wraps)
        return self.fit(prior, guesses_mps[scores.argmax()])

    def scores(self, velocities_mps: Array) -> Array:
        """For each velocity, the log of how much likelier the frame is than with nothing static."""
        variance = self.noise.variance(self.scan, velocities_mps)
        odds, _ = self._static_odds(self.scan.residual_mps(velocities_mps), variance)
        return np.log1p(odds) @ self.scan.weight

    def lead(self, velocity_mps: Array, other_mps: Array) -> float:
        """The log of how much better one velocity explains the frame than another."""
        score, other_score = self.scores(np.array([velocity_mps, other_mps]))
        return float(score - other_score)

    def learn_noise(self, fit: Fit) -> None:
        residual_mps = self.scan.residual_mps(fit.velocity_mps)
        variance = self.noise.variance(self.scan, fit.velocity_mps)
        self.noise.learn(self.scan, fit.static, residual_mps, variance)

    def _static_odds(self, residual_mps: Array, variance: Array) -> tuple[Array, Array]:
        """The odds that each point is static given its residual, and the Student-t's base term."""
        tail = 1 + residual_mps**2 / (TAIL * variance)
        return _T_PEAK * self._odds / np.sqrt(variance * tail ** (TAIL + 1)), tail


_T_PEAK = math.gamma((TAIL + 1) / 2) / math.gamma(TAIL / 2) / math.sqrt(TAIL * math.pi)

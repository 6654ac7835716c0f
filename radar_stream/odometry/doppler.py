"""The radar's velocity from one frame's Doppler.

A static point in direction u shows the Doppler -u·v. Each point is taken to be either static,
with noise from its Doppler bin and its angles, or a stray, with any Doppler at all.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from radar_stream.odometry.kalman import EYE3
from radar_stream.odometry.noise import TAIL, DopplerNoise
from radar_stream.odometry.scan import SECTORS, Scan
from radar_stream.rotations import Array

_STATIC_ODDS = 3.0
_ZERO_SHARE = 0.25  # of the strays, those that keep their distance
_MAX_BOOST = 3.0  # how far a network may raise a point's odds
_ITERATIONS = 3
_ABEAM_COSINE = 0.35
_DIRECTION_VOTES = 2.5
_BROAD_VOTES, _BROAD_M = 1.5, 0.35

# In log-likelihood.
_PER_STILL_DIRECTION = 4.0
_WRAP_PENALTY = 2.0

# The error that lasts from frame to frame: of the step, of the speed, and of a frame's variance.
_ROUNDING_SHARE = 0.25
_COMMON_MPS, _COMMON_SHARE = 0.005, 0.003
_LASTING_SHARE = 0.4

_T_PEAK = math.gamma((TAIL + 1) / 2) / math.gamma(TAIL / 2) / math.sqrt(TAIL * math.pi)
_TRIPLES = np.random.default_rng(0).random((48, 3))
_WRAPS = np.resize([0, 0, 0, 0, 1, -1], len(_TRIPLES))


@dataclass(frozen=True, slots=True)
class Belief:
    """A velocity in the radar's axes, and its covariance."""

    velocity_mps: Array
    covariance: Array

    def variance_along(self, rays: Array) -> Array:
        variance: Array = ((rays @ self.covariance) * rays).sum(axis=1)
        return variance


@dataclass(frozen=True, slots=True)
class Trust:
    """What a network expects of each point, having seen its Doppler against the prediction."""

    static_odds: Array
    variance_factor: Array
    """How much noisier than usual its Doppler is, in variance."""
    azimuth_shift: Array
    """From its measured azimuth to its likely one, in units of the radar's angle noise."""
    azimuth_spread: Array
    """What is left of the error after that shift, in the same units."""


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
        self.is_world = 1 - noise.own_echoes.suspicion(scan, noise.bins.step_mps)
        self._stray_mps = spread_mps = np.minimum(
            1.5 + magnitude_mps, scan.max_doppler_mps or math.inf
        )
        stray_density = (1 - _ZERO_SHARE) / 2 / spread_mps + self.is_zero * (
            _ZERO_SHARE / width_mps
        )
        self._odds = _STATIC_ODDS * self.is_world / stray_density

    @cached_property
    def zero_weight(self) -> Array:
        """Each point's vote for a standstill."""
        return self.scan.weight * self.is_zero * np.sqrt(self.is_world)

    @cached_property
    def zero_votes(self) -> float:
        return float(self.zero_weight.sum())

    @cached_property
    def say(self) -> Array:
        """How much each point's vote counts between one velocity and another."""
        return self.noise.background.say(self.scan)

    def far_share(self, static: Array) -> float:
        """The share of the votes that these points have, where each counts by its range."""
        votes = self.scan.weight * self.is_world * self.scan.range_m
        return float(votes @ static / votes.sum())

    def fit(self, prior: Belief, start_mps: Array | None = None, trust: Trust | None = None) -> Fit:
        """The most probable velocity near `start_mps`, or else near the prior."""
        scan = self.scan
        velocity_mps = prior.velocity_mps if start_mps is None else start_mps
        spread = variance = self.noise.variance(scan, velocity_mps)
        if trust:
            # The angles' share is left alone: the robust weights already answer for it.
            variance = variance + self.noise.floor_mps**2 * (trust.variance_factor - 1)
        if start_mps is None:
            # Until the first step is made, a point may also be off by the prior's own error.
            spread = variance + prior.variance_along(scan.rays)
        boost: Array | float = 1.0
        for iteration in range(_ITERATIONS):
            residual_mps = scan.residual_mps(velocity_mps)
            odds, tail = self._static_odds(residual_mps, spread)
            if trust and not iteration:
                # The network has weighed the prediction's residual. Later steps add their change.
                boost = np.minimum(trust.static_odds / odds, _MAX_BOOST)
            odds *= boost
            static = odds / (1 + odds)
            weighted = scan.rays.T * (static * scan.weight * (1 + 1 / TAIL) / (tail * variance))
            information = weighted @ scan.rays
            pull = information @ (velocity_mps - prior.velocity_mps) - weighted @ residual_mps
            step = np.linalg.solve(EYE3 + information @ prior.covariance, pull)
            velocity_mps = prior.velocity_mps + prior.covariance @ step
            spread = variance
        # A point whose noise spans most of what a stray could show agrees with any velocity.
        telling = np.minimum(np.maximum(1.3 - 3 * np.sqrt(variance) / self._stray_mps, 0), 1)
        support = float((static * telling) @ scan.weight)
        return Fit(velocity_mps, information, pull, static, support)

    def search(self, prior: Belief, among: Array | float = 1.0) -> Fit:
        """The best fit anywhere in a wide prior, from the velocities that three points give."""
        scan, weight = self.scan, self.scan.weight * among
        votes = np.cumsum(weight)
        triples = np.searchsorted(votes, _TRIPLES * votes[-1])
        rays = scan.rays[triples]
        gain = prior.covariance @ rays.mT
        noise = self.noise.floor_mps**2 + (0.5 * self.noise.angle_rad * scan.doppler_mps) ** 2
        residual_mps = scan.residual_mps(prior.velocity_mps)[triples]
        residual_mps += _WRAPS[:, None] * (2 * (scan.max_doppler_mps or 0.0))
        spread = rays @ gain + noise[triples][..., None] * EYE3
        steps = np.linalg.solve(spread, residual_mps[..., None])
        shifts_mps = (gain @ steps)[..., 0]
        # Each shift's squared distance in the prior, with no inverse of its covariance.
        distance = (steps.mT @ rays @ shifts_mps[..., None])[:, 0, 0]
        guesses_mps = prior.velocity_mps - shifts_mps
        scores = self._evidence(guesses_mps) @ weight - self._unlikeliness(guesses_mps)
        return self.fit(prior, guesses_mps[np.argmax(scores - distance / 2)])

    def lead(self, velocity_mps: Array, other_mps: Array, counted: Array | float = 1.0) -> float:
        """The log of how much better one velocity explains the frame than another."""
        both_mps = np.array([velocity_mps, other_mps])
        ours, theirs = self._evidence(both_mps)
        # A lorry gives many points but fills few directions, so each direction's say is limited.
        group, weight = 2 * (self.scan.cell % SECTORS) + (ours > theirs), self.scan.weight * counted
        crowding = (
            np.bincount(group, weight * (np.abs(ours - theirs) > 1))[group] / _DIRECTION_VOTES
        )
        our_penalty, their_penalty = self._unlikeliness(both_mps)
        weight *= self.say / np.maximum(crowding, 1)
        return float((ours - theirs) @ weight - our_penalty + their_penalty)

    def lead_over_standstill(self, velocity_mps: Array) -> float:
        """As `lead`, but it must answer for each direction in which things keep their distance.

        All along a wall that is passed the Doppler is zero, so points abeam count for neither.
        """
        ahead_mps = np.abs(self.scan.rays @ velocity_mps)
        is_abeam = self.is_zero & (ahead_mps < _ABEAM_COSINE * math.hypot(*velocity_mps))
        against = np.bincount(self.scan.cell % SECTORS, self.zero_weight * self.say * ~is_abeam)
        directions = max(float(np.minimum(against, 1).sum()) - 0.5, 0)
        lead = self.lead(velocity_mps, np.zeros(3), np.where(is_abeam, 0.0, 1.0))
        return lead - _PER_STILL_DIRECTION * directions

    def is_broad(self, fit: Fit) -> bool:
        """Whether a movement shows at several ranges, and so cannot be one object's own."""
        votes = np.where(self.is_zero, 0.0, fit.static * self.scan.weight)
        total, range_m = votes.sum(), self.scan.range_m
        if votes @ self.say < _BROAD_VOTES:
            return False
        return bool(votes @ np.abs(range_m - votes @ range_m / total) > _BROAD_M * total)

    def lasting_error(self, fit: Fit) -> Array:
        """The covariance of the part of a fit's error that the next frames will repeat."""
        speed_mps, step_mps = math.hypot(*fit.velocity_mps), self.noise.bins.step_mps
        # At a speed of a few bins, all points are rounded the same way.
        rounding_mps = _ROUNDING_SHARE * step_mps**2 / (step_mps + speed_mps)
        common = _COMMON_MPS**2 + rounding_mps**2 + (_COMMON_SHARE * speed_mps) ** 2
        # The same objects are seen again, with much the same errors of angle.
        own = np.linalg.inv(fit.information + EYE3 / (0.1 + 0.1 * speed_mps) ** 2)
        covariance: Array = _LASTING_SHARE * own + common * EYE3
        return covariance

    def learn(self, fit: Fit, duration_s: float) -> None:
        residual_mps = self.scan.residual_mps(fit.velocity_mps)
        variance = self.noise.variance(self.scan, fit.velocity_mps)
        self.noise.learn(self.scan, fit.static, residual_mps, variance)
        if fit.velocity_mps @ fit.velocity_mps > (4 * self.noise.floor_mps) ** 2:
            contradicts = self.is_zero & (residual_mps**2 > 6 * variance)
            self.noise.own_echoes.learn(self.scan, contradicts, duration_s)

    def _evidence(self, velocities_mps: Array) -> Array:
        variance = self.noise.variance(self.scan, velocities_mps)
        odds, _ = self._static_odds(self.scan.residual_mps(velocities_mps), variance)
        return np.log1p(odds)

    def _unlikeliness(self, velocities_mps: Array) -> Array:
        """Speeds past the wrap fit by chance more often than people choose such a profile."""
        speed_mps = np.sqrt((velocities_mps**2).sum(axis=-1))
        penalty: Array = _WRAP_PENALTY * np.maximum(
            speed_mps / (self.scan.max_doppler_mps or math.inf) - 1, 0
        )
        return penalty

    def _static_odds(self, residual_mps: Array, variance: Array) -> tuple[Array, Array]:
        """The odds that each point is static given its residual, and the Student-t's base term."""
        tail = 1 + residual_mps**2 / (TAIL * variance)
        return _T_PEAK * self._odds / np.sqrt(variance * tail ** (TAIL + 1)), tail

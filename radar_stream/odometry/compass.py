"""Keeps the heading: against the local map while there is no gyro, and fixed while nothing turns.

A radar that turns on the spot sees no Doppler, so standing still does not by itself hold a pose.
"""

import math

import numpy as np

from radar_stream.odometry.doppler import DopplerFrame, Trust
from radar_stream.odometry.filter import HEADING, MAP_HEADING, POSITION, RATE, SIZE, MotionFilter
from radar_stream.odometry.heading import LocalMap, Match, Sighting
from radar_stream.rotations import Array

_SETTLE_S = 0.4  # without a turn for this long, a still radar's pose is held
_QUIET_RADPS = 0.04
_GYRO_SIGMAS = 4.0
_TURN_SIGMAS = 2.5
_MIN_TURN_RAD = 0.02
_RELEASE_RADPS = 0.5
_FREEZE_AFTER_S = 2.0
_SHIFT = 1.0
_SPREAD = 1.0

_AGAINST_MAP = np.zeros((1, SIZE))
_AGAINST_MAP[0, [HEADING, MAP_HEADING]] = 1.0, -1.0


class Compass:
    def __init__(self, motion: MotionFilter) -> None:
        self._motion = motion
        self._map = LocalMap()
        self._quiet_s = _SETTLE_S
        self._held_s = 0.0
        self._recent = Match(0.0, 0.0)

    @property
    def is_held(self) -> bool:
        return self._held_s > 0

    def with_gyro(self, is_still: bool, duration_s: float) -> None:
        motion = self._motion
        is_quiet = False
        if is_still:
            spread_radps = np.sqrt(motion.covariance[RATE, RATE].diagonal())
            limit_radps = np.minimum(_GYRO_SIGMAS * spread_radps + 0.002, _QUIET_RADPS)
            is_quiet = bool((np.abs(motion.state[RATE]) < limit_radps).all())
        self._count(is_quiet, duration_s)
        if self.is_held:
            motion.measure(RATE, 0.0, 1e-7 / duration_s)
        self._map.clear()
        motion.settle()

    def with_map(
        self,
        frame: DopplerFrame,
        static: Array,
        trust: Trust | None,
        is_still: bool,
        duration_s: float,
    ) -> None:
        motion, was_held = self._motion, self.is_held
        self.settle()
        sighting = self._sighting(frame, static, None if is_still else trust)
        radar_m = motion.state[POSITION] + motion.rotation @ motion.lever_m
        match = self._map.match(sighting, motion.rotation @ motion.mount, radar_m, duration_s)
        if was_held and is_still:
            self._count(not self._has_turned(match), duration_s)
        else:
            self._recent = Match(0.0, 0.0)
            self._count(is_still and math.hypot(*motion.state[RATE]) < _QUIET_RADPS, duration_s)
        if self.is_held:
            motion.restart_turn(_QUIET_RADPS / 2)
        else:
            if was_held and is_still:
                motion.restart_turn(_RELEASE_RADPS)
                motion.turn(2 * duration_s)  # the turn began before it showed
            motion.update(_AGAINST_MAP, np.array([[match.information]]), np.array([match.pull]))
            self.settle()
        # A frozen map shows even the slowest turn in the end. It thaws if the scene changes.
        if self._held_s < _FREEZE_AFTER_S or not match.information:
            radar_m = motion.state[POSITION] + motion.rotation @ motion.lever_m
            share = self._map.add(sighting, motion.rotation @ motion.mount, radar_m, duration_s)
            motion.blend_into_map(share)

    def settle(self) -> None:
        self._map.turn(self._motion.settle(), self._motion.state[POSITION])

    def _sighting(self, frame: DopplerFrame, static: Array, trust: Trust | None) -> Sighting:
        scan, noise_rad = frame.scan, frame.noise.angle_rad
        points_m = scan.rays * scan.range_m[:, None]
        variance = np.full(len(scan), noise_rad**2)
        if trust:
            shift_rad = trust.azimuth_shift * noise_rad * _SHIFT
            points_m[:, :2] += points_m[:, 1::-1] * shift_rad[:, None] * [-1, 1]
            variance *= trust.azimuth_spread ** (2 * _SPREAD)
        return Sighting.of(points_m, scan.range_m, variance, static * scan.weight)

    def _has_turned(self, match: Match) -> bool:
        self._recent = recent = Match(
            0.5 * self._recent.information + match.information, 0.5 * self._recent.pull + match.pull
        )
        least_pull = _TURN_SIGMAS * math.sqrt(recent.information)
        return abs(recent.pull) > max(least_pull, _MIN_TURN_RAD * recent.information)

    def _count(self, is_quiet: bool, duration_s: float) -> None:
        self._quiet_s = self._quiet_s + duration_s if is_quiet else 0.0
        self._held_s = self._held_s + duration_s if self._quiet_s > _SETTLE_S else 0.0

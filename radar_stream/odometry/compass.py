"""Keeps the heading: against the local map while there is no gyro, and fixed while nothing turns.

A radar that turns on the spot sees no Doppler, so standing still does not by itself hold a pose.
"""

import math

import numpy as np

from radar_stream.odometry import heading
from radar_stream.odometry.filter import HEADING, MAP_HEADING, POSITION, RATE, SIZE, MotionFilter
from radar_stream.odometry.heading import LocalMap, Match
from radar_stream.odometry.scan import Scan
from radar_stream.rotations import Array

_SETTLE_S = 0.4  # without a turn for this long, a still radar's pose is held
_QUIET_RADPS = 0.04
_GYRO_SIGMAS = 4.0
_TURN_SIGMAS = 2.5
_MIN_TURN_RAD = 0.02
_FREEZE_AFTER_S = 2.0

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
        spread_radps = np.sqrt(motion.covariance[RATE, RATE].diagonal())
        limit_radps = np.minimum(_GYRO_SIGMAS * spread_radps + 0.002, _QUIET_RADPS)
        self._count(is_still and (np.abs(motion.state[RATE]) < limit_radps).all(), duration_s)
        if self.is_held:
            motion.measure(RATE, 0.0, 1e-7 / duration_s)
        motion.settle()
        motion.blend_into_map(1.0)

    def with_map(
        self, scan: Scan, static: Array, noise_rad: float, is_still: bool, duration_s: float
    ) -> None:
        motion = self._motion
        self._settle()
        weight = heading.usable_weight(scan.range_m, static * scan.weight)
        offsets_m, radar_m = self._in_world(scan)
        match = self._map.match(offsets_m, weight, radar_m, noise_rad, duration_s)
        if self.is_held and is_still:
            self._count(not self._has_turned(match), duration_s)
        else:
            self._recent = Match(0.0, 0.0)
            self._count(is_still and math.hypot(*motion.state[RATE]) < _QUIET_RADPS, duration_s)
        if not self.is_held:
            motion.update(_AGAINST_MAP, np.array([[match.information]]), np.array([match.pull]))
            self._settle()
            offsets_m, radar_m = self._in_world(scan)
        # A frozen map shows even the slowest turn in the end. It thaws if the scene changes.
        if self._held_s < _FREEZE_AFTER_S or not match.information:
            motion.blend_into_map(self._map.add(radar_m + offsets_m, weight, duration_s))

    def _has_turned(self, match: Match) -> bool:
        self._recent = recent = Match(
            0.5 * self._recent.information + match.information, 0.5 * self._recent.pull + match.pull
        )
        least_pull = _TURN_SIGMAS * math.sqrt(recent.information)
        return abs(recent.pull) > max(least_pull, _MIN_TURN_RAD * recent.information)

    def _count(self, is_quiet: bool | np.bool_, duration_s: float) -> None:
        self._quiet_s = self._quiet_s + duration_s if is_quiet else 0.0
        self._held_s = self._held_s + duration_s if self._quiet_s > _SETTLE_S else 0.0

    def _settle(self) -> None:
        self._map.turn(self._motion.settle(), self._motion.state[POSITION])

    def _in_world(self, scan: Scan) -> tuple[Array, Array]:
        """The points as offsets from the radar, and the radar's position."""
        motion = self._motion
        offsets_m = (scan.rays * scan.range_m[:, None]) @ (motion.rotation @ motion.mount).T
        return offsets_m, motion.state[POSITION] + motion.rotation @ motion.lever_m

"""Keeps the heading: against the local map while the radar moves, and fixed while nothing turns.

A radar that turns on the spot sees no Doppler, so standing still does not by itself hold a pose.
"""

import math

import numpy as np

from radar_stream.odometry.doppler import DopplerFrame, Trust
from radar_stream.odometry.filter import MotionFilter
from radar_stream.odometry.heading import LocalMap, Sighting
from radar_stream.odometry.inertial import ImuStep
from radar_stream.odometry.kalman import (
    CLOCK_OFFSET,
    HEADING,
    MAP_HEADING,
    MOUNT,
    POSITION,
    RATE,
    SIZE,
)
from radar_stream.odometry.rest import Rest
from radar_stream.rotations import Array

_SETTLE_S = 0.4  # without a turn for this long, a still radar's pose is held
_QUIET_RADPS, _QUIET_BY_MAP_RADPS = 0.04, 0.06
_GYRO_SIGMAS = 4.0
_TURN_SIGMAS = 2.5
_MIN_TURN_RAD = 0.05
_TURN_LASTS_S, _PLAIN_TURN = 1.0, 3.0
_MATCH_REACH_RAD = 0.3
_FREEZE_AFTER_S = 2.0
_MATCH_EVERY_WITH_GYRO_S = 0.19  # the map then only has to tell the gyro's bias
_MAP_WALK_RADPS = 0.3  # driving straight twists the map as much as a turn at this rate
# A gyro lays the points down without the match's own noise. What is left goes with how fast they
# sweep past, which is slowly on an open road.
_LEAST_MAP_WALK_RADPS, _SWEEP_SHARE = 0.05, 0.6


class Compass:
    def __init__(self, motion: MotionFilter) -> None:
        self._motion = motion
        self._map, self._rest = LocalMap(), Rest(motion)
        self._quiet_s = _SETTLE_S
        self._held_s = self._turned_s = 0.0
        self._unmatched_s = 0.0
        self._held_rotation: Array | None = motion.rotation

    @property
    def is_held(self) -> bool:
        return self._held_s > 0

    @property
    def rotation(self) -> Array:
        """The attitude to publish."""
        return self._motion.rotation if self._held_rotation is None else self._held_rotation

    def feel(self, imu: ImuStep | None, *, is_still: bool) -> None:
        """Follows each prediction, with or without a frame: a gyro tells whether to hold."""
        if imu:
            if self.is_held:
                self._rest.add(imu)
            self._count(is_still and self._gyro_is_quiet(), imu.duration_s)
        if not (imu and self.is_held):
            self._rest.end()

    def step(
        self,
        frame: DopplerFrame,
        static: Array,
        trust: Trust | None,
        is_still: bool,
        duration_s: float,
    ) -> None:
        motion = self._motion
        self._unmatched_s += duration_s
        self.settle()
        if not motion.has_imu or (
            self._unmatched_s > _MATCH_EVERY_WITH_GYRO_S and not self.is_held
        ):
            sighting = _sighting(frame, static, None if is_still else trust)
            self._follow_map(sighting, frame.noise.angle_rad, min(self._unmatched_s, 1.0))
            self._unmatched_s = 0.0
        if not motion.has_imu:
            self._count(is_still and self._map_is_quiet(duration_s), duration_s)
        # Without a gyro the filter follows the map even now; holding only hides the noise of that.
        if motion.has_imu or not self.is_held:
            self._held_rotation = None
        elif self._held_rotation is None:
            self._held_rotation = motion.rotation

    def release(self) -> None:
        """Nothing says any longer that the body is at rest."""
        self._quiet_s = self._held_s = 0.0
        self._rest.end()

    def forget(self) -> None:
        """The map was made of things that move, or from a place that is not known."""
        self._map.clear()

    def settle(self) -> None:
        self._map.turn(self._motion.settle(), self._motion.state[POSITION])

    def _follow_map(self, sighting: Sighting, noise_rad: float, duration_s: float) -> None:
        motion = self._motion
        if self._spread_against_map_rad() > _MATCH_REACH_RAD:
            self._map.clear()  # whatever it matched now, it would match by chance
        match = self._map.match(sighting, *motion.radar_pose(), duration_s)
        motion.update(self._against_map(), np.array([[match.information]]), np.array([match.pull]))
        self.settle()
        # A frozen map shows even the slowest turn in the end. It thaws if the scene changes.
        if self._held_s < _FREEZE_AFTER_S or not match.information:
            share = self._map.add(sighting, *motion.radar_pose(), duration_s)
            # The map takes on that share of the heading's error. Objects also look different
            # from elsewhere, so it twists by itself too.
            motion.accumulate(slice(MAP_HEADING, MAP_HEADING + 1), share * self._against_map())
            twist = self._map_walk_radps(sighting) ** 2 + motion.state[RATE] @ motion.state[RATE]
            motion.covariance[MAP_HEADING, MAP_HEADING] += twist * noise_rad**2 * duration_s

    def _map_walk_radps(self, sighting: Sighting) -> float:
        if not self._motion.has_imu or not len(sighting.weight):
            return _MAP_WALK_RADPS
        range_m = math.sqrt((sighting.points_m**2).sum() / len(sighting.weight))
        sweep_radps = math.hypot(*self._motion.radar_velocity_mps()) / range_m
        return min(_LEAST_MAP_WALK_RADPS + _SWEEP_SHARE * sweep_radps, _MAP_WALK_RADPS)

    def _against_map(self) -> Array:
        """The one row by which the radar's heading against the map depends on the error state."""
        motion, jacobian = self._motion, np.zeros((1, SIZE))
        jacobian[0, HEADING], jacobian[0, MAP_HEADING] = 1.0, -1.0
        jacobian[0, MOUNT] = motion.rotation[2]
        jacobian[0, CLOCK_OFFSET] = motion.rotation[2] @ motion.state[RATE] * motion.has_imu
        return jacobian

    def _spread_against_map_rad(self) -> float:
        row = self._against_map()[0]
        return math.sqrt(max(row @ self._motion.covariance @ row, 0.0))

    def _gyro_is_quiet(self) -> bool:
        spread_radps = np.sqrt(self._motion.covariance[RATE, RATE].diagonal())
        limit_radps = np.minimum(_GYRO_SIGMAS * spread_radps + 0.002, _QUIET_RADPS)
        return bool((np.abs(self._motion.state[RATE]) < limit_radps).all())

    def _map_is_quiet(self, duration_s: float) -> bool:
        motion = self._motion
        if self._held_rotation is None:
            self._turned_s = 0.0
            return math.hypot(*motion.state[RATE]) < _QUIET_BY_MAP_RADPS
        turn = motion.rotation @ self._held_rotation.T
        limit_rad = max(_MIN_TURN_RAD, _TURN_SIGMAS * self._spread_against_map_rad())
        excess = abs(math.atan2(turn[1, 0], turn[0, 0])) / limit_rad
        # Over hours, noise passes any limit for a moment. A real turn stays past it, or goes on.
        self._turned_s = self._turned_s + duration_s if excess > 1 else 0.0
        return self._turned_s < _TURN_LASTS_S and excess < _PLAIN_TURN

    def _count(self, is_quiet: bool, duration_s: float) -> None:
        self._quiet_s = self._quiet_s + duration_s if is_quiet else 0.0
        self._held_s = self._held_s + duration_s if self._quiet_s > _SETTLE_S else 0.0


def _sighting(frame: DopplerFrame, static: Array, trust: Trust | None) -> Sighting:
    scan, noise_rad = frame.scan, frame.noise.angle_rad
    points_m = scan.rays * scan.range_m[:, None]
    variance = np.full(len(scan), noise_rad**2)
    if trust:
        shift_rad = trust.azimuth_shift * noise_rad
        points_m[:, :2] += points_m[:, 1::-1] * shift_rad[:, None] * [-1, 1]
        variance *= trust.azimuth_spread**2
    return Sighting.of(points_m, scan.range_m, variance, static * scan.weight)

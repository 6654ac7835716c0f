"""An error-state Kalman filter for the body's motion, with or without an IMU.

- Position and attitude errors are in the world's axes; all others are in the body's.
- Without an IMU the body turns only about the vertical, so roll and pitch are held.
- Position is never corrected, only moved on by the corrected velocity, so the track has no jumps.
- Measurements come in information form: a frame with few points says nothing in some directions.
"""

import math

import numpy as np

from radar_stream.odometry.doppler import Belief
from radar_stream.odometry.inertial import ImuStep
from radar_stream.rig import GRAVITY_MPS2, Rig
from radar_stream.rotations import Array, cross_matrix, from_roll_pitch_yaw, from_rotation_vector

POSITION, ATTITUDE, VELOCITY, RATE = slice(0, 3), slice(3, 6), slice(6, 9), slice(9, 12)
FORCE_BIAS, RATE_BIAS, MOUNT = slice(12, 15), slice(15, 18), slice(18, 21)
POSE, TILT, TWIST, BIAS = slice(0, 6), slice(3, 5), slice(6, 12), slice(12, 18)
HEADING, FORWARD, LEFT, UP, YAW_RATE = 5, 6, 7, 8, 11
MAP_HEADING, CLOCK_OFFSET, DOPPLER_BIAS, SIZE = 21, 22, slice(23, 26), 26

# Standard deviations at the start.
_FORCE_BIAS_MPS2 = 0.15
_RATE_BIAS_RADPS = 0.005
_MOUNT_RAD = 0.09
_CLOCK_OFFSET_S = 0.05
_TILT_RAD = 0.15
_SPEED_MPS = 15.0
_RATE_RADPS = 0.5

# Standard deviations gained in a second.
_FORCE_WALK_MPS = 0.03
_RATE_WALK_RAD = 3e-4
_FORCE_BIAS_WALK_MPS2 = 2e-3
_RATE_BIAS_WALK_RADPS = 3e-5
_COAST_WALK_MPS = 0.7
_COAST_WALK_RADPS = 0.5
_CLIMB_WALK_MPS = 0.3
_LOST_WALK_M = 2.0
_LOST_WALK_RAD = 0.5

_TURN_MEMORY_S = 30.0  # an unmeasured turn or climb dies away over this time
_CALM_TURN_MEMORY_S = 0.5
_CLIMB_MEMORY_S = 1.0
_TREND_MEMORY_S = 0.03
_CALM_DENSITY = 0.002
_LEVEL_RAD = 0.04
_DOPPLER_BIAS_MEMORY_S = 0.7
_UNSEEN_CLIMB_MPS = 0.3
_SLIP_MPS = 0.01  # of a wheeled body, averaged over a second
_SLIP_PER_ACCELERATION_S = 0.01
_VIBRATION = 1.0
_MAP_WALK_RAD = 0.3
_MAP_TWIST = 1.0
_STEEP = 0.12
_BOB = 0.05
_SLOPE = 0.02
_FELT = 3.0

_EYE, _EYE3 = np.eye(SIZE), np.eye(3)
_GRAVITY_CROSS = cross_matrix(np.array([0.0, 0.0, -GRAVITY_MPS2]))


class MotionFilter:
    def __init__(self, rig: Rig) -> None:
        self.state = np.zeros(SIZE)
        """Attitude and mount are kept as matrices; `settle` moves their corrections there."""
        self.rotation: Array = np.eye(3)
        self.mount = rig.rotation()
        self.lever_m = np.array(rig.translation_m, np.float64)
        self.has_imu = False
        """Whether the last prediction had one."""
        self._is_levelled = False
        self._lever_cross = cross_matrix(self.lever_m)
        self._imu_lever_m = np.array(rig.imu.translation_m) if rig.imu else None
        self._held_axes = {"free": [], "planar": [2], "wheeled": [1, 2]}[rig.motion]
        self._free_spread_mps = np.full(3, _SPEED_MPS) * [1, 1, 0.1]
        self._free_spread_mps[self._held_axes] = 0.05
        self._world_velocity_mps: Array = np.zeros(3)
        self._trend_mps2: Array = np.zeros(3)
        self._knows_elevation = False
        self._climb_mps = 0.0

        spread = np.zeros(SIZE)
        spread[FORCE_BIAS], spread[RATE_BIAS] = _FORCE_BIAS_MPS2, _RATE_BIAS_RADPS
        spread[CLOCK_OFFSET] = _CLOCK_OFFSET_S
        self.covariance: Array = np.diag(spread**2)
        self.forget_velocity()

    @property
    def imu_delay_s(self) -> float:
        """How far behind the radar's stamps the filter reads the IMU. It cannot read ahead."""
        return max(-float(self.state[CLOCK_OFFSET]), 0.0)

    def note_sensors(self, *, has_elevation: bool) -> None:
        """Lets the mount be corrected about each axis, from the moment that something can tell.

        Wheels tell yaw and pitch, a floor tells pitch, and an IMU tells all in time.
        """
        self._knows_elevation |= has_elevation
        can_tell = [
            self._knows_elevation and self.has_imu and not self._held_axes,
            self._knows_elevation and (self.has_imu or 2 in self._held_axes),
            self.has_imu or 1 in self._held_axes,
        ]
        for axis in range(MOUNT.start, MOUNT.stop):
            if can_tell[axis - MOUNT.start] and not self.covariance[axis, axis]:
                self.covariance[axis, axis] = _MOUNT_RAD**2

    def level(self, force_mps2: Array) -> None:
        """Takes the first specific force for gravity, to be corrected as the body moves on."""
        if self._is_levelled:
            return
        x, y, z = force_mps2.tolist()
        yaw_rad = math.atan2(self.rotation[1, 0], self.rotation[0, 0])
        angles_rad = [math.atan2(y, z), math.atan2(-x, math.hypot(y, z)), yaw_rad]
        self.rotation = from_roll_pitch_yaw(angles_rad)
        self.reset(TILT, 0.0, np.eye(2) * _TILT_RAD**2)
        self._is_levelled = True

    def reset(self, part: slice, value: Array | float, covariance: Array) -> None:
        """Replaces what is known of a part of the state."""
        self.state[part] = value
        self.covariance[part, :] = self.covariance[:, part] = 0.0
        self.covariance[part, part] = covariance

    def forget_velocity(self) -> None:
        self.reset(VELOCITY, 0.0, np.diag(self._free_spread_mps**2))
        if not self.has_imu:
            self.restart_turn(_RATE_RADPS)

    def restart_turn(self, spread_radps: float) -> None:
        self.reset(RATE, 0.0, np.outer(self.rotation[2], self.rotation[2]) * spread_radps**2)

    def restart_velocity(self, radar_velocity_mps: Array) -> None:
        """Starts again near a velocity of the radar, for measurements to refine."""
        velocity_mps = self.mount @ radar_velocity_mps + self._lever_cross @ self.state[RATE]
        velocity_mps[self._held_axes] = 0.0
        self.reset(VELOCITY, velocity_mps, np.diag(np.minimum(self._free_spread_mps, 2.0) ** 2))

    def coast(self, duration_s: float, *, is_calm: bool) -> None:
        """Predicts without an IMU: the body keeps its velocity in its own axes."""
        self.has_imu, self._trend_mps2 = False, np.zeros(3)
        up = self.rotation[2]
        vertical = up[:, None] * up
        speed_mps = math.hypot(*self.state[VELOCITY])
        change, noise = _EYE.copy(), np.zeros((SIZE, SIZE))
        memory_s = _CALM_TURN_MEMORY_S if is_calm else _TURN_MEMORY_S
        change[RATE, RATE] = vertical * math.exp(-duration_s / memory_s)
        change[UP, UP] = math.exp(-duration_s / _CLIMB_MEMORY_S)
        noise[FORWARD, FORWARD] = noise[LEFT, LEFT] = _COAST_WALK_MPS**2 * (1 + speed_mps / 5)
        noise[UP, UP] = _CLIMB_WALK_MPS**2
        # The faster a body goes, the more gently it can turn.
        noise[RATE, RATE] = vertical * (_COAST_WALK_RADPS**2 / (1 + (speed_mps / 5) ** 2))
        self.state = change @ self.state
        self.covariance = change @ self.covariance @ change.T + noise * duration_s

    def turn(self, duration_s: float) -> None:
        """Moves the attitude on by the angular velocity."""
        self._accumulate(ATTITUDE, self.rotation @ _EYE[RATE] * duration_s)
        self.rotation = self.rotation @ from_rotation_vector(self.state[RATE] * duration_s)

    def travel(self, duration_s: float) -> Array:
        """The step made over the last span, by the corrected velocity. The caller takes it."""
        world_velocity_mps = self.rotation @ self.state[VELOCITY]
        step_m: Array = (self._world_velocity_mps + world_velocity_mps) * (duration_s / 2)
        self._world_velocity_mps = world_velocity_mps
        return step_m

    def move(self, step_m: Array, duration_s: float) -> None:
        self.state[POSITION] += step_m
        jacobian = np.zeros((3, SIZE))
        jacobian[:, ATTITUDE] = cross_matrix(-step_m)
        jacobian[:, VELOCITY] = self.rotation * duration_s
        self._accumulate(POSITION, jacobian)

    def swing(self, duration_s: float) -> None:
        """Moves the body around a radar that turns on the spot."""
        self.move(self.rotation @ self._lever_cross @ self.state[RATE] * duration_s, 0.0)

    def wander(self, duration_s: float) -> None:
        """Time passes in which the body may have gone anywhere."""
        self.covariance[POSITION, POSITION] += _EYE3 * (_LOST_WALK_M**2 * duration_s)
        if not self.has_imu:
            self.covariance[HEADING, HEADING] += _LOST_WALK_RAD**2 * duration_s

    def propagate(self, imu: ImuStep, *, held: bool) -> None:
        """Predicts with an IMU. A held attitude stays put, while the biases are still learnt."""
        had_imu, self.has_imu = self.has_imu, True
        duration_s, twist = imu.duration_s, self.state[TWIST].copy()
        turn_rad, gain_mps = imu.integrate(self.state[BIAS])
        turning_s = 0.0 if held else duration_s
        half = from_rotation_vector(turn_rad * (0.0 if held else 0.5))
        middle = self.rotation @ half
        rate_radps = turn_rad / duration_s
        gain_mps -= middle[2] * (GRAVITY_MPS2 * duration_s)
        if self._imu_lever_m is not None:
            # An IMU away from the origin also feels its own swing around it.
            swing = half @ cross_matrix(rate_radps) - half.T @ cross_matrix(self.state[RATE])
            gain_mps -= swing @ self._imu_lever_m
        self.rotation = middle @ half
        self.state[VELOCITY] = (self.state[VELOCITY] @ half + gain_mps) @ half
        self.state[RATE] = rate_radps
        if had_imu:
            self._note_trend(self.state[TWIST] - twist, imu)

        change = _EYE.copy()
        change[ATTITUDE, RATE_BIAS] = middle * -turning_s
        change[VELOCITY, ATTITUDE] = self.rotation.T @ _GRAVITY_CROSS * duration_s
        change[VELOCITY, VELOCITY] = (half @ half).T
        change[VELOCITY, FORCE_BIAS] = _EYE3 * -duration_s
        change[VELOCITY, RATE_BIAS] = cross_matrix(self.state[VELOCITY] * -duration_s)
        change[RATE, RATE], change[RATE, RATE_BIAS] = 0.0, -_EYE3
        noise = np.zeros(SIZE)
        rate_density = imu.noise_density[3:] + _RATE_WALK_RAD**2
        noise[ATTITUDE] = middle**2 @ rate_density * turning_s
        noise[VELOCITY] = (_VIBRATION * imu.noise_density[:3] + _FORCE_WALK_MPS**2) * duration_s
        noise[RATE] = rate_density / duration_s
        noise[FORCE_BIAS] = _FORCE_BIAS_WALK_MPS2**2 * duration_s
        noise[RATE_BIAS] = _RATE_BIAS_WALK_RADPS**2 * duration_s
        self.covariance = change @ self.covariance @ change.T
        self.covariance.ravel()[:: SIZE + 1] += noise

    def _note_trend(self, change: Array, imu: ImuStep) -> None:
        """Follows the radar's acceleration, which a clock offset turns into an error."""
        # Vibration would pass for an offset: it is in this trend and in the velocity's error alike.
        # So would the gravity that a wrong tilt lets through.
        doubt = (
            imu.noise_density[:3] / _CALM_DENSITY
            + self.covariance[TILT, TILT].trace() / _LEVEL_RAD**2
        )
        calm = 1 / (1 + doubt**2)
        change_mps = calm * change[:3] - self._lever_cross @ change[3:]
        change_mps -= self._trend_mps2 * imu.duration_s
        self._trend_mps2 = self._trend_mps2 + change_mps / (_TREND_MEMORY_S + imu.duration_s)

    def drift_doppler_bias(self, covariance: Array, duration_s: float) -> None:
        """Lets the lasting part of the Doppler's error wander, at the size given."""
        kept = math.exp(-duration_s / _DOPPLER_BIAS_MEMORY_S)
        self.state[DOPPLER_BIAS] *= kept
        self.covariance[DOPPLER_BIAS] *= kept
        self.covariance[:, DOPPLER_BIAS] *= kept
        self.covariance[DOPPLER_BIAS, DOPPLER_BIAS] += (1 - kept**2) * covariance

    def keep_on_ground(self, duration_s: float) -> None:
        """Tells the filter that the body does not move along the axes that its rig rules out."""
        if self._held_axes:
            sideways_mps2 = self.state[FORWARD] * self.state[YAW_RATE]
            slip = _SLIP_MPS**2 + (_SLIP_PER_ACCELERATION_S * sideways_mps2) ** 2
            self.measure(slice(FORWARD + self._held_axes[0], UP + 1), 0.0, slip / duration_s)
        elif self.has_imu and not self._knows_elevation:
            # Nothing measures a climb, and an accelerometer alone would run away with it.
            self.measure(slice(UP, UP + 1), 0.0, _UNSEEN_CLIMB_MPS**2 / duration_s)
        elif self.has_imu:
            self._prefer_level(duration_s)

    def _prefer_level(self, duration_s: float) -> None:
        """A slight, lasting slope is likelier a tilted radar than a hill. A clear climb is believed."""
        world_mps = self.rotation @ self.state[VELOCITY]
        speed_mps = math.hypot(*world_mps[:2])
        self._climb_mps += (
            (world_mps[2] - self._climb_mps) * duration_s / (_CLIMB_MEMORY_S + duration_s)
        )
        steepness = self._climb_mps / (_STEEP * speed_mps + 0.02)
        variance = (_BOB**2 + (_SLOPE * speed_mps) ** 2) * (1 + steepness**4) / duration_s
        jacobian = np.zeros((1, SIZE))
        jacobian[0, VELOCITY], jacobian[0, TILT] = self.rotation[2], (world_mps[1], -world_mps[0])
        self.update(jacobian, np.array([[1 / variance]]), -world_mps[2:] / variance)

    def feels_movement(self, least_mps: float) -> bool:
        """Whether the IMU has carried the radar's velocity clearly away from zero."""
        radar_mps = self.state[VELOCITY] - self._lever_cross @ self.state[RATE]
        limit = least_mps**2 + _FELT * self.covariance.diagonal()[VELOCITY]
        return self.has_imu and bool((radar_mps**2 > limit).any())

    def radar_jacobian(self) -> tuple[Array, Array]:
        """The radar's velocity in its own axes, and how it depends on the error state."""
        velocity_mps = self.state[VELOCITY] - self._lever_cross @ self.state[RATE]
        velocity_mps += self._trend_mps2 * max(self.state[CLOCK_OFFSET], 0.0)
        jacobian = np.zeros((3, SIZE))
        jacobian[:, VELOCITY] = _EYE3
        jacobian[:, RATE] = -self._lever_cross
        jacobian[:, MOUNT] = cross_matrix(velocity_mps)
        jacobian[:, CLOCK_OFFSET] = self._trend_mps2
        velocity_mps += jacobian[:, MOUNT] @ self.state[MOUNT]
        jacobian = self.mount.T @ jacobian
        jacobian[:, DOPPLER_BIAS] = _EYE3
        return velocity_mps @ self.mount + self.state[DOPPLER_BIAS], jacobian

    def radar_belief(self, *, free: bool = False) -> Belief:
        """The radar's velocity; if `free`, as if the body's own were unknown."""
        velocity_mps, jacobian = self.radar_jacobian()
        covariance = jacobian @ self.covariance @ jacobian.T
        if free:
            covariance += (self.mount.T * self._free_spread_mps**2) @ self.mount
        return Belief(velocity_mps, covariance)

    def measure_radar_twist(self, twist: Array, variance: Array) -> None:
        """Takes in the radar's velocity, and its angular velocity unless a gyro has given that."""
        velocity_mps, jacobian = self.radar_jacobian()
        innovation = twist - np.concatenate([velocity_mps, self.state[RATE] @ self.mount])
        jacobian = np.concatenate([jacobian, self.mount.T @ _EYE[RATE]])
        precision = 1 / variance
        if self.has_imu:
            precision[3:] = 0.0
        self.update(jacobian, np.diag(precision), precision * innovation)

    def set_radar_twist(self, twist: Array, variance: Array, *, tilts: bool) -> None:
        """Makes the body's twist that of the radar. Unless it `tilts`, only its turn is taken."""
        up = self.rotation[2]
        to_body = np.zeros((6, 6))
        to_body[3:, 3:] = self.mount if tilts else up[:, None] * up @ self.mount
        to_body[:3, :3], to_body[:3, 3:] = self.mount, self._lever_cross @ to_body[3:, 3:]
        self.reset(TWIST, to_body @ twist, to_body * variance @ to_body.T)

    def measure(self, part: slice, value: Array | float, variance: float) -> None:
        """Takes in a direct measurement of a part of the state."""
        self.update(_EYE[part], _EYE[part, part] / variance, (value - self.state[part]) / variance)

    def update(self, jacobian: Array, information: Array, pull: Array) -> None:
        """Takes in a measurement. `pull` is `information` times the innovation."""
        identity = _EYE[: len(pull), : len(pull)]
        cross = self.covariance @ jacobian.T
        spread = jacobian @ cross
        gain = cross @ np.linalg.inv(identity + information @ spread)
        correction, learnt = gain @ pull, gain @ information @ cross.T
        correction[POSITION] = learnt[POSITION, POSITION] = 0.0
        self.state += correction
        self.covariance -= (learnt + learnt.T) / 2

    def settle(self) -> float:
        """Moves the corrections of angles into the matrices. Returns that of the map's heading."""
        rotation = from_rotation_vector(self.state[ATTITUDE]) @ self.rotation
        # One Newton step keeps rounding from building up in the product of millions of turns.
        self.rotation = 1.5 * rotation - 0.5 * rotation @ rotation.T @ rotation
        if self.state[MOUNT].any():
            self.mount = from_rotation_vector(self.state[MOUNT]) @ self.mount
        map_turn_rad = float(self.state[MAP_HEADING])
        self.state[ATTITUDE] = self.state[MOUNT] = self.state[MAP_HEADING] = 0.0
        return map_turn_rad

    def radar_pose(self) -> tuple[Array, Array]:
        """The radar's axes and position in the world, at the time of its frame."""
        ahead_rad = self.state[RATE] * (max(self.state[CLOCK_OFFSET], 0.0) * self.has_imu)
        rotation = self.rotation @ from_rotation_vector(ahead_rad) @ self.mount
        return rotation, self.state[POSITION] + self.rotation @ self.lever_m

    def against_map(self) -> Array:
        """The one row by which the radar's heading against the map depends on the error state."""
        jacobian = np.zeros((1, SIZE))
        jacobian[0, HEADING], jacobian[0, MOUNT], jacobian[0, MAP_HEADING] = 1, self.rotation[2], -1
        jacobian[0, CLOCK_OFFSET] = self.rotation[2] @ self.state[RATE] * self.has_imu
        return jacobian

    def blend_into_map(self, share: float, noise_rad: float, duration_s: float) -> None:
        """The map takes on a share of the heading's error with the points just added to it."""
        self._accumulate(slice(MAP_HEADING, MAP_HEADING + 1), share * self.against_map())
        # Objects look different from elsewhere, so the map twists by itself too.
        twist = _MAP_WALK_RAD**2 + (_MAP_TWIST * math.hypot(*self.state[RATE])) ** 2
        self.covariance[MAP_HEADING, MAP_HEADING] += twist * duration_s * noise_rad**2

    def _accumulate(self, part: slice, jacobian: Array) -> None:
        """A part's error grows by `jacobian` times the error state."""
        self.covariance[part] += jacobian @ self.covariance
        self.covariance[:, part] += self.covariance @ jacobian.T

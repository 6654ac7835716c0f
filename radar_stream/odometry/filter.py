"""The body's motion, predicted with or without an IMU, and how the radar sees it.

Without an IMU the body turns only about the vertical, so roll and pitch are held.
"""

import math

import numpy as np

from radar_stream.odometry.doppler import Belief
from radar_stream.odometry.inertial import LATEST_SHARE, ImuStep
from radar_stream.odometry.kalman import (
    ATTITUDE,
    BIAS,
    CLOCK_OFFSET,
    DOPPLER_BIAS,
    EYE,
    EYE3,
    FORCE_BIAS,
    FORWARD,
    HEADING,
    LEFT,
    MAP_HEADING,
    MOUNT,
    POSITION,
    RATE,
    RATE_BIAS,
    SIZE,
    TILT,
    TWIST,
    UP,
    VELOCITY,
    Kalman,
)
from radar_stream.rig import GRAVITY_MPS2, Rig
from radar_stream.rotations import Array, cross_matrix, from_roll_pitch_yaw, from_rotation_vector

# Standard deviations at the start.
_FORCE_BIAS_MPS2 = 0.15
_RATE_BIAS_RADPS = 0.005
_MOUNT_RAD = math.radians(5)
_CLOCK_OFFSET_S = 0.05
_TILT_RAD = 0.15
_RATE_RADPS = 0.5
_SPEEDS_MPS = {"free": (15, 15, 1.5), "planar": (15, 15, 0.05), "wheeled": (15, 0.05, 0.05)}

# Standard deviations gained in a second.
_FORCE_WALK_MPS = 0.015
_RATE_WALK_RAD = 1e-4
_FORCE_BIAS_WALK_MPS2 = 2e-3
_RATE_BIAS_WALK_RADPS = 5e-5
_CLOCK_WALK_S = 0.002
_COAST_WALK_MPS = 0.7
_COAST_WALK_RADPS = 0.5
_CLIMB_WALK_MPS = 0.3

# The times over which what nothing measures dies away.
_TURN_MEMORY_S, _CALM_TURN_MEMORY_S = 30.0, 0.5
_CLIMB_DECAY_S = 1.0
_DOPPLER_BIAS_MEMORY_S = 0.7

ANY_HEADING_RAD = math.pi
_STEADY_S = 0.4
_CALM_DENSITY = 0.002  # of an accelerometer's noise, in m²/s³
_LEVEL_RAD = 0.04
_MAX_CLOCK_OFFSET_S = 0.3
_GRAVITY_CROSS = cross_matrix(np.array([0.0, 0.0, -GRAVITY_MPS2]))


class MotionFilter(Kalman):
    """Attitude and mount are kept as matrices. `settle` moves their corrections there."""

    def __init__(self, rig: Rig) -> None:
        spread = np.zeros(SIZE)
        spread[FORCE_BIAS], spread[RATE_BIAS] = _FORCE_BIAS_MPS2, _RATE_BIAS_RADPS
        spread[CLOCK_OFFSET] = _CLOCK_OFFSET_S
        super().__init__(spread)
        self.rig = rig
        self.rotation: Array = np.eye(3)
        self.mount = self._given_mount = rig.rotation()
        self.lever_m = np.array(rig.translation_m, np.float64)
        self.has_imu = False
        """Whether the last prediction had one."""
        self.has_elevation = False
        """Whether the radar has ever shown any."""
        self.imu_shift_s = 0.0
        """How far past the radar's stamps the IMU has been read."""
        self._is_levelled = False
        self._lever_cross = cross_matrix(self.lever_m)
        self._imu_lever_m = np.array(rig.imu.translation_m) if rig.imu else None
        self._speeds_mps = np.array(_SPEEDS_MPS[rig.motion], np.float64)
        self._trend_mps2: Array = np.zeros(3)
        self._steady_mps2: Array = np.zeros(3)
        self.forget_velocity()

    @property
    def clock_offset_s(self) -> float:
        return float(self.state[CLOCK_OFFSET])

    @property
    def acceleration_mps2(self) -> Array:
        """How the velocity in the body's axes has lately been changing, by the IMU."""
        return self._steady_mps2 * self.has_imu

    @property
    def _lead_s(self) -> float:
        """What is left of the offset is bridged by extrapolating."""
        return (self.clock_offset_s - self.imu_shift_s) * self.has_imu

    # Starting again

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

    def lean_on_gravity(self, force_mps2: Array, duration_s: float) -> None:
        """Keeps the tilt from drifting while no velocity is known, by the mean specific force."""
        x, y, _ = self.rotation @ force_mps2 / GRAVITY_MPS2
        self.measure(TILT, np.array([y, -x]), _TILT_RAD**2 / duration_s)

    def note_sensors(self, *, has_elevation: bool) -> None:
        """Lets the mount be corrected about each axis, from the moment that something can tell.

        Wheels tell yaw and pitch, a floor tells pitch, and an IMU tells all in time.
        """
        self.has_elevation |= has_elevation
        can_tell = (
            self.has_elevation and self.has_imu and self.rig.motion == "free",
            self.has_elevation and (self.has_imu or self.rig.motion != "free"),
            self.has_imu or self.rig.motion == "wheeled",
        )
        for axis, can in enumerate(can_tell, MOUNT.start):
            if can and not self.covariance[axis, axis]:
                self.covariance[axis, axis] = _MOUNT_RAD**2

    def forget_velocity(self) -> None:
        self.reset(VELOCITY, 0.0, np.diag(self._speeds_mps**2))
        if not self.has_imu:
            self.reset(RATE, 0.0, np.outer(self.rotation[2], self.rotation[2]) * _RATE_RADPS**2)

    def restart_velocity(self, radar_velocity_mps: Array) -> None:
        """Starts again near a velocity of the radar, for measurements to refine."""
        velocity_mps = self.mount @ radar_velocity_mps + self._lever_cross @ self.state[RATE]
        velocity_mps[self._speeds_mps < 1] = 0.0
        self.reset(VELOCITY, velocity_mps, np.diag(np.minimum(self._speeds_mps, 2.0) ** 2))

    def doubt_tilt(self) -> None:
        self.covariance[TILT, TILT] += np.eye(2) * (self._is_levelled * (_TILT_RAD / 2) ** 2)

    def skip(self, duration_s: float) -> None:
        """So much time has passed that only the calibration is worth keeping."""
        variance = self.covariance.ravel()[:: SIZE + 1]
        variance[FORCE_BIAS] += min(_FORCE_BIAS_WALK_MPS2**2 * duration_s, _FORCE_BIAS_MPS2**2)
        variance[RATE_BIAS] += min(_RATE_BIAS_WALK_RADPS**2 * duration_s, _RATE_BIAS_RADPS**2)
        self.doubt_tilt()
        self._is_levelled = self.has_imu = False

    # Predicting

    def coast(self, duration_s: float, *, is_calm: bool) -> None:
        """Predicts the twist without an IMU: the body keeps it, in its own axes."""
        self.has_imu, self._trend_mps2 = False, np.zeros(3)
        vertical = self.rotation[2, :, None] * self.rotation[2]
        pace = math.hypot(*self.state[VELOCITY]) / 5
        change, noise = EYE.copy(), np.zeros((SIZE, SIZE))
        memory_s = _CALM_TURN_MEMORY_S if is_calm else _TURN_MEMORY_S
        change[RATE, RATE] = vertical * math.exp(-duration_s / memory_s)
        change[UP, UP] = math.exp(-duration_s / _CLIMB_DECAY_S)
        noise[FORWARD, FORWARD] = noise[LEFT, LEFT] = _COAST_WALK_MPS**2 * (1 + pace)
        noise[UP, UP] = _CLIMB_WALK_MPS**2
        # The faster a body goes, the more gently it turns.
        noise[RATE, RATE] = vertical * (_COAST_WALK_RADPS**2 / (1 + pace**2))
        if self._is_levelled and self.covariance[TILT, TILT].trace() < 2 * _TILT_RAD**2:
            noise[TILT, TILT] = np.eye(2) * _TILT_RAD**2  # the IMU that measured it has stopped
        self.state = change @ self.state
        self.covariance = change @ self.covariance @ change.T + noise * duration_s

    def turn(self, duration_s: float) -> None:
        """Moves the attitude on by the angular velocity."""
        self.accumulate(ATTITUDE, self.rotation @ EYE[RATE] * duration_s)
        self.rotation = self.rotation @ from_rotation_vector(self.state[RATE] * duration_s)

    def catch_up(self, read_rad: Array, duration_s: float) -> None:
        """Makes a turn that the gyro read, over that time, while the attitude was held."""
        self.accumulate(
            slice(HEADING, HEADING + 1), self.rotation[2:] @ EYE[RATE_BIAS] * -duration_s
        )
        self.state[HEADING] += self.rotation[2] @ (read_rad - self.state[RATE_BIAS] * duration_s)

    def propagate(self, imu: ImuStep, *, held: bool) -> None:
        """Predicts with an IMU. A held attitude stays put, while the biases are still learnt."""
        duration_s, twist = imu.duration_s, self.state[TWIST].copy()
        turn_rad, gain_mps = imu.integrate(self.state[BIAS])
        half = from_rotation_vector(turn_rad * (0.0 if held else 0.5))
        middle = self.rotation @ half
        rate_radps = (imu.mean if held else imu.latest)[3:] - self.state[RATE_BIAS]
        gain_mps -= middle[2] * (GRAVITY_MPS2 * duration_s)
        if self._imu_lever_m is not None and self.has_imu:
            # An IMU away from the origin also feels its own swing around it.
            swing = half @ cross_matrix(rate_radps) - half.T @ cross_matrix(self.state[RATE])
            gain_mps -= swing @ self._imu_lever_m
        self.rotation = middle @ half
        self.state[VELOCITY] = (self.state[VELOCITY] @ half + gain_mps) @ half
        self.state[RATE] = rate_radps
        if self.has_imu:
            self._note_trend(self.state[TWIST] - twist, imu)
        self.has_imu = True
        self._spread_by(imu, middle, half @ half, 0.0 if held else duration_s)

    def _spread_by(self, imu: ImuStep, middle: Array, turn: Array, turning_s: float) -> None:
        duration_s, change, noise = imu.duration_s, EYE.copy(), np.zeros(SIZE)
        change[ATTITUDE, RATE_BIAS] = middle * -turning_s
        change[VELOCITY, ATTITUDE] = self.rotation.T @ _GRAVITY_CROSS * duration_s
        change[VELOCITY, VELOCITY] = turn.T
        change[VELOCITY, FORCE_BIAS] = EYE3 * -duration_s
        change[VELOCITY, RATE_BIAS] = cross_matrix(self.state[VELOCITY] * -duration_s)
        change[RATE, RATE], change[RATE, RATE_BIAS] = 0.0, -EYE3
        rate_density = imu.noise_density[3:] + _RATE_WALK_RAD**2
        noise[ATTITUDE] = middle**2 @ rate_density * turning_s
        noise[VELOCITY] = (imu.noise_density[:3] + _FORCE_WALK_MPS**2) * duration_s
        noise[RATE] = rate_density / (duration_s * (LATEST_SHARE if turning_s else 1))
        noise[FORCE_BIAS] = _FORCE_BIAS_WALK_MPS2**2 * duration_s
        noise[RATE_BIAS] = _RATE_BIAS_WALK_RADPS**2 * duration_s
        noise[CLOCK_OFFSET] = _CLOCK_WALK_S**2 * turning_s
        self.covariance = change @ self.covariance @ change.T
        self.covariance.ravel()[:: SIZE + 1] += noise

    def _note_trend(self, change: Array, imu: ImuStep) -> None:
        """Follows the radar's acceleration, which a clock offset turns into an error."""
        # Vibration, or gravity let through by a wrong tilt, would pass for an offset: it is in
        # this trend and in the velocity's error alike.
        doubt = imu.noise_density[:3] / _CALM_DENSITY
        doubt += self.covariance[TILT, TILT].trace() / _LEVEL_RAD**2
        rates = change / imu.duration_s
        # It is wanted at the step's end: in a walk's bounce, the step's mean is far behind.
        latest_mps2 = rates[:3] + imu.latest[:3] - imu.mean[:3]
        trend_mps2 = latest_mps2 / (1 + doubt**2) - self._lever_cross @ rates[3:]
        # A steady acceleration looks the same at any offset, so only its quick changes count.
        share = imu.duration_s / (_STEADY_S + imu.duration_s)
        self._steady_mps2 = self._steady_mps2 + share * (trend_mps2 - self._steady_mps2)
        self._trend_mps2 = trend_mps2 - self._steady_mps2

    def drift_doppler_bias(self, covariance: Array, duration_s: float) -> None:
        """Lets the lasting part of the Doppler's error wander, at the size given."""
        kept = math.exp(-duration_s / _DOPPLER_BIAS_MEMORY_S)
        self.state[DOPPLER_BIAS] *= kept
        self.covariance[DOPPLER_BIAS] *= kept
        self.covariance[:, DOPPLER_BIAS] *= kept
        self.covariance[DOPPLER_BIAS, DOPPLER_BIAS] += (1 - kept**2) * covariance

    def move(self, step_m: Array, duration_s: float) -> None:
        """Takes a step that was made with the velocity, over `duration_s`."""
        self.state[POSITION] += step_m
        jacobian = np.zeros((3, SIZE))
        jacobian[:, ATTITUDE] = cross_matrix(-step_m)
        jacobian[:, VELOCITY] = self.rotation * duration_s
        self.accumulate(POSITION, jacobian)

    def swing(self, duration_s: float) -> None:
        """Moves the body around a radar that turns on the spot."""
        self.move(self.rotation @ self._lever_cross @ self.state[RATE] * duration_s, 0.0)

    def wander(self, position_variance: float, heading_variance: float) -> None:
        """The body may have gone anywhere."""
        self.covariance[POSITION, POSITION] += EYE3 * position_variance
        room = max(ANY_HEADING_RAD**2 - self.covariance[HEADING, HEADING], 0.0)
        self.covariance[HEADING, HEADING] += min(heading_variance, room)

    def settle(self) -> float:
        """Moves the corrections of angles into the matrices. Returns that of the map's heading."""
        rotation = from_rotation_vector(self.state[ATTITUDE]) @ self.rotation
        # One Newton step keeps rounding from building up in the product of millions of turns.
        self.rotation = 1.5 * rotation - 0.5 * rotation @ rotation.T @ rotation
        self.mount = from_rotation_vector(self.state[MOUNT]) @ self.mount
        self.state[CLOCK_OFFSET] = min(
            max(self.clock_offset_s, -_MAX_CLOCK_OFFSET_S), _MAX_CLOCK_OFFSET_S
        )
        map_turn_rad = float(self.state[MAP_HEADING])
        self.state[ATTITUDE] = self.state[MOUNT] = self.state[MAP_HEADING] = 0.0
        return map_turn_rad

    # What the radar sees

    def radar_velocity_mps(self) -> Array:
        """In the body's axes."""
        return self.state[VELOCITY] - self._lever_cross @ self.state[RATE]

    def radar_jacobian(self) -> tuple[Array, Array]:
        """The velocity that Doppler should show, and how it depends on the error state."""
        velocity_mps = self.radar_velocity_mps() + self._trend_mps2 * self._lead_s
        jacobian = np.zeros((3, SIZE))
        jacobian[:, VELOCITY], jacobian[:, RATE] = EYE3, -self._lever_cross
        jacobian[:, MOUNT] = cross_matrix(velocity_mps)
        jacobian[:, CLOCK_OFFSET] = self._trend_mps2
        velocity_mps += jacobian[:, MOUNT] @ self.state[MOUNT]
        jacobian = self.mount.T @ jacobian
        jacobian[:, DOPPLER_BIAS] = EYE3
        return velocity_mps @ self.mount + self.state[DOPPLER_BIAS], jacobian

    def radar_belief(self, *, free: bool = False) -> Belief:
        """That velocity; if `free`, as if the body's own were unknown."""
        velocity_mps, jacobian = self.radar_jacobian()
        covariance = jacobian @ self.covariance @ jacobian.T
        if free:
            # If the lock is wrong, the mount that it taught may be too.
            for mount in (self.mount, self._given_mount):
                covariance += (mount.T * (self._speeds_mps**2 / 2)) @ mount
        return Belief(velocity_mps, covariance)

    def radar_pose(self) -> tuple[Array, Array]:
        """The radar's axes and position in the world, at the time of its frame."""
        ahead = from_rotation_vector(self.state[RATE] * self._lead_s)
        position_m = self.state[POSITION] + self.rotation @ self.lever_m
        return self.rotation @ ahead @ self.mount, position_m

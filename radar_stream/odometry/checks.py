"""Names a set-up that is plainly wrong, which would otherwise give a plausible, false track.

Each check ends once it has seen enough, so that what happens later does not stop a run.
What is only suspect is logged once, and marks the poses.
"""

import logging
import math

import numpy as np

from radar_drivers.errors import InputError
from radar_stream.odometry.doppler import Belief, DopplerFrame
from radar_stream.odometry.filter import MotionFilter
from radar_stream.odometry.inertial import ImuStep
from radar_stream.odometry.kalman import FORCE_BIAS, RATE
from radar_stream.rig import GRAVITY_MPS2
from radar_stream.rotations import Array

_GRAVITY_S = 1.5
_MAX_TILT_DEG = 50
_SPIN_RADPS, _SPIN_S, _WATCHED_TURNING_S = 7.0, 1.0, 30.0
_POINTS = 200
_LOOK_EVERY_S, _LOOKS, _MAX_TRIES = 0.3, 16, 2000
_WRONG_SHARE = 0.85
_TOLERATED_SLIP = 0.7  # 35 degrees
_LEAST_MPS = 0.3
_WORLD_SHARE = 0.6
_CLEAR_LEAD = 10.0  # in log-likelihood
_TURN_RADPS = 1.5  # for a short body; a long one turns more slowly
_ANY_VELOCITY = Belief(np.zeros(3), np.diag([15.0, 15.0, 1.5]) ** 2)
_MAX_MOUNT_ERROR_DEG, _MAX_FORCE_BIAS_MPS2 = 22, 0.8
_IMU_TABLE = "in the [imu] table of the rig"


class SetupCheck:
    def __init__(self, motion: MotionFilter) -> None:
        self._motion = motion
        self._mount = motion.rig.rotation()
        self._imu_s = self._spin_s = self._turning_s = self._since_look_s = 0.0
        self._impulse_mps: Array = np.zeros(3)
        self._points = self._behind = self._to_the_right = self._tries = 0
        self._askew_deg: list[float] = []
        self._has_warned = False

    def step(self, frame: DopplerFrame, imu: ImuStep | None, duration_s: float) -> None:
        """Raises `InputError`."""
        if imu and self._imu_s < _GRAVITY_S:
            self._check_gravity(imu)
        if imu and self._turning_s < _WATCHED_TURNING_S:
            self._check_gyro(imu)
        if self._points < _POINTS:
            self._check_points(frame.scan.rays)
        self._since_look_s += duration_s
        is_open = len(self._askew_deg) < _LOOKS and self._tries < _MAX_TRIES
        if is_open and self._since_look_s > _LOOK_EVERY_S and self._motion.rig.motion == "wheeled":
            self._since_look_s, self._tries = 0.0, self._tries + 1
            self._check_travel(frame)

    def is_suspect(self) -> bool:
        """Whether the filter needs more correction than any rig or IMU in the right axes would."""
        motion = self._motion
        cosine = ((motion.mount * self._mount).sum() - 1) / 2
        is_suspect = cosine < math.cos(math.radians(_MAX_MOUNT_ERROR_DEG))
        is_suspect |= math.hypot(*motion.state[FORCE_BIAS]) > _MAX_FORCE_BIAS_MPS2
        if is_suspect and not self._has_warned:
            self._has_warned = True
            logging.getLogger(__name__).warning(
                "the radar does not move as the rig and the IMU say, so poses are degraded: check "
                "that the rig's rotations are right, and in x forward, y left, z up"
            )
        return bool(is_suspect)

    def _check_gravity(self, imu: ImuStep) -> None:
        self._imu_s += imu.duration_s
        self._impulse_mps += imu.mean[:3] * imu.duration_s
        if self._imu_s < _GRAVITY_S:
            return
        force_mps2 = math.hypot(*self._impulse_mps) / self._imu_s
        reads = f"the IMU's acceleration averages {force_mps2:.3g}, where gravity is 9.81 m/s²"
        if 0.7 < force_mps2 < 1.4:
            raise InputError(f'{reads}: it is in g. Set acceleration_unit = "g" {_IMU_TABLE}')
        if not 0.4 < force_mps2 / GRAVITY_MPS2 < 2.5:
            raise InputError(f"{reads}: give it in m/s² or in g, with gravity left in")
        tilt_deg = math.degrees(math.acos(self._impulse_mps[2] / math.hypot(*self._impulse_mps)))
        if self._motion.rig.motion != "free" and tilt_deg > _MAX_TILT_DEG:
            raise InputError(
                f"gravity is {tilt_deg:.0f}° from where it should be on a level body: the IMU's "
                f"axes are not x forward, y left, z up. Give its rotation {_IMU_TABLE}"
            )

    def _check_gyro(self, imu: ImuStep) -> None:
        rate_radps = math.hypot(*imu.mean[3:])
        self._turning_s += imu.duration_s * (rate_radps > 0.1)
        self._spin_s = self._spin_s + imu.duration_s if rate_radps > _SPIN_RADPS else 0.0
        if self._spin_s > _SPIN_S:
            raise InputError(
                f"the IMU's angular velocity stays around {rate_radps:.0f}, over a turn a second "
                f'in rad/s: it is in deg/s. Set angular_velocity_unit = "deg/s" {_IMU_TABLE}'
            )

    def _check_points(self, rays: Array) -> None:
        self._points += len(rays)
        self._behind += int((rays[:, 0] < 0).sum())
        self._to_the_right += int((rays[:, 1] < 0).sum())
        if self._points >= _POINTS and self._behind > _POINTS / 10 and not self._to_the_right:
            raise InputError(
                "the points lie along +y, some of them behind the radar: they are in TI's axes. "
                "Give them as x forward, y left, z up, which is TI's (y, -x, z)"
            )

    def _check_travel(self, frame: DopplerFrame) -> None:
        """Wheels roll along the body's x, so that is the way that the radar must see it go."""
        motion, votes = self._motion, frame.scan.weight @ frame.is_world
        if votes < 4 or frame.zero_votes > votes / 4:
            return
        fit = frame.search(_ANY_VELOCITY)
        velocity_mps = self._mount @ fit.velocity_mps
        # Without a gyro, a turn could explain some of the radar's sideways speed.
        lever_m = math.hypot(*motion.lever_m)
        swing_mps = 0.0 if motion.has_imu else _TURN_RADPS * lever_m / math.hypot(1, lever_m)
        if motion.has_imu:
            velocity_mps -= np.cross(motion.state[RATE], motion.lever_m)
        # A lorry alongside can have most of the points, but not of those far away.
        is_world = min(fit.support / float(votes), frame.far_share(fit.static)) > _WORLD_SHARE
        if not is_world or math.hypot(*velocity_mps) < swing_mps + _LEAST_MPS:
            return
        across_mps = math.hypot(*velocity_mps[1:])
        excess_mps = max(across_mps - swing_mps - _TOLERATED_SLIP * abs(velocity_mps[0]), 0.0)
        # Few or poor points also fit a wrong direction, but then the rig's fits them as well.
        surplus_mps = velocity_mps * [0, 1, 1] * (excess_mps / (across_mps + 1e-9))
        lead = frame.lead(fit.velocity_mps, fit.velocity_mps - surplus_mps @ self._mount)
        askew_deg = math.degrees(math.atan2(across_mps, abs(velocity_mps[0])))
        self._askew_deg.append(askew_deg if lead > _CLEAR_LEAD else 0.0)
        is_wrong = np.array(self._askew_deg) > 0
        if len(is_wrong) == _LOOKS and is_wrong.mean() > _WRONG_SHARE:
            raise InputError(
                f"by its Doppler, this wheeled body travels {np.median(self._askew_deg):.0f}° off "
                "its x axis: the rig's rotation is wrong, or is not in x forward, y left, z up"
            )

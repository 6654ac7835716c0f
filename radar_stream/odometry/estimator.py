"""One radar's odometry: frames and IMU samples in, a pose for every frame out."""

import math
from radar_stream.odometry.noise import DopplerNoise
from radar_stream.odometry.doppler import DopplerFrame
from dataclasses import dataclass
from typing import Literal

import numpy as np

from radar_drivers.frames import ImuSamples, PointCloud
from radar_stream.odometry.compass import Compass
from radar_stream.odometry.filter import POSE, POSITION, RATE, TWIST, VELOCITY, MotionFilter
from radar_stream.odometry.inertial import ImuBuffer
from radar_stream.odometry.model import OdometryModel
from radar_stream.odometry.scan import Scan
from radar_stream.odometry.tracker import VelocityTracker
from radar_stream.rig import Rig
from radar_stream.rotations import Array, to_quaternion

Mode = Literal["fused", "snn", "doppler"]
Quality = Literal["good", "degraded", "lost"]


@dataclass(frozen=True, slots=True)
class Estimate:
    position_m: Array
    orientation_xyzw: Array
    velocity_mps: Array
    angular_velocity_radps: Array
    pose_covariance: Array
    twist_covariance: Array
    quality: Quality
    epoch: int


class Odometry:
    def __init__(self, rig: Rig, mode: Mode, model: OdometryModel | None) -> None:
        self._motion = MotionFilter(rig)
        self._imu = ImuBuffer(rig.imu)
        self._tracker = VelocityTracker(self._motion)
        self._compass = Compass(self._motion)
        self._noise = DopplerNoise()
        self._delay_s = 0.0
        self._trial_m = np.zeros(3)
        self._last_ns: int | None = None

    def add_imu(self, samples: ImuSamples) -> None:
        self._imu.add(samples)

    def step(self, cloud: PointCloud) -> Estimate:
        motion, tracker = self._motion, self._tracker
        first = self._last_ns is None
        duration_s = 0.05 if self._last_ns is None else max((cloud.time_ns - self._last_ns) * 1e-9, 1e-3)
        self._last_ns = cloud.time_ns
        delay_s = motion.imu_delay_s
        delay_s = min(max(delay_s, self._delay_s - duration_s / 2), self._delay_s + duration_s / 2)
        imu = self._imu.take(cloud.time_ns - round(delay_s * 1e9), duration_s - delay_s + self._delay_s)
        self._delay_s = delay_s
        was_lost = tracker.state == "lost"
        if imu:
            motion.level(imu.mean[:3])
            motion.propagate(imu, held=self._compass.is_held or first)
        else:
            motion.coast(duration_s, held=self._compass.is_held or was_lost)
        motion.keep_on_ground(duration_s)
        noise = self._noise
        noise.bins.learn(cloud)
        noise.turn_rate_radps = motion.state[11]
        scan = Scan.of(cloud, noise.bins.max_mps)
        if scan.rays[:, 2].any():
            motion.saw_elevation()
        static = tracker.step(DopplerFrame(scan, noise), None, duration_s)
        motion.note_trend(duration_s)
        is_still = tracker.state == "still"
        step_m = motion.travel(duration_s)
        if tracker.on_trial:
            self._trial_m = self._trial_m * math.exp(-duration_s / 2) + step_m
        elif not was_lost and (tracker.state == "moving" or (is_still and not self._compass.is_held)):
            motion.move(step_m + (0 if is_still else self._trial_m), duration_s)
            self._trial_m = np.zeros(3)
        else:
            self._trial_m = np.zeros(3)
        if imu:
            self._compass.with_gyro(is_still, duration_s)
        else:
            self._compass.with_map(scan, static, noise.angle_rad, is_still, duration_s)
        return Estimate(
            motion.state[POSITION].copy(),
            to_quaternion(motion.rotation),
            motion.state[VELOCITY].copy(),
            motion.state[RATE].copy(),
            motion.covariance[POSE, POSE].copy(),
            motion.covariance[TWIST, TWIST].copy(),
            "lost" if tracker.state == "lost" else "good",
            0,
        )

"""One radar's odometry: frames and IMU samples in, a pose for every frame out.

Where the IMU's stamps turn out to run late, the samples that belong to a frame come after it.
Frames then queue until they do, and the pose is carried forward by the twist, so none is late.
"""

import math
from collections import deque
from dataclasses import replace

import numpy as np

from radar_drivers.errors import InputError
from radar_drivers.frames import ImuSamples, PointCloud
from radar_stream.odometry.fusion import Estimate, Fusion, Mode
from radar_stream.odometry.inertial import ImuBuffer
from radar_stream.odometry.model import Predictor
from radar_stream.odometry.timeline import Timeline
from radar_stream.rig import Rig
from radar_stream.rotations import from_quaternion, from_rotation_vector, to_quaternion

_BRIDGED_S = 0.03  # an offset this small is not worth a queue
_FURTHEST_S = 0.5
_SURGE_MPS2, _SWERVE_RADPS2 = 0.3, 0.5  # what carrying a twist forward does not foresee


class Odometry:
    """`model` is needed for every mode but `doppler`."""

    def __init__(self, rig: Rig, mode: Mode, model: Predictor | None) -> None:
        if model is None and mode != "doppler":
            raise ValueError(f"the mode {mode} needs a model")
        if model and model.spec.snn_only and mode == "fused":
            raise InputError("this model was trained without Doppler: run it with --odometry snn")
        self._imu, self._timeline = ImuBuffer(rig.imu), Timeline()
        self._parts = (rig, mode, None if mode == "doppler" else model, self._imu, self._timeline)
        self._fusion, self._epoch = Fusion(*self._parts), 0
        self._queue = deque[PointCloud]()
        self._latest: Estimate | None = None

    def add_imu(self, samples: ImuSamples) -> None:
        """Give the samples up to a frame's time before that frame."""
        self._imu.add(samples)

    def step(self, cloud: PointCloud) -> Estimate:
        """Raises `InputError` on finding that the rig or the IMU's units are plainly wrong."""
        # No twist carries a pose across a gap, so the frames before one stop waiting.
        is_gap = (
            self._timeline.since_s(cloud.time_ns)
            > _FURTHEST_S + len(self._queue) * self._timeline.period_s
        )
        depth = 0 if is_gap else self._depth()
        self._queue.append(cloud)
        while self._latest is None or len(self._queue) > depth:
            oldest = self._queue.popleft()
            self._latest = self._take_in(oldest, len(self._queue) * self._timeline.period_s)
        return self._carried_forward(self._latest, cloud) if self._queue else self._latest

    def _depth(self) -> int:
        """How many frames must wait. It changes by one at a time, and not back and forth."""
        motion, depth, period_s = self._fusion.motion, len(self._queue), self._timeline.period_s
        if not motion.has_imu:
            return 0
        if motion.clock_offset_s > depth * period_s + _BRIDGED_S:
            return depth + 1
        return depth - 1 if depth and motion.clock_offset_s < (depth - 1) * period_s else depth

    def _take_in(self, cloud: PointCloud, imu_ahead_s: float) -> Estimate:
        estimate = self._fusion.step(cloud, imu_ahead_s)
        if not math.isfinite(estimate.position_m.sum() + estimate.pose_covariance.trace()):
            # Only absurd input gets here. Nothing of the old state can be trusted after it.
            self._fusion, self._epoch = Fusion(*self._parts), self._epoch + 1
            estimate = self._fusion.step(replace(cloud, points=cloud.points[:0]), imu_ahead_s)
            estimate = replace(estimate, static=np.zeros(len(cloud.points)))
        return replace(estimate, epoch=self._epoch) if self._epoch else estimate

    def _carried_forward(self, estimate: Estimate, cloud: PointCloud) -> Estimate:
        ahead_s = min(self._timeline.since_s(cloud.time_ns), _FURTHEST_S)
        half = from_rotation_vector(estimate.angular_velocity_radps * (ahead_s / 2))
        middle = from_quaternion(estimate.orientation_xyzw.tolist()) @ half
        gain_mps = self._fusion.motion.acceleration_mps2 * (ahead_s * estimate.velocity_mps.any())
        doubt = np.diag(np.repeat([_SURGE_MPS2, _SWERVE_RADPS2], 3) * ahead_s) ** 2
        return replace(
            estimate,
            position_m=estimate.position_m
            + middle @ (estimate.velocity_mps + gain_mps / 2) * ahead_s,
            velocity_mps=estimate.velocity_mps + gain_mps,
            twist_covariance=estimate.twist_covariance + doubt,
            orientation_xyzw=to_quaternion(middle @ half),
            static=self._fusion.guess_static(cloud),
        )

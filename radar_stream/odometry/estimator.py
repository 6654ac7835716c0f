"""One radar's odometry: frames and IMU samples in, a pose for every frame out."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from radar_drivers.errors import InputError
from radar_drivers.frames import ImuSamples, PointCloud
from radar_stream.odometry.compass import Compass
from radar_stream.odometry.doppler import DopplerFrame
from radar_stream.odometry.features import Features, Inputs
from radar_stream.odometry.filter import POSE, POSITION, RATE, TWIST, VELOCITY, MotionFilter
from radar_stream.odometry.inertial import ImuBuffer, ImuStep
from radar_stream.odometry.model import Prediction, Predictor
from radar_stream.odometry.noise import DopplerNoise
from radar_stream.odometry.scan import Scan
from radar_stream.odometry.timeline import Timeline
from radar_stream.odometry.tracker import VelocityTracker
from radar_stream.rig import Rig
from radar_stream.rotations import Array, to_quaternion

Mode = Literal["fused", "snn", "doppler"]
Quality = Literal["good", "degraded", "lost"]

_LONGEST_STEP_S = 0.15
_LONGEST_GAP_S = 30.0
_START_MEMORY_S = 2.0
# The network's errors last about this long, and it sees the points that the filter sees too.
_NETWORK_ERROR_S = 2.0
_GOOD_RATE_RADPS = 0.4
_GOOD_SPEED_MPS, _GOOD_SPEED_SHARE = 0.4, 0.1


@dataclass(frozen=True, slots=True)
class Estimate:
    """The body's pose in the frame where it started, and its twist in its own axes."""

    position_m: Array
    orientation_xyzw: Array
    velocity_mps: Array
    angular_velocity_radps: Array
    pose_covariance: Array
    twist_covariance: Array
    quality: Quality
    epoch: int
    used_imu: bool
    static: Array
    """For each of the cloud's points, the probability that it is part of the static world."""


class Odometry:
    """`model` is needed for every mode but `doppler`."""

    def __init__(self, rig: Rig, mode: Mode, model: Predictor | None) -> None:
        if model is None and mode != "doppler":
            raise ValueError(f"the mode {mode} needs a model")
        if model and model.spec.snn_only and mode == "fused":
            raise InputError("this model was trained without Doppler: run it with --odometry snn")
        self._rig, self._mode = rig, mode
        self._model = None if mode == "doppler" else model
        self._imu = ImuBuffer(rig.imu)
        self._timeline = Timeline()
        self._epoch = -1
        self._begin_epoch()

    def add_imu(self, samples: ImuSamples) -> None:
        """Give the samples up to a frame's time before that frame."""
        self._imu.add(samples)

    def step(self, cloud: PointCloud) -> Estimate:
        motion, noise = self._motion, self._noise
        duration_s, imu = self._predict(self._timeline.advance(cloud.time_ns))
        noise.bins.learn(cloud)
        noise.turn_rate_radps = math.hypot(*motion.state[RATE])
        frame = DopplerFrame(Scan.of(cloud, noise.bins.max_mps), noise)
        prediction = self._ask_network(frame, imu, duration_s)
        if self._mode == "snn" and prediction:
            quality, static = self._reckon(frame, prediction, imu, duration_s)
        else:
            quality, static = self._correct(frame, prediction, duration_s)
        if not math.isfinite(motion.state.sum() + motion.covariance.trace()):
            self._begin_epoch()
            quality, static = "lost", np.zeros(len(frame.scan))
        return self._estimate(quality, imu is not None, frame.scan.spread_out(static))

    def _begin_epoch(self) -> None:
        self._epoch += 1
        self._motion = MotionFilter(self._rig)
        self._tracker = VelocityTracker(self._motion)
        self._compass = Compass(self._motion)
        self._noise = DopplerNoise()
        self._features = Features(self._model.spec) if self._model else None
        self._network_state: Inputs = {}
        self._orientation_xyzw: Array | None = None
        self._unconfirmed_m: Array = np.zeros(3)
        self._imu_delay_s = 0.0

    def _predict(self, gap_s: float) -> tuple[float, ImuStep | None]:
        """Moves the filter on to the frame. Returns the last step, which the frame completes."""
        gap_s = min(gap_s, _LONGEST_GAP_S)
        steps = math.ceil(gap_s / _LONGEST_STEP_S)
        step_s = gap_s / steps
        for remaining in range(steps - 1, 0, -1):
            self._predict_step(step_s, remaining * step_s)
            self._travel(step_s)
            self._compass.settle()
        return step_s, self._predict_step(step_s, 0.0)

    def _predict_step(self, duration_s: float, before_now_s: float) -> ImuStep | None:
        motion, is_first = self._motion, self._orientation_xyzw is None
        slip_s = min(max(motion.imu_delay_s - self._imu_delay_s, -duration_s / 2), duration_s / 2)
        self._imu_delay_s += slip_s
        end_ns = self._timeline.now_ns - round((before_now_s + self._imu_delay_s) * 1e9)
        imu = self._imu.take(end_ns, duration_s - slip_s)
        if imu:
            motion.level(imu.mean[:3])
        if self._mode == "snn":
            return imu
        if imu:
            motion.propagate(imu, held=self._compass.is_held or is_first)
        else:
            motion.coast(duration_s, is_calm=self._compass.is_held)
            if self._tracker.state != "lost":
                motion.turn(duration_s)
        self._tracker.age(duration_s)
        motion.keep_on_ground(duration_s)
        return imu

    def _ask_network(
        self, frame: DopplerFrame, imu: ImuStep | None, duration_s: float
    ) -> Prediction | None:
        if not self._model or not self._features:
            return None
        prior, mount = self._motion.radar_belief(), self._motion.mount
        observation = self._features.of(frame, prior, imu, mount, duration_s)
        return self._model.predict(observation, self._network_state)

    def _correct(
        self, frame: DopplerFrame, prediction: Prediction | None, duration_s: float
    ) -> tuple[Quality, Array]:
        motion, tracker = self._motion, self._tracker
        motion.note_sensors(has_elevation=frame.scan.has_elevation)
        trust = prediction.trust if prediction and len(frame.scan) else None
        if prediction and len(frame.scan) and tracker.state == "moving":
            variance = prediction.twist_spread**2 * (_NETWORK_ERROR_S / duration_s)
            motion.measure_radar_twist(prediction.twist, variance)
        was_lost = tracker.state == "lost"
        static = tracker.step(frame, trust, duration_s)
        self._travel(duration_s, was_lost=was_lost)
        self._compass.step(frame, static, trust, tracker.is_still, duration_s)
        if tracker.state == "lost":
            return "lost", static
        return "good" if tracker.is_sure and self._is_precise() else "degraded", static

    def _travel(self, duration_s: float, *, was_lost: bool = False) -> None:
        motion, state = self._motion, self._tracker.state
        step_m = motion.travel(duration_s)
        if state == "starting":
            # Kept aside, so that a start costs no distance once it is confirmed.
            self._unconfirmed_m = self._unconfirmed_m * math.exp(-duration_s / _START_MEMORY_S)
            self._unconfirmed_m += step_m
            return
        if state == "lost":
            motion.wander(duration_s)
        elif state == "moving" and not was_lost:
            motion.move(step_m + self._unconfirmed_m, duration_s)
        elif state == "still" and not self._compass.is_held:
            motion.swing(duration_s)
        self._unconfirmed_m = np.zeros(3)

    def _reckon(
        self, frame: DopplerFrame, prediction: Prediction, imu: ImuStep | None, duration_s: float
    ) -> tuple[Quality, Array]:
        """The network alone: its twist is integrated as it is."""
        motion = self._motion
        static = np.zeros(len(frame.scan))
        if not len(frame.scan):
            motion.wander(duration_s)
            return "lost", static
        motion.set_radar_twist(prediction.twist, prediction.twist_spread**2, tilts=imu is not None)
        step_s = 0.0 if self._orientation_xyzw is None else duration_s
        motion.turn(step_s)
        motion.move(motion.travel(step_s), step_s)
        motion.settle()
        if prediction.trust:
            static = prediction.trust.static_odds / (1 + prediction.trust.static_odds)
        return "good" if self._is_precise() else "degraded", static

    def _is_precise(self) -> bool:
        variance = self._motion.covariance.diagonal()
        speed_mps = math.hypot(*self._motion.state[VELOCITY])
        limit_mps = _GOOD_SPEED_MPS + _GOOD_SPEED_SHARE * speed_mps
        # The vertical is left out: a radar with no elevation never knows it, and holds it.
        is_known = variance[VELOCITY][:2].sum() < limit_mps**2
        return bool(is_known and variance[RATE].sum() < _GOOD_RATE_RADPS**2)

    def _estimate(self, quality: Quality, used_imu: bool, static: Array) -> Estimate:
        motion = self._motion
        if quality != "lost" or self._orientation_xyzw is None:
            self._orientation_xyzw = to_quaternion(
                motion.rotation if self._mode == "snn" else self._compass.rotation
            )
        is_held = quality == "lost" or (self._compass.is_held and self._tracker.state == "still")
        twist = np.zeros(6) if is_held else motion.state[TWIST].copy()
        return Estimate(
            motion.state[POSITION].copy(),
            self._orientation_xyzw,
            twist[:3],
            twist[3:],
            motion.covariance[POSE, POSE].copy(),
            motion.covariance[TWIST, TWIST].copy(),
            quality,
            self._epoch,
            used_imu,
            static,
        )

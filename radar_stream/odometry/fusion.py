"""One frame's way through the estimator: predict, ask the network, correct, move, steer."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from radar_drivers.frames import PointCloud
from radar_stream.odometry.checks import SetupCheck
from radar_stream.odometry.compass import Compass
from radar_stream.odometry.doppler import Belief, DopplerFrame, Trust
from radar_stream.odometry.features import Features, Inputs
from radar_stream.odometry.filter import ANY_HEADING_RAD, MotionFilter
from radar_stream.odometry.ground import Ground
from radar_stream.odometry.inertial import ImuBuffer, ImuStep
from radar_stream.odometry.kalman import EYE3, HEADING, POSE, POSITION, RATE, TWIST, VELOCITY
from radar_stream.odometry.model import Prediction, Predictor
from radar_stream.odometry.noise import DopplerNoise
from radar_stream.odometry.scan import Scan
from radar_stream.odometry.timeline import Timeline
from radar_stream.odometry.tracker import VelocityTracker
from radar_stream.odometry.travel import Travel
from radar_stream.odometry.twist import ERROR_LASTS_S, adopt_twist, join_twist
from radar_stream.rig import Rig
from radar_stream.rotations import Array, to_quaternion

Mode = Literal["fused", "snn", "doppler"]
Quality = Literal["good", "degraded", "lost"]

_LONGEST_STEP_S = 0.15
_LONGEST_GAP_S = 30.0
_LONGEST_FRAME_S = 1.0
_GUESS_MPS = 0.3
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
    used_imu: bool
    static: Array
    """For each of the cloud's points, the probability that it is part of the static world."""
    epoch: int = 0
    """Rises when the origin is reset."""


class Fusion:
    """`imu` and `timeline` outlive it, so that a new origin loses no samples."""

    def __init__(
        self, rig: Rig, mode: Mode, model: Predictor | None, imu: ImuBuffer, timeline: Timeline
    ) -> None:
        self.motion = motion = MotionFilter(rig)
        self._mode, self._model, self._imu, self._timeline = mode, model, imu, timeline
        self._tracker, self._compass = VelocityTracker(motion), Compass(motion)
        self._ground, self._travel = Ground(motion), Travel(motion)
        self._check, self._noise = SetupCheck(motion), DopplerNoise()
        self._features = Features(model.spec) if model else None
        self._network_state: Inputs = {}
        self._is_first = True  # the first frame sets the origin, so nothing turns before it
        self._pose: tuple[Array, Array] = np.zeros(3), to_quaternion(EYE3)  # as last published

    def step(self, cloud: PointCloud, imu_ahead_s: float) -> Estimate:
        """`imu_ahead_s` is how far past the cloud's stamp the IMU's samples may be read."""
        gap_s = self._timeline.advance(cloud.time_ns)
        step_s, imu = self._predict(gap_s, imu_ahead_s)
        duration_s = min(gap_s, _LONGEST_FRAME_S)
        self._noise.bins.learn(cloud)
        self._noise.turn_rate_radps = math.hypot(*self.motion.state[RATE])
        frame = self._frame(cloud)
        self._check.step(frame, imu, duration_s)
        prediction = self._ask_network(frame, imu, duration_s)
        is_known = bool(self._model and self._model.spec.suits(gap_s, has_imu=imu is not None))
        if self._mode == "snn" and prediction:
            quality, static = self._reckon(frame, prediction, imu is not None, gap_s, is_known)
        else:
            if prediction and is_known and len(frame.scan) and self._tracker.state == "moving":
                join_twist(self.motion, prediction, duration_s)
            trust = prediction.trust if prediction and len(frame.scan) else None
            quality, static = self._correct(frame, imu, trust, step_s, duration_s)
        estimate = self._estimate(quality, imu is not None, frame.scan.spread_out(static))
        self._is_first = False
        return estimate

    def guess_static(self, cloud: PointCloud) -> Array:
        """For a cloud that is not taken in yet."""
        frame, belief = self._frame(cloud), self.motion.radar_belief()
        vague = Belief(belief.velocity_mps, belief.covariance + EYE3 * _GUESS_MPS**2)
        return frame.scan.spread_out(frame.fit(vague).static)

    def _frame(self, cloud: PointCloud) -> DopplerFrame:
        return DopplerFrame(Scan.of(cloud, self._noise.bins.max_mps), self._noise)

    def _predict(self, gap_s: float, imu_ahead_s: float) -> tuple[float, ImuStep | None]:
        """Moves the filter on to the frame. Returns the last step, which the frame completes."""
        if self._mode == "snn":
            return gap_s, self._read_imu(min(gap_s, _LONGEST_FRAME_S), 0.0, imu_ahead_s)
        if gap_s > _LONGEST_GAP_S:
            self._skip(gap_s)
            gap_s = _LONGEST_STEP_S
        steps = math.ceil(gap_s / _LONGEST_STEP_S)
        step_s = gap_s / steps
        for remaining in range(steps - 1, 0, -1):
            self._advance(step_s, imu := self._read_imu(step_s, remaining * step_s, imu_ahead_s))
            self._compass.feel(imu, is_still=self._tracker.is_still)
            state, unseen_s = self._tracker.state, gap_s - remaining * step_s
            self._travel.step(state, step_s, is_held=self._compass.is_held, unseen_s=unseen_s)
            self._compass.settle()
        self._advance(step_s, imu := self._read_imu(step_s, 0.0, imu_ahead_s))
        return step_s, imu

    def _skip(self, gap_s: float) -> None:
        """Costs the same for a minute as for a month."""
        self._compass.release()
        self.motion.skip(gap_s)
        self._tracker.lose()
        self._travel.miss(gap_s, turns=True)

    def _read_imu(self, duration_s: float, before_now_s: float, ahead_s: float) -> ImuStep | None:
        motion = self.motion
        slip_s = min(motion.clock_offset_s, ahead_s) - motion.imu_shift_s
        slip_s = min(max(slip_s, -duration_s / 2), duration_s / 2)
        motion.imu_shift_s += slip_s
        end_ns = self._timeline.now_ns + round((motion.imu_shift_s - before_now_s) * 1e9)
        if imu := self._imu.take(end_ns, duration_s + slip_s):
            motion.level(imu.mean[:3])
        return imu

    def _advance(self, duration_s: float, imu: ImuStep | None) -> None:
        motion, is_lost = self.motion, self._tracker.state == "lost"
        if imu:
            motion.propagate(imu, held=self._compass.is_held or self._is_first)
            if is_lost:
                motion.lean_on_gravity(imu.mean[:3], duration_s)
        else:
            motion.coast(duration_s, is_calm=self._compass.is_held)
            if not is_lost:
                motion.turn(duration_s)
        if is_lost:
            self._compass.forget()
        self._tracker.age(duration_s)
        self._ground.constrain(duration_s)

    def _ask_network(
        self, frame: DopplerFrame, imu: ImuStep | None, duration_s: float
    ) -> Prediction | None:
        if not self._model or not self._features:
            return None
        prior, mount = self.motion.radar_belief(), self.motion.mount
        observation = self._features.of(frame, prior, imu, mount, duration_s)
        return self._model.predict(observation, self._network_state)

    def _correct(
        self,
        frame: DopplerFrame,
        imu: ImuStep | None,
        trust: Trust | None,
        step_s: float,
        duration_s: float,
    ) -> tuple[Quality, Array]:
        tracker, compass = self._tracker, self._compass
        self.motion.note_sensors(has_elevation=frame.scan.has_elevation)
        static = tracker.step(frame, trust, duration_s)
        if tracker.overturned_mps:
            self._travel.doubt(tracker.overturned_mps)
            compass.forget()
        self._travel.step(tracker.state, step_s, is_held=compass.is_held)
        compass.feel(imu, is_still=tracker.is_still)
        compass.step(frame, static, trust, tracker.is_still, duration_s)
        if tracker.state == "lost":
            return "lost", static
        is_good = not self._check.is_suspect() and tracker.is_sure and self._is_precise()
        return "good" if is_good else "degraded", static

    def _reckon(
        self, frame: DopplerFrame, found: Prediction, has_imu: bool, gap_s: float, is_known: bool
    ) -> tuple[Quality, Array]:
        """The network alone: its twist is integrated as it is."""
        motion, static = self.motion, np.zeros(len(frame.scan))
        if not len(frame.scan) or gap_s > _LONGEST_FRAME_S:
            self._travel.step("lost", gap_s)
            return "lost", static
        # Errors that last add up faster than those of single frames would.
        adopt_twist(motion, found, has_imu, variance_factor=ERROR_LASTS_S / gap_s)
        if not self._is_first:
            motion.turn(gap_s)
        self._travel.step("moving", gap_s)
        motion.settle()
        adopt_twist(motion, found, has_imu, variance_factor=1.0)
        if found.trust:
            static = found.trust.static_odds / (1 + found.trust.static_odds)
        return "good" if is_known and has_imu and self._is_precise() else "degraded", static

    def _is_precise(self) -> bool:
        variance = self.motion.covariance.diagonal()
        speed_mps = math.hypot(*self.motion.state[VELOCITY])
        limit_mps = _GOOD_SPEED_MPS + _GOOD_SPEED_SHARE * speed_mps
        # The vertical is left out: a radar with no elevation never knows it, and holds it.
        is_known = variance[VELOCITY][:2].sum() < limit_mps**2
        return bool(is_known and variance[RATE].sum() < _GOOD_RATE_RADPS**2)

    def _estimate(self, quality: Quality, used_imu: bool, static: Array) -> Estimate:
        motion = self.motion
        if quality != "lost" or self._is_first:
            rotation = motion.rotation if self._mode == "snn" else self._compass.rotation
            self._pose = self._travel.position_m, to_quaternion(rotation)
        is_held = quality == "lost" or (self._compass.is_held and self._tracker.state == "still")
        twist = np.zeros(6) if is_held else motion.state[TWIST].copy()
        twist_covariance = motion.covariance[TWIST, TWIST].copy()
        twist_covariance[:3, :3] += self._tracker.doubt()
        if self._tracker.is_still:
            # A creep within the zero bin of Doppler looks just the same.
            twist_covariance[:3, :3] += EYE3 * self._noise.floor_mps**2
        pose_covariance = motion.covariance[POSE, POSE].copy()
        pose_covariance[POSITION, POSITION] += motion.owed_m[:, None] * motion.owed_m
        if doubted_s := self._timeline.doubted_s:
            # The next stamp will tell whether that much time has really passed.
            quality = "degraded" if quality == "good" else quality
            pose_covariance[POSITION, POSITION] += EYE3 * self._travel.reach_m(doubted_s) ** 2
            pose_covariance[HEADING, HEADING] += ANY_HEADING_RAD**2
            twist_covariance[:3, :3] += EYE3 * self._travel.reach_m(1.0) ** 2
        return Estimate(
            *self._pose,
            twist[:3],
            twist[3:],
            pose_covariance,
            twist_covariance,
            quality,
            used_imu,
            static,
        )

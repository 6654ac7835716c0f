"""Decides which points to believe: the lock on the static world, and its gain and loss.

States, all of whose transitions are here:

- `lost`: no velocity is known. One that enough points agree on gives a lock.
- `moving`: the fit near the filter's prediction is believed.
- `still`: the radar stays put, as long as what stood still is still there.
- `starting`: that has thinned out. The filter follows the fit, which is believed once it has
  explained the frames clearly better than a standstill.

A lock earns credit while nothing explains the frames better, and spends it while a rival velocity
does. With none left it gives way. So a passing lorry is sat out, and a wrong lock does not last.
"""

import math
from typing import Literal

import numpy as np

from radar_stream.odometry.calibration import Calibration
from radar_stream.odometry.doppler import DopplerFrame, Fit, Trust
from radar_stream.odometry.filter import MotionFilter
from radar_stream.odometry.kalman import EYE3, VELOCITY
from radar_stream.odometry.strain import Strain
from radar_stream.rotations import Array

State = Literal["lost", "moving", "still", "starting"]

# In votes. Two points agree with some velocity whatever they are.
_LOCK_SUPPORT = 2.6
_SURE_SUPPORT = 1.3
_KEEP_SUPPORT = 0.7
_DOUBT_BELOW_SHARE, _DOUBT_BELOW_FAR_SHARE = 0.6, 0.5
_SAME_MPS, _SAME_SHARE = 0.2, 0.1

# In log-likelihood.
_SEARCH_PENALTY = 4.0  # what a search finds in any frame, by chance
_FIT_PENALTY = 0.7  # the same for a fit near the prediction
_START_EVIDENCE = 10.0

_CREDIT_S, _CREDIT_WHEN_SURE_S = 0.6, 2.0
_BACKED_SHARE = 0.25
_BACKGROUND_SAY, _FAR_FACTOR = 0.5, 1.5
_RIVAL_CHANCE = 0.25
_BLIND_S, _BLIND_WITH_IMU_S = 1.5, 6.0
_UNSURE_S = 0.5
_STILL_MPS = 0.03
_STILL_KEPT_SHARE = 0.7
_STILL_MEMORY_S = 3.0
_PLAIN_START_MPS = 0.5  # an IMU that has felt this much needs no points to agree
_CLEAR_FLOORS = 6  # at lower speeds, much of the world is in the zero bin anyway
_CROWD_MPS = 2.5

_ZERO = np.zeros(3)


class VelocityTracker:
    def __init__(self, motion: MotionFilter) -> None:
        self.state: State = "lost"
        self.overturned_mps = 0.0
        """How wrong the velocity was that the last frame replaced, if it replaced one."""
        self._motion, self._calibration = motion, Calibration(motion)
        self._strain = Strain()
        self._blind_s = 0.0  # since any point agreed
        self._unsure_s = 0.0  # since more than one object did, with no rival ahead
        self._lasting_error: Array = EYE3 * _STILL_MPS**2
        self._credit_s = 0.0
        self._rival_mps: Array | None = None
        self._found_mps: Array | None = None  # by the last frame's search, ahead or not
        self._still_s = self._still_votes = self._start_evidence = 0.0

    @property
    def is_sure(self) -> bool:
        return self._unsure_s < _UNSURE_S and self._credit_s > 0 and not self._strain.is_high

    def doubt(self) -> Array:
        """What the filter's covariance of the velocity leaves out: the lock may be wrong."""
        motion, doubt = self._motion, EYE3 * self._strain.error_mps**2
        if self._rival_mps is not None and not self.is_sure:
            apart_mps = motion.mount @ self._rival_mps - motion.radar_velocity_mps()
            doubt += _RIVAL_CHANCE * np.outer(apart_mps, apart_mps)
        return doubt

    @property
    def is_still(self) -> bool:
        return self.state in ("still", "starting")

    def age(self, duration_s: float) -> None:
        """Lets time pass. The lock is lost once no point has agreed with it for too long."""
        self._blind_s += duration_s
        self._unsure_s += duration_s
        self._strain.age(duration_s)
        self._calibration.age(duration_s, is_at_rest=self.is_still and self._credit_s > 0)
        self._motion.drift_doppler_bias(self._lasting_error, duration_s)
        is_blind = self._blind_s > (_BLIND_WITH_IMU_S if self._motion.has_imu else _BLIND_S)
        if is_blind or self.state == "lost":
            self.lose()
        elif self._blind_s > _UNSURE_S and self._motion.has_imu and self.is_still:
            speed_mps = math.hypot(*self._motion.radar_velocity_mps())
            self.state = "moving" if speed_mps > _PLAIN_START_MPS else self.state

    def lose(self) -> None:
        self.state = "lost"
        self._motion.forget_velocity()

    def step(self, frame: DopplerFrame, trust: Trust | None, duration_s: float) -> Array:
        """Corrects the filter by a frame. Returns each point's probability of being static."""
        self.overturned_mps = 0.0
        if not len(frame.scan):
            return np.zeros(0)
        background = frame.noise.background
        background.age(duration_s)
        if frame.zero_votes > _SURE_SUPPORT:
            background.note(frame.scan, frame.is_zero * frame.is_world)
        if self.state == "lost":
            return self._acquire(frame)
        if self.state == "moving":
            return self._follow(frame, trust, duration_s)
        return self._wait(frame, trust, duration_s)

    def _acquire(self, frame: DopplerFrame) -> Array:
        self._credit_s, self._rival_mps = 0.0, None
        self._unsure_s = 0.0 if frame.zero_weight @ frame.is_world > _SURE_SUPPORT else _UNSURE_S
        fit = frame.search(self._motion.radar_belief())
        if self._advantage(frame, fit, _ZERO) > 0:
            return self._restart(frame, fit).static
        if frame.zero_votes > _KEEP_SUPPORT:
            self._stop(frame)
            return self._stay(frame)
        return np.zeros(len(frame.scan))

    def _follow(self, frame: DopplerFrame, trust: Trust | None, duration_s: float) -> Array:
        fit = self._track(frame, trust, duration_s)
        speed_mps = math.hypot(*fit.velocity_mps[: 3 if frame.scan.has_elevation else 2])
        is_slow = speed_mps < max(_STILL_MPS, frame.noise.floor_mps / 2)
        if is_slow and frame.zero_votes > max(_KEEP_SUPPORT, 0.5 * fit.support):
            self._stop(frame)
        elif self._follows_crowd(frame, speed_mps):
            frame.noise.own_echoes.forget()
            self._motion.restart_velocity(_ZERO)
            self._stop(frame)
        elif frame.is_broad(fit):
            frame.noise.background.note(frame.scan, fit.static)
            frame.learn(fit, duration_s)
            if self._rival_mps is None:
                self._unsure_s = 0.0
        return fit.static

    def _wait(self, frame: DopplerFrame, trust: Trust | None, duration_s: float) -> Array:
        # People who walk by add points, but the radar's own movement takes the still ones away.
        is_kept = frame.zero_votes > _STILL_KEPT_SHARE * self._still_votes
        if not self._start_evidence:
            self._still_s = min(self._still_s + duration_s, _STILL_MEMORY_S)
            share = duration_s / (self._still_s + duration_s)
            self._still_votes += (frame.zero_votes - self._still_votes) * share
        if frame.zero_votes > _KEEP_SUPPORT:
            self._blind_s = 0.0
        if frame.zero_weight @ frame.is_world > _SURE_SUPPORT:
            self._unsure_s = 0.0
        if not self._is_felt() and (is_kept or self._is_passer_by(frame)):
            self.state, self._start_evidence = "still", 0.0
            static = frame.is_zero.astype(np.float64)
            rival = self._rival(frame, _ZERO, static, frame.zero_votes, duration_s)
            return self._restart(frame, rival).static if rival else self._stay(frame)

        self.state = "starting"
        fit = self._track(frame, trust, duration_s)
        lead = frame.lead(fit.velocity_mps, _ZERO) if frame.is_broad(fit) else 0.0
        self._start_evidence = max(0.0, self._start_evidence + lead - _FIT_PENALTY)
        is_plain = self._motion.has_imu and math.hypot(*fit.velocity_mps) > _PLAIN_START_MPS
        if self._start_evidence > _START_EVIDENCE or is_plain:
            self.state = "moving"
        return fit.static

    def _is_passer_by(self, frame: DopplerFrame) -> bool:
        """Something still is left, the IMU has felt nothing, and only one object moves."""
        if not self._motion.has_imu or frame.zero_votes < _KEEP_SUPPORT:
            return False
        return not frame.is_broad(frame.search(self._motion.radar_belief(free=True)))

    def _is_felt(self) -> bool:
        """An IMU feels a start sooner than coarse Doppler bins show it."""
        motion = self._motion
        limit = _STILL_MPS**2 + 3 * motion.covariance.diagonal()[VELOCITY]
        return motion.has_imu and bool((motion.radar_velocity_mps() ** 2 > limit).any())

    def _track(self, frame: DopplerFrame, trust: Trust | None, duration_s: float) -> Fit:
        fit = frame.fit(self._motion.radar_belief(), trust=trust)
        rival = self._rival(frame, fit.velocity_mps, fit.static, fit.support, duration_s)
        return self._restart(frame, rival) if rival else self._accept(frame, fit)

    def _rival(
        self,
        frame: DopplerFrame,
        velocity_mps: Array,
        static: Array,
        support: float,
        duration_s: float,
    ) -> Fit | None:
        """The best velocity of all, once it has used up the credit of `velocity_mps`.

        A network's trust leans on the prediction, so it has no say in whether that is wrong.
        """
        votes, earlier_mps = float(frame.scan.weight @ frame.is_world), self._rival_mps
        self._rival_mps = None
        is_doubtful = support < _DOUBT_BELOW_SHARE * votes and votes > _LOCK_SUPPORT
        is_doubtful |= (
            votes - support > _LOCK_SUPPORT and frame.far_share(static) < _DOUBT_BELOW_FAR_SHARE
        )
        rival, advantage = self._best_rival(
            frame, velocity_mps, 1 - static if is_doubtful else None
        )
        if rival and advantage > 0:
            self._rival_mps = rival.velocity_mps
            apart_mps = math.dist(rival.velocity_mps, velocity_mps)
            if earlier_mps is None or math.dist(rival.velocity_mps, earlier_mps) < apart_mps / 2:
                is_backed = self._is_backed(frame, static, support)
                self._credit_s -= duration_s * (_BACKED_SHARE if is_backed else 1)
            return rival if self._credit_s < -1.5 * duration_s else None
        if rival:
            support *= min(-advantage / _SEARCH_PENALTY, 1) / 2
        is_sure = (self._motion.has_imu and not self._strain.is_high) or self.state == "still"
        self._credit_s += duration_s * min(support / _LOCK_SUPPORT, 1)
        self._credit_s = min(self._credit_s, _CREDIT_WHEN_SURE_S if is_sure else _CREDIT_S)
        return None

    def _is_backed(self, frame: DopplerFrame, static: Array, support: float) -> bool:
        """With an IMU, a lock that the background bears out is hardly ever the wrong one."""
        if not self._motion.has_imu or self._credit_s <= 0 or self._strain.is_high:
            return False
        behind = float((static * frame.scan.weight) @ (frame.say > _BACKGROUND_SAY))
        # Among many points a few agree with any velocity, but those lie no further than the rest.
        share = support / float(frame.scan.weight @ frame.is_world)
        are_far = frame.far_share(static) > _FAR_FACTOR * share
        return min(support, behind) > (_SURE_SUPPORT if are_far else _LOCK_SUPPORT)

    def _best_rival(
        self, frame: DopplerFrame, velocity_mps: Array, unexplained: Array | None
    ) -> tuple[Fit | None, float]:
        """A standstill is cheap to try. A search is made only when many points disagree."""
        earlier_mps, self._found_mps = self._found_mps, None
        is_clear = math.hypot(*velocity_mps) > _CLEAR_FLOORS * frame.noise.floor_mps
        if self.state == "moving" and is_clear and frame.zero_votes > _LOCK_SUPPORT:
            lead = -frame.lead_over_standstill(velocity_mps)
            if lead > 0:
                return frame.fit(self._motion.radar_belief(free=True), _ZERO), lead
        if unexplained is None:
            return None, 0.0
        fit = frame.search(self._motion.radar_belief(free=True), unexplained)
        self._found_mps = found_mps = fit.velocity_mps
        same_mps = _SAME_MPS + _SAME_SHARE * math.dist(found_mps, velocity_mps)
        if earlier_mps is not None and math.dist(found_mps, earlier_mps) < same_mps:
            frame.noise.background.note(frame.scan, fit.static)  # chance does not repeat itself
        return fit, self._advantage(frame, fit, velocity_mps)

    def _advantage(self, frame: DopplerFrame, found: Fit, velocity_mps: Array) -> float:
        """Positive where what a search found is the better explanation of this frame."""
        if found.support < _LOCK_SUPPORT or not frame.is_broad(found):
            return -_SEARCH_PENALTY
        if self.state == "moving" and math.hypot(*velocity_mps) > frame.noise.floor_mps:
            return frame.lead(found.velocity_mps, velocity_mps) - _SEARCH_PENALTY
        return frame.lead_over_standstill(found.velocity_mps) - _SEARCH_PENALTY

    def _follows_crowd(self, frame: DopplerFrame, speed_mps: float) -> bool:
        could_be = not self._motion.has_imu and speed_mps < _CROWD_MPS and frame.is_zero.sum() > 3
        return bool(could_be) and frame.noise.own_echoes.are_the_world()

    def _restart(self, frame: DopplerFrame, found: Fit) -> Fit:
        if self.state != "lost":
            self._calibration.take_back()
            self._motion.note_sensors(has_elevation=frame.scan.has_elevation)
            self.overturned_mps = math.dist(found.velocity_mps, self._motion.radar_jacobian()[0])
        self.state, self._rival_mps = "moving", None
        self._credit_s = self._unsure_s = 0.0
        self._motion.restart_velocity(found.velocity_mps)
        return self._accept(frame, frame.fit(self._motion.radar_belief(), found.velocity_mps))

    def _stop(self, frame: DopplerFrame) -> None:
        self.state, self._still_votes = "still", frame.zero_votes
        self._still_s = self._start_evidence = self._blind_s = 0.0

    def _stay(self, frame: DopplerFrame) -> Array:
        information = EYE3 * (min(frame.zero_votes, 4) / frame.noise.floor_mps**2)
        self._lasting_error = EYE3 * (frame.noise.floor_mps / 4) ** 2
        velocity_mps, jacobian = self._motion.radar_jacobian()
        self._motion.update(jacobian, information, -information @ velocity_mps)
        return frame.is_zero.astype(np.float64)

    def _accept(self, frame: DopplerFrame, fit: Fit) -> Fit:
        if fit.support > _KEEP_SUPPORT:
            self._blind_s = 0.0
        motion = self._motion
        before_mps = motion.state[VELOCITY].copy()
        before = motion.covariance[VELOCITY, VELOCITY].trace()
        motion.update(motion.radar_jacobian()[1], fit.information, fit.pull)
        if motion.has_imu:
            learnt = before - motion.covariance[VELOCITY, VELOCITY].trace()
            self._strain.add(motion.state[VELOCITY] - before_mps, learnt)
        self._lasting_error = frame.lasting_error(fit)
        return fit

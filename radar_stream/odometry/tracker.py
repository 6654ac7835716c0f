"""Decides which points to believe: the lock on the static world, and its gain and loss.

States, all of whose transitions are here:

- `lost`: no velocity is known. One that enough points agree on gives a lock.
- `moving`: the fit near the filter's prediction is believed, until a rival velocity explains the
  frames better for long enough, or no point has agreed for too long.
- `still`: the radar stays put. Once what stood still thins out, the fit runs on trial, and is
  believed when it has explained the frames clearly better than a standstill.
"""

import math
from typing import Literal

import numpy as np

from radar_stream.odometry.doppler import DopplerFrame, Fit, Trust
from radar_stream.odometry.filter import MotionFilter
from radar_stream.rotations import Array

_LOCK_SUPPORT = 2.6  # votes; two points agree with some velocity whatever they are
_KEEP_SUPPORT = 0.7
_DOUBT_BELOW_SHARE = 0.6
_SEARCH_PENALTY = 4.0  # log-likelihood that a search finds in any frame, by chance
_FIT_PENALTY = 0.7  # the same for a fit near the prediction
_LEAVE_EVIDENCE = 10.0
_RIVAL_S, _RIVAL_WITH_IMU_S = 0.6, 2.0
_BLIND_S, _BLIND_WITH_IMU_S = 1.5, 6.0
_STILL_MPS = 0.03
_STILL_KEPT_SHARE = 0.7
_STILL_MEMORY_S = 3.0
_SHARED_NOISE_MPS = 0.01
_SHARED_NOISE_SHARE = 0.005
_ZERO, _IDENTITY = np.zeros(3), np.eye(3)


class VelocityTracker:
    def __init__(self, motion: MotionFilter) -> None:
        self.state: Literal["lost", "moving", "still"] = "lost"
        self.on_trial = False
        """Still so far, but the filter follows what may be the start of a movement."""
        self.blind_s = 0.0
        """How long no point has agreed with the velocity."""
        self.rival_s = 0.0
        """How long another velocity has explained the frames better."""
        self._motion = motion
        self._locked_s = 0.0
        self._rival_mps: Array = _ZERO
        self._still_votes = 0.0
        self._evidence = 0.0

    def step(self, frame: DopplerFrame, trust: Trust | None, duration_s: float) -> Array:
        """Corrects the filter by a frame. Returns each point's probability of being static."""
        self.blind_s += duration_s
        self._locked_s += duration_s
        if not len(frame.scan):
            static = np.zeros(0)
        elif self.state == "moving":
            static = self._follow(frame, trust, duration_s)
        elif self.state == "still":
            static = self._wait(frame, trust, duration_s)
        else:
            static = self._acquire(frame)
        if self.blind_s > (_BLIND_WITH_IMU_S if self._motion.has_imu else _BLIND_S):
            self.lose()
        return static

    def lose(self) -> None:
        self.state, self.on_trial = "lost", False
        self._motion.forget_velocity()

    def _acquire(self, frame: DopplerFrame) -> Array:
        fit = frame.search(self._motion.radar_belief())
        self._locked_s = 0.0
        lead = frame.lead(fit.velocity_mps, _ZERO) - _SEARCH_PENALTY
        if frame.zero_votes > _KEEP_SUPPORT and lead < _LEAVE_EVIDENCE:
            self._stop(frame)
            return self._stay(frame)
        if fit.support > _LOCK_SUPPORT:
            return self._restart(frame, fit).static
        return np.zeros(len(frame.scan))

    def _follow(self, frame: DopplerFrame, trust: Trust | None, duration_s: float) -> Array:
        fit = self._track(frame, trust, duration_s)
        is_slow = math.hypot(*fit.velocity_mps) < max(_STILL_MPS, frame.noise.floor_mps / 2)
        if is_slow and frame.zero_votes > max(_KEEP_SUPPORT, 0.7 * fit.support):
            self._stop(frame)
        else:
            frame.learn_noise(fit)
        return fit.static

    def _wait(self, frame: DopplerFrame, trust: Trust | None, duration_s: float) -> Array:
        kept = frame.zero_votes > _STILL_KEPT_SHARE * self._still_votes and self._locked_s > 0.5
        if not self._evidence:
            share = min(duration_s / min(self._locked_s, _STILL_MEMORY_S), 1)
            self._still_votes += (frame.zero_votes - self._still_votes) * share
        # People who walk by add points, but the radar's own movement takes the still ones away.
        # An IMU feels a start sooner than coarse Doppler bins show it.
        felt = self._motion.has_imu and self._motion.radar_speed_mps() > _STILL_MPS
        if kept and not felt:
            return self._stay(frame)
        self.on_trial = True
        fit = self._track(frame, trust, duration_s)
        lead = frame.lead(fit.velocity_mps, _ZERO) - _FIT_PENALTY
        self._evidence = max(0.0, self._evidence + lead)
        if self._evidence > _LEAVE_EVIDENCE:
            self.state, self.on_trial = "moving", False
        return fit.static

    def _track(self, frame: DopplerFrame, trust: Trust | None, duration_s: float) -> Fit:
        fit = frame.fit(self._motion.radar_belief(), trust=trust)
        rival = self._rival(frame, fit, duration_s)
        # A young lock has no history to speak for it.
        patience_s = _RIVAL_WITH_IMU_S if self._motion.has_imu else _RIVAL_S
        if rival and self.rival_s > min(patience_s, self._locked_s / 2):
            return self._restart(frame, rival)
        return self._accept(fit)

    def _rival(self, frame: DopplerFrame, fit: Fit, duration_s: float) -> Fit | None:
        """The best velocity of all, where it explains the frame better than `fit` does.

        A network's trust leans on the prediction, so it has no say in whether that is wrong.
        """
        votes = frame.scan.weight.sum()
        if fit.support < _DOUBT_BELOW_SHARE * votes and votes > _LOCK_SUPPORT:
            rival = frame.search(self._motion.radar_belief(free=True))
            lead = frame.lead(rival.velocity_mps, fit.velocity_mps)
            if rival.support > _LOCK_SUPPORT and lead > _SEARCH_PENALTY:
                apart_mps = math.dist(rival.velocity_mps, fit.velocity_mps)
                is_steady = math.dist(rival.velocity_mps, self._rival_mps) < apart_mps
                self.rival_s = self.rival_s + duration_s if is_steady else duration_s
                self._rival_mps = rival.velocity_mps
                return rival
        self.rival_s = max(0.0, self.rival_s - duration_s * min(fit.support / _LOCK_SUPPORT, 1))
        return None

    def _restart(self, frame: DopplerFrame, found: Fit) -> Fit:
        self.state, self.on_trial, self.rival_s = "moving", False, 0.0
        self._motion.restart_velocity(found.velocity_mps)
        return self._accept(frame.fit(self._motion.radar_belief(), found.velocity_mps))

    def _stop(self, frame: DopplerFrame) -> None:
        self.state, self._still_votes, self._evidence = "still", frame.zero_votes, 0.0

    def _stay(self, frame: DopplerFrame) -> Array:
        self.on_trial = False
        self._evidence = self.blind_s = self.rival_s = 0.0
        information = _IDENTITY * (min(frame.zero_votes, 4) / frame.noise.floor_mps**2)
        velocity_mps, jacobian = self._motion.radar_jacobian()
        self._motion.update(jacobian, information, -information @ velocity_mps)
        return frame.is_zero.astype(np.float64)

    def _accept(self, fit: Fit) -> Fit:
        if fit.support > _KEEP_SUPPORT:
            self.blind_s = 0.0
        _, jacobian = self._motion.radar_jacobian()
        shared_mps = _SHARED_NOISE_MPS + _SHARED_NOISE_SHARE * math.hypot(*fit.velocity_mps)
        self._motion.update(jacobian, fit.information, fit.pull, shared_mps**2)
        return fit

"""A person's movements over time, as a sum of smooth moves, with the strokes among them."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from radar_stream.rotations import Array
from radar_stream.simulation.gestures.body import POSE, Person, finger_direction

Pose = Mapping[str, float]

PEAK_OVER_MEAN_SPEED = 1.875  # of a minimum-jerk move
_BLINK_S = 0.04


@dataclass(frozen=True, slots=True)
class TrueStroke:
    """A movement in one of the gestures' directions."""

    name: str
    start_s: float
    end_s: float
    range_m: float
    is_return: bool = False
    is_brisk: bool = True


@dataclass(frozen=True, slots=True)
class Move:
    """Minimum jerk, as real reaching is, with its peak early (`skew` under 1) or late."""

    start_s: float
    duration_s: float
    change: Array
    bow: Array
    """How far the middle of the path lies off the straight line."""
    skew: float = 1.0

    def offsets(self, time_s: Array) -> Array:
        u = np.clip((time_s - self.start_s) / self.duration_s, 0, 1) ** self.skew
        done = (u**3 * (10 - 15 * u + 6 * u**2))[:, None]
        return np.asarray(done * self.change + 4 * done * (1 - done) * self.bow)

    def time_at_s(self, share: float) -> float:
        return self.start_s + self.duration_s * math.pow(share, 1 / self.skew)


class Script:
    """Written forwards: `now_s` is where the writing has got to, and `pose` the pose by then."""

    def __init__(self, rng: Generator, person: Person) -> None:
        self.rng = rng
        self.person = person
        self.now_s = 0.0
        self.pose = dict.fromkeys(POSE, 0.0) | {"x": person.distance_m + 0.2, "z": -0.4}
        self.strokes: list[TrueStroke] = []
        self._first_pose = _vector(self.pose)
        self._moves: list[Move] = []

    def wait(self, duration_s: float) -> None:
        self.now_s += duration_s

    def move(self, duration_s: float, to: Pose, bow: Pose | None = None) -> Move:
        move = self.overlay(self.now_s, duration_s, to, bow)
        self.wait(duration_s)
        return move

    def overlay(self, start_s: float, duration_s: float, to: Pose, bow: Pose | None = None) -> Move:
        """A move that runs alongside others, and takes no time of its own."""
        change = _vector({name: value - self.pose[name] for name, value in to.items()})
        skew = self.rng.lognormal(0, 0.16)
        self._moves.append(Move(start_s, duration_s, change, _vector(bow or {}), skew))
        self.pose.update(to)
        return self._moves[-1]

    def set_in_view(self, in_view: bool, at_s: float | None = None) -> None:
        self.overlay(self.now_s if at_s is None else at_s, _BLINK_S, {"in_view": float(in_view)})

    def place_unseen(self, pose: Pose) -> None:
        """The arm goes out of view, and is found at `pose` when it is next in view."""
        self.set_in_view(False)
        self.wait(2 * _BLINK_S)
        self.move(_BLINK_S, pose)
        self.wait(2 * _BLINK_S)

    def hand_at(self, centre_m: Array, yaw: float, pitch: float, **rest: float) -> dict[str, float]:
        """The pose that puts the middle of the hand at `centre_m`."""
        x, y, z = centre_m - self.person.hand_m / 2 * finger_direction(yaw, pitch)
        return {"x": x, "y": y, "z": z, "yaw": yaw, "pitch": pitch, **rest}

    def centre_m(self, pose: Pose | None = None) -> Array:
        return self._centres_m(_vector({**self.pose, **(pose or {})}))

    def duration_s(self, to: Pose, peak_mps: float) -> float:
        distance_m = float(np.linalg.norm(self.centre_m(to) - self.centre_m()))
        return max(PEAK_OVER_MEAN_SPEED * distance_m / peak_mps, 0.2)

    def nearest_m(self, move: Move) -> float:
        """How near the hand comes in `move`, which must be the latest."""
        time_s = move.start_s + move.duration_s * np.linspace(0, 1, 15)
        poses = _vector(self.pose) - move.change + move.offsets(time_s)
        return float(np.linalg.norm(self._centres_m(poses), axis=1).min())

    def poses(self, time_s: Array) -> Array:
        """A row of `POSE` for each of the rising times."""
        poses = np.tile(self._first_pose, (len(time_s), 1))
        for move in self._moves:
            first, last = np.searchsorted(time_s, [move.start_s, move.start_s + move.duration_s])
            poses[first:last] += move.offsets(time_s[first:last])
            poses[last:] += move.change
        return poses

    def _centres_m(self, poses: Array) -> Array:
        forward = finger_direction(poses[..., 3], poses[..., 4])
        return poses[..., :3] + self.person.hand_m / 2 * forward


def _vector(pose: Pose) -> Array:
    return np.array([pose.get(name, 0.0) for name in POSE])

"""A hand, an arm and a body as point scatterers.

The radar is at the origin with x forward, y left and z up. The person faces it, so their own
left is -y.
"""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from radar_stream.rotations import Array
from radar_stream.simulation.chance import log_uniform, wander

POSE = ("x", "y", "z", "yaw", "pitch", "roll", "curl", "in_view", "lean_x", "lean_y")
"""The wrist's place, the hand's attitude and closure, and how far the trunk has moved.

At zero attitude the fingers point along -x and the palm faces down. `in_view` is 0 while the
arm is hidden, as by a desk.
"""

_PALM, _FINGERS, _FOREARM, _UPPER_ARM, _TRUNK = 6, 8, 6, 3, 9
HAND_SCATTERERS = _PALM + _FINGERS
_BONE_M = 0.29


@dataclass(frozen=True, kw_only=True)
class Person:
    distance_m: float = 0.3
    """Where they like to gesture."""
    trunk_m: tuple[float, float, float] = (0.75, 0.0, -0.1)
    side: int = 1
    """1 for the right hand, -1 for the left."""
    hand_m: float = 0.18
    hand_echo: float = 16.0
    """In ADC codes at 25 cm and the usual gain, as the others are."""
    arm_echo: float = 8.0
    trunk_echo: float = 60.0
    palm_flash: float = 2.0
    """How much more a palm returns when it faces the radar."""
    tremor_m: float = 0.001
    pace: float = 1.0


@dataclass(frozen=True, slots=True)
class Scatterers:
    """By frame and scatterer."""

    position_m: Array
    echo: Array

    def __add__(self, other: "Scatterers") -> "Scatterers":
        return Scatterers(
            np.hstack([self.position_m, other.position_m]), np.hstack([self.echo, other.echo])
        )


def random_person(rng: Generator) -> Person:
    distance_m = float(np.clip(0.31 * rng.lognormal(0, 0.38), 0.15, 0.8))
    hand_echo = 15 * rng.lognormal(0, 0.35)
    return Person(
        distance_m=distance_m,
        trunk_m=(distance_m + rng.uniform(0.3, 0.6), rng.normal(0, 0.12), rng.uniform(-0.25, 0.1)),
        side=1 if rng.random() < 0.7 else -1,
        hand_m=rng.uniform(0.14, 0.21),
        hand_echo=hand_echo,
        arm_echo=hand_echo * log_uniform(rng, 0.15, 1.1),
        trunk_echo=log_uniform(rng, 15, 260),
        palm_flash=rng.uniform(0.8, 3.0),
        tremor_m=log_uniform(rng, 0.0003, 0.005),
        pace=rng.lognormal(0, 0.15),
    )


def finger_direction(yaw: Array | float, pitch: Array | float) -> Array:
    return np.stack([-np.cos(pitch) * np.cos(yaw), np.cos(pitch) * np.sin(yaw), np.sin(pitch)], -1)


def pose_body(rng: Generator, person: Person, poses: Array, frame_period_s: float) -> Scatterers:
    """`poses` has a row of `POSE` per frame. The hand's scatterers come first."""
    count = len(poses)
    wrist = poses[:, :3] + person.tremor_m * _sway(rng, count, 0.09 / frame_period_s)
    trunk = person.trunk_m + np.pad(poses[:, 8:], ((0, 0), (0, 1)))
    trunk += log_uniform(rng, 0.001, 0.012) * _sway(rng, count, 0.4 / frame_period_s)
    shoulder = trunk + np.array([0, 0.18 * person.side, 0.18])
    elbow = _elbow(wrist, shoulder, person.side)
    arm = (
        _hand(rng, person, wrist, poses)
        + _limb(rng, wrist, elbow, _FOREARM, person.arm_echo)
        + _limb(rng, elbow, shoulder, _UPPER_ARM, person.arm_echo)
    )
    offsets = rng.uniform((-0.06, -0.2, -0.3), (0.08, 0.2, 0.45), (_TRUNK, 3))
    echo = np.tile(person.trunk_echo * _split(rng, _TRUNK), (count, 1))
    in_view = np.clip(poses[:, 7:8], 0, 1)
    return Scatterers(arm.position_m, arm.echo * in_view) + Scatterers(
        trunk[:, None] + offsets, echo
    )


def passer_by(rng: Generator, time_s: Array, nearest_m: float) -> Scatterers:
    """Someone who crosses the beam once, with swinging limbs."""
    heading = rng.normal(0, 0.35) + np.pi * rng.integers(2)
    along = np.array([np.sin(heading), np.cos(heading), 0])
    abeam = np.array([np.cos(heading), -np.sin(heading), 0]) * np.sign(np.cos(heading))
    since_s, speed_mps = time_s - rng.uniform(time_s[0], time_s[-1]), rng.uniform(0.5, 1.6)
    swing_m = np.r_[np.full(8, 0.015), rng.uniform(0.05, 0.25, 6)] * speed_mps
    gait = np.sin(2 * np.pi * rng.uniform(0.8, 1.1) * since_s[:, None] + np.pi * np.arange(14))
    offsets = rng.uniform((-0.15, -0.18, -0.6), (0.15, 0.18, 0.6), (14, 3)) + nearest_m * abeam
    travel_m = speed_mps * since_s[:, None] + swing_m * gait
    echo = log_uniform(rng, 25, 180) * _split(rng, 14) * np.where(np.arange(14) < 8, 1, 0.5)
    return Scatterers(offsets + travel_m[..., None] * along, np.tile(echo, (len(time_s), 1)))


def _hand(rng: Generator, person: Person, wrist: Array, poses: Array) -> Scatterers:
    yaw, pitch, roll, curl = poses[:, 3:7].T
    forward = finger_direction(yaw, pitch)
    level = np.stack([np.sin(yaw), np.cos(yaw), np.zeros_like(yaw)], -1)
    across = np.cos(roll)[:, None] * level + np.sin(roll)[:, None] * np.cross(level, forward)
    palm = np.cross(forward, across)

    # In hand lengths: the knuckles are half way, and the fingers fold about them.
    reach = np.r_[rng.uniform(0.05, 0.5, _PALM), rng.uniform(0.55, 1, _FINGERS)]
    beyond = np.maximum(reach - 0.5, 0)
    bend = curl[:, None] * (1.3 + 2.6 * beyond)
    local = np.stack(
        np.broadcast_arrays(
            reach - beyond * (1 - np.cos(bend)),
            rng.uniform(-0.25, 0.25, HAND_SCATTERERS),
            beyond * np.sin(bend),
        ),
        -1,
    )
    position_m = wrist[:, None] + person.hand_m * local @ np.stack([forward, across, palm], 1)
    facing = np.abs(np.vecdot(palm, _unit(position_m.mean(axis=1))))
    aspect = 0.6 + person.palm_flash * facing**3
    return Scatterers(position_m, person.hand_echo * np.outer(aspect, _split(rng, HAND_SCATTERERS)))


def _elbow(wrist: Array, shoulder: Array, side: int) -> Array:
    """It hangs down and outwards by as much as the two bones leave slack."""
    half_m = np.linalg.norm(wrist - shoulder, axis=1, keepdims=True) / 2
    slack_m = np.sqrt(np.maximum(_BONE_M**2 - half_m**2, 0) + 0.003)
    return np.asarray((wrist + shoulder) / 2 + slack_m * np.array([0.25, 0.3 * side, -0.9]))


def _limb(rng: Generator, start: Array, end: Array, count: int, echo: float) -> Scatterers:
    """A cylinder, which is brightest from the side."""
    share = (np.arange(count) + rng.random(count))[:, None] / count
    position_m = start[:, None] + share * (end - start)[:, None] + rng.normal(0, 0.015, (count, 3))
    broadside = 1 - np.vecdot(_unit(end - start)[:, None], _unit(position_m)) ** 2
    return Scatterers(position_m, echo * _split(rng, count) * (0.5 + broadside**2))


def _split(rng: Generator, count: int) -> Array:
    """Uneven amplitudes whose powers sum to 1."""
    return _unit(rng.lognormal(0, 0.5, count))


def _sway(rng: Generator, count: int, smoothness: float) -> Array:
    return np.stack([wander(rng, count, smoothness) for _ in range(3)], -1)


def _unit(vectors: Array) -> Array:
    return np.asarray(vectors / np.linalg.norm(vectors, axis=-1, keepdims=True))

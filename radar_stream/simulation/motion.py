"""How bodies move: on wheels, in a hand, in the air. The floor is at z = 0."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.random import Generator
from scipy.integrate import cumulative_trapezoid
from scipy.ndimage import gaussian_filter1d
from scipy.spatial.transform import Rotation

from radar_stream.rig import GRAVITY_MPS2, Placement
from radar_stream.rotations import Array
from radar_stream.simulation.chance import steps, wander

RATE_HZ = 200
_AXLE_HEIGHT_M = 0.3


@dataclass(frozen=True)
class Motion:
    """A body's pose at `RATE_HZ`. Its rates are in the body's own axes."""

    position_m: Array
    rotation: Rotation

    def __len__(self) -> int:
        return len(self.position_m)

    @cached_property
    def velocity_mps(self) -> Array:
        return self.rotation.apply(_rate(self.position_m), inverse=True)

    @cached_property
    def angular_velocity_radps(self) -> Array:
        turns_rad = (self.rotation[:-2].inv() * self.rotation[2:]).as_rotvec()
        return np.pad(turns_rad * RATE_HZ / 2, ((1, 1), (0, 0)), mode="edge")

    @cached_property
    def specific_force_mps2(self) -> Array:
        force_mps2 = _rate(_rate(self.position_m)) + np.array([0, 0, GRAVITY_MPS2])
        return self.rotation.apply(force_mps2, inverse=True)

    def of_sensor(self, place: Placement) -> "Motion":
        return Motion(
            self.position_m + self.rotation.apply(place.translation_m),
            self.rotation * Rotation.from_matrix(place.rotation()),
        )


def standstill(seconds: float) -> Motion:
    count = round(seconds * RATE_HZ)
    return _on_floor(np.zeros(count), np.zeros(count))


def wheeled(rng: Generator, seconds: float, top_speed_mps: float) -> Motion:
    """A robot, a kart or a car, by its speed. Slow ones also reverse and turn on the spot."""
    count = round(seconds * RATE_HZ)
    speed_mps = _speeds(rng, count, top_speed_mps)
    if top_speed_mps < 4 and rng.random() < 0.3:
        speed_mps *= np.tanh(3 * wander(rng, count, 3 * RATE_HZ) + 2)
    steering = _smooth(_either_way(rng, count, 2.5 * RATE_HZ), rng.uniform(0.15, 0.6))
    # The tightest turn is set by the steering when slow, and by grip when fast.
    radius_m = np.maximum(np.clip(0.6 * top_speed_mps, 0.6, 6.0), speed_mps**2 / 3.5)
    yaw_rate_radps = steering * speed_mps / radius_m
    if top_speed_mps < 1.5 and rng.random() < 0.5:
        yaw_rate_radps = steering * rng.uniform(0.4, 1.3)
    rocking_rad = rng.uniform(0, 0.008) * np.tanh(speed_mps)
    return _on_floor(
        speed_mps,
        yaw_rate_radps,
        roll_rad=rocking_rad * wander(rng, count, 0.15 * RATE_HZ),
        pitch_rad=rocking_rad * wander(rng, count, 0.15 * RATE_HZ),
    )


def handheld(rng: Generator, seconds: float, top_speed_mps: float) -> Motion:
    """A walk, with the bounce of each step and the radar pointing here and there."""
    count = round(seconds * RATE_HZ)
    speed_mps = _speeds(rng, count, top_speed_mps)
    course_rad = _integral(_smooth(_either_way(rng, count, 2 * RATE_HZ), 0.4))
    gait_rad = 2 * np.pi * rng.uniform(1.5, 2.0) * np.arange(count) / RATE_HZ
    bounce_m = (0.02 * np.tanh(speed_mps) * np.sin([gait_rad, gait_rad / 2, gait_rad + 1])).T
    arm_m = rng.uniform(0.01, 0.08) * _wander3(rng, count, 0.6)
    angles_rad = rng.uniform(0.3, 1) * _wander3(rng, count, 0.5) * [0.3, 0.12, 0.1]
    angles_rad[:, 0] += course_rad
    position_m = _travel(speed_mps, course_rad) + bounce_m + arm_m + [0, 0, 1.2]
    return Motion(position_m, Rotation.from_euler("ZYX", angles_rad))


def flying(rng: Generator, seconds: float, top_speed_mps: float) -> Motion:
    """A multirotor: it tilts to accelerate, and need not face the way it goes."""
    count = round(seconds * RATE_HZ)
    speed_mps = _speeds(rng, count, top_speed_mps)
    course_rad = _integral(wander(rng, count, 1.5 * RATE_HZ) * 0.8 / (1 + speed_mps / 2))
    yaw_rad = course_rad + rng.uniform(0, 1) * wander(rng, count, 2 * RATE_HZ)
    position_m = _travel(speed_mps, course_rad) + 0.03 * _wander3(rng, count, 0.6)
    position_m[:, 2] += 2.0 + np.tanh(wander(rng, count, 1.5 * RATE_HZ))
    thrust = _rate(_rate(position_m)) + np.array([0, 0, GRAVITY_MPS2])
    up = thrust / np.linalg.norm(thrust, axis=1, keepdims=True)
    left = np.cross(up, np.c_[np.cos(yaw_rad), np.sin(yaw_rad), np.zeros(count)])
    left /= np.linalg.norm(left, axis=1, keepdims=True)
    return Motion(position_m, Rotation.from_matrix(np.stack([np.cross(left, up), left, up], 2)))


def circuit(seconds: float, top_speed_mps: float) -> Motion:
    """Laps of an oval, from rest to rest at the same pose."""
    time_s = np.arange(round(seconds * RATE_HZ)) / RATE_HZ
    ramp = np.clip(np.minimum(time_s, seconds - time_s) - 1.0, 0, 1.5) / 1.5
    speed_mps = top_speed_mps * ramp**2 * (3 - 2 * ramp)
    distance_m = _integral(speed_mps)
    laps = max(1, round(distance_m[-1] / 18))
    phase_rad = 2 * np.pi * laps * distance_m / distance_m[-1]
    # Each half lap is the other turned by half a circle, so the lap closes.
    return _on_floor(speed_mps, _rate(phase_rad - 0.3 * np.sin(2 * phase_rad)))


def _on_floor(
    speed_mps: Array,
    yaw_rate_radps: Array,
    roll_rad: Array | float = 0.0,
    pitch_rad: Array | float = 0.0,
) -> Motion:
    yaw_rad = _integral(yaw_rate_radps)
    angles_rad = np.stack(np.broadcast_arrays(yaw_rad, pitch_rad, roll_rad), axis=1)
    position_m = _travel(speed_mps, yaw_rad) + np.array([0, 0, _AXLE_HEIGHT_M])
    return Motion(position_m, Rotation.from_euler("ZYX", angles_rad))


def _speeds(rng: Generator, count: int, top_speed_mps: float) -> Array:
    """Cruising and stopping, with accelerations of a few m/s² at most."""
    change_s = 0.25 + top_speed_mps / 9
    levels = np.sqrt(steps(rng, count, (3 + 2 * change_s) * RATE_HZ, zero_share=0.2))
    return top_speed_mps * _smooth(levels, change_s)


def _either_way(rng: Generator, count: int, length: float) -> Array:
    return steps(rng, count, length, zero_share=0.6) - steps(rng, count, length, zero_share=0.6)


def _wander3(rng: Generator, count: int, smoothness_s: float) -> Array:
    return np.stack([wander(rng, count, smoothness_s * RATE_HZ) for _ in range(3)], axis=1)


def _travel(speed_mps: Array, course_rad: Array) -> Array:
    direction = np.c_[np.cos(course_rad), np.sin(course_rad), np.zeros_like(course_rad)]
    return _integral(speed_mps[:, None] * direction)


def _smooth(signal: Array, smoothness_s: float) -> Array:
    return gaussian_filter1d(signal, smoothness_s * RATE_HZ, mode="nearest")


def _integral(rate: Array) -> Array:
    return cumulative_trapezoid(rate, dx=1 / RATE_HZ, axis=0, initial=0)


def _rate(signal: Array) -> Array:
    return np.gradient(signal, 1 / RATE_HZ, axis=0, edge_order=2)

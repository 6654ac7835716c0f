"""Rooms and streets, built around the path that the radar will take."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from scipy.spatial import KDTree

from radar_stream.rotations import Array
from radar_stream.simulation.chance import log_uniform, wander
from radar_stream.simulation.motion import RATE_HZ, Motion

_MOVER_RATE_HZ = 10


@dataclass(frozen=True)
class Mover:
    """A person or a vehicle: scatterers around a centre that follows a path."""

    path_m: Array
    """The centre, at `_MOVER_RATE_HZ`."""
    offsets_m: Array
    gain_db: Array
    limb_speed_mps: float
    """How far the speeds of its parts stray from the centre's."""


@dataclass(frozen=True)
class Scene:
    landmarks_m: Array
    gain_db: Array
    mirrors: Array
    """Large flat surfaces, a row each: the unit normal, then its product with a point on it."""
    movers: list[Mover]

    def movers_at(self, time_s: float, rng: Generator) -> tuple[Array, Array]:
        """The positions and velocities of all moving scatterers."""
        index, part = divmod(time_s * _MOVER_RATE_HZ, 1)
        positions_m, velocities_mps = [np.empty((0, 3))], [np.empty((0, 3))]
        for mover in self.movers:
            here_m, next_m = mover.path_m[int(index) : int(index) + 2]
            positions_m.append(here_m + part * (next_m - here_m) + mover.offsets_m)
            limbs_mps = rng.normal(0, mover.limb_speed_mps, mover.offsets_m.shape)
            velocities_mps.append((next_m - here_m) * _MOVER_RATE_HZ + limbs_mps)
        return np.concatenate(positions_m), np.concatenate(velocities_mps)


def room(rng: Generator, motion: Motion, people: int) -> Scene:
    """Walls, a ceiling and furniture, with people walking about."""
    path_m = motion.position_m[:: RATE_HZ // 10]
    low_m = path_m.min(axis=0) - rng.uniform(1, 5, 3)
    high_m = path_m.max(axis=0) + rng.uniform(1, 5, 3)
    low_m[2], high_m[2] = 0, path_m[:, 2].max() + rng.uniform(1.2, 3)
    width_m, depth_m, _ = high_m - low_m

    on_walls_m = rng.uniform(low_m, high_m, (int(rng.uniform(2, 8) * (width_m + depth_m)), 3))
    rows, axis = np.arange(len(on_walls_m)), rng.integers(0, 2, len(on_walls_m))
    on_walls_m[rows, axis] = np.where(rng.random(len(rows)) < 0.5, low_m[axis], high_m[axis])
    # In a hall, only what lies within reach of the path is furnished.
    length_m = np.linalg.norm(np.diff(path_m, axis=0), axis=1).sum()
    area_m2 = min(width_m * depth_m, 20 * (length_m + 15))

    def near_path(count: float) -> Array:
        spots_m = rng.uniform(low_m, high_m, (int(count * width_m * depth_m / area_m2) + 3, 3))
        return spots_m[np.argsort(KDTree(path_m).query(spots_m)[0])[: int(count) + 3]]

    overhead_m = near_path(rng.uniform(0, 0.5) * area_m2)
    overhead_m[:, 2] = high_m[2]
    furniture_m = near_path(rng.uniform(0.1, 0.5) * area_m2)
    furniture_m[:, 2] = rng.uniform(0.2, 1.5, len(furniture_m))
    furniture_m = np.repeat(furniture_m, rng.integers(1, 5, len(furniture_m)), axis=0)
    furniture_m += rng.normal(0, 0.2, furniture_m.shape)

    landmarks_m = _clear_of(path_m, np.vstack([on_walls_m, overhead_m, furniture_m]), 0.5)
    mirrors = np.c_[np.vstack([np.eye(3), np.eye(3)]), np.r_[low_m, high_m]]
    movers = [_person(rng, motion) for _ in range(people)]
    return Scene(landmarks_m, rng.normal(0, 6, len(landmarks_m)), mirrors, movers)


def street(rng: Generator, motion: Motion, people: int, vehicles: int) -> Scene:
    """Kerbs, parked cars and house fronts with gaps between them, and traffic."""
    road = _Road(motion)
    along_m = rng.uniform(0, road.length_m, int(road.length_m * log_uniform(rng, 1, 5)))
    side = rng.choice([-1.0, 1.0], len(along_m))
    built_up = wander(rng, 2 * int(road.length_m) + 2, 12).reshape(2, -1)
    kept = built_up[(side > 0).astype(int), along_m.astype(int)] > rng.uniform(-2, 0)
    along_m, side = along_m[kept], side[kept]
    kerb_m = rng.uniform(2, 7)
    rows_m = kerb_m + np.array([0, rng.uniform(3, 10), rng.uniform(10, 30)])
    across_m = rng.choice(rows_m, len(side)) + rng.exponential(rng.uniform(0.3, 6), len(side))
    landmarks_m = road.at(along_m, side * across_m)
    landmarks_m[:, 2] = rng.exponential(1.2, len(side))
    landmarks_m = _clear_of(motion.position_m[:: RATE_HZ // 10], landmarks_m, 1.2)

    movers = [_person(rng, motion) for _ in range(people)]
    movers += [_vehicle(rng, road) for _ in range(vehicles)]
    ground = np.array([[0.0, 0.0, 1.0, 0.0]])
    return Scene(landmarks_m, rng.normal(3, 7, len(landmarks_m)), ground, movers)


class _Road:
    """The path, carried straight on at both ends, measured along and across itself."""

    def __init__(self, motion: Motion) -> None:
        samples = _mover_samples(motion)
        path_m = motion.position_m[samples, :2] @ np.array([1, 1j])
        forward = motion.rotation[samples].apply([1, 0, 0])[:, :2] @ np.array([1, 1j])
        reach_m = 30 + 4 * np.abs(motion.velocity_mps).max()
        self._path_m = np.r_[
            path_m[0] - reach_m * forward[0], path_m, path_m[-1] + reach_m * forward[-1]
        ]
        self._forward = np.r_[forward[0], forward, forward[-1]]
        self._along_m = np.r_[0, np.cumsum(np.abs(np.diff(self._path_m)))]
        self.length_m = float(self._along_m[-1])
        self.own_progress_m: Array = self._along_m[1:-1]

    def at(self, along_m: Array, left_m: Array | float) -> Array:
        centre_m = np.interp(along_m, self._along_m, self._path_m)
        forward = np.interp(along_m, self._along_m, self._forward)
        beyond_m = along_m - np.clip(along_m, 0, self.length_m)
        place_m = centre_m + forward * (beyond_m + 1j * left_m)
        places_m: Array = np.c_[place_m.real, place_m.imag, np.zeros(len(place_m))]
        return places_m


def _person(rng: Generator, motion: Motion) -> Mover:
    """Someone who strolls past at some moment, or who keeps the radar company."""
    own_path_m = motion.position_m[_mover_samples(motion)] * [1, 1, 0]
    count, meeting = len(own_path_m), rng.integers(len(own_path_m))
    stroll_m = np.c_[wander(rng, count, 25), wander(rng, count, 25), np.zeros(count)]
    stroll_m = rng.uniform(0.3, 3) * (stroll_m - stroll_m[meeting])
    ahead_m = motion.rotation[_mover_samples(motion)[meeting]].apply([rng.uniform(1, 6), 0, 0])
    ahead_m = (ahead_m + rng.normal(0, 1, 3)) * [1, 1, 0]
    follows = rng.random() < 0.2 and np.abs(motion.velocity_mps).max() < 3
    path_m = (own_path_m + 0.3 * stroll_m if follows else own_path_m[meeting] + stroll_m) + ahead_m
    parts = rng.integers(2, 14)
    offsets_m = rng.normal([0, 0, 1], [0.15, 0.15, 0.35], (parts, 3))
    return Mover(path_m, offsets_m, rng.normal(rng.uniform(-4, 6), 4, parts), rng.uniform(0.1, 0.4))


def _vehicle(rng: Generator, road: _Road) -> Mover:
    """A car or a lorry that keeps pace, overtakes or comes the other way."""
    own_m = road.own_progress_m
    meeting = rng.integers(len(own_m))
    since_meeting_s = (np.arange(len(own_m)) - meeting) / _MOVER_RATE_HZ
    if rng.random() < 0.5:
        along_m = own_m + rng.uniform(-30, 40) + rng.normal(0, 1.5) * since_meeting_s
    else:
        along_m = own_m[meeting] + rng.choice([-1, 1]) * rng.uniform(3, 20) * since_meeting_s
    is_lorry = rng.random() < 0.2
    parts, size_m = (rng.integers(10, 40), 2.5) if is_lorry else (rng.integers(2, 8), 0.8)
    offsets_m = rng.normal([0, 0, 0.8], [size_m, size_m / 2, 0.3], (parts, 3))
    lane_m = 3.5 * rng.choice([-1, 0, 1, 1, 2])
    return Mover(road.at(along_m, lane_m), offsets_m, rng.normal(9, 5, parts), 0.03)


def _mover_samples(motion: Motion) -> np.ndarray[tuple[int], np.dtype[np.intp]]:
    """The motion's samples at which movers are placed, with one to spare at the end."""
    stride = RATE_HZ // _MOVER_RATE_HZ
    return np.minimum(np.arange(0, len(motion) + 2 * stride, stride), len(motion) - 1)


def _clear_of(path_m: Array, landmarks_m: Array, clearance_m: float) -> Array:
    distance_m, _ = KDTree(path_m).query(landmarks_m)
    clear: Array = landmarks_m[distance_m > clearance_m]
    return clear

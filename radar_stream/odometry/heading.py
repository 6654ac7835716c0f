"""Heading without a gyro: how far a frame is turned against the static points seen just before.

A radar measures range well and angles badly, and rarely sees the same spot twice. So no point is
paired with one other. Each is compared with all those at its range, and says more the more
tightly they gather around it.
"""

import math
from dataclasses import dataclass

import numpy as np

from radar_stream.rotations import Array, from_rotation_vector

SPAN_S = 4.0
_CAPACITY = 1200
_MAX_MATCHED = 48
_MIN_RANGE_M = 1.0  # nearer, an object's size outweighs the radar's turn
_RANGE_NOISE_M = 0.12
_RANGE_NOISE_SHARE = 0.006
_OBJECT_SIZE_M = 0.15
_ANGLE_FACTOR = 1.4
_ELEVATION_NOISE_RAD = 0.25
_UNMATCHED = 0.5
_SHARED_ERROR_S = 0.1  # errors last about this long, so faster frames do not add information


@dataclass(frozen=True, slots=True)
class Match:
    information: float
    pull: float
    """`information` times the turn, in radians, that would lay the frame on the map."""


class LocalMap:
    """The last few seconds of static points, in the world's axes. Its size is fixed."""

    def __init__(self) -> None:
        self._points_m = np.zeros((_CAPACITY, 3))
        self._weight = np.zeros(_CAPACITY)
        self._added_s = np.zeros(_CAPACITY)
        self._next = 0
        self._clock_s = 0.0

    def add(self, points_m: Array, weight: Array, duration_s: float) -> float:
        """Adds a frame's best points. Returns the share of the map that they stand for."""
        self._clock_s += duration_s
        best = _best(weight, math.ceil(_CAPACITY * min(duration_s, 0.2) / SPAN_S))
        slots = (self._next + np.arange(len(best))) % _CAPACITY
        self._next += len(best)
        self._points_m[slots], self._weight[slots] = points_m[best], weight[best]
        self._added_s[slots] = self._clock_s
        self._weight[self._added_s < self._clock_s - SPAN_S] = 0.0
        total = self._weight.sum()
        return min(1.0, 2 * float(weight[best].sum() / total)) if total else 1.0

    def turn(self, angle_rad: float, centre_m: Array) -> None:
        turn = from_rotation_vector(np.array([0.0, 0.0, angle_rad]))
        self._points_m = self._points_m @ turn.T + (centre_m - turn @ centre_m)

    def match(
        self, offsets_m: Array, weight: Array, radar_m: Array, noise_rad: float, duration_s: float
    ) -> Match:
        """Compares points, given as offsets from the radar in the world's axes, with the map."""
        best, live = _best(weight, _MAX_MATCHED), np.flatnonzero(self._weight)
        range_m, azimuth_rad, elevation_rad = _polar(offsets_m[best])
        old_range_m, old_azimuth_rad, old_elevation_rad = _polar(self._points_m[live] - radar_m)
        depth_m = _RANGE_NOISE_M + _RANGE_NOISE_SHARE * range_m
        new, old = _pairs_within(range_m, 2.5 * depth_m, old_range_m)

        variance = (_ANGLE_FACTOR * noise_rad) ** 2 + (_OBJECT_SIZE_M / range_m) ** 2
        turn_rad = (old_azimuth_rad[old] - azimuth_rad[new] + np.pi) % (2 * np.pi) - np.pi
        distance = turn_rad**2 / variance[new]
        distance += ((old_range_m[old] - range_m[new]) / depth_m[new]) ** 2
        distance += ((old_elevation_rad[old] - elevation_rad[new]) / _ELEVATION_NOISE_RAD) ** 2
        likeness = self._weight[live[old]] * np.exp(-0.5 * distance)

        mass, first, second = (
            np.bincount(new, moment, len(best))
            for moment in (likeness, likeness * turn_rad, likeness * turn_rad**2)
        )
        vote = weight[best] / ((mass + _UNMATCHED) * variance)
        vote *= min(1.0, duration_s / _SHARED_ERROR_S)
        # Points strung out along a wall look the same at any turn, and so say little.
        scatter = second - first**2 / (mass + 1e-9)
        sharpness = np.maximum(mass - scatter / variance, 0.2 * mass)
        return Match(float(vote @ sharpness), float(vote @ first))


def usable_weight(range_m: Array, weight: Array) -> Array:
    return np.where(range_m > _MIN_RANGE_M, weight, 0.0)


def _best(weight: Array, count: int) -> np.ndarray[tuple[int], np.dtype[np.intp]]:
    best = np.flatnonzero(weight > 0.1)
    return best if len(best) <= count else best[np.argsort(-weight[best], kind="stable")[:count]]


def _polar(offsets_m: Array) -> tuple[Array, Array, Array]:
    x_m, y_m, z_m = offsets_m.T
    ground = x_m * x_m + y_m * y_m
    return np.sqrt(ground + z_m * z_m), np.arctan2(y_m, x_m), np.arctan2(z_m, np.sqrt(ground))


def _pairs_within(
    values: Array, reach: Array, others: Array
) -> tuple[np.ndarray[tuple[int], np.dtype[np.intp]], np.ndarray[tuple[int], np.dtype[np.intp]]]:
    """The indices of every value and every other within its reach, without trying all pairs."""
    order = others.argsort()
    ordered = others[order]
    starts = ordered.searchsorted(values - reach)
    counts = ordered.searchsorted(values + reach) - starts
    own = np.repeat(np.arange(len(values)), counts)
    return own, order[np.arange(len(own)) + (starts - counts.cumsum() + counts)[own]]

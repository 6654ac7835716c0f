"""Heading without a gyro: how far a frame is turned against the static points seen just before.

A radar measures range well and angles badly, and rarely sees the same spot twice. So no point is
paired with one other. Each is compared with all those at its range, and says more the more
tightly they gather around it.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from radar_stream.rotations import Array, from_rotation_vector

Indices = NDArray[np.intp]

_SPAN_S = 6.0
_CAPACITY = 1800
_MAX_MATCHED = 48
_MIN_WEIGHT = 0.1
_MIN_RANGE_M = 1.0  # nearer, an object's size outweighs the radar's turn
_RANGE_NOISE_M = 0.12
_RANGE_NOISE_SHARE = 0.006
_OBJECT_SIZE_M = 0.1
_ELEVATION_NOISE_RAD = 0.3
_REACH_SIGMAS = 4.5
_UNMATCHED = 0.5  # the likeness that a point is granted to something that is not on the map
_SHARED_ERROR_S = 0.1  # errors last about this long, so faster frames do not add information

_CROWDING_WIDTH_RAD = 0.35
_SECTORS_RAD = (np.arange(64) + 0.5) * (2 * np.pi / 64) - np.pi
_APART_RAD = (_SECTORS_RAD - _SECTORS_RAD[:, None] + np.pi) % (2 * np.pi) - np.pi
_SECTOR_BLUR = np.exp(-0.5 * (_APART_RAD / _CROWDING_WIDTH_RAD) ** 2)
_SECTOR_SLOPE = _SECTOR_BLUR * _APART_RAD / _CROWDING_WIDTH_RAD**2


@dataclass(frozen=True, slots=True)
class Sighting:
    """A frame's static points in the radar's axes, the best first."""

    points_m: Array
    azimuth_variance: Array
    weight: Array

    @classmethod
    def of(cls, points_m: Array, range_m: Array, variance: Array, weight: Array) -> "Sighting":
        usable = np.flatnonzero((weight > _MIN_WEIGHT) & (range_m > _MIN_RANGE_M))
        variance = variance + (_OBJECT_SIZE_M / range_m) ** 2
        best = usable[np.argsort(-weight[usable], kind="stable")[:_MAX_MATCHED]]
        return cls(points_m[best], variance[best], weight[best])


@dataclass(frozen=True, slots=True)
class Match:
    information: float
    pull: float
    """`information` times the turn, in radians, that would lay the frame on the map."""


class LocalMap:
    """The last few seconds of static points, in the world's axes. Its size is bounded."""

    def __init__(self) -> None:
        # A column per point, oldest first: x, y, z, azimuth variance, weight, time.
        self._columns = np.empty((6, 0))
        self._clock_s = 0.0

    def clear(self) -> None:
        self._columns = self._columns[:, :0]

    def add(self, sighting: Sighting, rotation: Array, radar_m: Array, duration_s: float) -> float:
        """Adds a frame's best points. Returns the share of the map that they stand for."""
        self._clock_s += duration_s
        count = min(math.ceil(_CAPACITY * duration_s / _SPAN_S), len(sighting.weight))
        new = np.empty((6, count))
        new[:3] = rotation @ sighting.points_m[:count].T + radar_m[:, None]
        new[3], new[4] = sighting.azimuth_variance[:count], sighting.weight[:count]
        new[5] = self._clock_s
        expired = self._columns[5].searchsorted(self._clock_s - _SPAN_S)
        self._columns = np.concatenate([self._columns[:, expired:], new], axis=1)[:, -_CAPACITY:]
        # Points stay for half the span on average, and the newest match best.
        total = self._columns[4].sum()
        return min(1.0, 2 * float(new[4].sum() / total)) if total else 1.0

    def turn(self, angle_rad: float, centre_m: Array) -> None:
        if angle_rad:
            turn = from_rotation_vector(np.array([0.0, 0.0, angle_rad]))[:2, :2]
            shift_m = centre_m[:2] - turn @ centre_m[:2]
            self._columns[:2] = turn @ self._columns[:2] + shift_m[:, None]

    def match(
        self, sighting: Sighting, rotation: Array, radar_m: Array, duration_s: float
    ) -> Match:
        """`rotation` and `radar_m` are the radar's pose in the world."""
        range_m, azimuth_rad, elevation_rad = _polar(rotation @ sighting.points_m.T)
        old_range_m, old_azimuth_rad, old_elevation_rad = _polar(
            self._columns[:3] - radar_m[:, None]
        )
        depth_m = _RANGE_NOISE_M + _RANGE_NOISE_SHARE * range_m
        new, old = _pairs_within(range_m, 2.5 * depth_m, old_range_m)

        turn_rad = old_azimuth_rad[old] - azimuth_rad[new]
        turn_rad -= 2 * np.pi * np.rint(turn_rad / (2 * np.pi))
        reach_rad = _REACH_SIGMAS * np.sqrt(2 * sighting.azimuth_variance, dtype=np.float32)
        near = np.flatnonzero(np.abs(turn_rad) < reach_rad[new])
        new, old, turn_rad = new[near], old[near], turn_rad[near]
        precision = 1 / (sighting.azimuth_variance[new] + self._columns[3, old])
        slope = turn_rad * precision
        distance = slope * turn_rad + ((old_range_m[old] - range_m[new]) / depth_m[new]) ** 2
        distance += ((old_elevation_rad[old] - elevation_rad[new]) / _ELEVATION_NOISE_RAD) ** 2
        # The map is thicker on the side that was in view longer, which would hold a turn back.
        distance += 2 * _crowding(old_azimuth_rad, self._columns[4], azimuth_rad)[new] * turn_rad
        likeness = self._columns[4, old] * np.exp(-0.5 * np.minimum(distance, 60))

        mass, first, second, sharpest = (
            np.bincount(new, likeness * moment, len(range_m))
            for moment in (1.0, slope, slope * slope, precision)
        )
        vote = sighting.weight / (mass + _UNMATCHED) * min(1.0, duration_s / _SHARED_ERROR_S)
        # Points strung out along a wall look the same at any turn, and so say little.
        sharpness = np.maximum(sharpest - second + first**2 / (mass + 1e-9), 0.2 * sharpest)
        information = float(vote @ sharpness)
        return Match(information, float(vote @ first)) if information > 1e-3 else Match(0.0, 0.0)


def _crowding(old_rad: Array, weight: Array, new_rad: Array) -> Array:
    """At each new azimuth, the slope of the logarithm of the map's density over all ranges."""
    scale = (len(_SECTORS_RAD) - 1e-3) / (2 * np.pi)
    votes = np.bincount(((old_rad + np.pi) * scale).astype(np.intp), weight, len(_SECTORS_RAD))
    slopes = _SECTOR_SLOPE @ votes / (_SECTOR_BLUR @ votes + 1e-3)
    return np.interp(new_rad, _SECTORS_RAD, slopes)


def _polar(offsets_m: Array) -> tuple[Array, Array, Array]:
    x_m, y_m, z_m = offsets_m.astype(np.float32)  # its arctangent is several times faster
    ground = x_m * x_m + y_m * y_m
    return np.sqrt(ground + z_m * z_m), np.arctan2(y_m, x_m), np.arctan2(z_m, np.sqrt(ground))


def _pairs_within(values: Array, reach: Array, others: Array) -> tuple[Indices, Indices]:
    """The indices of every value and every other within its reach, without trying all pairs."""
    order = others.argsort()
    ordered = others[order]
    starts = ordered.searchsorted(values - reach)
    counts = ordered.searchsorted(values + reach) - starts
    own = np.repeat(np.arange(len(values)), counts)
    return own, order[np.arange(len(own)) + (starts - counts.cumsum() + counts)[own]]

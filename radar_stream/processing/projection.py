"""Point clouds as pictures, with a channel each for nearness, Doppler and strength.

Columns run from left to right as the radar sees them. An empty cell is 0 in every channel.
Where points share a cell, the nearest one is shown.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Picture = NDArray[np.float32]
CHANNELS = ("nearness", "doppler_mps", "strength")

_FULL_STRENGTH_DB = 40.0
_UNKNOWN_STRENGTH = 0.5
_FAINTEST = 0.05  # keeps a weak point apart from an empty cell


@dataclass(frozen=True)
class Polar:
    """A cloud's points as the radar measured them."""

    range_m: Picture
    azimuth_rad: Picture
    elevation_rad: Picture
    doppler_mps: Picture
    strength: Picture
    """The SNR, scaled to at most 1."""

    @classmethod
    def of(cls, points: Picture) -> "Polar":
        x_m, y_m, z_m, doppler_mps, snr_db = points.T
        ground_m = np.hypot(x_m, y_m)
        strength = np.minimum(np.maximum(snr_db / _FULL_STRENGTH_DB, _FAINTEST), 1.0)
        strength[np.isnan(strength)] = _UNKNOWN_STRENGTH
        azimuth_rad, elevation_rad = np.arctan2(y_m, x_m), np.arctan2(z_m, ground_m)
        return cls(np.hypot(ground_m, z_m), azimuth_rad, elevation_rad, doppler_mps, strength)

    @classmethod
    def joined(cls, clouds: Sequence["Polar"]) -> "Polar":
        if len(clouds) == 1:
            return clouds[0]
        return cls(
            *map(np.concatenate, zip(*(vars(cloud).values() for cloud in clouds), strict=True))
        )


@dataclass(frozen=True)
class AzimuthElevation:
    """The mm-SNN paper's projection. The top row looks up; nearness falls linearly with range."""

    rows: int = 16
    columns: int = 64
    cell_deg: float = 2.0
    max_range_m: float = 6.0

    @property
    def shape(self) -> tuple[int, int, int]:
        return len(CHANNELS), self.rows, self.columns

    def __call__(self, points: Polar) -> Picture:
        cell_rad = math.radians(self.cell_deg)
        row = self.rows // 2 - 1 - np.floor(points.elevation_rad / cell_rad)
        column = self.columns // 2 - 1 - np.floor(points.azimuth_rad / cell_rad)
        nearness = 1 - points.range_m / self.max_range_m
        inside = (row >= 0) & (row < self.rows) & (column >= 0) & (column < self.columns)
        cells = np.where(inside & (nearness > 0), row * self.columns + column, -1)
        return _paint(cells.astype(np.intp), nearness, points, self.shape)


@dataclass(frozen=True)
class RangeAzimuth:
    """A view from above that keeps every point: those beyond its edges land on them.

    The top row is nearest. Rows and nearness follow the logarithm of range, so that one grid
    serves a room and a street.
    """

    rows: int = 32
    columns: int = 64
    cell_deg: float = 2.5
    min_range_m: float = 0.3
    max_range_m: float = 150.0

    @property
    def shape(self) -> tuple[int, int, int]:
        return len(CHANNELS), self.rows, self.columns

    def __call__(self, points: Polar) -> Picture:
        return _paint(self.cells(points), 1 - self._depth(points), points, self.shape)

    def cells(self, points: Polar) -> NDArray[np.intp]:
        """Each point's index in a flattened channel."""
        column = self.columns // 2 - 1 - np.floor(points.azimuth_rad / math.radians(self.cell_deg))
        column = np.minimum(np.maximum(column, 0), self.columns - 1)
        cells: NDArray[np.intp] = (
            np.floor(self._depth(points) * self.rows) * self.columns + column
        ).astype(np.intp)
        return cells

    def _depth(self, points: Polar) -> Picture:
        log_range = np.log(np.maximum(points.range_m / self.min_range_m, 1.0))
        depth: Picture = np.minimum(log_range / math.log(self.max_range_m / self.min_range_m), 0.99)
        return depth


def project(points: Picture) -> Picture:
    """The paper's picture of a cloud's points, of shape (3, 16, 64)."""
    return AzimuthElevation()(Polar.of(points))


def _paint(
    cells: NDArray[np.intp], nearness: Picture, points: Polar, shape: tuple[int, int, int]
) -> Picture:
    # Cell -1 is a spare one at the end, for the points that are out of view.
    picture = np.zeros((shape[0], shape[1] * shape[2] + 1), np.float32)
    # Of values assigned to one index NumPy keeps the last, so the nearest points go last.
    order = nearness.argsort(kind="stable")
    picture[:, cells[order]] = np.array([nearness, points.doppler_mps, points.strength])[:, order]
    return picture[:, :-1].reshape(shape)

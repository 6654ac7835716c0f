"""A frame's usable points, with what every later step asks of them."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from radar_drivers.frames import PointCloud
from radar_stream.processing.projection import Picture, Polar
from radar_stream.rotations import Array

MIN_RANGE_M = 0.2  # nearer points are leakage between the antennas
MAX_RANGE_M = 1000.0
MAX_DOPPLER_MPS = 200.0
RINGS, SECTORS = 116, 24

_EDGE_COSINE = 0.35
_FULL_STRENGTH_NEPERS = 9  # turns strength into power
_CLUSTER_AZIMUTH_RAD = 0.3
_CLUSTER_GROWTH = 0.3  # n points on one object count as n to this power


@dataclass(frozen=True, slots=True)
class Scan:
    usable: NDArray[np.bool_]
    """Which of the cloud's points the other fields are of."""
    polar: Polar
    range_m: Array
    rays: Array
    """Unit directions in the radar's axes."""
    slopes: Array
    """How a ray's x changes with its y and its z, which are what an antenna array measures."""
    doppler_mps: Array
    weight: Array
    """How much each point counts. Points on one object share their errors, so they share a vote."""
    cell: NDArray[np.intp]
    """The ring of range that each point is in, times `SECTORS`, plus its sector of azimuth."""
    max_doppler_mps: float | None

    @classmethod
    def of(cls, cloud: PointCloud, max_doppler_mps: float | None) -> "Scan":
        polar = Polar.of(points := cloud.points)
        usable = (polar.range_m > MIN_RANGE_M) & (polar.range_m < MAX_RANGE_M)
        usable &= np.abs(polar.doppler_mps) < MAX_DOPPLER_MPS
        if not usable.all():
            polar = Polar.of(points := points[usable])
        range_m = polar.range_m.astype(np.float64)
        rays = points[:, :3] / range_m[:, None]
        doppler_mps = polar.doppler_mps.astype(np.float64)
        slopes = rays.T[1:] / np.maximum(rays[:, 0], _EDGE_COSINE)
        cell = _cells(polar)
        weight = _votes(cell, polar.strength)
        return cls(usable, polar, range_m, rays, slopes, doppler_mps, weight, cell, max_doppler_mps)

    def __len__(self) -> int:
        return len(self.range_m)

    @property
    def has_elevation(self) -> bool:
        return bool(self.rays[:, 2].any())

    def spread_out(self, values: Array) -> Array:
        """A value for each of the cloud's points, with 0 for those that are not usable."""
        spread = np.zeros(len(self.usable))
        spread[self.usable] = values
        return spread

    def residual_mps(self, velocity_mps: Array) -> Array:
        """Doppler less what static points would show. A row for each of several velocities."""
        residual_mps = self.doppler_mps + velocity_mps @ self.rays.T
        if self.max_doppler_mps:
            span_mps = 2 * self.max_doppler_mps
            residual_mps -= span_mps * np.rint(residual_mps / span_mps)
        return residual_mps


def _cells(points: Polar) -> NDArray[np.intp]:
    # Cells are 0.4 m deep nearby and 4 % of the range far away.
    ring = (25 * np.log1p(points.range_m / 10)).astype(np.intp)
    sector = (points.azimuth_rad / _CLUSTER_AZIMUTH_RAD + SECTORS / 2 + 0.5).astype(np.intp)
    return ring * SECTORS + sector


def _votes(cell: NDArray[np.intp], strength: Picture) -> Array:
    # With peak grouping off, a peak's weaker neighbours are reported in the wrong Doppler bins.
    power: Picture = np.exp(_FULL_STRENGTH_NEPERS * strength)
    share: Array = power / np.bincount(cell, power)[cell]
    return share * np.bincount(cell)[cell] ** _CLUSTER_GROWTH

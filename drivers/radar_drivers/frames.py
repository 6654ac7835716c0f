"""What sensors deliver. Units are SI; axes are x forward, y left, z up."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

POINT_FIELDS = ("x_m", "y_m", "z_m", "doppler_mps", "snr_db")


@dataclass(frozen=True, slots=True)
class PointCloud:
    """One radar frame, which may hold no points."""

    time_ns: int
    """When it was measured: on the host's monotonic clock, or on a capture's own."""
    points: NDArray[np.float32]
    """A row of `POINT_FIELDS` per point. Doppler is positive when receding.

    Every value is finite, except that the SNR is NaN where the radar does not report it.
    """
    doppler_step_mps: float | None = None
    """The spacing of Doppler values, where the radar's settings are known."""
    max_doppler_mps: float | None = None
    """Doppler wraps into [-max, max), where the radar's settings are known."""


@dataclass(frozen=True, slots=True)
class ImuSamples:
    """Finite readings in time order, on the clock of the radar frames they go with."""

    time_ns: NDArray[np.int64]
    acceleration_mps2: NDArray[np.float64]
    """Specific force, a row per sample: about +9.81 upwards at rest."""
    angular_velocity_radps: NDArray[np.float64]

    def __len__(self) -> int:
        return len(self.time_ns)

    def __getitem__(self, rows: slice) -> "ImuSamples":
        return ImuSamples(
            self.time_ns[rows], self.acceleration_mps2[rows], self.angular_velocity_radps[rows]
        )

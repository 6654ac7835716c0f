"""What sensors deliver. Units are SI; axes are x forward, y left, z up."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

POINT_FIELDS = ("x_m", "y_m", "z_m", "doppler_mps", "snr_db")
MAX_CODE = 4095
"""The largest sample of a 12-bit ADC."""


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
class Chirps:
    """The shape and scale of raw frames: all that their processing needs to know."""

    samples_per_chirp: int
    chirps_per_frame: int
    antennas: tuple[int, ...]
    """The numbers of the receivers in use, from 1, in the order of a frame's first axis."""
    frame_period_s: float
    chirp_period_s: float
    range_step_m: float
    """A bin of an unpadded range FFT, from the part of the sweep that is really sampled."""
    wavelength_m: float
    """At the middle of that part."""

    @property
    def shape(self) -> tuple[int, int, int]:
        return len(self.antennas), self.chirps_per_frame, self.samples_per_chirp

    @property
    def burst_s(self) -> float:
        """How long a frame's chirps take. The radar rests for the remainder of the period."""
        return self.chirps_per_frame * self.chirp_period_s

    @property
    def max_range_m(self) -> float:
        """Samples are real, so half of the FFT's bins are mirror images."""
        return self.range_step_m * self.samples_per_chirp / 2

    @property
    def max_doppler_mps(self) -> float:
        """Doppler wraps into [-max, max)."""
        return self.wavelength_m / (4 * self.chirp_period_s)

    @property
    def doppler_step_mps(self) -> float:
        return 2 * self.max_doppler_mps / self.chirps_per_frame


@dataclass(frozen=True, slots=True)
class RawFrame:
    """One frame of a radar that leaves all processing to the host."""

    time_ns: int
    """When it was measured: on the host's monotonic clock, or on a capture's own."""
    samples: NDArray[np.uint16]
    """ADC codes from 0 to `MAX_CODE`, by antenna, chirp and sample."""
    chirps: Chirps

    def clipped(self) -> dict[str, float]:
        """For RX1 and so on, the share of its samples that lie at an end of the ADC's range."""
        names = [f"RX{antenna}" for antenna in self.chirps.antennas]
        if self.samples.min() > 0 and self.samples.max() < MAX_CODE:  # Usual, and much quicker.
            return dict.fromkeys(names, 0.0)
        at_an_end = (self.samples == 0) | (self.samples >= MAX_CODE)
        return dict(zip(names, at_an_end.mean(axis=(1, 2)).tolist(), strict=True))


class Clipping:
    """The mean of `RawFrame.clipped` over many frames."""

    def __init__(self) -> None:
        self._sums: dict[str, float] = {}
        self._frames = 0

    def add(self, clipped: Mapping[str, float]) -> None:
        self._frames += 1
        for name, share in clipped.items():
            self._sums[name] = self._sums.get(name, 0.0) + share

    def shares(self) -> dict[str, float]:
        return {name: total / self._frames for name, total in self._sums.items()}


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

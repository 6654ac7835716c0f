"""What the classifier sees: range, Doppler and angles over time, weighted by the denoised maps.

Each frame becomes a column of `PLANES`. Columns come at a fixed rate whatever the profile's.
"""

import math

import numpy as np

from radar_drivers.frames import Chirps
from radar_stream.gesture.grid import Floats, Regridder, level_db
from radar_stream.gesture.model import Denoiser
from radar_stream.processing.range_doppler import Maps

_PHASORS = [f"{part} of {angle}" for angle in ("azimuth", "elevation") for part in ("cos", "sin")]
PLANES = (
    *(f"{name} by {axis}" for axis in ("range", "Doppler") for name in ("amplitude", *_PHASORS)),
    "Doppler by range",
)
"""Amplitudes are in ADC codes. The others are means weighted by power, with Doppler in m/s.

An angle is the phase across a pair of antennas. Without the third antenna, elevation is all 0.
"""

BY_RANGE, BY_DOPPLER, DOPPLER_BY_RANGE = slice(0, 5), slice(5, 10), 10

_MAX_BRIDGED_S = 0.2
_FAINT_DB = 1.0  # the U-Net dims noise, but never quite to nothing
_TINY_POWER = 1e-6


class Views:
    """One radar's columns. `tick` numbers the latest, from 0 at frame 0."""

    def __init__(
        self, chirps: Chirps, denoiser: Denoiser, tick_s: float, rotate_deg: int = 0
    ) -> None:
        grid = denoiser.grid
        self._denoiser = denoiser
        self._regridder = Regridder(chirps, grid, rotate_deg)
        self._ticks_per_frame = chirps.frame_period_s / tick_s
        self._max_bridged = round(_MAX_BRIDGED_S / tick_s)
        self._wake_ratio = 10 ** (grid.wake_db / 10)
        self._doppler_mps = grid.doppler_mps.astype(np.float32)
        self.blank = np.zeros((len(PLANES), grid.size), np.float32)
        self.tick = -1

    def advance(self, maps: Maps, frame_index: int) -> tuple[Floats, int]:
        """The frame's column, and for how many ticks it stands.

        That is 0 for a frame that comes too soon, and over 1 to bridge slow or lost frames.
        A longer gap is not bridged. While nothing moves, the column is `blank` itself.
        """
        tick = round(frame_index * self._ticks_per_frame)
        elapsed, self.tick = tick - self.tick, tick
        if elapsed == 0:
            return self.blank, 0
        return self._column(maps), elapsed if 0 < elapsed <= self._max_bridged else 1

    def denoised_db(self, maps: Maps) -> Floats:
        power = self._regridder.power(maps)
        return self._denoiser(level_db(power, self._regridder.noise_power(power)))

    def _column(self, maps: Maps) -> Floats:
        power = self._regridder.power(maps)
        noise_power = self._regridder.noise_power(power)
        if power.max() < self._wake_ratio * noise_power:
            return self.blank
        denoised_db = self._denoiser(level_db(power, noise_power))
        kept = denoised_db > _FAINT_DB
        if not kept.any():
            return self.blank
        weights = noise_power * kept * np.expm1(denoised_db * (math.log(10) / 10))
        return self._project(weights, self._regridder.phasors(maps))

    def _project(self, power: Floats, phasors: Floats) -> Floats:
        column, weighted = np.empty_like(self.blank), phasors * power
        for planes, axis in ((column[BY_RANGE], -1), (column[BY_DOPPLER], -2)):
            total = power.sum(axis)
            planes[0], planes[1:] = np.sqrt(total), weighted.sum(axis) / (total + _TINY_POWER)
        column[DOPPLER_BY_RANGE] = power @ self._doppler_mps / (np.square(column[0]) + _TINY_POWER)
        return column

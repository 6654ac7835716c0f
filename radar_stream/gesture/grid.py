"""Puts the maps of any profile on the one grid that the networks know."""

from typing import Annotated

import msgspec
import numpy as np
from numpy.typing import NDArray

from radar_drivers.frames import Chirps
from radar_stream.gesture.mounting import antenna_pair, upright_pair
from radar_stream.processing.range_doppler import Maps

Floats = NDArray[np.float32]
Positive = Annotated[float, msgspec.Meta(gt=0, lt=1e3)]

MIN_FRAME_RATE_HZ = 20.0
MAX_RANGE_STEP_M = 0.06
MIN_REACH_M = 0.3
MIN_CHIRPS = 8

_TIMER_TOLERANCE = 0.01  # the chip's timers round a period of 50 ms up
_MIN_NOISE_POWER = 1e-4  # below the ADC's rounding, so only a dead or clipped input meets it
_TINY_POWER = 1e-12


class Grid(msgspec.Struct, frozen=True, kw_only=True):
    """Square, with range from 0 down the rows and zero Doppler in the middle column."""

    size: Annotated[int, msgspec.Meta(ge=8, le=256)] = 32
    range_step_m: Positive = 0.0411
    doppler_step_mps: Positive = 0.258
    wake_db: float = 9.0
    """A map with no cell this far above the noise counts as empty, and no network sees it."""

    @property
    def range_m(self) -> NDArray[np.float64]:
        return np.arange(self.size, dtype=float) * self.range_step_m

    @property
    def doppler_mps(self) -> NDArray[np.float64]:
        return (np.arange(self.size, dtype=float) - self.size // 2) * self.doppler_step_mps


def unfit_reason(chirps: Chirps, rotate_deg: int = 0) -> str | None:
    """Why gestures cannot be read from such frames, or None if they can."""
    pair, rate_hz = sorted(antenna_pair(rotate_deg)), 1 / chirps.frame_period_s
    needs = {
        f"antennas RX{pair[0]} and RX{pair[1]}": (
            set(pair) <= set(chirps.antennas),
            " and ".join(f"RX{number}" for number in chirps.antennas),
        ),
        f"{MIN_FRAME_RATE_HZ:.0f} frames a second or more": (
            rate_hz >= MIN_FRAME_RATE_HZ * (1 - _TIMER_TOLERANCE),
            f"{rate_hz:.1f}",
        ),
        f"range bins of {100 * MAX_RANGE_STEP_M:.0f} cm or less": (
            chirps.range_step_m <= MAX_RANGE_STEP_M,
            f"{100 * chirps.range_step_m:.1f} cm",
        ),
        f"a range of {MIN_REACH_M} m or more": (
            chirps.max_range_m >= MIN_REACH_M,
            f"{chirps.max_range_m:.2f} m",
        ),
        f"{MIN_CHIRPS} chirps a frame or more": (
            chirps.chirps_per_frame >= MIN_CHIRPS,
            str(chirps.chirps_per_frame),
        ),
    }
    unmet = [f"{need} (this profile has {has})" for need, (met, has) in needs.items() if not met]
    return "gestures need " + ", ".join(unmet) if unmet else None


class Regridder:
    """Moves power between grids without changing its sum, so that echoes keep their strength."""

    def __init__(self, chirps: Chirps, grid: Grid, rotate_deg: int = 0) -> None:
        antennas, count, length = chirps.shape
        range_bins = np.arange((length + 1) // 2) * chirps.range_step_m / grid.range_step_m
        self._near = slice(np.count_nonzero(range_bins < grid.size))
        speed_ratio = chirps.doppler_step_mps / grid.doppler_step_mps
        doppler_bins = (np.arange(count) - count // 2) * speed_ratio + grid.size // 2
        self._rows = _shares(range_bins[self._near], grid.size)
        self._columns = _shares(doppler_bins, grid.size).T.copy()
        self._rows /= antennas
        self._shape = grid.size, grid.size
        coverage = np.outer(self._rows.sum(axis=1), self._columns.sum(axis=0))
        self._covered = np.flatnonzero(coverage > 0.5 * coverage.max())
        pairs = [antenna_pair(rotate_deg), upright_pair(rotate_deg)]
        present = [pair for pair in pairs if set(pair) <= set(chirps.antennas)]
        self._pairs = [[chirps.antennas.index(number) for number in pair] for pair in present]

    def power(self, maps: Maps) -> Floats:
        """The mean over the antennas, in ADC codes squared."""
        power: Floats = self._rows @ np.square(np.abs(maps[:, self._near])).sum(0) @ self._columns
        return power

    def noise_power(self, power: Floats) -> float:
        """The median cell: even a near hand lights far fewer than half of them."""
        cells, middle = power.take(self._covered), len(self._covered) // 2
        cells.partition(middle)
        return max(float(cells[middle]), _MIN_NOISE_POWER)

    def phasors(self, maps: Maps) -> Floats:
        """Each cell's cosine and sine of the phase across the level pair, then the upright pair.

        The first phase rises in a left swipe, the second with the hand. A missing pair gives 0.
        """
        near, phasors = maps[:, self._near], np.zeros((2, 2, *self._shape), np.float32)
        for pair, (first, second) in zip(phasors, self._pairs, strict=False):
            product = near[first] * near[second].conj()
            pair[:] = self._rows @ np.array([product.real, product.imag]) @ self._columns
        phasors /= np.sqrt(np.square(phasors).sum(1, keepdims=True)) + _TINY_POWER
        return phasors.reshape(4, *self._shape)


def level_db(power: Floats, noise_power: float) -> Floats:
    """Decibels above the noise, and 0 for every cell below it."""
    level: Floats = 10 * np.log10(np.maximum(power / noise_power, 1))
    return level


def _shares(positions: NDArray[np.float64], size: int) -> Floats:
    """The share of each evenly spaced source bin (a column) that falls in each cell (a row)."""
    width = max(1.0, float(positions[1] - positions[0]))
    distance = np.abs(np.arange(size)[:, None] - positions)
    return np.asarray(np.maximum(1 - distance / width, 0) / width, np.float32)

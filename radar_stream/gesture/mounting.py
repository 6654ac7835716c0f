"""Which antennas lie level, for each way to mount the board, and how to find that out.

A rotation is clockwise, as the person facing the board sees it. At 0, RX1 is to that person's
left of RX3, and RX2 is below RX3.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from radar_drivers.errors import InputError
from radar_drivers.frames import Chirps
from radar_stream.processing.range_doppler import Maps

# The first antenna's phase minus the second's rises in a left swipe.
_PAIRS = {0: (3, 1), 90: (3, 2), 180: (1, 3), 270: (2, 3)}
ROTATIONS_DEG = tuple(_PAIRS)

_REACH_M = 0.7
_SWIPE_S = 0.4
_MIN_SWEEP_RAD = 0.7
_ABOVE_NOISE = 20.0  # 13 dB
_BELOW_STRONGEST = 0.01  # phase is erratic in a fade


def antenna_pair(rotate_deg: int) -> tuple[int, int]:
    if rotate_deg not in _PAIRS:
        raise InputError(f"the rotation must be 0, 90, 180 or 270 degrees, not {rotate_deg}")
    return _PAIRS[rotate_deg]


def upright_pair(rotate_deg: int) -> tuple[int, int]:
    """The first antenna's phase minus the second's rises with the hand."""
    return antenna_pair((rotate_deg - 90) % 360)


def find_rotation(chirps: Chirps, left_swipe: Sequence[Maps], right_swipe: Sequence[Maps]) -> int:
    """The rotation, from the maps of two takes. The hand may come back within a take."""
    if not {1, 2, 3} <= set(chirps.antennas):
        raise InputError("finding the rotation needs a profile with all three antennas")
    left, right = _sweep_rad(chirps, left_swipe, "left"), _sweep_rad(chirps, right_swipe, "right")
    # Hands swing in arcs. The difference cancels the rise or fall that both swipes share.
    along = left - right
    rotation = int(np.argmax(along))
    if left[rotation] <= 0 or right[rotation] >= 0:
        raise InputError("the two swipes did not go opposite ways: swipe left, then right")
    if along[rotation] < 1.5 * abs(along[rotation - 1]):
        raise InputError("the swipes ran diagonally: set the board square, and swipe level")
    return ROTATIONS_DEG[rotation]


def _sweep_rad(chirps: Chirps, take: Sequence[Maps], name: str) -> NDArray[np.float64]:
    """How far the phase of each rotation's pair rose in the take's first large movement."""
    lag = round(_SWIPE_S / chirps.frame_period_s)
    if len(take) > 1:
        path = np.cumsum(np.pad(_phase_steps_rad(chirps, take), ((lag, lag), (0, 0))), axis=0)
        sweeps = path[lag:] - path[:-lag]
        size = sweeps.max(axis=1)
        if size.max() >= _MIN_SWEEP_RAD:
            first = int(np.argmax(size >= 0.6 * size.max()))
            return np.asarray(sweeps[first + np.argmax(size[first : first + lag // 2 + 1])])
    raise InputError(f"no {name} swipe was seen: sweep a hand past the board, about 30 cm away")


def _phase_steps_rad(chirps: Chirps, take: Sequence[Maps]) -> NDArray[np.float64]:
    """From each frame to the next, for each rotation's pair; 0 where the echo is weak."""
    maps = np.stack(take)[:, :, 1 : round(_REACH_M / chirps.range_step_m) + 1]
    power = np.mean(np.abs(maps) ** 2, axis=1)
    peak = power.max(axis=(1, 2))
    strong = peak > max(_ABOVE_NOISE * np.median(power), _BELOW_STRONGEST * peak.max())
    by_number = dict(zip(chirps.antennas, maps.swapaxes(0, 1), strict=True))
    products = np.stack(
        [np.sum(by_number[a] * by_number[b].conj(), axis=(1, 2)) for a, b in _PAIRS.values()], 1
    )
    steps_rad = np.angle(products[1:] * products[:-1].conj())
    return np.asarray(steps_rad * (strong[1:] & strong[:-1])[:, None], float)

"""Raw frames to complex range-Doppler maps."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from radar_drivers.errors import InputError
from radar_drivers.frames import Chirps

Maps = NDArray[np.complex64]
"""By antenna, range and Doppler. An echo that swings by A ADC codes peaks at magnitude A."""

_MAX_MATRIX_LENGTH = 128  # beyond this, an FFT beats a matrix product


class RangeDoppler:
    """Removes each chirp's offset and all that stands still, windows, and transforms.

    Doppler is positive when receding, and phase grows with the length of the path.
    """

    def __init__(self, chirps: Chirps) -> None:
        self._shape = chirps.shape
        _, count, length = chirps.shape
        self.range_m = np.arange((length + 1) // 2) * chirps.range_step_m
        self.doppler_mps = (np.arange(count) - count // 2) * chirps.doppler_step_mps
        self._over_samples = _range_transform(length)
        self._over_chirps = _doppler_transform(count)

    def __call__(self, samples: NDArray[Any]) -> Maps:
        """`samples` is a frame by antenna, chirp and sample, or a stack of frames."""
        if samples.shape[-3:] != self._shape:
            raise InputError(f"a frame of shape {samples.shape} does not fit {self._shape}")
        by_range = self._over_samples(samples.astype(np.float32, order="C"))
        return self._over_chirps(by_range.swapaxes(-1, -2))


def _range_transform(length: int) -> Callable[[NDArray[np.float32]], Maps]:
    window = _hann(length)

    def transform(samples: NDArray[np.float32]) -> Maps:
        spectrum = np.fft.rfft(2 * _centred(samples, window))
        return spectrum[..., : (length + 1) // 2].astype(np.complex64, order="C")

    if length > _MAX_MATRIX_LENGTH:
        return transform
    # Every step is linear, so one real product does them all.
    matrix = transform(np.eye(length, dtype=np.float32)).view(np.float32)
    return lambda samples: (samples @ matrix).view(np.complex64)


def _doppler_transform(count: int) -> Callable[[Maps], Maps]:
    window = _hann(count)

    def transform(chirps: Maps) -> Maps:
        spectrum = np.fft.fft(_centred(chirps, window))
        return np.fft.fftshift(spectrum, axes=-1).astype(np.complex64, order="C")

    if count > _MAX_MATRIX_LENGTH:
        return transform
    matrix = transform(np.eye(count, dtype=np.complex64))
    return lambda chirps: chirps @ matrix


def _centred(values: NDArray[Any], window: NDArray[np.float32]) -> NDArray[Any]:
    """The mean is taken under the window, or strong echoes would leak into the zero bin."""
    centred: NDArray[Any] = (values - (values @ window)[..., None]) * window
    return centred


def _hann(length: int) -> NDArray[np.float32]:
    """With sum 1 and no zeros at its ends, so that it suits any length."""
    window = np.sin(np.pi * (np.arange(length) + 0.5) / length) ** 2
    return np.asarray(window / window.sum(), np.float32)

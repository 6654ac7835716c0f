from itertools import count

import msgspec
import numpy as np
import pytest

from radar_drivers.bgt60tr13c import Profile
from radar_drivers.bgt60tr13c.settings import GESTURE_SETTINGS


@pytest.fixture(scope="session")
def edited():
    """The gesture profile with some settings changed."""
    return lambda **changes: Profile(msgspec.structs.replace(GESTURE_SETTINGS, **changes))


@pytest.fixture(scope="session", params=[32, 96], ids=["one-slice", "three-slices"])
def profile(request, edited):
    return edited(
        num_chirps_per_frame=request.param,
        chirp_repetition_time_s=1e-4,
        frame_repetition_time_s=0.02,
    )


def marked_frame(shape, number):
    """Noise that no other frame shares, with its number in the first sample."""
    samples = np.random.default_rng(number).integers(0, 4096, shape, np.uint16)
    samples[0, 0, 0] = number
    return samples


@pytest.fixture
def scene():
    """Marked frames, whose numbers run on over restarts."""
    numbers = count()
    return lambda chirps: (marked_frame(chirps.shape, number % 4096) for number in numbers)


@pytest.fixture(scope="session")
def numbers_of():
    """Also fails on any frame that is not exactly one of the scene's."""

    def check(frames):
        numbers = [int(frame.raw.samples[0, 0, 0]) for frame in frames]
        for frame, number in zip(frames, numbers, strict=True):
            assert np.array_equal(frame.raw.samples, marked_frame(frame.raw.chirps.shape, number))
        return numbers

    return check

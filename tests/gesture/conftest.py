import numpy as np
import pytest

from radar_drivers.bgt60tr13c import default_profile
from radar_stream.gesture import GestureDetector, GestureModel
from radar_stream.processing.range_doppler import RangeDoppler


@pytest.fixture(scope="session")
def chirps():
    return default_profile().chirps


@pytest.fixture(scope="session")
def model():
    return GestureModel(None, "cpu")


@pytest.fixture(scope="session")
def detect(model):
    """Frames to a list of frame indices and events. `indices` picks the frames that arrive."""

    def run(chirps, samples, indices=None, **settings):
        to_maps, detector = RangeDoppler(chirps), GestureDetector(chirps, model, **settings)
        indices = range(len(samples)) if indices is None else indices
        steps = [(index, detector.step(to_maps(samples[index]), index)) for index in indices]
        return [(index, event) for index, event in steps if event]

    return run


@pytest.fixture(scope="session")
def echo():
    """One frame with one point echo, written from the physics and not from the simulator."""

    def frame(chirps, range_m, doppler_mps, codes=100.0, phases_rad=0.0):
        _, count, length = chirps.shape
        path_m = 2 * doppler_mps * chirps.chirp_period_s * np.arange(count)[:, None]
        beat = range_m / chirps.range_step_m * np.arange(length) / length
        phase = 2 * np.pi * (beat + path_m / chirps.wavelength_m)
        antennas = np.broadcast_to(phases_rad, len(chirps.antennas))[:, None, None]
        return 2000 + codes * np.cos(phase + antennas)

    return frame

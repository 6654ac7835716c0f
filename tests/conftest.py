import json
import os
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings
from serial.tools import list_ports

from radar_drivers.bgt60tr13c import default_profile

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_data():
    """The folder of other people's recordings, which the repository may not hold."""
    folder = os.environ.get("RADAR_STREAM_DATA")
    if not folder:
        pytest.skip("set RADAR_STREAM_DATA to run the tests on real recordings")
    return Path(folder)


@pytest.fixture
def plug(monkeypatch):
    """Makes these the serial ports that the system lists."""
    return lambda *ports: monkeypatch.setattr(list_ports, "comports", lambda: list(ports))


@pytest.fixture(scope="session")
def save_recording():
    """Writes a folder as Radar Fusion GUI does, with the gesture profile or changes to it."""

    def save(folder, samples, **changes):
        sensor = folder / "RadarIfxAvian_00"
        sensor.mkdir(parents=True, exist_ok=True)
        np.save(sensor / "radar.npy", samples)
        shape = default_profile().settings.as_dict() | changes
        document = {"device_config": {"fmcw_single_shape": shape}}
        (sensor / "config.json").write_text(json.dumps(document, indent=4))
        return sensor

    return save

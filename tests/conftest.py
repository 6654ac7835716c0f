import os
from pathlib import Path

import pytest
from hypothesis import settings
from serial.tools import list_ports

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

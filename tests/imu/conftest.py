import time

import numpy as np
import pytest

from radar_drivers.imu import Arrival, reader

PATIENCE_S = 60


@pytest.fixture
def until(monkeypatch):
    """Repeats an action until a condition holds. A stalled machine makes no sample stale."""
    monkeypatch.setattr(reader, "MAX_AGE_NS", PATIENCE_S * 10**9)

    def repeat(condition, action=lambda: None):
        deadline_s = time.monotonic() + PATIENCE_S
        while not (result := condition()):
            assert time.monotonic() < deadline_s, "the condition never came true"
            action()
            time.sleep(0.005)
        return result

    return repeat


@pytest.fixture
def scripted():
    """Makes a source that gives these arrivals, one for each read."""

    class Scripted:
        def __init__(self, *batches):
            self._arrivals = (Arrival(np.array(t), np.array(rows, float)) for t, rows in batches)

        def read(self):
            return next(self._arrivals, Arrival())

        def close(self):
            pass

    return Scripted

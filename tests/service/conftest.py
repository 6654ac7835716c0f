import tempfile
from pathlib import Path

import numpy as np
import pytest

from radar_stream.messages import Pose


@pytest.fixture(scope="session")
def make_pose():
    fields = {
        "sensor": "radar",
        "source": "live",
        "stamp_ns": 1,
        "frame": 0,
        "received_ns": 2,
        "position_m": [1.0, 2.0, 3.0],
        "orientation_xyzw": [0.0, 0.0, 0.0, 1.0],
        "velocity_mps": [0.0] * 3,
        "angular_velocity_radps": [0.0] * 3,
        "pose_covariance": np.eye(6).tolist(),
        "twist_covariance": np.eye(6).tolist(),
        "quality": "good",
        "epoch": 0,
    }
    return lambda **changes: Pose(**fields | changes)


@pytest.fixture
def socket_path():
    """Shorter than `tmp_path`, which can pass the limit on a socket's path."""
    with tempfile.TemporaryDirectory() as folder:
        yield Path(folder, "poses")

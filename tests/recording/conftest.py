from contextlib import closing

import numpy as np
import pytest

from radar_drivers.frames import PointCloud
from radar_stream.messages import Recording
from radar_stream.readings import Frame
from radar_stream.recording.schema import Estimator, Setup
from radar_stream.rig import Rig
from radar_stream.service import items
from radar_stream.service.recorder import Recorder, RecorderTask
from radar_stream.settings import RecordSettings


@pytest.fixture(scope="session")
def setup():
    return Setup(
        program_version="0",
        run="a",
        sensor="radar",
        device="awr1843",
        profile="",
        rig=Rig(),
        chirps=None,
        estimator=Estimator(odometry="doppler"),
    )


@pytest.fixture(scope="session")
def record(setup):
    """Runs the real recorder over frames at 10 Hz, with a flush after every fifth."""

    def write(folder, frames, setup=setup, skipped=(), **settings):
        task = RecorderTask(
            folder, RecordSettings(**settings), "", {setup.sensor: Recording()}, [setup]
        )
        random = np.random.default_rng(0)
        with closing(Recorder(task)) as recorder:
            for index in range(frames):
                if index % 5 == 0:
                    recorder.tick()
                points = random.uniform(1, 5, (20, 5)).astype(np.float32)
                frame = Frame.recorded(index, PointCloud(index * 10**8, points))
                recorder.take(
                    items.Entry(setup.sensor, index, 0, frame, index not in skipped, None)
                )
        return sorted(folder.glob("*.mcap"))

    return write

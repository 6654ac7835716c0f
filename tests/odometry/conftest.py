from dataclasses import dataclass, replace

import numpy as np
import pytest

from radar_stream.odometry import Odometry, OdometryModel
from radar_stream.rig import Rig
from radar_stream.simulation import RadarModel, motion, scenes, simulate
from radar_stream.simulation.imu import ImuModel
from radar_stream.trajectory import Trajectory, compare


@dataclass
class Run:
    drive: object
    estimates: list

    def column(self, name):
        return np.array([getattr(estimate, name) for estimate in self.estimates])

    @property
    def track(self):
        columns = self.column("position_m"), self.column("orientation_xyzw")
        return Trajectory(self.drive.truth.time_s, *columns)

    @property
    def scores(self):
        return compare(self.track, self.drive.truth)

    @property
    def velocity_error_mps(self):
        return np.linalg.norm(self.column("velocity_mps") - self.drive.twist[:, :3], axis=1)


@pytest.fixture(scope="session")
def model():
    return OdometryModel(None, "cpu")


@pytest.fixture(scope="session")
def run(model):
    def run(drive, mode="fused", *, rig=None, imu=True):
        odometry, estimates = Odometry(rig or drive.rig, mode, model), []
        for samples, cloud in (drive if imu else replace(drive, imu=None)).frames():
            if samples:
                odometry.add_imu(samples)
            estimates.append(odometry.step(cloud))
        return Run(drive, estimates)

    return run


@pytest.fixture(scope="session")
def in_room():
    def in_room(body=None, *, rig=None, people=1, seed=3, imu=None, **radar):
        rng, body = np.random.default_rng(seed), body or motion.circuit(20, 1.0)
        scene = scenes.room(rng, body, people)
        return simulate(rng, body, scene, RadarModel(**radar), rig or Rig(), imu or ImuModel())

    return in_room


@pytest.fixture(scope="session")
def laps(in_room):
    """18 m around a room, with the radar at the front of a wheeled body."""
    rig = Rig(translation_m=(0.5, 0.1, 0.1), rotation_rpy_deg=(0, -5, 15), motion="wheeled")
    return in_room(rig=rig)

import numpy as np
import pytest

from radar_drivers.awr1843 import default_profile
from radar_drivers.awr1843.emulator.encoding import encode_packet
from radar_stream.simulation import random_drive

RIG = """
translation_m = [0.2, 0.0, 0.1]
rotation_rpy_deg = [0, 0, 10]
motion = "planar"

[imu]
rotation_rpy_deg = [180, 0, 0]
acceleration_unit = "g"
"""


@pytest.fixture(scope="session")
def simulated():
    return random_drive(seed=1, seconds=4, platform="robot")


@pytest.fixture(scope="session")
def drive(simulated, tmp_path_factory):
    """30 frames, of which 10 to 12 are empty, and an IMU in g that is mounted upside down."""
    folder, imu = tmp_path_factory.mktemp("drive"), simulated.imu
    rows = [
        (cloud.time_ns / 1e9, index, *point)
        for index, cloud in enumerate(simulated.clouds[:30])
        for point in [*cloud.points, (0.05, 0, 0, 0, np.nan)]
        if index not in (10, 11, 12)
    ]
    flip = np.array([1, -1, -1])
    vectors = imu.acceleration_mps2 * flip / 9.80665, imu.angular_velocity_radps * flip
    samples = np.column_stack([imu.time_ns / 1e9, *vectors])
    np.savetxt(folder / "radar.csv", rows, "%.6f", ",", header="t,frame,x,y,z,doppler,snr")
    np.savetxt(folder / "imu.csv", samples, "%.6f", ",", header="t,ax,ay,az,gx,gy,gz")
    (folder / "rig.toml").write_text(RIG)
    (folder / "truth.tum").write_text("0 0 0 0 0 0 0 1\n")
    return folder


@pytest.fixture(scope="session")
def packets(simulated):
    """Ten of TI's, of which the first and the last hold no points."""
    subframe, clouds = default_profile().subframes[0], simulated.clouds[:10]
    return [
        encode_packet(
            cloud.points[: 0 if number in (1, 10) else None],
            subframe,
            version=0x03060000,
            frame_number=number,
            cycles=number * 20_000_000,
        )
        for number, cloud in enumerate(clouds, start=1)
    ]

import csv

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from radar_stream.captures import open_capture
from radar_stream.odometry import Odometry
from radar_stream.readings import ImuBatch
from radar_stream.rig import Rig
from radar_stream.trajectory import Trajectory, absolute_error, read_tum


def replay(path, model, *, imu=True, rig=True):
    capture = open_capture(path)
    odometry = Odometry((rig and capture.rig) or Rig(), "fused", model)
    times_s, estimates = [], []
    for reading in capture:
        if not isinstance(reading, ImuBatch):
            times_s.append(reading.cloud.time_ns / 1e9)
            estimates.append(odometry.step(reading.cloud))
        elif imu:
            odometry.add_imu(reading.samples)
    positions_m = np.array([estimate.position_m for estimate in estimates])
    orientations = np.array([estimate.orientation_xyzw for estimate in estimates])
    return Trajectory(np.array(times_s), positions_m, orientations), estimates


def test_every_still_radar_stays_still(real_data, model):
    with (real_data / "ti/MANIFEST.tsv").open(encoding="utf-8") as manifest:
        rows = [
            row for row in csv.DictReader(manifest, delimiter="\t") if row["sensor_still"] == "yes"
        ]
    assert rows
    for row in rows:
        track, _ = replay(real_data / "ti" / row["file"], model)
        assert np.linalg.norm(track.position_m, axis=1).max() < 0.05, row["file"]
        assert np.degrees(Rotation.from_quat(track.orientation_xyzw).magnitude()).max() < 1, row[
            "file"
        ]


@pytest.mark.parametrize("imu", [True, False])
def test_a_car_follows_its_true_path(real_data, model, imu):
    folder = real_data / "drives/nuscenes/scene-0061_front"
    track, _ = replay(folder, model, imu=imu)
    assert absolute_error(track, read_tum(folder / "truth.tum")).rmse_m < 0.7


def test_a_walk_ends_where_it_began(real_data, model):
    track, _ = replay(real_data / "drives/rio/ti_demo_handheld", model)
    assert np.abs(track.position_m).max() > 3
    assert np.hypot(*track.position_m[-1, :2]) < 0.15
    assert abs(track.position_m[-1, 2]) < 0.7


def test_wrapped_doppler_gives_no_spike_of_speed(real_data, model):
    _, estimates = replay(real_data / "drives/goggles/corridor_headon", model)
    assert 0.7 < max(np.linalg.norm(estimate.velocity_mps) for estimate in estimates) < 2
    assert np.mean([estimate.quality == "good" for estimate in estimates]) > 0.8


def test_a_bare_radar_on_a_kart_agrees_with_its_gyro(real_data, model):
    folder = real_data / "drives/kart/d01_DriveArroundFast"
    bare, _ = replay(folder, model, imu=False, rig=False)
    body, _ = replay(folder, model)
    radar_m = body.position_m + body.rotation.apply(open_capture(folder).rig.translation_m)
    flat = [1, 1, 0]
    bare, radar = (
        Trajectory(body.time_s, position_m * flat, body.orientation_xyzw)
        for position_m in (bare.position_m, radar_m)
    )
    assert absolute_error(bare, radar).rmse_m < 0.6


def test_a_still_radar_in_a_crowd_stays_still(real_data, model):
    (path,) = real_data.glob("ti/*/*_wGroupPeaks.dat")
    track, _ = replay(path, model)
    assert np.linalg.norm(track.position_m, axis=1).max() < 0.05

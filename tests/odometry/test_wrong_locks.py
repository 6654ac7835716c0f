"""Things that move, and outnumber the static world."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from radar_stream.rig import Rig
from radar_stream.simulation import RadarModel, simulate
from radar_stream.simulation.imu import ImuModel
from radar_stream.simulation.motion import RATE_HZ, Motion
from radar_stream.simulation.scenes import Mover, Scene

CAR_RADAR = RadarModel(
    max_range_m=100,
    doppler_step_mps=0.03,
    max_doppler_mps=80,
    has_elevation=False,
    typical_points=7,
    sine_step=0.002,
    azimuth_noise_rad=0.01,
    ground_clutter_share=0,
    own_echoes=0,
)


def behind_a_lorry(speed_mps, lorry_mps, *, world_from_m=20, yaw_rate_radps=0.0):
    """A lorry of 30 points begins 6 m ahead, and draws away at `lorry_mps`."""
    rng, time_s = np.random.default_rng(0), np.arange(len(speed_mps)) / RATE_HZ
    forward = np.exp(1j * yaw_rate_radps * time_s)
    place_m = np.cumsum(speed_mps * forward) / RATE_HZ
    ahead_m = (place_m + (6 + lorry_mps * time_s) * forward)[:: RATE_HZ // 10]
    body = Motion(
        np.c_[place_m.real, place_m.imag, np.full(len(time_s), 0.3)],
        Rotation.from_euler("z", yaw_rate_radps * time_s[:, None]),
    )
    path_m = np.pad(np.c_[ahead_m.real, ahead_m.imag], ((0, 2), (0, 0)), mode="edge")
    offsets_m = rng.normal([0, 0, 0.5], [2, 1.5, 0.1], (30, 3))
    lorry = Mover(np.pad(path_m, ((0, 0), (0, 1))), offsets_m, np.full(30, 15.0), 0.02)
    landmarks_m = rng.uniform([world_from_m, -60, 0], [world_from_m + 150, 60, 1], (150, 3))
    scene = Scene(landmarks_m, rng.normal(0, 3, 150), np.empty((0, 4)), [lorry])
    rig = Rig(translation_m=(1.5, 0, 0.2), motion="wheeled")
    return simulate(rng, body, scene, CAR_RADAR, rig, ImuModel())


@pytest.mark.parametrize("imu", [True, False])
@pytest.mark.parametrize(("speed_mps", "lorry_mps"), [(0.0, 0.8), (8.0, 0.0), (8.0, 0.5)])
def test_a_start_behind_a_lorry_finds_the_world_beyond_it(run, imu, speed_mps, lorry_mps):
    result = run(behind_a_lorry(np.full(6 * RATE_HZ, speed_mps), lorry_mps), imu=imu)
    assert result.velocity_error_mps[20:].max() < 0.3
    assert result.estimates[0].quality != "good"
    error_m = np.linalg.norm(result.track.position_m[-1] - result.drive.truth.position_m[-1])
    assert error_m < 0.01 + 3 * np.sqrt(result.estimates[-1].pose_covariance[:2, :2].trace())


def test_traffic_that_pulls_away_with_the_body_is_not_called_good(run):
    time_s = np.arange(12 * RATE_HZ) / RATE_HZ
    speed_mps = 0.01 * np.maximum(time_s - 3, 0) ** 3
    result = run(behind_a_lorry(speed_mps, 0.2, world_from_m=500))
    is_wrong = result.velocity_error_mps > 2.5
    assert is_wrong.any()
    assert "good" not in result.column("quality")[is_wrong]


def test_a_lorry_followed_through_a_bend_is_no_fault_of_the_rig(run):
    drive = behind_a_lorry(np.full(12 * RATE_HZ, 6.0), 0.0, world_from_m=-60, yaw_rate_radps=0.2)
    assert np.median(run(drive).velocity_error_mps[60:]) < 0.2


def test_what_a_wrong_lock_taught_is_taken_back(run, laps):
    def askew(points):
        rays = points[:, :3] / np.linalg.norm(points[:, :3], axis=1, keepdims=True)
        return np.c_[points[:, :3], -rays @ [-2.0, 1.4, 0], points[:, 4]].astype("f")

    clouds = [replace(c, points=askew(c.points)) for c in laps.clouds[:40]] + laps.clouds[40:]
    assert run(replace(laps, clouds=clouds)).velocity_error_mps[100:].max() < 0.1

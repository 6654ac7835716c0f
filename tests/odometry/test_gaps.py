"""A board that is unplugged, and returns."""

from dataclasses import replace

import numpy as np
import pytest

from radar_stream.odometry.filter import MotionFilter
from radar_stream.simulation import motion


def unplugged(drive, first, last, longer_s=0):
    """Without those frames. The rest of the drive, IMU included, comes `longer_s` later."""
    kept, late_ns = np.r_[:first, last : len(drive.clouds)], longer_s * 10**9
    clouds = [
        replace(drive.clouds[i], time_ns=drive.clouds[i].time_ns + late_ns * int(i >= last))
        for i in kept
    ]
    time_ns = drive.imu.time_ns + late_ns * (drive.imu.time_ns > drive.clouds[first].time_ns)
    imu = replace(drive.imu, time_ns=time_ns)
    return replace(drive, clouds=clouds, imu=imu, truth=drive.truth[kept], twist=drive.twist[kept])


def assert_covered(result, frames):
    track, truth = result.track, result.drive.truth
    for i in frames:
        covariance = result.estimates[i].pose_covariance
        error_m = np.linalg.norm(track.position_m[i] - truth.position_m[i])
        assert error_m < 3 * np.sqrt(covariance[:3, :3].trace())
        turn_rad = (track.rotation[i] * truth.rotation[i].inv()).magnitude()
        assert turn_rad < 3 * np.sqrt(covariance[3:, 3:].trace())


@pytest.mark.parametrize("imu", [True, False])
@pytest.mark.parametrize("longer_s", [3600, 30 * 86_400])
def test_a_long_gap_is_owned_up_to_at_once_and_the_lock_returns(run, laps, imu, longer_s):
    result = run(unplugged(laps, 60, 110, longer_s), imu=imu)
    assert result.estimates[60].quality != "good"
    assert_covered(result, range(60, 70))
    assert result.estimates[70].pose_covariance[5, 5] < 11
    assert result.estimates[70].quality == "good"
    assert result.velocity_error_mps[70:].max() < 0.25


def test_a_long_gap_takes_no_more_steps_than_a_frame(run, laps, monkeypatch):
    steps, coast = [], MotionFilter.coast
    monkeypatch.setattr(MotionFilter, "coast", lambda *a, **k: steps.append(coast(*a, **k)))
    result = run(unplugged(laps, 20, 190, 3600), "doppler", imu=False)
    assert len(steps) == len(result.estimates)


@pytest.mark.parametrize("imu", [True, False])
def test_a_body_that_sets_off_during_a_gap_is_not_thought_still(run, laps, imu):
    result = run(unplugged(laps, 8, 55), imu=imu)
    assert_covered(result, [8, 9])
    if imu:
        assert np.linalg.norm(result.track.position_m[8] - laps.truth.position_m[55]) < 0.6


def test_frames_that_wait_for_a_late_imu_do_not_hide_a_gap(run, in_room):
    drive = in_room(motion.handheld(np.random.default_rng(4), 25, 1.2), people=0)
    drive = replace(drive, imu=replace(drive.imu, time_ns=drive.imu.time_ns + 10**8))
    result = run(unplugged(drive, 150, 240))
    assert result.estimates[150].pose_covariance[0, 0] > 1

from dataclasses import replace

import msgspec
import numpy as np
import pytest
from scipy.ndimage import gaussian_filter1d
from scipy.spatial.transform import Rotation

from radar_drivers.frames import ImuSamples
from radar_stream.rig import ImuPlacement, Rig
from radar_stream.simulation import motion, random_drive
from radar_stream.simulation.imu import ImuModel
from radar_stream.simulation.motion import RATE_HZ, Motion
from radar_stream.trajectory import absolute_error


@pytest.mark.parametrize(
    ("mode", "imu", "limit_m"),
    [
        ("fused", True, 0.15),
        ("fused", False, 0.3),
        ("doppler", True, 0.15),
        ("doppler", False, 0.3),
        ("snn", True, 1.5),
        ("snn", False, 2.0),
    ],
)
def test_laps_are_followed(run, laps, mode, imu, limit_m):
    result = run(laps, mode, imu=imu)
    assert result.scores.ate_m < limit_m
    assert set(result.column("used_imu")) == {imu}


def test_a_bare_radar_finds_its_heading_and_holds_roll_and_pitch(run, in_room):
    result = run(in_room(), imu=False)
    assert result.scores.heading_error_deg < 5
    assert np.abs(result.column("orientation_xyzw")[:, :2]).max() < 1e-9
    assert np.mean(result.column("quality") == "good") > 0.9


def test_the_network_takes_part_in_the_default(run, laps):
    fused, doppler = (run(laps, mode).column("velocity_mps") for mode in ("fused", "doppler"))
    assert np.abs(fused - doppler).max() > 1e-3


def test_static_points_are_told_from_the_rest(run, in_room):
    drive = in_room(people=4)
    moving = np.flatnonzero(drive.twist[:, 0] > 0.5)
    estimates = run(drive).estimates
    found = np.concatenate([estimates[i].static for i in moving])
    truth = ~np.isnan(np.concatenate([drive.true_azimuth_rad[i] for i in moving]))
    assert found[truth].mean() > 0.85
    assert found[~truth].mean() < 0.4


@pytest.mark.parametrize("imu", [True, False])
def test_a_turn_on_the_spot_is_seen_although_nothing_has_doppler(run, in_room, imu):
    time_s = np.arange(8 * RATE_HZ) / RATE_HZ
    yaw_rad = np.pi / 4 * (1 - np.cos(np.pi * np.clip((time_s - 3) / 3, 0, 1)))
    body = Motion(
        np.tile([0.0, 0.0, 0.5], (len(time_s), 1)), Rotation.from_euler("z", yaw_rad[:, None])
    )
    track = run(in_room(body, people=0), imu=imu).track
    assert track.rotation[-1].as_euler("ZYX", degrees=True)[0] == pytest.approx(90, abs=6)
    assert np.abs(track.position_m).max() < 0.05


@pytest.mark.parametrize("imu", [True, False])
def test_a_standstill_among_passers_by_stays_still(run, in_room, imu):
    track = run(in_room(motion.standstill(120), people=3), imu=imu).track
    assert np.linalg.norm(track.position_m, axis=1).max() < 0.05
    assert np.abs(track.rotation.as_euler("ZYX", degrees=True)[:, 0]).max() < 1


def test_a_start_at_speed_is_levelled_and_followed(run, in_room):
    body = motion.wheeled(np.random.default_rng(1), 20, 2.0)
    rig = Rig(rotation_rpy_deg=(0, 0, 0))
    tilted = body.of_sensor(Rig(rotation_rpy_deg=(10, -15, 0)))
    result = run(in_room(tilted, rig=rig))
    assert result.drive.twist[0, 0] > 0.5
    roll_pitch = result.track.rotation[-1].as_euler("ZYX", degrees=True)[:0:-1]
    assert roll_pitch == pytest.approx([10, -15], abs=2)
    assert abs(result.track.position_m[-1, 2]) < 0.3
    assert np.median(result.velocity_error_mps) < 0.08


def test_stairs_are_climbed(run, in_room):
    level = motion.handheld(np.random.default_rng(2), 20, 1.0)
    distance_m = np.linalg.norm(
        np.diff(level.position_m[:, :2], axis=0, prepend=0), axis=1
    ).cumsum()
    rise_m = gaussian_filter1d(np.clip(0.6 * (distance_m - distance_m[-1] / 3), 0, 3), 40)
    body = Motion(level.position_m + np.outer(rise_m, [0, 0, 1]), level.rotation)
    height_m = run(in_room(body, people=0)).track.position_m[-1, 2]
    assert height_m == pytest.approx(body.position_m[-1, 2] - body.position_m[0, 2], abs=0.3)


@pytest.mark.parametrize("imu", [True, False])
def test_a_mount_that_is_ten_degrees_off_is_corrected(run, laps, imu):
    wrong = msgspec.structs.replace(laps.rig, rotation_rpy_deg=(0, -12, 22))
    assert run(laps, rig=wrong, imu=imu).scores.ate_m < 0.4


@pytest.mark.parametrize("offset_s", [-0.1, 0.1])
def test_a_clock_offset_is_tolerated(run, in_room, offset_s):
    drive = in_room(motion.handheld(np.random.default_rng(4), 25, 1.2), people=0)
    shifted = replace(drive.imu, time_ns=drive.imu.time_ns + round(offset_s * 1e9))
    track = run(replace(drive, imu=shifted)).track
    assert absolute_error(track, drive.truth).rmse_m < 0.15
    assert abs(track.position_m[-1, 2]) < 0.5


def test_a_gyro_bias_is_learnt_without_standing_still(run, in_room):
    drive = in_room(motion.circuit(60, 1.0), imu=ImuModel(gyro_bias_radps=0.0))
    biased = drive.imu.angular_velocity_radps + np.array([0, 0, 0.01])
    drive = replace(drive, imu=replace(drive.imu, angular_velocity_radps=biased))
    moving = replace(drive, clouds=drive.clouds[30:], truth=drive.truth[30:])
    assert run(moving).scores.heading_error_deg < 6  # integrating the gyro gives 19


def test_an_imu_in_its_own_place_axes_and_units_gives_the_same_track(run, in_room):
    body = motion.circuit(20, 1.0)
    drive = in_room(body)
    place = ImuPlacement(
        translation_m=(0.6, -0.3, 0.2),
        rotation_rpy_deg=(180, 0, 90),
        acceleration_unit="g",
        angular_velocity_unit="deg/s",
    )
    own = ImuModel().measure(np.random.default_rng(0), body.of_sensor(place))
    own = ImuSamples(
        own.time_ns, own.acceleration_mps2 / 9.80665, np.degrees(own.angular_velocity_radps)
    )
    assert run(replace(drive, imu=own), rig=Rig(imu=place)).scores.ate_m < 0.2


def test_the_covariance_of_velocity_is_about_right(run):
    inside = []
    for seed, platform in enumerate(["robot", "kart", "kart", "car", "handheld"], 2_000_000):
        result = run(drive := random_drive(seed, 15, platform))
        error = (result.column("velocity_mps") - drive.twist[:, :3])[..., None]
        distance = error.mT @ np.linalg.solve(result.column("twist_covariance")[:, :3, :3], error)
        inside.append(np.mean(distance < 7.81))
    assert 0.9 < np.mean(inside) < 0.99


def test_covariances_are_symmetric_and_never_negative(run, laps):
    for imu in (True, False):
        result = run(laps, imu=imu)
        for name in ("pose_covariance", "twist_covariance"):
            covariance = result.column(name)
            np.testing.assert_allclose(covariance, covariance.mT, atol=1e-9)
            assert np.linalg.eigvalsh(covariance).min() > -1e-9


def pulling_away(seconds, top_speed_mps, radius_m):
    """Out of a standstill so gently that the first seconds show no Doppler."""
    time_s = np.arange(seconds * RATE_HZ) / RATE_HZ
    speed_mps = gaussian_filter1d(top_speed_mps * (time_s > 8), 1.5 * RATE_HZ)
    yaw_rad = np.cumsum(speed_mps * (time_s < 8)) / RATE_HZ / radius_m
    place_m = np.cumsum(speed_mps * np.exp(1j * yaw_rad)) / RATE_HZ
    position_m = np.c_[place_m.real, place_m.imag, np.full(len(time_s), 0.3)]
    return Motion(position_m, Rotation.from_euler("z", yaw_rad[:, None]))


def test_a_creep_in_a_curve_is_not_taken_for_the_gyros_bias(run, in_room):
    drive = in_room(pulling_away(25, 1.0, 3.0), rig=Rig(motion="wheeled"), doppler_step_mps=0.2)
    turn = run(drive).track.rotation[-1] * drive.truth.rotation[-1].inv()
    assert abs(turn.as_rotvec()[2]) < 0.012


def test_a_velocity_that_is_carried_forward_keeps_up(run, in_room):
    drive = in_room(motion.wheeled(np.random.default_rng(1), 30, 3.0), rig=Rig(motion="wheeled"))
    result = run(replace(drive, imu=replace(drive.imu, time_ns=drive.imu.time_ns + 10**8)))
    error = (result.column("velocity_mps") - drive.twist[:, :3])[..., None]
    distance = error.mT @ np.linalg.solve(result.column("twist_covariance")[:, :3, :3], error)
    assert np.mean(distance[100:] < 7.81) > 0.9


def test_corrections_never_move_the_position_faster_than_the_body(run, laps):
    result = run(laps)
    steps_m = np.linalg.norm(np.diff(result.track.position_m, axis=0), axis=1)
    assert steps_m.max() < 0.11 * np.linalg.norm(result.column("velocity_mps"), axis=1).max()
    assert not steps_m[-3:].any()


@pytest.mark.parametrize("imu", [True, False])
def test_the_same_input_gives_the_same_bits(run, laps, imu):
    first, second = (run(laps, imu=imu) for _ in range(2))
    for name in ("position_m", "orientation_xyzw", "pose_covariance", "twist_covariance"):
        np.testing.assert_array_equal(first.column(name), second.column(name))

from dataclasses import replace

import msgspec
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from radar_drivers.errors import InputError
from radar_drivers.frames import ImuSamples, PointCloud
from radar_stream.odometry import Odometry
from radar_stream.odometry.timeline import Timeline
from radar_stream.rig import Rig
from radar_stream.simulation import motion

either_way = pytest.mark.parametrize("imu", [True, False])


def with_points(drive, change):
    clouds = [
        replace(cloud, points=change(i, cloud.points)) for i, cloud in enumerate(drive.clouds)
    ]
    return replace(drive, clouds=clouds)


@either_way
@pytest.mark.parametrize("settings_known", [True, False])
def test_doppler_that_wraps_is_unwrapped(run, in_room, imu, settings_known):
    drive = in_room(motion.circuit(20, 1.5), doppler_step_mps=0.125, max_doppler_mps=1.0)
    if not settings_known:
        drive = replace(drive, clouds=[PointCloud(c.time_ns, c.points) for c in drive.clouds])
    assert run(drive, imu=imu).velocity_error_mps.max() < 0.4


@either_way
def test_a_radar_without_elevation_keeps_its_height(run, in_room, imu):
    result = run(in_room(has_elevation=False), imu=imu)
    assert result.scores.ate_m < 0.4
    assert np.abs(result.track.position_m[:, 2]).max() < 0.3


@either_way
def test_frames_of_two_points_keep_the_lock(run, laps, imu):
    rng = np.random.default_rng(0)
    sparse = with_points(laps, lambda i, points: rng.permutation(points)[:2] if i > 50 else points)
    assert np.median(run(sparse, imu=imu).velocity_error_mps[50:150]) < 0.15


def test_blindness_is_reported_the_pose_is_held_and_the_lock_returns(run, laps):
    result = run(with_points(laps, lambda i, p: p[:0] if 60 <= i < 110 else p), imu=False)
    quality, position_m = result.column("quality"), result.column("position_m")
    assert list(quality[[55, 70, 80, 109, 130]]) == ["good", "degraded", "lost", "lost", "good"]
    assert (position_m[80:110] == position_m[80]).all()
    assert (
        result.column("orientation_xyzw")[80:110] == result.estimates[80].orientation_xyzw
    ).all()
    spread = result.column("pose_covariance")[:, 0, 0]
    assert spread[109] > spread[80] + 1
    assert result.velocity_error_mps[115:].max() < 0.3


@pytest.mark.parametrize("mode", ["fused", "snn", "doppler"])
def test_a_radar_that_never_sees_anything_is_lost(model, mode):
    odometry = Odometry(Rig(), mode, model)
    for frame in range(5):
        estimate = odometry.step(PointCloud(frame * 10**8, np.empty((0, 5), np.float32)))
        assert estimate.quality == "lost"
        assert estimate.position_m.tolist() == [0, 0, 0]


def lorry(points, velocity_mps):
    """The same points, with the Doppler of something that fills the view and moves."""
    rays = points[:, :3] / np.linalg.norm(points[:, :3], axis=1, keepdims=True)
    return np.c_[points[:, :3], np.round(-rays @ velocity_mps / 0.12) * 0.12, points[:, 4]].astype(
        "f"
    )


def test_with_an_imu_a_lorry_that_fills_the_view_is_sat_out(run, laps):
    drive = with_points(laps, lambda i, p: lorry(p, [-2, 0, 0]) if 80 <= i < 95 else p)
    result = run(drive)
    assert result.velocity_error_mps.max() < 0.4
    assert result.estimates[92].quality == "degraded"


@either_way
def test_a_wrong_lock_does_not_last(run, laps, imu):
    drive = with_points(laps, lambda i, p: lorry(p, [-2.5, 0, 0]) if 60 <= i < 100 else p)
    assert run(drive, imu=imu).velocity_error_mps[135:].max() < 0.3


def test_an_imu_bridges_a_gap_in_the_frames(run, laps):
    assert run(without_frames(laps, 80, 100)).scores.ate_m < 0.25


def test_it_carries_on_when_the_imu_stops(run, laps):
    result = run(replace(laps, imu=laps.imu[:800]))
    assert list(result.column("used_imu")[[70, 90]]) == [True, False]
    assert result.scores.ate_m < 0.3


@pytest.mark.parametrize(
    "stamp_ns",
    [
        lambda i, ns: ns - 10**8 * (i % 10 == 5),
        lambda i, ns: 0 if i % 10 == 5 else ns,
        lambda i, ns: ns - 86_400 * 10**9 * (i > 100),
        lambda i, ns: ns + 86_400 * 10**9 * (i == 100),
    ],
    ids=["repeated", "zero", "set back", "leaping"],
)
def test_bad_stamps_do_not_bend_the_track(run, laps, stamp_ns):
    clouds = [
        replace(c, time_ns=stamp_ns(i, c.time_ns + 10**18)) for i, c in enumerate(laps.clouds)
    ]
    found, expected = (
        run(drive, imu=False).track for drive in (replace(laps, clouds=clouds), laps)
    )
    assert np.abs(found.position_m - expected.position_m).max() < 0.05


@given(st.lists(st.integers(-(2**62), 2**62), max_size=20))
def test_time_always_moves_on(stamps_ns):
    timeline = Timeline()
    assert all(timeline.advance(stamp_ns) > 0 for stamp_ns in stamps_ns)


any_points = st.integers(0, 12).flatmap(
    lambda count: arrays(np.float32, (count, 5), elements=st.floats(-300, 300, width=32))
)


@pytest.mark.filterwarnings("error")
@given(
    st.lists(st.tuples(any_points, st.integers(-(10**9), 10**9)), max_size=6),
    st.sampled_from(["fused", "snn", "doppler"]),
    st.sampled_from(["free", "planar", "wheeled"]),
)
def test_any_points_give_a_finite_pose(model, frames, mode, kind):
    odometry = Odometry(Rig(translation_m=(1, 0, 0), motion=kind), mode, model)
    for points, time_ns in frames:
        estimate = odometry.step(PointCloud(time_ns, points))
        assert np.isfinite(estimate.position_m).all()
        assert np.isfinite(estimate.pose_covariance).all()
        assert np.linalg.norm(estimate.orientation_xyzw) == pytest.approx(1)
        assert estimate.static.shape == (len(points),)


@pytest.mark.parametrize(
    ("force", "rate", "words"),
    [
        (np.eye(3) / 9.81, np.eye(3), "it is in g"),
        (np.eye(3) * 102, np.eye(3), "in m/s² or in g"),
        (np.eye(3), np.eye(3) * 57.3, "it is in deg/s"),
        (np.diag([1, -1, -1]), np.diag([1, -1, -1]), "the IMU's axes"),
    ],
)
def test_a_wrong_imu_is_named(run, laps, force, rate, words):
    imu = laps.imu
    wrong = ImuSamples(
        imu.time_ns, imu.acceleration_mps2 @ force, imu.angular_velocity_radps @ rate
    )
    with pytest.raises(InputError, match=words):
        run(replace(laps, imu=wrong))


@either_way
def test_a_rig_in_the_wrong_axes_is_named(run, in_room, imu):
    drive = in_room(rig=Rig(translation_m=(0.2, 0, 0), motion="wheeled"))
    with pytest.raises(InputError, match="the rig's rotation is wrong"):
        run(drive, rig=msgspec.structs.replace(drive.rig, rotation_rpy_deg=(0, 0, -90)), imu=imu)


def test_points_in_the_wrong_axes_are_named(run, laps):
    drive = with_points(
        laps, lambda _, points: points[:, [1, 0, 2, 3, 4]] * np.float32([-1, 1, 1, 1, 1])
    )
    with pytest.raises(InputError, match="TI's axes"):
        run(drive)


@pytest.mark.parametrize("yaw_deg", [90, 180])
def test_a_free_rig_that_disagrees_with_its_imu_is_named(run, in_room, caplog, yaw_deg):
    result = run(in_room(), rig=Rig(rotation_rpy_deg=(0, 0, yaw_deg)))
    assert caplog.text.count("check that the rig's rotations are right") == 1
    assert np.mean(result.column("quality")[100:] == "degraded") > 0.6


def without_frames(drive, first, last):
    kept = np.r_[:first, last : len(drive.clouds)]
    return replace(drive, clouds=[drive.clouds[i] for i in kept], truth=drive.truth[kept])


@pytest.mark.parametrize(
    "spoil",
    [
        lambda drive: without_frames(replace(drive, imu=None), 60, 110),
        lambda drive: with_points(
            replace(drive, imu=None), lambda i, p: p[:0] if 60 <= i < 110 else p
        ),
        lambda drive: with_points(drive, lambda i, p: p[:0] if 50 <= i < 150 else p),
    ],
    ids=["gap", "blind", "blind with an IMU"],
)
def test_the_pose_covariance_covers_what_was_missed(run, laps, spoil):
    result = run(spoil(laps))
    truth, covariance = result.drive.truth[-1:], result.estimates[-1].pose_covariance
    error_m = np.linalg.norm(result.track.position_m[-1] - truth.position_m[0])
    turn_rad = (result.track.rotation[-1] * truth.rotation[0].inv()).magnitude()
    assert 0.1 < error_m < 3 * np.sqrt(covariance[:2, :2].trace())
    assert turn_rad < 3 * np.sqrt(covariance[3:, 3:].trace())


def test_long_blindness_does_not_let_a_gyros_bias_tip_the_body(run, in_room):
    drive = in_room(motion.standstill(90), people=0, frame_period_s=0.5)
    rates_radps = drive.imu.angular_velocity_radps + np.array([0.01, 0, 0])
    drive = replace(drive, imu=replace(drive.imu, angular_velocity_radps=rates_radps))
    track = run(with_points(drive, lambda i, p: p[:0] if i < 175 else p)).track
    assert np.abs(track.rotation[-1].as_euler("ZYX", degrees=True)[1:]).max() < 3


@either_way
def test_the_vehicles_own_echoes_alone_are_never_good(run, laps, imu):
    own = np.float32([[0.4, 0, 0, 0, 20], [0.5, 0.5, 0, 0, 20], [0.6, -0.7, 0, 0, 20]])
    assert "good" not in run(with_points(laps, lambda *_: own), imu=imu).column("quality")

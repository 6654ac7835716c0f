import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.spatial.transform import Rotation

from radar_drivers.errors import InputError
from radar_stream import rotations
from radar_stream.odometry.inertial import ImuBuffer
from radar_stream.processing.projection import Polar, RangeAzimuth, project
from radar_stream.rig import load_rig
from radar_stream.simulation import RadarModel, motion, random_drive, room_tour
from radar_stream.simulation.imu import ImuModel

vectors = arrays(np.float64, 3, elements=st.floats(-3.2, 3.2))


@given(vectors)
def test_rotations_agree_with_scipy(vector):
    expected = Rotation.from_rotvec(vector)
    np.testing.assert_allclose(
        rotations.from_rotation_vector(vector), expected.as_matrix(), atol=1e-12
    )
    assert Rotation.from_quat(rotations.to_quaternion(expected.as_matrix())).approx_equal(expected)
    euler = Rotation.from_euler("xyz", vector).as_matrix()
    np.testing.assert_allclose(rotations.from_roll_pitch_yaw(vector), euler, atol=1e-12)


def point(range_m, azimuth_deg, elevation_deg, doppler_mps=0.0, snr_db=20.0):
    turn = Rotation.from_euler("ZY", [azimuth_deg, -elevation_deg], degrees=True)
    return [*turn.apply([range_m, 0, 0]), doppler_mps, snr_db]


def test_a_point_up_and_to_the_left_is_drawn_up_and_to_the_left():
    picture = project(np.float32([point(1.5, 21, 5, -0.7, 30)]))
    assert np.argwhere(picture[0]).tolist() == [[5, 21]]
    assert picture[:, 5, 21] == pytest.approx([0.75, -0.7, 0.75])


def test_the_nearest_point_of_a_cell_is_shown_and_those_out_of_view_are_not():
    hidden = [point(7, 1, 1), point(2, 70, 1), point(2, 1, -20)]
    picture = project(
        np.float32([point(3, 1, 1, 1), point(1.2, 1, 1, 2, np.nan), point(4, 1, 1, 3), *hidden])
    )
    assert picture[:, picture[0] > 0].T.tolist() == [pytest.approx([0.8, 2, 0.5])]


@given(arrays(np.float32, (9, 5), elements=st.floats(-500, 500, width=32)))
def test_the_view_from_above_keeps_every_point(points):
    view, polar = RangeAzimuth(), Polar.of(points)
    assert set(np.flatnonzero(view(polar)[0])) == set(view.cells(polar))


def test_summed_imu_samples_give_the_true_turn_and_change_of_velocity():
    body = motion.handheld(np.random.default_rng(0), 5, 1.5)
    buffer = ImuBuffer(None)
    buffer.add(ImuModel(200, 0, 0, 0, 0, 0).measure(np.random.default_rng(0), body))
    turn_rad, gain_mps = buffer.take(3_100_000_000, 0.1).integrate(np.zeros(6))
    before, after = body.rotation[600], body.rotation[620]
    assert turn_rad == pytest.approx((before.inv() * after).as_rotvec(), abs=2e-5)
    change_mps = after.apply(body.velocity_mps[620]) - before.apply(body.velocity_mps[600])
    middle = before * Rotation.from_rotvec(turn_rad / 2)
    assert middle.apply(gain_mps) - [0, 0, 0.980665] == pytest.approx(change_mps, abs=3e-3)


def test_both_ways_to_write_a_rigs_rotation_agree(tmp_path):
    (tmp_path / "a.toml").write_text("\ufeffrotation_rpy_deg = [0, 0, 90]\r\n", encoding="utf-8")
    (tmp_path / "b.toml").write_text("rotation_xyzw = [0, 0, 0.707, 0.707]")
    for name in ("a.toml", "b.toml"):
        assert load_rig(tmp_path / name).rotation() @ [1, 0, 0] == pytest.approx([0, 1, 0])


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("translation = [1, 0, 0]", "unknown field `translation`"),
        ("translation_m = [1150, 0, 0]", "in metres"),
        ("translation_m = [nan, 0, 0]", "in metres"),
        ("rotation_xyzw = [0, 0, 0, 0]", "length 1"),
        ("rotation_xyzw = [0, 0, 0, 1]\nrotation_rpy_deg = [0, 0, 0]", "not both"),
        ('motion = "tracked"', "motion"),
        ("motion = wheeled", "line 1"),
    ],
)
def test_a_bad_rig_is_refused_with_the_cause(tmp_path, text, words):
    (tmp_path / "rig.toml").write_text(text)
    with pytest.raises(InputError, match=words):
        load_rig(tmp_path / "rig.toml")


@pytest.mark.parametrize("platform", ["robot", "kart", "car", "handheld", "drone", "tripod"])
def test_simulated_doppler_is_quantised_wrapped_and_true_to_the_motion(platform):
    drive = random_drive(7, 5, platform)
    errors = []
    for cloud, twist, azimuth_rad in zip(
        drive.clouds, drive.radar_twist, drive.true_azimuth_rad, strict=True
    ):
        doppler_mps, span_mps = cloud.points[:, 3], 2 * cloud.max_doppler_mps
        bins = doppler_mps / cloud.doppler_step_mps
        assert bins == pytest.approx(bins.round(), abs=1e-3)
        assert (np.abs(doppler_mps) <= 1.01 * cloud.max_doppler_mps).all()
        rays = cloud.points[:, :3] / np.linalg.norm(cloud.points[:, :3], axis=1, keepdims=True)
        error_mps = (doppler_mps + rays @ twist[:3] + span_mps / 2) % span_mps - span_mps / 2
        allowed_mps = cloud.doppler_step_mps + 0.1 * np.linalg.norm(twist[:3])
        errors.extend(np.abs(error_mps[~np.isnan(azimuth_rad)]) / allowed_mps)
    assert np.median(errors) < 0.7


def test_a_seed_gives_the_same_drive_again():
    first, second = (random_drive(3, 4).clouds[-1].points for _ in range(2))
    np.testing.assert_array_equal(first, second)


def test_the_tour_ends_where_it_began():
    truth = room_tour(RadarModel(), 20).truth
    assert np.abs(truth.position_m).max() > 2
    assert np.abs(truth.position_m[-1]).max() < 1e-3
    assert truth.rotation[-1].magnitude() < 1e-3

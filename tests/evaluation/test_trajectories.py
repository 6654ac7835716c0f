from dataclasses import astuple, replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from radar_drivers.errors import InputError
from radar_stream import trajectory
from radar_stream.evaluation.odometry import evaluate, relative_error
from radar_stream.trajectory import Trajectory, absolute_error, associate, read_tum

TIME_S = np.arange(200) / 10
ROWS = "1.5 1 2 3 0 0 0 1\n2.5 4 5 6.5 0 0 1 0\n"
vectors = st.lists(st.floats(-100, 100), min_size=3, max_size=3)


def helix(time_s=TIME_S):
    position_m = np.c_[5 * np.cos(time_s / 5), 5 * np.sin(time_s / 5), time_s / 10]
    return Trajectory(
        time_s, position_m, Rotation.from_rotvec(np.outer(time_s, [0, 0, 0.2])).as_quat()
    )


def line(speed_mps):
    return Trajectory(
        TIME_S, np.outer(TIME_S, [speed_mps, 0, 0]), np.tile([0, 0, 0, 1.0], (200, 1))
    )


def test_the_five_figures():
    truth = line(1)[:4]
    estimate = replace(truth, position_m=truth.position_m + np.outer([0, 1, 3, 8], [0, 1, 0]))
    figures = astuple(absolute_error(estimate, truth, align=False))
    assert figures == pytest.approx((18.5**0.5, 3, 2, 9.5**0.5, 8))


@given(vectors, vectors, st.sampled_from(["rigid", "start"]))
def test_alignment_undoes_any_rigid_motion(turn_rad, shift_m, alignment):
    truth, turn = helix(), Rotation.from_rotvec(turn_rad)
    moved = Trajectory(
        TIME_S, turn.apply(truth.position_m) + shift_m, (turn * truth.rotation).as_quat()
    )
    report = evaluate(moved, truth, alignment, None, 0.25).report
    assert report.ate.max_m < 1e-9
    assert report.relative.translation.max_m < 1e-9


@pytest.mark.parametrize("factors", [(1.2, 1.2, 1.2), (1, 1, -1)])
def test_alignment_neither_scales_nor_mirrors(factors):
    truth = helix()
    assert absolute_error(replace(truth, position_m=truth.position_m * factors), truth).rmse_m > 0.1


def test_relative_error_shows_a_wrong_scale():
    error = relative_error(line(1.03), line(1), 10)
    assert (error.translation.median_m, error.rotation_rmse_deg) == pytest.approx((0.3, 0))
    assert error.translation_percent == pytest.approx(3, abs=0.05)
    assert relative_error(line(1), line(0), 10) is None


def test_the_denser_trajectory_is_interpolated_but_not_over_gaps():
    dense_s = np.arange(-1, 15, 0.013)
    sparse, dense = helix(), helix(dense_s[(dense_s < 4.95) | (dense_s > 5.95)])
    for estimate, truth in (associate(sparse, dense), associate(dense, sparse)):
        assert estimate.time_s.tolist() == [*TIME_S[:50], *TIME_S[60:150]]
        np.testing.assert_allclose(estimate.position_m, truth.position_m, atol=1e-5)
        assert (estimate.rotation.inv() * truth.rotation).magnitude().max() < 1e-9


def test_two_clocks_are_named():
    with pytest.raises(InputError, match=r"1000\.000 to 1019\.900 s.*one clock"):
        absolute_error(helix(), helix(TIME_S + 1000))


@pytest.mark.parametrize(
    "text",
    [
        ROWS,
        "\ufeff# 2 poses of 8 values\r\n" + ROWS.replace("\n", " \r\n\r\n"),
        "Drive 7\ntimestamp,tx,ty,tz,qx,qy,qz,qw\n" + ROWS.replace(" ", ", "),
        ROWS.replace(" ", ";").replace(".", ","),
        ROWS.replace(" ", "\t"),
        "".join(reversed(ROWS.splitlines(keepends=True))),
    ],
)
def test_tum_files_as_people_keep_them(tmp_path, text):
    (file := tmp_path / "poses.txt").write_bytes(text.encode())
    poses = read_tum(file)
    assert poses.time_s.tolist() == [1.5, 2.5]
    assert poses.position_m.tolist() == [[1, 2, 3], [4, 5, 6.5]]
    assert poses.orientation_xyzw.tolist() == [[0, 0, 0, 1], [0, 0, 1, 0]]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "no rows"),
        ("1 0 0 0 0 1 0 0 0 0 1 0\n", "line 1: a row should hold t x y z"),
        ("# t x y z qw qx qy qz\n" + ROWS, "another order"),
        ("n/a 0 0 0 0 0 0 1\n" + ROWS, "line 1: a value is missing"),
        (ROWS + "3 1 2\n", "line 3"),
        (ROWS + "3 nan 0 0 0 0 0 1\n", "line 3: a value is missing"),
        (ROWS + "3 0 0 0 0 0 0 0\n", "line 3: qx qy qz qw must have length 1"),
        ("1700000000000000000 0 0 0 0 0 0 1\n", "in seconds"),
        (ROWS * 3, "more than 5 poses"),
    ],
)
def test_bad_tum_files_are_explained(tmp_path, monkeypatch, text, words):
    monkeypatch.setattr(trajectory, "MAX_POSES", 5)
    (file := tmp_path / "poses.tum").write_text(text)
    with pytest.raises(InputError, match=words):
        read_tum(file)

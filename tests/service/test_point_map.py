import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from radar_stream.messages import Points
from radar_stream.point_map import PointMap
from radar_stream.results import MAP, PoseResults
from radar_stream.rig import Rig
from radar_stream.stages import Facts

QUARTER_TURN = [0, 0, 0.5**0.5, 0.5**0.5]


def points(rows_m, static=1.0):
    cloud = np.c_[rows_m, np.zeros((len(rows_m), 2))].astype(np.float32)
    header = {"sensor": "radar", "source": "replay", "stamp_ns": 1, "frame": 0, "received_ns": 2}
    return Points(**header, points=cloud, static=np.full(len(cloud), static, np.float32))


def saved(rig, *messages):
    results = PoseResults(rig)
    for message in messages:
        list(results.lines(message))
    header, body = results.finish(Facts())[MAP].split(b"end_header\n")
    vertices = np.frombuffer(body, [("position_m", "<f4", 3), ("hits", "<u4")])
    assert header.startswith(b"ply\nformat binary_little_endian 1.0\n")
    assert f"element vertex {len(vertices)}\n".encode() in header
    return vertices


def test_static_points_go_through_the_rig_and_the_pose(make_pose):
    rig = Rig(translation_m=(1, 0, 0.5), rotation_rpy_deg=(0, 0, 90))
    frame = points([(2.01, 0.01, 0.01), (2.03, 0.01, 0.01), (7, 0, 0)], static=[0.9, 0.8, 0.2])
    pose = make_pose(position_m=[10, 20, 0], orientation_xyzw=QUARTER_TURN)
    (vertex,) = saved(rig, pose, frame, make_pose(quality="lost"), frame)
    assert vertex["position_m"] == pytest.approx([7.98, 20.99, 0.51])
    assert vertex["hits"] == 2


def test_epochs_are_not_mixed(make_pose):
    frames = [points(np.eye(3)[:count]) for count in (1, 3, 2)]
    messages = [each for i, frame in enumerate(frames) for each in (make_pose(epoch=i), frame)]
    assert saved(Rig(), *messages)["hits"].tolist() == [1, 1, 1]


def test_no_points_make_an_empty_map():
    assert not len(saved(Rig()))


@given(st.integers(0, 1000), st.floats(0.01, 1e4))
def test_a_full_map_grows_coarser_and_loses_no_point(make_pose, seed, spread_m):
    clouds_m = np.random.default_rng(seed).normal(0, spread_m, (3, 300, 3))
    point_map = PointMap(Rig(), max_voxels=100)
    for cloud_m in clouds_m:
        point_map.add(make_pose(position_m=[0, 0, 0]), points(cloud_m))
        vertices = point_map.vertices()
        assert len(vertices) <= 100
    assert vertices[:, 3].sum() == 900
    centre_m = np.average(vertices[:, :3], axis=0, weights=vertices[:, 3])
    assert centre_m == pytest.approx(clouds_m.mean(axis=(0, 1)), abs=1e-6 * spread_m)

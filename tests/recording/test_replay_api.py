import re
from pathlib import Path

import numpy as np
import pytest

import radar_stream
from radar_drivers.errors import InputError
from radar_stream.messages import Points, Pose

FIXTURE = Path(__file__).parent / "format-1"


def places(**options):
    replay = radar_stream.open(FIXTURE, radar="front", **options)
    return {pose.frame: pose.position_m for pose in replay.poses()}


def test_a_part_has_the_poses_of_the_whole_unless_afresh():
    whole, part = places(), places(start=0.76, end=1.46)  # The other radar began 0.21 s earlier.
    assert list(part) == list(range(6, 13))
    assert part == {frame: whole[frame] for frame in part}
    afresh = places(start=0.76, end=1.46, afresh=True)
    assert afresh.keys() == part.keys()
    assert np.linalg.norm(afresh[6]) == 0 < np.linalg.norm(part[6])


def test_a_part_beyond_the_end_is_an_error():
    with pytest.raises(InputError, match=r"read as far as 1\.7 s"):
        places(start=5)


def test_the_data_on_the_way_follows_each_pose():
    replay = radar_stream.open(str(FIXTURE), radar="front", name="mine", odometry="doppler")
    messages = list(replay.messages(Pose, Points))
    assert [(m.kind, m.seq) for m in messages[:4]] == [
        ("pose", 0),
        ("points", 0),
        ("pose", 1),
        ("points", 1),
    ]
    assert {(m.sensor, m.source) for m in messages} == {("mine", "replay")}
    assert replay.fidelity.comparison().differences > 0


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"odometri": "snn"}, "did you mean odometry"),
        ({"odometry": "fast"}, "'fast'"),
        ({"rotate": 90}, "does not apply"),
        ({"rig": Path("absent.toml")}, "absent.toml"),
        ({"radar": "rear"}, "it holds hand, front"),
    ],
)
def test_a_bad_option_is_named(options, complaint):
    with pytest.raises(InputError, match=complaint):
        radar_stream.open(FIXTURE, **{"radar": "front"} | options)


def test_the_manuals_example_runs(capsys):
    manual = (Path(__file__).parents[2] / "docs/python.md").read_text()
    example = re.search(r"```python\n(.*?)```", manual, re.DOTALL)[1]
    exec(example.replace('"recordings"', repr(str(FIXTURE))))
    assert capsys.readouterr().out.count("\n") >= 16 + 6

import json
import shutil
import signal
import sys
from pathlib import Path

import numpy as np
import pytest

RESULTS = {"summary.json", "trajectory.tum", "poses.jsonl", "map.ply"}
EXAMPLE = Path(__file__).parents[2] / "examples/subscribe.py"


def read_poses(out):
    return [json.loads(line) for line in (out / "poses.jsonl").read_bytes().splitlines()]


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


@pytest.fixture
def broken_drive(drive, tmp_path_factory):
    folder = shutil.copytree(drive, tmp_path_factory.mktemp("broken") / "drive")
    with (folder / "radar.csv").open("a") as file:
        file.write("9,30,1,0,0,0,1\n" * 9000 + "9,31,1,0,0,0,1\n" * 9000 + "9,32,1,oops,0,0,1\n")
    return folder


def test_out_holds_a_pose_for_every_frame(cli, drive, tmp_path):
    out = tmp_path / "new" / "results"
    result = cli("replay", drive, "--out", out, "--name", "[bold]v\u00e4nster")
    assert (result.returncode, result.stderr) == (0, "")
    assert contents(out).keys() == RESULTS
    poses = read_poses(out)
    assert [(pose["frame"], pose["seq"]) for pose in poses] == [(i, i) for i in range(30)]
    assert {(pose["sensor"], pose["source"]) for pose in poses} == {
        ("[bold]v\u00e4nster", "replay")
    }
    rows = [[p["stamp_ns"] / 1e9, *p["position_m"], *p["orientation_xyzw"]] for p in poses]
    np.testing.assert_allclose(np.loadtxt(out / "trajectory.tum"), rows, atol=1e-6)
    assert rows[-1][0] == pytest.approx(np.loadtxt(drive / "radar.csv", delimiter=",")[-1, 0])
    summary = json.loads((out / "summary.json").read_text())
    assert summary["poses"] == sum(summary["quality"].values()) == 30
    assert summary["settings"]["rig"]["motion"] == "planar"
    assert summary["timing"]["per_frame_s"] > 0


def test_the_default_runs_the_network(cli, drive, tmp_path):
    assert cli("replay", drive, "--out", tmp_path).returncode == 0
    settings = json.loads((tmp_path / "summary.json").read_text())["settings"]
    assert settings["odometry"] == "fused"
    assert settings["provider"].endswith("ExecutionProvider")


def test_a_rig_option_takes_the_place_of_the_folders(cli, drive, tmp_path):
    (tmp_path / "cart.toml").write_text('motion = "wheeled"')
    assert cli("replay", drive, "--out", tmp_path, "--rig", tmp_path / "cart.toml").returncode == 0
    summary = json.loads((tmp_path / "summary.json").read_text())
    assert summary["settings"]["rig"]["motion"] == "wheeled"


def test_a_second_replay_replaces_only_its_own_results(cli, drive, tmp_path):
    folder = shutil.copytree(drive, tmp_path / "drive")
    for name in ("first", "second"):
        assert cli("replay", folder, "--out", folder, "--name", name).returncode == 0
    assert read_poses(folder)[0]["sensor"] == "second"
    assert {k: v for k, v in contents(folder).items() if k not in RESULTS} == contents(drive)


@pytest.mark.parametrize("name", sorted(RESULTS))
def test_a_users_file_of_the_same_name_is_kept(cli, drive, tmp_path, name):
    (tmp_path / name).write_text("{}")
    result = cli("replay", drive, "--out", tmp_path)
    assert result.returncode == 2
    assert "not from an earlier replay" in result.stderr
    assert contents(tmp_path) == {name: b"{}"}


def test_out_may_not_be_a_file(cli, drive):
    result = cli("replay", drive, "--out", drive / "rig.toml")
    assert result.returncode == 2
    assert "cannot write to" in result.stderr


def test_a_failure_halfway_changes_nothing(cli, drive, broken_drive, tmp_path):
    assert cli("replay", drive, "--out", tmp_path).returncode == 0
    before = contents(tmp_path)
    for out in (tmp_path, tmp_path / "new"):
        result = cli("replay", broken_drive, "--out", out)
        assert result.returncode == 2
        assert "y is 'oops'" in result.stderr
    assert contents(tmp_path) == before


def test_sigterm_halfway_leaves_nothing(start, wait_for, tmp_path):
    (tmp_path / "radar.csv").write_text(
        "t,frame,x,y,z,doppler\n" + "".join(f"{i}00,{i}000,1,0,0,0\n" for i in range(999))
    )
    replay = start("replay", tmp_path, "--out", tmp_path / "out")
    wait_for(lambda: list(tmp_path.glob(".radar-stream-*/poses.jsonl")))
    result = replay.finish(signal.SIGTERM)
    assert (result.returncode, result.stderr) == (1, "radar-stream: interrupted\n")
    assert contents(tmp_path).keys() == {"radar.csv"}


def test_publishing_gives_the_poses_of_offline_replay(
    cli, start, subscribe, endpoint, drive, tmp_path
):
    subscriber = subscribe(endpoint, "")
    replay = start("replay", drive, "--publish", endpoint, "--speed", 1000)
    received = subscriber.until(state="stopped")
    assert replay.finish().returncode == 0
    assert cli("replay", drive, "--out", tmp_path).returncode == 0

    def of(kind):
        return [message for message in received if message["kind"] == kind]

    times = dict.fromkeys(("run", "stamp_ns", "received_ns"))
    assert [pose | times for pose in of("pose")] == [pose | times for pose in read_poses(tmp_path)]
    assert [message["points"]["shape"][0] for message in of("points")][10:13] == [0, 0, 0]
    assert [message["image"]["shape"] for message in of("projection")] == [[3, 16, 64]] * 30
    assert of("imu")
    assert [received[-1][name] for name in ("frames", "poses", "dropped_frames")] == [30, 30, 0]


def test_each_lap_of_a_loop_is_a_new_epoch(start, subscribe, endpoint, drive):
    subscriber = subscribe(endpoint, "pose/")
    replay = start("replay", drive, "--publish", endpoint, "--speed", 20, "--loop")
    poses = subscriber.until(seq=59)
    # Nobody has asked for points so far, so none have been made.
    assert subscribe(endpoint, "points/").until(kind="points")[0]["seq"] == 0
    assert replay.finish(signal.SIGINT).returncode == 0
    first, second = poses[:30], poses[30:]
    assert second[0]["epoch"] == first[-1]["epoch"] + 1
    assert [(p["frame"], p["position_m"]) for p in first] == [
        (p["frame"], p["position_m"]) for p in second
    ]


def test_listen_and_the_example_print_the_stream(cli, start, drive):
    replay = start("replay", drive, "--loop", "--publish", "tcp://127.0.0.1:*", "--name", "[red]")
    endpoint = replay.endpoint()
    example = start(endpoint, command=(sys.executable, EXAMPLE))
    frame, quality, *position_m = example.stdout.readline().split()
    assert (frame.isdigit(), quality.isalpha(), len(position_m)) == (True, True, 3)

    def listen(*options):
        result = cli("listen", endpoint, "--timeout", 90, *options)
        assert result.returncode == 0
        return result.stdout.splitlines()

    for kind in ("pose", "status", "points", "projection", "imu"):
        assert listen("--kind", kind, "--count", 1)[0].startswith(f"{kind}/[red]/ ")
    lines = listen("--json", "--kind", "points", "--name", "[red]", "--count", 5)
    assert {len(row) for line in lines for row in json.loads(line)["points"]} == {5}

    piped = start("listen", endpoint)
    piped.stdout.readline()
    piped.stdout.close()
    assert (piped.wait(90), piped.stderr.read()) == (0, "")


def test_a_fault_in_the_driver_process_is_one_short_message(start, broken_drive):
    options = ("--speed", 1000, "--publish", "tcp://127.0.0.1:*")
    result = start("replay", broken_drive, *options).finish()
    assert result.returncode == 2
    assert len(result.stderr.splitlines()) == 1
    assert "y is 'oops'" in result.stderr


def test_a_ti_captures_losses_are_in_the_summary(cli, ti_capture, tmp_path):
    result = cli("replay", ti_capture, "--out", tmp_path)
    assert "lacks 1 frames" in result.stdout
    summary = json.loads((tmp_path / "summary.json").read_text())
    assert (summary["poses"], summary["losses"]["lost_frames"]) == (20, 1)
    assert summary["duration_s"] == pytest.approx(2.0)

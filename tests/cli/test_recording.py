"""Recording through the commands, and replaying what was recorded."""

import json
import os
import shutil
import signal
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, closing
from itertools import cycle

import pytest
from mcap.reader import make_reader

import radar_stream
from radar_drivers import awr1843, bgt60tr13c
from radar_drivers.virtual_ports import TerminalPort
from radar_stream.mountings import save_rotation
from radar_stream.odometry.model import SHIPPED
from radar_stream.simulation import RadarModel, room_tour
from radar_stream.simulation.gestures import demo_script


@pytest.fixture(scope="module")
def tour():
    clouds = room_tour(RadarModel.from_profile(awr1843.default_profile()), 6).clouds
    return lambda _: (cloud.points for cloud in cycle(clouds))


@pytest.fixture
def record(start, subscribe, endpoint, tour, tmp_path):
    with awr1843.Emulator(tour) as board:

        def launch(*options, folder=tmp_path / "tape"):
            ports = ("--port", board.port, "--data-port", board.data_port, "--publish", endpoint)
            subscriber = subscribe(endpoint, "pose/", "status/")
            return start(
                "run", "--device", "awr1843", *ports, "--record", folder, *options
            ), subscriber

        yield launch


@pytest.fixture
def imu_port():
    with ExitStack() as stack:
        port, unplugged = stack.enter_context(closing(TerminalPort())), threading.Event()

        def loop():
            while not unplugged.wait(0.005):
                port.write(b"0.01,0.02,9.81,0.001,0.002,0.003\n")

        (thread := threading.Thread(target=loop)).start()
        stack.callback(thread.join)
        stack.callback(unplugged.set)
        yield port.name


def substance(messages, kind):
    own = ("run", "source", "seq")
    return [{k: v for k, v in m.items() if k not in own} for m in messages if m["kind"] == kind]


def lines(file):
    return [json.loads(line) for line in file.read_bytes().splitlines()]


def recording_is(state):
    return lambda recording: recording["state"] == state


def test_replay_gives_what_two_radars_gave_through_drops_kills_and_splits(
    start, subscribe, endpoint, cli, tour, imu_port, settings_folder, tmp_path
):
    save_rotation(bgt60tr13c.Hardware().uuid, 180)
    show = demo_script(bgt60tr13c.default_profile().chirps, 6).samples
    with awr1843.Emulator(tour) as ti, bgt60tr13c.Emulator(lambda _: cycle(show)) as hand:
        (tmp_path / "both.toml").write_text(
            f'max_latency_s = 0.25\n[record]\nfolder = "tape"\nsplit_minutes = 0.02\n'
            f'[[radar]]\nname = "..ti"\ndevice = "awr1843"\nimu = "{imu_port}"\n'
            f'port = "{ti.port}"\ndata_port = "{ti.data_port}"\n'
            f'[[radar]]\nname = "hand"\ndevice = "bgt60tr13c"\nport = "{hand.port}"\n'
            "threshold = 0.6\n"
        )
        subscriber = subscribe(endpoint, "pose/", "gesture/", "status/")
        service = start("run", "--config", tmp_path / "both.toml", "--publish", endpoint)
        live = subscriber.until(kind="gesture")
        workers = [pid for title, pid in service.children().items() if "worker" in title]
        for number in (signal.SIGSTOP, signal.SIGCONT, signal.SIGKILL):
            for pid in workers:
                os.kill(pid, number)
            time.sleep(0.5)
        hand.overflow()
        live += subscriber.until(sensor="hand", worker_restarts=bool)
        os.kill(service.children()["driver of ..ti"], signal.SIGKILL)
        live += subscriber.until(kind="gesture") + subscriber.until(sensor="..ti", restarts=bool)
        assert service.finish(signal.SIGINT).returncode == 0
    live += subscriber.until(sensor="hand", state="stopped")
    for status in live[-2:]:
        assert (status["dropped_frames"] > 0, status["recording"]["unrecorded_inputs"]) == (True, 0)

    result = cli("replay", tmp_path / "tape", "--out", tmp_path / "out")
    assert result.stdout.count("The same as") == 2, result.stdout + result.stderr
    poses = substance(lines(tmp_path / "out/__ti/poses.jsonl"), "pose")
    assert poses == substance(live, "pose")
    assert poses[-1]["epoch"] > 0
    assert any(pose["used_imu"] for pose in poses)
    gestures = lines(tmp_path / "out/hand/gestures.jsonl")
    assert substance(gestures, "gesture") == substance(live, "gesture")
    assert gestures[0]["gesture"] == "right"  # A left swipe, at a board that is upside down.

    files = sorted((tmp_path / "tape").iterdir())
    assert len(files) > 6
    with files[-1].open("rb") as file:
        assert make_reader(file, validate_crcs=True).get_summary().statistics.message_count

    watcher = subscribe(endpoint, "pose/", "gesture/", "status/")
    player = start("replay", tmp_path / "tape", "--publish", endpoint, "--speed", 50, "--start", 2)
    assert player.finish().returncode == 0
    played = watcher.until(state="stopped")
    while watcher.socket.poll(1000):
        played += watcher.until()
    places = [pose["position_m"] for pose in substance(played, "pose")]
    assert 0 < len(places) < len(poses)
    assert places == [pose["position_m"] for pose in poses[-len(places) :]]
    assert substance(played, "gesture")[-1]["frame"] == gestures[-1]["frame"]


def test_all_but_the_last_second_outlives_kill_9(record, tmp_path):
    service, subscriber = record()
    live = substance(subscriber.until(recording=lambda r: r["recorded_inputs"] >= 20), "pose")
    service.abandon()
    replay = radar_stream.open(tmp_path / "tape")
    places = [pose.position_m for pose in replay.poses()]
    assert len(places) >= 20 - replay.capture.skipped_frames
    assert places[: len(live)] == [pose["position_m"] for pose in live[: len(places)]]
    assert replay.capture.gaps.unfinished_files == 1


def test_a_second_run_adds_files_and_a_killed_recorder_leaves_a_counted_gap(record, cli, tmp_path):
    first, subscriber = record()
    subscriber.until(kind="pose", frame=5)
    first.finish(signal.SIGINT)
    poses = subscriber.until(state="stopped")[-1]["poses"]
    [file] = (tmp_path / "tape").iterdir()
    kept = file.read_bytes()

    second, subscriber = record()
    subscriber.until(recording=lambda recording: recording["recorded_inputs"])
    os.kill(second.children()["recorder"], signal.SIGKILL)
    subscriber.until(recording=lambda recording: recording["file"] == "000003-radar.mcap")
    second.finish(signal.SIGINT)
    status = subscriber.until(state="stopped")[-1]
    assert file.read_bytes() == kept
    facts = json.loads(cli("info", tmp_path / "tape", "--json").stdout)
    assert (facts["files"], facts["runs"], facts["damage"]["unfinished_files"]) == (3, 2, 1)
    assert facts["poses"] + facts["damage"]["unrecorded_inputs"] >= poses + status["poses"]
    assert {pose.epoch for pose in radar_stream.open(tmp_path / "tape").poses()} == {0, 1}


def test_a_model_of_ones_own_is_found_again_or_asked_for(record, cli, tmp_path):
    model = shutil.copy(SHIPPED, tmp_path / "mine.onnx")
    service, subscriber = record("--model", model)
    subscriber.until(kind="pose")
    service.finish(signal.SIGINT)
    replay = ("replay", tmp_path / "tape", "--out", tmp_path / "out")
    assert "The same as" in cli(*replay).stdout
    model.write_bytes(b"retrained")
    assert next(radar_stream.open(tmp_path / "tape").frames()).index == 0
    assert "mine.onnx, which is not there or has changed" in cli(*replay).stderr
    assert "The same as" in cli(*replay, "--model", SHIPPED).stdout


def test_a_recorder_that_stays_away_is_a_pause(record, wait_for):
    service, subscriber = record()
    subscriber.until(recording=lambda recording: recording["recorded_inputs"])
    os.kill(first := service.children()["recorder"], signal.SIGKILL)
    wait_for(lambda: service.children().get("recorder", first) != first)
    os.kill(second := service.children()["recorder"], signal.SIGSTOP)
    assert subscriber.until(recording=recording_is("paused"))[-1]["recording"]["unrecorded_inputs"]
    os.kill(second, signal.SIGCONT)
    subscriber.until(recording=recording_is("recording"))


def test_a_folder_that_cannot_be_made_is_refused_at_once(record, tmp_path):
    (tmp_path / "file").touch()
    result = record(folder=tmp_path / "file/tape")[0].finish()
    assert (result.returncode, result.stderr.count("\n")) == (2, 1)
    assert "cannot record to" in result.stderr


@pytest.fixture
def small_disk(tmp_path):
    (disk := tmp_path / "disk").mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=8m", "tmpfs", disk]
    if sys.platform != "linux" or subprocess.run(mount, capture_output=True).returncode:
        pytest.skip("needs the right to mount a tmpfs")
    yield disk
    subprocess.run(["umount", "--lazy", disk], check=True)


@pytest.mark.parametrize("left_bytes", [300_000, 0], ids=["nearly full", "full"])
def test_a_full_disk_pauses_the_recorder_alone_and_nothing_is_deleted(
    record, cli, caplog, small_disk, left_bytes
):
    service, subscriber = record("--max-latency-s", 30, folder=small_disk / "tape")
    subscriber.until(recording=lambda recording: recording["recorded_inputs"])
    with (small_disk / "ballast").open("wb") as ballast:
        while (excess := shutil.disk_usage(small_disk).free - left_bytes) > 0:
            os.write(ballast.fileno(), bytes(excess))
    subscriber.until(recording=recording_is("paused"))
    subscriber.until(kind="status")
    (small_disk / "ballast").unlink()
    subscriber.until(recording=lambda recording: recording["file"] == "000002-radar.mcap")
    result = service.finish(signal.SIGINT)
    assert "Recording is paused" in result.stderr
    assert "Recording again" in result.stderr

    status = subscriber.until(state="stopped")[-1]
    assert (status["poses"], status["dropped_frames"]) == (status["frames"], 0)
    facts = json.loads(cli("info", small_disk / "tape", "--json").stdout)
    assert facts["damage"]["unrecorded_inputs"] == status["recording"]["unrecorded_inputs"] > 0
    assert facts["poses"] == status["recording"]["recorded_inputs"]
    assert cli("replay", small_disk / "tape", "--out", small_disk / "out").returncode == 0
    assert "inputs are not in these files" in caplog.text

"""The BGT60TR13C through the commands, with the shipped networks."""

import json
import signal
import subprocess
import sys
from itertools import cycle
from pathlib import Path

import numpy as np
import pytest

from radar_drivers.bgt60tr13c import Emulator, Hardware, default_profile
from radar_stream.mountings import save_rotation, saved_rotation
from radar_stream.simulation.gestures import demo_script

CHIRPS = default_profile().chirps
UUID = Hardware().uuid
EXAMPLE = Path(__file__).parents[2] / "examples/gestures.py"
ANY_PORT = "tcp://127.0.0.1:*"


@pytest.fixture(scope="module")
def scene():
    """Left, towards and right."""
    return demo_script(CHIRPS, 9)


@pytest.fixture(scope="module")
def recording(scene, save_recording, tmp_path_factory):
    return save_recording(tmp_path_factory.mktemp("gestures"), scene.samples).parent


@pytest.fixture
def replay(cli, tmp_path):
    def events(capture, *options):
        result = cli("replay", capture, "--out", tmp_path / "out", *options)
        assert result.returncode == 0, result.stderr
        return list(map(json.loads, (tmp_path / "out/gestures.jsonl").read_bytes().splitlines()))

    return events


@pytest.fixture
def run(start):
    def launch(port, *options, publish=ANY_PORT):
        return start(
            "run", "--device", "bgt60tr13c", "--port", port, "--publish", publish, *options
        )

    return launch


def names(messages):
    return [message["gesture"] for message in messages if message["kind"] == "gesture"]


def array(packed):
    return np.frombuffer(packed["data"], packed["dtype"]).reshape(packed["shape"])


def test_replay_writes_one_line_for_each_gesture(replay, recording, scene, tmp_path):
    events = replay(recording)
    assert names(events) == ["left", "towards", "right"]
    for event, true in zip(events, scene.gestures, strict=True):
        assert event["start_frame"] < event["frame"] <= true.end_frame + 17
        assert event["stamp_ns"] == pytest.approx(
            event["frame"] * CHIRPS.frame_period_s * 1e9, 1e-4
        )
    summary = json.loads((tmp_path / "out/summary.json").read_text())
    assert summary["gestures"] == {"left": 1, "towards": 1, "right": 1}
    assert (summary["frames"], summary["gestures_off"]) == (len(scene.samples), None)
    assert 0 < summary["settings"]["threshold"] < 1
    assert not summary["settings"].keys() & {"odometry", "rig"}


def test_the_settings_reach_the_detector(replay, recording):
    assert names(replay(recording, "--rotate", 180)) == ["right", "towards", "left"]
    assert replay(recording, "--range-m", 0.7, 1.5) == []
    assert replay(recording, "--range-m", 0.55, 1.5, "--range-offset-m", 0.5) != []
    assert all(event["confidence"] == 1 for event in replay(recording, "--threshold", 1))


def test_options_of_the_other_device_are_refused(cli, recording, drive, tmp_path):
    for capture, option in (recording, ("--odometry", "snn")), (drive, ("--rotate", 90)):
        result = cli("replay", capture, "--out", tmp_path, *option)
        assert (result.returncode, f"{option[0]} does not apply" in result.stderr) == (2, True)


def test_results_replace_those_of_the_other_device_and_no_file_of_the_user(
    cli, replay, recording, drive, tmp_path
):
    out, poses = tmp_path / "out", ("--odometry", "doppler")
    assert cli("replay", drive, "--out", out, *poses).returncode == 0
    replay(recording)
    assert {file.name for file in out.iterdir()} == {"gestures.jsonl", "summary.json"}
    (out / "trajectory.tum").write_text("mine")
    assert cli("replay", drive, "--out", out, *poses).returncode == 2
    assert (out / "trajectory.tum").read_text() == "mine"


def test_a_profile_unfit_for_gestures_still_gives_maps_and_says_why(
    cli, start, subscribe, endpoint, scene, save_recording, tmp_path
):
    samples = scene.samples[:20, :1].copy()
    samples[..., :16] = 0
    capture = save_recording(tmp_path / "one", samples, rx_antennas=[1])
    result = cli("replay", capture, "--out", tmp_path)
    assert (result.returncode, (tmp_path / "gestures.jsonl").read_text()) == (0, "")
    assert "need antennas RX1 and RX3" in result.stderr
    assert "RX1 clips" in result.stderr

    subscriber = subscribe(endpoint, "")
    service = start("replay", capture, "--publish", endpoint, "--range-offset-m", 0.07)
    received = subscriber.until(state="stopped")
    assert service.finish().stderr.count("need antennas RX1 and RX3") == 1
    maps = [message for message in received if message["kind"] == "range_doppler"]
    assert [array(message["maps"]).shape for message in maps] == [(1, 32, 32)] * 20
    assert array(maps[0]["range_m"])[:2] == pytest.approx([0.07, 0.111], abs=1e-3)
    assert "need antennas" in received[-1]["gestures_off"]
    assert {"RX1": 0.25} in [message.get("clipping") for message in received]


def test_a_live_run_publishes_what_a_replay_finds(
    start, run, replay, subscribe, endpoint, recording, scene, tmp_path
):
    link = tmp_path / "board"
    emulator = start("emulate", "--device", "bgt60tr13c", "--link", link, "--capture", recording)
    assert emulator.stdout.readline().endswith(f"--device bgt60tr13c --port {link / 'port'}\n")
    subscriber = subscribe(endpoint, "gesture/desk/", "adc/", "status/")
    service = run(link / "port", "--name", "desk", publish=endpoint)
    received = subscriber.until(kind="gesture")
    # Nobody has asked for maps so far, so none have been made.
    assert subscribe(endpoint, "denoised/").until(kind="denoised")[0]["seq"] == 0
    result = service.finish(signal.SIGINT)
    status = subscriber.until(state="stopped")[-1]
    assert emulator.finish(signal.SIGINT).returncode == result.returncode == 0

    assert f"Board {UUID} has not been oriented" in result.stderr
    assert (status["device"], status["rotate_deg"], status["poses"]) == ("bgt60tr13c", 0, 0)
    assert status["gestures"] >= 1
    frames = [message for message in received if message["kind"] == "adc"]
    np.testing.assert_array_equal(array(frames[0]["samples"]), scene.samples[0])
    if not status["restarts"] + status["dropped_frames"]:  # A starved machine can cause these.
        same = ("frame", "gesture", "confidence", "start_frame")
        assert [received[-1][name] for name in same] == [replay(recording)[0][n] for n in same]


def test_a_run_outlasts_faults_and_counts_them(run, subscribe):
    with Emulator() as board:
        service = run(board.port, "--rotate", 0)
        subscriber = subscribe(service.endpoint(), "status/", "adc/")
        subscriber.until(kind="adc")
        board.overflow()
        subscriber.until(restarts=lambda count: count > 0, lost_frames=lambda count: count > 0)
        subscriber.until(kind="adc")
        result = service.finish(signal.SIGINT)
        assert (result.returncode, result.stderr, board.firmware.mistakes) == (0, "", [])


def test_orient_saves_the_rotation_that_run_then_uses(cli, run, subscribe, settings_folder):
    turned = cycle(demo_script(CHIRPS, 9, rotate_deg=90).samples)
    with Emulator(lambda _: turned) as board:
        result = cli("orient", "--port", board.port)
        assert (result.returncode, "--rotate 90" in result.stdout) == (0, True), result.stderr
        assert [file.stem for file in settings_folder.rglob("*.json")] == [UUID]
        service = run(board.port)
        subscribe(service.endpoint(), "status/").until(rotate_deg=90)
        assert service.finish(signal.SIGINT).stderr == ""


def test_orient_saves_nothing_without_swipes(cli, monkeypatch):
    monkeypatch.setattr("radar_stream.orient.TAKE_S", 0.2)
    with Emulator() as board:
        result = cli("orient", "--port", board.port)
    assert (result.returncode, "no left swipe" in result.stderr) == (2, True)
    assert saved_rotation(UUID) is None


def test_a_damaged_mounting_file_names_its_cure(run):
    save_rotation(UUID, 180).write_text('{"rotate_deg": 45}')
    with Emulator() as board:
        result = run(board.port).finish()
        assert board.firmware.sensor.run is None
    assert (result.returncode, "`radar-stream orient` again" in result.stderr) == (2, True)


def test_listen_and_the_example_print_the_stream(cli, start, recording):
    endpoint = start("replay", recording, "--loop", "--speed", 3, "--publish", ANY_PORT).endpoint()
    example = start(endpoint, command=(sys.executable, EXAMPLE))
    assert example.stdout.readline().split()[0] in ("left", "towards", "right")
    for kind in ("gesture", "adc", "range_doppler", "denoised", "status"):
        result = cli("listen", endpoint, "--timeout", 90, "--kind", kind, "--count", 1)
        assert result.stdout.startswith(f"{kind}/radar/ ")


def test_info_tells_settings_from_recordings(cli, recording):
    config = recording / "RadarIfxAvian_00/config.json"
    facts = [json.loads(cli("info", path, "--json").stdout) for path in (recording, config)]
    assert [each["format"] for each in facts] == ["fusion-folder", "bgt60-profile"]
    assert (facts[0]["frames"], facts[1]["serves_gestures"]) == (300, True)
    assert ["rx_antennas", "1,", "2,", "3"] in map(
        str.split, cli("info", config).stdout.splitlines()
    )


def test_each_device_leaves_the_others_estimator_unimported(recording, drive, tmp_path):
    def imported(capture):
        command = [sys.executable, "-X", "importtime", "-m", "radar_stream", "replay", capture]
        result = subprocess.run([*command, "--out", tmp_path], capture_output=True, text=True)
        assert result.returncode == 0
        modules = {line.split()[-1] for line in result.stderr.splitlines()}
        return modules & {"radar_stream.gesture", "radar_stream.odometry", "torch"}

    assert imported(recording) == {"radar_stream.gesture"}
    assert imported(drive) == {"radar_stream.odometry"}

import os
import re
import signal
import socket
import time
from contextlib import suppress
from itertools import cycle

import numpy as np
import pytest

from radar_drivers.awr1843 import Emulator
from radar_drivers.awr1843.emulator.cli import State
from radar_stream.captures import open_capture

ANY_PORT = "tcp://127.0.0.1:*"
UNDER_NOHUP = signal.getsignal(signal.SIGHUP) == signal.SIG_IGN
HANG_UP = pytest.param(signal.SIGHUP, marks=pytest.mark.skipif(UNDER_NOHUP, reason="under nohup"))


@pytest.fixture
def board():
    with Emulator() as emulator:
        yield emulator


@pytest.fixture
def run(start):
    def launch(port, data_port, *options, publish=ANY_PORT):
        ports = ("--port", port, "--data-port", data_port)
        return start("run", "--device", "awr1843", *ports, "--publish", publish, *options)

    return launch


@pytest.fixture
def streaming(run, board, subscribe):
    service = run(board.port, board.data_port)
    subscribe(service.endpoint(), "pose/").until(kind="pose")
    return service


@pytest.fixture(params=["simulated", "real"])
def capture(request, ti_capture):
    if request.param == "simulated":
        return ti_capture
    return next(request.getfixturevalue("real_data").glob("ti/*/AWR1843_captured.dat"))


def test_a_plain_subscriber_gets_a_pose_for_every_frame(
    start, run, subscribe, endpoint, capture, tmp_path
):
    emulator = start("emulate", "--device", "awr1843", "--link", tmp_path, "--capture", capture)
    assert str(tmp_path / "data-port") in emulator.stdout.readline()
    subscriber = subscribe(endpoint, "pose/front/", "points/", "status/")
    service = run(tmp_path / "port", tmp_path / "data-port", "--name", "front", publish=endpoint)
    received = subscriber.until(kind="pose", frame=25)
    assert service.finish(signal.SIGINT).returncode == 0
    received += subscriber.until(state="stopped")
    assert emulator.finish(signal.SIGTERM).returncode == 0
    assert not list(tmp_path.iterdir())

    status = received[-1]
    poses = [message for message in received if message["kind"] == "pose"]
    assert [(p["frame"], p["seq"]) for p in poses] == [(i, i) for i in range(status["frames"])]
    assert (status["poses"], status["dropped_frames"], status["lost_frames"]) == (len(poses), 0, 0)
    assert {(message["source"], message["run"]) for message in received} == {
        ("live", status["run"])
    }
    assert all(time.time() - 3600 < p["stamp_ns"] / 1e9 < p["received_ns"] / 1e9 for p in poses)
    clouds = [message["points"] for message in received if message["kind"] == "points"]
    assert len(clouds) == len(poses)
    for packed, frame in zip(clouds, cycle(open_capture(capture))):
        points = np.frombuffer(packed["data"], packed["dtype"]).reshape(packed["shape"])
        np.testing.assert_allclose(points[:, :4], frame.cloud.points[:, :4], atol=1e-5)


def test_without_a_capture_the_emulator_tours_a_room(start, run, subscribe):
    emulator = start("emulate", "--device", "awr1843")
    *_, port, _, data_port = emulator.stdout.readline().split()
    service = run(port, data_port)
    assert subscribe(service.endpoint(), "points/").until(
        points=lambda array: array["shape"][0] > 5
    )
    assert (
        service.finish(signal.SIGINT).returncode == emulator.finish(signal.SIGINT).returncode == 0
    )


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, HANG_UP])
def test_a_signal_stops_the_radar(streaming, board, number):
    assert streaming.children().keys() == {"model worker", "driver of radar"}
    result = streaming.finish(number)
    assert (result.returncode, result.stderr) == (0, "")
    assert board.firmware.state == State.STOPPED


@pytest.mark.parametrize("children", [0, 1, 2])
def test_ctrl_c_during_start_up_leaves_nothing(run, board, wait_for, children):
    service = run(board.port, board.data_port)
    service.endpoint()
    wait_for(lambda: len(service.children()) >= children)
    result = service.finish(signal.SIGINT)
    assert (result.returncode, result.stderr) == (0, "")
    assert board.firmware.state != State.RUNNING


def test_sigterm_to_every_process_at_once_is_a_clean_stop(streaming, board):
    for pid in (streaming.pid, *streaming.children().values()):
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGTERM)
    result = streaming.finish()
    assert (result.returncode, result.stderr) == (0, "")
    assert board.firmware.state == State.STOPPED


def test_children_stop_the_radar_and_end_when_the_supervisor_is_killed(streaming, board, wait_for):
    streaming.kill()
    wait_for(lambda: not streaming.children())
    assert board.firmware.state == State.STOPPED
    assert not list(streaming.temporary.iterdir())


def test_a_frozen_child_ends_too_when_the_supervisor_is_killed(streaming, wait_for):
    for pid in streaming.children().values():
        os.kill(pid, signal.SIGSTOP)
    streaming.kill()
    wait_for(lambda: not streaming.children())


def test_a_second_service_on_the_same_port_is_refused(streaming, run, board):
    result = run(board.port, board.data_port).finish()
    assert result.returncode == 1
    assert "another program is using it" in result.stderr
    assert streaming.finish(signal.SIGINT).stderr == ""


def test_a_bad_model_never_starts_the_radar(run, board, tmp_path):
    (tmp_path / "model.onnx").write_text("not a model")
    result = run(
        board.port, board.data_port, "--model", tmp_path / "model.onnx", "--debug"
    ).finish()
    assert result.returncode == 2
    assert "model.onnx" in result.stderr.splitlines()[-1]
    assert "worker.py" in result.stderr
    assert board.firmware.state == State.BOOTED


def test_an_endpoint_in_use_is_a_short_error(run, board):
    with socket.create_server(("127.0.0.1", 0)) as other:
        taken = f"tcp://127.0.0.1:{other.getsockname()[1]}"
        result = run(board.port, board.data_port, publish=taken).finish()
    assert result.returncode == 1
    assert result.stderr.startswith(f"radar-stream: {taken} is in use")


def test_the_demo_scores_itself_even_if_its_usual_port_is_taken(cli, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as other:
        taken = f"tcp://127.0.0.1:{other.getsockname()[1]}"
        monkeypatch.setattr("radar_stream.service.demo.DEFAULT_ENDPOINT", taken)
        result = cli("demo", "--seconds", 4)
    assert result.returncode == 0
    assert "over 40 poses" in result.stdout
    path_m, error_m = (
        float(re.search(rf"{name} +([\d.]+) m", result.stdout)[1])
        for name in ("path length", "position error")
    )
    assert error_m < 0.2 * path_m
    assert re.search(r"found +1 of 1 gestures\n +false +0 ", result.stdout)


def test_an_interrupted_demo_scores_what_it_has(start, subscribe):
    demo = start("demo", "--publish", ANY_PORT)
    assert subscribe(demo.endpoint(), "pose/").until(kind="pose")[0]["source"] == "simulated"
    result = demo.finish(signal.SIGINT)
    assert result.returncode == 0
    assert "position error" in result.stdout

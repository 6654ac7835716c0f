"""What goes wrong in months of running, done to the real processes."""

import json
import os
import shlex
import signal
import socket
import subprocess
import sys
import time
from contextlib import ExitStack
from itertools import chain, cycle, pairwise, repeat
from types import SimpleNamespace

import numpy as np
import pytest

from radar_drivers import awr1843, bgt60tr13c
from radar_drivers.virtual_ports import TerminalPort
from radar_stream.odometry.model import SHIPPED
from radar_stream.simulation import RadarModel, room_tour

ANY_PORT = "tcp://127.0.0.1:*"
DAY_NS = 86_400 * 10**9
WITH_A_CLOCK_TO_SET = f"""
import signal, sys, time
from radar_stream.cli import main
real_ns = time.time_ns
signal.signal(signal.SIGUSR2, lambda *_: setattr(time, "time_ns", lambda: real_ns() - {DAY_NS}))
sys.exit(main())
"""


@pytest.fixture(scope="module")
def tour():
    clouds = room_tour(RadarModel.from_profile(awr1843.default_profile()), 6).clouds
    return lambda _: (cloud.points for cloud in cycle(clouds))


@pytest.fixture
def ports(tmp_path):
    return "--port", tmp_path / "ti/port", "--data-port", tmp_path / "ti/data-port"


@pytest.fixture
def run(start, subscribe, endpoint, ports):
    def launch(*options, **how):
        subscriber = subscribe(endpoint, "pose/", "status/")
        command = ("run", "--device", "awr1843", *ports, "--publish", endpoint, *options)
        return start(*command, **how), subscriber

    return launch


@pytest.fixture
def pair(start, subscribe, endpoint, tour, tmp_path):
    """One radar of each kind, from a settings file."""
    with awr1843.Emulator(tour) as ti, bgt60tr13c.Emulator() as hand:
        (tmp_path / "both.toml").write_text(
            f'publish = "{endpoint}"\nmax_latency_s = 30\n'
            f'[[radar]]\nname = "ti"\ndevice = "awr1843"\n'
            f'port = "{ti.port}"\ndata_port = "{ti.data_port}"\n'
            f'[[radar]]\nname = "hand"\ndevice = "bgt60tr13c"\nport = "{hand.port}"\nrotate = 0\n'
        )
        both = SimpleNamespace(
            ti=subscribe(endpoint, "pose/", "status/ti/"),
            hand=subscribe(endpoint, "adc/", "status/hand/"),
            service=start("run", "--config", tmp_path / "both.toml"),
        )
        both.before = both.ti.until(kind="pose", frame=lambda frame: frame >= 5)
        both.hand.until(kind="adc")
        yield both


def poses(messages):
    return [message for message in messages if message["kind"] == "pose"]


def assert_all_accounted_for(messages):
    status, received = messages[-1], poses(messages)
    assert status["poses"] == len(received)
    assert status["frames"] == status["poses"] + status["dropped_frames"]
    assert status["frames"] + status["lost_frames"] > received[-1]["frame"]
    assert all(first["frame"] < second["frame"] for first, second in pairwise(received))


@pytest.mark.parametrize("fault", [signal.SIGKILL, signal.SIGSTOP, signal.SIGTERM])
@pytest.mark.parametrize(
    ("title", "counter", "epoch"),
    [("driver of ti", "driver_restarts", 0), ("model worker for awr1843", "worker_restarts", 1)],
)
def test_a_process_is_replaced_and_the_other_radar_loses_nothing(
    pair, title, counter, epoch, fault
):
    victim = pair.service.children()[title]
    os.kill(victim, fault)
    messages = pair.before + pair.ti.until(**{counter: 1}, problem=None, state="streaming")
    messages += pair.ti.until(kind="pose", epoch=epoch) + pair.ti.until(kind="pose")
    assert pair.service.children()[title] != victim
    result = pair.service.finish(signal.SIGINT)
    assert result.returncode == 0
    assert f"Starting a process again, as the {title}" in result.stderr

    messages += pair.ti.until(state="stopped")
    assert_all_accounted_for(messages)
    assert {pose["epoch"] for pose in poses(messages)} == {0, epoch}
    other = pair.hand.until(state="stopped")[-1]
    assert (other["dropped_frames"], other["driver_restarts"], other["worker_restarts"]) == (
        0,
        0,
        0,
    )


def test_pausing_the_whole_service_restarts_nothing(pair):
    pids = [pair.service.pid, *pair.service.children().values()]
    for pid in pids:
        os.kill(pid, signal.SIGSTOP)
    time.sleep(1.5)
    for pid in pids:
        os.kill(pid, signal.SIGCONT)
    pair.ti.until(kind="status")
    status = pair.ti.until(kind="status")[-1]
    assert (status["driver_restarts"], status["worker_restarts"]) == (0, 0)


def test_a_board_is_waited_for_and_taken_back_under_another_port_name(run, tour, tmp_path):
    service, subscriber = run()
    absent = subscriber.until(state="disconnected")[-1]
    assert "there is no such port" in absent["problem"]
    with awr1843.Emulator(tour, link=tmp_path / "ti"):
        messages = subscriber.until(kind="pose", frame=5)
    messages += subscriber.until(state="disconnected")
    with ExitStack() as stack:
        stack.callback(TerminalPort().close)  # Takes the name that the board had.
        stack.enter_context(awr1843.Emulator(tour, link=tmp_path / "ti"))
        messages += subscriber.until(state="streaming", restarts=1, problem=None)
        result = service.finish(signal.SIGINT)
    assert result.returncode == 0
    assert f"radar: {absent['problem']}" in result.stderr

    messages += subscriber.until(state="stopped")
    assert_all_accounted_for(messages)
    first, *_, last = poses(messages)
    assert last["frame"] == pytest.approx((last["stamp_ns"] - first["stamp_ns"]) / 1e8, abs=1.5)
    assert (last["epoch"], messages[-1]["frames"] + messages[-1]["lost_frames"]) == (
        0,
        last["frame"] + 1,
    )


def test_a_board_that_falls_silent_is_named_and_its_driver_spared(run, start, tmp_path):
    emulator = start("emulate", "--device", "awr1843", "--link", tmp_path / "ti")
    emulator.stdout.readline()
    _, subscriber = run()
    subscriber.until(kind="pose")
    emulator.send_signal(signal.SIGSTOP)
    status = subscriber.until(state="disconnected")[-1]
    assert ("fell silent" in status["problem"], status["driver_restarts"]) == (True, 0)
    emulator.send_signal(signal.SIGCONT)
    subscriber.until(state="streaming")


@pytest.mark.parametrize("output", ["full", "gone", "closed"])
def test_output_that_nobody_reads_stops_nothing(run, tour, tmp_path, output):
    prepare = {
        "full": "r, w = os.pipe(); os.write(w, bytes(65536)); os.set_inheritable(r, True)",
        "gone": "r, w = os.pipe(); os.close(r)",
        "closed": "w = None",
    }[output]
    redirect = "[os.dup2(w, n) if w else os.close(n) for n in (1, 2)]"
    launch = "os.execv(sys.executable, [sys.executable, '-m', 'radar_stream', *sys.argv[1:]])"
    script = f"import os, sys; {prepare}; {redirect}; {launch}"
    with awr1843.Emulator(tour, link=tmp_path / "ti"):
        service, subscriber = run(command=(sys.executable, "-c", script))
        subscriber.until(state="streaming")
        os.kill(service.children()["driver of radar"], signal.SIGKILL)
        subscriber.until(state="streaming", restarts=1)
        assert service.finish(signal.SIGTERM).returncode == 0


def test_a_halted_board_is_reset_by_the_reset_command(run, tmp_path, wait_for):
    few, flood = np.ones((3, 5), np.float32), np.ones((500, 5), np.float32)
    scenes = iter([chain([few] * 3, repeat(flood)), repeat(few)])
    button = tmp_path / "reset; button"
    command = shlex.join([sys.executable, "-c", "import sys; open(sys.argv[1], 'x')", str(button)])
    with awr1843.Emulator(lambda _: next(scenes), link=tmp_path / "ti") as board:
        service, subscriber = run("--reset-command", command)
        wait_for(button.exists)
        assert board.firmware.halted
        board.reset()
        subscriber.until(state="streaming", restarts=1)
        assert service.finish(signal.SIGINT).returncode == 0


def test_a_slow_worker_sheds_stale_frames_and_counts_them(run, tour, tmp_path):
    with awr1843.Emulator(tour, link=tmp_path / "ti"):
        service, subscriber = run("--max-latency-s", 0.1)
        messages = subscriber.until(kind="pose")
        worker = service.children()["model worker"]
        os.kill(worker, signal.SIGSTOP)
        time.sleep(0.45)
        os.kill(worker, signal.SIGCONT)
        messages += subscriber.until(dropped_frames=bool) + subscriber.until(kind="pose")
        service.finish(signal.SIGINT)
    assert_all_accounted_for(messages + subscriber.until(state="stopped"))
    frames = [pose["frame"] for pose in poses(messages)]
    assert max(np.diff(frames)) > 1


def test_setting_the_clock_back_a_day_moves_the_stamps_and_no_pose(run, cli, tour, tmp_path):
    with awr1843.Emulator(tour, link=tmp_path / "ti"):
        options = ("--record", tmp_path / "tape", "--split-minutes", 0.01, "--max-latency-s", 30)
        service, subscriber = run(*options, command=(sys.executable, "-c", WITH_A_CLOCK_TO_SET))
        live = poses(subscriber.until(kind="pose", frame=15))
        service.send_signal(signal.SIGUSR2)
        live += poses(subscriber.until(kind="pose", frame=35))
        service.finish(signal.SIGINT)
    assert live[0]["stamp_ns"] - live[-1]["stamp_ns"] == pytest.approx(DAY_NS, rel=1e-3)
    steps_m = np.linalg.norm(np.diff([pose["position_m"] for pose in live], axis=0), axis=1)
    assert 0 < steps_m.max() < 0.3
    assert {(pose["epoch"], pose["quality"] == "lost") for pose in live[1:]} == {(0, False)}

    assert "The same as" in cli("replay", tmp_path / "tape", "--out", tmp_path / "out").stdout
    assert json.loads((tmp_path / "out/summary.json").read_text())["duration_s"] < 60


def test_a_wrong_set_up_fails_one_radar_and_spares_the_other(start, subscribe, endpoint, tmp_path):
    in_ti_axes = np.float32([[x, y, 0, 0, 20] for x in (-2, -1, 1, 2) for y in (2, 3, 4)])
    with awr1843.Emulator(lambda _: repeat(in_ti_axes)) as bad, awr1843.Emulator() as good:
        radars = [
            f'[[radar]]\nname = "{name}"\ndevice = "awr1843"\n'
            f'port = "{board.port}"\ndata_port = "{board.data_port}"\nimu = "{tmp_path / name}"\n'
            for name, board in {"bad": bad, "good": good}.items()
        ]
        (tmp_path / "two.toml").write_text("".join(radars))
        subscriber = subscribe(endpoint, "status/")
        service = start("run", "--config", tmp_path / "two.toml", "--publish", endpoint)
        failed = subscriber.until(sensor="bad", state="failed")[-1]
        spared = subscriber.until(sensor="good")[-1]
        assert service.children().keys() == {"model worker", "driver of bad", "driver of good"}
        assert failed["problem"] in service.finish(signal.SIGINT).stderr
    assert (spared["state"], spared["imu"]["state"]) == ("streaming", "absent")


def test_systemd_is_fed_only_while_the_worker_works(run, tmp_path, monkeypatch):
    model = tmp_path / "model.onnx"
    model.symlink_to(SHIPPED)
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind("")
        manager.settimeout(90)
        monkeypatch.setenv("NOTIFY_SOCKET", "@" + manager.getsockname()[1:].decode())
        service, _ = run("--model", model)
        heard = iter(lambda: manager.recv(2000).decode().split("\n"), None)
        assert ["READY=1"] in heard
        assert ["STATUS=radar disconnected", "WATCHDOG=1"] in heard
        model.unlink()
        os.kill(service.children()["model worker"], signal.SIGKILL)
        assert ["STATUS=radar disconnected"] in heard
        assert not any("WATCHDOG=1" in next(heard) for _ in range(2))
        model.symlink_to(SHIPPED)
        assert ["STATUS=radar disconnected", "WATCHDOG=1"] in heard
        assert service.finish(signal.SIGTERM).returncode == 0
        assert ["STOPPING=1"] in heard


def test_journald_gets_a_priority_and_a_pipe_does_not(tmp_path):
    with (tmp_path / "journal").open("w+") as journal:
        identity = os.fstat(journal.fileno())
        environment = os.environ | {"JOURNAL_STREAM": f"{identity.st_dev}:{identity.st_ino}"}
        command = [sys.executable, "-m", "radar_stream", "run", "--config", tmp_path / "absent"]
        subprocess.run(command, env=environment, stderr=journal)
        piped = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert piped.stderr.startswith("radar-stream: cannot read")
    assert (tmp_path / "journal").read_text() == "<3>" + piped.stderr

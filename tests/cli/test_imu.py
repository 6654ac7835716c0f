import signal
import sys
import threading
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np
import pytest

from radar_drivers.awr1843 import Emulator
from radar_drivers.imu import ImuHealth
from radar_drivers.virtual_ports import TerminalPort
from radar_stream.cli.wording import imu_news

EXAMPLE = Path(__file__).parents[2] / "examples" / "publish_imu.py"
ANY_PORT = "tcp://127.0.0.1:*"


@pytest.fixture
def run(start):
    with Emulator() as board:
        options = ("--port", board.port, "--data-port", board.data_port, "--odometry", "doppler")
        yield lambda *more: start(
            "run", "--device", "awr1843", *options, "--publish", ANY_PORT, *more
        )


@contextmanager
def sketch(link, line):
    """Plugs in a board that prints a line about 200 times a second."""
    unplugged = threading.Event()

    def loop():
        while not unplugged.wait(0.005):
            port.write(line)

    with closing(TerminalPort()) as port:
        link.symlink_to(port.name)
        (thread := threading.Thread(target=loop)).start()
        try:
            yield
        finally:
            unplugged.set()
            thread.join()
            link.unlink()


def imu_is(state):
    return lambda imu: imu is not None and imu["state"] == state


def test_the_service_outlives_its_imu_and_takes_it_back(run, subscribe, tmp_path):
    link, line, rig = tmp_path / "imu", b"ax:0 ay:0 az:-1 gx:0 gy:0 gz:0\r\n", tmp_path / "rig.toml"
    rig.write_text('[imu]\nrotation_rpy_deg = [180, 0, 0]\nacceleration_unit = "g"\n')
    with sketch(link, line):
        service = run("--imu", link, "--imu-baud", 230400, "--rig", rig)
        subscriber = subscribe(service.endpoint(), "pose/", "status/")
        subscriber.until(used_imu=True)
    assert "unplugged" in subscriber.until(imu=imu_is("absent"))[-1]["imu"]["problem"]
    subscriber.until(used_imu=False)
    subscriber.until(imu=imu_is("absent"))
    with sketch(link, line):
        subscriber.until(used_imu=True)
        subscriber.until(imu=imu_is("streaming"))
        result = service.finish(signal.SIGINT)
    status = subscriber.until(state="stopped")[-1]
    assert result.returncode == 0
    assert status["poses"] + status["dropped_frames"] == status["frames"]
    assert 1 <= result.stderr.count("Carrying on without the IMU") <= status["imu"]["outages"]
    assert "Using the IMU again" in result.stderr


def test_the_example_publisher_feeds_the_estimator(run, start, subscribe, endpoint):
    start(EXAMPLE, endpoint, command=[sys.executable])
    service = run("--imu", endpoint)
    subscriber = subscribe(service.endpoint(), "pose/", "imu/")
    samples = subscriber.until(kind="imu")[-1]
    assert np.frombuffer(samples["acceleration_mps2"]["data"])[:3].tolist() == [0, 0, 9.81]
    subscriber.until(used_imu=True)
    assert service.finish(signal.SIGINT).returncode == 0


def test_an_imu_that_cannot_be_opened_is_a_short_error(run, tmp_path):
    result = run("--imu", tmp_path / "imu").finish()
    assert result.returncode == 1
    assert result.stderr.startswith(f"radar-stream: Cannot open {tmp_path / 'imu'}")
    assert len(result.stderr.splitlines()) == 1


def test_an_imu_in_g_is_named_live(run, tmp_path):
    with sketch(tmp_path / "imu", b"0,0,1,0,0,0\n"):
        result = run("--imu", tmp_path / "imu").finish()
    assert result.returncode == 2
    (line,) = result.stderr.splitlines()
    assert 'acceleration_unit = "g"' in line


def test_an_imu_in_g_is_named_in_replay(cli, drive, tmp_path):
    (tmp_path / "radar.csv").write_bytes((drive / "radar.csv").read_bytes())
    samples = np.loadtxt(drive / "imu.csv", delimiter=",")
    samples[:, 1:4] /= 9.81
    np.savetxt(tmp_path / "imu.csv", samples, "%.6f", ",", header="t,ax,ay,az,gx,gy,gz")
    result = cli("replay", tmp_path, "--odometry", "doppler", "--out", tmp_path / "out")
    assert result.returncode == 2
    (line,) = result.stderr.splitlines()
    assert 'acceleration_unit = "g"' in line
    assert not (tmp_path / "out").exists()


def test_a_spike_in_a_drives_imu_is_told_and_moves_no_pose(cli, drive, tmp_path):
    samples = np.loadtxt(drive / "imu.csv", delimiter=",")
    spike = [samples[40, 0], 0, 0, 9.8, 0, 0, 32767]
    tracks = []
    for name, rows in ("sound", samples), ("spiked", np.insert(samples, 40, spike, axis=0)):
        (folder := tmp_path / name).mkdir()
        (folder / "radar.csv").write_bytes((drive / "radar.csv").read_bytes())
        np.savetxt(folder / "imu.csv", rows, "%.6f", ",", header="t,ax,ay,az,gx,gy,gz")
        result = cli("replay", folder, "--odometry", "doppler", "--out", folder)
        assert ("Dropped 1 IMU samples" in result.stdout) == (name == "spiked")
        tracks.append((folder / "trajectory.tum").read_text())
    assert tracks[0] == tracks[1]


def test_each_outage_is_told_once():
    streaming, absent = ImuHealth("streaming"), ImuHealth("absent", "Lost.", outages=1)
    back = ImuHealth("streaming", outages=1)
    assert imu_news(ImuHealth(), streaming) == imu_news(absent, absent) == []
    assert imu_news(streaming, absent) == ["Carrying on without the IMU. Lost."]
    assert imu_news(absent, back) == ["Using the IMU again."]
    assert len(imu_news(streaming, back)) == 2

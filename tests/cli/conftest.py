import os
import re
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import msgpack
import numpy as np
import pytest
import zmq

from radar_drivers.awr1843 import default_profile
from radar_drivers.awr1843.emulator.encoding import encode_packet
from radar_stream.cli import main
from radar_stream.simulation import RadarModel, random_drive, room_tour

PATIENCE_S = 90
COMMAND = (sys.executable, "-m", "radar_stream")


class Running(subprocess.Popen):
    """A command in a process group and a temporary folder of its own."""

    def __init__(self, command, temporary):
        self.temporary = Path(temporary)
        super().__init__(
            list(map(str, command)),
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            env=os.environ | {"TMPDIR": temporary},
            start_new_session=True,
        )

    def endpoint(self):
        line = self.stdout.readline()
        assert line.startswith("Publishing on "), self.stderr.read()
        return line.split()[-1]

    def children(self):
        """Process ids by title. Every child's command line names the temporary folder."""
        found = {}
        for file in Path("/proc").glob("[0-9]*/cmdline"):
            with suppress(OSError):
                pattern = rf"\.child\0ipc://{re.escape(str(self.temporary))}/.*\0(.+)\0"
                if match := re.search(pattern, os.fsdecode(file.read_bytes())):
                    found[match[1]] = int(file.parent.name)
        return found

    def finish(self, signal_number=None):
        """Signal the whole group, as a terminal does, and check that nothing is left behind."""
        if signal_number:
            os.killpg(self.pid, signal_number)
        output, errors = self.communicate(timeout=PATIENCE_S)
        assert not self.children()
        assert not list(self.temporary.iterdir())
        return subprocess.CompletedProcess(self.args, self.returncode, output, errors)

    def abandon(self):
        self.kill()
        for pid in self.children().values():
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)


class PlainSubscriber:
    """Uses nothing from this project."""

    def __init__(self, endpoint, *prefixes):
        self.socket = zmq.Context.instance().socket(zmq.SUB)
        self.socket.linger = 0
        self.socket.reconnect_ivl = 10
        self.socket.rcvtimeo = PATIENCE_S * 1000
        for prefix in prefixes:
            self.socket.subscribe(prefix)
        self.socket.connect(endpoint)

    def until(self, **fields):
        """The messages up to the first that has these values, or passes these tests."""
        received = []
        deadline_s = time.monotonic() + PATIENCE_S
        while time.monotonic() < deadline_s:
            message = msgpack.unpackb(self.socket.recv_multipart()[1])
            received.append(message)
            if all(
                name in message
                and (want(message[name]) if callable(want) else message[name] == want)
                for name, want in fields.items()
            ):
                return received
        pytest.fail(f"no message with {fields}; the last was {received[-1]}")


@pytest.fixture(autouse=True)
def settings_folder(monkeypatch, tmp_path_factory):
    """Keeps every command away from the settings of whoever runs the tests."""
    folder = tmp_path_factory.mktemp("settings")
    monkeypatch.setenv("XDG_CONFIG_HOME", str(folder))
    return folder


@pytest.fixture
def start():
    with ExitStack() as cleanup:

        def launch(*arguments, command=COMMAND):
            temporary = cleanup.enter_context(tempfile.TemporaryDirectory())
            process = cleanup.enter_context(Running([*command, *arguments], temporary))
            cleanup.callback(process.abandon)
            return process

        yield launch


@pytest.fixture
def cli(capfd):
    """Runs a short command in this process, which saves starting an interpreter."""

    def call(*arguments):
        numbers = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
        handlers = {number: signal.getsignal(number) for number in numbers}
        environment = dict(os.environ)
        try:
            status = main(list(map(str, arguments)))
        finally:
            for number, handler in handlers.items():
                signal.signal(number, handler)
            os.environ.clear()
            os.environ.update(environment)
        return subprocess.CompletedProcess(arguments, status, *capfd.readouterr())

    return call


@pytest.fixture
def subscribe():
    with ExitStack() as cleanup:

        def connect(endpoint, *prefixes):
            subscriber = PlainSubscriber(endpoint, *prefixes)
            cleanup.callback(subscriber.socket.close)
            return subscriber

        yield connect


@pytest.fixture
def endpoint():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return f"tcp://127.0.0.1:{probe.getsockname()[1]}"


@pytest.fixture(scope="session")
def wait_for():
    def wait(condition):
        deadline_s = time.monotonic() + PATIENCE_S
        while not (result := condition()):
            assert time.monotonic() < deadline_s, "the condition never came true"
            time.sleep(0.01)
        return result

    return wait


@pytest.fixture(scope="session")
def drive(tmp_path_factory):
    """A drive folder of 30 frames with an IMU, in which frames 10 to 12 have no points."""
    folder = tmp_path_factory.mktemp("drive")
    simulated = random_drive(seed=1, seconds=4, platform="robot")
    rows = [
        (cloud.time_ns / 1e9, index, *point)
        for index, cloud in enumerate(simulated.clouds[:30])
        for point in [*cloud.points, (0.05, 0, 0, 0, 20)]
        if index not in (10, 11, 12)
    ]
    imu = simulated.imu
    samples = np.c_[imu.time_ns / 1e9, imu.acceleration_mps2, imu.angular_velocity_radps]
    np.savetxt(folder / "radar.csv", rows, "%.6f", ",", header="t,frame,x,y,z,doppler,snr")
    np.savetxt(folder / "imu.csv", samples, "%.6f", ",", header="t,ax,ay,az,gx,gy,gz")
    (folder / "rig.toml").write_text('motion = "planar"\n')
    return folder


@pytest.fixture(scope="session")
def ti_capture(tmp_path_factory):
    """20 frames, named as text. The board sent 21, and the one numbered 7 went missing."""
    profile = default_profile()
    clouds = room_tour(RadarModel.from_profile(profile), 3).clouds[:21]
    packets = [
        encode_packet(
            cloud.points,
            profile.subframes[0],
            version=0x03060000,
            frame_number=number,
            cycles=number * 20_000_000,
        )
        for number, cloud in enumerate(clouds, start=1)
        if number != 7
    ]
    file = tmp_path_factory.mktemp("ti") / "capture.txt"
    file.write_bytes(b"".join(packets))
    return file

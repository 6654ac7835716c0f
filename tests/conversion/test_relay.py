"""The relay over real sockets, with a stand-in for rclpy. RELAY_PYTHON names another Python."""

import ast
import json
import os
import socket
import subprocess
import sys
import time
from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path

import msgpack
import numpy as np
import pytest
import zmq
from msgspec.structs import replace

from radar_stream.captures.ros.decoding import typestore
from radar_stream.conversion import ros_messages
from radar_stream.messages import Pose, encode
from radar_stream.service.imu_socket import SocketImu

RELAY = Path(__file__).parents[2] / "examples/ros2_relay.py"
PATIENCE_S = 90
POSE = Pose(
    sensor="front",
    source="live",
    stamp_ns=1_700_000_000_123_456_789,
    frame=0,
    received_ns=0,
    position_m=[1, 2.0, 3.0],
    orientation_xyzw=[0.1, 0.5, 0.7, 0.5],
    velocity_mps=[4.0, 5.0, 6.0],
    angular_velocity_radps=[7.0, 8.0, 9.0],
    pose_covariance=np.arange(36.0).reshape(6, 6).tolist(),
    twist_covariance=np.arange(36.0, 72).reshape(6, 6).tolist(),
    quality="good",
    epoch=0,
)


@pytest.fixture
def service():
    with zmq.Context() as context, context.socket(zmq.XPUB) as publisher:
        publisher.linger, publisher.rcvtimeo = 0, PATIENCE_S * 1000
        publisher.bind("tcp://127.0.0.1:*")
        yield publisher


@pytest.fixture
def relay(service, tmp_path):
    definitions = {name: fields for name, (_, fields) in typestore().fielddefs.items()}
    (tmp_path / "types.json").write_text(json.dumps(definitions))
    python = os.environ.get("RELAY_PYTHON", sys.executable)
    command = [python, Path(__file__).with_name("fake_ros.py"), tmp_path / "types.json", RELAY]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with ExitStack() as cleanup:

        def start(**parameters):
            given = {"endpoint": service.last_endpoint.decode(), "imu_endpoint": ""} | parameters
            process = subprocess.Popen([*command, json.dumps(given)], text=True, **pipes)
            cleanup.callback(cleanup.enter_context(process).kill)
            return process

        yield start


def published(process):
    return json.loads(process.stdout.readline() or pytest.fail(process.stderr.read()))


def plain(message):
    fields = asdict(message, dict_factory=lambda pairs: {k: v for k, v in pairs if k[0] != "_"})
    return json.loads(json.dumps(fields, default=np.ndarray.tolist))


def test_poses_come_out_as_they_do_in_a_bag(service, relay):
    process = relay()
    assert service.recv() == b"\1pose/"
    service.send_multipart(encode(POSE))
    assert published(process) == ["odom", plain(ros_messages.odometry(POSE, POSE.stamp_ns))]
    assert published(process) == ["/tf", plain(ros_messages.body_transform(POSE, POSE.stamp_ns))]
    assert process.communicate(timeout=PATIENCE_S) == ('["destroyed", null]\n', "")
    assert process.returncode == 0


def test_it_outlives_bad_messages_and_keeps_to_one_sensor(service, relay):
    process = relay(publish_tf=False, base_frame="body")
    service.recv()
    changes = [{"v": 2}, {"position_m": [np.nan, 0, 0]}, {"velocity_mps": [0]}, {"stamp_ns": 2**63}]
    bad = [b"\xc1", msgpack.packb([1]), msgpack.packb({"v": 1})]
    for data in bad + [encode(replace(POSE, **change))[1] for change in changes]:
        service.send_multipart([b"pose/front/", data])
        assert published(process)[0] == "/rosout"
    for sensor in ("front", "rear", "front"):
        service.send_multipart(encode(replace(POSE, sensor=sensor)))
    found = [published(process) for _ in range(3)]
    assert [topic for topic, _ in found] == ["odom", "/rosout", "odom"]
    assert found[0][1]["child_frame_id"] == "body"


@pytest.mark.parametrize("age_s", [0.2, None])
def test_the_service_takes_its_imu_samples(relay, age_s):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        endpoint = f"tcp://127.0.0.1:{probe.getsockname()[1]}"
    process, imu = relay(imu_endpoint=endpoint), SocketImu(endpoint)
    deadline_s, is_dated = time.monotonic() + PATIENCE_S, False
    while not is_dated:  # On a loaded machine, a sample may be too late to keep its stamp.
        assert time.monotonic() < deadline_s
        sec, nanosec = divmod(time.time_ns() - int(age_s * 1e9) if age_s else 0, 10**9)
        sample = {
            "header": {"stamp": {"sec": sec, "nanosec": nanosec}},
            "linear_acceleration": {"x": 1.0, "y": 2.0, "z": 9.0},
            "angular_velocity": {"x": 0.1, "y": 0.2, "z": 0.3},
        }
        print(json.dumps(["imu", sample]), file=process.stdin, flush=True)
        time.sleep(0.01)
        arrival = imu.read()
        if len(arrival.readings):
            assert arrival.readings[-1].tolist() == [1, 2, 9, 0.1, 0.2, 0.3]
            is_dated = 0 <= (time.monotonic_ns() - arrival.time_ns[-1]) / 1e9 - (age_s or 0) < 0.1
    imu.close()


def test_it_binds_neither_the_network_nor_over_a_file(relay, tmp_path):
    (tmp_path / "mine").write_text("mine")
    for endpoint in ("tcp://no-such-interface:0", f"ipc://{tmp_path}/mine"):
        errors = relay(imu_endpoint=endpoint).communicate(timeout=PATIENCE_S)[1]
        assert errors.startswith("imu_endpoint ")
    assert (tmp_path / "mine").read_text() == "mine"


def test_its_syntax_is_that_of_python_3_10():
    assert ast.parse(RELAY.read_text(), feature_version=(3, 10)).body

import socket
import time

import pytest

from radar_drivers.errors import InputError
from radar_stream.client import Subscriber
from radar_stream.messages import Pose, Projection, encode
from radar_stream.service import endpoints
from radar_stream.service.endpoints import ANY_LOOPBACK_PORT, EndpointInUseError
from radar_stream.service.publisher import open_publisher

PATIENCE_S = 60


def await_wanted(publisher, sensor, *kinds):
    while publisher.wanted_kinds(sensor) != set(kinds):
        assert publisher.socket.poll(PATIENCE_S * 1000)
        publisher.read_subscription()


@pytest.fixture
def publisher():
    with open_publisher(ANY_LOOPBACK_PORT) as opened:
        yield opened


@pytest.fixture
def poses(publisher):
    with Subscriber(Pose, endpoint=publisher.endpoint, sensor="radar") as subscriber:
        await_wanted(publisher, "radar", "pose", "status")
        yield subscriber


def test_publishing_puts_on_unix_time(publisher, poses, make_pose):
    now_ns = time.monotonic_ns()
    sent = publisher.publish(
        make_pose(stamp_ns=now_ns - 5, received_ns=now_ns), time.time_ns() - now_ns
    )
    assert poses.receive(PATIENCE_S) == sent
    assert sent.received_ns - sent.stamp_ns == 5
    assert sent.stamp_ns / 1e9 == pytest.approx(time.time(), abs=3600)


def test_the_client_gets_only_its_sensor(publisher, poses, make_pose):
    publisher.publish(make_pose(sensor="radar2"), 0)
    publisher.publish(make_pose(sensor="radar"), 0)
    assert next(iter(poses)).sensor == "radar"


def test_the_client_times_out(poses):
    with pytest.raises(TimeoutError, match="no message from tcp"):
        poses.receive(0.05)


def test_the_client_skips_and_counts_invalid_messages(publisher, poses, make_pose):
    publisher.socket.send_multipart([b"pose/radar/", b"\xc1"])
    publisher.socket.send_multipart([b"pose/radar/"])
    sent = publisher.publish(make_pose(), 0)
    assert poses.receive(PATIENCE_S) == sent
    assert poses.rejected == 2


def test_the_client_counts_gaps_within_a_run(publisher, poses, make_pose):
    for run, seq in [("a", 7), ("a", 8), ("a", 12), ("b", 40)]:
        publisher.socket.send_multipart(encode(make_pose(run=run, seq=seq)))
        poses.receive(PATIENCE_S)
    assert poses.missed == 3


def test_the_client_refuses_what_is_no_endpoint():
    with pytest.raises(InputError, match="an endpoint looks like"):
        Subscriber(Pose, endpoint="5556")


def test_a_stalled_subscriber_does_not_hold_up_the_publisher(publisher, poses, make_pose):
    pose = make_pose(quality="x" * 5000)  # In all, less than gets a subscriber cut off.
    for _ in range(10_000):
        publisher.publish(pose, 0)
    while not poses.missed:
        poses.receive(PATIENCE_S)
        publisher.publish(pose, 0)
    assert poses.missed < 10_000


def test_the_publisher_knows_what_is_wanted(publisher):
    with Subscriber(Projection, endpoint=publisher.endpoint, sensor="front"):
        await_wanted(publisher, "front", "projection", "status")
        assert publisher.wanted_kinds("rear") == set()
    await_wanted(publisher, "front")


@pytest.mark.parametrize("host", ["*", "0.0.0.0", "[::]", "192.0.2.1", "eth0", "127.0.0.1.invalid"])
def test_only_loopback_is_local(host):
    assert not endpoints.is_local(f"tcp://{host}:5556")


@pytest.mark.parametrize(
    "endpoint", ["5556", "tcp://127.0.0.1", "tcp://127.0.0.1:99999", "inproc://a", "ipc://@a"]
)
def test_a_malformed_endpoint_is_refused(endpoint):
    with pytest.raises(InputError), open_publisher(endpoint):
        pass


def test_localhost_means_loopback():
    with open_publisher("tcp://localhost:*") as publisher:
        assert publisher.endpoint.startswith("tcp://127.0.0.1:")


def test_a_port_in_use_is_refused(publisher):
    with pytest.raises(EndpointInUseError, match="--publish"), open_publisher(publisher.endpoint):
        pass


def test_a_second_ipc_bind_leaves_the_first_working(socket_path, make_pose):
    endpoint = f"ipc://{socket_path}"
    with open_publisher(endpoint) as first:
        with pytest.raises(EndpointInUseError), open_publisher(endpoint):
            pass
        with Subscriber(Pose, endpoint=endpoint) as poses:
            await_wanted(first, "radar", "pose", "status")
            assert first.publish(make_pose(), 0) == poses.receive(PATIENCE_S)
    assert not socket_path.exists()


def test_an_ipc_bind_spares_a_file(socket_path):
    socket_path.write_text("notes")
    with pytest.raises(InputError, match="not a socket"), open_publisher(f"ipc://{socket_path}"):
        pass
    assert socket_path.read_text() == "notes"


def test_an_ipc_bind_replaces_a_dead_socket(socket_path):
    with socket.socket(socket.AF_UNIX) as dead:
        dead.bind(str(socket_path))
    with open_publisher(f"ipc://{socket_path}") as publisher:
        assert publisher.endpoint == f"ipc://{socket_path}"


def test_without_ipc_the_user_is_sent_to_tcp(monkeypatch, socket_path):
    monkeypatch.setattr(endpoints, "HAS_IPC", False)
    with pytest.raises(InputError, match="no ipc"), open_publisher(f"ipc://{socket_path}"):
        pass

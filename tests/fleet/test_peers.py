"""What subscribers can and cannot do to a publisher."""

import socket
import sys
import time
from contextlib import suppress

import psutil
import pytest
import zmq

from radar_stream.messages import MAX_MESSAGE_BYTES, Adc, Pose, decode
from radar_stream.service import peers
from radar_stream.service import publisher as publishing
from radar_stream.service.peers import MAX_BACKLOG_BYTES, MAX_SUBSCRIPTIONS

NO_RETRY = {"reconnect_ivl": -1}


def address_of(publisher):
    return "127.0.0.1", int(publisher.endpoint.rpartition(":")[2])


def by_hand(publisher):
    """A subscriber's connection, for what ZeroMQ itself would not send."""
    greeting = b"\xff" + bytes(8) + b"\x7f\x03\x00" + b"NULL".ljust(52, b"\0")
    connection = socket.create_connection(address_of(publisher))
    connection.sendall(greeting)
    connection.recv(len(greeting) + 1, socket.MSG_WAITALL)
    connection.sendall(b"\x04\x19\x05READY\x0bSocket-Type\0\0\0\x03SUB")
    return connection


@pytest.fixture(params=["tcp", "ipc"])
def either(request, serve, folder):
    return serve() if request.param == "tcp" else serve(f"ipc://{folder}/a")


def test_a_stalled_subscriber_holds_bounded_memory(either, join, plain, make, until):
    reader = join(either, Adc, sensor="radar")
    plain(either.endpoint, b"adc", rcvhwm=1)
    until(lambda: b"adc" in either.prefixes, either.read_subscription)
    large, process = make.adc(MAX_MESSAGE_BYTES - 1000), psutil.Process()
    before_bytes = process.memory_info().rss
    for seq in range(100):
        either.publish(large, 0)
        assert reader.receive(60).seq == seq
        assert process.memory_info().rss - before_bytes < 3 * MAX_BACKLOG_BYTES
    assert (either.peers.stalled, either.rejected) == (1, 0)


@pytest.mark.parametrize(
    "requests",
    [
        [b"hello"],
        [b""],
        [b"\x01pose/" + b"a" * 500],
        [b"\x01pose/%d/" % number for number in range(MAX_SUBSCRIPTIONS + 1)],
    ],
    ids=["no subscription", "empty", "long", "many"],
)
def test_a_peer_that_breaks_a_rule_is_dropped_alone(either, join, plain, make, until, requests):
    poses = join(either, Pose)
    rude = plain(either.endpoint, kind=zmq.XSUB, sndhwm=0, **NO_RETRY)
    for request in requests:
        rude.send(request)
    until(lambda: either.rejected, either.read_subscription)
    until(lambda: either.prefixes == {b"pose/", b"status/"}, either.read_subscription)
    assert either.publish(make.pose(), 0) == poses.receive(60)
    assert (either.rejected, len(either.peers)) == (1, 1)


def test_a_peer_cannot_cancel_what_another_wants(publisher, join, until):
    join(publisher, Adc)
    requests = (b"\x01adc/", b"\x00adc/", b"\x00adc/", b"\x01pose/")
    with by_hand(publisher) as rude:
        rude.sendall(b"".join(bytes([0, len(each)]) + each for each in requests))
        until(lambda: b"pose/" in publisher.prefixes, publisher.read_subscription)
        assert "adc" in publisher.wanted_kinds("radar")


@pytest.mark.parametrize("is_anonymous", [False, True])
def test_a_topic_is_wanted_until_the_last_leaves(either, plain, until, monkeypatch, is_anonymous):
    if is_anonymous:
        monkeypatch.setattr(peers, "_sender", lambda _: None)
    first, second, third = (plain(either.endpoint, b"adc/", b"imu/%d/" % n) for n in range(3))
    until(lambda: len(either.prefixes) == 4, either.read_subscription)
    first.unsubscribe(b"adc/")
    first.unsubscribe(b"imu/0/")
    second.close()
    until(lambda: either.prefixes == {b"adc/", b"imu/2/"}, either.read_subscription)
    third.unsubscribe(b"adc/")
    until(lambda: either.prefixes == {b"imu/2/"}, either.read_subscription)


def test_a_flood_of_subscriptions_is_cut_off(publisher, plain, until, monkeypatch):
    monkeypatch.setattr(peers, "MAX_REQUESTS_PER_S", 20)
    rude = plain(publisher.endpoint, kind=zmq.XSUB, **NO_RETRY)

    def flood():
        for _ in range(50):
            rude.send(b"\x01pose/")
        publisher.read_subscription()

    until(lambda: publisher.rejected, flood)
    until(lambda: not publisher.prefixes, publisher.read_subscription)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux counts a connection's bytes")
def test_a_message_of_endless_parts_is_cut_off(publisher, make, until):
    with by_hand(publisher) as rude:
        rude.sendall((b"\x01\xff" + bytes(255)) * 8000)
        until(lambda: publisher.rejected, lambda: publisher.publish(make.status(), 0))
        with suppress(ConnectionResetError):
            while rude.recv(1000):
                pass
    assert (publisher.rejected, len(publisher.peers)) == (1, 0)


def test_another_protocol_is_counted(publisher, join, make, until):
    poses = join(publisher, Pose)
    with socket.create_connection(address_of(publisher)) as browser:
        browser.sendall(b"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n")
    until(lambda: publisher.rejected, publisher.peers.review, publisher.read_subscription)
    assert publisher.publish(make.pose(), 0) == poses.receive(60)


def test_an_oversized_subscription_ends_its_connection(publisher, plain, until):
    rude = plain(publisher.endpoint, b"pose/", **NO_RETRY)
    until(lambda: publisher.prefixes, publisher.read_subscription)
    rude.subscribe(b"pose/" + bytes(100_000))
    until(lambda: not publisher.prefixes, publisher.read_subscription)


def test_a_subscription_that_fits_no_topic_is_counted(publisher, plain, until):
    plain(publisher.endpoint, b"poses/", b"po")
    until(lambda: publisher.rejected and publisher.prefixes, publisher.read_subscription)
    assert publisher.wanted_kinds("radar") == {"pose", "points"}
    assert len(publisher.peers) == 1


def test_mute_connections_keep_no_subscriber_out(publisher, join, cleanup, make, monkeypatch):
    monkeypatch.setattr(peers, "MAX_PEERS", 3)
    for _ in range(6):
        cleanup.enter_context(socket.create_connection(address_of(publisher)))
    poses = join(publisher, Pose)
    assert publisher.publish(make.pose(), 0) == poses.receive(60)
    assert len(publisher.peers) == 3
    assert publisher.rejected >= 4


@pytest.fixture
def quick_heartbeats(monkeypatch):
    monkeypatch.setattr(publishing, "HEARTBEAT_MS", 50)
    monkeypatch.setattr(publishing, "HEARTBEAT_TIMEOUT_MS", 500)


@pytest.mark.usefixtures("quick_heartbeats")
def test_a_subscriber_that_pauses_with_a_full_queue_loses_nothing(serve, plain, make, until):
    publisher = serve()
    sleeper = plain(publisher.endpoint, b"pose/", rcvhwm=1)
    until(lambda: publisher.prefixes, publisher.read_subscription)
    sent = [publisher.publish(make.pose(), 0) for _ in range(100)]
    time.sleep(1)
    publisher.read_subscription()
    assert len(publisher.peers) == 1
    sent.append(publisher.publish(make.pose(), 0))
    assert [decode(sleeper.recv_multipart()) for _ in sent] == sent


@pytest.mark.usefixtures("quick_heartbeats")
def test_heartbeats_find_a_distant_peer_that_is_gone(serve, plain, make, until, monkeypatch):
    monkeypatch.setattr(publishing, "is_local", lambda _: False)
    publisher = serve()
    plain(publisher.endpoint, b"pose/", rcvhwm=1, **NO_RETRY)
    until(lambda: publisher.prefixes, publisher.read_subscription)
    for _ in range(5):  # With its queue full, it reads no ping.
        publisher.publish(make.pose(), 0)
    until(lambda: not publisher.prefixes, publisher.read_subscription)


def test_what_cannot_be_sent_leaves_only_a_gap(publisher, join, make):
    client = join(publisher, Adc, Pose)
    publisher.publish(make.adc(10), 0)
    publisher.publish(make.adc(MAX_MESSAGE_BYTES), 0)
    with pytest.raises((AttributeError, TypeError)):
        publisher.publish(make.pose(quality=object()), 0)
    publisher.publish(make.adc(10), 0)
    assert [client.receive(60).seq for _ in range(2)] == [0, 2]
    assert (publisher.oversized, client.missed, client.rejected) == (1, 1, 0)

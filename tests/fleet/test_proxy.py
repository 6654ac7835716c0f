import os
import subprocess
import sys
from contextlib import suppress

import msgpack
import pytest

from radar_drivers.errors import InputError
from radar_stream.client import Subscriber
from radar_stream.messages import MAX_MESSAGE_BYTES, Adc, Pose, encode
from radar_stream.service import names, proxy
from radar_stream.service.endpoints import ANY_LOOPBACK_PORT
from radar_stream.service.proxy import open_proxy
from radar_stream.settings import AccessSettings


class Fleet:
    """Two services and their proxy, all driven from the test's thread."""

    def __init__(self, serve, cleanup, until, dead_endpoint):
        self.a, self.b, self.lines = serve(), serve(), []
        self._cleanup, self._until = cleanup, until
        upstreams = [self.a.endpoint, self.b.endpoint, dead_endpoint]
        self.proxy = cleanup.enter_context(
            open_proxy(upstreams, ANY_LOOPBACK_PORT, AccessSettings(), self.lines.append)
        )
        self.proxy.publisher.socket.linger = 0
        self.endpoint = self.proxy.publisher.endpoint

    def step(self):
        self.proxy.step()
        self.a.read_subscription()
        self.b.read_subscription()

    def until(self, condition, *actions):
        return self._until(condition, *actions, self.step)

    def join(self, kind, **options):
        client = self._cleanup.enter_context(Subscriber(kind, endpoint=self.endpoint, **options))
        sensor = options.get("sensor", "any")
        self.until(lambda: all(kind.kind in each.wanted_kinds(sensor) for each in (self.a, self.b)))
        return client

    def receive(self, client):
        def take():
            with suppress(TimeoutError):
                return client.receive(0)

        return self.until(take)

    def sample(self, name):
        return [each.value for each in self.proxy.samples() if each.name == f"proxy_{name}"]


@pytest.fixture
def fleet(serve, cleanup, until, folder, monkeypatch):
    monkeypatch.setattr(proxy, "POLL_S", 0.005)
    monkeypatch.setattr(names, "DEAD_AFTER_S", 600)
    return Fleet(serve, cleanup, until, f"ipc://{folder}/dead")


def test_only_what_is_wanted_is_asked_for(fleet):
    client = fleet.join(Adc, sensor="front")
    assert fleet.a.wanted_kinds("front") == {"adc", "status"}
    assert fleet.a.wanted_kinds("rear") == {"status"}
    client.close()
    fleet.until(lambda: fleet.a.prefixes == {b"status/"})


def test_messages_pass_unchanged_with_fields_of_later_releases(fleet, plain, make):
    peer = plain(fleet.endpoint, b"pose/")
    fleet.until(lambda: b"pose/" in fleet.a.prefixes)
    name, payload = encode(make.pose())
    parts = [name, msgpack.packb(msgpack.unpackb(payload) | {"later": 1})]
    fleet.a.send(parts)
    fleet.until(lambda: peer.poll(0))
    assert peer.recv_multipart() == parts


def test_subscribers_cannot_get_the_proxy_thrown_out(fleet, plain):
    for first in (0, 1000):
        plain(fleet.endpoint, *(b"adc/%d/" % (first + number) for number in range(600)))
    plain(fleet.endpoint, b"points/front/")
    fleet.until(lambda: len(fleet.proxy.publisher.prefixes) == 1201)
    fleet.until(lambda: fleet.a.prefixes == {b"adc/", b"points/front/", b"status/"})
    assert fleet.a.rejected == 0


def test_a_duplicate_name_is_reported_and_never_interleaved(fleet, make):
    client = fleet.join(Pose)
    for _ in range(3):
        assert fleet.a.publish(make.pose(), 0) == fleet.receive(client)
        fleet.b.publish(make.pose(), 0)
        assert fleet.b.publish(make.pose(sensor="rear"), 0) == fleet.receive(client)
    fleet.until(lambda: fleet.sample("duplicate_name") == [1])
    assert fleet.sample("duplicate_messages_total") == [0, 3, 0]
    (line,) = (line for line in fleet.lines if "Duplicate" in line)
    assert all(word in line for word in ("'radar'", fleet.a.endpoint, fleet.b.endpoint))


def test_bad_messages_stop_at_the_proxy_and_cost_the_others_nothing(fleet, make):
    client = fleet.join(Pose)
    payload = encode(make.pose())[1]
    for parts in (
        [b"pose/radar/", b"\xc1"],
        [b"pose/other/", payload],
        [b"pose/radar/", payload, b""],
        [b"pose/radar/", b"\x81\xa1x" + b"\x91" * 100_000],
        [b"pose/radar/", bytes(MAX_MESSAGE_BYTES + 1000)],
    ):
        rejected = fleet.proxy.upstreams[1].rejected
        fleet.b.socket.send_multipart(parts)
        assert fleet.a.publish(make.pose(), 0) == fleet.receive(client)
        fleet.until(lambda count=rejected: fleet.proxy.upstreams[1].rejected == count + 1)
    rear = make.pose(sensor="rear")
    fleet.until(lambda: fleet.proxy.upstreams[1].forwarded, lambda: fleet.b.publish(rear, 0))
    assert (fleet.receive(client).sensor, client.rejected, client.missed) == ("rear", 0, 0)


def test_a_flood_is_held_to_its_share(fleet, make, monkeypatch):
    monkeypatch.setattr(proxy, "MAX_MESSAGES_PER_S", 5)
    client = fleet.join(Pose, sensor="radar")
    for _ in range(900):
        fleet.b.publish(make.status(sensor="loud"), 0)
    fleet.until(lambda: fleet.proxy.upstreams[1].forwarded)
    for _ in range(3):
        assert fleet.a.publish(make.pose(), 0) == fleet.receive(client)
    assert fleet.proxy.upstreams[1].forwarded < 100


def test_a_stalled_subscriber_costs_the_others_nothing(fleet, plain, make):
    client = fleet.join(Adc, sensor="radar")
    plain(fleet.endpoint, b"adc", rcvhwm=1)
    fleet.until(lambda: b"adc" in fleet.a.prefixes)
    for seq in range(30):
        fleet.a.publish(make.adc(4_000_000), 0)
        assert fleet.receive(client).seq == seq
    assert fleet.sample("stalled_subscribers_total") == [1]


def test_upstreams_are_reported_as_they_come_and_go(fleet, make, monkeypatch):
    monkeypatch.setattr(proxy, "DEAD_AFTER_S", 0.3)
    fleet.until(
        lambda: fleet.sample("upstream_up") == [1, 0, 0], lambda: fleet.a.publish(make.status(), 0)
    )
    fleet.until(lambda: fleet.sample("upstream_up") == [0, 0, 0])
    about_a = [line.split(" is ")[1] for line in fleet.lines if f"{fleet.a.endpoint} " in line]
    assert about_a[-2:] == ["up.", "silent."]


def test_bad_upstreams_are_refused(publisher, keys, free_port):
    own = f"tcp://127.0.0.1:{free_port}"
    for upstreams, words in [
        ([], "give their endpoints"),
        (["robot"], "not an endpoint"),
        ([publisher.endpoint] * 2, "twice"),
        ([f"{publisher.endpoint}={keys}/robot.key"], "--key"),
        ([own], "is an upstream"),
    ]:
        opening = open_proxy(upstreams, own, AccessSettings(), print)
        with pytest.raises(InputError, match=words), opening:
            pass


def test_the_proxy_goes_on_when_nobody_reads_its_output(publisher, cleanup, folder, make, until):
    reader, writer = os.pipe()
    for descriptor in (reader, writer):
        cleanup.callback(os.close, descriptor)
    os.set_blocking(writer, False)
    with suppress(BlockingIOError):
        while True:
            os.write(writer, bytes(4096))
    os.set_blocking(writer, True)
    endpoint = f"ipc://{folder}/hub"
    command = [sys.executable, "-m", "radar_stream", "proxy", publisher.endpoint]
    process = subprocess.Popen([*command, "--publish", endpoint], stdout=writer, stderr=writer)
    cleanup.enter_context(process)
    cleanup.callback(process.kill)
    client = cleanup.enter_context(Subscriber(Pose, endpoint=endpoint))
    until(lambda: client.alive, lambda: publisher.publish(make.status(), 0))
    process.terminate()
    assert process.wait(60) == 0

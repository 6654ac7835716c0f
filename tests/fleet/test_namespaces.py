"""Two robots, a hub and a laptop, each in a network namespace with no way out but to the hub."""

import json
import select
import shutil
import subprocess
import sys
import time

import pytest

from radar_stream.messages import encode

COMMAND = (sys.executable, "-m", "radar_stream")

ROBOT = """
import sys, time
from pathlib import Path
from radar_stream.messages import decode
from radar_stream.service.publisher import open_publisher
from radar_stream.settings import AccessSettings

keys, names = Path(sys.argv[1]), sys.argv[2:]
status = decode([b"status/radar/", (keys / "status").read_bytes()])
with open_publisher("tcp://*:5556", AccessSettings(key=keys / "robot.key_secret",
                                                   allow=keys / "allowed")) as publisher:
    while True:
        publisher.read_subscription()
        for status.sensor in names:
            publisher.publish(status, 0)
        time.sleep(0.05)
"""
SCRAPE = """
from http.client import HTTPConnection
connection = HTTPConnection("127.0.0.1", 9100)
connection.request("GET", "/metrics")
print(connection.getresponse().read().decode())
"""


class Host:
    """A namespace lasts as long as the process that holds it, so nothing can be left behind."""

    def __init__(self, cleanup):
        self._cleanup, self._enter = cleanup, []
        holder = self.start("unshare", "--net", "sh", "-c", "echo made; exec cat")
        if not holder.stdout.readline():
            pytest.skip("making network namespaces needs root")
        self.pid = holder.pid
        self._enter = ["nsenter", f"--net=/proc/{self.pid}/ns/net"]
        self.ip("link set lo up")

    def start(self, *command):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        process = subprocess.Popen([*self._enter, *map(str, command)], bufsize=0, **pipes)
        self._cleanup.enter_context(process)
        self._cleanup.callback(process.kill)
        return process

    def run(self, *command):
        process = self.start(*command)
        output, errors = process.communicate(timeout=90)
        return process.returncode, (output + errors).decode()

    def ip(self, words):
        assert self.run("ip", *words.split()) == (0, "")

    def wire_to(self, other, net):
        """This end is 10.77.NET.1, and the other 10.77.NET.2."""
        pair = f"link add v{net} type veth peer name v{net} netns {other.pid}"
        if self.run("ip", *pair.split())[0]:
            pytest.skip("this kernel has no veth devices")
        for number, host in enumerate((self, other), start=1):
            host.ip(f"address add 10.77.{net}.{number}/24 dev v{net}")
            host.ip(f"link set v{net} up")


@pytest.fixture
def hosts(cleanup):
    if not all(map(shutil.which, ("ip", "unshare", "nsenter"))):
        pytest.skip("needs ip, unshare and nsenter")
    return lambda count: [Host(cleanup) for _ in range(count)]


def lines_until(stream, *words):
    lines, deadline_s = [], time.monotonic() + 90
    while not lines or not all(word in lines[-1] for word in words):
        assert select.select([stream], [], [], max(deadline_s - time.monotonic(), 0))[0], lines
        lines.append(stream.readline().decode())
        assert lines[-1], lines
        assert time.monotonic() < deadline_s, lines[-5:]
    return lines


def test_a_fleet_across_namespaces(hosts, keys, make):
    hub, first, second, laptop = hosts(4)
    for net, host in enumerate((first, second, laptop), start=1):
        hub.wire_to(host, net)
    (keys / "status").write_bytes(encode(make.status())[1])
    first.start(sys.executable, "-c", ROBOT, keys, "front", "twin")
    upstreams = [f"tcp://10.77.{net}.2:5556={keys}/robot.key" for net in (1, 2)]
    access = ("--key", keys / "hub.key_secret", "--allow", keys / "allowed")
    options = ("--publish", "tcp://10.77.3.1:5556", "--metrics", 9100)
    proxy = hub.start(*COMMAND, "proxy", *upstreams, *access, *options)
    lines_until(proxy.stdout, "Publishing on tcp://10.77.3.1:5556")
    lines_until(proxy.stderr, "10.77.1.2", "is up")
    second.start(sys.executable, "-c", ROBOT, keys, "rear", "twin")
    lines_until(proxy.stderr, "Duplicate sensor name 'twin'", "not that of tcp://10.77.2.2")

    listen = (
        *COMMAND,
        "listen",
        "tcp://10.77.3.1:5556",
        "--json",
        "--server-key",
        keys / "hub.key",
    )
    stranger = laptop.start(*listen, "--key", keys / "stranger.key_secret")
    listener = laptop.start(*listen, "--key", keys / "laptop.key_secret")
    heard = lines_until(listener.stdout, '"rear"')

    second.ip("link set v2 down")
    lines_until(proxy.stderr, "10.77.2.2", "is silent")
    series = hub.run(sys.executable, "-c", SCRAPE)[1]
    assert 'proxy_upstream_up{upstream="tcp://10.77.2.2:5556"} 0' in series
    assert 'radar_stream_state{sensor="front",state="streaming"} 1' in series
    second.ip("link set v2 up")
    lines_until(proxy.stderr, "10.77.2.2", "is up")

    lines_until(stranger.stderr, "refuses this key")
    for process in (stranger, listener, proxy):
        process.terminate()
    assert stranger.communicate(timeout=90)[0] == b""
    heard += listener.communicate(timeout=90)[0].splitlines()
    assert proxy.wait(90) == 0
    messages = list(map(json.loads, heard))
    front = [each["seq"] for each in messages if each["sensor"] == "front"]
    assert front == list(range(front[0], front[-1] + 1))
    assert len({each["run"] for each in messages if each["sensor"] in ("front", "twin")}) == 1


def test_without_keys_it_takes_insecure_on_both_sides(hosts, keys):
    (host,) = hosts(1)
    host.ip("address add 10.77.0.1/32 dev lo")
    outside = "tcp://10.77.0.1:5556"
    commands = [
        (*COMMAND, "proxy", f"ipc://{keys}/a", "--publish", outside),
        (*COMMAND, "listen", outside, "--timeout", 0.1),
    ]
    for command in commands:
        status, text = host.run(*command)
        assert (status, "--insecure" in text) == (2, True)
    lines_until(host.start(*commands[0], "--insecure").stdout, f"Publishing on {outside}")
    status, text = host.run(*commands[1], "--insecure")
    assert (status, "no message from" in text) == (1, True)


def test_an_address_that_has_yet_to_come_is_no_bad_setting(hosts, keys):
    (host,) = hosts(1)
    options = ("--publish", "tcp://10.77.0.1:5556", "--insecure")
    status, text = host.run(*COMMAND, "proxy", f"ipc://{keys}/a", *options)
    assert (status, "no such address" in text) == (1, True)

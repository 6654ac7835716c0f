import subprocess
import sys
import time
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from radar_stream import client as clients
from radar_stream import link
from radar_stream.client import DeadServiceError, Subscriber
from radar_stream.messages import MAX_MESSAGE_BYTES, Gesture, Pose, Status, encode
from radar_stream.sender_clock import SenderClock
from radar_stream.service.publisher import open_publisher

S = 10**9
DAY = 86_400 * S

STALLED_CLIENT = """
import sys
from radar_stream.client import Subscriber
from radar_stream.messages import Pose
with Subscriber(Pose, endpoint=sys.argv[1]) as poses:
    input()
    poses.receive(60)
"""


def take(client):
    with suppress(TimeoutError):
        return client.receive(0)


def test_newest_skips_poses_per_sensor_and_never_a_gesture(publisher, join, make, until):
    client = join(publisher, Pose, Gesture, newest=True, max_gesture_age_s=600)
    for frame in range(100):
        for message in (make.pose(frame=frame), make.pose(sensor="rear", frame=frame)):
            publisher.publish(message, 0)
        publisher.publish(make.gesture(frame=frame), 0)
    publisher.publish(make.status(), 0)
    until(lambda: client.sensors)
    got = [(each.kind, each.sensor, each.frame) for each in iter(lambda: take(client), None)]
    assert got[:2] == [("pose", "radar", 99), ("pose", "rear", 99)]
    assert got[2:] == [("gesture", "radar", frame) for frame in range(100)]
    assert (client.skipped, client.missed) == (198, 0)


def test_a_gap_is_reported(publisher, join, make):
    lines = []
    client = join(publisher, Pose, report=lines.append)
    for seq in (0, 4, 6):
        publisher.send(encode(make.pose(seq=seq)))
        client.receive(60)
    assert (client.missed, lines) == (4, ["Missed 3 pose messages from radar."])


def test_no_gestures_is_told_from_no_service(join, make, until, free_port, monkeypatch):
    endpoint, lines = f"tcp://127.0.0.1:{free_port}", []
    with open_publisher(endpoint) as publisher:
        client = join(publisher, Gesture, report=lines.append)
        assert not client.alive
        until(lambda: client.alive, lambda: publisher.publish(make.status(), 0))
        assert client.sensors["radar"].state == "streaming"
        with pytest.raises(TimeoutError) as quiet:
            client.receive(0)
        assert quiet.type is TimeoutError
    monkeypatch.setattr(clients, "DEAD_AFTER_S", 0.3)
    until(lambda: not client.alive)
    with pytest.raises(DeadServiceError, match="silent"):
        client.receive(0)
    assert not client.sensors
    with open_publisher(endpoint) as publisher:
        until(lambda: client.alive, lambda: publisher.publish(make.status(), 0))
    assert [line.removeprefix(f"The service at {endpoint} ") for line in lines] == [
        "has gone silent.",
        "is back.",
    ]
    assert client.rejected == 0


def test_a_backlog_does_not_make_a_dead_service_look_alive(publisher, join, make, monkeypatch):
    client = join(publisher, Gesture)
    monkeypatch.setattr(clients, "DEAD_AFTER_S", 0.3)
    publisher.publish(make.status(), 0)
    assert client._link.socket.poll(60_000)
    time.sleep(0.4)
    assert (client.alive, client.sensors) == (False, {})


@pytest.mark.parametrize("skew_ns", [0, DAY, -DAY])
def test_old_gestures_are_dropped_whatever_the_senders_clock(publisher, join, make, skew_ns):
    client = join(publisher, Gesture, max_gesture_age_s=100)
    publisher.publish(make.status(), skew_ns)
    publisher.publish(make.gesture(gesture="old"), skew_ns - 200 * S)
    publisher.publish(make.gesture(gesture="fresh"), skew_ns)
    assert (client.receive(60).gesture, client.expired) == ("fresh", 1)


@pytest.mark.parametrize("step_ns", [DAY, -DAY])
def test_gestures_go_on_after_the_senders_clock_steps(publisher, join, make, step_ns):
    client = join(publisher, Gesture, max_gesture_age_s=100)
    for offset_ns in (0, step_ns):
        publisher.publish(make.status(), offset_ns)
        publisher.publish(make.gesture(), offset_ns - 200 * S)
        assert publisher.publish(make.gesture(), offset_ns) == client.receive(60)
    assert client.expired == 2


def test_by_default_a_gesture_expires_while_its_reader_is_busy(publisher, join, make, until):
    client = join(publisher, Gesture)
    publisher.publish(make.gesture(), DAY)
    publisher.publish(make.status(), DAY)
    until(lambda: client.sensors)
    time.sleep(1.05)
    assert (take(client), client.expired) == (None, 1)


def test_a_replayed_gesture_ages_only_at_its_reader(publisher, join, make):
    patient = join(publisher, Gesture, max_gesture_age_s=100, sensor="radar")
    busy = join(publisher, Gesture, max_gesture_age_s=0.1, sensor="rear")
    for sensor in ("radar", "rear"):
        publisher.publish(make.gesture(source="replay", sensor=sensor), -200 * S)
    assert patient.receive(60)
    time.sleep(0.15)
    assert busy._link.socket.poll(60_000)
    assert (take(busy), busy.expired) == (None, 1)


def steady_clock(skew_ns):
    clock = SenderClock(0)
    for second in range(5):
        clock = clock.after_status(second * S + skew_ns, second * S - S // 4, second * S)
    return clock


@given(st.integers(-DAY, DAY), st.integers(3, 1000))
def test_a_stalled_network_is_not_taken_for_a_clock_step(skew_ns, stall_s):
    clock, now_ns = steady_clock(skew_ns), (5 + stall_s) * S
    for second in range(5, 5 + stall_s):
        clock = clock.after_status(second * S + skew_ns, now_ns, now_ns)
        assert clock.age_s(second * S + skew_ns, now_ns) == pytest.approx(
            5 + stall_s - second, abs=0.35
        )


@given(st.integers(-DAY, DAY), st.integers(-DAY, DAY) | st.integers(-2 * S, 2 * S))
def test_the_clock_recovers_from_any_step_and_follows_drift(skew_ns, step_ns):
    clock = steady_clock(skew_ns)
    for second in range(5, 60):
        stamp_ns = round(second * S * 0.9995) + skew_ns + step_ns
        clock = clock.after_status(stamp_ns, second * S - S // 4, second * S)
        assert 0 <= clock.age_s(stamp_ns, second * S) < 1
    assert clock.age_s(stamp_ns, second * S) < 0.01


def test_a_first_status_that_waited_is_not_taken_for_a_slow_clock():
    clock = SenderClock(0).after_status(10 * S, 9 * S, 500 * S)
    assert clock.age_s(10 * S, 500 * S) == 490


def test_a_slow_clock_is_learned_although_the_first_status_waited():
    clock = SenderClock(0).after_status(25 * S, 0, 30 * S)
    clock = clock.after_status(26 * S, 31 * S - S // 4, 31 * S)
    assert clock.age_s(26 * S, 31 * S) == 0


@pytest.mark.parametrize(
    "parts",
    [[b"pose/radar/", bytes(MAX_MESSAGE_BYTES + 1000)], [b"pose/radar/", *[b"a"] * 100]],
    ids=["oversized", "many parts"],
)
def test_a_monstrous_message_is_counted_and_survived(publisher, join, make, until, parts):
    client = join(publisher, Pose)
    publisher.socket.send_multipart(parts)
    until(lambda: take(client), lambda: publisher.publish(make.pose(), 0))
    assert client.rejected == 1


def test_a_silent_connection_is_made_anew(publisher, join, until, monkeypatch):
    client = join(publisher, Pose)
    monkeypatch.setattr(link, "RENEW_SILENT_AFTER_S", 0.1)
    until(lambda: publisher.socket.poll(0), lambda: take(client))


def test_unfit_names_and_bloated_statuses_are_rejected(publisher, join, make):
    client = join(publisher, Pose, Status)
    for changes in ({"sensor": "a/b"}, {"sensor": "\x1b[2J"}, {"run": "r" * 65}):
        publisher.send(encode(make.pose(**changes)))
    publisher.publish(make.status(problem="p" * 100_000), 0)
    assert publisher.publish(make.pose(), 0) == client.receive(60)
    assert client.rejected == 4


def test_what_the_client_keeps_is_bounded(publisher, join, make, until, monkeypatch):
    monkeypatch.setattr(clients, "MAX_SENSORS", 5)
    monkeypatch.setattr(clients, "MAX_WAITING_MESSAGES", 3)
    client = join(publisher, Status)
    sent = [publisher.publish(make.status(sensor=str(number)), 0) for number in range(20)]
    until(lambda: len(client.sensors) == 3)
    assert [client.receive(60) for _ in sent] == sent
    assert len(client.sensors) == 5


def test_a_stalled_client_outlives_its_service(make, until, free_port):
    """With heartbeats of its own, libzmq would abort this client."""
    endpoint = f"tcp://127.0.0.1:{free_port}"
    command = [sys.executable, "-c", STALLED_CLIENT, endpoint]
    with subprocess.Popen(command, stdin=subprocess.PIPE) as process:
        with open_publisher(endpoint) as publisher:
            publisher.socket.linger = 0
            until(lambda: "pose" in publisher.wanted_kinds("radar"), publisher.read_subscription)
            for _ in range(3000):
                publisher.publish(make.pose(), 0)
        time.sleep(2.5)
        process.communicate(b"\n", 60)
    assert process.returncode == 0


def test_a_message_sent_as_the_service_leaves_arrives(make, until, free_port):
    endpoint = f"tcp://127.0.0.1:{free_port}"
    with Subscriber(Pose, endpoint=endpoint) as client:
        with open_publisher(endpoint) as publisher:
            until(lambda: "pose" in publisher.wanted_kinds("radar"), publisher.read_subscription)
            sent = publisher.publish(make.pose(), 0)
        assert client.receive(60) == sent

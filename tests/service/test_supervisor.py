import socket
import tempfile
import time
from dataclasses import replace
from itertools import count

import numpy as np
import pytest
import zmq

import radar_stream
from radar_drivers import bgt60tr13c
from radar_drivers.awr1843 import Awr1843, Emulator, default_profile
from radar_drivers.errors import InputError
from radar_stream.devices.awr1843 import TiBoard
from radar_stream.messages import Pose, Status
from radar_stream.readings import Losses, Sensor
from radar_stream.service import bus, endpoints, items
from radar_stream.service.clock import UnixClock
from radar_stream.service.health import Health
from radar_stream.service.items import Tally, Worked
from radar_stream.service.plan import Plan, Radar
from radar_stream.service.playback import Playback
from radar_stream.service.publisher import open_publisher
from radar_stream.service.stopping import Stop
from radar_stream.service.supervisor import serve
from radar_stream.service.systemd import Notifier
from radar_stream.settings import EstimatorSettings

SECOND_NS = 1_000_000_000


def served(sources, last_frame=None):
    """Everything that a service publishes, until its captures end or it has passed a frame."""
    settings = EstimatorSettings(odometry="doppler")
    radars = [
        Radar(Sensor(name, "awr1843", "replay"), source, settings)
        for name, source in sources.items()
    ]
    published, stop = [], Stop()

    def observe(message):
        published.append(message)
        if isinstance(message, Pose) and message.frame == last_frame:
            stop.request()

    with open_publisher(endpoints.ANY_LOOPBACK_PORT) as publisher:
        serve(Plan(radars), publisher, stop, observe)
    return published


def frames_of(published, sensor):
    return [m.frame for m in published if isinstance(m, Pose) and m.sensor == sensor]


def burst(folder, frames):
    """A capture that is played as fast as it can be."""
    folder.mkdir(exist_ok=True)
    rows = f"0,0,1,0,0,0\n{frames / 10},{frames - 1},1,0,0,0\n"
    (folder / "radar.csv").write_text("t,frame,x,y,z,doppler\n" + rows)
    return Playback(radar_stream.open(folder), speed=1e9, loop=False)


def test_captures_lose_nothing_and_share_a_worker(tmp_path):
    published = served({"a": burst(tmp_path / "a", 1000), "b": burst(tmp_path / "b", 10)})
    assert frames_of(published, "a") == list(range(1000))
    assert frames_of(published, "b") == list(range(10))
    assert {type(message) for message in published} == {Pose, Status}


def test_the_service_runs_with_neither_ipc_nor_pseudo_terminals(monkeypatch):
    monkeypatch.setattr(endpoints, "HAS_IPC", False)
    with Emulator(sockets=True) as board:
        source = TiBoard(Awr1843(default_profile(), board.port, board.data_port))
        published = served({"radar": source}, last_frame=4)
    assert frames_of(published, "radar")[:5] == [0, 1, 2, 3, 4]


def test_a_temporary_folder_too_deep_for_sockets_means_loopback(monkeypatch, tmp_path):
    (deep := tmp_path / ("d" * 100)).mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(deep))
    with bus.new_wiring() as wiring:
        assert wiring.endpoint("worker") == endpoints.ANY_LOOPBACK_PORT


def test_an_inner_queue_takes_nothing_without_the_secret():
    ours, theirs = bus.Wiring(None, b"a" * 16), bus.Wiring(None, b"b" * 16)
    with zmq.Context() as context:
        inbox = bus.Inbox(context, ours, ours.endpoint("worker"), items.ToWorker)
        outboxes = [bus.Outbox(context, wiring, inbox.endpoint) for wiring in (theirs, ours)]
        for outbox, sensor in zip(outboxes, ("theirs", "ours"), strict=True):
            outbox.offer(items.Wanted({sensor: set()}))
        received = []
        while not (received and inbox.rejected):
            received += filter(None, [inbox.receive()])
        for each in (inbox, *outboxes):
            each.close()
    assert (received, inbox.rejected) == ([items.Wanted({"ours": set()})], 1)


def test_health_follows_the_radar(make_pose):
    health = Health(Sensor("radar", "awr1843", "live"), now_ns=0)
    assert health.report(9 * SECOND_NS).state == "starting"
    for frames, latency_ms in [(1, 1), (2, 2), (4, 9)]:
        tally = Tally("radar", frames=frames, dropped_frames=frames // 4)
        received_ns = 10 * SECOND_NS - latency_ms * 10**6
        worked = Worked(
            "radar", True, make_pose(), None, tally, received_ns, {"RX1": latency_ms / 10}
        )
        health.note_worked(worked, 10 * SECOND_NS)
    status = health.report(11 * SECOND_NS)
    assert (status.state, status.frame_rate_hz, status.pose_rate_hz) == ("streaming", 2, 1.5)
    assert (status.latency_median_s, status.latency_max_s) == pytest.approx((0.002, 0.009))
    assert (status.clipping, status.dropped_frames) == ({"RX1": pytest.approx(0.4)}, 1)
    health.note_tally(Tally("radar", frames=4, dropped_frames=1), 13 * SECOND_NS)
    status = health.report(13 * SECOND_NS)
    assert (status.state, status.pose_rate_hz, status.latency_max_s) == ("silent", 0, None)


@pytest.mark.parametrize("seed", range(20))
def test_every_frame_read_is_processed_or_counted_wherever_it_went_missing(seed):
    """Frames vanish in the driver, in the worker or with a process, and tallies overtake them."""
    random, ticks = np.random.default_rng(seed), count(1)
    health = Health(Sensor("radar", "awr1843", "live"), now_ns=0)
    read = processed = 0
    for generation in range(4):
        dropped, fates = 0, random.choice(["used", "shed", "full", "killed"], 30).tolist()
        for frames, fate in enumerate([*fates, "used"], start=1):
            tally = Tally("radar", generation, next(ticks), frames, dropped, losses=Losses(2))
            dropped += fate == "full"
            if random.random() < 0.3:
                health.note_tally(
                    Tally("radar", generation, next(ticks), frames, dropped, losses=Losses(2)), 0
                )
            if fate in ("used", "shed"):
                health.note_worked(Worked("radar", fate == "used", tally=tally), 0)
            read, processed = read + 1, processed + (fate == "used")
            assert health.report(0).dropped_frames <= read - processed
        status = health.report(0)
        assert (status.frames, status.dropped_frames) == (read, read - processed)
        assert status.lost_frames == 2 * (generation + 1)


def test_unix_time_holds_still_until_the_clock_is_set(monkeypatch):
    clock, real_ns = UnixClock(), time.time_ns
    [offset_ns] = {clock.offset_ns() for _ in range(1000)}
    monkeypatch.setattr(time, "time_ns", lambda: real_ns() - 86_400 * SECOND_NS)
    assert (clock.offset_ns() - offset_ns) / 1e9 == pytest.approx(-86_400, abs=1)


def test_a_notification_reaches_an_abstract_socket_and_holds_no_forged_line(monkeypatch):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind("")
        monkeypatch.setenv("NOTIFY_SOCKET", "@" + manager.getsockname()[1:].decode())
        Notifier().notify(STATUS="a\nMAINPID=1", WATCHDOG=1)
        assert manager.recv(100) == b"STATUS=a MAINPID=1\nWATCHDOG=1"


def test_frames_too_large_for_a_message_are_refused():
    chirps = replace(bgt60tr13c.default_profile().chirps, chirps_per_frame=4096)
    with pytest.raises(InputError, match="limit is 524288"):
        Sensor("radar", "bgt60tr13c", "live", chirps=chirps)

import tempfile
from dataclasses import replace

import pytest

from radar_drivers import bgt60tr13c
from radar_drivers.awr1843 import Awr1843, Emulator, default_profile
from radar_drivers.errors import InputError
from radar_stream.captures import open_capture
from radar_stream.devices.awr1843 import BoardFeed
from radar_stream.messages import Pose, Status
from radar_stream.readings import Sensor
from radar_stream.service import endpoints
from radar_stream.service.bus import Processed, Tally
from radar_stream.service.health import Health
from radar_stream.service.playback import CaptureFeed
from radar_stream.service.publisher import open_publisher
from radar_stream.service.stopping import Stop
from radar_stream.service.supervisor import Radar, serve
from radar_stream.settings import EstimatorSettings

SECOND_NS = 1_000_000_000


def served(feeds, last_frame=None):
    """Everything that a service publishes, until its feeds end or it has passed a frame."""
    settings = EstimatorSettings(odometry="doppler")
    radars = [
        Radar(Sensor(name, "awr1843", "replay"), feed, settings) for name, feed in feeds.items()
    ]
    published, stop = [], Stop()

    def observe(message):
        published.append(message)
        if isinstance(message, Pose) and message.frame == last_frame:
            stop.request()

    with open_publisher(endpoints.ANY_LOOPBACK_PORT) as publisher:
        serve(radars, publisher, stop, observe)
    return published


def frames_of(published, sensor):
    return [m.frame for m in published if isinstance(m, Pose) and m.sensor == sensor]


def burst(folder, frames):
    """A feed that gives its frames as fast as it can."""
    folder.mkdir(exist_ok=True)
    rows = f"0,0,1,0,0,0\n{frames / 10},{frames - 1},1,0,0,0\n"
    (folder / "radar.csv").write_text("t,frame,x,y,z,doppler\n" + rows)
    return CaptureFeed(open_capture(folder), speed=1e9, loop=False)


def test_a_feed_that_cannot_wait_drops_frames_and_counts_them(tmp_path):
    feed = burst(tmp_path, 5000)
    feed.can_wait = False
    published = served({"radar": feed})
    status = published[-1]
    assert status.dropped_frames > 0
    assert status.poses == len(frames_of(published, "radar"))
    assert status.poses + status.dropped_frames == status.frames == 5000


def test_feeds_that_can_wait_lose_nothing_and_share_a_worker(tmp_path):
    published = served({"a": burst(tmp_path / "a", 1000), "b": burst(tmp_path / "b", 10)})
    assert frames_of(published, "a") == list(range(1000))
    assert frames_of(published, "b") == list(range(10))
    assert {type(message) for message in published} == {Pose, Status}


def test_the_service_runs_with_neither_ipc_nor_pseudo_terminals(monkeypatch):
    monkeypatch.setattr(endpoints, "HAS_IPC", False)
    with Emulator(sockets=True) as board:
        feed = BoardFeed(Awr1843(default_profile(), board.port, board.data_port))
        published = served({"radar": feed}, last_frame=4)
    assert frames_of(published, "radar")[:5] == [0, 1, 2, 3, 4]


def test_a_temporary_folder_too_deep_for_sockets_means_loopback(monkeypatch, tmp_path):
    (deep := tmp_path / ("d" * 100)).mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(deep))
    with endpoints.private_folder() as folder:
        assert endpoints.inner_endpoint(folder, "worker") == endpoints.ANY_LOOPBACK_PORT


def test_health_follows_the_radar(make_pose):
    health = Health(Sensor("radar", "awr1843", "live"), now_ns=0)
    assert health.report(9 * SECOND_NS).state == "starting"
    health.note_tally(Tally("radar", frames=4, dropped_frames=1), 10 * SECOND_NS)
    for latency_ms in (1, 2, 9):
        health.note_message(make_pose())
        health.note_processed(Processed("radar", 0, {"RX1": latency_ms / 10}), latency_ms * 10**6)
    status = health.report(11 * SECOND_NS)
    assert (status.state, status.frame_rate_hz, status.pose_rate_hz) == ("streaming", 2, 1.5)
    assert (status.latency_median_s, status.latency_max_s) == pytest.approx((0.002, 0.009))
    assert status.clipping == {"RX1": pytest.approx(0.4)}
    health.note_tally(Tally("radar", frames=4, dropped_frames=1), 13 * SECOND_NS)
    status = health.report(13 * SECOND_NS)
    assert (status.state, status.pose_rate_hz, status.latency_max_s) == ("silent", 0, None)


def test_frames_too_large_for_a_message_are_refused():
    chirps = replace(bgt60tr13c.default_profile().chirps, chirps_per_frame=4096)
    with pytest.raises(InputError, match="limit is 524288"):
        Sensor("radar", "bgt60tr13c", "live", chirps=chirps)

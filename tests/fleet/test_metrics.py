import socket
import sys
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path

import psutil
import pytest
from prometheus_client.parser import text_string_to_metric_families

from radar_drivers.errors import InputError, RadarError
from radar_drivers.imu import ImuHealth
from radar_stream.messages import Recording
from radar_stream.service import metrics
from radar_stream.service.metrics import Metrics, serve_metrics


def scrape(port):
    with closing(HTTPConnection("127.0.0.1", port, timeout=60)) as connection:
        connection.request("GET", "/metrics")
        text = connection.getresponse().read().decode()
    return {
        (each.name.removeprefix("radar_stream_"), *each.labels.values()): each.value
        for family in text_string_to_metric_families(text)
        for each in family.samples
    }


def test_the_newest_status_is_served_on_loopback_alone(make, free_port):
    name = 'fr"o\\nt'
    parts = {"imu": ImuHealth(outages=2), "recording": Recording(state="paused")}
    with serve_metrics(free_port) as observe:
        observe(make.status(sensor=name, frames=1))
        observe(make.status(sensor=name, frames=7, state="failed", worker_restarts=3, **parts))
        observe(make.status(clipping={"RX1": 0.25}, latency_max_s=0.5))
        observe(make.pose())
        series = scrape(free_port)
        listeners = [each for each in psutil.Process().net_connections() if each.status == "LISTEN"]
        assert [each.laddr.ip for each in listeners if each.laddr.port == free_port] == [
            "127.0.0.1"
        ]
    expected = {
        ("frames_total", name): 7,
        ("state", name, "failed"): 1,
        ("state", name, "streaming"): 0,
        ("restarts_total", "worker", name): 3,
        ("imu_outages_total", name): 2,
        ("recording_up", name): 0,
        ("clipping_ratio", "RX1", "radar"): 0.25,
        ("latency_max_seconds", "radar"): 0.5,
    }
    assert series.items() >= expected.items()
    assert not series.keys() & {("latency_max_seconds", name), ("imu_up", "radar")}
    assert series["status_age_seconds", name] > 0
    socket.create_server(("127.0.0.1", free_port)).close()


def test_a_port_in_use_is_named(free_port):
    taken = socket.create_server(("127.0.0.1", free_port))
    with taken, pytest.raises(RadarError, match="choose another"), serve_metrics(free_port):
        pass


def test_the_missing_extra_is_named(free_port, monkeypatch):
    monkeypatch.setitem(sys.modules, "prometheus_client", None)
    with pytest.raises(InputError, match=r"'\.\[metrics\]'"), serve_metrics(free_port):
        pass


def test_the_sensor_heard_longest_ago_makes_room(make, monkeypatch):
    monkeypatch.setattr(metrics, "MAX_SENSORS", 2)
    kept = Metrics(tuple)
    for name in "abac":
        kept.observe(make.status(sensor=name))
    assert {each.labels["sensor"] for each in next(iter(kept.collect())).samples} == {"a", "c"}


def test_every_series_is_in_the_manual():
    manual = (Path(__file__).parents[2] / "docs/fleet.md").read_text()
    assert [name for name in metrics._DESCRIPTIONS if f"`{name}`" not in manual] == []

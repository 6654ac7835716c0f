import socket
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pytest
import zmq

from radar_stream import client as clients
from radar_stream import link
from radar_stream.client import Subscriber
from radar_stream.keys import make_keys
from radar_stream.messages import Adc, Gesture, Pose, Status
from radar_stream.service.endpoints import ANY_LOOPBACK_PORT
from radar_stream.service.publisher import open_publisher
from radar_stream.settings import AccessSettings

PATIENCE_S = 60


class Make:
    """Messages, stamped now unless told otherwise."""

    def pose(self, **changes):
        fields = dict.fromkeys(("position_m", "velocity_mps", "angular_velocity_radps"), [0.0] * 3)
        fields |= dict.fromkeys(("pose_covariance", "twist_covariance"), np.eye(6).tolist())
        fields |= {"orientation_xyzw": [0.0, 0.0, 0.0, 1.0], "quality": "good", "epoch": 0}
        return self._of_frame(Pose, fields | changes)

    def gesture(self, **changes):
        fields = {"gesture": "left", "confidence": 0.9, "start_frame": 0}
        return self._of_frame(Gesture, fields | changes)

    def adc(self, size_bytes, **changes):
        fields = {"antennas": (1,), "samples": np.zeros((1, 1, size_bytes // 2), np.uint16)}
        return self._of_frame(Adc, fields | changes)

    def status(self, **changes):
        unknown = "provider odometry rotate_deg range_m threshold gestures_off latency_median_s"
        zero = "frames poses gestures dropped_frames lost_frames dropped_points restarts"
        fields = dict.fromkeys([*unknown.split(), "latency_max_s"]) | dict.fromkeys(zero.split(), 0)
        fields |= {"device": "awr1843", "state": "streaming", "clipping": {}}
        fields |= {"frame_rate_hz": 10.0, "pose_rate_hz": 10.0}
        return Status(**self._header() | fields | changes)

    def _of_frame(self, kind, fields):
        fields = self._header() | fields
        return kind(**{"frame": 0, "received_ns": fields["stamp_ns"]} | fields)

    def _header(self):
        return {"sensor": "radar", "source": "live", "stamp_ns": time.time_ns()}


@pytest.fixture(scope="session")
def make():
    return Make()


@pytest.fixture(scope="session")
def until():
    def wait(condition, *actions):
        deadline_s = time.monotonic() + PATIENCE_S
        while not (result := condition()):
            assert time.monotonic() < deadline_s, "the condition never came true"
            for action in actions:
                action()
            time.sleep(0.002)
        return result

    return wait


@pytest.fixture(autouse=True)
def _patient_clients(monkeypatch):
    """These publishers send no status of their own, so a busy machine would look like a death."""
    monkeypatch.setattr(link, "RENEW_SILENT_AFTER_S", 600)
    monkeypatch.setattr(clients, "DEAD_AFTER_S", 600)


@pytest.fixture
def cleanup():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def serve(cleanup):
    def open_one(endpoint=ANY_LOOPBACK_PORT, **access):
        publisher = cleanup.enter_context(open_publisher(endpoint, AccessSettings(**access)))
        publisher.socket.linger = 0
        return publisher

    return open_one


@pytest.fixture
def publisher(serve):
    return serve()


@pytest.fixture
def join(cleanup, until):
    """A client, once the publisher has heard of it. No other may have subscribed to its topics."""

    def connect(publisher, *kinds, **options):
        client = cleanup.enter_context(Subscriber(*kinds, endpoint=publisher.endpoint, **options))
        wanted = {kind.kind for kind in (*kinds, Status)}
        sensor = options.get("sensor", "radar")
        until(lambda: publisher.wanted_kinds(sensor) >= wanted, publisher.read_subscription)
        return client

    return connect


@pytest.fixture
def plain(cleanup):
    """A socket that uses nothing from this project."""
    context = cleanup.enter_context(zmq.Context())

    def connect(endpoint, *prefixes, kind=zmq.SUB, **options):
        peer = cleanup.enter_context(context.socket(kind))
        for name, value in ({"linger": 0, "rcvtimeo": PATIENCE_S * 1000} | options).items():
            setattr(peer, name, value)
        peer.connect(endpoint)
        for prefix in prefixes:
            peer.subscribe(prefix)
        return peer

    return connect


@pytest.fixture
def folder():
    """Shorter than `tmp_path`, which can pass the limit on a socket's path."""
    with tempfile.TemporaryDirectory() as name:
        yield Path(name)


@pytest.fixture
def keys(folder):
    """A folder with pairs for robot, hub, laptop and stranger. `allowed` holds hub and laptop."""
    (folder / "allowed").mkdir()
    for name in ("robot", "hub", "laptop", "stranger"):
        public, _ = make_keys(folder / name)
        if name in ("hub", "laptop"):
            (folder / "allowed" / public.name).write_bytes(public.read_bytes())
    return folder


@pytest.fixture
def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]

"""Prometheus metrics on loopback, made from each sensor's newest status. See docs/fleet.md."""

import errno
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import chain, islice
from typing import TYPE_CHECKING, NamedTuple, get_args

from radar_drivers.errors import InputError, RadarError
from radar_stream.messages import Message, Observer, State, Status

if TYPE_CHECKING:
    from prometheus_client import Metric

MAX_SENSORS = 4096

_PREFIX = "radar_stream_"
_MAX_ANTENNAS = 8
_MAX_LABEL_LENGTH = 64
_DESCRIPTIONS = {
    "info": "What a sensor is, and what it runs.",
    "state": "1 for the state that a sensor is in.",
    "status_age_seconds": "Time since the sensor's last status.",
    "frames_total": "Frames read.",
    "poses_total": "Poses published.",
    "gestures_total": "Gestures published.",
    "dropped_frames_total": "Frames read, but not processed.",
    "lost_frames_total": "Frames that never arrived whole.",
    "dropped_points_total": "Points that were not finite.",
    "restarts_total": "Restarts of the board, the driver or the worker.",
    "rejected_messages_total": "What the sensor's service refused from outside.",
    "frame_rate_hertz": "Frames a second.",
    "pose_rate_hertz": "Poses a second.",
    "latency_median_seconds": "From a frame's last byte to its results, in the last second.",
    "latency_max_seconds": "The longest such time in the last second.",
    "clipping_ratio": "Share of an antenna's samples at an end of the ADC's range.",
    "imu_up": "1 while the IMU is streaming.",
    "imu_samples_total": "IMU samples read.",
    "imu_dropped_samples_total": "IMU samples dropped.",
    "imu_skipped_total": "Lines or messages from the IMU that held no sample.",
    "imu_outages_total": "Times that the IMU went silent or away.",
    "recording_up": "1 while recording, 0 while paused.",
    "recorded_inputs_total": "Frames and IMU batches recorded.",
    "unrecorded_inputs_total": "Frames and IMU batches missing from the recording.",
    "unrecorded_bytes_total": "Raw bytes missing from the recording.",
    "proxy_upstream_up": "1 if the upstream was heard in the last three seconds.",
    "proxy_forwarded_messages_total": "Messages passed on.",
    "proxy_rejected_messages_total": "Invalid or oversized messages.",
    "proxy_duplicate_messages_total": "Messages left out, as their sensor's name was taken.",
    "proxy_duplicate_name": "1 while this upstream uses a name that another holds.",
    "proxy_subscribers": "Connections to the proxy.",
    "proxy_rejected_subscribers_total": "Refused connections and subscriptions.",
    "proxy_stalled_subscribers_total": "Subscribers dropped for not reading.",
}


class Sample(NamedTuple):
    """A name that ends in `_total` is a counter's. With no value, there is no sample."""

    name: str
    labels: dict[str, str]
    value: float | None


class Metrics:
    """Observing only keeps a status. The work is done for each scrape, in the server's thread."""

    def __init__(self, more: Callable[[], Iterable[Sample]]) -> None:
        self._more = more
        self._statuses: dict[str, tuple[Status, float]] = {}

    def observe(self, message: Message) -> None:
        if isinstance(message, Status):
            statuses = self._statuses
            if message.sensor not in statuses and len(statuses) >= MAX_SENSORS:
                del statuses[min(statuses, key=lambda name: statuses[name][1])]
            statuses[message.sensor] = (message, time.monotonic())

    def collect(self) -> Iterable["Metric"]:
        from prometheus_client import Metric

        families: dict[str, Metric] = {}
        sensors = (_sensor_samples(*each) for each in self._statuses.copy().values())
        for name, labels, value in chain(*sensors, self._more()):
            if value is None:
                continue
            if name not in families:
                stem = name.removesuffix("_total")
                kind = "gauge" if stem == name else "counter"
                families[name] = Metric(_PREFIX + stem, _DESCRIPTIONS[name], kind)
            families[name].add_sample(_PREFIX + name, labels, float(value))
        return families.values()


@contextmanager
def serve_metrics(port: int, more: Callable[[], Iterable[Sample]] = tuple) -> Iterator[Observer]:
    """Yields what must be shown every published message. `more` adds samples to each scrape."""
    if not 0 < port < 1 << 16:
        raise InputError("--metrics takes a port, from 1 to 65535")
    try:
        from prometheus_client import CollectorRegistry, ProcessCollector, start_http_server
    except ImportError as error:
        raise InputError("--metrics needs the metrics extra: pip install '.[metrics]'") from error
    metrics, registry = Metrics(more), CollectorRegistry()
    registry.register(metrics)
    ProcessCollector(registry=registry)
    try:
        server, _ = start_http_server(port, "127.0.0.1", registry)
    except OSError as error:
        raise (RadarError if error.errno == errno.EADDRINUSE else InputError)(
            f"cannot serve metrics on port {port} ({error.strerror}): choose another with --metrics"
        ) from error
    with server:
        try:
            yield metrics.observe
        finally:
            server.shutdown()


def _sensor_samples(status: Status, heard_s: float) -> Iterator[Sample]:
    sensor = {"sensor": status.sensor}
    yield Sample("info", sensor | _facts(status), 1)
    yield Sample("status_age_seconds", sensor, time.monotonic() - heard_s)
    for state in get_args(State):
        yield Sample("state", sensor | {"state": state}, state == status.state)
    restarts = {
        "board": status.restarts,
        "driver": status.driver_restarts,
        "worker": status.worker_restarts,
    }
    for part, count in restarts.items():
        yield Sample("restarts_total", sensor | {"part": part}, count)
    for antenna, share in islice(status.clipping.items(), _MAX_ANTENNAS):
        yield Sample("clipping_ratio", sensor | {"antenna": antenna}, share)
    for name, value in _figures(status).items():
        yield Sample(name, sensor, value)


def _facts(status: Status) -> dict[str, str]:
    names = ("device", "board", "source", "provider", "odometry", "model_sha256")
    return {name: (getattr(status, name) or "")[:_MAX_LABEL_LENGTH] for name in names}


def _figures(status: Status) -> dict[str, float | None]:
    figures = {
        "frames_total": status.frames,
        "poses_total": status.poses,
        "gestures_total": status.gestures,
        "dropped_frames_total": status.dropped_frames,
        "lost_frames_total": status.lost_frames,
        "dropped_points_total": status.dropped_points,
        "rejected_messages_total": status.rejected_messages,
        "frame_rate_hertz": status.frame_rate_hz,
        "pose_rate_hertz": status.pose_rate_hz,
        "latency_median_seconds": status.latency_median_s,
        "latency_max_seconds": status.latency_max_s,
    }
    if imu := status.imu:
        figures |= {
            "imu_up": imu.state == "streaming",
            "imu_samples_total": imu.samples,
            "imu_dropped_samples_total": imu.dropped_samples,
            "imu_skipped_total": imu.skipped,
            "imu_outages_total": imu.outages,
        }
    if recording := status.recording:
        figures |= {
            "recording_up": recording.state == "recording",
            "recorded_inputs_total": recording.recorded_inputs,
            "unrecorded_inputs_total": recording.unrecorded_inputs,
            "unrecorded_bytes_total": recording.unrecorded_bytes,
        }
    return figures

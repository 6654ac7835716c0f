"""What the commands print. All of it is plain text, so nothing in a name is read as markup."""

import shlex
import sys
import time
from collections.abc import Iterator, Mapping
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

import msgspec

from radar_drivers.errors import RadarError
from radar_stream.messages import Imu, Message, Points, Pose, Projection, Status, to_json
from radar_stream.service.stopping import POLL_S, Stop
from radar_stream.settings import EstimatorSettings

if TYPE_CHECKING:
    from radar_stream.client import Subscriber
    from radar_stream.readings import Sensor
    from radar_stream.replay import Summary
    from radar_stream.service.driver import Feed
    from radar_stream.service.emulation import DemoResult

_HINT_AFTER_S = 3.0


def say(line: str, file: TextIO | None = None) -> None:
    """Print a line with its control characters spelled out, as they may come from outside."""
    print("".join(c if c.isprintable() else ascii(c)[1:-1] for c in line), file=file)


class Monitor:
    """Prints a service's status every second, or only when its state changes."""

    def __init__(self, *, every_second: bool) -> None:
        self._every_second = every_second
        self._state = "starting"
        self._place = ""

    def __call__(self, message: Message) -> None:
        if isinstance(message, Pose) and self._every_second:
            self._place = f", at {_vector(message.position_m)} m ({message.quality})"
        elif isinstance(message, Status):
            if message.state != self._state:
                say(f"{message.sensor}: {_status(message)}")
            elif self._every_second and message.state == "streaming":
                say(f"{message.sensor}: {_flow(message)}{self._place}")
            self._state = message.state


def serve_aloud(
    sensor: "Sensor", feed: "Feed", settings: EstimatorSettings, endpoint: str, stop: Stop
) -> None:
    from radar_stream.service.publisher import open_publisher
    from radar_stream.service.supervisor import Radar, serve

    with open_publisher(endpoint) as publisher:
        say(f"Publishing on {publisher.endpoint}")
        # Few lines go into a pipe: one that nobody reads would fill up and halt the service.
        monitor = Monitor(every_second=sys.stdout.isatty())
        serve([Radar(sensor, feed)], settings, publisher, stop, monitor)


def show_emulator(device: str, port: str, data_port: str) -> None:
    command = ["radar-stream", "run", "--device", device, "--port", port, "--data-port", data_port]
    say(f"Ready for: {shlex.join(command)}")


def show_demo(result: "DemoResult") -> None:
    scores = result.scores
    say(f"Against the simulator's truth, over {result.poses} poses:")
    say(f"  path length     {scores.path_length_m:6.2f} m")
    say(f"  position error  {scores.ate_m:6.2f} m (ATE, RMS)")
    say(f"  end drift       {scores.end_drift_m:6.2f} m")
    say(f"  heading error   {scores.heading_error_deg:6.2f} degrees (RMS)")


def show_replay(summary: "Summary", out: Path) -> None:
    qualities = ", ".join(f"{count} {quality}" for quality, count in summary.quality.items())
    say(
        f"{summary.poses} poses ({qualities}) over {summary.duration_s:.1f} s "
        f"and {summary.path_length_m:.2f} m, written to {out}"
    )
    if summary.losses.lost_frames or summary.losses.dropped_points:
        say(
            f"The capture lacks {summary.losses.lost_frames} frames, "
            f"and {summary.losses.dropped_points} of its points were not finite."
        )


def show_facts(facts: Mapping[str, object], *, as_json: bool) -> None:
    if as_json:
        _write_json(msgspec.json.encode(facts))
        return
    for line in _outline(facts):
        say(line)


def show_stream(
    subscriber: "Subscriber[Message]",
    stop: Stop,
    count: int | None,
    timeout_s: float,
    *,
    as_json: bool,
) -> None:
    for message in islice(_until_stopped(subscriber, stop, timeout_s), count):
        if as_json:
            _write_json(to_json(message))
        else:
            say(f"{message.kind}/{message.sensor}/ {_content(message)}")
    if subscriber.missed:
        say(f"Fell behind, and missed {subscriber.missed} messages.", sys.stderr)


def _until_stopped(
    subscriber: "Subscriber[Message]", stop: Stop, timeout_s: float
) -> Iterator[Message]:
    heard_s, hinted = time.monotonic(), False
    while not stop.requested:
        try:
            yield subscriber.receive(POLL_S)
            heard_s, hinted = time.monotonic(), True
        except TimeoutError:
            silence_s = time.monotonic() - heard_s
            complaint = f"no message from {subscriber.endpoint} in {silence_s:.1f} s"
            if silence_s >= timeout_s:
                raise RadarError(f"{complaint}: is a service publishing there?") from None
            if silence_s >= _HINT_AFTER_S and not hinted:
                say(f"Still waiting: {complaint}.", sys.stderr)
                hinted = True


def _write_json(line: bytes) -> None:
    """JSON is UTF-8, whatever the console's encoding."""
    sys.stdout.buffer.write(line + b"\n")
    sys.stdout.buffer.flush()


def _content(message: Message) -> str:
    match message:
        case Pose():
            return (
                f"frame {message.frame}: at {_vector(message.position_m)} m, "
                f"moving {_vector(message.velocity_mps)} m/s ({message.quality})"
            )
        case Points():
            return f"frame {message.frame}: {len(message.points)} points"
        case Projection():
            return f"frame {message.frame}: {' x '.join(map(str, message.image.shape))}"
        case Imu():
            return f"{len(message.age_s)} samples"
        case Status():
            return _status(message)
    raise NotImplementedError(message.kind)


def _status(status: Status) -> str:
    where = f" on {status.provider}" if status.provider else ""
    return f"{status.state}, {status.odometry} odometry{where}, {_flow(status)}"


def _flow(status: Status) -> str:
    parts = [f"{status.poses} poses"]
    if status.state == "streaming" and status.latency_median_s is not None:
        parts += [
            f"{status.pose_rate_hz:.0f} Hz",
            f"{status.latency_median_s * 1e3:.1f} ms latency",
        ]
    if status.dropped_frames or status.lost_frames:
        parts.append(f"{status.dropped_frames} frames dropped, {status.lost_frames} lost")
    return ", ".join(parts)


def _vector(values: list[float]) -> str:
    return " ".join(f"{value:+z.2f}" for value in values)


def _outline(facts: Mapping[str, object]) -> Iterator[str]:
    width = max(map(len, facts), default=0)
    for name, value in facts.items():
        items: list[Any] = value if isinstance(value, list) else [value]
        if items and isinstance(items[0], Mapping):
            for item in items:
                yield name
                yield from (f"  {line}" for line in _outline(item))
        elif items and isinstance(items[0], str):
            yield from (f"{name:{width}}  {item}" for item in items)
        else:
            yield f"{name:{width}}  {', '.join(map(_plain, items)) or 'none'}"


def _plain(value: object) -> str:
    match value:
        case bool():
            return "yes" if value else "no"
        case float():
            return f"{value:.6g}"
        case None:
            return "unknown"
    return str(value)

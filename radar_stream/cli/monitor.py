"""Prints how a running service is doing."""

import logging
import re
import sys
from contextlib import ExitStack

from radar_drivers.imu import ImuHealth
from radar_stream.cli import wording
from radar_stream.cli.output import say
from radar_stream.messages import Gesture, Message, Observer, Pose, Status
from radar_stream.outlets import output_that_never_waits
from radar_stream.service.plan import Plan
from radar_stream.service.publisher import open_publisher
from radar_stream.service.stopping import Stop
from radar_stream.service.supervisor import serve
from radar_stream.settings import DEFAULT_ENDPOINT

log = logging.getLogger(__name__)


class Monitor:
    """Prints each radar's gestures and its status every second, or only what has changed."""

    def __init__(self, *, every_second: bool) -> None:
        self._every_second = every_second
        self._latest: dict[str, Status] = {}
        self._places: dict[str, str] = {}
        self._remarks: set[str] = set()

    def __call__(self, message: Message) -> None:
        match message:
            case Pose() if self._every_second:
                place = wording.vector_text(message.position_m)
                self._places[message.sensor] = f", at {place} m ({message.quality})"
            case Gesture() if self._every_second:
                say(f"{message.sensor}: {wording.message_text(message)}")
            case Status():
                before, self._latest[message.sensor] = self._latest.get(message.sensor), message
                self._show_status(before, message)
                for line in (*_news(before, message), *self._new_remarks(message)):
                    log.warning("%s: %s", message.sensor, line)

    def _show_status(self, before: Status | None, status: Status) -> None:
        sensor = status.sensor
        if status.state != (before.state if before else "starting"):
            say(f"{sensor}: {wording.status_text(status)}")
        elif self._every_second and status.state == "streaming":
            say(f"{sensor}: {wording.flow_text(status)}{self._places.get(sensor, '')}")

    def _new_remarks(self, status: Status) -> list[str]:
        if not status.frames:  # The board's mounting may yet change them.
            return []
        remarks = wording.remarks(status.gestures_off, status.clipping)
        new = [remark for remark in remarks if f"{status.sensor}/{remark}" not in self._remarks]
        self._remarks.update(f"{status.sensor}/{remark}" for remark in new)
        return new


def _news(before: Status | None, status: Status) -> list[str]:
    lines = []
    is_the_radars = status.state in ("disconnected", "failed")
    if is_the_radars and _gist(status.problem) != _gist(before.problem if before else None):
        lines.append(f"{status.problem}")
    if status.imu:
        lines += wording.imu_news((before and before.imu) or ImuHealth(), status.imu)
    if recording := status.recording:
        earlier = before and before.recording and before.recording.problem
        if recording.problem and recording.problem != earlier:
            lines.append(f"Recording is paused: {recording.problem}.")
        elif earlier and not recording.problem:
            lines.append("Recording again.")
    return lines


def _gist(problem: str | None) -> str:
    """A problem that lasts for months is told once, whatever it has counted meanwhile."""
    return re.sub(r"[0-9]+", "", problem or "")


def serve_aloud(plan: Plan, stop: Stop) -> None:
    with ExitStack() as stack:
        stack.enter_context(output_that_never_waits())
        endpoint = plan.settings.publish or DEFAULT_ENDPOINT
        publisher = stack.enter_context(open_publisher(endpoint, plan.access))
        observers: list[Observer] = [Monitor(every_second=sys.stdout.isatty())]
        if plan.settings.metrics:
            from radar_stream.service.metrics import serve_metrics

            observers.append(stack.enter_context(serve_metrics(plan.settings.metrics)))
        say(f"Publishing on {publisher.endpoint}")

        def observe(message: Message) -> None:
            for observer in observers:
                observer(message)

        serve(plan, publisher, stop, observe)

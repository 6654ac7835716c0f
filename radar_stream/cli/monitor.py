"""Prints how a running service is doing."""

import sys

from radar_drivers.imu import ImuHealth
from radar_stream.cli import wording
from radar_stream.cli.output import say
from radar_stream.messages import Gesture, Message, Pose, Status
from radar_stream.service.publisher import open_publisher
from radar_stream.service.stopping import Stop
from radar_stream.service.supervisor import Radar, serve


class Monitor:
    """Prints each radar's gestures and its status every second, or only changes of state."""

    def __init__(self, *, every_second: bool) -> None:
        self._every_second = every_second
        self._states: dict[str, str] = {}
        self._places: dict[str, str] = {}
        self._remarks: set[str] = set()
        self._imus: dict[str, ImuHealth] = {}

    def __call__(self, message: Message) -> None:
        match message:
            case Pose() if self._every_second:
                place = wording.vector_text(message.position_m)
                self._places[message.sensor] = f", at {place} m ({message.quality})"
            case Gesture() if self._every_second:
                say(f"{message.sensor}: {wording.message_text(message)}")
            case Status():
                self._show_status(message)
                self._show_new_remarks(message)
                self._show_imu_news(message)

    def _show_status(self, status: Status) -> None:
        sensor = status.sensor
        if status.state != self._states.get(sensor, "starting"):
            say(f"{sensor}: {wording.status_text(status)}")
        elif self._every_second and status.state == "streaming":
            say(f"{sensor}: {wording.flow_text(status)}{self._places.get(sensor, '')}")
        self._states[sensor] = status.state

    def _show_imu_news(self, status: Status) -> None:
        if status.imu:
            for line in wording.imu_news(self._imus.get(status.sensor, ImuHealth()), status.imu):
                say(f"{status.sensor}: {line}", sys.stderr)
            self._imus[status.sensor] = status.imu

    def _show_new_remarks(self, status: Status) -> None:
        if status.state == "starting":  # The board's mounting may yet change them.
            return
        for remark in wording.remarks(status.gestures_off, status.clipping):
            if (line := f"{status.sensor}: {remark}") not in self._remarks:
                self._remarks.add(line)
                say(line, sys.stderr)


def serve_aloud(radar: Radar, endpoint: str, stop: Stop) -> None:
    with open_publisher(endpoint) as publisher:
        say(f"Publishing on {publisher.endpoint}")
        # Few lines go into a pipe: one that nobody reads would fill up and halt the service.
        monitor = Monitor(every_second=sys.stdout.isatty())
        serve([radar], publisher, stop, monitor)

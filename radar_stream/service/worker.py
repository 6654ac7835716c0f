"""The model worker: a stage for each radar that it serves, and the networks that they share."""

import logging
import time
from collections import deque
from collections.abc import Generator, Iterator, Mapping, Sequence
from dataclasses import dataclass

from msgspec import Struct

from radar_drivers.errors import InputError
from radar_stream.devices import load_device
from radar_stream.messages import Gesture, Pose
from radar_stream.readings import AnyFrame, Mounted, Restart, Sensor
from radar_stream.service import items
from radar_stream.service.bus import Inbox
from radar_stream.service.items import Delivery, Worked
from radar_stream.service.station import Station
from radar_stream.settings import EstimatorSettings, Rotation
from radar_stream.stages import Models

log = logging.getLogger(__name__)

_WAITING_PER_RADAR = 128
_FIRST_FRAMES = 600
_REST_AFTER_REFUSAL_S = 10.0
_REST_AFTER_BUG_S = 1.0


@dataclass(frozen=True)
class Assignment:
    sensor: Sensor
    settings: EstimatorSettings
    restart: Restart | None
    """Given to a worker that takes over from another."""
    wanted_kinds: set[str]


@dataclass(frozen=True)
class WorkerTask:
    assignments: Sequence[Assignment]
    inbox_endpoint: str
    is_recorded: bool
    hang_s: float
    max_latency_s: float | None
    """None for captures, which wait for the worker."""

    def run(self, station: Station) -> None:
        models = Models()
        seats = {each.sensor.name: _Seat(each, models, self) for each in self.assignments}
        for seat in seats.values():
            for item in seat.open():
                station.send(item)
        inbox = station.inbox(self.inbox_endpoint, items.ToWorker)
        while not station.stop.requested:
            station.check_in(self.hang_s)
            _sort(inbox, seats)
            for seat in seats.values():
                for item in seat.take_turn():
                    station.send(item)
                    station.check_in(self.hang_s)


def _sort(inbox: Inbox, seats: Mapping[str, "_Seat"]) -> None:
    """Give each radar all that has come for it, so that one turn can shed a whole backlog."""
    waiting = sum(len(seat.waiting) for seat in seats.values())
    while waiting < _WAITING_PER_RADAR * len(seats):
        match item := inbox.receive(wait=not waiting):
            case Delivery(sensor) | items.Finished(items.Tally(sensor)):
                seats[sensor].waiting.append(item)
                waiting += 1
            case items.Wanted(kinds):
                for sensor, seat in seats.items():
                    seat.wanted_kinds = kinds[sensor]
            case None:
                return


class _Seat:
    """One radar's stage. Whatever goes wrong in it costs the other radars nothing."""

    def __init__(self, assignment: Assignment, models: Models, task: WorkerTask) -> None:
        sensor = assignment.sensor
        self.waiting = deque[Delivery | items.Finished]()
        self.wanted_kinds = assignment.wanted_kinds
        self._name = sensor.name
        self._stage = load_device(sensor.device).stage(sensor, assignment.settings, models)
        self._restart = assignment.restart
        self._task = task
        self._rotate_deg: Rotation | None = None
        self._frames = 0
        self._rests_until_s: float | None = None
        self._has_crashed = False

    def open(self) -> Iterator[Struct]:
        yield items.Described(self._name, self._stage.facts)
        if self._restart:
            yield from self._work(Delivery(self._name, self._restart))

    def take_turn(self) -> Iterator[Struct]:
        """It lasts for one frame that is not shed, so an overload falls on all radars alike."""
        while self.waiting:
            item = self.waiting.popleft()
            if isinstance(item, items.Finished):
                yield item
            elif (yield from self._take(item)):
                return

    def _take(self, delivery: Delivery) -> Generator[Struct, None, bool]:
        """Returns whether it was a frame that was worked on."""
        # The mounting comes with every frame, so no queue or restart can lose it.
        rotate_deg = delivery.tally.rotate_deg if delivery.tally else None
        if rotate_deg is not None and rotate_deg != self._rotate_deg:
            self._rotate_deg = rotate_deg
            yield from self._work(Delivery(self._name, Mounted(rotate_deg)))
        self._frames += isinstance(delivery.reading, AnyFrame)
        if self._rests_until_s and time.monotonic() >= self._rests_until_s:
            self._rests_until_s = None
            yield from self._work(Delivery(self._name, Restart()))
            yield items.Refused(self._name, None)
        if self._rests_until_s or self._is_stale(delivery):
            yield self._account(delivery, used=False)
            return False
        if delivery.is_run_up:
            list(self._stage.handle(delivery.reading))
            yield items.Described(self._name, self._stage.facts)
        else:
            yield from self._work(delivery)
        return isinstance(delivery.reading, AnyFrame)

    def _is_stale(self, delivery: Delivery) -> bool:
        """IMU samples never are: they are cheap, and carry the pose over the frames that are."""
        limit_s, reading = self._task.max_latency_s, delivery.reading
        if limit_s is None or not isinstance(reading, AnyFrame):
            return False
        return time.monotonic_ns() - reading.received_ns > limit_s * 1e9

    def _work(self, delivery: Delivery) -> Iterator[Struct]:
        facts, is_accounted = self._stage.facts, False
        try:
            messages = self._stage.handle(delivery.reading, self.wanted_kinds)
            first = next(messages, None)
            result, is_accounted = first if isinstance(first, Pose | Gesture) else None, True
            yield self._account(delivery, result)
            if first and not result:
                yield first
            yield from messages
        except Exception as error:
            if self._task.max_latency_s is None or isinstance(delivery.reading, Restart):
                raise
            if not is_accounted:
                yield self._account(delivery, used=False)
            yield self._rest(error)
        if self._stage.facts != facts:
            yield items.Described(self._name, self._stage.facts)

    def _rest(self, error: Exception) -> items.Refused:
        if isinstance(error, InputError):
            self._rests_until_s = time.monotonic() + _REST_AFTER_REFUSAL_S
            is_at_start = self._restart is None and self._frames <= _FIRST_FRAMES
            return items.Refused(self._name, items.as_text(error), is_at_start)
        if not self._has_crashed:  # It may do so every time, and the first trace tells all.
            log.error("%s: the estimator failed.", self._name, exc_info=error)
        self._has_crashed, self._rests_until_s = True, time.monotonic() + _REST_AFTER_BUG_S
        return items.Refused(self._name, items.as_text(f"The estimator failed: {error!r}"))

    def _account(
        self, delivery: Delivery, result: Pose | Gesture | None = None, *, used: bool = True
    ) -> Worked:
        reading = delivery.reading
        worked = Worked(self._name, used, result, reading if self._task.is_recorded else None)
        if isinstance(reading, AnyFrame):
            worked.tally, worked.received_ns = delivery.tally, reading.received_ns
            worked.clipped = reading.clipped() if used else {}
        return worked

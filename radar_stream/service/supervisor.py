"""Starts the children in order, publishes what they make, and stops them in order.

The worker starts first, so a radar never streams to a model that is not ready or not fit. On the
way out the drivers stop first, so every frame that was delivered is still processed.
"""

import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass

import zmq

from radar_drivers.errors import InputError, RadarError
from radar_stream.messages import Message
from radar_stream.readings import Feed, Sensor
from radar_stream.service import bus
from radar_stream.service.child import GRACE_S, Child, Task
from radar_stream.service.driver import DriverTask
from radar_stream.service.health import Health
from radar_stream.service.imu_input import ImuInput
from radar_stream.service.plumbing import inner_endpoint, private_folder
from radar_stream.service.publisher import Publisher
from radar_stream.service.stopping import POLL_S, Stop
from radar_stream.service.worker import WorkerTask
from radar_stream.settings import EstimatorSettings

STATUS_PERIOD_NS = 1_000_000_000

Observer = Callable[[Message], None]


@dataclass(frozen=True)
class Radar:
    sensor: Sensor
    feed: Feed
    settings: EstimatorSettings
    imu: ImuInput | None = None


def serve(radars: Sequence[Radar], publisher: Publisher, stop: Stop, observe: Observer) -> None:
    """Run until asked to stop, or until every feed has ended. `observe` sees what is published.

    A child's failure is raised here, once no process is left.
    """
    with ExitStack() as cleanup:
        _Supervisor(radars, publisher, observe, cleanup).run(stop)


class _Supervisor:
    def __init__(
        self,
        radars: Sequence[Radar],
        publisher: Publisher,
        observe: Observer,
        cleanup: ExitStack,
    ) -> None:
        self._radars = radars
        self._publisher = publisher
        self._observe = observe
        self._cleanup = cleanup
        now_ns = time.monotonic_ns()
        self._health = {r.sensor.name: Health(r.sensor, now_ns) for r in radars}
        self._status_due_ns = now_ns + STATUS_PERIOD_NS

        folder = cleanup.enter_context(private_folder())
        self._context = cleanup.enter_context(zmq.Context())
        self._inbox = bus.Inbox(self._context, inner_endpoint(folder, "results"), bus.ToSupervisor)
        cleanup.callback(self._inbox.close)
        self._poller = zmq.Poller()
        self._poller.register(self._inbox.socket, zmq.POLLIN)
        self._poller.register(publisher.socket, zmq.POLLIN)

        settings = [(radar.sensor, radar.settings) for radar in radars]
        self._worker = self._start(WorkerTask(settings, inner_endpoint(folder, "worker")))
        self._to_worker: bus.Outbox | None = None
        self._worker_knows_wanted = False
        self._drivers: list[Child] = []

    def run(self, stop: Stop) -> None:
        while not stop.requested and not self._all_stopped():
            self._step()
            for child in (self._worker, *self._drivers):
                if child.exit_status is not None and not stop.requested:
                    raise RadarError(
                        f"the {child.title} ended unexpectedly, with status {child.exit_status}"
                    )
        self._drain()
        for health in self._health.values():
            health.stopped = True
        self._publish_status()

    def _drain(self) -> None:
        for driver in self._drivers:
            driver.ask_to_stop()
        deadline_s = time.monotonic() + GRACE_S
        while self._drivers and not self._all_stopped() and time.monotonic() < deadline_s:
            if self._worker.exit_status is not None:
                return
            self._step()

    def _step(self) -> None:
        ready = dict(self._poller.poll(round(POLL_S * 1000)))
        if self._publisher.socket in ready:
            self._publisher.read_subscription()
            self._worker_knows_wanted = False
        if self._inbox.socket in ready:
            self._handle(self._inbox.receive(), time.monotonic_ns())
        if self._to_worker and not self._worker_knows_wanted:
            wanted = {name: self._publisher.wanted_kinds(name) for name in self._health}
            self._worker_knows_wanted = self._to_worker.offer(bus.Wanted(wanted))
        if (late_ns := time.monotonic_ns() - self._status_due_ns) >= 0:
            self._status_due_ns += (late_ns // STATUS_PERIOD_NS + 1) * STATUS_PERIOD_NS
            self._publish_status()

    def _handle(self, item: object, now_ns: int) -> None:
        match item:
            case Message():
                self._observe(self._publisher.publish(item, time.time_ns() - time.monotonic_ns()))
                self._health[item.sensor].note_message(item)
            case bus.Processed():
                self._health[item.sensor].note_processed(item, now_ns)
            case bus.Described():
                self._health[item.sensor].facts = item.facts
            case bus.Tally() if not self._health[item.sensor].stopped:
                self._health[item.sensor].note_tally(item, now_ns)
            case bus.Finished(tally):
                self._health[tally.sensor].note_tally(tally, now_ns)
                self._health[tally.sensor].stopped = True
            case bus.Ready():
                self._start_drivers(item)
            case bus.Failed():
                error = (InputError if item.bad_input else RadarError)(item.message)
                error.add_note(item.traceback)
                raise error

    def _start_drivers(self, worker: bus.Ready) -> None:
        to_worker = bus.Outbox(self._context, worker.inbox)
        self._to_worker = self._cleanup.enter_context(closing(to_worker))
        for radar in self._radars:
            task = DriverTask(radar.sensor.name, radar.feed, worker.inbox, radar.imu)
            self._drivers.append(self._start(task))

    def _start(self, task: Task) -> Child:
        return self._cleanup.enter_context(closing(Child(task, self._inbox.endpoint)))

    def _all_stopped(self) -> bool:
        return all(health.stopped for health in self._health.values())

    def _publish_status(self) -> None:
        for health in self._health.values():
            self._observe(
                self._publisher.publish(
                    health.report(time.monotonic_ns()), time.time_ns() - time.monotonic_ns()
                )
            )

"""Publishes what the children make, keeps them running, and stops them in order.

On the way out the drivers stop first, so every frame that was delivered is still processed, and
the recorder last, so that all of it is recorded.
"""

import time
from collections.abc import Callable
from contextlib import ExitStack, closing

import zmq
from msgspec.structs import replace

from radar_drivers.errors import InputError
from radar_stream.messages import M, Message, Observer, Status
from radar_stream.recording.shelf import claimed
from radar_stream.service import items
from radar_stream.service.bus import QUEUE_ITEMS, Inbox, Outbox, new_wiring
from radar_stream.service.child import GRACE_S
from radar_stream.service.clock import UnixClock
from radar_stream.service.crew import Crew
from radar_stream.service.health import Health
from radar_stream.service.plan import Plan
from radar_stream.service.post import Post
from radar_stream.service.publisher import Publisher
from radar_stream.service.stopping import Stop
from radar_stream.service.systemd import Notifier
from radar_stream.service.taping import Taping

STATUS_PERIOD_NS = 1_000_000_000

_ROUND_NS = 50_000_000
"""How often the children are looked at."""
_HELD_UP_NS = 300_000_000
_MAX_ITEMS_PER_STEP = 256


def serve(plan: Plan, publisher: Publisher, stop: Stop, observe: Observer) -> None:
    """Run until asked to stop, or until every capture has ended. `observe` sees what is published.

    A failure that starting again cannot mend is raised here, once no process is left.
    """
    with ExitStack() as cleanup:
        if plan.record:
            cleanup.enter_context(claimed(plan.record.folder, plan.record.settings))
        _Supervisor(plan, publisher, observe, cleanup).run(stop)


class _Supervisor:
    def __init__(
        self, plan: Plan, publisher: Publisher, observe: Observer, cleanup: ExitStack
    ) -> None:
        self._plan, self._publisher, self._observe = plan, publisher, observe
        self._cleanup = cleanup
        self._clock, self._systemd = UnixClock(), Notifier()
        self._round_ns = now_ns = time.monotonic_ns()
        self._status_due_ns = now_ns + STATUS_PERIOD_NS
        self._health = {r.sensor.name: Health(r.sensor, now_ns) for r in plan.radars}
        self._taping = None
        if plan.record:
            self._taping = Taping(plan.record, plan.radars, self._health, publisher.run)

        self._wiring = wiring = cleanup.enter_context(new_wiring())
        self._context = cleanup.enter_context(zmq.Context())
        self._inbox = Inbox(self._context, wiring, wiring.endpoint("results"), items.ToSupervisor)
        cleanup.callback(self._inbox.close)
        self._poller = zmq.Poller()
        self._poller.register(self._inbox.socket, zmq.POLLIN)
        self._poller.register(publisher.socket, zmq.POLLIN)
        self._crew = Crew(
            plan, self._health, self._taping, wiring, self._inbox.endpoint, publisher.wanted_kinds
        )
        cleanup.enter_context(closing(self._crew))
        self._to_workers: dict[Post, Outbox] = {}
        self._unaware: set[Post] = set()
        """The workers that have yet to be told what has subscribers."""
        self._is_stopping = False

    def run(self, stop: Stop) -> None:
        self._crew.start()
        while not stop.requested and not self._all_stopped():
            self._step()
            now_ns = time.monotonic_ns()
            if now_ns - self._round_ns >= _ROUND_NS and not stop.requested:
                self._make_round(now_ns)
        self._systemd.notify(STOPPING=1)
        self._stop_radars()
        self._stop_recorder()
        for status in self._statuses():
            self._publish(status)

    def _step(self) -> None:
        ready = dict(self._poller.poll(_ROUND_NS // 1_000_000))
        if self._publisher.socket in ready:
            self._publisher.read_subscription()
            self._unaware.update(self._crew.workers)
        if self._unaware:
            self._tell_workers()
        for _ in range(_MAX_ITEMS_PER_STEP if self._inbox.socket in ready else 0):
            if (item := self._inbox.receive(wait=False)) is None:
                break
            self._handle(item, time.monotonic_ns())

    def _make_round(self, now_ns: int) -> None:
        was_held_up, self._round_ns = now_ns - self._round_ns > _HELD_UP_NS, now_ns
        for post in self._crew:
            if was_held_up:
                post.excuse(now_ns)
            post.tend(now_ns)
        if self._crew.has_drivers:
            self._crew.start_drivers()
        if (late_ns := now_ns - self._status_due_ns) >= 0:
            self._status_due_ns += (late_ns // STATUS_PERIOD_NS + 1) * STATUS_PERIOD_NS
            self._publish_status()

    def _handle(self, item: object, now_ns: int) -> None:
        match item:
            case items.Worked():
                self._note_worked(item, now_ns)
            case Message():
                self._publish(item)
            case items.Tally():
                self._health[item.sensor].note_tally(item, now_ns)
            case items.Beat() | items.Ready() | items.Failed():
                self._hear(item, now_ns)
            case items.Recorded() if self._taping:
                self._taping.note_report(item, now_ns)
            case items.Described():
                self._note_facts(item)
            case items.Refused():
                self._note_refusal(item)
            case items.Finished(tally):
                self._health[tally.sensor].note_tally(tally, now_ns)
                self._health[tally.sensor].stopped = self._is_stopping or not self._plan.is_live

    def _note_worked(self, worked: items.Worked, now_ns: int) -> None:
        to_unix_ns = self._clock.offset_ns()
        result = worked.result and self._publisher.publish(worked.result, to_unix_ns)
        if self._taping:
            self._taping.add(worked, result, to_unix_ns)
        self._health[worked.sensor].note_worked(worked, now_ns)
        if result:
            self._observe(result)

    def _note_facts(self, described: items.Described) -> None:
        self._health[described.sensor].facts = described.facts
        if self._taping:
            self._taping.note_facts(described.sensor)

    def _note_refusal(self, refusal: items.Refused) -> None:
        self._health[refusal.sensor].refusal = refusal.message
        if refusal.is_set_up_wrongly and len(self._health) == 1:
            raise InputError(refusal.message)

    def _hear(self, item: items.FromChild, now_ns: int) -> None:
        """What a child said just before it was replaced is ignored."""
        post = next((post for post in self._crew if post.name == item.child), None)
        if post is None or (self._is_stopping and isinstance(item, items.Failed)):
            return
        post.hear(item, now_ns)
        if isinstance(item, items.Ready):
            self._unaware.update(self._crew.workers)
            if self._crew.is_ready_for_drivers and not (
                self._crew.has_drivers or self._is_stopping
            ):
                self._start_radars()

    def _start_radars(self) -> None:
        self._to_workers = {post: self._outbox(post) for post in self._crew.workers}
        if self._taping and self._crew.recorder:
            self._taping.outbox = self._outbox(self._crew.recorder, self._taping.queue_items)
            self._taping.send_setups()
        self._crew.start_drivers()
        self._systemd.notify(READY=1)

    def _outbox(self, post: Post, depth: int = QUEUE_ITEMS) -> Outbox:
        assert post.inbox is not None
        outbox = Outbox(self._context, self._wiring, post.inbox, depth)
        return self._cleanup.enter_context(closing(outbox))

    def _tell_workers(self) -> None:
        wanted = items.Wanted({name: self._publisher.wanted_kinds(name) for name in self._health})
        for post, outbox in self._to_workers.items():
            if post in self._unaware and outbox.offer(wanted):
                self._unaware.remove(post)

    def _publish(self, message: M) -> M:
        sent = self._publisher.publish(message, self._clock.offset_ns())
        self._observe(sent)
        return sent

    def _publish_status(self) -> None:
        if self._taping and self._crew.recorder:
            self._taping.check(self._crew.recorder.problem, time.monotonic_ns())
        statuses = [self._publish(status) for status in self._statuses()]
        if self._taping:
            self._taping.add_statuses(statuses)
        states = ", ".join(f"{status.sensor} {status.state}" for status in statuses)
        # Starting again would not bring an absent board back, and would stop radars that work.
        is_alive = any(
            worker.is_working and not self._health[name].refusal
            for name, worker in self._crew.worker_of.items()
        )
        self._systemd.notify(STATUS=states, **({"WATCHDOG": 1} if is_alive else {}))

    def _statuses(self) -> list[Status]:
        statuses = []
        for name, health in self._health.items():
            driver, worker = self._crew.driver_of[name], self._crew.worker_of[name]
            status = health.report(
                time.monotonic_ns(),
                worker.problem or driver.problem,
                driver_restarts=driver.restarts,
                worker_restarts=worker.restarts,
                rejected_messages=self._publisher.rejected + self._inbox.rejected,
            )
            statuses.append(status)
        return statuses

    def _stop_radars(self) -> None:
        self._is_stopping = True
        for post in self._crew.driver_of.values():
            post.ask_to_stop()
        self._wait(lambda: not any(map(self._may_yet_finish, self._health)))
        for health in self._health.values():
            health.stopped = True

    def _may_yet_finish(self, sensor: str) -> bool:
        driver, worker = self._crew.driver_of[sensor].child, self._crew.worker_of[sensor].child
        if self._health[sensor].stopped or driver is None or worker is None:
            return False
        return worker.exit_status is None and driver.exit_status in (None, 0)

    def _stop_recorder(self) -> None:
        taping, post = self._taping, self._crew.recorder
        if not (taping and post and self._crew.has_drivers):
            return
        unix_ns = time.monotonic_ns() + self._clock.offset_ns()
        taping.add_statuses([replace(status, stamp_ns=unix_ns) for status in self._statuses()])
        child = post.child

        def is_gone() -> bool:
            return child is None or child.exit_status is not None

        self._wait(lambda: is_gone() or taping.finish())
        self._wait(lambda: is_gone() or taping.finished)
        self._step()
        taping.settle()

    def _wait(self, is_done: Callable[[], bool]) -> None:
        deadline_s = time.monotonic() + GRACE_S
        while not is_done() and time.monotonic() < deadline_s:
            self._step()

    def _all_stopped(self) -> bool:
        return all(health.stopped for health in self._health.values())

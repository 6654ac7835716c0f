"""A typed subscriber. See docs/client.md.

with Subscriber(Pose) as poses:
    for pose in poses:
        print(pose.position_m)
"""

import itertools
import logging
import math
import time
from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Generic, NamedTuple, Self, cast

from radar_stream.link import DEAD_AFTER_S, Link, Target, admit
from radar_stream.messages import Gesture, M, Message, Status, WireError, check_sensor_name, topic
from radar_stream.sender_clock import SenderClock
from radar_stream.settings import DEFAULT_ENDPOINT

log = logging.getLogger(__name__)

MAX_GESTURE_AGE_S = 1.0
MAX_SENSORS = 4096
MAX_WAITING_MESSAGES = 10_000
MAX_WAITING_BYTES = 64 << 20

# Windows delivers Ctrl-C only between waits.
_LONGEST_WAIT_S = 0.25
_LONGEST_CATCH_UP_S = 1.0
_BACKLOG_MESSAGES = 200
_REFILL_S = 0.02
_GAP_REPORT_PERIOD_S = 10.0
_BACK = "is back"


class DeadServiceError(TimeoutError):
    """Not even a status has come for three seconds."""


@dataclass
class _Sender:
    """What is known of one sensor's run."""

    run: str
    clock: SenderClock
    heard_s: float = 0.0
    status: Status | None = None
    seqs: dict[str, int] = field(default_factory=dict)

    def count_gap(self, message: Message) -> int:
        before = self.seqs.get(message.kind, message.seq)
        self.seqs[message.kind] = message.seq
        return max(message.seq - before - 1, 0)


class _Waiting(NamedTuple):
    message: Message
    size_bytes: int
    clock: SenderClock
    arrived_after_s: float
    read_s: float


class Subscriber(Generic[M]):
    """Receives the given kinds of message from one sensor, or from all.

    It may be made before the service starts, and carries on when the service is started again.
    Use it from one thread.

    Parameters
    ----------
    newest
        Give only the newest waiting message of each kind and sensor, but still every gesture.
    max_gesture_age_s
        Older gestures are dropped, and counted in `expired`.
    key, server_key
        Your secret key and the service's public one, from `radar-stream keygen`.
    insecure
        Read from another machine with no encryption.
    report
        Gets a line when messages are lost, and when the service goes or returns.
    """

    def __init__(
        self,
        *kinds: type[M],
        endpoint: str = DEFAULT_ENDPOINT,
        sensor: str | None = None,
        newest: bool = False,
        max_gesture_age_s: float = MAX_GESTURE_AGE_S,
        key: Path | str | None = None,
        server_key: Path | str | None = None,
        insecure: bool = False,
        report: Callable[[str], None] = log.warning,
    ) -> None:
        if not kinds:
            raise TypeError("name at least one kind of message, as in Subscriber(Pose)")
        if not max_gesture_age_s > 0:
            raise ValueError("max_gesture_age_s must be above 0")
        if sensor is not None:
            check_sensor_name(sensor)
        self.endpoint = endpoint
        self.missed = 0
        """Messages lost between two that arrived."""
        self.skipped = 0
        """Messages that gave way to a newer one, with `newest`."""
        self.expired = 0
        """Gestures that were too old to act on."""
        self._kinds, self._newest, self._max_gesture_age_s = kinds, newest, max_gesture_age_s
        self._report = report
        self._invalid = 0
        self._senders = OrderedDict[str, _Sender]()
        self._waiting = OrderedDict[Hashable, _Waiting]()
        self._waiting_bytes = 0
        self._tickets = itertools.count()
        self._heard_s = self._emptied_s = time.monotonic()
        self._has_heard = False
        self._latest_news = _BACK
        self._gap_report_due_s = 0.0
        target = Target.checked(endpoint, key, server_key, insecure=insecure)
        names = {Status.kind, *(kind.kind for kind in kinds)}
        self._link = Link(target, [topic(name, sensor) for name in names])

    @property
    def rejected(self) -> int:
        """Messages that were skipped as invalid or oversized."""
        return self._invalid + self._link.breaks

    @property
    def alive(self) -> bool:
        """Whether the service has been heard in the last three seconds, if only by its status."""
        self._catch_up()
        return self._has_heard and not self._is_silent(self._heard_s)

    @property
    def sensors(self) -> dict[str, Status]:
        """The newest status of each sensor that has been heard in the last three seconds."""
        self._catch_up()
        return {
            name: sender.status
            for name, sender in self._senders.items()
            if sender.status and not self._is_silent(sender.heard_s)
        }

    @property
    def problem(self) -> str | None:
        """What is wrong with the keys, if that is why nothing comes."""
        self._catch_up()
        return self._link.problem

    def receive(self, timeout_s: float = math.inf) -> M:
        """The next valid message.

        Raises `TimeoutError` if none comes in time: a `DeadServiceError` if the service is silent.
        """
        deadline_s = time.monotonic() + timeout_s
        while True:
            self._catch_up()
            if message := self._take():
                return cast(M, message)
            if (wait_s := deadline_s - time.monotonic()) <= 0:
                raise self._timeout(timeout_s)
            self._link.socket.poll(math.ceil(min(wait_s, _LONGEST_WAIT_S) * 1000))

    def __iter__(self) -> Iterator[M]:
        while True:
            yield self.receive()

    def close(self) -> None:
        self._link.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _catch_up(self) -> None:
        """Read all that waits: only the end of a backlog shows what is newest, and what is old."""
        deadline_s = time.monotonic() + _LONGEST_CATCH_UP_S
        while self._read_until(deadline_s) >= _BACKLOG_MESSAGES:
            time.sleep(_REFILL_S)  # The rest of it may still be on its way.
        self._link.mend()
        if news := self._news():
            self._latest_news = news
            self._report(f"The service at {self.endpoint} {news}.")

    def _news(self) -> str | None:
        """A service that has yet to start is no news."""
        if not self._is_silent(self._heard_s):
            news: str | None = _BACK
        elif self._link.problem:
            news = f"cannot be read: {self._link.problem}"
        else:
            news = "has gone silent" if self._has_heard and self._latest_news == _BACK else None
        return None if news == self._latest_news else news

    def _read_until(self, deadline_s: float) -> int:
        """Returns how many messages there were."""
        count = 0
        while self._has_room() and (now_s := time.monotonic()) < deadline_s:
            if (parts := self._link.read()) is None:
                self._emptied_s = now_s
                break
            count += 1
            try:
                self._accept(admit(parts), sum(map(len, parts)))
            except WireError as error:
                if not self._invalid:
                    self._report(f"Skipping invalid messages from {self.endpoint}: {error!s:.200}")
                self._invalid += 1
        return count

    def _has_room(self) -> bool:
        return len(self._waiting) < MAX_WAITING_MESSAGES and self._waiting_bytes < MAX_WAITING_BYTES

    def _accept(self, message: Message, size_bytes: int) -> None:
        sender, now_ns = self._sender_of(message), time.monotonic_ns()
        if isinstance(message, Status):
            since_ns = round(self._emptied_s * 1e9)
            sender.clock = sender.clock.after_status(message.stamp_ns, since_ns, now_ns)
            sender.status = message
        # What waited for a slow reader is no sign that its sender still lives.
        sent_s = now_ns / 1e9 - max(sender.clock.age_s(message.stamp_ns, now_ns), 0)
        sender.heard_s = max(sender.heard_s, self._emptied_s, sent_s)
        self._has_heard, self._heard_s = True, max(self._heard_s, sender.heard_s)
        if isinstance(message, self._kinds):
            self._note_gap(sender.count_gap(message), message)
            self._queue(_Waiting(message, size_bytes, sender.clock, self._emptied_s, now_ns / 1e9))

    def _sender_of(self, message: Message) -> _Sender:
        sender = self._senders.pop(message.sensor, None)
        if sender is None or sender.run != message.run:
            sender = _Sender(message.run, SenderClock(time.monotonic_ns() - time.time_ns()))
        self._senders[message.sensor] = sender
        if len(self._senders) > MAX_SENSORS:
            self._senders.popitem(last=False)
        return sender

    def _note_gap(self, count: int, message: Message) -> None:
        self.missed += count
        if count and time.monotonic() >= self._gap_report_due_s:
            self._gap_report_due_s = time.monotonic() + _GAP_REPORT_PERIOD_S
            self._report(f"Missed {count} {message.kind} messages from {message.sensor}.")

    def _queue(self, item: _Waiting) -> None:
        message = item.message
        is_replaceable = self._newest and not isinstance(message, Gesture)
        place = (message.kind, message.sensor) if is_replaceable else next(self._tickets)
        if older := self._waiting.get(place):
            self.skipped += 1
            self._waiting_bytes -= older.size_bytes
        self._waiting[place] = item
        self._waiting_bytes += item.size_bytes

    def _take(self) -> Message | None:
        while self._waiting:
            _, item = self._waiting.popitem(last=False)
            self._waiting_bytes -= item.size_bytes
            if not self._has_expired(item):
                return item.message
            if not self.expired:
                self._report(f"Dropping gestures older than {self._max_gesture_age_s:g} s.")
            self.expired += 1
        return None

    def _has_expired(self, item: _Waiting) -> bool:
        if not isinstance(item.message, Gesture):
            return False
        now_s = time.monotonic()
        age_s = item.clock.age_s(item.message.received_ns, time.monotonic_ns())
        if item.message.source == "replay":  # A fast one queues frames for the model, by design.
            age_s = min(age_s, now_s - item.arrived_after_s)
        return max(age_s, now_s - item.read_s) > self._max_gesture_age_s

    def _is_silent(self, heard_s: float) -> bool:
        """Judged by when the socket was last empty, so that a slow reader blames nobody."""
        return self._emptied_s - heard_s >= DEAD_AFTER_S

    def _timeout(self, timeout_s: float) -> TimeoutError:
        complaint = f"no message from {self.endpoint} in {timeout_s:g} s"
        if self._is_silent(self._heard_s):
            return DeadServiceError(f"{complaint}: {self._link.problem or 'the service is silent'}")
        return TimeoutError(complaint)

"""A child's side of the service: its queues, its stop flag and its heartbeat.

A thread beats, so a process that is frozen whole falls silent at once. Each beat carries the time
by which the main loop has promised to check in again, so the thread cannot hide a loop that hangs.
"""

import threading
import time
from contextlib import ExitStack, closing
from types import UnionType
from typing import Any

import zmq
from msgspec import Struct

from radar_stream.service.bus import QUEUE_ITEMS, Inbox, Outbox, Wiring
from radar_stream.service.items import Beat, Ready
from radar_stream.service.stopping import POLL_S, Stop

BEAT_PERIOD_S = 0.2


class Station:
    def __init__(
        self, name: str, context: "zmq.Context[Any]", wiring: Wiring, supervisor: str, stop: Stop
    ) -> None:
        self.stop = stop
        self._name = name
        self._sockets = (context, wiring)
        self._cleanup = ExitStack()
        self._supervisor_endpoint = supervisor
        self.supervisor = self.outbox(supervisor)
        self._due_ns = 0
        self._closed = threading.Event()
        self._heart = threading.Thread(target=self._beat, name="heartbeat", daemon=True)

    def inbox(self, endpoint: str, items: UnionType) -> Inbox:
        """Also tells the supervisor that this child is ready, and where."""
        inbox = self._cleanup.enter_context(closing(Inbox(*self._sockets, endpoint, items)))
        self.send(Ready(self._name, inbox.endpoint))
        return inbox

    def outbox(self, endpoint: str, depth: int = QUEUE_ITEMS) -> Outbox:
        return self._cleanup.enter_context(closing(Outbox(*self._sockets, endpoint, depth)))

    def send(self, item: Struct) -> None:
        self.supervisor.send(item, self.stop)

    def check_in(self, within_s: float) -> None:
        """Promise to do so again. The first call starts the beats: loading may hold up a thread."""
        self._due_ns = time.monotonic_ns() + round(within_s * 1e9)
        if self._heart.ident is None:
            self._heart.start()

    def idle(self) -> None:
        while not self.stop.requested:
            self.check_in(1)
            time.sleep(POLL_S)

    def close(self) -> None:
        self._closed.set()
        if self._heart.ident is not None:
            self._heart.join()
        self._cleanup.close()

    def _beat(self) -> None:
        outbox = Outbox(*self._sockets, self._supervisor_endpoint)
        while True:
            outbox.offer(Beat(self._name, self._due_ns))
            if self._closed.wait(BEAT_PERIOD_S):
                outbox.abandon()
                return

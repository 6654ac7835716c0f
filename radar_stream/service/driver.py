"""The driver process: passes one feed's readings to the worker, and counts them."""

import time
from contextlib import closing
from dataclasses import dataclass
from typing import Any

import zmq

from radar_stream.readings import AnyFrame, Feed, Reading
from radar_stream.service.bus import Delivery, Finished, Outbox, Tally
from radar_stream.service.stopping import Stop

_TALLY_PERIOD_S = 0.2


@dataclass(frozen=True)
class DriverTask:
    sensor: str
    feed: Feed
    worker_endpoint: str

    @property
    def title(self) -> str:
        return f"driver of {self.sensor}"

    def run(self, context: "zmq.Context[Any]", supervisor: Outbox, stop: Stop) -> None:
        tally = Tally(self.sensor)
        tally_due_s = 0.0
        with closing(Outbox(context, self.worker_endpoint)) as worker:
            with closing(self.feed.readings()) as readings:
                for reading in readings:
                    if reading is not None:
                        self._deliver(reading, worker, tally, stop)
                    tally.losses = self.feed.losses
                    if time.monotonic() >= tally_due_s:
                        supervisor.offer(tally)
                        tally_due_s = time.monotonic() + _TALLY_PERIOD_S
                    if stop.requested:
                        break
            worker.send(Finished(tally), Stop())  # The source is closed, so waiting is free.
            stop.wait()  # Closing the queue now could discard what the worker has yet to take.

    def _deliver(self, reading: Reading, worker: Outbox, tally: Tally, stop: Stop) -> None:
        delivery = Delivery(self.sensor, reading)
        sent = worker.send(delivery, stop) if self.feed.can_wait else worker.offer(delivery)
        if isinstance(reading, AnyFrame):
            tally.frames += 1
            tally.dropped_frames += not sent

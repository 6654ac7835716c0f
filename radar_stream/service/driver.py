"""The driver process: passes one feed's readings to the worker, and counts them.

A live IMU's samples join here. All that have reached the host go ahead of each frame, through the
same queue, so the order of that queue alone decides what the estimator makes of them.
"""

import time
from contextlib import ExitStack, closing
from dataclasses import dataclass
from typing import Any

import zmq

from radar_drivers.imu import ImuReader
from radar_stream.readings import AnyFrame, Feed, ImuBatch, Reading
from radar_stream.service.bus import Delivery, Finished, Outbox, Tally
from radar_stream.service.imu_input import ImuInput
from radar_stream.service.stopping import Stop

_TALLY_PERIOD_S = 0.2


@dataclass(frozen=True)
class DriverTask:
    sensor: str
    feed: Feed
    worker_endpoint: str
    imu: ImuInput | None = None

    @property
    def title(self) -> str:
        return f"driver of {self.sensor}"

    def run(self, context: "zmq.Context[Any]", supervisor: Outbox, stop: Stop) -> None:
        tally_due_s = 0.0
        with closing(Outbox(context, self.worker_endpoint)) as worker:
            with ExitStack() as sources:
                imu = sources.enter_context(self.imu.reader()) if self.imu else None
                courier = _Courier(self.sensor, self.feed, imu, worker, stop)
                for reading in sources.enter_context(closing(self.feed.readings())):
                    if reading is not None:
                        courier.deliver(reading)
                    if time.monotonic() >= tally_due_s:
                        supervisor.offer(courier.tally())
                        tally_due_s = time.monotonic() + _TALLY_PERIOD_S
                    if stop.requested:
                        break
                last_tally = courier.tally()
            worker.send(Finished(last_tally), Stop())  # The source is closed, so waiting is free.
            stop.wait()  # Closing the queue now could discard what the worker has yet to take.


@dataclass
class _Courier:
    sensor: str
    feed: Feed
    imu: ImuReader | None
    worker: Outbox
    stop: Stop
    frames: int = 0
    dropped_frames: int = 0
    dropped_imu_samples: int = 0

    def deliver(self, reading: Reading) -> None:
        if not isinstance(reading, AnyFrame):
            self._send(reading)
            return
        samples = self.imu.take() if self.imu else None
        if samples and not self._send(ImuBatch(samples, int(samples.time_ns[-1]))):
            self.dropped_imu_samples += len(samples)
        self.frames += 1
        self.dropped_frames += not self._send(reading)

    def tally(self) -> Tally:
        imu = self.imu.health if self.imu else None
        if imu:
            imu.dropped_samples += self.dropped_imu_samples
        return Tally(self.sensor, self.frames, self.dropped_frames, self.feed.losses, imu)

    def _send(self, reading: Reading) -> bool:
        delivery = Delivery(self.sensor, reading)
        if self.feed.can_wait:
            return self.worker.send(delivery, self.stop)
        return self.worker.offer(delivery)

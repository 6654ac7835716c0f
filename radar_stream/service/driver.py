"""The driver process: passes one board's readings to its worker, and never waits for anyone.

A live IMU's samples join here. All that have reached the host go ahead of each frame, through the
same queue, so the order of that queue alone decides what the estimator makes of them.
"""

import time
from contextlib import ExitStack, closing
from dataclasses import dataclass

from radar_drivers.imu import ImuReader
from radar_stream.readings import AnyFrame, Board, ImuBatch, Mounted
from radar_stream.recording.schema import Raw
from radar_stream.service.connection import Connection
from radar_stream.service.imu_input import ImuInput
from radar_stream.service.items import Delivery, Finished, RawBytes, Tally
from radar_stream.service.station import Station
from radar_stream.service.stopping import Stop
from radar_stream.settings import Rotation

_TALLY_PERIOD_NS = 400_000_000
_RAW_PERIOD_NS = 100_000_000
_RAW_QUEUE_ITEMS = 300
_MAX_RAW_BYTES = 1 << 18
_OPENING_S = 90.0
"""The longest that starting or stopping a board can take, with every wait and a reset."""


@dataclass(frozen=True)
class DriverTask:
    sensor: str
    board: Board
    imu: ImuInput | None
    worker_endpoint: str
    recorder_endpoint: str | None
    hang_s: float
    generation: int
    earlier: Tally | None
    is_alone: bool

    def run(self, station: Station) -> None:
        with ExitStack() as sources:
            imu = None
            if self.imu:
                imu = sources.enter_context(self.imu.reader(may_be_absent=self.generation > 0))
            courier = _Courier(self, station, imu)
            courier.run()
        # The board is closed, so waiting is free.
        courier.worker.send(Finished(courier.tally()), Stop())


class _Courier:
    def __init__(self, task: DriverTask, station: Station, imu: ImuReader | None) -> None:
        self.worker = station.outbox(task.worker_endpoint)
        self._task, self._station, self._imu = task, station, imu
        self._connection = Connection(task.board, task.earlier, is_alone=task.is_alone)
        endpoint = task.recorder_endpoint
        self._recorder = station.outbox(endpoint, _RAW_QUEUE_ITEMS) if endpoint else None
        self._reads: list[Raw] = []
        self._frames = self._dropped_frames = self._dropped_imu_samples = 0
        self._waiting_bytes = self._unrecorded_bytes = 0
        self._rotate_deg: Rotation | None = None
        self._reported = Tally(task.sensor)
        self._allowance_s = _OPENING_S

    def run(self) -> None:
        with closing(self._connection.readings(self._tap, self._may_block)) as readings:
            for reading in readings:
                self._allowance_s = self._task.hang_s
                self._station.check_in(self._allowance_s)
                if isinstance(reading, AnyFrame):
                    self._deliver(reading)
                elif isinstance(reading, Mounted):
                    self._rotate_deg = reading.rotate_deg
                self._report(time.monotonic_ns())
                if self._station.stop.requested:
                    self._may_block()
                    break
        self._pass_on_reads()

    def tally(self) -> Tally:
        imu, connection = self._imu.health if self._imu else None, self._connection
        if imu:
            imu.dropped_samples += self._dropped_imu_samples
        return Tally(
            sensor=self._task.sensor,
            generation=self._task.generation,
            made_ns=time.monotonic_ns(),
            frames=self._frames,
            dropped_frames=self._dropped_frames,
            unrecorded_bytes=self._unrecorded_bytes,
            losses=connection.losses,
            imu=imu,
            problem=connection.problem,
            board=connection.identity,
            rotate_deg=self._rotate_deg,
            mark=connection.mark,
        )

    def _deliver(self, frame: AnyFrame) -> None:
        sensor, samples = self._task.sensor, self._imu.take() if self._imu else None
        if samples:
            batch = ImuBatch(samples, int(samples.time_ns[-1]))
            self._dropped_imu_samples += (
                0 if self.worker.offer(Delivery(sensor, batch)) else len(samples)
            )
        self._frames += 1
        self._dropped_frames += not self.worker.offer(Delivery(sensor, frame, self.tally()))

    def _report(self, now_ns: int) -> None:
        is_due = now_ns - self._reported.made_ns >= _TALLY_PERIOD_NS
        if is_due or self._connection.problem != self._reported.problem:
            self._reported = self.tally()
            self._station.supervisor.offer(self._reported)
        if self._reads and now_ns - self._reads[0].received_ns >= _RAW_PERIOD_NS:
            self._pass_on_reads()

    def _may_block(self) -> None:
        self._allowance_s = _OPENING_S
        self._station.check_in(self._allowance_s)

    def _tap(self, data: bytes, received_ns: int) -> None:
        self._station.check_in(self._allowance_s)
        if data and self._recorder:
            self._reads.append(Raw(received_ns, data))
            self._waiting_bytes += len(data)
            if self._waiting_bytes >= _MAX_RAW_BYTES:
                self._pass_on_reads()

    def _pass_on_reads(self) -> None:
        if self._recorder and self._reads:
            if not self._recorder.offer(RawBytes(self._task.sensor, self._reads)):
                self._unrecorded_bytes += self._waiting_bytes
            self._reads, self._waiting_bytes = [], 0

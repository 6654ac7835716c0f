"""The model worker: a stage for each radar that it serves, and the networks that they share."""

from collections.abc import Container, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Any

import zmq
from msgspec import Struct

from radar_stream.devices import load_device
from radar_stream.readings import AnyFrame, Sensor
from radar_stream.service import bus
from radar_stream.service.stopping import Stop
from radar_stream.settings import EstimatorSettings
from radar_stream.stages import Models, Stage


@dataclass(frozen=True)
class WorkerTask:
    settings: Sequence[tuple[Sensor, EstimatorSettings]]
    inbox_endpoint: str
    title = "model worker"

    def run(self, context: "zmq.Context[Any]", supervisor: bus.Outbox, stop: Stop) -> None:
        stages = self._open_stages()
        wanted: dict[str, set[str]] = {}
        with closing(bus.Inbox(context, self.inbox_endpoint, bus.ToWorker)) as inbox:
            for sensor, stage in stages.items():
                supervisor.send(bus.Described(sensor, stage.facts), stop)
            supervisor.send(bus.Ready(inbox.endpoint), stop)
            while not stop.requested:
                match item := inbox.receive():
                    case bus.Delivery(sensor):
                        for result in _work(item, stages[sensor], wanted.get(sensor, ())):
                            supervisor.send(result, stop)
                    case bus.Wanted():
                        wanted = item.kinds
                    case bus.Finished():
                        supervisor.send(item, stop)

    def _open_stages(self) -> dict[str, Stage]:
        models = Models()
        return {
            sensor.name: load_device(sensor.device).stage(sensor, settings, models)
            for sensor, settings in self.settings
        }


def _work(delivery: bus.Delivery, stage: Stage, wanted_kinds: Container[str]) -> Iterator[Struct]:
    reading, facts = delivery.reading, stage.facts
    yield from stage.handle(reading, wanted_kinds)
    if isinstance(reading, AnyFrame):
        yield bus.Processed(delivery.sensor, reading.received_ns, reading.clipped())
    if stage.facts != facts:
        yield bus.Described(delivery.sensor, stage.facts)

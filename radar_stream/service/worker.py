"""The model worker: one network, and a stage for each radar that it serves."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Any

import zmq

from radar_stream.readings import Sensor
from radar_stream.service.bus import Delivery, Finished, Inbox, Outbox, Ready, ToWorker, Wanted
from radar_stream.service.stopping import Stop
from radar_stream.settings import EstimatorSettings


@dataclass(frozen=True)
class WorkerTask:
    sensors: Sequence[Sensor]
    settings: EstimatorSettings
    inbox_endpoint: str
    title = "model worker"

    def run(self, context: "zmq.Context[Any]", supervisor: Outbox, stop: Stop) -> None:
        # Imported here, so that ONNX Runtime takes memory in this process alone.
        from radar_stream.stage import OdometryStage, load_model

        model = load_model(self.settings)
        stages = {s.name: OdometryStage(s, self.settings.odometry, model) for s in self.sensors}
        wanted: dict[str, set[str]] = {}
        with closing(Inbox(context, self.inbox_endpoint, ToWorker)) as inbox:
            supervisor.send(Ready(inbox.endpoint, model.provider if model else None), stop)
            while not stop.requested:
                match item := inbox.receive():
                    case Delivery(sensor, reading):
                        for message in stages[sensor].handle(reading, wanted.get(sensor, ())):
                            supervisor.send(message, stop)
                    case Wanted():
                        wanted = item.kinds
                    case Finished():
                        supervisor.send(item, stop)

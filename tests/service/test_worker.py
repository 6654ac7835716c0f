import time
from types import SimpleNamespace

import numpy as np
import pytest

from radar_drivers.frames import PointCloud
from radar_stream.readings import Frame, Sensor
from radar_stream.service import items, worker
from radar_stream.service.stopping import Stop
from radar_stream.settings import EstimatorSettings


def frame(sensor, index, age_s=0, points=np.ones((3, 5), np.float32)):  # noqa: B008
    reading = Frame(
        index, PointCloud(index * 10**8, points), 0, time.monotonic_ns() - age_s * 10**9
    )
    return items.Delivery(sensor, reading, items.Tally(sensor, frames=index + 1))


def worked(*batches):
    """All that a worker of the radars a and b sends. Each batch comes once it has nothing to do."""
    sent, stop, batches, waiting = [], Stop(), list(batches), []

    def receive(*, wait):
        if wait and not waiting:
            waiting.extend(batches.pop(0)) if batches else stop.request()
        return waiting.pop(0) if waiting else None

    inbox = SimpleNamespace(receive=receive)
    station = SimpleNamespace(stop=stop, send=sent.append, check_in=float, inbox=lambda *_: inbox)
    settings = EstimatorSettings(odometry="doppler")
    radars = [worker.Assignment(Sensor(n, "awr1843", "live"), settings, None, set()) for n in "ab"]
    worker.WorkerTask(radars, "", is_recorded=False, hang_s=1, max_latency_s=60).run(station)
    return sent


def poses(sent):
    return [item.result for item in sent if isinstance(item, items.Worked) and item.result]


def test_a_backlog_of_stale_frames_does_not_cost_a_radar_its_turn():
    stale = [frame("a", index, age_s=100) for index in range(50)]
    sent = worked([*(frame("b", index) for index in range(3)), *stale, frame("a", 50)])
    assert [(p.sensor, p.frame) for p in poses(sent)] == [("a", 50), ("b", 0), ("b", 1), ("b", 2)]
    assert sum(isinstance(item, items.Worked) and not item.used for item in sent) == 50


@pytest.mark.parametrize(("rest_s", "frames"), [(0, [(0, 0), (2, 1)]), (3600, [(0, 0)])])
def test_an_estimator_that_fails_rests_and_starts_afresh_alone(monkeypatch, rest_s, frames):
    monkeypatch.setattr(worker, "_REST_AFTER_BUG_S", rest_s)
    sent = worked([frame("a", 0), frame("a", 1, points=None), frame("a", 2)], [frame("b", 0)])
    assert [(p.frame, p.epoch) for p in poses(sent) if p.sensor == "a"] == frames
    assert poses(sent)[-1].sensor == "b"
    failure = next(item for item in sent if isinstance(item, items.Refused))
    assert ("The estimator failed" in failure.message, failure.is_set_up_wrongly) == (True, False)

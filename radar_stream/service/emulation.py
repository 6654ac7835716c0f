"""Emulated boards: what they play, and the demo that scores the whole service on one."""

import math
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import lru_cache
from itertools import cycle
from pathlib import Path

import numpy as np

from radar_drivers.awr1843 import Awr1843, Emulator, Source, default_profile, looped
from radar_drivers.errors import RadarError
from radar_stream.captures import open_ti_capture
from radar_stream.messages import Message, Pose
from radar_stream.readings import Sensor
from radar_stream.rig import Rig
from radar_stream.service.endpoints import ANY_LOOPBACK_PORT, EndpointInUseError
from radar_stream.service.feeds import BoardFeed
from radar_stream.service.publisher import Publisher, open_publisher
from radar_stream.service.stopping import Stop
from radar_stream.service.supervisor import Observer, Radar, serve
from radar_stream.settings import DEFAULT_ENDPOINT, DEFAULT_NAME, EstimatorSettings
from radar_stream.simulation import RadarModel, room_tour
from radar_stream.trajectory import Scores, Trajectory, compare

_LAP_S = 20.0


@dataclass(frozen=True)
class DemoResult:
    poses: int
    scores: Scores


def choose_source(capture: Path | None, profile: Path | None) -> Source:
    """A TI capture in a loop or, with none, laps of a room as the host's profile would see it."""
    if capture is not None:
        return looped(open_ti_capture(capture, profile))
    lap = lru_cache(maxsize=1)(lambda radar: room_tour(radar, _LAP_S).clouds)
    lap(RadarModel.from_profile(default_profile()))  # Now, while no driver is kept waiting.
    return lambda sent: (cloud.points for cloud in cycle(lap(RadarModel.from_profile(sent))))


@contextmanager
def open_demo_publisher(endpoint: str | None) -> Iterator[Publisher]:
    """Given no endpoint, use the default or, if that is taken, any free port."""
    with ExitStack() as stack:
        try:
            publisher = stack.enter_context(open_publisher(endpoint or DEFAULT_ENDPOINT))
        except EndpointInUseError:
            if endpoint:
                raise
            publisher = stack.enter_context(open_publisher(ANY_LOOPBACK_PORT))
        yield publisher


def run_demo(
    seconds: float, settings: EstimatorSettings, publisher: Publisher, stop: Stop, observe: Observer
) -> DemoResult:
    """Serve a simulated tour as `run` would, and score as much of it as was played."""
    profile = default_profile()
    tour = room_tour(RadarModel.from_profile(profile), seconds)
    frames = min(math.ceil(seconds / profile.frame_period_s), len(tour.clouds))
    poses: list[Pose] = []

    def collect(message: Message) -> None:
        observe(message)
        if isinstance(message, Pose):
            if message.frame < frames:
                poses.append(message)
            if message.frame >= frames - 1:
                stop.request()

    with Emulator(lambda _: (cloud.points for cloud in cycle(tour.clouds))) as board:
        feed = BoardFeed(Awr1843(profile, board.port, board.data_port))
        radar = Radar(Sensor(DEFAULT_NAME, "simulated", Rig()), feed)
        serve([radar], settings, publisher, stop, collect)
    return _score(poses, tour.truth)


def _score(poses: list[Pose], truth: Trajectory) -> DemoResult:
    if not poses:
        raise RadarError("interrupted")
    truth = truth[np.array([pose.frame for pose in poses])]
    position_m = np.array([pose.position_m for pose in poses])
    orientation_xyzw = np.array([pose.orientation_xyzw for pose in poses])
    estimate = Trajectory(truth.time_s, position_m, orientation_xyzw)
    return DemoResult(len(poses), compare(estimate, truth))

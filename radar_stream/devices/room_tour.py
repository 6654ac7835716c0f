"""What an emulated AWR1843 sees: a simulated robot's tour of a room."""

import math
from functools import lru_cache
from itertools import cycle

import numpy as np

from radar_drivers.awr1843 import Emulator, Source, default_profile
from radar_stream.devices import Scorecard
from radar_stream.messages import Message, Pose
from radar_stream.simulation import RadarModel, room_tour
from radar_stream.trajectory import Trajectory, compare

_LAP_S = 20.0


def laps() -> Source:
    """As the host's profile would see them."""
    lap = lru_cache(maxsize=1)(lambda radar: room_tour(radar, _LAP_S).clouds)
    lap(RadarModel.from_profile(default_profile()))  # Now, while no driver is kept waiting.
    return lambda sent: (cloud.points for cloud in cycle(lap(RadarModel.from_profile(sent))))


class RoomTour:
    story = "A simulated robot tours a room with an emulated AWR1843."

    def __init__(self, seconds: float) -> None:
        profile = default_profile()
        tour = room_tour(RadarModel.from_profile(profile), seconds)
        self.board = Emulator(lambda _: (cloud.points for cloud in cycle(tour.clouds)))
        self.finished = False
        self._truth = tour.truth
        self._frames = min(math.ceil(seconds / profile.frame_period_s), len(tour.clouds))
        self._poses: list[Pose] = []

    def note(self, message: Message) -> None:
        if isinstance(message, Pose):
            if message.frame < self._frames:
                self._poses.append(message)
            self.finished = message.frame >= self._frames - 1

    def scorecard(self) -> Scorecard | None:
        if not (poses := self._poses):
            return None
        truth = self._truth[np.array([pose.frame for pose in poses])]
        position_m = np.array([pose.position_m for pose in poses])
        orientation_xyzw = np.array([pose.orientation_xyzw for pose in poses])
        scores = compare(Trajectory(truth.time_s, position_m, orientation_xyzw), truth)
        rows = [
            ("path length", f"{scores.path_length_m:.2f}", "m"),
            ("position error", f"{scores.ate_m:.2f}", "m (ATE, RMS)"),
            ("end drift", f"{scores.end_drift_m:.2f}", "m"),
            ("heading error", f"{scores.heading_error_deg:.2f}", "degrees (RMS)"),
        ]
        return Scorecard(f"Odometry against the simulator's truth, over {len(poses)} poses", rows)

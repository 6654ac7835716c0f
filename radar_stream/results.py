"""What an offline replay writes about each kind of radar, and what it sums up."""

import math
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator

import msgspec

from radar_drivers.frames import Clipping
from radar_stream.messages import Gesture, Message, Points, Pose, to_json
from radar_stream.point_map import PointMap, to_ply
from radar_stream.readings import AnyFrame, Losses
from radar_stream.rig import Rig
from radar_stream.stages import Facts

PROGRAM = "radar-stream"
FILES = ("trajectory.tum", "poses.jsonl", "map.ply", "gestures.jsonl")
TRAJECTORY, POSES, MAP, GESTURES = FILES


class Comparison(msgspec.Struct):
    """A recording's replay, beside what the live run published."""

    results: int
    differences: int
    skipped_frames: int
    damage: dict[str, int]
    causes: list[str]
    """What is known that would make the two differ."""


class Summary(msgspec.Struct, kw_only=True):
    """The content of summary.json."""

    program: str = PROGRAM
    version: str = ""
    files: tuple[str, ...]
    settings: dict[str, object] = {}
    frames: int = 0
    duration_s: float = 0.0
    losses: Losses = msgspec.field(default_factory=Losses)
    live: Comparison | None = None
    timing: dict[str, float] = {}


class PoseSummary(Summary, kw_only=True):
    poses: int = 0
    quality: dict[str, int] = msgspec.field(default_factory=Counter)
    poses_with_imu: int = 0
    path_length_m: float = 0.0
    map: dict[str, float] = {}


class GestureSummary(Summary, kw_only=True):
    gestures: dict[str, int] = msgspec.field(default_factory=Counter)
    gestures_off: str | None = None
    clipping: dict[str, float] = {}


class Results(ABC):
    summary: Summary
    wanted_kinds: tuple[str, ...] = ()
    """The data on the way that it needs."""
    _first_s: float | None = None

    def note(self, frame: AnyFrame, elapsed_s: float) -> None:
        self._first_s = elapsed_s if self._first_s is None else self._first_s
        self.summary.frames += 1
        self.summary.duration_s = round(elapsed_s - self._first_s, 9)

    @abstractmethod
    def lines(self, message: Message) -> Iterator[tuple[str, bytes]]:
        """Which of the summary's files get a line for this message, and those lines."""

    @abstractmethod
    def finish(self, facts: Facts) -> dict[str, bytes]:
        """Complete the summary, and give those of its files that are not written line by line."""


class PoseResults(Results):
    summary: PoseSummary
    wanted_kinds = (Points.kind,)

    def __init__(self, rig: Rig) -> None:
        self.summary = PoseSummary(files=(TRAJECTORY, POSES, MAP))
        self._rig = rig
        self._map = self._fullest_map = PointMap(rig)
        self._previous: Pose | None = None

    def lines(self, message: Message) -> Iterator[tuple[str, bytes]]:
        if isinstance(message, Pose):
            self._count(message)
            yield POSES, to_json(message)
            yield TRAJECTORY, _tum_line(message)
        elif isinstance(message, Points) and self._previous:
            self._add_to_map(self._previous, message)

    def finish(self, facts: Facts) -> dict[str, bytes]:
        kept = self._fullest_map
        vertices = kept.vertices()
        self.summary.map = {"points": len(vertices), "voxel_m": kept.voxel_m, "epoch": kept.epoch}
        return {MAP: to_ply(vertices, kept.voxel_m)}

    def _add_to_map(self, pose: Pose, points: Points) -> None:
        """Epochs have origins of their own and cannot share a map, so the fullest is kept."""
        if pose.epoch != self._map.epoch:
            self._map = PointMap(self._rig, pose.epoch)
        self._map.add(pose, points)
        if self._map.hits > self._fullest_map.hits:
            self._fullest_map = self._map

    def _count(self, pose: Pose) -> None:
        previous, self._previous = self._previous, pose
        self.summary.poses += 1
        self.summary.poses_with_imu += pose.used_imu
        self.summary.quality[pose.quality] += 1
        if previous is not None and previous.epoch == pose.epoch:
            self.summary.path_length_m += math.dist(previous.position_m, pose.position_m)


class GestureResults(Results):
    summary: GestureSummary

    def __init__(self) -> None:
        self.summary = GestureSummary(files=(GESTURES,))
        self._clipping = Clipping()

    def note(self, frame: AnyFrame, elapsed_s: float) -> None:
        super().note(frame, elapsed_s)
        self._clipping.add(frame.clipped())

    def finish(self, facts: Facts) -> dict[str, bytes]:
        self.summary.gestures_off = facts.gestures_off
        self.summary.clipping = self._clipping.shares()
        return {}

    def lines(self, message: Message) -> Iterator[tuple[str, bytes]]:
        if isinstance(message, Gesture):
            self.summary.gestures[message.gesture] += 1
            yield GESTURES, to_json(message)


def _tum_line(pose: Pose) -> bytes:
    position = " ".join(f"{value:z.6f}" for value in pose.position_m)
    orientation = " ".join(f"{value:z.9f}" for value in pose.orientation_xyzw)
    return f"{pose.stamp_ns / 10**9:.6f} {position} {orientation}".encode()

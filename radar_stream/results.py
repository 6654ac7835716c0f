"""What an offline replay writes about each kind of radar, and what it sums up."""

import math
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator

import msgspec

from radar_drivers.frames import Clipping
from radar_stream.messages import Gesture, Message, Pose, to_json
from radar_stream.readings import AnyFrame, Losses

PROGRAM = "radar-stream"
TRAJECTORY, POSES, GESTURES = FILES = ("trajectory.tum", "poses.jsonl", "gestures.jsonl")


class Summary(msgspec.Struct, kw_only=True):
    """The content of summary.json."""

    program: str = PROGRAM
    version: str = ""
    files: tuple[str, ...]
    settings: dict[str, object] = {}
    frames: int = 0
    duration_s: float = 0.0
    losses: Losses = msgspec.field(default_factory=Losses)
    timing: dict[str, float] = {}


class PoseSummary(Summary, kw_only=True):
    poses: int = 0
    quality: dict[str, int] = msgspec.field(default_factory=Counter)
    path_length_m: float = 0.0


class GestureSummary(Summary, kw_only=True):
    gestures: dict[str, int] = msgspec.field(default_factory=Counter)
    gestures_off: str | None = None
    clipping: dict[str, float] = {}


class Results(ABC):
    summary: Summary
    _first_ns: int | None = None

    def note(self, frame: AnyFrame) -> None:
        self._first_ns = frame.stamp_ns if self._first_ns is None else self._first_ns
        self.summary.frames += 1
        self.summary.duration_s = (frame.stamp_ns - self._first_ns) / 1e9

    @abstractmethod
    def lines(self, message: Message) -> Iterator[tuple[str, bytes]]:
        """Which of the summary's files get a line for this message, and those lines."""


class PoseResults(Results):
    summary: PoseSummary

    def __init__(self) -> None:
        self.summary = PoseSummary(files=(TRAJECTORY, POSES))
        self._previous: Pose | None = None

    def lines(self, message: Message) -> Iterator[tuple[str, bytes]]:
        if isinstance(message, Pose):
            self._count(message)
            yield POSES, to_json(message)
            yield TRAJECTORY, _tum_line(message)

    def _count(self, pose: Pose) -> None:
        previous, self._previous = self._previous, pose
        self.summary.poses += 1
        self.summary.quality[pose.quality] += 1
        if previous is not None and previous.epoch == pose.epoch:
            self.summary.path_length_m += math.dist(previous.position_m, pose.position_m)


class GestureResults(Results):
    summary: GestureSummary

    def __init__(self, gestures_off: str | None) -> None:
        self.summary = GestureSummary(files=(GESTURES,), gestures_off=gestures_off)
        self._clipping = Clipping()

    def note(self, frame: AnyFrame) -> None:
        super().note(frame)
        self._clipping.add(frame.clipped())
        self.summary.clipping = self._clipping.shares()

    def lines(self, message: Message) -> Iterator[tuple[str, bytes]]:
        if isinstance(message, Gesture):
            self.summary.gestures[message.gesture] += 1
            yield GESTURES, to_json(message)


def _tum_line(pose: Pose) -> bytes:
    position = " ".join(f"{value:z.6f}" for value in pose.position_m)
    orientation = " ".join(f"{value:z.9f}" for value in pose.orientation_xyzw)
    return f"{pose.stamp_ns / 10**9:.6f} {position} {orientation}".encode()

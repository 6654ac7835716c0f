"""A rig from /tf_static, and from what stands still on /tf."""

import math
import re
from collections import ChainMap
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from radar_stream import rotations
from radar_stream.rig import ImuPlacement, Rig
from radar_stream.rotations import Array

MAX_LINKS = 10_000

_BODIES = ("base_link", "base_footprint")
_WORLD = re.compile(r"(^|[/_])(map|odom|world|earth)(_[^/]*)?$")


class _Link(NamedTuple):
    parent: str
    transform: Array


class _Pose(NamedTuple):
    parent: str
    xyz: tuple[float, float, float]
    xyzw: tuple[float, float, float, float]

    def link(self) -> _Link:
        transform = np.eye(4)
        transform[:3, :3], transform[:3, 3] = rotations.from_quaternion(self.xyzw), self.xyz
        return _Link(self.parent, transform)


class StaticTree:
    def __init__(self) -> None:
        self._static: dict[str, _Link] = {}
        self._steady: dict[str, _Link] = {}
        self._links = ChainMap(self._static, self._steady)
        self._first: dict[str, _Pose | None] = {}
        """Of each child on /tf. None once it has moved."""

    def __bool__(self) -> bool:
        return bool(self._links)

    def add(self, message: Any) -> None:
        for child, pose in _poses(message, len(self._static)):
            self._static[child] = pose.link()

    def add_if_steady(self, message: Any) -> None:
        """ROS 1's first static publisher, which TI's launch files use, repeats itself on /tf."""
        for child, pose in _poses(message, len(self._first)):
            if child not in self._first:
                self._first[child] = pose
            elif self._first[child] != pose:
                self._first[child] = None
                self._steady.pop(child, None)
            elif child not in self._steady:
                self._steady[child] = pose.link()

    def body(self, *sensors: str) -> str:
        """The usual frame if a sensor is fixed to it, or else the root of the first one's tree."""
        fixed = (body for sensor in sensors for body in _BODIES if self.joins(body, sensor))
        return next(fixed, self._climb(sensors[0]).parent)

    def joins(self, one: str, other: str) -> bool:
        return self._climb(one).parent == self._climb(other).parent

    def rig(self, body: str, radar: str, imu: str | None) -> Rig:
        """A sensor that is not joined to the body is at its origin. Raises `ValueError`."""
        has_imu = imu is not None and imu != body and self.joins(body, imu)
        placement = ImuPlacement(**self._place(body, imu)) if imu and has_imu else None
        return Rig(**self._place(body, radar), imu=placement)

    def _place(self, body: str, frame: str) -> dict[str, Any]:
        if not self.joins(body, frame):
            return {}
        body_in_root, frame_in_root = self._climb(body).transform, self._climb(frame).transform
        transform = np.asarray(np.linalg.solve(body_in_root, frame_in_root), np.float64)
        return {
            "translation_m": tuple(transform[:3, 3].tolist()),
            "rotation_xyzw": tuple(rotations.to_quaternion(transform[:3, :3]).tolist()),
        }

    def _climb(self, frame: str) -> _Link:
        """To the root, or to where the links close a loop."""
        transform, seen = np.eye(4), {frame}
        while (link := self._links.get(frame)) and link.parent not in seen:
            frame, transform = link.parent, link.transform @ transform
            seen.add(frame)
        return _Link(frame, transform)


def _poses(message: Any, known: int) -> Iterator[tuple[str, _Pose]]:
    """With their children. Like tf2, it ignores a transform that is not one."""
    for each in message.transforms[: max(MAX_LINKS - known, 0)]:
        shift, turn = each.transform.translation, each.transform.rotation
        xyz, xyzw = (shift.x, shift.y, shift.z), (turn.x, turn.y, turn.z, turn.w)
        parent, child = frame_name(each.header.frame_id), frame_name(each.child_frame_id)
        is_sound = math.hypot(*xyz) < 1e9 and abs(math.hypot(*xyzw) - 1) < 0.05
        if is_sound and parent != child and not _WORLD.search(parent):
            yield child, _Pose(parent, xyz, xyzw)


def frame_name(frame_id: str) -> str:
    """Old ROS 1 nodes put a slash in front, which tf2 takes off."""
    return frame_id[:256].removeprefix("/")

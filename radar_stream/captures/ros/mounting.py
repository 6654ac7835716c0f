"""A rig from /tf_static."""

import math
from typing import Any, NamedTuple

import numpy as np

from radar_stream import rotations
from radar_stream.rig import ImuPlacement, Rig
from radar_stream.rotations import Array

MAX_LINKS = 10_000

_BODIES = ("base_link", "base_footprint")
_WORLDS = ("map", "odom", "world", "earth")


class _Link(NamedTuple):
    parent: str
    transform: Array


class StaticTree:
    def __init__(self) -> None:
        self._links: dict[str, _Link] = {}

    def __bool__(self) -> bool:
        return bool(self._links)

    def add(self, message: Any) -> None:
        """Like tf2, it ignores a transform that is not one."""
        for each in message.transforms[: max(MAX_LINKS - len(self._links), 0)]:
            shift, turn = each.transform.translation, each.transform.rotation
            xyz, xyzw = (shift.x, shift.y, shift.z), (turn.x, turn.y, turn.z, turn.w)
            parent, child = frame_name(each.header.frame_id), frame_name(each.child_frame_id)
            is_sound = math.hypot(*xyz) < 1e9 and abs(math.hypot(*xyzw) - 1) < 0.05
            if is_sound and parent not in (child, *_WORLDS):
                transform = np.eye(4)
                transform[:3, :3], transform[:3, 3] = rotations.from_quaternion(xyzw), xyz
                self._links[child] = _Link(parent, transform)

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


def frame_name(frame_id: str) -> str:
    """Old ROS 1 nodes put a slash in front, which tf2 takes off."""
    return frame_id[:256].removeprefix("/")

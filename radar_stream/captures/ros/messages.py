"""One sensor's messages as frames of points or as IMU samples. They raise `MessageError`."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from radar_stream.captures.clouds import MAX_POINTS_PER_FRAME
from radar_stream.captures.ros import decoding
from radar_stream.captures.ros.decoding import MessageError
from radar_stream.captures.ros.mounting import frame_name
from radar_stream.captures.ros.storage import Entry


class Stamped(NamedTuple):
    stamp_ns: int
    logged_ns: int
    message: Any


Points = tuple[Stamped, NDArray[np.float64]]
"""A frame's first message, and a row of `POINT_FIELDS` for each point."""


def of_one_sensor(entries: Iterable[Entry]) -> Iterator[Stamped]:
    """Sensors that share a topic would otherwise pass for one, in the first one's place."""
    first = ""
    for entry in entries:
        message = decoding.decode(entry)
        frame = frame_name(message.header.frame_id)
        first = first or frame
        if frame not in (first, ""):
            raise MessageError(
                f"mixes the sensors {first[:40]!r} and {frame[:40]!r}: "
                "filter the bag down to one frame_id"
            )
        yield Stamped(decoding.stamp_ns(message), entry.logged_ns, message)


def cloud_points(clouds: Iterable[Stamped]) -> Iterator[Points]:
    return ((cloud, decoding.cloud_rows(cloud.message)) for cloud in clouds)


def scan_points(scans: Iterable[Stamped]) -> Iterator[Points]:
    """Each frame numbers its points anew."""
    frame: list[Stamped] = []
    for scan in scans:
        if frame and scan.message.point_id <= frame[-1].message.point_id:
            yield _gathered(frame)
            frame = []
        frame.append(scan)
        if len(frame) > MAX_POINTS_PER_FRAME:
            raise MessageError(f"has over {MAX_POINTS_PER_FRAME} points in a frame")
    if frame:
        yield _gathered(frame)


def _gathered(scans: list[Stamped]) -> Points:
    return scans[0], np.array([decoding.scan_row(scan.message) for scan in scans])

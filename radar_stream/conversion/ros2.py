"""A capture and its odometry as a ROS 2 bag."""

import sqlite3
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any, Final
from urllib.parse import quote

import msgspec
from rosbags import interfaces
from rosbags.rosbag2 import CompressionMode, StoragePlugin, Writer
from rosbags.rosbag2.storage_sqlite3 import Sqlite3Writer

from radar_drivers.errors import InputError
from radar_stream.captures.clouds import DopplerAxis
from radar_stream.captures.ros.decoding import typestore
from radar_stream.captures.ros.survey import SETUP_TOPIC, Setup
from radar_stream.conversion import ros_messages
from radar_stream.conversion.job import Job, Timed
from radar_stream.messages import Points, Pose
from radar_stream.readings import Frame, ImuBatch

_METADATA_VERSION: Final = 8
"""Humble cannot read the QoS of version 9."""
_END_OF_TIME_NS = 2**31 * 10**9
_UNSET = interfaces.QosTime(0, 0)
_LATCHED = interfaces.Qos(
    history=interfaces.QosHistory.KEEP_LAST,
    depth=1,
    reliability=interfaces.QosReliability.RELIABLE,
    durability=interfaces.QosDurability.TRANSIENT_LOCAL,
    deadline=_UNSET,
    lifespan=_UNSET,
    liveliness=interfaces.QosLiveliness.AUTOMATIC,
    liveliness_lease_duration=_UNSET,
    avoid_ros_namespace_conventions=False,
)


def write_bag(job: Job, path: Path, *, sqlite: bool, is_folder: bool) -> int:
    job.require("awr1843", "a ROS 2 bag")
    folder = path if is_folder else path.with_name(f"{path.name}-bag")
    plugin = StoragePlugin.SQLITE3 if sqlite else StoragePlugin.MCAP
    writer = Writer(folder, version=_METADATA_VERSION, storage_plugin=plugin)
    writer.STORAGE_PLUGINS = {**Writer.STORAGE_PLUGINS, StoragePlugin.SQLITE3: _SqliteAtAnyPath}
    try:
        with writer:
            frames = _Bag(job, writer).write(job.steps(Points.kind))
    except sqlite3.Error as error:
        raise OSError(error) from error
    if not is_folder:
        (folder / (folder.name + path.suffix.lower())).rename(path)
    return frames


class _SqliteAtAnyPath(Sqlite3Writer):
    """The library puts the path into a URI as it is, where a # or ? would name another file."""

    def __init__(self, path: Path, compression: CompressionMode) -> None:
        super().__init__(Path(quote(path.as_posix(), "/:", errors="surrogateescape")), compression)
        self.path = path / f"{path.name}.db3"


class _Bag:
    def __init__(self, job: Job, writer: Writer) -> None:
        self._job, self._writer, self._rig = job, writer, job.replay.sensor.rig
        self._connections: dict[str, interfaces.Connection] = {}
        self._frames = self._logged_ns = self._lift_ns = 0

    def write(self, steps: Iterator[Timed]) -> int:
        first = next(steps)
        begun_ns = _times_ns(first)[0]
        if begun_ns < 0:
            self._lift_ns = -(begun_ns // 10**9) * 10**9
            self._job.note(
                f"ROS has no time before 0, so all are {self._lift_ns // 10**9} s later."
            )
        stamp_ns = self._stamps_ns(first)[0]
        self._put("/tf_static", stamp_ns, ros_messages.mountings(self._rig, stamp_ns), _LATCHED)
        for step in chain([first], steps):
            self._add(step, self._stamps_ns(step))
        return self._frames

    def _add(self, step: Timed, stamps_ns: list[int]) -> None:
        reading, stamp_ns = step.reading, stamps_ns[-1]
        if isinstance(reading, ImuBatch):
            samples = ros_messages.imu_samples(reading.samples, self._rig.imu, stamps_ns)
            for sample_ns, sample in zip(stamps_ns, samples, strict=True):
                self._put("/imu", sample_ns, sample)
        elif isinstance(reading, Frame):
            if not self._frames:
                self._put_setup(reading, stamp_ns)
            self._frames += 1
        for message in step.messages:  # The pose comes first, so that the points can be placed.
            if isinstance(message, Pose):
                self._put("/tf", stamp_ns, ros_messages.body_transform(message, stamp_ns))
                self._put("/odom", stamp_ns, ros_messages.odometry(message, stamp_ns))
            elif isinstance(message, Points):
                self._put("/radar/points", stamp_ns, ros_messages.cloud(message, stamp_ns))

    def _put_setup(self, frame: Frame, stamp_ns: int) -> None:
        setup = msgspec.json.encode(Setup(self._rig.motion, DopplerAxis.of(frame.cloud))).decode()
        self._put(f"/radar/{SETUP_TOPIC}", stamp_ns, ros_messages.text(setup), _LATCHED)

    def _stamps_ns(self, step: Timed) -> list[int]:
        stamps_ns = [max(time_ns + self._lift_ns, 0) for time_ns in _times_ns(step)]
        if max(stamps_ns) >= _END_OF_TIME_NS:
            raise InputError(
                f"{self._job.source} has a time of {max(stamps_ns) / 1e9:.0f} s, "
                "and those of ROS 2 end at 2^31: give times in seconds"
            )
        return stamps_ns

    def _put(self, topic: str, stamp_ns: int, message: Any, *qos: interfaces.Qos) -> None:
        kind, store = message.__msgtype__, typestore()
        if topic not in self._connections:
            self._connections[topic] = self._writer.add_connection(
                topic, kind, typestore=store, offered_qos_profiles=qos
            )
        self._logged_ns = max(self._logged_ns, stamp_ns)  # Players sort by it.
        data = store.serialize_cdr(message, kind)
        self._writer.write(self._connections[topic], self._logged_ns, data)


def _times_ns(step: Timed) -> list[int]:
    reading = step.reading
    own_ns = (
        reading.samples.time_ns.tolist() if isinstance(reading, ImuBatch) else [reading.time_ns]
    )
    return [time_ns + step.shift_ns for time_ns in own_ns]

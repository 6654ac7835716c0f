"""A bag's radars as captures."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

import msgspec
import numpy as np

from radar_drivers.errors import InputError
from radar_stream.captures import clouds
from radar_stream.captures.capture import Capture
from radar_stream.captures.ros import decoding, messages
from radar_stream.captures.ros.bag import BagReader
from radar_stream.captures.ros.decoding import CLOUD, IMU, SCAN, MessageError, type_of
from radar_stream.captures.ros.stamps import StampClock
from radar_stream.captures.ros.survey import Setup, Survey, namespace, survey
from radar_stream.messages import MAX_NAME_LENGTH
from radar_stream.readings import Frame, ImuBatch, Losses, imu_limits
from radar_stream.rig import Rig, load_rig
from radar_stream.settings import DEFAULT_NAME, CaptureSettings

NO_IMU = "none"
MAX_RADARS = 64

_IMU_BLOCK = 256
_MOST_NAMES_SHOWN = 8


class BagRadar(Capture):
    """The radar and the IMU are read apart and joined by time, whatever their order in the file."""

    device = "awr1843"

    def __init__(
        self, path: Path, files: Sequence[Path], found: Survey, topic: str, given: CaptureSettings
    ) -> None:
        self.path, self.topic, self.losses = path, topic, Losses()
        self._files, self._found, self._rig_file = files, found, given.rig
        self._type, streams = found.radars()
        self._stream = streams[topic]
        self._setup = found.setups.get(namespace(topic), Setup())
        whole_imus = [name for name, each in found.of_type(IMU).items() if not each.lacking]
        self._imus = _chosen_imus(path, whole_imus, given.imu_topic)

    def answers_to(self, name: str) -> bool:
        return name == self.name or name.strip("/") == self.topic.strip("/")

    @property
    def label(self) -> str:
        return self.topic

    @property
    def rig(self) -> Rig | None:
        if self._rig_file:
            return load_rig(self._rig_file)
        if not self._found.tree and self._setup == Setup():
            return None
        try:
            rig = self._found.tree.rig(self._body(), self._stream.frame, self._imu_frame())
        except ValueError as error:
            raise InputError(f"{self.path}: in /tf_static or /tf, {error}. Give a --rig") from error
        return msgspec.structs.replace(rig, motion=self._setup.motion)

    def __iter__(self) -> Iterator[Frame | ImuBatch]:
        if len(self._imus) > 1:
            raise InputError(
                f"{self.path} holds several IMUs: "
                f"choose one of {_listed(self._imus)}, or {NO_IMU}, with --imu-topic"
            )
        return self._readings()

    def describe(self) -> dict[str, object]:
        counts, passes = clouds.count_readings(self._readings()), self._reader.passes.values()
        return {
            "format": "ros-bag",
            "name": self.name,
            "topic": self.topic,
            "imu_topics": self._imus,
            "files": len(self._files),
            **counts,
            "has_rig": self.rig is not None,
            "body_frame": self._body(),
            "damage": {
                "non_finite_points": self.losses.dropped_points,
                "dropped_imu_samples": self.losses.dropped_imu_samples,
                "restamped_frames": self._radar_clock.changed,
                "restamped_imu_samples": self._imu_clock.changed,
                "cut_files": sum(each.is_cut for each in passes),
                "bad_chunks": sum(each.bad_chunks for each in passes),
            },
            "warnings": list(self._warnings()),
        }

    def _warnings(self) -> Iterator[str]:
        yield from (f"Left aside: {reason}." for reason in _left_aside(self._found))
        for topic, imu in self._found.of_type(IMU).items():
            if imu.lacking:
                yield f"Left aside: {topic} measures no {imu.lacking}."
        if len(self._imus) > 1:
            yield "It holds several IMUs: choose one with --imu-topic."
        for frame in (self._stream.frame, self._imu_frame()):
            if frame is not None and not self._found.tree.joins(self._body(), frame):
                yield (
                    f"TF does not join {frame!r} to {self._body()!r}, "
                    "so without --rig they are taken to be one."
                )

    def _imu_frame(self) -> str | None:
        return self._found.of_type(IMU)[self._imus[0]].frame if len(self._imus) == 1 else None

    def _body(self) -> str:
        return self._found.tree.body(self._stream.frame, self._imu_frame() or self._stream.frame)

    def _readings(self) -> Iterator[Frame | ImuBatch]:
        self.losses, self.progress, self._reader = Losses(), 0.0, BagReader(self._files)
        lag_ns = self._stream.lag_ns or 0
        self._radar_clock, self._imu_clock = StampClock(lag_ns), StampClock(lag_ns)
        if len(self._imus) != 1:
            return self._frames()
        source, limits = f"{self.path}: {self._imus[0]}", imu_limits((self.rig or Rig()).imu)
        samples = clouds.usable_samples(self._imu_blocks(), limits, self.losses, source)
        return clouds.join_imu(self._frames(), samples, source, f"give --imu-topic {NO_IMU}")

    def _frames(self) -> Iterator[Frame]:
        gather = messages.scan_points if self._type == SCAN else messages.cloud_points
        index = 0
        try:
            for first, rows in gather(_messages(self._reader, self.topic, self._type)):
                time_ns = self._radar_clock.time_ns(first.stamp_ns, first.logged_ns)
                cloud = self._setup.doppler.cloud(time_ns, clouds.finite_points(rows, self.losses))
                self.progress = self._reader.progress
                yield Frame.recorded(index, cloud)
                index += 1
        except MessageError as error:
            raise InputError(f"{self.path}, frame {index}: {self.topic} {error}") from error
        # How many frames lay there is unknown.
        self.losses.lost_frames = sum(p.is_cut + p.bad_chunks for p in self._reader.passes.values())
        self.progress = 1.0

    def _imu_blocks(self) -> Iterator[clouds.ImuBlock]:
        samples = self._imu_samples()
        while block := list(islice(samples, _IMU_BLOCK)):
            time_ns, rows = zip(*block, strict=True)
            yield clouds.ImuBlock(np.array(time_ns, np.int64), np.array(rows))

    def _imu_samples(self) -> Iterator[tuple[int, tuple[float, ...]]]:
        [topic] = self._imus
        try:
            for stamp_ns, logged_ns, imu in _messages(BagReader(self._files), topic, IMU):
                yield self._imu_clock.time_ns(stamp_ns, logged_ns), decoding.imu_row(imu)
        except MessageError as error:
            raise InputError(f"{self.path}: {topic} {error}") from error


def open_bag(path: Path, files: Sequence[Path], settings: CaptureSettings) -> list[BagRadar]:
    """A capture for each topic of point clouds with Doppler."""
    found = survey(files)
    _, streams = found.radars()
    if not streams:
        raise InputError(f"{path} {_why_no_radar(found)}")
    if len(streams) > MAX_RADARS:
        raise InputError(f"{path} has over {MAX_RADARS} radars: filter it down to those wanted")
    first_ns = min(each.first_logged_ns for each in streams.values())
    radars = [BagRadar(path, files, found, topic, settings) for topic in sorted(streams)]
    for radar, name in zip(radars, _sensor_names(sorted(streams)), strict=True):
        radar.name, radar.lead_s = name, (streams[radar.topic].first_logged_ns - first_ns) / 1e9
    return radars


def _messages(reader: BagReader, name: str, kind: str) -> Iterator[messages.Stamped]:
    entries = reader.entries(lambda topic: topic.name == name and type_of(topic) == kind)
    return messages.of_one_sensor(entries)


def _sensor_names(topics: Sequence[str]) -> list[str]:
    if len(topics) == 1:
        return [DEFAULT_NAME]
    plain = [re.sub(r"\W", "_", topic.strip("/"))[8 - MAX_NAME_LENGTH :] for topic in topics]
    if len(set(plain)) == len(plain) and all(plain):
        return plain
    return [f"{name}-{number}" for number, name in enumerate(plain, start=1)]


def _chosen_imus(path: Path, topics: list[str], wanted: str | None) -> list[str]:
    if wanted is None:
        return sorted(topics)
    chosen = [topic for topic in topics if topic.strip("/") == wanted.strip("/")][:1]
    if not chosen and wanted != NO_IMU:
        raise InputError(f"{path} has no IMU {wanted!r}: it holds {_listed(topics) or 'none'}")
    return chosen


def _left_aside(found: Survey) -> list[str]:
    streams = found.of_type(CLOUD) | found.of_type(SCAN)
    unfit = {topic: each for topic, each in streams.items() if not each.is_readable}
    return [f"{topic} {each.fault or 'has no points'}" for topic, each in unfit.items()]


def _why_no_radar(found: Survey) -> str:
    if reasons := _left_aside(found):
        return f"holds no radar: {_listed(reasons)}"
    if found.is_damaged:
        return "is cut short or damaged before its first radar frame"
    return "holds no radar: it has no sensor_msgs/PointCloud2 message"


def _listed(names: Sequence[str]) -> str:
    shown = [*names[:_MOST_NAMES_SHOWN], "..."] if len(names) > _MOST_NAMES_SHOWN else names
    return ", ".join(shown)

"""What a bag holds, by the first messages of its topics."""

from collections.abc import Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import msgspec

from radar_drivers.errors import InputError
from radar_stream.captures.clouds import DopplerAxis
from radar_stream.captures.ros import decoding
from radar_stream.captures.ros.bag import BagReader
from radar_stream.captures.ros.decoding import (
    CLOUD,
    IMU,
    SCAN,
    TEXT,
    TRANSFORMS,
    MessageError,
    type_of,
)
from radar_stream.captures.ros.mounting import StaticTree, frame_name
from radar_stream.captures.ros.storage import Entry, Topic

SETUP_TOPIC = "radar_stream_setup"
"""Beside a radar's points, in the bags that we write."""

_SENSORS = (CLOUD, SCAN, IMU)
_SETTINGS = (("tf_static", TRANSFORMS), ("tf", TRANSFORMS), (SETUP_TOPIC, TEXT))
_MESSAGES_TO_WAIT_FOR = 100
_WAIT_FOR_TRANSFORMS_NS = 60 * 10**9


class Setup(msgspec.Struct, frozen=True):
    """What the estimator needs and no standard message holds."""

    motion: Literal["free", "planar", "wheeled"] = "free"
    doppler: DopplerAxis = msgspec.field(default_factory=DopplerAxis)


@dataclass
class Stream:
    """A sensor's topic."""

    first_logged_ns: int
    frame: str = ""
    lag_ns: int | None = None
    """From the first stamp that is not zero to its message's arrival."""
    messages: int = 0
    is_readable: bool = False
    fault: str | None = None
    """Why it cannot serve."""
    lacking: str | None = None
    """What an IMU has not measured in any message so far."""

    @property
    def is_known(self) -> bool:
        is_whole = self.lag_ns is not None and not self.lacking
        is_settled = is_whole or self.messages >= _MESSAGES_TO_WAIT_FOR
        return self.fault is not None or (self.is_readable and is_settled)

    def learn(self, entry: Entry) -> None:
        self.messages += 1
        try:
            message = decoding.decode(entry)
            self.is_readable = (
                self.is_readable or entry.topic.type != CLOUD or _has_doppler(message)
            )
        except MessageError as error:
            self.fault = None if self.is_readable else str(error)
            return
        if entry.topic.type == IMU and (self.lacking or self.messages == 1):
            self.lacking = decoding.unmeasured(message)
        self.frame = self.frame or frame_name(message.header.frame_id)
        if self.lag_ns is None and (stamp_ns := decoding.stamp_ns(message)):
            self.lag_ns = entry.logged_ns - stamp_ns


@dataclass
class Survey:
    streams: dict[Topic, Stream] = field(default_factory=dict)
    tree: StaticTree = field(default_factory=StaticTree)
    setups: dict[str, Setup] = field(default_factory=dict)
    """By namespace."""
    is_damaged: bool = False

    def of_type(self, kind: str) -> dict[str, Stream]:
        return {topic.name: each for topic, each in self.streams.items() if type_of(topic) == kind}

    def radars(self) -> tuple[str, dict[str, Stream]]:
        """Their type, and their topics. Single points serve only where no cloud does."""
        for kind in (CLOUD, SCAN):
            if found := {
                name: each for name, each in self.of_type(kind).items() if each.is_readable
            }:
                return kind, found
        return CLOUD, {}

    def learn(self, entry: Entry) -> None:
        if type_of(entry.topic) in _SENSORS:
            stream = self.streams.setdefault(entry.topic, Stream(entry.logged_ns))
            if not stream.is_known:
                stream.learn(entry)
        elif _last_name(entry.topic) == "tf":
            with suppress(MessageError):
                self.tree.add_if_steady(decoding.decode(entry))
        elif entry.topic.type == TRANSFORMS:
            self.tree.add(decoding.decode(entry))
        else:
            with suppress(msgspec.DecodeError, RecursionError):
                setup = msgspec.json.decode(decoding.decode(entry).data, type=Setup)
                self.setups[namespace(entry.topic.name)] = setup


def survey(files: Sequence[Path]) -> Survey:
    """Stops a minute after each topic in the index is known. With no index, it reads to the end."""
    found, reader = Survey(), BagReader(files)
    listed, until_ns = reader.topics(), None
    awaited = {topic for topic in listed or () if _is_of_use(topic)}
    wait_ns = _WAIT_FOR_TRANSFORMS_NS * any(topic.type == TRANSFORMS for topic in awaited)
    with closing(reader.entries(_is_of_use)) as entries:
        for entry in entries:
            try:
                found.learn(entry)
            except MessageError as error:
                raise InputError(f"{files[0]}: {entry.topic.name} {error}") from error
            if entry.topic not in found.streams or found.streams[entry.topic].is_known:
                awaited.discard(entry.topic)
            if listed is not None and not awaited:
                until_ns = entry.logged_ns + wait_ns if until_ns is None else until_ns
                if entry.logged_ns >= until_ns:
                    break
    found.is_damaged = any(each.is_cut or each.bad_chunks for each in reader.passes.values())
    return found


def namespace(topic: str) -> str:
    return topic.rpartition("/")[0]


def _is_of_use(topic: Topic) -> bool:
    return type_of(topic) in _SENSORS or (_last_name(topic), topic.type) in _SETTINGS


def _last_name(topic: Topic) -> str:
    return topic.name.rpartition("/")[2]


def _has_doppler(cloud: Any) -> bool:
    """False if that cannot be told yet, as an empty cloud need not list its fields."""
    if not cloud.fields and not cloud.width * cloud.height:
        return False
    decoding.point_columns(cloud)
    decoding.cloud_rows(cloud)
    return True

"""ROS 1's .bag files, format 2.0."""

import struct
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from radar_stream.captures.ros.storage import (
    BagPass,
    CutError,
    Entry,
    RecordStorage,
    RefusalError,
    Span,
    Topic,
    Wanted,
    check_topic_count,
    name_text,
)

_MESSAGE, _BAG_HEADER, _CHUNK, _CONNECTION = b"\x02", b"\x03", b"\x05", b"\x07"
_MAX_FIELDS = 100
_TIME = struct.Struct("<II")

_Fields = dict[bytes, bytes]


class Ros1File(RecordStorage):
    magic = b"#ROSBAG V2.0\n"

    def __init__(self, path: Path, state: BagPass) -> None:
        super().__init__(path, state)
        self._topics: dict[bytes, Topic] = {}

    def topics(self) -> set[Topic] | None:
        with suppress(CutError), self._span() as span:
            if index_bytes := self._index_bytes(span):
                span.skip(span.left - index_bytes)
                while (record := _record(span))[0][b"op"] == _CONNECTION:
                    self._connect(record[0], span.take(record[1]))
                return set(self._topics.values())
        return None

    def _entries(self, span: Span, wanted: Wanted) -> Iterator[Entry]:
        self.topics()  # A damaged chunk may take a topic's only other mention with it.
        index_bytes = self._index_bytes(span)
        while index_bytes is None or span.left > index_bytes:
            fields, size = _record(span)
            if fields[b"op"] == _CHUNK:
                yield from self._chunk_entries(span, fields, size, wanted)
            elif entry := self._entry(span, fields, size, wanted):
                yield entry

    def _index_bytes(self, span: Span) -> int | None:
        """Reads the bag's header. None if the recorder never wrote an index, or it is cut off."""
        file_bytes = span.left + len(self.magic)
        fields, size = _record(span)
        if fields[b"op"] != _BAG_HEADER:
            raise CutError
        if fields.get(b"encryptor"):
            raise RefusalError("is encrypted: run `rosbag decrypt` on it")
        span.skip(size)
        position = _number(fields, b"index_pos")
        return file_bytes - position if 0 < position <= file_bytes else None

    def _chunk_entries(
        self, span: Span, fields: _Fields, size: int, wanted: Wanted
    ) -> Iterator[Entry]:
        compression = name_text(fields.get(b"compression", b"none"))
        if compression == "none":
            return  # Its records follow, also where a crash has left its size at 0.
        if not size:
            raise CutError
        chunk = Span.of(self._chunk(span, size, compression, _number(fields, b"size")))
        while chunk.left:
            if entry := self._entry(chunk, *_record(chunk), wanted):
                yield entry

    def _entry(self, span: Span, fields: _Fields, size: int, wanted: Wanted) -> Entry | None:
        topic = self._topics.get(fields.get(b"conn", b""))
        if fields[b"op"] == _MESSAGE and topic and wanted(topic):
            seconds, nanoseconds = Span.of(fields.get(b"time", b"")).fields(_TIME)
            return Entry(topic, seconds * 10**9 + nanoseconds, span.take(size))
        if fields[b"op"] == _CONNECTION:
            self._connect(fields, span.take(size))
        else:
            span.skip(size)
        return None

    def _connect(self, fields: _Fields, data: bytes) -> None:
        type_name = name_text(_fields(data).get(b"type", b"")).replace("/", "/msg/")
        topic = Topic(name_text(fields.get(b"topic", b"")), type_name, is_ros1=True)
        self._topics[fields.get(b"conn", b"")[:4]] = topic
        check_topic_count(len(self._topics))


def _record(span: Span) -> tuple[_Fields, int]:
    """A record's header, and the size of the data that follows."""
    fields = _fields(span.take(span.count()))
    if b"op" not in fields:
        raise CutError
    return fields, span.count()


def _fields(data: bytes) -> _Fields:
    fields: _Fields = {}
    start = 0
    for _ in range(_MAX_FIELDS):
        if start == len(data):
            return fields
        end = start + 4 + int.from_bytes(data[start : start + 4], "little")
        name, _, value = data[start + 4 : end].partition(b"=")
        fields[name], start = value, end
    raise CutError


def _number(fields: _Fields, name: bytes) -> int:
    return int.from_bytes(fields.get(name, b"")[:8], "little")

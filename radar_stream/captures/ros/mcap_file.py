"""MCAP files of ROS messages.

Unlike a recording of ours, a bag may be mostly images, so what is not wanted is stepped over.
"""

import struct
import zlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from mcap.opcode import Opcode
from mcap.writer import MCAP0_MAGIC

from radar_stream.captures.ros.storage import (
    MAX_RECORD_BYTES,
    BagPass,
    CutError,
    Entry,
    RecordStorage,
    Span,
    Topic,
    Wanted,
    check_topic_count,
    name_text,
)

_FRAMING = struct.Struct("<BQ")
_FOOTER = struct.Struct("<BQQ12x8s")
_CHUNK = struct.Struct("<16xQI")
_MESSAGE = struct.Struct("<H4xQ8x")
_ID, _SIZE = struct.Struct("<H"), struct.Struct("<Q")
_ENCODINGS = ("cdr", "ros1")


class McapBagFile(RecordStorage):
    magic = MCAP0_MAGIC

    def __init__(self, path: Path, state: BagPass) -> None:
        super().__init__(path, state)
        self._types: dict[int, str] = {}
        self._topics: dict[int, Topic] = {}

    def topics(self) -> set[Topic] | None:
        with suppress(CutError):
            with self._span() as span:
                span.skip(span.left - _FOOTER.size)
                opcode, _, summary_start, magic = span.fields(_FOOTER)
            if (opcode, magic) == (Opcode.FOOTER, self.magic):
                with self._span() as span:
                    span.skip(summary_start - len(self.magic))
                    while (framing := _framing(span))[0] != Opcode.FOOTER:
                        self._entry(span, *framing, lambda _: False)
                topics = set(self._topics.values())  # A summary need not repeat the schemas.
                return topics if topics and all(topic.type for topic in topics) else None
        return None

    def _entries(self, span: Span, wanted: Wanted) -> Iterator[Entry]:
        self.topics()  # A damaged chunk may take a topic's only other mention with it.
        while (framing := _framing(span))[0] not in (Opcode.DATA_END, Opcode.FOOTER):
            if framing[0] == Opcode.CHUNK:
                chunk = Span.of(self._content(span))
                while chunk.left:
                    if entry := self._entry(chunk, *_framing(chunk), wanted):
                        yield entry
            elif entry := self._entry(span, *framing, wanted):
                yield entry

    def _content(self, span: Span) -> bytes:
        size, crc = span.fields(_CHUNK)
        compression, [packed_size] = _text(span), span.fields(_SIZE)
        if not compression and (not crc or size > MAX_RECORD_BYTES):
            return b""  # Its records follow, and are read where they lie.
        content = self._chunk(span, packed_size, compression, size)
        if len(content) == size and crc not in (0, zlib.crc32(content)):
            self.state.bad_chunks += 1
            return b""
        return content

    def _entry(self, span: Span, opcode: int, size: int, wanted: Wanted) -> Entry | None:
        end = span.left - size
        if opcode == Opcode.MESSAGE:
            channel, logged_ns = span.fields(_MESSAGE)
            if (topic := self._topics.get(channel)) and wanted(topic):
                return Entry(topic, logged_ns, span.take(span.left - end))
        elif opcode == Opcode.SCHEMA:
            [schema], name = span.fields(_ID), _text(span)
            self._types[schema] = name.replace("/", "/msg/") if name.count("/") == 1 else name
        elif opcode == Opcode.CHANNEL:
            [channel], [schema], name = span.fields(_ID), span.fields(_ID), _text(span)
            if (encoding := _text(span)) in _ENCODINGS:
                self._topics[channel] = Topic(name, self._types.get(schema, ""), encoding == "ros1")
                check_topic_count(len(self._topics))
        span.skip(span.left - end)
        return None


def _framing(span: Span) -> tuple[int, int]:
    opcode, size = span.fields(_FRAMING)
    if not opcode:
        raise CutError
    return opcode, size


def _text(span: Span) -> str:
    return name_text(span.take(span.count()))

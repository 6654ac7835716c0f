"""What the three containers of ROS messages share: bounded reads, and damage as a fact."""

import bz2
import struct
from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from io import SEEK_CUR, BytesIO
from pathlib import Path
from typing import IO, Any, ClassVar, NamedTuple

import lz4.frame
import zstandard

from radar_stream.unfinished import Pass, written_bytes

MAX_RECORD_BYTES = 128 << 20
"""Also once unpacked. Recorders close a chunk after a megabyte or so, or after one large image."""
MAX_TOPICS = 20_000
MAX_NAME_BYTES = 1000
UNPACKING_ERRORS = (OSError, RuntimeError, zstandard.ZstdError)

_COUNT = struct.Struct("<I")


class CutError(Exception):
    """Nothing that follows can be found, as each record is placed by the one before."""


class RefusalError(Exception):
    """Its text follows the file's name in the error."""


class Topic(NamedTuple):
    name: str
    type: str
    """As ROS 2 spells it: sensor_msgs/msg/Imu."""
    is_ros1: bool = False


class Entry(NamedTuple):
    topic: Topic
    logged_ns: int
    """When the recorder got it."""
    data: bytes


Wanted = Callable[[Topic], bool]


@dataclass
class BagPass(Pass):
    bad_chunks: int = 0


class Span:
    """The next `left` bytes of a seekable stream. To ask for more raises `CutError`."""

    def __init__(self, stream: IO[bytes], left: int) -> None:
        self._stream = stream
        self.left = left

    @classmethod
    def of(cls, data: bytes) -> "Span":
        return cls(BytesIO(data), len(data))

    def take(self, size: int) -> bytes:
        self._spend(size)
        check_size(size)
        if len(data := self._stream.read(size)) < size:
            raise CutError
        return data

    def skip(self, size: int) -> None:
        self._spend(size)
        self._stream.seek(size, SEEK_CUR)

    def fields(self, layout: struct.Struct) -> tuple[Any, ...]:
        return layout.unpack(self.take(layout.size))

    def count(self) -> int:
        return int.from_bytes(self.take(_COUNT.size), "little")

    def _spend(self, size: int) -> None:
        if not 0 <= size <= self.left:
            raise CutError
        self.left -= size


class Storage(ABC):
    """One file. Its methods raise `OSError` and `RefusalError`."""

    magic: ClassVar[bytes]

    def __init__(self, path: Path, state: BagPass) -> None:
        self.path, self.state = path, state

    @abstractmethod
    def topics(self) -> set[Topic] | None:
        """By the file's index. None if it has none, and only reading all of it can tell."""

    @abstractmethod
    def entries(self, wanted: Wanted) -> Generator[Entry, None, None]:
        """In the order of their writing, as far as the file is sound."""


class RecordStorage(Storage):
    """A run of records and chunks of records, which is read from the front."""

    def entries(self, wanted: Wanted) -> Generator[Entry, None, None]:
        try:
            with self._span() as span:
                size = span.left
                for entry in self._entries(span, wanted):
                    self.state.progress = 1 - span.left / size
                    yield entry
        except CutError:
            self.state.is_cut = True

    @abstractmethod
    def _entries(self, span: Span, wanted: Wanted) -> Iterator[Entry]:
        """From the end of the magic. Raises `CutError` unless it comes to the end of the data."""

    @contextmanager
    def _span(self) -> Iterator[Span]:
        with self.path.open("rb") as file:
            span = Span(file, written_bytes(file))
            span.skip(len(self.magic))
            yield span

    def _chunk(self, span: Span, packed_size: int, compression: str, size: int) -> bytes:
        """What is left of it if it is cut, and nothing if it is damaged."""
        check_size(size)
        is_whole, packed = packed_size <= span.left, span.take(min(packed_size, span.left))
        try:
            content = unpack(compression, packed, size)
        except UNPACKING_ERRORS:
            content = b""
        if is_whole and len(content) < size:
            self.state.bad_chunks += 1
            return b""
        return content


def check_size(size: int) -> None:
    if size > MAX_RECORD_BYTES:
        raise RefusalError(
            f"has a record of {size} bytes, and the limit is {MAX_RECORD_BYTES >> 20} MiB: "
            "it is damaged, or needs recording with smaller chunks"
        )


def unpack(compression: str, packed: bytes, most_bytes: int) -> bytes:
    content: bytes
    match compression:
        case "":
            content = packed
        case "bz2":
            content = bz2.BZ2Decompressor().decompress(packed, most_bytes + 1)
        case "lz4":
            content = lz4.frame.LZ4FrameDecompressor().decompress(packed, most_bytes + 1)
        case "zstd":
            reader = zstandard.ZstdDecompressor().stream_reader(packed, read_across_frames=True)
            content = reader.read(most_bytes + 1)
        case _:
            raise RefusalError(f"is compressed with {compression[:20]!r}, which ROS does not use")
    if len(content) > most_bytes:
        raise RefusalError(f"has a record that unpacks to over {most_bytes} bytes: it is damaged")
    return content


def name_text(data: bytes) -> str:
    if len(data) > MAX_NAME_BYTES:
        raise RefusalError(f"has a name of over {MAX_NAME_BYTES} bytes: it is damaged")
    text = data.decode(errors="replace")  # It goes into errors, and so to terminals.
    return "".join(each if each.isprintable() else "\ufffd" for each in text)


def check_topic_count(count: int) -> None:
    if count > MAX_TOPICS:
        raise RefusalError(f"has over {MAX_TOPICS} topics: filter it down to those of the radar")

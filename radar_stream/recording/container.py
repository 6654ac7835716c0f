"""Reads MCAP from the front, so a file needs no summary and may end anywhere.

The library's readers want the index that a crash never wrote, and allocate whatever size a record
claims. So only its record types are used here.
"""

import struct
import zlib
from collections.abc import Iterator
from io import BytesIO
from pathlib import Path
from typing import BinaryIO

import lz4.frame
import zstandard
from mcap.data_stream import ReadDataStream
from mcap.exceptions import EndOfFile
from mcap.opcode import Opcode
from mcap.records import Channel, Chunk, Header, Message, Metadata
from mcap.writer import MCAP0_MAGIC

MAX_RECORD_BYTES = 32 << 20
"""Also once unpacked. The recorder's chunks are a few megabytes at most."""

Record = Header | Metadata | Channel | Message

_FRAMING = struct.Struct("<BQ")
_MALFORMED = (EndOfFile, struct.error, ValueError, OverflowError)


class _DamageError(Exception):
    """Nothing that follows can be found, as each record is placed by the one before."""


class McapFile:
    """Yields the records that hold data, in file order. Raises only `OSError`."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.read_bytes = 0
        """Up to the end of the last whole record."""
        self.finished = False
        """Whether the end of the data was reached, which a crash or a cut removes."""
        self.bad_chunks = 0

    def __iter__(self) -> Iterator[Record]:
        with self.path.open("rb") as file:
            if file.read(len(MCAP0_MAGIC)) != MCAP0_MAGIC:
                return
            try:
                for opcode, body in _frames(file):
                    if opcode == Opcode.DATA_END:
                        self.finished = True
                        return
                    yield from self._chunk(body) if opcode == Opcode.CHUNK else _parse(opcode, body)
                    self.read_bytes = file.tell()
            except _DamageError:
                return

    def _chunk(self, body: bytes) -> Iterator[Record]:
        try:
            content = _unpacked(Chunk.read(ReadDataStream(BytesIO(body))))
        except (*_MALFORMED, zstandard.ZstdError, RuntimeError):
            self.bad_chunks += 1
            return
        for opcode, inner in _frames(BytesIO(content)):
            yield from _parse(opcode, inner)


def _frames(stream: BinaryIO) -> Iterator[tuple[int, bytes]]:
    while framing := stream.read(_FRAMING.size):
        if len(framing) < _FRAMING.size:
            raise _DamageError
        opcode, size = _FRAMING.unpack(framing)
        # No record has the opcode 0: that is a tail of zeros, left by a loss of power.
        if not opcode or size > MAX_RECORD_BYTES or len(body := stream.read(size)) < size:
            raise _DamageError
        yield opcode, body


def _parse(opcode: int, body: bytes) -> Iterator[Record]:
    stream = ReadDataStream(BytesIO(body))
    try:
        match opcode:
            case Opcode.MESSAGE:
                yield Message.read(stream, len(body))
            case Opcode.CHANNEL:
                yield Channel.read(stream)
            case Opcode.METADATA:
                yield Metadata.read(stream)
            case Opcode.HEADER:
                yield Header.read(stream)
    except _MALFORMED as error:
        raise _DamageError from error


def _unpacked(chunk: Chunk) -> bytes:
    size = chunk.uncompressed_size
    if not 0 < size <= MAX_RECORD_BYTES:
        raise ValueError("the chunk is empty or too large")
    content: bytes
    match chunk.compression:
        case "zstd":
            content = zstandard.ZstdDecompressor().stream_reader(chunk.data).read(size)
        case "lz4":
            content = lz4.frame.LZ4FrameDecompressor().decompress(chunk.data, size)
        case _:
            content = chunk.data
    if len(content) != size or chunk.uncompressed_crc not in (0, zlib.crc32(content)):
        raise ValueError("the chunk is damaged")
    return content

"""Files as a crash leaves them: cut at any byte, or ending in zeros that were never written."""

import gzip
import io
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

GZIP_MAGIC = b"\x1f\x8b"

_MAX_ZERO_TAIL_BYTES = 64 << 20
_OWN_ZERO_BYTES = 12
"""A sound binary file may end in a few, such as the upper bytes of a count."""
_NUMBER = re.compile(r"[^\d.,]?(\d*)([.,]\d*)?([eE][+-]\d\d+)?")


@dataclass
class Pass:
    """How far the reading of one file has come, and what it has found."""

    progress: float = 0.0
    is_cut: bool = False
    """Something is missing from its end."""
    lacks_last_value: bool = False
    """Its last line has no end, and the number there was left out as it may be half-written."""


def written_bytes(file: IO[bytes]) -> int:
    """The size, less a tail of zeros, which would be read as data. Rewinds the file."""
    size = end = file.seek(0, io.SEEK_END)
    while end > max(size - _MAX_ZERO_TAIL_BYTES, 0):
        start = file.seek(max(end - (1 << 16), 0))
        end = start + len(file.read(end - start).rstrip(b"\0"))
        if end > start:
            break
    file.seek(0)
    return end if size - end > _OWN_ZERO_BYTES else size


@contextmanager
def open_text(path: Path, state: Pass) -> Iterator[IO[str]]:
    """UTF-8, gzipped or not, as far as it was written. Raises `OSError` and `zlib.error`."""
    with path.open("rb") as file:
        is_packed, size = file.read(len(GZIP_MAGIC)) == GZIP_MAGIC, written_bytes(file)

        def read_written(count: int) -> bytes:
            data = file.read(min(count, size - file.tell()))
            state.progress = file.tell() / max(size, 1)
            state.is_cut |= not data and size < path.stat().st_size
            return data

        raw = _Reads(read_written)
        if is_packed:
            raw = _Reads(_up_to_the_cut(gzip.GzipFile(fileobj=raw, mode="rb"), state))
        yield io.TextIOWrapper(io.BufferedReader(raw), "utf-8-sig", "replace")


def looks_whole(number: str, above: Sequence[str]) -> bool:
    """Whether a file's very last number has as many digits as any above it in its column."""
    extents = [extent for cell in above if (extent := _extent(cell))]
    if own := _extent(number):
        return own >= max(extents, default=own)
    return number.lower() == "nan" or not extents


def _extent(cell: str) -> tuple[int, int] | None:
    """The characters after the whole part or, if there are none, those in it."""
    match = _NUMBER.fullmatch(cell)
    if not match or not (match[1] or match[2]):
        return None
    rest = len(cell) - match.end(1)
    return rest, 0 if rest else len(match[1])


def _up_to_the_cut(packed: gzip.GzipFile, state: Pass) -> Callable[[int], bytes]:
    def read(count: int) -> bytes:
        try:
            return packed.read1(count)  # A plain `read` drops what it has gathered by then.
        except EOFError:
            state.is_cut = True
            return b""

    return read


class _Reads(io.RawIOBase):
    def __init__(self, read: Callable[[int], bytes]) -> None:
        self._read = read

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._read(len(buffer))
        buffer[: len(data)] = data
        return len(data)

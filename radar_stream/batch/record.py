"""The file in each capture's folder that says what its results were made from."""

import os
from collections.abc import Container, Iterator
from contextlib import suppress
from pathlib import Path

import msgspec

from radar_stream.batch.fingerprints import Fingerprints, label
from radar_stream.batch.report import Figures

RECORD = "batch.json"

_MAX_RECORD_BYTES = 64 << 20


class Record(msgspec.Struct, frozen=True, kw_only=True):
    capture: str
    program: str
    settings: str
    inputs: Fingerprints
    outputs: Fingerprints
    radars: tuple[Figures, ...]


def read_record(folder: Path) -> Record | None:
    with suppress(OSError, ValueError, RecursionError, msgspec.DecodeError):
        file = folder / RECORD
        if file.is_file() and file.stat().st_size <= _MAX_RECORD_BYTES:
            return msgspec.json.decode(file.read_bytes(), type=Record)
    return None


def encode_record(record: Record) -> bytes:
    return msgspec.json.format(msgspec.json.encode(record)) + b"\n"


def files_in(folder: Path, labels: Container[str] | None = None) -> dict[str, Path]:
    """By label. A record's labels are only looked up, so none can lead out of the folder."""
    found = ((label(file.relative_to(folder)), file) for file in _walk(folder))
    return {name: file for name, file in found if labels is None or name in labels}


def write_durably(file: Path, content: bytes = b"") -> None:
    """Appends, and waits for the disk, so that no power cut leaves a renamed file empty."""
    with file.open("ab") as opened:
        opened.write(content)
        opened.flush()
        os.fsync(opened.fileno())


def _walk(folder: Path) -> Iterator[Path]:
    for parent, _, names in os.walk(folder):
        yield from (Path(parent, name) for name in sorted(names))

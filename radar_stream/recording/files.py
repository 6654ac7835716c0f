"""A recording's folder: files named by a counter, each with one radar's setup at its front."""

import logging
import re
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import msgspec
from mcap.records import Header, Metadata

from radar_drivers.errors import InputError
from radar_stream.messages import plain_name
from radar_stream.recording.container import McapFile
from radar_stream.recording.schema import FORMAT_VERSION, PROFILE, Setup, checksum

log = logging.getLogger(__name__)

_NAME = re.compile(r"([0-9]{6,18})-.*\.mcap", re.IGNORECASE)


@dataclass(frozen=True)
class Part:
    path: Path
    setup: Setup
    size_bytes: int


def file_name(number: int, sensor: str) -> str:
    """The sensor's name is there for people. Readers go by the setup."""
    return f"{number:06}-{plain_name(sensor)}.mcap"


def numbered_files(folder: Path) -> list[tuple[int, Path]]:
    """Oldest first, whatever the clock said when they were written."""
    matches = ((_NAME.fullmatch(file.name), file) for file in folder.iterdir())
    return sorted((int(match[1]), file) for match, file in matches if match and file.is_file())


def read_setup(path: Path) -> Setup | None:
    """None if the file is not ours, or its setup is cut short or damaged."""
    match list(islice(McapFile(path), 2)):
        case [Header(profile=profile), Metadata(metadata=fields)] if profile == PROFILE:
            return _decode_setup(path, fields)
    return None


def find_parts(path: Path) -> list[Part]:
    """The files of a recording, given its folder or one of them. Empty if it is no recording."""
    try:
        files = [file for _, file in numbered_files(path)] if path.is_dir() else [path]
        setups = {file: read_setup(file) for file in files if file.is_file()}
        parts = [Part(file, setup, file.stat().st_size) for file, setup in setups.items() if setup]
    except OSError as error:
        raise InputError(f"cannot read {error.filename or path}: {error.strerror}") from error
    if parts and (unreadable := [file for file, setup in setups.items() if setup is None]):
        log.warning(
            "Leaving out %d files that do not begin as a recording does, such as %s.",
            len(unreadable),
            unreadable[0],
        )
    return parts


def _decode_setup(path: Path, fields: dict[str, str]) -> Setup | None:
    version = fields.get("format_version", "")
    text = fields.get("setup", "")
    if fields.get("crc32") != checksum(version, text):
        return None
    if version != str(FORMAT_VERSION):
        raise InputError(
            f"{path} has recording format {version[:20]!r}, and this release reads "
            f"{FORMAT_VERSION}: upgrade radar-stream"
        )
    try:
        return msgspec.json.decode(text, type=Setup)
    except (msgspec.DecodeError, RecursionError) as error:
        raise InputError(f"{path} has a damaged setup: {error}") from error

"""Finds the captures at and below some paths, and the files that each is read from."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from radar_drivers.awr1843.wire import MAGIC
from radar_drivers.errors import InputError
from radar_stream.captures.drive import RADAR_FILES, TRUTH_FILE, drive_inputs
from radar_stream.captures.fusion import SAMPLES_FILE, find_sensor_folders, fusion_inputs
from radar_stream.captures.ros.bag import (
    METADATA_FILE,
    SUFFIXES,
    bag_inputs,
    find_bag_files,
    looks_like_bag,
)
from radar_stream.captures.sniffing import kind_of
from radar_stream.captures.ti import HEAD_BYTES
from radar_stream.recording.files import find_parts, numbered_files
from radar_stream.settings import DeviceName
from radar_stream.table import has_columns

Kind = Literal["recording", "bag", "drive", "csv", "fusion", "ti"]

_KINDS: dict[str, Kind] = {"folder": "drive", "bag": "bag", "table": "csv"}
_POINT_COLUMNS = ("x", "y", "doppler")
_GZIP_RATIO = 3
_FRAME_BYTES: dict[Kind, int] = {"ti": 1000, "fusion": 12_000}
_USUAL_FRAME_BYTES = 3000


@dataclass(frozen=True)
class Source:
    """A path that is replayed as one. Its kind is a guess: a replay goes by the content."""

    path: Path
    kind: Kind

    @property
    def name(self) -> str:
        path = Path(os.path.normpath(self.path.absolute()))
        if path.name in (SAMPLES_FILE, *RADAR_FILES):
            path = path.parent
        if path.name.startswith("RadarIfx"):
            return f"{path.parent.name}-{path.name}"
        return path.name if _is_folder(path) else Path(path.name.removesuffix(".gz")).stem

    @property
    def identity(self) -> str:
        """The same by whatever way the capture is reached."""
        return Path(os.path.realpath(self.path)).as_uri()

    @property
    def truth(self) -> Path | None:
        file = self.path / TRUTH_FILE
        return file if self.kind == "drive" and file.is_file() else None

    def devices(self) -> set[DeviceName]:
        if self.kind == "recording":
            with suppress(InputError):
                return {part.setup.device for part in find_parts(self.path)}
            return {"awr1843", "bgt60tr13c"}
        return {"bgt60tr13c" if self.kind == "fusion" else "awr1843"}

    def files(self) -> list[Path]:
        """All that the results depend on, and nothing else that is kept beside it."""
        named = [*self._read_files(), *([self.truth] if self.truth else [])]
        return [file for file in named if file.is_file()]

    def effort(self) -> float:
        """Roughly its frames, from its size."""
        try:
            size = sum(
                file.stat().st_size * (_GZIP_RATIO if file.suffix == ".gz" else 1)
                for file in self.files()
            )
        except (OSError, InputError):
            size = 0
        return 1 + size / _FRAME_BYTES.get(self.kind, _USUAL_FRAME_BYTES)

    def _read_files(self) -> list[Path]:
        path = self.path
        match self.kind:
            case "drive":
                return drive_inputs(path)
            case "fusion":
                return fusion_inputs(path)
            case "recording" if path.is_dir():
                return [file for _, file in numbered_files(path)]
            case "bag":
                return bag_inputs(path)
        return [path]


def find_sources(paths: Iterable[Path]) -> list[Source]:
    """Each capture once. A path that gives none is kept, so that its replay says what is wrong."""
    found: dict[str, Source] = {}
    for path in paths:
        for source in list(_search(path)) or [Source(path, _given_kind(path))]:
            found.setdefault(source.identity, source)
    return list(found.values())


def _search(top: Path) -> Iterator[Source]:
    waiting, seen = [top], set[str]()
    while waiting:
        path = waiting.pop()
        if (real := os.path.realpath(path)) in seen:  # Links may lead in a circle.
            continue
        seen.add(real)
        try:
            if sources := _sources_at(path):
                yield from sources
            elif path.is_dir():
                waiting += sorted((p for p in path.iterdir() if p.name[0] != "."), reverse=True)
        except (OSError, InputError):
            if path.name != "lost+found":
                yield Source(path, "ti")  # It may be a capture, so it must show as a failure.


def _sources_at(path: Path) -> list[Source]:
    if sensors := find_sensor_folders(path):
        return [Source(each, "fusion") for each in (sensors if len(sensors) > 1 else [path])]
    kind = _folder_kind(path) if path.is_dir() else _file_kind(path)
    return [Source(path, kind)] if kind else []


def _folder_kind(path: Path) -> Kind | None:
    if _is_recording(path):
        return "recording"
    if any((path / name).exists() for name in RADAR_FILES):
        return "drive"
    return "bag" if _is_bag_folder(path) else None


def _file_kind(path: Path) -> Kind | None:
    """The suffix counts too, so that a damaged capture fails where it could be passed over."""
    suffix = path.suffix.lower()
    by_name: Kind | None = "bag" if suffix in SUFFIXES else "ti" if suffix == ".dat" else None
    if not path.is_file():
        return None if path.exists() else by_name
    with path.open("rb") as file:
        head = file.read(HEAD_BYTES)
    if looks_like_bag(head):  # So does any SQLite or Zstandard file.
        is_named_so = any(each.lower() in SUFFIXES for each in path.suffixes)
        return "recording" if _is_recording(path) else "bag" if is_named_so else None
    if MAGIC in head:
        return "ti"
    return "csv" if has_columns(path, _POINT_COLUMNS) else by_name


def _given_kind(path: Path) -> Kind:
    with suppress(OSError, InputError):
        return _KINDS.get(kind_of(path), "ti")
    return "ti"


def _is_folder(path: Path) -> bool:
    with suppress(OSError):
        return path.is_dir()
    return False


def _is_recording(path: Path) -> bool:
    try:
        return bool(find_parts(path))
    except InputError:
        return True


def _is_bag_folder(path: Path) -> bool:
    """Not one that merely holds bags. After a crash, only its parts' names tell a ROS 2 bag."""
    try:
        parts = find_bag_files(path)
    except InputError:
        return False
    is_ros_2 = bool(parts) and ".bag" not in parts[0].suffixes
    return is_ros_2 and (
        (path / METADATA_FILE).exists() or parts[0].name.startswith(f"{path.resolve().name}_0.")
    )

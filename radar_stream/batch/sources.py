"""Finds the captures at and below some paths, and the files that each is read from."""

import gzip
import os
import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from radar_drivers.awr1843.wire import MAGIC
from radar_drivers.errors import InputError
from radar_stream.batch.report import TABLE
from radar_stream.captures.fusion import SAMPLES_FILE, find_sensor_folders
from radar_stream.captures.ti import HEAD_BYTES
from radar_stream.recording.files import find_parts, numbered_files
from radar_stream.settings import DeviceName

Kind = Literal["recording", "bag", "drive", "csv", "fusion", "ti"]

_BAG_SUFFIXES = (".bag", ".db3", ".mcap")
_BAG_MAGICS = (b"#ROSBAG", b"\x89MCAP")
_BAG_INDEX = "metadata.yaml"
_BAG_FILES = ("*.db3*", "*.mcap*")
_RADAR_TABLES = ("radar.csv", "radar.csv.gz")
_BESIDE_A_TABLE = ("imu.csv", "imu.csv.gz", "rig.toml")
_BESIDE_SAMPLES = ("config.json", "radar_timestamp.csv")
_TRUTH = "truth.tum"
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
        if path.name == SAMPLES_FILE or path.name in _RADAR_TABLES:
            path = path.parent
        if path.name.startswith("RadarIfx"):
            return f"{path.parent.name}-{path.name}"
        return path.name if os.path.isdir(path) else Path(path.name.removesuffix(".gz")).stem  # noqa: PTH112

    @property
    def identity(self) -> str:
        """The same by whatever way the capture is reached."""
        return Path(os.path.realpath(self.path)).as_uri()

    @property
    def truth(self) -> Path | None:
        folder = self.path.parent if self.path.name in _RADAR_TABLES else self.path
        return folder / _TRUTH if (folder / _TRUTH).is_file() else None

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
        except OSError:
            size = 0
        return 1 + size / _FRAME_BYTES.get(self.kind, _USUAL_FRAME_BYTES)

    def _read_files(self) -> list[Path]:
        path = self.path
        match self.kind:
            case "drive":
                return [path / name for name in (*_RADAR_TABLES, *_BESIDE_A_TABLE)]
            case "csv":
                return [path, *(path.parent / name for name in _BESIDE_A_TABLE)]
            case "fusion":
                names = (SAMPLES_FILE, *_BESIDE_SAMPLES)
                return [folder / name for folder in find_sensor_folders(path) for name in names]
            case "recording" if path.is_dir():
                return [file for _, file in numbered_files(path)]
            case "bag" if path.is_dir():
                return [path / _BAG_INDEX, *_bag_files(path)]
        return [path]


def find_sources(paths: Iterable[Path]) -> list[Source]:
    """Each capture once. A path that gives none is kept, so that its replay says what is wrong."""
    found: dict[str, Source] = {}
    for path in paths:
        fallback = Source(path, "drive" if os.path.isdir(path) else "ti")  # noqa: PTH112
        for source in list(_search(path)) or [fallback]:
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
        except OSError:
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
    if (path / _BAG_INDEX).is_file() and _bag_files(path):
        return "bag"
    return "drive" if any((path / name).exists() for name in _RADAR_TABLES) else None


def _file_kind(path: Path) -> Kind | None:
    """The suffix counts too, so that a damaged capture fails where it could be passed over."""
    name = path.name.lower()
    if not path.is_file():
        is_dangling = not path.exists()
        return "ti" if is_dangling and name.endswith((".dat", *_BAG_SUFFIXES)) else None
    with path.open("rb") as file:
        head = file.read(HEAD_BYTES)
    if head.startswith(_BAG_MAGICS):
        return "recording" if _is_recording(path) else "bag"
    if MAGIC in head:
        return "ti"
    if name.endswith((".csv", ".csv.gz")) and name != TABLE:
        return "csv" if _names_doppler(path, head) else None
    return "bag" if name.endswith(_BAG_SUFFIXES) else "ti" if name.endswith(".dat") else None


def _is_recording(path: Path) -> bool:
    try:
        return bool(find_parts(path))
    except InputError:
        return True


def _bag_files(folder: Path) -> list[Path]:
    return sorted(file for pattern in _BAG_FILES for file in folder.glob(pattern))


def _names_doppler(table: Path, head: bytes) -> bool:
    if table.suffix == ".gz":
        try:
            with gzip.open(table) as file:
                head = file.read(HEAD_BYTES)
        except (OSError, EOFError, zlib.error):
            return True
    return b"doppler" in head.lower()

"""A bag's files as one run of messages. metadata.yaml is not needed, as a crash leaves none."""

import os
import re
from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import zstandard

from radar_drivers.errors import InputError
from radar_stream.captures.ros.mcap_file import McapBagFile
from radar_stream.captures.ros.ros1 import Ros1File
from radar_stream.captures.ros.sqlite_file import SqliteFile, log_of
from radar_stream.captures.ros.storage import BagPass, Entry, RefusalError, Storage, Topic, Wanted

SUFFIXES = (".bag", ".db3", ".mcap")
METADATA_FILE = "metadata.yaml"
MAX_PACKING_RATIO = 1000
"""Of a file that is compressed whole, beyond its first 64 MiB."""

_STORAGES: tuple[type[Storage], ...] = (Ros1File, McapBagFile, SqliteFile)
_HEAD_BYTES = 16
_NAME = re.compile(r"([^.].*?)(?:_(\d{1,9}))?(\.bag|\.db3|\.mcap)(\.zstd|\.active)?", re.IGNORECASE)
_ROS1_DATE = re.compile(r"\d{4}(-\d\d){5}$")
"""`rosbag record --split` dates each part anew."""
_MAX_METADATA_BYTES = 4 << 20
_LISTED = re.compile(r"""^ *- ["']?(?:.*/)?([^/\n]+?)(?:\.zstd)?["']?\r?$""", re.MULTILINE)
"""The file's name in an item of a YAML list. Early releases put the folder's in front."""


class _Name(NamedTuple):
    number: int
    stem: str
    suffix: str


def looks_like_bag(head: bytes) -> bool:
    return head.startswith((b"#ROSBAG", zstandard.FRAME_HEADER, *(s.magic for s in _STORAGES)))


def find_bag_files(folder: Path) -> list[Path]:
    """The parts of the bag in a folder, in order. Empty if it holds none."""
    found: dict[_Name, Path] = {}
    for file in sorted(folder.iterdir()):
        if (match := _NAME.fullmatch(file.name)) and file.is_file():
            # Playing a compressed bag leaves each file's unpacked twin beside it.
            found.setdefault(_Name(int(match[2] or -1), match[1], match[3]), file)
    names = sorted(found)
    if listed := _listed(folder, {name: found[name] for name in names}):
        return listed
    if len(names) > 1 and not _is_split(names):
        raise InputError(f"{folder} holds several bags: give one, such as {found[names[0]]}")
    return [found[name] for name in names]


def bag_inputs(path: Path) -> list[Path]:
    """The files that a bag's messages may come from."""
    parts = find_bag_files(path) if path.is_dir() else [path]
    return [*parts, *map(log_of, parts)]


def _listed(folder: Path, found: Mapping[_Name, Path]) -> list[Path]:
    """Those that the metadata names, as people keep other bags in a bag's folder."""
    with suppress(OSError), (folder / METADATA_FILE).open("rb") as metadata:
        text = os.fsdecode(metadata.read(_MAX_METADATA_BYTES))
        paths = set(_LISTED.findall(text))
        return [file for file in found.values() if file.name.removesuffix(".zstd") in paths]
    return []


def _is_split(names: Sequence[_Name]) -> bool:
    """run_1.bag and run_2.bag are two bags, as a recorder counts its parts from 0."""
    kinds = {(_ROS1_DATE.sub("", name.stem), name.suffix) for name in names}
    return len(kinds) == 1 and [name.number for name in names] == list(range(len(names)))


class BagReader:
    """One pass over a bag. Raises only `InputError`."""

    def __init__(self, files: Sequence[Path]) -> None:
        self.passes = {file: BagPass() for file in files}
        self._done_bytes = self._file_bytes = 0
        self._current = BagPass()
        self._total_bytes = 1

    @property
    def progress(self) -> float:
        return (self._done_bytes + self._file_bytes * self._current.progress) / self._total_bytes

    def topics(self) -> set[Topic] | None:
        """None if a file has no index."""
        found = set[Topic]()
        for file in self.passes:
            try:
                with _storage(file, BagPass()) as storage:
                    topics = storage.topics()
            except InputError:  # It is for `entries` to say whether that ends the reading.
                return None
            if topics is None:
                return None
            found |= topics
        return found

    def entries(self, wanted: Wanted) -> Generator[Entry, None, None]:
        sizes = {file: file.stat().st_size for file in self.passes if file.exists()}
        self._total_bytes = max(sum(sizes.values()), 1)
        for file, state in self.passes.items():
            self._done_bytes += self._file_bytes
            self._current, self._file_bytes = state, sizes.get(file, 0)
            try:
                with _storage(file, state) as storage, closing(storage.entries(wanted)) as entries:
                    yield from entries
            except InputError:
                # A crash just after a split leaves a last part that holds nothing yet.
                if not self._done_bytes or self._file_bytes > 4096:
                    raise
                state.is_cut = True


@contextmanager
def _storage(file: Path, state: BagPass) -> Iterator[Storage]:
    try:
        with ExitStack() as stack:
            path = file
            if _head(file).startswith(zstandard.FRAME_HEADER):
                path = Path(stack.enter_context(TemporaryDirectory(prefix="radar-stream-")), "bag")
                _unpack_file(file, path)
            yield _storage_of(_head(path))(path, state)
    except RefusalError as error:
        raise InputError(f"{file} {error}") from error
    except (OSError, zstandard.ZstdError) as error:
        reason = getattr(error, "strerror", None) or error
        raise InputError(f"cannot read {file}: {reason}") from error


def _head(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(_HEAD_BYTES)


def _storage_of(head: bytes) -> type[Storage]:
    for storage in _STORAGES:
        if head.startswith(storage.magic):
            return storage
    if not head:
        raise RefusalError("is empty")
    if any(storage.magic.startswith(head) for storage in _STORAGES):
        raise RefusalError("is cut short, and holds no message")
    if head.startswith(b"#ROSBAG"):
        raise RefusalError("has a bag format before 2.0: run `rosbag fix` on it")
    raise RefusalError("is not a ROS bag or a recording, whatever its name says")


def _unpack_file(file: Path, out: Path) -> None:
    with file.open("rb") as packed, out.open("wb") as plain:
        reader = zstandard.ZstdDecompressor().stream_reader(packed, 4096, read_across_frames=True)
        while data := reader.read(1 << 20):
            if not plain.tell():
                _storage_of(data[:_HEAD_BYTES])
            plain.write(data)
            if plain.tell() > (64 << 20) + MAX_PACKING_RATIO * packed.tell():
                raise RefusalError(
                    f"unpacks to over {MAX_PACKING_RATIO} times its size: "
                    "if it is sound, unpack it with `zstd -d`"
                )

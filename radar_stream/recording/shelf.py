"""The folder that is recorded into: new files, room on its disk, and what `--keep` deletes."""

import os
import shutil
import sys
import tempfile
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from radar_drivers.errors import InputError, RadarError
from radar_drivers.locks import locked
from radar_stream.recording.files import file_name, numbered_files, read_setup
from radar_stream.recording.schema import Setup
from radar_stream.recording.writer import PartWriter
from radar_stream.settings import RecordSettings, size_bytes

_RESERVE_BYTES = 500_000_000
_RESERVE_SHARE = 0.05
_RESUME_MARGIN = 1.2
_FILES_KEPT_PER_RADAR = 8
_PROBE_BYTES = 8192


@contextmanager
def claimed(folder: Path, settings: RecordSettings) -> Iterator[None]:
    """Services may share a folder, unless one of them deletes from it."""
    with ExitStack() as stack:
        try:
            folder.mkdir(parents=True, exist_ok=True)
            stack.enter_context(locked(folder, shared=settings.keep is None))
            if shutil.disk_usage(folder).free:  # A full disk only means a pause.
                tempfile.TemporaryFile(dir=folder).close()
        except BlockingIOError as error:
            raise RadarError(
                f"another service records to {folder}, and --keep needs a folder of its own"
            ) from error
        except OSError as error:
            raise InputError(f"cannot record to {folder}: {error.strerror}") from error
        yield


class Shelf:
    """Raises only `OSError`."""

    def __init__(self, folder: Path, settings: RecordSettings, radars: int) -> None:
        self.split_bytes = size_bytes(settings.split_size)
        self._folder = folder
        self._reserve_bytes = size_bytes(settings.reserve) if settings.reserve else None
        self._keep_bytes = size_bytes(settings.keep) if settings.keep else None
        self._number = 0
        self._closed = deque[tuple[Path, int]]()
        self._closed_bytes = 0
        if self._keep_bytes:
            # Only whole files are deleted, so each must be a small share of what is kept.
            share_bytes = self._keep_bytes // (_FILES_KEPT_PER_RADAR * radars)
            self.split_bytes = min(self.split_bytes, share_bytes)
        self._has_looked = False
        self._syncer = ThreadPoolExecutor(1, "sync")
        self._syncing: Future[None] | None = None

    def lack_of_room(self, *, is_paused: bool) -> str | None:
        self._folder.mkdir(parents=True, exist_ok=True)
        total_bytes, _, free_bytes = shutil.disk_usage(self._folder)
        reserve_bytes = self._reserve_bytes or min(_RESERVE_BYTES, total_bytes * _RESERVE_SHARE)
        if free_bytes >= reserve_bytes * (_RESUME_MARGIN if is_paused else 1):
            if is_paused:  # A quota or a failing disk shows only on writing.
                with tempfile.TemporaryFile(dir=self._folder) as probe:
                    probe.write(bytes(_PROBE_BYTES))
            return None
        needed_mb = reserve_bytes * _RESUME_MARGIN / 1e6
        advice = ", or a lower --keep" if self._keep_bytes else ""
        return (
            f"the disk of {self._folder} is nearly full: it needs {needed_mb:.4g} MB free{advice}"
        )

    def new_part(self, setup: Setup) -> PartWriter:
        self._look()
        while True:
            self._number += 1
            with suppress(FileExistsError):  # Another service records here too.
                part = PartWriter(self._folder / file_name(self._number, setup.sensor), setup)
                self._syncer.submit(_sync_folder, self._folder)
                return part

    def put_away(self, part: PartWriter) -> None:
        """Close a file, whole or not."""
        with suppress(OSError, ValueError):
            self._syncer.submit(_sync, [part.descriptor()])
        part.close()
        with suppress(OSError):
            if part.path.stat().st_size:
                self._count(part.path)
            else:
                part.path.unlink()

    def sync(self, parts: list[PartWriter]) -> None:
        """In the background, as a slow card can take seconds. A failure shows at the next call."""
        if self._syncing is None or self._syncing.done():
            earlier, self._syncing = self._syncing, None
            if earlier:
                earlier.result()
            self._syncing = self._syncer.submit(_sync, [part.descriptor() for part in parts])

    def prune(self, open_bytes: int) -> None:
        if self._keep_bytes is None:
            return
        self._look()
        while self._closed and self._closed_bytes + open_bytes > self._keep_bytes:
            path, size = self._closed.popleft()
            self._closed_bytes -= size
            path.unlink(missing_ok=True)

    def close(self) -> None:
        self._syncer.shutdown()

    def _look(self) -> None:
        """Once, for what earlier runs have left."""
        if self._has_looked:
            return
        files = numbered_files(self._folder)
        self._number = files[-1][0] if files else 0
        for _, path in files if self._keep_bytes else ():
            with suppress(InputError, OSError):  # What cannot be read as ours is never deleted.
                if read_setup(path):
                    self._count(path)
        self._has_looked = True

    def _count(self, path: Path) -> None:
        if self._keep_bytes:
            self._closed.append((path, size := path.stat().st_size))
            self._closed_bytes += size


def _sync(descriptors: list[int]) -> None:
    try:
        for descriptor in descriptors:
            os.fsync(descriptor)
    finally:
        for descriptor in descriptors:
            os.close(descriptor)


def _sync_folder(folder: Path) -> None:
    """Or a loss of power could take a new file's name with it."""
    if sys.platform != "win32":
        _sync([os.open(folder, os.O_RDONLY)])

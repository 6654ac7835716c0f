"""The folder that a batch writes: a folder for each capture, the table, and a hidden workplace.

Only the batch that holds the lock changes what is visible, and only by renaming. Results that are
replaced go aside first, and whatever else their folder held is then moved to the new one. The next
batch finishes that move if this one is killed during it.
"""

import hashlib
import os
import re
import shutil
import sys
import unicodedata
import uuid
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from itertools import chain, count
from pathlib import Path

from radar_drivers.errors import InputError
from radar_stream.batch.record import RECORD, Record, files_in, read_record, write_durably
from radar_stream.batch.report import TABLE, refuse_foreign_table
from radar_stream.batch.sources import Source

WORKPLACE = ".radar-stream-batch"

_MAX_NAME_CHARS = 56  # At four bytes each, and with a suffix, within any file system's limit.


class Store:
    def __init__(self, out: Path) -> None:
        self.out = out = out.absolute()
        self.table = out / TABLE
        self.drafts = out / WORKPLACE / "drafts"
        self.progress = self.drafts / "progress"
        self.aside = out / WORKPLACE / "aside"

    def folders(self, sources: Sequence[Source]) -> list[tuple[Path, Record | None]]:
        """A capture keeps the folder that it has. A new one gets its name, if nothing else may."""
        owned: dict[str, tuple[Path, Record | None]] = {}
        taken = {TABLE}
        for entry in sorted(self.out.iterdir()):
            if not _is_empty_folder(entry):
                taken.add(_folded(entry.name))
            if not entry.is_symlink() and (record := read_record(entry)):
                owned.setdefault(record.capture, (entry, record))
        uses = Counter(_folded(_plain(source.name)) for source in sources)
        for source in sources:
            if source.identity not in owned:
                names = _names(source, is_unique=uses[_folded(_plain(source.name))] == 1)
                name = next(name for name in names if _folded(name) not in taken)
                taken.add(_folded(name))
                owned[source.identity] = self.out / name, None
        return [owned[source.identity] for source in sources]

    def publish(self, draft: Path, folder: Path) -> None:
        if not folder.exists():
            draft.rename(folder)
            return
        for file in files_in(folder, files_in(draft).keys() - _own_labels(folder)).values():
            raise InputError(f"{file} is not from an earlier batch: move it")
        old = folder.rename(self.aside / folder.name)
        try:
            draft.rename(folder)
        finally:
            self._put_back(old)

    def write(self, file: Path, content: bytes) -> None:
        draft = self.drafts / uuid.uuid4().hex
        write_durably(draft, content)
        draft.replace(file)

    def prepare(self) -> None:
        """Assumes that the last batch was killed."""
        refuse_foreign_table(self.table)
        self.aside.mkdir(exist_ok=True)
        for old in list(self.aside.iterdir()):
            self._put_back(old)
        self.discard_drafts()
        self.progress.mkdir(parents=True, exist_ok=True)

    def discard_drafts(self) -> None:
        shutil.rmtree(self.drafts, ignore_errors=True)

    def _put_back(self, old: Path) -> None:
        folder = self.out / old.name
        if not folder.exists():
            old.rename(folder)
            return
        for file in files_in(old, _own_labels(old) - {RECORD}).values():
            file.unlink()
            if file.parent != old and _is_empty_folder(file.parent):
                file.parent.rmdir()
        if read_record(old):
            (old / RECORD).unlink()
        _merge(old, folder)


@contextmanager
def open_store(out: Path) -> Iterator[Store]:
    store = Store(out)
    with ExitStack() as stack:
        try:
            (out / WORKPLACE).mkdir(parents=True, exist_ok=True)
            lock = stack.enter_context((out / WORKPLACE / "lock").open("ab"))
            if _is_locked_by_another(lock.fileno()):
                raise InputError(
                    f"another batch is writing to {out}: wait, or choose another --out"
                )
            store.prepare()
        except OSError as error:
            raise InputError(f"cannot write to {out}: {error.strerror}") from error
        stack.callback(store.discard_drafts)
        yield store


def _is_locked_by_another(descriptor: int) -> bool:
    """Takes the lock otherwise. Some network file systems have none, and must do without."""
    try:
        if sys.platform == "win32":
            import msvcrt

            msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)
        else:
            import fcntl

            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError | PermissionError)
    return False


def _own_labels(folder: Path) -> set[str]:
    record = read_record(folder)
    return {RECORD, *record.outputs} if record else set()


def _merge(old: Path, new: Path) -> None:
    for entry in list(old.iterdir()):
        if not os.path.lexists(new / entry.name):
            entry.rename(new / entry.name)
        elif entry.is_dir() and not entry.is_symlink() and (new / entry.name).is_dir():
            _merge(entry, new / entry.name)
        else:
            entry.rename(new / f"{entry.name}-{uuid.uuid4().hex[:8]}")
    old.rmdir()


def _is_empty_folder(path: Path) -> bool:
    with suppress(OSError):
        return not path.is_symlink() and not any(path.iterdir())
    return False


def _names(source: Source, *, is_unique: bool) -> Iterator[str]:
    plain = _plain(source.name)
    marked = f"{plain}-{hashlib.sha256(source.identity.encode()).hexdigest()[:8]}"
    return chain([plain] * is_unique, [marked], (f"{marked}-{number}" for number in count(2)))


def _plain(name: str) -> str:
    """Neither hidden, nor an option or anything else to a shell."""
    name = unicodedata.normalize("NFC", name)[:_MAX_NAME_CHARS]
    return re.sub(r"[^\w.-]|^[.-]|\.$", "_", name) or "capture"


def _folded(name: str) -> str:
    """Some file systems take these for the same name."""
    return unicodedata.normalize("NFC", name).casefold()

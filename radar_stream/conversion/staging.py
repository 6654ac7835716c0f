"""A new file or folder that appears whole or not at all, and never in place of another."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from radar_drivers.errors import InputError, RadarError


@contextmanager
def staged(out: Path, *, is_folder: bool) -> Iterator[Path]:
    """Yields a path with the same name and on the same disk, for the caller to create."""
    try:
        _refuse_if_taken(out, is_folder=is_folder)
        nearest = next(folder for folder in out.absolute().parents if folder.exists())
        staging = TemporaryDirectory(prefix=".radar-stream-", dir=nearest)
    except OSError as error:
        raise InputError(f"cannot write to {out}: {error.strerror}") from error
    with staging as folder:
        try:
            yield (made := Path(folder, out.name))
            _sync(made)
            _move(made, out)
        except OSError as error:
            raise RadarError(f"cannot write to {out}: {error.strerror or error}") from error


def _refuse_if_taken(out: Path, *, is_folder: bool) -> None:
    """An empty folder holds nothing to lose, unless someone works in it."""
    is_spare = is_folder and out.is_dir() and not out.is_symlink() and not any(out.iterdir())
    if out.name in ("", "..") or (os.path.lexists(out) and (not is_spare or out.samefile("."))):
        raise InputError(f"{out} exists, and is never overwritten: choose a new name")


def _sync(made: Path) -> None:
    for file in (made, *made.rglob("*")):
        if file.is_file():
            with file.open("r+b") as opened:
                os.fsync(opened.fileno())


def _move(made: Path, out: Path) -> None:
    """Each step fails if something has taken the name meanwhile."""
    _refuse_if_taken(out, is_folder=made.is_dir())
    out.parent.mkdir(parents=True, exist_ok=True)
    if made.is_file():
        out.touch(exist_ok=False)
        made.replace(out)
        return
    if out.is_dir():
        out.rmdir()
    made.rename(out)

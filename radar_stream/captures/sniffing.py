"""What a path holds. Files are told apart by content, as names often lie."""

from pathlib import Path
from typing import Literal

from radar_drivers.bgt60tr13c.forms import looks_like_profile
from radar_drivers.errors import InputError
from radar_stream.captures.drive import RADAR_COLUMNS
from radar_stream.captures.ros.bag import SUFFIXES, looks_like_bag
from radar_stream.captures.ti import HEAD_BYTES, looks_like_ti_capture
from radar_stream.table import has_columns
from radar_stream.unfinished import GZIP_MAGIC

Kind = Literal["folder", "bag", "ti-capture", "table", "array", "awr1843", "bgt60tr13c"]
"""A device's name stands for its profile. Any other text passes for a TI one."""

_BY_SUFFIX: dict[str, Kind] = {
    ".csv": "table",
    ".tsv": "table",
    ".json": "bgt60tr13c",
    ".cfg": "awr1843",
    **dict.fromkeys(SUFFIXES, "bag"),
}


def kind_of(path: Path) -> Kind:
    if path.is_dir():
        return "folder"
    head = _head(path)
    if looks_like_bag(head):
        return "bag"
    if head.startswith(b"\x93NUMPY"):
        return "array"
    if head.startswith(GZIP_MAGIC + b"\x08"):
        return "table"
    if looks_like_ti_capture(head):
        return "ti-capture"
    if looks_like_profile(head):
        return "bgt60tr13c"
    if b"profileCfg" in head:
        return "awr1843"
    return "table" if has_columns(path, RADAR_COLUMNS[2:4]) else _by_name(path, head)


def _by_name(path: Path, head: bytes) -> Kind:
    """Nothing can read it, so its name says whose error is of most help."""
    for suffix in reversed(path.suffixes):
        if named := _BY_SUFFIX.get(suffix.lower()):
            return named
    return "awr1843" if head and b"\0" not in head else "ti-capture"


def _head(path: Path) -> bytes:
    if path.exists() and not path.is_file():
        raise InputError(f"{path} is not an ordinary file: a live port is for `radar-stream run`")
    try:
        with path.open("rb") as file:
            return file.read(HEAD_BYTES)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error

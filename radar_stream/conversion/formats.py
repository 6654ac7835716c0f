"""The formats' names. Imports nothing heavy."""

from pathlib import Path
from typing import Literal, get_args

from radar_drivers.errors import InputError

Format = Literal["drive", "fusion", "ros2", "ros2-sqlite", "tum", "kitti", "csv", "dat"]

_BY_SUFFIX: dict[str, Format] = {
    ".mcap": "ros2",
    ".db3": "ros2-sqlite",
    ".tum": "tum",
    ".kitti": "kitti",
    ".csv": "csv",
    ".dat": "dat",
}
_FOLDERS = ("drive", "fusion", "ros2", "ros2-sqlite")
_NEVER_WRITTEN = (".bag", ".gz")


def choose_format(out: Path, asked: Format | None) -> Format:
    suffix = out.suffix.lower()
    named = _BY_SUFFIX.get(suffix)
    if suffix in _NEVER_WRITTEN:
        raise InputError(f"no {suffix} file is written: choose another name than {out}")
    if asked and named and asked != named:
        raise InputError(f"{out} names the format {named}: leave out --to {asked}, or rename it")
    if chosen := asked or named:
        return chosen
    raise InputError(f"say what {out} is to be: --to {', '.join(get_args(Format))}")


def makes_folder(out: Path, kind: Format) -> bool:
    """A bag is a lone file if it is named as one."""
    return kind in _FOLDERS and out.suffix.lower() not in _BY_SUFFIX

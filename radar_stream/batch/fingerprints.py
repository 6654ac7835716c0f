"""What files hold, without reading them again where they cannot have changed.

A hash is reused while its file has the same size, inode, and times of modification and change. No
program can set the last of these back. But a file that was written just before it was hashed may be
written again within the same tick of the clock, so its hash is not reused.
"""

import hashlib
import os
import sys
import time
from collections.abc import Mapping
from functools import cache
from importlib.metadata import version
from pathlib import Path
from urllib.parse import quote

import msgspec

import radar_drivers
import radar_stream
from radar_stream.results import PROGRAM
from radar_stream.stages import file_sha256

SETTLING_NS = 2_000_000_000
"""The coarsest tick of any file system, which is FAT's."""

Stamp = tuple[int, int, int, int]


class Fingerprint(msgspec.Struct, frozen=True):
    sha256: str
    stamp: Stamp | None


Fingerprints = dict[str, Fingerprint]


def label(file: Path) -> str:
    """A relative path as text that JSON can hold, whatever bytes it has."""
    return quote(os.fsencode(file.as_posix()))


def are_untouched(files: Mapping[str, Path], known: Fingerprints) -> bool:
    return files.keys() == known.keys() and all(
        _stamp(file) == known[name].stamp for name, file in files.items()
    )


def fingerprints(
    files: Mapping[str, Path], known: Fingerprints, settling_ns: int = SETTLING_NS
) -> Fingerprints:
    return {name: _fingerprint(file, known.get(name), settling_ns) for name, file in files.items()}


def hashes(found: Fingerprints) -> dict[str, str]:
    return {name: each.sha256 for name, each in found.items()}


@cache
def program() -> str:
    """The release, with a hash of its code and shipped models, which change between releases."""
    digest = hashlib.sha256()
    for package in (radar_drivers, radar_stream):
        root = Path(package.__path__[0])
        for file in sorted(root.rglob("*")):
            if file.suffix in (".py", ".onnx", ".cfg") and file.is_file():
                digest.update(f"{label(file.relative_to(root))} {file_sha256(file)}\n".encode())
    return f"{version(PROGRAM)}+{digest.hexdigest()[:16]}"


def _fingerprint(file: Path, known: Fingerprint | None, settling_ns: int) -> Fingerprint:
    stamp = _stamp(file)  # Taken first, so that a write during the reading shows next time.
    if known and known.stamp == stamp:
        return known
    changed_ns = stamp[2 if sys.platform == "win32" else 3]  # Windows has no time of change.
    is_settled = not settling_ns or time.time_ns() - changed_ns >= settling_ns
    return Fingerprint(file_sha256(file), stamp if is_settled else None)


def _stamp(file: Path) -> Stamp:
    status = file.stat()
    return status.st_size, status.st_ino, status.st_mtime_ns, status.st_ctime_ns

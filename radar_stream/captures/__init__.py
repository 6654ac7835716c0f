"""One way in to every kind of capture. Files are told apart by content, as names often lie."""

from collections.abc import Iterator
from pathlib import Path
from typing import Protocol

from radar_drivers.awr1843 import load_profile
from radar_drivers.errors import InputError
from radar_stream.captures.drive import DriveFolder
from radar_stream.captures.ti import HEAD_BYTES, TiCapture, looks_like_ti_capture
from radar_stream.readings import Frame, ImuBatch, Losses
from radar_stream.rig import Rig, load_rig


class Capture(Protocol):
    """Read anew, in flat memory, each time that it is iterated. Raises only `InputError`."""

    @property
    def rig(self) -> Rig | None: ...

    @property
    def losses(self) -> Losses:
        """What the latest pass has found missing so far."""

    def __iter__(self) -> Iterator[Frame | ImuBatch]:
        """At least one frame, with times on the capture's own clock."""

    def describe(self) -> dict[str, object]: ...


def open_capture(path: Path, profile: Path | None = None) -> Capture:
    """Open a drive folder, or a TI capture with the profile that it was recorded with."""
    if not path.is_dir():
        return _TiFrames(open_ti_capture(path, profile))
    _refuse_profile(path, profile)
    return DriveFolder(path)


def open_ti_capture(path: Path, profile: Path | None = None) -> TiCapture:
    if path.is_dir() or _is_text(path):
        raise InputError(f"{path} is not a TI capture: give a record of the radar's data port")
    return TiCapture(path, load_profile(profile) if profile else None)


def describe(path: Path, profile: Path | None = None) -> dict[str, object]:
    """The facts about a capture or a radar profile."""
    if path.is_dir() or not _is_text(path):
        return open_capture(path, profile).describe()
    _refuse_profile(path, profile)
    return load_profile(path).describe()


def choose_rig(file: Path | None, capture: Capture | None = None) -> Rig:
    """The rig that the user named, else the capture's own, else a body that is the radar."""
    return load_rig(file) if file else (capture.rig if capture else None) or Rig()


def _is_text(path: Path) -> bool:
    if path.exists() and not path.is_file():
        raise InputError(f"{path} is not an ordinary file: a live port is for `radar-stream run`")
    try:
        with path.open("rb") as file:
            head = file.read(HEAD_BYTES)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    if looks_like_ti_capture(head):
        return False
    if ".csv" in path.suffixes:
        raise InputError(f"{path} is only a table: give a drive folder that holds it as radar.csv")
    return bool(head) and b"\0" not in head


def _refuse_profile(path: Path, profile: Path | None) -> None:
    if profile is not None:
        raise InputError(f"--profile goes with a TI capture, and {path} is not one: leave it out")


class _TiFrames:
    """Numbers a TI capture's clouds as a live run would."""

    rig = None

    def __init__(self, capture: TiCapture) -> None:
        self._capture = capture

    @property
    def losses(self) -> Losses:
        return Losses.of_board(self._capture.counters)

    def __iter__(self) -> Iterator[Frame]:
        return (Frame.recorded(index, cloud) for index, cloud in enumerate(self._capture))

    def describe(self) -> dict[str, object]:
        return self._capture.describe()

"""One way in to every kind of capture. Files are told apart by content, as names often lie."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from radar_drivers import awr1843, bgt60tr13c
from radar_drivers.bgt60tr13c.forms import looks_like_profile
from radar_drivers.errors import InputError
from radar_drivers.frames import Chirps
from radar_stream.captures.capture import Capture
from radar_stream.captures.drive import DriveFolder
from radar_stream.captures.fusion import FusionCapture, find_sensor_folders
from radar_stream.captures.ti import HEAD_BYTES, TiCapture, looks_like_ti_capture
from radar_stream.readings import AdcFrame, AnyFrame, Frame, ImuBatch, Losses, Sensor
from radar_stream.rig import Rig, load_rig
from radar_stream.settings import CaptureSettings, DeviceName

__all__ = ["Capture", "describe", "open_capture", "open_captures", "open_ti_capture"]

_AS_IT_IS = CaptureSettings()


def open_captures(path: Path, settings: CaptureSettings = _AS_IT_IS) -> Sequence[Capture]:
    """Each radar at a path, or the one that the settings name. There is at least one."""
    found = _open_all(path, settings)
    chosen = [capture for capture in found if settings.radar in (None, capture.name)]
    if not chosen:
        raise InputError(f"{path} has no radar {settings.radar!r}: it holds {_names(found)}")
    return chosen


def open_capture(path: Path, settings: CaptureSettings = _AS_IT_IS) -> Capture:
    """The only radar at a path, or the one that the settings name."""
    first, *others = found = open_captures(path, settings)
    if others:
        raise InputError(f"{path} holds several radars: choose one of {_names(found)} with --radar")
    return first


def _names(captures: Sequence[Capture]) -> str:
    return ", ".join(capture.name for capture in captures)


def _open_all(path: Path, settings: CaptureSettings) -> Sequence[Capture]:
    from radar_stream.recording.files import find_parts
    from radar_stream.recording.reader import open_recording

    if parts := find_parts(path):
        _refuse_profile(path, settings.profile)
        return open_recording(path, parts)
    return [_open_one(path, settings.profile, settings.rig)]


def _open_one(path: Path, profile: Path | None, rig: Path | None) -> Capture:
    if find_sensor_folders(path):
        return _FusionFrames(FusionCapture(path, profile))
    if not path.is_dir():
        return _TiFrames(open_ti_capture(path, profile))
    _refuse_profile(path, profile)
    return DriveFolder(path, rig)


def open_ti_capture(path: Path, profile: Path | None = None) -> TiCapture:
    if not path.is_dir() and _profile_device(path) == "bgt60tr13c":
        raise InputError(f"{path} holds only settings: give the folder of a recording")
    if path.is_dir() or _profile_device(path):
        raise InputError(f"{path} is not a TI capture: give a record of the radar's data port")
    return TiCapture(path, awr1843.load_profile(profile) if profile else None)


def describe(path: Path, settings: CaptureSettings = _AS_IT_IS) -> dict[str, object]:
    """The facts about a capture or a radar profile."""
    device = None if path.is_dir() else _profile_device(path)
    if device is None:
        first, *others = facts = [each.describe() for each in open_captures(path, settings)]
        return {"format": first["format"], "radars": facts} if others else first
    _refuse_profile(path, settings.profile)
    if device == "awr1843":
        return awr1843.load_profile(path).describe()
    found = bgt60tr13c.load_profile(path)
    return found.describe() | _fitness_for_gestures(found.chirps)


def _fitness_for_gestures(chirps: Chirps) -> dict[str, object]:
    from radar_stream.gesture import unfit_reason

    reason = unfit_reason(chirps)
    return {"serves_gestures": reason is None} | ({"gestures_off": reason} if reason else {})


def _profile_device(path: Path) -> DeviceName | None:
    """Whose profile a file is, if it is one."""
    if path.exists() and not path.is_file():
        raise InputError(f"{path} is not an ordinary file: a live port is for `radar-stream run`")
    try:
        with path.open("rb") as file:
            head = file.read(HEAD_BYTES)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    if looks_like_ti_capture(head):
        return None
    if ".csv" in path.suffixes:
        raise InputError(f"{path} is only a table: give a drive folder that holds it as radar.csv")
    if looks_like_profile(head):
        return "bgt60tr13c"
    return "awr1843" if head and b"\0" not in head else None


def _refuse_profile(path: Path, profile: Path | None) -> None:
    if profile is not None:
        raise InputError(
            f"--profile goes with a TI capture or a Fusion GUI recording, and {path} is neither: "
            "leave it out"
        )


class _TiFrames(Capture):
    """Numbers a TI capture's clouds as a live run would."""

    device = "awr1843"

    def __init__(self, capture: TiCapture) -> None:
        self.losses = Losses()
        self._capture = capture

    def __iter__(self) -> Iterator[Frame]:
        for index, cloud in enumerate(self._capture):
            self.losses = Losses.of_board(self._capture.counters)
            yield Frame.recorded(index, cloud)

    def describe(self) -> dict[str, object]:
        return self._capture.describe()


class _FusionFrames(Capture):
    device = "bgt60tr13c"

    def __init__(self, capture: FusionCapture) -> None:
        self.chirps = capture.chirps
        self.losses = Losses()
        self._capture = capture

    def __iter__(self) -> Iterator[AdcFrame]:
        for index, raw in enumerate(self._capture):
            yield AdcFrame(index, raw, raw.time_ns, raw.time_ns)

    def describe(self) -> dict[str, object]:
        return self._capture.describe() | _fitness_for_gestures(self.chirps)

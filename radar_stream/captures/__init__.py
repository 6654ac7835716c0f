"""One way in to every kind of capture. Files are told apart by content, as names often lie."""

from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Protocol

from radar_drivers import awr1843, bgt60tr13c
from radar_drivers.bgt60tr13c.forms import looks_like_profile
from radar_drivers.errors import InputError
from radar_drivers.frames import Chirps
from radar_stream.captures.drive import DriveFolder
from radar_stream.captures.fusion import FusionCapture, find_sensor_folders
from radar_stream.captures.ti import HEAD_BYTES, TiCapture, looks_like_ti_capture
from radar_stream.readings import AdcFrame, AnyFrame, Frame, ImuBatch, Losses, Sensor
from radar_stream.rig import Rig, load_rig
from radar_stream.settings import DeviceName, EstimatorSettings, refuse_foreign_options


class Capture(Protocol):
    """Read anew, in flat memory, each time that it is iterated. Raises only `InputError`."""

    @property
    def device(self) -> DeviceName:
        """The one whose kind of frames it holds."""

    @property
    def rig(self) -> Rig | None: ...

    @property
    def chirps(self) -> Chirps | None: ...

    @property
    def losses(self) -> Losses:
        """What the latest pass has found missing so far."""

    def __iter__(self) -> Iterator[AnyFrame | ImuBatch]:
        """At least one frame, with times on the capture's own clock."""

    def describe(self) -> dict[str, object]: ...


def open_capture(path: Path, profile: Path | None = None, rig: Path | None = None) -> Capture:
    """`profile` is the one that a TI capture or a Fusion GUI recording was made with.

    `rig` takes the place of a drive folder's own.
    """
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


def describe(path: Path, profile: Path | None = None) -> dict[str, object]:
    """The facts about a capture or a radar profile."""
    device = None if path.is_dir() else _profile_device(path)
    if device is None:
        return open_capture(path, profile).describe()
    _refuse_profile(path, profile)
    if device == "awr1843":
        return awr1843.load_profile(path).describe()
    found = bgt60tr13c.load_profile(path)
    return found.describe() | _fitness_for_gestures(found.chirps)


def sensor_of(capture: Capture, name: str, settings: EstimatorSettings, rig: Path | None) -> Sensor:
    """With the rig that the user named, else the capture's own, else a body that is the radar."""
    refuse_foreign_options(capture.device, rig=rig, **asdict(settings))
    chosen = load_rig(rig) if rig else capture.rig or Rig()
    return Sensor(name, capture.device, "replay", chosen, capture.chirps)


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


class _TiFrames:
    """Numbers a TI capture's clouds as a live run would."""

    device: DeviceName = "awr1843"
    rig = chirps = None

    def __init__(self, capture: TiCapture) -> None:
        self._capture = capture

    @property
    def losses(self) -> Losses:
        return Losses.of_board(self._capture.counters)

    def __iter__(self) -> Iterator[Frame]:
        return (Frame.recorded(index, cloud) for index, cloud in enumerate(self._capture))

    def describe(self) -> dict[str, object]:
        return self._capture.describe()


class _FusionFrames:
    device: DeviceName = "bgt60tr13c"
    rig = None

    def __init__(self, capture: FusionCapture) -> None:
        self.chirps = capture.chirps
        self.losses = Losses()
        self._capture = capture

    def __iter__(self) -> Iterator[AdcFrame]:
        for index, raw in enumerate(self._capture):
            yield AdcFrame(index, raw, raw.time_ns, raw.time_ns)

    def describe(self) -> dict[str, object]:
        return self._capture.describe() | _fitness_for_gestures(self.chirps)

"""One way in to every kind of capture."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from radar_drivers import awr1843, bgt60tr13c
from radar_drivers.errors import InputError
from radar_drivers.frames import Chirps
from radar_stream.captures.capture import Capture
from radar_stream.captures.drive import DriveFolder, RadarTable, find_table
from radar_stream.captures.fusion import FusionCapture, find_sensor_folders
from radar_stream.captures.ros.bag import METADATA_FILE, find_bag_files
from radar_stream.captures.ros.radar import open_bag
from radar_stream.captures.sniffing import kind_of
from radar_stream.captures.ti import TiCapture
from radar_stream.readings import AdcFrame, Frame, Losses
from radar_stream.settings import CaptureSettings

__all__ = ["Capture", "describe", "open_capture", "open_captures", "open_ti_capture"]

_AS_IT_IS = CaptureSettings()


def open_captures(path: Path, settings: CaptureSettings = _AS_IT_IS) -> Sequence[Capture]:
    """Each radar at a path, or the one that the settings name. There is at least one."""
    found = _open_all(path, settings)
    chosen = [each for each in found if settings.radar is None or each.answers_to(settings.radar)]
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
    return ", ".join(capture.label for capture in captures)


def _open_all(path: Path, settings: CaptureSettings) -> Sequence[Capture]:
    from radar_stream.recording.files import find_parts
    from radar_stream.recording.reader import open_recording

    if parts := find_parts(path):
        _refuse_profile(path, settings.profile)
        _refuse_imu_topic(path, settings)
        return open_recording(path, parts)
    if files := _bag_files(path):
        _refuse_profile(path, settings.profile)
        return open_bag(path, files, settings)
    _refuse_imu_topic(path, settings)
    return [_open_one(path, settings.profile, settings.rig)]


def _bag_files(path: Path) -> list[Path]:
    """A folder in a format of its own may keep the bag that it was made from."""
    from radar_stream.recording.files import numbered_files

    if not path.is_dir():
        return [path] if kind_of(path) == "bag" else []
    if find_sensor_folders(path) or find_table(path, "radar"):
        return []
    if numbered_files(path) and not (path / METADATA_FILE).exists():
        raise InputError(
            f"{path} holds no frames: its files are cut short, or are bags to give one by one"
        )
    return find_bag_files(path)


def _open_one(path: Path, profile: Path | None, rig: Path | None) -> Capture:
    if find_sensor_folders(path):
        return FusionFrames(FusionCapture(path, profile))
    kind = kind_of(path)
    if kind not in ("folder", "table"):
        return _TiFrames(open_ti_capture(path, profile))
    _refuse_profile(path, profile)
    return DriveFolder(path, rig) if kind == "folder" else RadarTable(path)


def open_ti_capture(path: Path, profile: Path | None = None) -> TiCapture:
    match kind_of(path):
        case "ti-capture":
            return TiCapture(path, awr1843.load_profile(profile) if profile else None)
        case "bgt60tr13c":
            raise InputError(f"{path} holds only settings: give the folder of a recording")
        case "array":
            raise InputError(f"{path} is a NumPy array: name it radar.npy, beside its config.json")
    raise InputError(f"{path} is not a TI capture: give a record of the radar's data port")


def describe(path: Path, settings: CaptureSettings = _AS_IT_IS) -> dict[str, object]:
    """The facts about a capture or a radar profile."""
    kind = kind_of(path)
    if kind not in ("awr1843", "bgt60tr13c"):
        first, *others = facts = [each.describe() for each in open_captures(path, settings)]
        return {"format": first["format"], "radars": facts} if others else first
    _refuse_profile(path, settings.profile)
    if kind == "awr1843":
        return awr1843.load_profile(path).describe()
    found = bgt60tr13c.load_profile(path)
    return found.describe() | _fitness_for_gestures(found.chirps)


def _fitness_for_gestures(chirps: Chirps) -> dict[str, object]:
    from radar_stream.gesture import unfit_reason

    reason = unfit_reason(chirps)
    return {"serves_gestures": reason is None} | ({"gestures_off": reason} if reason else {})


def _refuse_imu_topic(path: Path, settings: CaptureSettings) -> None:
    if settings.imu_topic is not None:
        raise InputError(f"--imu-topic goes with a ROS bag, and {path} is none: leave it out")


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
            self.progress = self._capture.progress
            yield Frame.recorded(index, cloud)
        self.losses = Losses.of_board(self._capture.counters)

    def describe(self) -> dict[str, object]:
        return self._capture.describe()


class FusionFrames(Capture):
    device = "bgt60tr13c"

    def __init__(self, capture: FusionCapture) -> None:
        self.chirps, self.profile_file = capture.chirps, capture.profile_file
        self.losses = Losses(lost_frames=capture.cut_frames)
        self._capture = capture

    def __iter__(self) -> Iterator[AdcFrame]:
        for index, raw in enumerate(self._capture):
            self.progress = (index + 1) / len(self._capture)
            yield AdcFrame(index, raw, raw.time_ns, raw.time_ns)

    def describe(self) -> dict[str, object]:
        return self._capture.describe() | _fitness_for_gestures(self._capture.chirps)

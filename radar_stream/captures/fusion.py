"""Recordings of a BGT60TR13C as Infineon's Radar Fusion GUI saves them. See docs/files.md."""

import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from radar_drivers.bgt60tr13c import load_profile
from radar_drivers.errors import InputError
from radar_drivers.frames import MAX_CODE, Clipping, RawFrame
from radar_stream.table import MAX_TIME_S, to_ns

SAMPLES_FILE = "radar.npy"

_BLOCK_SAMPLES = 1 << 20
_MAX_BYTES_PER_TIME = 64


def find_sensor_folders(path: Path) -> list[Path]:
    """The folders with a radar.npy, given a recording, one such folder, or that file."""
    if path.name == SAMPLES_FILE and path.is_file():
        return [path.parent]
    if (path / SAMPLES_FILE).is_file():
        return [path]
    return sorted(file.parent for file in path.glob(f"RadarIfx*/{SAMPLES_FILE}"))


class FusionCapture:
    """Maps the file anew, a block at a time, so that memory stays flat however long it is.

    `profile` takes the place of the recording's config.json.
    """

    def __init__(self, path: Path, profile: Path | None = None) -> None:
        folder = _only_sensor_folder(path)
        if profile is None and not (folder / "config.json").exists():
            raise InputError(f"{folder} has no config.json: give its settings as --profile")
        self.profile = load_profile(profile or folder / "config.json")
        self.chirps = self.profile.chirps
        self._file = folder / SAMPLES_FILE
        self._times_file = folder / "radar_timestamp.csv"
        self._frames = len(self._mapped())

    def __len__(self) -> int:
        return self._frames

    def __iter__(self) -> Iterator[RawFrame]:
        """Times are those of radar_timestamp.csv or, without it, frame periods from 0."""
        times_ns = self._times_ns()
        step = max(_BLOCK_SAMPLES // int(np.prod(self.chirps.shape)), 1)
        for start in range(0, len(self), step):
            block = slice(start, min(start + step, len(self)))
            for time_ns, samples in zip(times_ns[block].tolist(), self._codes(block), strict=False):
                yield RawFrame(time_ns, samples, self.chirps)

    def describe(self) -> dict[str, Any]:
        clipping = Clipping()
        for frame in self:
            clipping.add(frame.clipped())
        times_ns = self._times_ns()
        facts = self.profile.describe()
        # These tell what the driver would make of the settings, not what the recorder did.
        del facts["settings"], facts["faults"], facts["warnings"]
        return facts | {
            "format": "fusion-folder",
            "frames": len(self),
            "duration_s": int(times_ns[-1] - times_ns[0]) / 1e9,
            "has_timestamps": self._times_file.exists(),
            "clipping": clipping.shares(),
        }

    def _mapped(self) -> NDArray[Any]:
        try:
            frames: NDArray[Any] = np.lib.format.open_memmap(self._file, mode="r")
        except OSError as error:
            raise InputError(f"cannot read {self._file}: {error.strerror}") from error
        except Exception as error:  # NumPy lets the errors of a damaged header out as they come.
            raise InputError(
                f"{self._file} is cut short, or is not a NumPy array of numbers: copy it again"
            ) from error
        if frames.ndim == 5 and frames.shape[1] == 1:  # Some recorders add an axis for TX.
            frames = frames[:, 0]
        self._check(frames)
        return frames

    def _check(self, frames: NDArray[Any]) -> None:
        if frames.dtype.kind not in "iu":
            raise InputError(
                f"{self._file} holds {frames.dtype} values, whose scale is unknown: "
                f"save the ADC's codes, 0 to {MAX_CODE}, as uint16"
            )
        if frames.shape[1:] != self.chirps.shape:
            raise InputError(
                f"{self._file} has the shape {frames.shape}, but {self.profile.source} gives "
                f"frames of {self.chirps.shape}: give the settings it was made with as --profile"
            )
        if not len(frames):
            raise InputError(f"{self._file} holds no frames: record for longer")

    def _codes(self, block: slice) -> NDArray[np.uint16]:
        codes = self._mapped()[block]
        if codes.min() < 0 or codes.max() > MAX_CODE:
            raise InputError(f"{self._file} holds values outside 0 to {MAX_CODE}: not ADC codes")
        return np.array(codes, np.uint16, order="C")

    def _times_ns(self) -> NDArray[np.int64]:
        if self._times_file.exists():
            times_s = _read_times_s(self._times_file, len(self))
        else:
            times_s = np.arange(len(self), dtype=np.float64) * self.chirps.frame_period_s
        return np.maximum.accumulate(to_ns(times_s))  # A Unix clock can step back.


def _only_sensor_folder(path: Path) -> Path:
    folders = find_sensor_folders(path)
    if not folders:
        raise InputError(f"{path} is not a Radar Fusion GUI recording: it holds no {SAMPLES_FILE}")
    if len(folders) > 1:
        raise InputError(f"{path} holds {len(folders)} radars: give one, such as {folders[0]}")
    return folders[0]


def _read_times_s(file: Path, frames: int) -> NDArray[np.float64]:
    wrong = InputError(
        f"{file} must hold {frames} times in seconds, one a line, with no header: "
        "mend it, or remove it to go by the frame period"
    )
    try:
        if file.stat().st_size > frames * _MAX_BYTES_PER_TIME:
            raise wrong
        with warnings.catch_warnings(action="ignore"):  # Of an empty file, refused below.
            times_s = np.loadtxt(file, encoding="utf-8-sig", delimiter=",", quotechar='"', ndmin=1)
    except OSError as error:
        raise InputError(f"cannot read {file}: {error.strerror}") from error
    except ValueError as error:
        raise wrong from error
    if times_s.shape != (frames,) or not (np.abs(times_s) < MAX_TIME_S).all():
        raise wrong
    return times_s

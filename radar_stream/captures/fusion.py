"""Recordings of a BGT60TR13C as Infineon's Radar Fusion GUI saves them. See docs/files.md."""

import io
import math
import zlib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from radar_drivers.bgt60tr13c import load_profile
from radar_drivers.errors import InputError
from radar_drivers.frames import MAX_CODE, Clipping, RawFrame
from radar_stream.table import MAX_TIME_S, to_ns
from radar_stream.unfinished import Pass, looks_whole, open_text

SAMPLES_FILE, CONFIG_FILE, TIMES_FILE = "radar.npy", "config.json", "radar_timestamp.csv"
MAX_ARRAY_BYTES = 1 << 40
"""A month of the gesture profile."""

_BLOCK_SAMPLES = 1 << 20
_MAX_HEADER_BYTES = 1 << 14
_MAX_BYTES_PER_TIME = 64
_SPARE_LINES = 100


def find_sensor_folders(path: Path) -> list[Path]:
    """The folders with a radar.npy, given a recording, one such folder, or that file."""
    if path.name == SAMPLES_FILE and path.is_file():
        return [path.parent]
    if (path / SAMPLES_FILE).is_file():
        return [path]
    return sorted(file.parent for file in path.glob(f"RadarIfx*/{SAMPLES_FILE}"))


def fusion_inputs(path: Path) -> list[Path]:
    """The files that a recording's frames may come from."""
    names = SAMPLES_FILE, CONFIG_FILE, TIMES_FILE
    return [folder / name for folder in find_sensor_folders(path) for name in names]


@dataclass(frozen=True)
class _Array:
    """What a .npy file's header says, and how much data follows it."""

    shape: tuple[int, ...]
    is_column_major: bool
    dtype: np.dtype[Any]
    offset: int
    held_bytes: int


class FusionCapture:
    """Reads the file anew, a block at a time, so that memory stays flat however long it is.

    `profile` takes the place of the recording's config.json.
    """

    def __init__(self, path: Path, profile: Path | None = None) -> None:
        folder = _only_sensor_folder(path)
        if profile is None and not (folder / CONFIG_FILE).exists():
            raise InputError(f"{folder} has no config.json: give its settings as --profile")
        self.profile_file = profile or folder / CONFIG_FILE
        self.profile = load_profile(self.profile_file)
        self.chirps = self.profile.chirps
        self._file, self._times_file = folder / SAMPLES_FILE, folder / TIMES_FILE
        self._array = _read_header(self._file)
        self._frame_bytes = math.prod(self.chirps.shape) * self._array.dtype.itemsize
        self._frames = self._whole_frames(self._array)
        self.cut_frames = self._array.shape[0] - self._frames
        """Those that the header promises and the file lacks."""
        self._times = Pass()

    def __len__(self) -> int:
        return self._frames

    def __iter__(self) -> Iterator[RawFrame]:
        """Times are those of radar_timestamp.csv or, without it, frame periods from 0."""
        times_ns = self._times_ns()
        step = max(_BLOCK_SAMPLES // math.prod(self.chirps.shape), 1)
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
            "damage": {
                "missed_frames": self.cut_frames,
                "cut_files": bool(self.cut_frames) + self._times.is_cut,
            },
        }

    def _whole_frames(self, array: _Array) -> int:
        if array.dtype.kind not in "iu":
            raise InputError(
                f"{self._file} holds {array.dtype} values, whose scale is unknown: "
                f"save the ADC's codes, 0 to {MAX_CODE}, as uint16"
            )
        # Some recorders add an axis for TX.
        if array.shape[1:] not in (self.chirps.shape, (1, *self.chirps.shape)):
            raise InputError(
                f"{self._file} has the shape {array.shape}, but {self.profile.source} gives "
                f"frames of {self.chirps.shape}: give the settings it was made with as --profile"
            )
        claimed, held = array.shape[0], array.held_bytes // self._frame_bytes
        if claimed < 1:
            raise InputError(f"{self._file} holds no frames: record for longer")
        if claimed * self._frame_bytes > MAX_ARRAY_BYTES:
            raise InputError(f"{self._file} claims {claimed} frames, over 1 TiB: it is damaged")
        if not held or (held < claimed and array.is_column_major):
            raise InputError(f"{self._file} is cut short, and holds no whole frame: copy it again")
        return min(claimed, held)

    def _codes(self, block: slice) -> NDArray[np.uint16]:
        try:
            codes = self._mapped(block)
        except (OSError, ValueError) as error:
            raise InputError(f"cannot read {self._file}: {error}") from error
        if codes.min() < 0 or codes.max() > MAX_CODE:
            raise InputError(f"{self._file} holds values outside 0 to {MAX_CODE}: not ADC codes")
        return np.array(codes, np.uint16, order="C")

    def _mapped(self, block: slice) -> NDArray[Any]:
        array, shape = self._array, self.chirps.shape
        if array.is_column_major:  # Each frame is spread over the whole file.
            whole = np.memmap(self._file, array.dtype, "r", array.offset, (len(self), *shape), "F")
            return whole[block]
        offset = array.offset + block.start * self._frame_bytes
        return np.memmap(self._file, array.dtype, "r", offset, (block.stop - block.start, *shape))

    def _times_ns(self) -> NDArray[np.int64]:
        known_s = self._recorded_times_s() if self._times_file.exists() else np.zeros(1)
        periods = np.arange(1, len(self) - len(known_s) + 1)
        times_s = np.r_[known_s, known_s[-1] + periods * self.chirps.frame_period_s]
        return np.maximum.accumulate(to_ns(times_s[: len(self)]))  # A Unix clock can step back.

    def _recorded_times_s(self) -> NDArray[np.float64]:
        """One for each frame, except after a crash, which cuts the two files at different times."""
        claimed, self._times = self._array.shape[0], Pass()
        try:
            with open_text(self._times_file, self._times) as text:
                times_s = np.fromiter(_times_s(text, claimed, self._times), np.float64)
            fewest = 1 if self.cut_frames or self._times.is_cut else claimed
            if not fewest <= len(times_s) <= claimed:
                raise ValueError(f"it holds {len(times_s)}")
        except OSError as error:
            raise InputError(
                f"cannot read {self._times_file}: {error.strerror or error}"
            ) from error
        except (ValueError, zlib.error) as error:
            raise InputError(
                f"{self._times_file} must hold {claimed} times in seconds, one a line, "
                f"but {error}: mend it, or remove it to go by the frame period"
            ) from error
        return times_s


def _only_sensor_folder(path: Path) -> Path:
    folders = find_sensor_folders(path)
    if not folders:
        raise InputError(f"{path} is not a Radar Fusion GUI recording: it holds no {SAMPLES_FILE}")
    if len(folders) > 1:
        raise InputError(f"{path} holds {len(folders)} radars: give one, such as {folders[0]}")
    return folders[0]


def _read_header(file: Path) -> _Array:
    wrong = InputError(f"{file} is cut short, or is not a NumPy array of numbers: copy it again")
    npy = np.lib.format
    try:
        with file.open("rb") as data:
            head, size = io.BytesIO(data.read(_MAX_HEADER_BYTES)), data.seek(0, io.SEEK_END)
        is_first_version = npy.read_magic(head) == (1, 0)
        read = npy.read_array_header_1_0 if is_first_version else npy.read_array_header_2_0
        shape, is_column_major, dtype = read(head)
    except OSError as error:
        raise InputError(f"cannot read {file}: {error.strerror}") from error
    except Exception as error:  # NumPy lets the errors of a damaged header out as they come.
        raise wrong from error
    if dtype.hasobject:
        raise wrong
    return _Array(shape, is_column_major, dtype, head.tell(), size - head.tell())


def _times_s(text: IO[str], frames: int, state: Pass) -> Iterator[float]:
    """Less a last one that is torn. Raises `ValueError`."""
    above, number = list[str](), 0
    while line := text.readline(_MAX_BYTES_PER_TIME):
        number, cell = number + 1, line.strip(' \t\n",;')
        if number > 2 * frames + _SPARE_LINES or len(line) == _MAX_BYTES_PER_TIME:
            raise ValueError(f"line {number} is one too many, or too long")
        if cell and not line.endswith("\n"):
            is_torn = state.is_cut or not looks_whole(cell, above)
            state.is_cut = is_torn or number < frames
            if is_torn:
                return
        if cell and not cell.startswith("# "):
            above = [*above[-_SPARE_LINES:], cell]
            yield _time_s(cell, number)


def _time_s(cell: str, number: int) -> float:
    with suppress(ValueError):
        if abs(time_s := float(cell)) < MAX_TIME_S:
            return time_s
    raise ValueError(f"line {number} is {cell!r}")

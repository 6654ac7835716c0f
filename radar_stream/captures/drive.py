"""Drive folders, and their radar table alone. See docs/files.md."""

from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from radar_drivers.errors import InputError
from radar_stream.captures.capture import Capture
from radar_stream.captures.clouds import (
    MAX_POINTS_PER_FRAME,
    NO_POINTS,
    DopplerAxis,
    count_readings,
    finite_points,
    join_imu,
)
from radar_stream.captures.drive_imu import read_imu
from radar_stream.documents import load_toml
from radar_stream.readings import Frame, ImuBatch, Losses, imu_limits
from radar_stream.rig import Rig, load_rig
from radar_stream.table import Rows, read_table
from radar_stream.unfinished import Pass

RADAR_COLUMNS = ("t", "frame", "x", "y", "z", "doppler")
RADAR_FILES, IMU_FILES = ("radar.csv", "radar.csv.gz"), ("imu.csv", "imu.csv.gz")
RIG_FILE, DOPPLER_FILE, TRUTH_FILE = "rig.toml", "doppler.toml", "truth.tum"
MAX_EMPTY_FRAMES_IN_A_ROW = 10_000

_COMPANIONS = (*IMU_FILES, RIG_FILE, DOPPLER_FILE)


class RadarTable(Capture):
    """A table of points under any name. Nothing that lies beside it is read."""

    device = "awr1843"

    def __init__(self, file: Path) -> None:
        self.losses = Losses()
        self._radar_file = file
        self._passes: dict[Path, Pass] = {}

    def __iter__(self) -> Iterator[Frame | ImuBatch]:
        return self._frames(DopplerAxis())

    def describe(self) -> dict[str, object]:
        counts = count_readings(self)
        torn_points = self._passes[self._radar_file].is_cut
        return {
            "format": "radar-table",
            **counts,
            "has_rig": self.rig is not None,
            "damage": {
                "non_finite_points": self.losses.dropped_points - torn_points,
                "dropped_imu_samples": self.losses.dropped_imu_samples,
                "cut_files": sum(state.is_cut for state in self._passes.values()),
            },
            "warnings": list(self._warnings()),
        }

    def _warnings(self) -> Iterator[str]:
        beside = [name for name in _COMPANIONS if self._radar_file.with_name(name).exists()]
        if beside and not isinstance(self, DriveFolder):
            yield f"A table is read alone: give its folder to use {' and '.join(beside)}."
        for file, state in self._passes.items():
            if state.is_cut:
                yield f"{file.name} is cut short, and is read up to its last whole row."
            if state.lacks_last_value:
                yield f"{file.name} lacks its last line end, so the SNR there is left out."

    def _frames(self, axis: DopplerAxis) -> Iterator[Frame]:
        """Begins a pass."""
        self.losses, self.progress = Losses(), 0.0
        self._passes = {self._radar_file: Pass()}
        return self._numbered(axis, self._passes[self._radar_file])

    def _numbered(self, axis: DopplerAxis, state: Pass) -> Iterator[Frame]:
        previous = None
        for index, time_ns, rows in _group_by_frame(self._radar_file, state):
            is_marker = len(rows) == 1 and np.isnan(rows).all()
            points = NO_POINTS if is_marker else finite_points(rows, self.losses)
            frame = Frame.recorded(index, axis.cloud(time_ns, points))
            self.progress = state.progress
            if previous is not None:
                yield from _empty_frames_between(previous, frame, axis)
            yield frame
            previous = frame
        if previous is None:
            fault = "is cut short in its first row" if state.is_cut else "has no rows"
            raise InputError(f"{self._radar_file} {fault} under its header")
        self.losses.dropped_points += state.is_cut


class DriveFolder(RadarTable):
    """Yields frames in order, each after the IMU samples up to its time.

    `rig` takes the place of the folder's own, whose units say which IMU samples are absurd.
    """

    def __init__(self, path: Path, rig: Path | None = None) -> None:
        radar_file = find_table(path, "radar")
        if radar_file is None:
            raise InputError(
                f"{path} is not a drive folder, a recording or a ROS 2 bag: "
                "it holds no radar.csv, RadarIfxAvian_00/radar.npy, .mcap or .db3 file"
            )
        super().__init__(radar_file)
        self.path = path
        self._imu_file = find_table(path, "imu")
        self._rig_file = rig

    @property
    def rig(self) -> Rig | None:
        file = self._rig_file or self.path / RIG_FILE
        return load_rig(file) if self._rig_file or file.exists() else None

    def __iter__(self) -> Iterator[Frame | ImuBatch]:
        frames = self._frames(self._doppler_axis())
        if (file := self._imu_file) is None:
            return frames
        state = self._passes[file] = Pass()
        blocks = read_imu(file, imu_limits((self.rig or Rig()).imu), self.losses, state)
        return join_imu(frames, blocks, str(file), "both files must give t in seconds on one clock")

    def describe(self) -> dict[str, object]:
        return super().describe() | {"format": "drive-folder"}

    def _doppler_axis(self) -> DopplerAxis:
        file = self.path / DOPPLER_FILE
        return load_toml(file, DopplerAxis, "Doppler axis") if file.exists() else DopplerAxis()


def drive_inputs(folder: Path) -> list[Path]:
    """The files that a drive's readings may come from."""
    return [folder / name for name in (*RADAR_FILES, *_COMPANIONS)]


def find_table(folder: Path, stem: str) -> Path | None:
    found = [file for name in (".csv", ".csv.gz") if (file := folder / (stem + name)).exists()]
    if len(found) > 1:
        raise InputError(f"{folder} holds both {stem}.csv and {stem}.csv.gz: keep one")
    return found[0] if found else None


def _group_by_frame(file: Path, state: Pass) -> Iterator[tuple[int, int, NDArray[np.float64]]]:
    """Each frame's number, time and points. A block's last frame may go on in the next block."""
    held = None
    for rows in read_table(file, RADAR_COLUMNS, ("snr",), state):
        if held is not None:
            rows = Rows(file, np.r_[held.lines, rows.lines], np.r_[held.values, rows.values])
        starts, time_ns = _frame_starts(rows), rows.time_ns()
        for start, end in pairwise(starts):
            yield int(rows.values[start, 1]), int(time_ns[start]), rows.values[start:end, 2:]
        held = Rows(file, rows.lines[starts[-1] :], rows.values[starts[-1] :])
    if held is not None:
        yield int(held.values[0, 1]), int(held.time_ns()[0]), held.values[:, 2:]


def _frame_starts(rows: Rows) -> list[int]:
    numbers = rows.values[:, 1]
    whole = (numbers >= 0) & (numbers < 2**53) & (numbers == np.floor(numbers))
    rows.require(whole, "frame must be a whole number, 0 or more")
    steps = np.diff(numbers, prepend=numbers[0])
    rows.require(steps >= 0, "frame goes back: sort by frame, and keep one drive in a folder")
    rows.require(
        steps <= MAX_EMPTY_FRAMES_IN_A_ROW + 1,
        f"frame skips more than {MAX_EMPTY_FRAMES_IN_A_ROW} numbers: it should count frames",
    )
    rows.require(
        np.arange(len(numbers)) - numbers.searchsorted(numbers) < MAX_POINTS_PER_FRAME,
        f"more than {MAX_POINTS_PER_FRAME} points in one frame",
    )
    return [0, *np.flatnonzero(steps).tolist()]


def _empty_frames_between(before: Frame, after: Frame, axis: DopplerAxis) -> Iterator[Frame]:
    steps = after.index - before.index
    for step in range(1, steps):
        time_ns = before.stamp_ns + (after.stamp_ns - before.stamp_ns) * step // steps
        yield Frame.recorded(before.index + step, axis.cloud(time_ns, NO_POINTS))

"""Drive folders: radar.csv, and optionally imu.csv and rig.toml. See docs/files.md."""

from collections import Counter
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from radar_drivers.errors import InputError
from radar_drivers.frames import POINT_FIELDS, PointCloud
from radar_stream.captures.capture import Capture
from radar_stream.captures.drive_imu import read_imu
from radar_stream.readings import Frame, ImuBatch, Losses, imu_limits
from radar_stream.rig import Rig, load_rig
from radar_stream.table import Rows, read_table

MAX_POINTS_PER_FRAME = 10_000
MAX_EMPTY_FRAMES_IN_A_ROW = 10_000

_MAX_CLOCK_GAP_NS = 1_000_000_000
_NO_POINTS = np.empty((0, len(POINT_FIELDS)), np.float32)


class DriveFolder(Capture):
    """Yields frames in order, each after the IMU samples up to its time.

    `rig` takes the place of the folder's own, whose units say which IMU samples are absurd.
    """

    device = "awr1843"

    def __init__(self, path: Path, rig: Path | None = None) -> None:
        radar_file = _find_table(path, "radar")
        if radar_file is None:
            raise InputError(
                f"{path} is not a drive folder or a Fusion GUI recording: "
                "it holds no radar.csv, radar.csv.gz or RadarIfxAvian_00/radar.npy"
            )
        self.path = path
        self.losses = Losses()
        self._radar_file = radar_file
        self._imu_file = _find_table(path, "imu")
        self._rig_file = rig

    @property
    def rig(self) -> Rig | None:
        file = self._rig_file or self.path / "rig.toml"
        return load_rig(file) if self._rig_file or file.exists() else None

    def __iter__(self) -> Iterator[Frame | ImuBatch]:
        self.losses = Losses()
        frames = self._frames()
        return frames if self._imu_file is None else self._join_imu(frames, self._imu_file)

    def describe(self) -> dict[str, object]:
        counts = Counter[str]()
        first_ns, last_ns = None, 0
        for reading in self:
            if isinstance(reading, Frame):
                points = len(reading.cloud.points)
                counts.update(frames=1, points=points, empty_frames=int(points == 0))
                last_ns = reading.stamp_ns
                first_ns = last_ns if first_ns is None else first_ns
            else:
                counts.update(imu_samples=len(reading.samples))
        return {
            "format": "drive-folder",
            **{name: counts[name] for name in ("frames", "points", "empty_frames", "imu_samples")},
            "duration_s": (last_ns - (first_ns or 0)) / 1e9,
            "has_rig": self.rig is not None,
            "damage": {
                "non_finite_points": self.losses.dropped_points,
                "dropped_imu_samples": self.losses.dropped_imu_samples,
            },
        }

    def _frames(self) -> Iterator[Frame]:
        previous = None
        for index, time_ns, points in _group_by_frame(self._radar_file):
            frame = Frame.recorded(index, PointCloud(time_ns, self._keep_finite(points)))
            if previous is not None:
                yield from _empty_frames_between(previous, frame)
            yield frame
            previous = frame
        if previous is None:
            raise InputError(f"{self._radar_file} has no rows under its header")

    def _keep_finite(self, rows: NDArray[np.float64]) -> NDArray[np.float32]:
        fits = np.abs(rows) <= np.finfo(np.float32).max
        if not fits.all():
            usable = fits[:, :-1].all(axis=1)
            self.losses.dropped_points += int((~usable).sum())
            rows = np.where(fits, rows, np.nan)[usable]
        return rows.astype(np.float32)

    def _join_imu(self, frames: Iterator[Frame], file: Path) -> Iterator[Frame | ImuBatch]:
        blocks = read_imu(file, imu_limits((self.rig or Rig()).imu), self.losses)
        pending = next(blocks, None)
        # How near the two files come in time. Far apart, the IMU would be ignored in silence.
        gap_ns = np.inf if pending is not None else 0
        for frame in frames:
            while pending is not None:
                due = int(pending.time_ns.searchsorted(frame.stamp_ns, side="right"))
                gap_ns = min(gap_ns, abs(int(pending.time_ns[max(due - 1, 0)]) - frame.stamp_ns))
                if due:
                    yield ImuBatch(pending[:due], int(pending.time_ns[due - 1]))
                if due < len(pending):
                    pending = pending[due:]
                    break
                pending = next(blocks, None)
            yield frame
        if gap_ns > _MAX_CLOCK_GAP_NS:
            raise InputError(
                f"{file} is {gap_ns / 1e9:.6g} s away from the radar's frames: "
                "both files must give t in seconds on one clock"
            )


def _find_table(folder: Path, stem: str) -> Path | None:
    found = [file for name in (".csv", ".csv.gz") if (file := folder / (stem + name)).exists()]
    if len(found) > 1:
        raise InputError(f"{folder} holds both {stem}.csv and {stem}.csv.gz: keep one")
    return found[0] if found else None


def _group_by_frame(file: Path) -> Iterator[tuple[int, int, NDArray[np.float64]]]:
    """Each frame's number, time and points. A block's last frame may go on in the next block."""
    held = None
    for rows in read_table(file, ("t", "frame", "x", "y", "z", "doppler"), ("snr",)):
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


def _empty_frames_between(before: Frame, after: Frame) -> Iterator[Frame]:
    steps = after.index - before.index
    for step in range(1, steps):
        time_ns = before.stamp_ns + (after.stamp_ns - before.stamp_ns) * step // steps
        yield Frame.recorded(before.index + step, PointCloud(time_ns, _NO_POINTS))

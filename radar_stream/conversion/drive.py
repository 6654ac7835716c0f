"""Point clouds and IMU samples as a drive folder."""

import json
import shutil
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import IO, Any

import msgspec
import numpy as np

from radar_drivers.frames import POINT_FIELDS, PointCloud
from radar_stream.captures.clouds import DopplerAxis
from radar_stream.captures.drive import (
    DOPPLER_FILE,
    MAX_EMPTY_FRAMES_IN_A_ROW,
    RADAR_COLUMNS,
    RIG_FILE,
    TRUTH_FILE,
)
from radar_stream.captures.drive_imu import IMU_COLUMNS
from radar_stream.conversion.job import Job, seconds_text
from radar_stream.readings import Frame, ImuBatch
from radar_stream.rig import Rig

_NO_POINT = [["nan"] * len(POINT_FIELDS)]


def write_drive(job: Job, folder: Path) -> int:
    job.require("awr1843", "a drive folder")
    folder.mkdir()
    with ExitStack() as stack:
        radar = _RadarRows(_begin(stack, folder / "radar.csv", (*RADAR_COLUMNS, "snr")))
        imu = None
        for reading, shift_ns, _ in job.readings():
            if isinstance(reading, Frame):
                radar.add(reading, shift_ns)
            elif isinstance(reading, ImuBatch):
                imu = imu or _begin(stack, folder / "imu.csv", IMU_COLUMNS)
                imu.writelines(_imu_lines(reading, shift_ns))
        radar.finish()
    if (rig := job.replay.sensor.rig) != Rig():
        _write_toml(folder / RIG_FILE, rig)
    if radar.axis and radar.axis != DopplerAxis():
        _write_toml(folder / DOPPLER_FILE, radar.axis)
    if (job.source / TRUTH_FILE).is_file():
        shutil.copyfile(job.source / TRUTH_FILE, folder / TRUTH_FILE)
    return radar.frames


class _RadarRows:
    """Frames are numbered anew, as a number that is skipped would become an empty frame.

    Where no later or earlier row would show an empty frame, it gets a row of NaN.
    """

    def __init__(self, file: IO[str]) -> None:
        self.frames = 0
        self.axis: DopplerAxis | None = None
        """Unknown, unless every frame has the same."""
        self._file = file
        self._first_index = self._unwritten = 0
        self._prefix = ""

    def add(self, frame: Frame, shift_ns: int) -> None:
        cloud = frame.cloud
        self._note_axis(cloud)
        self._first_index = self._first_index if self.frames else frame.index
        self._prefix = (
            f"{seconds_text(cloud.time_ns + shift_ns)},{self._first_index + self.frames},"
        )
        self.frames += 1
        self._unwritten += 1
        if len(cloud.points):
            self._write(cloud.points.astype(str).tolist())  # The fewest digits that lose nothing.
        elif self.frames == 1 or self._unwritten > MAX_EMPTY_FRAMES_IN_A_ROW:
            self._write(_NO_POINT)

    def finish(self) -> None:
        if self._unwritten:
            self._write(_NO_POINT)

    def _note_axis(self, cloud: PointCloud) -> None:
        axis = DopplerAxis.of(cloud)
        self.axis = axis if self.axis in (None, axis) else DopplerAxis()

    def _write(self, rows: list[list[str]]) -> None:
        self._file.writelines(f"{self._prefix}{','.join(row)}\n" for row in rows)
        self._unwritten = 0


def _begin(stack: ExitStack, path: Path, columns: tuple[str, ...]) -> IO[str]:
    file = stack.enter_context(path.open("x", encoding="utf-8", newline="\n"))
    file.write(",".join(columns) + "\n")
    return file


def _imu_lines(batch: ImuBatch, shift_ns: int) -> Iterator[str]:
    samples = batch.samples
    rows = np.hstack([samples.acceleration_mps2, samples.angular_velocity_radps]).tolist()
    for time_ns, row in zip(samples.time_ns.tolist(), rows, strict=True):
        yield f"{seconds_text(time_ns + shift_ns)},{','.join(map(repr, row))}\n"


def _write_toml(path: Path, settings: msgspec.Struct) -> None:
    path.write_text("".join(_toml_lines(msgspec.to_builtins(settings))), "utf-8")


def _toml_lines(fields: Mapping[str, Any]) -> Iterator[str]:
    """Finite numbers, lists of them and plain words are spelled as in JSON."""
    tables = {name: value for name, value in fields.items() if isinstance(value, dict)}
    for name, value in fields.items():
        if value is not None and name not in tables:
            yield f"{name} = {json.dumps(value)}\n"
    for name, table in tables.items():
        yield f"\n[{name}]\n"
        yield from _toml_lines(table)

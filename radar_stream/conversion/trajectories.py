"""Poses as TUM, KITTI or CSV text, from a capture, a replay's folder or a TUM file."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np

from radar_drivers.errors import InputError
from radar_stream.captures.drive import RADAR_COLUMNS, find_table
from radar_stream.captures.sniffing import kind_of
from radar_stream.conversion.job import Job
from radar_stream.messages import Pose
from radar_stream.result_folder import SUMMARY
from radar_stream.results import TRAJECTORY
from radar_stream.rotations import from_quaternion
from radar_stream.settings import CaptureSettings, EstimatorSettings
from radar_stream.table import has_columns
from radar_stream.trajectory import TUM_COLUMNS, read_tum_rows
from radar_stream.unfinished import Pass

_Row = Sequence[float]
"""The values of `TUM_COLUMNS`."""


def write_tum(job: Job, path: Path) -> int:
    return _write(job, path, lambda row: " ".join(_cells(row)))


def write_csv(job: Job, path: Path) -> int:
    return _write(job, path, lambda row: ",".join(_cells(row)), ",".join(TUM_COLUMNS) + "\n")


def write_kitti(job: Job, path: Path) -> int:
    return _write(job, path, _kitti_line)


def _write(job: Job, path: Path, line: Callable[[_Row], str], header: str = "") -> int:
    tum_file, count = _tum_file(job.source), 0
    with path.open("x", encoding="utf-8", newline="\n") as file:
        file.write(header)
        for row in _stored(job, tum_file) if tum_file else _estimated(job):
            file.write(line(row) + "\n")
            count += 1
    if not count:
        raise InputError(f"{job.source} has no pose between --start and --end")
    return count


def _tum_file(source: Path) -> Path | None:
    """None for a capture."""
    kind = kind_of(source)
    if kind == "folder" and not find_table(source, "radar"):
        inner = sorted(source.glob(f"*/{TRAJECTORY}")) if (source / SUMMARY).exists() else []
        if inner and not (source / TRAJECTORY).exists():
            raise InputError(f"{source} holds several results: give one, such as {inner[0].parent}")
        return source / TRAJECTORY if (source / TRAJECTORY).exists() else None
    is_text = kind in ("table", "awr1843")
    return source if is_text and not has_columns(source, RADAR_COLUMNS[-1:]) else None


def _stored(job: Job, file: Path) -> Iterator[_Row]:
    start_s, end_s = job.part.start, job.part.end
    if (job.part, job.estimator) != (
        CaptureSettings(start=start_s, end=end_s),
        EstimatorSettings(),
    ):
        raise InputError(f"{job.source} holds poses already: only --start and --end apply")
    state, first_s = Pass(), None
    for rows in read_tum_rows(file, state):
        first_s = rows[0, 0] if first_s is None else first_s
        elapsed_s = (rows[:, 0] - first_s).round(6)
        yield from rows[
            (elapsed_s >= (start_s or -np.inf)) & (elapsed_s <= (end_s or np.inf))
        ].tolist()
        job.progress(state.progress)


def _estimated(job: Job) -> Iterator[_Row]:
    job.require("awr1843", "a trajectory")
    for step in job.steps():
        for pose in (message for message in step.messages if isinstance(message, Pose)):
            yield pose.stamp_ns / 10**9, *pose.position_m, *pose.orientation_xyzw


def _cells(row: _Row) -> list[str]:
    return [f"{value:z.6f}" for value in row[:4]] + [f"{value:z.9f}" for value in row[4:]]


def _kitti_line(row: _Row) -> str:
    """The top three rows of the pose's 4 x 4 matrix."""
    matrix = np.column_stack([from_quaternion(row[4:]), row[1:4]])
    return " ".join(f"{value:z.9f}" for value in matrix.ravel().tolist())

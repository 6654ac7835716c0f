"""One conversion, from a path to a new one."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from radar_stream.captures.ros.decoding import typestore
from radar_stream.conversion.drive import write_drive
from radar_stream.conversion.formats import Format, choose_format, makes_folder
from radar_stream.conversion.fusion import write_fusion
from radar_stream.conversion.job import Job, Progress
from radar_stream.conversion.raw import write_dat
from radar_stream.conversion.staging import staged
from radar_stream.conversion.trajectories import write_csv, write_kitti, write_tum
from radar_stream.settings import CaptureSettings, EstimatorSettings

_Writer = Callable[[Job, Path], int]

_WHOLE, _DEFAULTS = CaptureSettings(), EstimatorSettings()


class Converted(NamedTuple):
    written: int
    unit: str
    notes: list[str]
    """What the source lacked, or the output cannot hold."""


def convert(
    source: Path,
    out: Path,
    to: Format | None = None,
    part: CaptureSettings = _WHOLE,
    estimator: EstimatorSettings = _DEFAULTS,
    progress: Progress = lambda _: None,
) -> Converted:
    """`to` is needed unless the suffix of `out` names the format."""
    write, unit = _WRITERS[kind := choose_format(out, to)]
    job = Job(source, part, estimator, progress)
    with staged(out, is_folder=makes_folder(out, kind)) as path:
        written = write(job, path)
    return Converted(written, unit, list(job.notes))


def _bag_writer(kind: Format) -> _Writer:
    def write(job: Job, path: Path) -> int:
        typestore()  # Names the extra, if that is missing.
        from radar_stream.conversion.ros2 import write_bag

        return write_bag(
            job, path, sqlite=kind == "ros2-sqlite", is_folder=makes_folder(path, kind)
        )

    return write


_WRITERS: dict[Format, tuple[_Writer, str]] = {
    "drive": (write_drive, "frames"),
    "fusion": (write_fusion, "frames"),
    "ros2": (_bag_writer("ros2"), "frames"),
    "ros2-sqlite": (_bag_writer("ros2-sqlite"), "frames"),
    "tum": (write_tum, "poses"),
    "kitti": (write_kitti, "poses"),
    "csv": (write_csv, "poses"),
    "dat": (write_dat, "bytes"),
}

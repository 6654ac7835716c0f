"""A recording's raw bytes as a TI capture."""

from pathlib import Path

from radar_drivers.errors import InputError
from radar_stream.captures import open_capture
from radar_stream.conversion.job import Job
from radar_stream.recording.reader import RecordedRadar
from radar_stream.settings import CaptureSettings


def write_dat(job: Job, path: Path) -> int:
    capture = open_capture(job.source, job.part)
    if not isinstance(capture, RecordedRadar) or capture.device != "awr1843":
        raise InputError(f"{job.source} lacks a TI radar's bytes: only its recording holds them")
    job.refuse_estimator()
    if job.part.rig:
        raise InputError("a .dat file holds no rig: leave out --rig")
    with path.open("xb") as file:
        elapsed_s, last_ns = capture.lead_s, None
        for read in capture.raw():
            elapsed_s += max(read.received_ns - (last_ns or read.received_ns), 0) / 1e9
            last_ns = read.received_ns
            job.progress(capture.progress)
            if job.part.end is not None and elapsed_s > job.part.end:
                break
            if elapsed_s >= (job.part.start or 0):
                file.write(read.data)
        if not file.tell():
            raise InputError(f"{job.source} holds no raw bytes{_within(job.part)}")
        return file.tell()


def _within(part: CaptureSettings) -> str:
    return " between --start and --end" if part.start or part.end else ""

"""One capture's work: see whether its results still hold and, if not, make a draft of new ones."""

import math
import time
import uuid
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import msgspec

from radar_drivers.errors import InputError, RadarError
from radar_stream.batch.fingerprints import are_untouched, fingerprints, hashes, label, program
from radar_stream.batch.options import Options
from radar_stream.batch.record import RECORD, Record, encode_record, files_in, write_durably
from radar_stream.batch.report import Figures
from radar_stream.batch.sources import Source
from radar_stream.results import GestureSummary, PoseSummary, Summary

PROGRESS_PERIOD_S = 0.5


@dataclass(frozen=True)
class Job:
    """Its paths are absolute, and must lead to the same files on every machine."""

    source: Source
    options: Options
    folder: Path
    earlier: Record | None
    drafts: Path
    progress_file: Path | None
    """Its length is the percentage done, which a reader can never find half written."""

    def is_plainly_finished(self) -> bool:
        """Reads no file's content."""
        with suppress(OSError, InputError):
            return (
                (earlier := self.comparable()) is not None
                and are_untouched(self.inputs(), earlier.inputs)
                and are_untouched(files_in(self.folder, earlier.outputs), earlier.outputs)
            )
        return False

    def comparable(self) -> Record | None:
        """The earlier record, if it is of this program and these settings."""
        earlier = self.earlier
        is_alike = earlier and (earlier.program, earlier.settings) == (program(), self.settings())
        return earlier if is_alike else None

    def inputs(self) -> dict[str, Path]:
        own = {label(Path(file.name)): file for file in self.source.files()}
        return own | {f"--{name}": file for name, file in self.options.files().items()}

    def settings(self) -> str:
        """Files count by their content, among the inputs."""
        values = sorted(self.options.values().items())
        return " ".join(
            f"{name}={value!r}" for name, value in values if not isinstance(value, Path | None)
        )


class Result(NamedTuple):
    record: Record
    draft: Path | None
    """None if the earlier results hold."""


def run_job(job: Job) -> Result:
    """Raises only `RadarError`, which is sure to survive the way back to the parent."""
    try:
        return _run(job)
    except RadarError as error:
        raise (InputError if isinstance(error, InputError) else RadarError)(str(error)) from None
    except OSError as error:
        raise RadarError(str(error)) from None
    except Exception as error:
        raise RadarError(f"unexpected {error!r}; `replay --debug` shows where") from None


def _run(job: Job) -> Result:
    if not job.drafts.is_dir():
        raise RadarError(
            f"a worker cannot see {job.folder.parent}: "
            "the captures and --out must have the same paths on every machine"
        )
    try:
        inputs = fingerprints(job.inputs(), job.earlier.inputs if job.earlier else {})
    except OSError as error:
        raise InputError(f"cannot read {error.filename}: {error.strerror}") from error
    if (earlier := job.comparable()) and hashes(inputs) == hashes(earlier.inputs):
        outputs = fingerprints(files_in(job.folder, earlier.outputs), earlier.outputs)
        if hashes(outputs) == hashes(earlier.outputs):
            return Result(msgspec.structs.replace(earlier, inputs=inputs, outputs=outputs), None)
    draft = job.drafts / uuid.uuid4().hex  # A lost worker may still be writing its own.
    radars = _replay(job, draft)
    files = files_in(draft)
    for file in files.values():
        write_durably(file)
    record = Record(
        capture=job.source.identity,
        program=program(),
        settings=job.settings(),
        inputs=inputs,
        outputs=fingerprints(files, {}, settling_ns=0),  # Nobody else writes to a draft.
        radars=radars,
    )
    write_durably(draft / RECORD, encode_record(record))
    return Result(record, draft)


def _replay(job: Job, draft: Path) -> tuple[Figures, ...]:
    from radar_stream.result_folder import replay_to_folder

    progress = _reporter(job.progress_file)
    summaries = replay_to_folder(job.source.path, draft, *job.options, progress=progress)
    return tuple(
        _figures(summary, folder, draft, job.source.truth) for folder, summary in summaries.items()
    )


def _reporter(file: Path | None) -> Callable[[float], None]:
    last_s = -math.inf

    def report(done: float) -> None:
        nonlocal last_s
        if file and time.monotonic() - last_s >= PROGRESS_PERIOD_S:
            last_s = time.monotonic()
            with suppress(OSError), file.open("ab") as opened:
                opened.truncate(int(100 * done))

    return report


def _figures(summary: Summary, folder: Path, draft: Path, truth: Path | None) -> Figures:
    figures = Figures(
        radar=str(summary.settings["name"]),
        device=str(summary.settings["device"]),
        frames=summary.frames,
        duration_s=summary.duration_s,
        replay_s=summary.timing["replay_s"],
        folder="" if folder == draft else folder.name,
    )
    match summary:
        case PoseSummary():
            figures.path_length_m = summary.path_length_m
            figures.lost_poses = summary.quality.get("lost", 0)
            if truth:
                figures.ate_rmse_m, figures.note = _score(folder, truth)
        case GestureSummary(gestures_off=None):
            figures.gestures = sum(summary.gestures.values())
        case GestureSummary():
            figures.note = f"gestures are off: {summary.gestures_off}"
    return figures


def _score(folder: Path, truth: Path) -> tuple[float | None, str]:
    """As `evaluate` does by default. A bad truth does not spoil the results."""
    from radar_stream.evaluation.odometry import evaluate_files
    from radar_stream.trajectory import MAX_GAP_S

    try:
        return evaluate_files(folder, truth, "rigid", None, MAX_GAP_S).report.ate.rmse_m, ""
    except InputError as error:
        return None, f"no ATE: {error}".encode(errors="replace").decode()

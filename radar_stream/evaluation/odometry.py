"""How far an estimated trajectory is from the true one: overall, and over stretches of the path."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.transform import Rotation

from radar_drivers.errors import InputError
from radar_stream.results import TRAJECTORY
from radar_stream.rotations import Array
from radar_stream.settings import Alignment
from radar_stream.trajectory import (
    PositionError,
    Trajectory,
    associate,
    read_tum,
    rms,
    separation_m,
)

TRUTH = "truth.tum"
MIN_POSES = 3

_SEGMENT_M, _SHORT_SEGMENT_M, _SHORT_PATH_M = 10.0, 1.0, 30.0
_SEGMENT_TOLERANCE = 0.1


@dataclass(frozen=True)
class RelativeError:
    """Of the movement over each stretch of the true path, seen from that stretch's first pose."""

    segment_m: float
    segments: int
    translation: PositionError
    translation_percent: float
    """The root mean square, as a share of `segment_m`."""
    rotation_rmse_deg: float


@dataclass(frozen=True)
class Report:
    poses: int
    """Those that were compared."""
    coverage: float
    """The share of the truth's duration that they span."""
    duration_s: float
    path_length_m: float
    alignment: Alignment
    ate: PositionError
    relative: RelativeError | None
    """None where the path holds no whole segment."""


@dataclass(frozen=True)
class Evaluation:
    """The trajectories are as they were compared: at the same times, and aligned."""

    estimate: Trajectory
    truth: Trajectory
    report: Report


def load(path: Path, name_in_folder: str) -> Trajectory:
    return read_tum(path / name_in_folder if path.is_dir() else path)


def evaluate_files(
    estimate: Path, truth: Path, alignment: Alignment, segment_m: float | None, max_gap_s: float
) -> Evaluation:
    """Takes TUM files, or a replay's folder and a drive folder."""
    return evaluate(load(estimate, TRAJECTORY), load(truth, TRUTH), alignment, segment_m, max_gap_s)


def evaluate(
    estimate: Trajectory,
    truth: Trajectory,
    alignment: Alignment,
    segment_m: float | None,
    max_gap_s: float,
) -> Evaluation:
    whole_s = float(np.ptp(truth.time_s))
    estimate, truth = associate(estimate, truth, max_gap_s)
    if len(truth) < MIN_POSES:
        raise InputError(
            f"the two trajectories share {len(truth)} poses, and {MIN_POSES} are needed: "
            "check their clocks, or raise --max-gap-s"
        )
    estimate = _aligned(estimate, truth, alignment)
    duration_s, path_m = float(np.ptp(truth.time_s)), float(truth.distance_m[-1])
    segment_m = segment_m or (_SHORT_SEGMENT_M if path_m < _SHORT_PATH_M else _SEGMENT_M)
    report = Report(
        poses=len(truth),
        coverage=min(duration_s / whole_s, 1.0) if whole_s else 1.0,
        duration_s=duration_s,
        path_length_m=path_m,
        alignment=alignment,
        ate=PositionError.of(separation_m(estimate, truth)),
        relative=relative_error(estimate, truth, segment_m),
    )
    return Evaluation(estimate, truth, report)


def relative_error(
    estimate: Trajectory, truth: Trajectory, segment_m: float
) -> RelativeError | None:
    """For trajectories at the same times. No alignment changes it."""
    starts, ends = _segments(truth.distance_m, segment_m)
    if not len(starts):
        return None
    step_m, turn = _movement(estimate[starts], estimate[ends])
    true_step_m, true_turn = _movement(truth[starts], truth[ends])
    translation = PositionError.of(np.linalg.norm(step_m - true_step_m, axis=1))
    return RelativeError(
        segment_m=segment_m,
        segments=len(starts),
        translation=translation,
        translation_percent=100 * translation.rmse_m / segment_m,
        rotation_rmse_deg=rms(np.degrees((true_turn.inv() * turn).magnitude())),
    )


def _aligned(estimate: Trajectory, truth: Trajectory, alignment: Alignment) -> Trajectory:
    match alignment:
        case "rigid":
            return estimate.aligned_to(truth)
        case "start":
            return estimate.starting_as(truth)
        case "none":
            return estimate


def _segments(distance_m: Array, segment_m: float) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Pairs each pose with the one that is nearest to a segment further on, if near enough."""
    goal_m = distance_m + segment_m
    after = np.minimum(distance_m.searchsorted(goal_m), len(distance_m) - 1)
    before = distance_m.searchsorted(distance_m[after - 1])  # The first of a standstill.
    is_nearer = abs(distance_m[before] - goal_m) <= abs(distance_m[after] - goal_m)
    ends = np.where(is_nearer, before, after)
    starts = np.flatnonzero(abs(distance_m[ends] - goal_m) <= _SEGMENT_TOLERANCE * segment_m)
    return starts, ends[starts]


def _movement(start: Trajectory, end: Trajectory) -> tuple[Array, Rotation]:
    undo = start.rotation.inv()
    return undo.apply(end.position_m - start.position_m), undo * end.rotation

"""Poses over time, and how far an estimate is from the truth."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.transform import Rotation

from radar_drivers.errors import InputError
from radar_stream.rotations import Array
from radar_stream.table import Rows, read_bare_table
from radar_stream.unfinished import Pass

TUM_COLUMNS = ("t", "x", "y", "z", "qx", "qy", "qz", "qw")
MAX_POSES = 2_000_000
MAX_GAP_S = 0.25
"""Poses that lie farther apart than this say too little about the way between them."""

_SAME_TIME_S = 1e-3
_MAX_MAGNITUDE = 1e10


@dataclass(frozen=True)
class Trajectory:
    time_s: Array
    position_m: Array
    orientation_xyzw: Array

    def __len__(self) -> int:
        return len(self.time_s)

    def __getitem__(self, rows: slice | NDArray[np.intp]) -> "Trajectory":
        return Trajectory(self.time_s[rows], self.position_m[rows], self.orientation_xyzw[rows])

    @property
    def rotation(self) -> Rotation:
        return Rotation.from_quat(self.orientation_xyzw)

    @property
    def distance_m(self) -> Array:
        """The length of the path up to each pose."""
        steps_m = np.diff(self.position_m, axis=0, prepend=self.position_m[:1])
        distance_m: Array = np.linalg.norm(steps_m, axis=1).cumsum()
        return distance_m

    def from_first_pose(self) -> "Trajectory":
        """The same movement, in the frame of its first pose."""
        return self._moved(self.rotation[0].inv(), self.position_m[0], np.zeros(3))

    def starting_as(self, other: "Trajectory") -> "Trajectory":
        """The same movement, from the other's first pose."""
        turn = other.rotation[0] * self.rotation[0].inv()
        return self._moved(turn, self.position_m[0], other.position_m[0])

    def aligned_to(self, other: "Trajectory") -> "Trajectory":
        """Turned and shifted, never scaled, to the least squared distance pose by pose (Kabsch)."""
        centre_m, other_centre_m = self.position_m.mean(axis=0), other.position_m.mean(axis=0)
        spread = (other.position_m - other_centre_m).T @ (self.position_m - centre_m)
        left, _, right = np.linalg.svd(spread)
        left[:, 2] *= np.sign(np.linalg.det(left @ right))  # A mirror image may fit better.
        return self._moved(Rotation.from_matrix(left @ right), centre_m, other_centre_m)

    def covers(self, time_s: Array, max_gap_s: float) -> NDArray[np.bool_]:
        """Which of the times fall on a pose, or between two that are close enough."""
        before_s, after_s = (self.time_s[rows] for rows in self._neighbours(time_s))
        on_a_pose = np.minimum(abs(time_s - before_s), abs(after_s - time_s)) <= _SAME_TIME_S
        between = (before_s <= time_s) & (time_s <= after_s) & (after_s - before_s <= max_gap_s)
        covered: NDArray[np.bool_] = on_a_pose | between
        return covered

    def at(self, time_s: Array) -> "Trajectory":
        """Interpolated at these times. Beyond either end, that end's pose is held."""
        before, after = (self[rows] for rows in self._neighbours(time_s))
        span_s = np.maximum(after.time_s - before.time_s, 1e-9)
        share = np.clip((time_s - before.time_s) / span_s, 0, 1)[:, None]
        turn = Rotation.from_rotvec((before.rotation.inv() * after.rotation).as_rotvec() * share)
        position_m = before.position_m + (after.position_m - before.position_m) * share
        return Trajectory(time_s, position_m, (before.rotation * turn).as_quat())

    def _neighbours(self, time_s: Array) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        after = self.time_s.searchsorted(time_s)
        return np.maximum(after - 1, 0), np.minimum(after, len(self) - 1)

    def _moved(self, turn: Rotation, pivot_m: Array, to_m: Array) -> "Trajectory":
        position_m = turn.apply(self.position_m - pivot_m) + to_m
        return Trajectory(self.time_s, position_m, (turn * self.rotation).as_quat())


def read_tum(path: Path) -> Trajectory:
    """A line of `t x y z qx qy qz qw` for each pose, put in time order. Raises `InputError`."""
    table = np.concatenate(list(read_tum_rows(path)))
    return Trajectory(table[:, 0], table[:, 1:4], table[:, 4:])[table[:, 0].argsort(kind="stable")]


def read_tum_rows(path: Path, state: Pass | None = None) -> Iterator[Array]:
    """Blocks of `TUM_COLUMNS`, in the file's order."""
    poses = 0
    for rows in read_bare_table(path, TUM_COLUMNS, state):
        if (poses := poses + len(rows.values)) > MAX_POSES:
            raise InputError(f"{path} has more than {MAX_POSES} poses: thin it out or split it")
        yield _checked(rows)


def _checked(rows: Rows) -> Array:
    values = rows.values
    largest = abs(values).max(axis=1)
    rows.require(np.isfinite(largest), "a value is missing or not finite")
    rows.require(abs(values[:, 0]) < _MAX_MAGNITUDE, "t must be a time in seconds")
    rows.require(largest < _MAX_MAGNITUDE, "a value is too large for a pose")
    is_unit = abs(np.linalg.norm(values[:, 4:], axis=1) - 1) < 0.05
    rows.require(is_unit, "qx qy qz qw must have length 1; write 0 0 0 1 where it is unknown")
    return values


def associate(
    estimate: Trajectory, truth: Trajectory, max_gap_s: float = MAX_GAP_S
) -> tuple[Trajectory, Trajectory]:
    """Both at the same times: those of the sparser one, at which the other is interpolated."""
    if np.array_equal(estimate.time_s, truth.time_s):
        return estimate, truth
    sparse, dense = sorted((estimate, truth), key=_usual_period_s, reverse=True)
    rows = np.flatnonzero(dense.covers(sparse.time_s, max_gap_s))
    if not len(rows):
        raise InputError(
            f"the estimate (t from {_span(estimate)}) and the truth ({_span(truth)}) share no "
            f"times: give both one clock, and one of them a pose at least every {max_gap_s:g} s"
        )
    pair = sparse[rows], dense.at(sparse.time_s[rows])
    return pair if sparse is estimate else (pair[1], pair[0])


def _usual_period_s(trajectory: Trajectory) -> float:
    return float(np.median(np.diff(trajectory.time_s))) if len(trajectory) > 1 else np.inf


def _span(trajectory: Trajectory) -> str:
    return f"{trajectory.time_s[0]:.3f} to {trajectory.time_s[-1]:.3f} s"


@dataclass(frozen=True)
class PositionError:
    rmse_m: float
    mean_m: float
    median_m: float
    std_m: float
    max_m: float

    @classmethod
    def of(cls, error_m: Array) -> "PositionError":
        figures = rms(error_m), error_m.mean(), np.median(error_m), error_m.std(), error_m.max()
        return cls(*map(float, figures))


def absolute_error(estimate: Trajectory, truth: Trajectory, align: bool = True) -> PositionError:
    """The absolute trajectory error (ATE), over the times that both cover."""
    estimate, truth = associate(estimate, truth)
    return PositionError.of(separation_m(estimate.aligned_to(truth) if align else estimate, truth))


def separation_m(estimate: Trajectory, truth: Trajectory) -> Array:
    """Pose by pose."""
    distance_m: Array = np.linalg.norm(estimate.position_m - truth.position_m, axis=1)
    return distance_m


def rms(values: Array) -> float:
    return float(np.sqrt(np.mean(values**2)))


@dataclass(frozen=True)
class Scores:
    path_length_m: float
    ate_m: float
    """Root mean square of the position error."""
    end_drift_m: float
    heading_error_deg: float
    """Root mean square of the heading error."""


def compare(estimate: Trajectory, truth: Trajectory) -> Scores:
    """Compares pose by pose, with the first poses made to agree and no other alignment."""
    if len(estimate) != len(truth) or not len(truth):
        raise ValueError(f"cannot compare {len(estimate)} poses with {len(truth)}")
    estimate, truth = estimate.from_first_pose(), truth.from_first_pose()
    error_m = separation_m(estimate, truth)
    heading_error_rad = (estimate.rotation * truth.rotation.inv()).as_rotvec()[:, 2]
    return Scores(
        path_length_m=float(truth.distance_m[-1]),
        ate_m=rms(error_m),
        end_drift_m=float(error_m[-1]),
        heading_error_deg=rms(np.degrees(heading_error_rad)),
    )

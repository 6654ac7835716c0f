"""Poses over time, and how far an estimate is from the truth."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.transform import Rotation

from radar_stream.rotations import Array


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

    def from_first_pose(self) -> "Trajectory":
        """The same movement, in the frame of its first pose."""
        undo = self.rotation[0].inv()
        position_m = undo.apply(self.position_m - self.position_m[0])
        return Trajectory(self.time_s, position_m, (undo * self.rotation).as_quat())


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
    error_m = np.linalg.norm(estimate.position_m - truth.position_m, axis=1)
    heading_error_rad = (estimate.rotation * truth.rotation.inv()).as_rotvec()[:, 2]
    return Scores(
        path_length_m=float(np.linalg.norm(np.diff(truth.position_m, axis=0), axis=1).sum()),
        ate_m=float(np.sqrt(np.mean(error_m**2))),
        end_drift_m=float(error_m[-1]),
        heading_error_deg=float(np.degrees(np.sqrt(np.mean(heading_error_rad**2)))),
    )

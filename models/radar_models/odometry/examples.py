"""Training examples: what the estimator gives its network on a drive, beside the truth."""

from collections import defaultdict, deque
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from radar_drivers.frames import ImuSamples, PointCloud
from radar_models.odometry.recipe import Recipe
from radar_stream.odometry import Odometry
from radar_stream.odometry.doppler import DopplerFrame
from radar_stream.odometry.features import Inputs, Observation
from radar_stream.rig import Rig
from radar_stream.rotations import Array
from radar_stream.simulation import indoor_drive, random_drive

PICTURES = ("projection", "range_azimuth")
# The columns of the target `point_truth`. Errors are in units of the filter's own noise.
IS_POINT, IS_STATIC, DOPPLER_ERROR, HAS_AZIMUTH, AZIMUTH_ERROR = range(5)
_STATIC_WITHIN_SIGMAS = 3.0

Examples = dict[str, Any]
"""One drive's inputs and targets, each with a row per frame. Pictures are sparse matrices."""
LabelledFrame = tuple[list[ImuSamples], PointCloud, Array, Array | None]
"""New IMU samples, the cloud, the radar's true twist, and each point's true azimuth if known."""


def simulated_examples(recipe: Recipe, seed: int) -> Examples:
    """A random drive, as set up by a user who may have no IMU, no rig and no profile."""
    simulate = random_drive if recipe.data.world == "varied" else indoor_drive
    drive, rng = simulate(seed, recipe.data.seconds), np.random.default_rng([seed, 1])
    has_imu, has_rig, has_profile = rng.random(3) < (recipe.data.imu_share, 0.5, 0.5)
    rig = Rig()
    if (has_rig or has_imu) and drive.rig.rotation_rpy_deg:
        roll_deg, pitch_deg, yaw_deg = drive.rig.rotation_rpy_deg + rng.normal(0, 2, 3)
        rig = msgspec.structs.replace(drive.rig, rotation_rpy_deg=(roll_deg, pitch_deg, yaw_deg))
    frames = (
        (
            [imu] if imu and has_imu else [],
            cloud if has_profile else replace(cloud, doppler_step_mps=None, max_doppler_mps=None),
            twist,
            azimuth_rad,
        )
        for (imu, cloud), twist, azimuth_rad in zip(
            drive.frames(), drive.radar_twist, drive.true_azimuth_rad, strict=True
        )
    )
    return examples_of(recipe, rig, frames, rng)


def examples_of(
    recipe: Recipe, rig: Rig, frames: Iterable[LabelledFrame], rng: np.random.Generator
) -> Examples:
    listener = _Listener(recipe, rng)
    odometry = Odometry(rig, "fused", listener)
    for imu, cloud, twist, azimuth_rad in frames:
        listener.truths.append((twist, azimuth_rad))
        for samples in imu:
            odometry.add_imu(samples)
        odometry.step(cloud)
    return packed(listener.rows)


def packed(rows: dict[str, Any]) -> Examples:
    examples: Examples = {name: np.asarray(values) for name, values in rows.items()}
    for name, values in examples.items():
        if name in PICTURES:
            examples[name] = sparse.csr_array(values.reshape(len(values), -1))
        elif name in ("points", "agreement", "flow", "point_truth"):
            examples[name] = values.astype(np.float16)
        else:
            examples[name] = values.astype(np.int16 if name == "cells" else np.float32)
    return examples


class _Listener:
    """Takes the network's place in the estimator, which so runs on Doppler alone."""

    def __init__(self, recipe: Recipe, rng: np.random.Generator) -> None:
        self.spec = msgspec.structs.replace(recipe.inputs, snn_only=False)
        self.rows: dict[str, list[NDArray[Any]]] = defaultdict(list)
        self.truths = deque[tuple[Array, Array | None]]()
        """Of the frames that the estimator has been given but has not taken in yet."""
        self._points, self._rng = recipe.data.clip_points, rng

    def predict(self, observation: Observation, state: Inputs) -> None:
        twist, azimuth_rad = self.truths.popleft()
        units = np.repeat([observation.unit_mps, 1.0], 3)
        row: dict[str, NDArray[Any]] = {**observation.inputs, "twist": twist / units}
        row["duration_s"] = np.array(observation.duration_s)
        if "points" in row:
            row["point_truth"] = _point_truth(observation.frame, twist[:3], azimuth_rad)
            # Every frame gives as many points. Repeating them keeps their mean.
            chosen = np.resize(self._rng.permutation(len(row["points"])), self._points)
            for name in ("points", "agreement", "cells", "point_truth"):
                row[name] = row[name][chosen]
        for name, value in row.items():
            self.rows[name].append(value)


def _point_truth(frame: DopplerFrame, velocity_mps: Array, azimuth_rad: Array | None) -> Array:
    scan, noise = frame.scan, frame.noise
    truth = np.zeros((max(len(scan), 1), 5))
    if len(scan):
        truth[:, IS_POINT] = 1
        spread_mps = np.sqrt(noise.variance(scan, velocity_mps))
        truth[:, DOPPLER_ERROR] = scan.residual_mps(velocity_mps) / spread_mps
        truth[:, IS_STATIC] = np.abs(truth[:, DOPPLER_ERROR]) < _STATIC_WITHIN_SIGMAS
        if azimuth_rad is not None:
            error = (azimuth_rad[scan.usable] - scan.polar.azimuth_rad) / noise.angle_rad
            truth[:, IS_STATIC] = truth[:, HAS_AZIMUTH] = ~np.isnan(error)
            truth[:, AZIMUTH_ERROR] = np.nan_to_num(error)
    return np.clip(truth, -100, 100)

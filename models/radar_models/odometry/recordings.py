"""Examples from a user's own data: drive folders with truth, and milliEgo's h5 files."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import h5py
import numpy as np
from scipy.spatial.transform import Rotation, Slerp

from radar_drivers.errors import InputError
from radar_drivers.frames import ImuSamples
from radar_models.odometry.examples import Examples, LabelledFrame, examples_of, packed
from radar_models.odometry.recipe import Recipe
from radar_stream.captures import Capture, open_capture
from radar_stream.processing.projection import AzimuthElevation
from radar_stream.readings import Frame, ImuBatch
from radar_stream.rig import GRAVITY_MPS2, Rig
from radar_stream.rotations import Array
from radar_stream.trajectory import Trajectory, read_tum

TRUTH = "truth.tum"
MAX_H5_FRAMES = 100_000
_HALF_WINDOW_S = 0.1  # poses are too noisy to be differenced from frame to frame
_H5_ENLARGED = 4
_H5_IMU_ROWS = 20
_H5_BLOCK = 512


def find_recordings(paths: Sequence[Path]) -> list[Path]:
    """The h5 files and the drive folders with truth that are at or below each path."""
    found: list[Path] = []
    for path in paths:
        below = [*path.rglob("*.h5"), *(truth.parent for truth in path.rglob(TRUTH))]
        if not path.is_file() and not below:
            raise InputError(f"{path} holds no .h5 file and no drive folder with a {TRUTH}")
        found += sorted(below) or [path]
    return found


def recorded_examples(recipe: Recipe, path: Path) -> Examples:
    if path.is_file():
        return _milliego_examples(recipe, path)
    capture = open_capture(path)
    rig = capture.rig or Rig()
    frames = list(_labelled(capture, rig, read_tum(path / TRUTH)))
    if not frames:
        raise InputError(f"the times of {path / TRUTH} cover none of the radar's frames")
    return examples_of(recipe, rig, frames, np.random.default_rng(0))


def _labelled(capture: Capture, rig: Rig, truth: Trajectory) -> Iterator[LabelledFrame]:
    if len(truth) < 2:
        return
    rotation, mount = Slerp(truth.time_s, truth.rotation), rig.rotation()
    radar_m = truth.position_m + truth.rotation.apply(rig.translation_m)
    imu: list[ImuSamples] = []
    for reading in capture:
        if isinstance(reading, ImuBatch):
            imu.append(reading.samples)
        elif isinstance(reading, Frame):
            time_s = reading.cloud.time_ns / 1e9 + np.array([-1, 0, 1]) * _HALF_WINDOW_S
            if time_s[0] >= truth.time_s[0] and time_s[2] <= truth.time_s[-1]:
                before, now, after = rotation(time_s)
                ends_m = np.array([np.interp(time_s[::2], truth.time_s, x) for x in radar_m.T])
                step_m = now.apply(ends_m[:, 1] - ends_m[:, 0], inverse=True)
                change = np.array([step_m, (before.inv() * after).as_rotvec()]) @ mount
                yield imu, reading.cloud, change.ravel() / (2 * _HALF_WINDOW_S), None
            imu = []


def _milliego_examples(recipe: Recipe, path: Path) -> Examples:
    spec = recipe.inputs
    if spec.range_azimuth or spec.projection != AzimuthElevation():
        raise InputError(f"{path} holds only the paper's pictures: use --recipe paper")
    try:
        with h5py.File(path) as file:
            stamps = file["timestamp"]
            if not 2 <= (count := stamps.size) <= MAX_H5_FRAMES:
                raise InputError(f"{path} has {count} frames; 2 to {MAX_H5_FRAMES} are read")
            _check_shapes(path, file, count)
            nearness = _original_pictures(file["mmwave_middle_data"])
            imu, labels = file["imu_data"][:], file["label_data"][0]
            duration_s = _period_s(stamps[:].ravel().astype(np.float64))
    except (OSError, KeyError, ValueError) as error:
        raise InputError(f"{path} is not in milliEgo's layout: {error}") from error
    if not (np.isfinite(imu).all() and np.isfinite(labels).all() and np.isfinite(nearness).all()):
        raise InputError(f"{path} holds values that are not finite")

    pictures = np.zeros((count - 1, *spec.projection.shape), np.float32)
    pictures[:, 0] = nearness[1:]
    oldest_first = np.linspace(_H5_IMU_ROWS - 1, 0, spec.imu_samples).round().astype(int)
    turns_rad = Rotation.from_euler("XYZ", labels[:, 3:], degrees=True).as_rotvec()
    return packed(
        {
            "projection": pictures,
            "imu": imu[1:, oldest_first] / np.repeat([GRAVITY_MPS2, 1], 3),
            "twist": np.c_[labels[:, :3], turns_rad] / duration_s,
            "duration_s": np.full(count - 1, duration_s),
        }
    )


def _check_shapes(path: Path, file: h5py.File, count: int) -> None:
    expected = {
        "mmwave_middle_data": (count, 1, 64, 256, 1),
        "imu_data": (count, 30, 6),
        "label_data": (1, count - 1, 6),
    }
    for name, shape in expected.items():
        if file[name].shape != shape:
            raise InputError(f"{path}: {name} has the shape {file[name].shape}, not {shape}")


def _original_pictures(enlarged: h5py.Dataset) -> Array:
    """Undoes the bilinear enlargement, which loses nothing, and the subtraction of the mean."""
    rows, columns = (np.linalg.pinv(_enlargement(n // _H5_ENLARGED)) for n in enlarged.shape[2:4])
    blocks = [
        rows @ enlarged[first : first + _H5_BLOCK][:, 0, :, :, 0] @ columns.T
        for first in range(0, len(enlarged), _H5_BLOCK)
    ]
    pictures = np.concatenate(blocks)
    pictures -= np.median(pictures)  # most cells are empty
    return np.where(np.abs(pictures) < 0.01, 0.0, pictures)


def _enlargement(size: int) -> Array:
    places = (np.arange(size * _H5_ENLARGED) + 0.5) / _H5_ENLARGED - 0.5
    return np.stack([np.interp(places, np.arange(size), cell) for cell in np.eye(size)], axis=1)


def _period_s(stamps: Array) -> float:
    """The files do not state their unit of time, but pictures are never 20 s or more apart."""
    period = float(np.median(np.diff(stamps)))
    if not 0 < period < 1e12:
        raise ValueError("its time stamps do not rise")
    while period >= 20:
        period /= 1000
    return period

"""What the formats with point clouds and an IMU share."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Annotated, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from radar_drivers.errors import InputError
from radar_drivers.frames import POINT_FIELDS, ImuSamples, PointCloud
from radar_drivers.imu.limits import Limits, complaint_about
from radar_stream.readings import Frame, ImuBatch, Losses, Reading

MAX_POINTS_PER_FRAME = 10_000
NO_POINTS = np.empty((0, len(POINT_FIELDS)), np.float32)

_MAX_CLOCK_GAP_NS = 1_000_000_000
_Speed = Annotated[float, msgspec.Meta(ge=1e-6, le=1e4)]


class DopplerAxis(msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """What a radar's profile says of its Doppler, which its points alone do not."""

    doppler_step_mps: _Speed | None = None
    max_doppler_mps: _Speed | None = None

    @classmethod
    def of(cls, cloud: PointCloud) -> "DopplerAxis":
        return cls(cloud.doppler_step_mps, cloud.max_doppler_mps)

    def cloud(self, time_ns: int, points: NDArray[np.float32]) -> PointCloud:
        return PointCloud(time_ns, points, self.doppler_step_mps, self.max_doppler_mps)


class ImuBlock(NamedTuple):
    time_ns: NDArray[np.int64]
    readings: NDArray[np.float64]
    """Acceleration, then angular velocity."""
    in_order: NDArray[np.bool_] | bool = True


def finite_points(rows: NDArray[np.float64], losses: Losses) -> NDArray[np.float32]:
    """Drops and counts the points that lack more than their SNR."""
    fits = np.abs(rows) <= np.finfo(np.float32).max
    if not fits.all():
        usable = fits[:, :-1].all(axis=1)
        losses.dropped_points += int((~usable).sum())
        rows = np.where(fits, rows, np.nan)[usable]
    return rows.astype(np.float32)


def usable_samples(
    blocks: Iterable[ImuBlock], limits: Limits, losses: Losses, source: str
) -> Iterator[ImuSamples]:
    """Less the samples that a live IMU would lose too, which are counted."""
    complaint, has_samples = None, False
    for time_ns, readings, in_order in blocks:
        plausible = limits.admit(readings)
        kept = plausible & in_order
        losses.dropped_imu_samples += int((~kept).sum())
        if kept.any():
            has_samples = True
            yield ImuSamples(time_ns[kept], readings[kept, :3], readings[kept, 3:])
        elif not plausible.any():
            complaint = complaint or complaint_about(readings[0])
    if complaint and not has_samples:
        raise InputError(f"{source} holds no usable sample. {complaint}")


def join_imu(
    frames: Iterator[Frame], blocks: Iterator[ImuSamples], source: str, fix: str
) -> Iterator[Frame | ImuBatch]:
    """Each frame, after the samples up to its time."""
    pending = next(blocks, None)
    # How near the two come in time. Far apart, the IMU would be ignored in silence.
    gap_ns = np.inf if pending is not None else 0
    for frame in frames:
        while pending is not None:
            due = int(pending.time_ns.searchsorted(frame.stamp_ns, side="right"))
            gap_ns = min(gap_ns, abs(int(pending.time_ns[max(due - 1, 0)]) - frame.stamp_ns))
            if due:
                yield ImuBatch(pending[:due], int(pending.time_ns[due - 1]))
            if due < len(pending):
                pending = pending[due:]
                break
            pending = next(blocks, None)
        yield frame
    if gap_ns > _MAX_CLOCK_GAP_NS:
        raise InputError(f"{source} is {gap_ns / 1e9:.6g} s away from the radar's frames: {fix}")


def count_readings(readings: Iterable[Reading]) -> dict[str, object]:
    counts = Counter[str]()
    first_ns, last_ns = None, 0
    for reading in readings:
        if isinstance(reading, Frame):
            points = len(reading.cloud.points)
            counts.update(frames=1, points=points, empty_frames=int(points == 0))
            last_ns = reading.stamp_ns
            first_ns = last_ns if first_ns is None else first_ns
        elif isinstance(reading, ImuBatch):
            counts.update(imu_samples=len(reading.samples))
    return {
        **{name: counts[name] for name in ("frames", "points", "empty_frames", "imu_samples")},
        "duration_s": (last_ns - (first_ns or 0)) / 1e9,
    }

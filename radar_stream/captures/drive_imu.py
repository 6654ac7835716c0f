"""A drive folder's imu.csv, less the samples that a live IMU would lose too."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from radar_drivers.errors import InputError
from radar_drivers.frames import ImuSamples
from radar_drivers.imu.limits import Limits, complaint_about
from radar_stream.readings import Losses
from radar_stream.table import Rows, read_table

_COLUMNS = ("t", "ax", "ay", "az", "gx", "gy", "gz")


def read_imu(file: Path, limits: Limits, losses: Losses) -> Iterator[ImuSamples]:
    """Blocks of at least one sample, in time order. What is dropped is counted in `losses`."""
    complaint, has_samples = None, False
    for rows, in_order in _with_order(read_table(file, _COLUMNS)):
        readings = rows.values[:, 1:]
        plausible = limits.admit(readings)
        kept = plausible & in_order
        losses.dropped_imu_samples += int((~kept).sum())
        if kept.any():
            has_samples = True
            yield ImuSamples(rows.time_ns()[kept], readings[kept, :3], readings[kept, 3:])
        elif not plausible.any():
            complaint = complaint or complaint_about(readings[0])
    if complaint and not has_samples:
        raise InputError(f"{file} holds no usable sample. {complaint}")


def _with_order(blocks: Iterator[Rows]) -> Iterator[tuple[Rows, NDArray[np.bool_]]]:
    """Marks the rows that keep time from going back, and refuses a file that is not sorted."""
    latest_ns, seen, misplaced = np.iinfo(np.int64).min, 0, 0
    held = next(blocks, None)
    while (rows := held) is not None:
        held = next(blocks, None)
        time_ns = rows.time_ns()
        before_ns = np.r_[latest_ns, time_ns[:-1]]
        after_ns = np.r_[time_ns[1:], held.time_ns()[0] if held else time_ns[-1]]
        # One stamp that leaps ahead would otherwise put all that follow it in the past.
        leaps = (before_ns <= after_ns) & (after_ns < time_ns)
        reached_ns = np.maximum.accumulate(np.where(leaps, latest_ns, time_ns).clip(min=latest_ns))
        in_order = ~leaps & (time_ns == reached_ns)
        seen, misplaced = seen + len(time_ns), misplaced + int((~in_order).sum())
        if 2 * misplaced >= seen:
            rows.require(time_ns >= before_ns, "t goes back: sort by t")
        latest_ns = reached_ns[-1]
        yield rows, in_order

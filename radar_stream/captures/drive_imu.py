"""A drive folder's imu.csv, less the samples that a live IMU would lose too."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from radar_drivers.frames import ImuSamples
from radar_drivers.imu.limits import Limits
from radar_stream.captures.clouds import ImuBlock, usable_samples
from radar_stream.readings import Losses
from radar_stream.table import Rows, read_table
from radar_stream.unfinished import Pass

IMU_COLUMNS = ("t", "ax", "ay", "az", "gx", "gy", "gz")
MAX_SAMPLES_AT_ONE_TIME = 5000


def read_imu(file: Path, limits: Limits, losses: Losses, state: Pass) -> Iterator[ImuSamples]:
    """Blocks of at least one sample, in time order. What is dropped is counted in `losses`."""
    blocks = _with_order(read_table(file, IMU_COLUMNS, state=state))
    yield from usable_samples(blocks, limits, losses, str(file))
    losses.dropped_imu_samples += state.is_cut


def _with_order(blocks: Iterator[Rows]) -> Iterator[ImuBlock]:
    """Marks the rows that keep time from going back, and refuses a file that is not sorted."""
    latest_ns, seen, misplaced = np.iinfo(np.int64).min, 0, 0
    held, repeats = next(blocks, None), 0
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
        repeats = repeats + len(time_ns) if reached_ns[-1] == latest_ns else 0
        if repeats > MAX_SAMPLES_AT_ONE_TIME and (time_ns == time_ns[0]).all():
            rows.require(time_ns != time_ns[0], "t stands still: give each sample its own time")
        latest_ns = reached_ns[-1]
        yield ImuBlock(time_ns, rows.values[:, 1:], in_order)

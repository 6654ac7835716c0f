"""What the classifier should say at each tick of a scene."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from radar_models.gesture.data import LABELS, TICK_S, Ticks
from radar_stream.gesture.events import OPPOSITES
from radar_stream.gesture.grid import Floats
from radar_stream.gesture.views import BY_DOPPLER, DOPPLER_BY_RANGE

UNSURE = -1
"""The label of a tick at which either answer would do."""

_DUE_S = 0.45  # after a stroke's end, in which the referee gathers its looks
_STALE_S = 0.65


def backwards(scene: Ticks) -> Ticks:
    """The scene played in reverse, in which each stroke is its opposite."""
    columns, last_s = scene.columns[::-1].copy(), (len(scene.columns) - 1) * TICK_S
    columns[:, BY_DOPPLER] = np.roll(columns[:, BY_DOPPLER, ::-1], 1, axis=2)
    columns[:, DOPPLER_BY_RANGE] *= -1
    strokes = (
        replace(
            old, name=OPPOSITES[old.name], start_s=last_s - old.end_s, end_s=last_s - old.start_s
        )
        for old in reversed(scene.strokes)
    )
    return Ticks(columns, tuple(strokes))


def targets(scene: Ticks) -> tuple[NDArray[np.int64], Floats]:
    """Labels; and the seconds since a stroke's start and since its end, and its range, or NaN.

    A stroke is due once it ends: until then, a push could yet be the first half of a swipe.
    A return is labelled by its direction. Whether it counts is for the referee to say.
    """
    moving = np.asarray(scene.columns[:, 0].any(axis=1))
    time_s = np.arange(len(moving)) * TICK_S
    labels = np.zeros(len(moving), np.int64)
    timing = np.full((len(moving), 3), np.nan, np.float32)
    for stroke in scene.strokes:
        since_start_s, since_end_s = time_s - stroke.start_s, time_s - stroke.end_s
        done = since_start_s / (stroke.end_s - stroke.start_s)
        near = (done > 0.7) & (since_end_s < _STALE_S)
        labels[near] = UNSURE
        timing[near] = np.c_[since_start_s, since_end_s, np.full_like(done, stroke.range_m)][near]
        during = (done >= 0) & (done <= 1)
        if stroke.is_brisk and 2 * np.sum(moving & during) > np.sum(during):
            labels[(done >= 1) & (since_end_s < _DUE_S)] = LABELS.index(stroke.name)
    return labels, timing

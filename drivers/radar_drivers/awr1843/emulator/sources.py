"""Where an emulated board's points come from."""

import logging
from collections.abc import Callable, Iterable, Iterator
from itertools import islice, pairwise, repeat
from statistics import median
from typing import NamedTuple

import numpy as np

from radar_drivers.awr1843.packet import Points
from radar_drivers.awr1843.profile import Profile
from radar_drivers.awr1843.wire import MAX_FRAME_PERIOD_NS
from radar_drivers.errors import InputError
from radar_drivers.frames import PointCloud

_log = logging.getLogger(__name__)
_SAMPLE_FRAMES = 50
_TOLERANCE = 0.02


class TimedPoints(NamedTuple):
    """A frame that keeps its own pace instead of the profile's."""

    points: Points
    period_ns: int
    """Until the next frame."""


Source = Callable[[Profile], Iterator[Points | TimedPoints]]
"""Called at each start with the host's profile. Yields a frame's `PointCloud.points` at a time."""


def empty_scene(profile: Profile) -> Iterator[Points]:
    return repeat(np.empty((0, 5), np.float32))


def looped(capture: Iterable[PointCloud]) -> Source:
    """Play a capture over and over, whichever chip and SDK recorded it.

    It keeps its own pace, since speeds and times that do not belong together would bend a
    trajectory. If the host's profile is plainly another one, a warning is logged. `capture` must
    start afresh each time that it is iterated.
    """
    sample = list(islice(capture, _SAMPLE_FRAMES))  # A bad capture fails here, for the caller.
    if not sample:
        raise InputError("The capture holds no frames to play. Give another.")
    steps_ns = [later.time_ns - earlier.time_ns for earlier, later in pairwise(sample)]

    def play(profile: Profile) -> Iterator[TimedPoints]:
        usual_ns = round(median(steps_ns or [profile.frame_period_s * 1e9]))
        if not _fits(profile, sample, usual_ns):
            _log.warning(
                "The capture was made with another profile than the host sent. It plays with its "
                "own frame rate and Doppler step: give the host its .cfg file as --profile."
            )
        while True:
            yield from _one_pass(capture, usual_ns, profile.max_doppler_mps)

    return play


def _one_pass(
    capture: Iterable[PointCloud], usual_ns: int, max_doppler_mps: float
) -> Iterator[TimedPoints]:
    clouds = iter(capture)
    cloud = next(clouds, None)
    if cloud is None:
        raise InputError("The capture has lost its frames while playing. Start again.")
    while cloud is not None:
        following = next(clouds, None)
        period_ns = 0 if following is None else following.time_ns - cloud.time_ns
        if not 0 < period_ns <= MAX_FRAME_PERIOD_NS:  # A longer pause would pass for a dead board.
            period_ns = min(max(usual_ns, 1), MAX_FRAME_PERIOD_NS)
        yield TimedPoints(_wrapped(cloud.points, max_doppler_mps), period_ns)
        cloud = following


def _wrapped(points: Points, max_mps: float) -> Points:
    """Speeds beyond the host's profile alias, as they would on the chip."""
    beyond = np.abs(points[:, 3]) > max_mps * (1 + _TOLERANCE)
    points = points.copy()
    points[beyond, 3] = (points[beyond, 3] + max_mps) % (2 * max_mps) - max_mps
    return points


def _fits(profile: Profile, sample: list[PointCloud], period_ns: int) -> bool:
    bins = np.concatenate([cloud.points[:, 3] for cloud in sample]) / profile.doppler_step_mps
    same_rate = abs(period_ns / 1e9 / profile.frame_period_s - 1) < _TOLERANCE
    return same_rate and bool(np.all(np.abs(bins - np.rint(bins)) < _TOLERANCE))

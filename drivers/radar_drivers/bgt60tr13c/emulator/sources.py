"""Where an emulated chip's samples come from."""

import logging
from collections.abc import Callable, Iterable, Iterator
from itertools import repeat

import numpy as np
from numpy.typing import NDArray

from radar_drivers.errors import InputError
from radar_drivers.frames import MAX_CODE, Chirps, RawFrame

_log = logging.getLogger(__name__)

Samples = NDArray[np.uint16]
Source = Callable[[Chirps], Iterator[Samples]]
"""Called at each start with what the host's registers mean. Yields a frame's samples at a time."""


def empty_scene(chirps: Chirps) -> Iterator[Samples]:
    return repeat(np.full(chirps.shape, MAX_CODE // 2, np.uint16))


def looped(recording: Iterable[RawFrame]) -> Source:
    """Play a recording over and over. It must start afresh each time that it is iterated.

    The host's registers decide the shape and the pace. If they are not the recording's, a warning
    is logged, and its frames are cropped or repeated to fit.
    """
    first = next(iter(recording), None)  # A bad recording fails here, for the caller.
    if first is None:
        raise InputError("The recording holds no frames to play. Give another.")

    def play(chirps: Chirps) -> Iterator[Samples]:
        if chirps != first.chirps:
            _log.warning(
                "The recording was made with another profile than the host sent, so its ranges "
                "and speeds will be wrong: give the host its config.json as --profile."
            )
        sizes = zip(chirps.shape, first.chirps.shape, strict=True)
        fit = np.ix_(*(np.arange(wanted) % recorded for wanted, recorded in sizes))
        while True:
            yield from (frame.samples[fit] for frame in recording)

    return play

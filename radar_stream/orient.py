"""Finds how a BGT60TR13C is mounted from two swipes. It needs no network."""

from collections.abc import Callable, Iterator
from itertools import islice

from radar_drivers.bgt60tr13c import Bgt60tr13c
from radar_stream.gesture import find_rotation
from radar_stream.processing.range_doppler import Maps, RangeDoppler

TAKE_S = 3


def measure_rotation(radar: Bgt60tr13c, prompt: Callable[[str], None]) -> int:
    """`radar` must be streaming. It is read without a pause, so that no take holds old frames."""
    chirps = radar.profile.chirps
    maps = _maps(radar)

    def take(request: str) -> list[Maps]:
        prompt(request)
        return list(islice(maps, round(TAKE_S / chirps.frame_period_s)))

    left = take("Swipe to your LEFT now.")
    take("Lower your hand.")
    right = take("Swipe to your RIGHT now.")
    return find_rotation(chirps, left, right)


def _maps(radar: Bgt60tr13c) -> Iterator[Maps]:
    transform = RangeDoppler(radar.profile.chirps)
    while True:
        yield from (transform(frame.raw.samples) for frame in radar.read())

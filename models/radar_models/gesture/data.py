"""Training data from the simulator, read through the service's own processing."""

import functools
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from radar_drivers.bgt60tr13c import default_profile
from radar_models.gesture.recipe import Denoising, Scenes
from radar_stream.gesture.events import GESTURES
from radar_stream.gesture.grid import Floats, Grid, Regridder
from radar_stream.gesture.model import Denoiser
from radar_stream.gesture.views import Views
from radar_stream.processing.range_doppler import RangeDoppler
from radar_stream.simulation.gestures import (
    Scene,
    Sensor,
    empty_room,
    random_chirps,
    random_scene,
    random_sensor,
)
from radar_stream.simulation.gestures.script import TrueStroke

LABELS = ("none", *GESTURES)
UNSURE = -1
"""The label of a tick at which either answer would do."""
TICK_S = 0.03

_MAPS_PER_SCENE = 64
_DUE_S = 0.36  # after a stroke's end, which leaves time for the two looks that confirm it
_STALE_S = 0.55


@dataclass(frozen=True, slots=True)
class Ticks:
    """A row per tick."""

    columns: NDArray[np.float16]
    labels: NDArray[np.int64]
    strokes: Floats
    """The seconds since a stroke's start and since its end, and its range; NaN far from one."""


def draw_sensor(scenes: Scenes, seed: int) -> tuple[np.random.Generator, Sensor]:
    rng, chirps = np.random.default_rng(seed), default_profile().chirps
    if rng.random() < scenes.other_profile_share:
        chirps = random_chirps(rng, chirps)
    return rng, random_sensor(rng, chirps)


def clean_and_noise(settings: Denoising, seed: int) -> tuple[Floats, Floats]:
    """Maps of movement without noise, and of noise without movement, over the noise's median."""
    scenes = settings.scenes
    rng, sensor = draw_sensor(scenes, seed)
    flawless = replace(sensor, noise_codes=(0, 0, 0), offset_jitter_codes=0, spur_codes=0)
    moving = random_scene(rng, flawless, scenes.seconds, scenes.gesture_share)
    still = empty_room(rng, sensor, _MAPS_PER_SCENE * sensor.chirps.frame_period_s)
    clean, noise = (_some_maps(rng, scene, settings.grid) for scene in (moving, still))
    floor = Regridder(sensor.chirps, settings.grid).noise_power(noise[0])
    return clean / floor, noise / floor


def simulate_ticks(scenes: Scenes, denoiser: Path, seed: int) -> Ticks:
    rng, sensor = draw_sensor(scenes, seed)
    scene = random_scene(rng, sensor, scenes.seconds, scenes.gesture_share)
    return read_ticks(scene, _open_denoiser(denoiser, denoiser.stat().st_mtime_ns))


def read_ticks(scene: Scene, denoiser: Denoiser) -> Ticks:
    to_maps, views = RangeDoppler(scene.chirps), Views(scene.chirps, denoiser, TICK_S)
    held = [views.advance(to_maps(frame), index) for index, frame in enumerate(scene.samples)]
    columns = np.stack([column for column, ticks in held for _ in range(ticks)])
    labels, strokes = _targets(scene.strokes, columns[:, 0].max(axis=1) > 0)
    return Ticks(columns.astype(np.float16), labels, strokes)


def _targets(
    strokes: tuple[TrueStroke, ...], moving: NDArray[np.bool_]
) -> tuple[NDArray[np.int64], Floats]:
    """A stroke is due once it ends: until then, a push could yet be the first half of a swipe.

    A return is labelled by its direction. Whether it counts is for the referee to say.
    """
    time_s = np.arange(len(moving)) * TICK_S
    labels = np.zeros(len(moving), np.int64)
    timing = np.full((len(moving), 3), np.nan, np.float32)
    for stroke in strokes:
        since_start_s, since_end_s = time_s - stroke.start_s, time_s - stroke.end_s
        done = since_start_s / (stroke.end_s - stroke.start_s)
        near = (done > 0.7) & (since_end_s < _STALE_S)
        labels[near] = UNSURE
        timing[near] = np.c_[since_start_s, since_end_s, np.full_like(done, stroke.range_m)][near]
        during = (done >= 0) & (done <= 1)
        if stroke.is_brisk and 2 * np.sum(moving & during) > np.sum(during):
            labels[(done >= 1) & (since_end_s < _DUE_S)] = LABELS.index(stroke.name)
    return labels, timing


def _some_maps(rng: np.random.Generator, scene: Scene, grid: Grid) -> Floats:
    to_maps, regridder = RangeDoppler(scene.chirps), Regridder(scene.chirps, grid)
    frames = scene.samples[rng.choice(len(scene.samples), _MAPS_PER_SCENE)]
    return np.stack([regridder.power(to_maps(frame)) for frame in frames])


@functools.lru_cache(maxsize=1)
def _open_denoiser(path: Path, _version: int) -> Denoiser:
    return Denoiser(path, "cpu")

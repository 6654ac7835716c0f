"""Training data from the simulator, read through the service's own processing."""

import functools
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec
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
TICK_S = 0.03

_MAPS_PER_SCENE = 64


@dataclass(frozen=True, slots=True)
class Ticks:
    """A scene as the classifier sees it, with a column for each tick."""

    columns: NDArray[np.float16]
    strokes: tuple[TrueStroke, ...]


def draw_sensor(scenes: Scenes, seed: int) -> tuple[np.random.Generator, Sensor]:
    rng, chirps = np.random.default_rng(seed), default_profile().chirps
    if rng.random() < scenes.other_profile_share:
        chirps = random_chirps(rng, chirps)
    return rng, random_sensor(rng, chirps)


def draw_scene(scenes: Scenes, rng: np.random.Generator, sensor: Sensor) -> Scene:
    return random_scene(rng, sensor, scenes.seconds, scenes.gesture_share, scenes.emphasis)


def clean_and_noise(settings: Denoising, seed: int) -> tuple[Floats, Floats]:
    """Maps of movement without noise, and of noise without movement, over the noise's median."""
    scenes = settings.scenes
    rng, sensor = draw_sensor(scenes, seed)
    flawless = replace(sensor, noise_codes=(0, 0, 0), offset_jitter_codes=0, spur_codes=0)
    moving = draw_scene(scenes, rng, flawless)
    still = empty_room(rng, sensor, _MAPS_PER_SCENE * sensor.chirps.frame_period_s)
    clean, noise = (_some_maps(rng, scene, settings.grid) for scene in (moving, still))
    floor = Regridder(sensor.chirps, settings.grid).noise_power(noise[0])
    return clean / floor, noise / floor


def simulate_ticks(scenes: Scenes, denoiser: Path, folder: Path, seed: int) -> Ticks:
    """Kept in `folder`, since simulating is half of a run."""
    path = folder / f"{seed}.npz"
    if not path.exists():
        rng, sensor = draw_sensor(scenes, seed)
        scene = draw_scene(scenes, rng, sensor)
        ticks = read_ticks(scene, _open_denoiser(denoiser, denoiser.stat().st_mtime_ns))
        strokes = msgspec.json.encode(ticks.strokes, enc_hook=float).decode()
        unfinished = path.with_suffix(".partial.npz")
        np.savez(unfinished, columns=ticks.columns, strokes=strokes)
        unfinished.replace(path)
    with np.load(path) as saved:
        true = msgspec.json.decode(saved["strokes"].item(), type=tuple[TrueStroke, ...])
        return Ticks(saved["columns"], true)


def read_ticks(scene: Scene, denoiser: Denoiser) -> Ticks:
    to_maps, views = RangeDoppler(scene.chirps), Views(scene.chirps, denoiser, TICK_S)
    held = [views.advance(to_maps(frame), index) for index, frame in enumerate(scene.samples)]
    columns = np.stack([column for column, ticks in held for _ in range(ticks)])
    return Ticks(columns.astype(np.float16), scene.strokes)


def _some_maps(rng: np.random.Generator, scene: Scene, grid: Grid) -> Floats:
    to_maps, regridder = RangeDoppler(scene.chirps), Regridder(scene.chirps, grid)
    frames = scene.samples[rng.choice(len(scene.samples), _MAPS_PER_SCENE)]
    return np.stack([regridder.power(to_maps(frame)) for frame in frames])


@functools.lru_cache(maxsize=1)
def _open_denoiser(path: Path, _version: int) -> Denoiser:
    return Denoiser(path, "cpu")

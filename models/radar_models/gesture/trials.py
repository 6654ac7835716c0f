"""Scores a model file on simulated scenes, through the detector that the service runs."""

import functools
from dataclasses import dataclass, replace
from pathlib import Path

from radar_models.gesture.data import draw_scene, draw_sensor
from radar_models.gesture.recipe import Scenes
from radar_models.training import in_parallel
from radar_stream.gesture import DEFAULT_THRESHOLD, GestureDetector, GestureModel, Score, score
from radar_stream.gesture.model import Denoiser
from radar_stream.processing.range_doppler import RangeDoppler


@dataclass(frozen=True, slots=True)
class Entrant:
    model: Path
    denoiser: Path | None = None
    """In place of the one that the model was trained behind."""
    threshold: float = DEFAULT_THRESHOLD


def trial(
    entrants: tuple[Entrant, ...], scenes: Scenes, noise_codes: float | None = None
) -> tuple[list[Score], float]:
    """Each entrant's score on the same frames, and how many hours of them there were."""
    work = functools.partial(_score_scene, entrants, scenes, noise_codes)
    try:
        scores, seconds = zip(*in_parallel(work, scenes.seeds, "Scoring"), strict=True)
    finally:
        _open.cache_clear()
    return [sum(column, Score()) for column in zip(*scores, strict=True)], sum(seconds) / 3600


def report(model: Path, gestures: Scenes, everyday: Scenes) -> str:
    (mixed,), _ = trial((Entrant(model),), gestures)
    (idle,), hours = trial((Entrant(model),), everyday)
    return (
        f"simulated gestures: F1 {mixed.f1:.3f} ({mixed.found} found, {mixed.missed} missed, "
        f"{mixed.false} false)\nsimulated everyday movement: {idle.false} false in {hours:.2f} h"
    )


def _score_scene(
    entrants: tuple[Entrant, ...], scenes: Scenes, noise_codes: float | None, seed: int
) -> tuple[list[Score], float]:
    rng, sensor = draw_sensor(scenes, seed)
    if noise_codes is not None:
        sensor = replace(sensor, noise_codes=(noise_codes, noise_codes, noise_codes))
    scene = draw_scene(scenes, rng, sensor)
    maps, period_s = RangeDoppler(scene.chirps)(scene.samples), scene.chirps.frame_period_s
    scores = []
    for entrant in entrants:
        detector = GestureDetector(scene.chirps, _open(entrant), threshold=entrant.threshold)
        steps = enumerate(detector.step(frame, index) for index, frame in enumerate(maps))
        events = [(index, event.gesture) for index, event in steps if event]
        scores.append(score(events, scene.gestures, period_s))
    return scores, len(maps) * period_s


@functools.cache
def _open(entrant: Entrant) -> GestureModel:
    model = GestureModel(entrant.model, "cpu")
    if entrant.denoiser:
        model.denoiser = Denoiser(entrant.denoiser, "cpu")
    return model

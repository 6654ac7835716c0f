"""From a recipe to an ONNX file."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import msgspec
import numpy as np
import torch
from msgspec.structs import replace

from radar_drivers.errors import InputError
from radar_models.odometry.clips import Clips
from radar_models.odometry.examples import Examples, simulated_examples
from radar_models.odometry.exporting import export_odometry
from radar_models.odometry.losses import losses
from radar_models.odometry.network import MmSnn
from radar_models.odometry.recipe import Recipe
from radar_models.odometry.recordings import find_recordings, recorded_examples
from radar_models.training import best_device, console, fit, in_parallel, read_checkpoint

CHECKPOINT, MODEL = "checkpoint.pt", "odometry.onnx"


def with_recordings(recipe: Recipe, paths: Sequence[Path], drives: int | None) -> Recipe:
    """Recordings take the place of the simulated drives, unless a number of those is given."""
    recordings = find_recordings([*map(Path, recipe.data.recordings), *paths])
    if drives is None:
        drives = 0 if paths else recipe.data.drives
    data = replace(recipe.data, drives=drives, recordings=tuple(map(str, recordings)))
    has_only_pictures = any(path.is_file() for path in recordings)
    return replace(recipe, data=data, inputs=replace(recipe.inputs, snn_only=has_only_pictures))


def gather(recipe: Recipe) -> list[Examples]:
    data = recipe.data
    if data.drives <= 0 and not data.recordings:
        raise InputError("there is nothing to train on: give --data, or --drives above 0")
    paths, seeds = (
        list(map(Path, data.recordings)),
        range(data.first_seed, data.first_seed + data.drives),
    )
    return [
        *in_parallel(partial(recorded_examples, recipe), paths, "Reading recordings"),
        *in_parallel(partial(simulated_examples, recipe), seeds, "Simulating drives"),
    ]


def train(recipe: Recipe, out: Path) -> Path:
    """Carries on from the checkpoint in `out`, if there is one. Returns the ONNX file."""
    drives = gather(recipe)
    if not recipe.network.extension:
        period_s = float(np.median(np.concatenate([drive["duration_s"] for drive in drives])))
        recipe = replace(recipe, inputs=replace(recipe.inputs, period_s=period_s))
    clips = Clips(drives, recipe.inputs, device := best_device())
    console.print(f"{sum(clips.lengths)} frames of {len(clips.lengths)} drives, on {device.type}")
    torch.manual_seed(recipe.training.seed)
    torch.set_float32_matmul_precision("high")
    network = MmSnn(recipe.inputs, recipe.network).to(device)
    draw = partial(clips.draw, recipe.data.clip_frames, recipe.training.batch_size)
    fit(network, lambda rng: losses(network, draw(rng)), recipe.training, out / CHECKPOINT, recipe)
    export_odometry(network, recipe.inputs, out / MODEL)
    return out / MODEL


def export_checkpoint(checkpoint: Path, model: Path) -> None:
    saved = read_checkpoint(checkpoint)
    try:
        recipe = msgspec.json.decode(saved["recipe"], type=Recipe)
    except msgspec.DecodeError as error:
        raise InputError(f"{checkpoint} is not a checkpoint of an odometry model") from error
    network = MmSnn(recipe.inputs, recipe.network)
    network.load_state_dict(saved["network"])
    export_odometry(network, recipe.inputs, model)

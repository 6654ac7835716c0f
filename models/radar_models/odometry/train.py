"""From a recipe to an ONNX file."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import msgspec
import torch

from radar_drivers.errors import InputError
from radar_models.odometry.clips import Clips
from radar_models.odometry.examples import Examples, simulated_examples
from radar_models.odometry.exporting import export_odometry
from radar_models.odometry.losses import losses
from radar_models.odometry.network import MmSnn
from radar_models.odometry.recipe import Recipe
from radar_models.training import best_device, console, fit, in_parallel, read_checkpoint

CHECKPOINT, MODEL = "checkpoint.pt", "odometry.onnx"


def simulate(recipe: Recipe, seeds: Sequence[int]) -> list[Examples]:
    return list(in_parallel(partial(simulated_examples, recipe), seeds, "Simulating drives"))


def train(recipe: Recipe, drives: Sequence[Examples], out: Path) -> MmSnn:
    """Carries on from the checkpoint in `out`, if there is one."""
    device = best_device()
    clips = Clips(drives, recipe.inputs, device)
    console.print(f"{sum(clips.lengths)} frames of {len(drives)} drives, on {device.type}")
    return train_on(recipe, clips, out / CHECKPOINT)


def train_on(recipe: Recipe, clips: Clips, checkpoint: Path) -> MmSnn:
    torch.manual_seed(recipe.training.seed)
    torch.set_float32_matmul_precision("high")
    network = MmSnn(recipe.inputs, recipe.network).to(best_device())
    draw = partial(clips.draw, recipe.data.clip_frames, recipe.training.batch_size)
    fit(network, lambda rng: losses(network, draw(rng)), recipe.training, checkpoint, recipe)
    return network


def export_checkpoint(checkpoint: Path, model: Path) -> None:
    saved = read_checkpoint(checkpoint)
    try:
        recipe = msgspec.json.decode(saved["recipe"], type=Recipe)
    except msgspec.DecodeError as error:
        raise InputError(f"{checkpoint} is not a checkpoint of an odometry model") from error
    network = MmSnn(recipe.inputs, recipe.network)
    network.load_state_dict(saved["network"])
    export_odometry(network, recipe.inputs, model)

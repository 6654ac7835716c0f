"""Trains the denoiser, then the classifier behind it, and exports both."""

import shutil
from functools import partial
from pathlib import Path

import msgspec
import numpy as np
import torch
from torch import Generator, Tensor, nn
from torch.nn import functional

from radar_drivers.errors import InputError
from radar_models.export import export
from radar_models.gesture.data import LABELS, TICK_S, UNSURE, clean_and_noise, simulate_ticks
from radar_models.gesture.networks import Classifier, ServedClassifier, UNet
from radar_models.gesture.recipe import Classifying, Denoising, Recipe
from radar_models.gesture.windows import Windows
from radar_models.training import Losses, best_device, console, fit, in_parallel, read_checkpoint
from radar_stream.gesture.events import OPPOSITES
from radar_stream.gesture.grid import Grid
from radar_stream.gesture.model import (
    CLASSIFIER_TASK,
    DENOISER_TASK,
    Constants,
    Denoiser,
    denoiser_beside,
    digest,
)
from radar_stream.gesture.views import PLANES

MODEL, CHECKPOINT, DENOISER_CHECKPOINT = "gesture.onnx", "classifier.pt", "denoiser.pt"


def train(recipe: Recipe, out: Path) -> Path:
    """Returns the model's file. A run that was cut short is carried on."""
    denoiser = denoiser_beside(out / MODEL)
    export_denoiser(train_denoiser(recipe.denoiser, out), recipe.denoiser.grid, denoiser)
    train_classifier(recipe.classifier, simulate_windows(recipe.classifier, denoiser), out)
    export_checkpoint(out / CHECKPOINT, out / MODEL)
    return out / MODEL


def train_denoiser(settings: Denoising, out: Path) -> nn.Module:
    """The paper's way: a clean map cut at one level, plus a noise map cut at a lower one."""
    if settings.grid.size % (1 << settings.unet.levels):
        raise InputError(f"a grid of {settings.grid.size} cannot be halved at each U-Net level")
    device, size = best_device(), settings.schedule.batch_size
    pairs = in_parallel(partial(clean_and_noise, settings), settings.scenes.seeds, "Simulating")
    clean, noise = (
        torch.from_numpy(np.concatenate(maps))[:, None].to(device)
        for maps in zip(*pairs, strict=True)
    )
    cuts_db = torch.tensor(settings.noise_cuts_db, device=device)
    torch.manual_seed(settings.schedule.seed)
    network = UNet(settings.unet).to(device)

    def losses(generator: Generator) -> Losses:
        first, second = torch.randint(len(clean), (2, size), generator=generator).to(device)
        target = _cut(clean[first], settings.clean_cut_db)
        noisy = target + _cut(noise[second], cuts_db[first % 2, None, None, None])
        return {"error": functional.smooth_l1_loss(network(_db(noisy)), _db(target))}

    fit(network, losses, settings.schedule, out / DENOISER_CHECKPOINT, settings)
    return network


def simulate_windows(settings: Classifying, denoiser: Path) -> Windows:
    work = partial(simulate_ticks, settings.scenes, denoiser)
    scenes = list(in_parallel(work, settings.scenes.seeds, "Simulating"))
    hours = sum(len(scene.labels) for scene in scenes) * TICK_S / 3600
    console.print(f"simulated {len(scenes)} scenes, {hours:.1f} hours")
    return Windows(scenes, settings.window_ticks, best_device())


def train_classifier(settings: Classifying, windows: Windows, out: Path) -> None:
    device, schedule = best_device(), settings.schedule
    torch.manual_seed(schedule.seed)
    network = Classifier(settings.network, len(LABELS))
    network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]

    def losses(generator: Generator) -> Losses:
        window, labels, strokes = windows.draw(schedule.batch_size, generator)
        with torch.autocast("cuda", torch.bfloat16, enabled=device.type == "cuda"):
            logits, guessed = network(window)
        known = strokes.isfinite()
        errors = functional.smooth_l1_loss(
            guessed, strokes.nan_to_num(), reduction="none", beta=0.05
        )
        return {
            "label": functional.cross_entropy(logits, labels, ignore_index=UNSURE),
            "stroke": (errors * known).sum() / known.sum().clamp(min=1),
        }

    fit(network, losses, schedule, out / CHECKPOINT, settings)


def export_denoiser(network: nn.Module, grid: Grid, path: Path) -> None:
    inputs = {"noisy_db": torch.zeros(1, 1, grid.size, grid.size)}
    export(network, inputs, ["denoised_db"], path, task=DENOISER_TASK, constants=grid)


def export_checkpoint(checkpoint: Path, path: Path) -> None:
    """Writes the classifier, and beside it a copy of the denoiser from the checkpoint's folder."""
    saved = read_checkpoint(checkpoint)
    try:
        settings = msgspec.json.decode(saved["recipe"], type=Classifying)
        network = Classifier(settings.network, len(LABELS))
        network.load_state_dict(saved["network"])
    except (msgspec.DecodeError, RuntimeError) as error:
        raise InputError(f"{checkpoint} is not a gesture classifier's {CHECKPOINT}") from error
    denoiser = denoiser_beside(checkpoint.with_name(MODEL))
    constants = Constants(
        labels=LABELS,
        opposites=OPPOSITES,
        planes=PLANES,
        window_ticks=settings.window_ticks,
        tick_s=TICK_S,
        denoiser_sha256=digest(denoiser),
    )
    window = torch.zeros(
        1, constants.window_ticks, len(PLANES), Denoiser(denoiser, "cpu").grid.size
    )
    served, outputs = ServedClassifier(network), ["probabilities", "stroke"]
    export(served, {"window": window}, outputs, path, task=CLASSIFIER_TASK, constants=constants)
    if denoiser_beside(path).resolve() != denoiser.resolve():
        shutil.copyfile(denoiser, denoiser_beside(path))


def _cut(power: Tensor, cut_db: float | Tensor) -> Tensor:
    return power * (power >= 10 ** (cut_db / 10))


def _db(power: Tensor) -> Tensor:
    return 10 * power.clamp(min=1).log10()

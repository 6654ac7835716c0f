"""Trains the denoiser, then the classifier behind it, and exports both."""

import hashlib
import shutil
from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path

import msgspec
import numpy as np
import torch
from torch import Generator, Tensor, nn
from torch.nn import functional

from radar_drivers.errors import InputError
from radar_models.export import export
from radar_models.gesture.data import LABELS, TICK_S, Ticks, clean_and_noise, simulate_ticks
from radar_models.gesture.networks import Classifier, ServedClassifier, UNet
from radar_models.gesture.recipe import Classifying, Denoising, Recipe, Scenes
from radar_models.gesture.targets import UNSURE
from radar_models.gesture.windows import Batch, Windows
from radar_models.training import Losses, best_device, fit, in_parallel, read_checkpoint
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
_ENCODER_CHECKPOINT = "encoder.pt"
_TEMPERATURE = 2.0  # softens the tutor, whose doubts are what B0 has to learn
_CANDIDATES = 3  # windows drawn for each that B0 is shown


def train(recipe: Recipe, out: Path) -> Path:
    """Returns the model's file. A run that was cut short is carried on."""
    denoiser = denoiser_beside(out / MODEL)
    export_denoiser(train_denoiser(recipe.denoiser, out), recipe.denoiser.grid, denoiser)
    train_classifier(recipe.classifier, denoiser, out)
    export_checkpoint(out / CHECKPOINT, out / MODEL)
    return out / MODEL


def train_denoiser(settings: Denoising, out: Path) -> nn.Module:
    """The paper's way: a clean map cut at one level, plus a noise map cut at a lower one."""
    if settings.grid.size % (1 << settings.unet.levels):
        raise InputError(f"a grid of {settings.grid.size} cannot be halved at each U-Net level")
    device, size = best_device(), settings.schedule.batch_size

    @cache
    def simulated() -> list[Tensor]:
        pairs = in_parallel(partial(clean_and_noise, settings), settings.scenes.seeds, "Simulating")
        joined = map(np.concatenate, zip(*pairs, strict=True))
        return [torch.from_numpy(maps)[:, None].to(device) for maps in joined]

    cuts_db = torch.tensor(settings.noise_cuts_db, device=device)
    torch.manual_seed(settings.schedule.seed)
    network = UNet(settings.unet).to(device)

    def losses(generator: Generator) -> Losses:
        clean, noise = simulated()
        first, second = torch.randint(len(clean), (2, size), generator=generator).to(device)
        target = _cut(clean[first], settings.clean_cut_db)
        noisy = target + _cut(noise[second], cuts_db[first % 2, None, None, None])
        return {"error": functional.smooth_l1_loss(network(_db(noisy)), _db(target))}

    fit(network, losses, settings.schedule, out / DENOISER_CHECKPOINT, settings)
    return network


def train_classifier(settings: Classifying, denoiser: Path, out: Path) -> None:
    torch.manual_seed(settings.schedule.seed)
    network = _classifier(settings, denoiser)
    network.to(best_device(), memory_format=torch.channels_last)  # type: ignore[call-overload]

    @cache
    def windows() -> Windows:
        scenes = (ticks for part in settings.scenes for ticks in _simulate(part, denoiser, out))
        return Windows(scenes, settings.window_ticks, best_device())

    def label_losses(size: int, generator: Generator) -> Losses:
        return _label_losses(network, windows().draw(size, generator))

    def tutored_losses(size: int, generator: Generator) -> Losses:
        return _tutored_losses(network, windows().draw(_CANDIDATES * size, generator), generator)

    if first := settings.encoder_schedule:
        # B0's schedule is left out, so that it may change without a fresh start.
        so_far, checkpoint = msgspec.structs.replace(settings, schedule=first), _ENCODER_CHECKPOINT
        fit(network, partial(label_losses, first.batch_size), first, out / checkpoint, so_far)
    losses = partial(tutored_losses if first else label_losses, settings.schedule.batch_size)
    fit(network, losses, settings.schedule, out / CHECKPOINT, settings)


def _classifier(settings: Classifying, denoiser: Path) -> Classifier:
    return Classifier(settings, len(LABELS), Denoiser(denoiser, "cpu").grid.size)


def _simulate(scenes: Scenes, denoiser: Path, out: Path) -> Iterator[Ticks]:
    origin = msgspec.json.encode((scenes, digest(denoiser), PLANES))
    folder = out / f"scenes-{hashlib.sha256(origin).hexdigest()[:8]}"
    folder.mkdir(parents=True, exist_ok=True)
    work = partial(simulate_ticks, scenes, denoiser, folder)
    return in_parallel(work, scenes.seeds, "Simulating")


def _label_losses(network: Classifier, batch: Batch) -> Losses:
    windows, labels, strokes = batch
    logits, guessed = network.ask_tutor(network.encode(windows))
    known = strokes.isfinite()
    errors = functional.smooth_l1_loss(guessed, strokes.nan_to_num(), reduction="none", beta=0.05)
    return {
        "label": functional.cross_entropy(logits, labels, ignore_index=UNSURE),
        "stroke": (errors * known).sum() / known.sum().clamp(min=1),
    }


def _tutored_losses(network: Classifier, batch: Batch, generator: Generator) -> Losses:
    """B0 alone learns: the tutor's probabilities, mostly for windows that it is not sure of."""
    assert network.backbone
    network.eval()
    network.backbone.train()
    with torch.no_grad():
        images = network.encode(batch[0])
        taught, _ = network.ask_tutor(images)
    doubts = (1 - taught.softmax(1).amax(1)).clamp(1e-3, 0.1).sqrt().cpu()
    rows = torch.multinomial(doubts, len(doubts) // _CANDIDATES, generator=generator)
    logits = network.backbone(images[rows])
    ours, theirs = ((values / _TEMPERATURE).log_softmax(1) for values in (logits, taught[rows]))
    gap = functional.kl_div(ours, theirs, reduction="batchmean", log_target=True)
    return {"tutor": _TEMPERATURE**2 * gap}


def export_denoiser(network: nn.Module, grid: Grid, path: Path) -> None:
    inputs = {"noisy_db": torch.zeros(1, 1, grid.size, grid.size)}
    export(network, inputs, ["denoised_db"], path, task=DENOISER_TASK, constants=grid)


def export_checkpoint(checkpoint: Path, path: Path) -> None:
    """Writes the classifier, and beside it a copy of the denoiser from the checkpoint's folder."""
    saved, denoiser = read_checkpoint(checkpoint), denoiser_beside(checkpoint.with_name(MODEL))
    try:
        settings = msgspec.json.decode(saved["recipe"], type=Classifying)
        network = _classifier(settings, denoiser)
        network.load_state_dict(saved["network"])
    except (msgspec.DecodeError, RuntimeError) as error:
        raise InputError(f"{checkpoint} is not a gesture classifier's {CHECKPOINT}") from error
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

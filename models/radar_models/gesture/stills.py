"""The paper's experiment: real still maps, real noise laid over them, U-Net and EfficientNet."""

import zipfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Generator, Tensor, nn
from torch.nn import functional

from radar_drivers.errors import InputError
from radar_models.gesture.networks import UNet, efficientnet, perceptron
from radar_models.gesture.recipe import StillsStudy
from radar_models.training import Losses, Schedule, best_device, fit
from radar_stream.captures.fusion import FusionCapture
from radar_stream.processing.range_doppler import RangeDoppler

_TEST_EVERY = 5  # blocks
_MAX_NOISE_FRAMES = 1000
_TEST_DRAWS = 5  # of noise, for each still


@dataclass(frozen=True, slots=True)
class Part:
    """The stills and the noise of one side of the split. Brightness runs from 0 to 1."""

    stills: Tensor
    labels: Tensor
    noise: Tensor
    """By level, and then as the stills are. Level 0 is no noise."""

    def noisy(self, rows: Tensor, level: Tensor | int, generator: Generator) -> Tensor:
        """On a scale of decibels, the stronger of two echoes all but hides the other."""
        picks = torch.randint(self.noise.shape[1], rows.shape, generator=generator)
        return torch.maximum(self.stills[rows], self.noise[level, picks])

    def draw(self, count: int, generator: Generator, levels: int) -> tuple[Tensor, Tensor]:
        """Rows, and their stills under any of the first `levels` levels of noise."""
        rows = torch.randint(len(self.stills), (count,), generator=generator)
        level = torch.randint(levels, (count,), generator=generator)
        return rows, self.noisy(rows, level, generator)


@dataclass(frozen=True, slots=True)
class Outcome:
    accuracy: dict[str, list[float]]
    """For each method, by level of noise."""
    test_count: int
    examples: dict[str, Tensor]
    """A still of each gesture, at each stage."""


class _TwoFeatures(nn.Module):
    """The Doppler centroid and the lit area."""

    def __init__(self, labels: int) -> None:
        super().__init__()
        self.head = perceptron(2, labels)

    def forward(self, stills: Tensor) -> Tensor:
        by_doppler = stills.sum((1, 2))
        axis = torch.linspace(-1, 1, stills.shape[-1], device=stills.device)
        centroid = by_doppler @ axis / by_doppler.sum(1).clamp(min=1e-6)
        logits: Tensor = self.head(torch.stack([centroid, (stills > 0).float().mean((1, 2, 3))], 1))
        return logits


def run(stills: Path, noise: Path, settings: StillsStudy, out: Path) -> Outcome:
    train, test = split(stills, noise, settings)
    levels, labels = len(train.noise), int(train.labels.max()) + 1
    unet = _train_unet(train, settings, out / "unet.pt")

    def denoise(images: Tensor) -> Tensor:
        with torch.no_grad():
            return unet(images)  # type: ignore[no-any-return]

    methods: dict[str, tuple[Callable[[], nn.Module], Callable[[Tensor], Tensor], int]] = {
        "Two features": (lambda: _TwoFeatures(labels), torch.clone, levels),
        "B0, trained on clean stills": (lambda: efficientnet(1, labels), torch.clone, 1),
        "B0, trained on noisy stills": (lambda: efficientnet(1, labels), torch.clone, levels),
        "U-Net, then B0": (lambda: efficientnet(1, labels), denoise, levels),
    }
    accuracy = {}
    for number, (name, (build, prepare, seen)) in enumerate(methods.items()):
        torch.manual_seed(settings.classifier.seed)
        network, checkpoint = build().to(best_device()), out / f"classifier-{number}.pt"
        _train_classifier(network, prepare, train, seen, settings, checkpoint)
        accuracy[name] = [_accuracy(network, prepare, test, level) for level in range(levels)]
    return Outcome(accuracy, len(test.labels), _examples(test, denoise))


def split(stills: Path, noise: Path, settings: StillsStudy) -> tuple[Part, Part]:
    """Neighbouring stills are alike, so whole blocks are held back, and so is the last noise."""
    images, labels, numbers = _read_stills(stills)
    held = (numbers - numbers.min()) // settings.block % _TEST_EVERY == _TEST_EVERY // 2
    if not held.any():
        raise InputError(f"{stills} has too few stills to split into blocks of {settings.block}")
    images = functional.adaptive_avg_pool2d(images, settings.size)
    maps = _noise_maps(noise, images[~held], settings)
    late = torch.arange(maps.shape[1]) >= maps.shape[1] * (1 - 1 / _TEST_EVERY)
    train, test = (
        Part(*(x.to(best_device()) for x in (images[rows], labels[rows], maps[:, frames])))
        for rows, frames in ((~held, ~late), (held, late))
    )
    return train, test


def _read_stills(path: Path) -> tuple[Tensor, Tensor, Tensor]:
    file = path / "stills.npz" if path.is_dir() else path
    try:
        with np.load(file, allow_pickle=False) as archive:
            images, names, numbers = archive["images"], archive["labels"], archive["numbers"]
    except (OSError, ValueError, TypeError, KeyError, EOFError, zipfile.BadZipFile) as error:
        raise InputError(f"cannot read images, labels and numbers from {file}: {error}") from error
    alike = names.shape == numbers.shape == images.shape[:1] and numbers.dtype.kind in "iu"
    if images.ndim != 3 or images.dtype != np.uint8 or not images.any() or not alike:
        raise InputError(f"{file} must hold 8-bit images, each with a label and a number")
    labels = np.unique(names, return_inverse=True)[1]
    return torch.tensor(images)[:, None] / 255, torch.tensor(labels), torch.tensor(numbers).long()


def _noise_maps(recording: Path, stills: Tensor, settings: StillsStudy) -> Tensor:
    """Each antenna's map of each frame, cut at each level.

    The stills have no scale of decibels. So the noise is made to span the middle 80 % of their
    brightness, where no threshold could part the two.
    """
    capture = FusionCapture(recording)
    if len(capture) < 2 * _TEST_EVERY:
        raise InputError(f"{recording} has too few frames to take noise from")
    to_maps = RangeDoppler(capture.chirps)
    frames = zip(capture, range(_MAX_NOISE_FRAMES), strict=False)
    amplitude = torch.tensor(np.abs(np.concatenate([to_maps(f.samples) for f, _ in frames])))
    amplitude = functional.interpolate(amplitude[:, None], stills.shape[-2:], mode="bilinear")
    level = amplitude.clamp(min=1e-6).log()
    dim, bright = np.quantile(stills[stills > 0], [0.1, 0.9])
    maps = [torch.zeros_like(level)]
    for share in settings.lit_shares:
        cut, top = np.quantile(level, [1 - share, 1 - share / 100])
        scaled = dim + (bright - dim) * (level - cut) / max(top - cut, 1e-6)
        maps.append(scaled.clamp(max=1) * (level > cut))
    return torch.stack(maps)


def _train_unet(part: Part, settings: StillsStudy, checkpoint: Path) -> UNet:
    schedule: Schedule = settings.denoiser
    torch.manual_seed(schedule.seed)
    network = UNet(settings.unet, full_scale=1.0).to(best_device())

    def losses(generator: Generator) -> Losses:
        rows, noisy = part.draw(schedule.batch_size, generator, len(part.noise))
        return {"error": 100 * functional.mse_loss(network(noisy), part.stills[rows])}

    fit(network, losses, schedule, checkpoint, settings)
    return network


def _train_classifier(
    network: nn.Module,
    prepare: Callable[[Tensor], Tensor],
    part: Part,
    levels: int,
    settings: StillsStudy,
    checkpoint: Path,
) -> None:
    def losses(generator: Generator) -> Losses:
        rows, noisy = part.draw(settings.classifier.batch_size, generator, levels)
        return {"label": functional.cross_entropy(network(prepare(noisy)), part.labels[rows])}

    fit(network, losses, settings.classifier, checkpoint, settings)


@torch.no_grad()
def _accuracy(
    network: nn.Module, prepare: Callable[[Tensor], Tensor], part: Part, level: int
) -> float:
    generator = Generator().manual_seed(0)
    right = [
        network(prepare(part.noisy(rows, level, generator))).argmax(1) == part.labels[rows]
        for rows in torch.split(
            torch.arange(len(part.labels)).repeat(_TEST_DRAWS if level else 1), 256
        )
    ]
    return torch.cat(right).float().mean().item()


def _examples(part: Part, denoise: Callable[[Tensor], Tensor]) -> dict[str, Tensor]:
    rows = torch.stack(
        [(part.labels == label).nonzero()[0, 0] for label in range(int(part.labels.max()) + 1)]
    )
    examples = {"clean": part.stills[rows]}
    for level in range(1, len(part.noise)):
        noisy = part.noisy(rows, level, Generator().manual_seed(0))
        lit = (part.noise[level] > 0).float().mean()
        examples |= {f"{lit:.0%} lit": noisy, f"{lit:.0%} lit, U-Net": denoise(noisy)}
    return {name: images[:, 0].cpu() for name, images in examples.items()}

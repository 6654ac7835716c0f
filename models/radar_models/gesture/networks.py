"""The two networks."""

import math
from itertools import pairwise

import timm
import torch
from torch import Tensor, nn
from torch.nn import functional

from radar_models.gesture.features import picture, sweep_and_travel, tracks
from radar_models.gesture.recipe import Classifying, UNetShape
from radar_stream.gesture.views import PLANES

_FULL_SCALE_DB = 20.0


class UNet(nn.Module):
    """Gives the share of each cell to keep, so it can remove noise but never invent an echo."""

    def __init__(self, shape: UNetShape, full_scale: float = _FULL_SCALE_DB) -> None:
        super().__init__()
        self.full_scale = full_scale
        widths = [shape.channels << level for level in range(shape.levels + 1)]
        steps = list(pairwise(widths))
        self.first = _block(1, widths[0])
        self.down = nn.ModuleList(_block(narrow, wide) for narrow, wide in steps)
        self.narrow = nn.ModuleList(nn.Conv2d(wide, narrow, 1) for narrow, wide in steps[::-1])
        self.up = nn.ModuleList(_block(2 * narrow, narrow) for narrow, _ in steps[::-1])
        self.last = nn.Conv2d(widths[0], 1, 1)

    def forward(self, noisy: Tensor) -> Tensor:
        features, skips = self.first(noisy / self.full_scale), []
        for down in self.down:
            skips.append(features)
            features = down(functional.max_pool2d(features, 2))
        for narrow, up in zip(self.narrow, self.up, strict=True):
            enlarged = functional.interpolate(narrow(features), scale_factor=2.0)
            features = up(torch.cat([skips.pop(), enlarged], 1))
        return noisy * torch.sigmoid(self.last(features))


class Cut(nn.Module):
    """What stands in for the U-Net in an ablation: a plain threshold."""

    def __init__(self, cut_db: float) -> None:
        super().__init__()
        self.cut_db = cut_db

    def forward(self, noisy: Tensor) -> Tensor:
        return noisy * (noisy >= self.cut_db)


class Classifier(nn.Module):
    """From a window of views: a logit for each label, and the stroke's timing and range.

    The tutor is a small head that gives both, and is far cheaper to train than B0. It trains the
    encoder, and then teaches B0 the labels. The two-feature baseline is a tutor alone.
    """

    def __init__(self, settings: Classifying, labels: int, grid_size: int) -> None:
        super().__init__()
        self.encoder: nn.Module = nn.Identity()
        self.backbone: nn.Module | None = None
        if settings.network == "two_features":
            self.features, self.tutor = sweep_and_travel, perceptron(2, labels + 3)
            return
        blank = picture(tracks(torch.zeros(1, settings.window_ticks, len(PLANES), grid_size)))
        self.features, self.encoder = picture, _encoder(blank.shape[1], settings.channels)
        self.backbone = efficientnet(settings.channels, labels)
        self.tutor = _tutor(settings.channels, settings.window_ticks // 4, labels + 3)

    def forward(self, window: Tensor) -> tuple[Tensor, Tensor]:
        image = self.encode(tracks(window))
        logits, stroke = self.ask_tutor(image)
        return self.backbone(image) if self.backbone else logits, stroke

    def ask_tutor(self, image: Tensor) -> tuple[Tensor, Tensor]:
        outputs = self.tutor(image)
        return outputs[:, :-3], outputs[:, -3:]

    def encode(self, tracks: Tensor) -> Tensor:
        image: Tensor = self.encoder(self.features(tracks))
        return image


class ServedClassifier(nn.Module):
    def __init__(self, classifier: Classifier) -> None:
        super().__init__()
        self.classifier = classifier

    def forward(self, window: Tensor) -> tuple[Tensor, Tensor]:
        logits, stroke = self.classifier(window)
        return logits.softmax(1), stroke


def perceptron(inputs: int, outputs: int) -> nn.Module:
    hidden = [nn.Linear(inputs, 64), nn.ReLU(), nn.Linear(64, 64), nn.ReLU()]
    return nn.Sequential(nn.BatchNorm1d(inputs), *hidden, nn.Linear(64, outputs))


def efficientnet(channels: int, outputs: int) -> nn.Module:
    network: nn.Module = timm.create_model(
        "efficientnet_b0", in_chans=channels, num_classes=outputs
    )
    # timm scales this layer by its few outputs, which makes the first logits huge.
    nn.init.normal_(network.get_parameter("classifier.weight"), std=0.01)
    for block in network.modules():
        if getattr(block, "has_skip", False):
            # Residual blocks start as the identity, so a short run gets somewhere.
            last_norm = [part for part in block.modules() if isinstance(part, nn.BatchNorm2d)][-1]
            nn.init.zeros_(last_norm.weight)
        if isinstance(block, nn.Conv2d):
            block.__class__ = _SmallConv
    return network


class _SmallConv(nn.Conv2d):
    """The same result as its base, several times faster to train on a CPU for tiny images.

    It leaves out the taps that can only meet padding, and uses a matrix product where it can.
    """

    def forward(self, input: Tensor) -> Tensor:
        if torch.compiler.is_exporting():
            return super().forward(input)
        down, across = (size // 2 for size in self.kernel_size)
        rows, columns = min(down, input.shape[2] - 1), min(across, input.shape[3] - 1)
        taps = self.weight[
            ..., down - rows : down + rows + 1, across - columns : across + columns + 1
        ]
        padded = functional.pad(input, (columns, columns, rows, rows)) if rows or columns else input
        if self.groups > 1 or columns:
            return functional.conv2d(padded, taps, self.bias, self.stride, groups=self.groups)
        pixels = padded.movedim(1, 3)
        if rows or self.stride != (1, 1):
            height, (step, sidestep) = input.shape[2], self.stride
            shifted = [
                pixels[:, row : row + height : step, ::sidestep] for row in range(2 * rows + 1)
            ]
            pixels = torch.cat(shifted, 3)
        return functional.linear(pixels, taps.movedim(1, 3).flatten(1), self.bias).movedim(3, 1)


def _encoder(inputs: int, channels: int) -> nn.Module:
    """Makes B0's image, with a row for every four ticks.

    B0 narrows to 16 channels at once, and learns slowly if they must hold the raw tracks.
    """
    steps = ((inputs, 2), (channels, 2), (channels, 1), (channels, 1))
    return nn.Sequential(*(_over_time(width, channels, stride) for width, stride in steps))


def _tutor(channels: int, rows: int, outputs: int) -> nn.Module:
    hidden = [nn.Linear(channels * math.ceil(rows / 2), 96), nn.SiLU()]
    return nn.Sequential(
        _over_time(channels, channels, 2), nn.Flatten(), *hidden, nn.Linear(96, outputs)
    )


def _over_time(inputs: int, outputs: int, stride: int) -> nn.Module:
    convolution = _SmallConv(inputs, outputs, (3, 1), (stride, 1), (1, 0), bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.SiLU())


def _block(inputs: int, outputs: int) -> nn.Sequential:
    layers = []
    for width in (inputs, outputs):
        convolution = nn.Conv2d(width, outputs, 3, padding=1, bias=False)
        layers += [convolution, nn.BatchNorm2d(outputs), nn.ReLU()]
    return nn.Sequential(*layers)

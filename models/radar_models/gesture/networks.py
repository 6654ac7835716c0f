"""The two networks."""

from itertools import pairwise

import timm
import torch
from torch import Tensor, nn
from torch.nn import functional

from radar_models.gesture.recipe import UNetShape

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
    """From a window of views: a logit for each label, and the stroke's timing and range."""

    def __init__(self, network: str, labels: int) -> None:
        super().__init__()
        full = network == "efficientnet_b0"
        self.features = picture if full else sweep_and_travel
        self.backbone = efficientnet(48, labels + 3) if full else perceptron(2, labels + 3)

    def forward(self, window: Tensor) -> tuple[Tensor, Tensor]:
        outputs = self.backbone(self.features(window)).float()
        return outputs[:, :-3], outputs[:, -3:]


class ServedClassifier(nn.Module):
    def __init__(self, classifier: Classifier) -> None:
        super().__init__()
        self.classifier = classifier

    def forward(self, window: Tensor) -> tuple[Tensor, Tensor]:
        logits, stroke = self.classifier(window)
        return logits.softmax(1), stroke


def picture(window: Tensor) -> Tensor:
    """Windows by tick, plane and bin, as images with time down the rows.

    Amplitudes appear twice: on a log scale, and against the tick's strongest, which picks out the
    hand at any gain. The means are dimmed where there is little to take a mean of.
    """
    planes = window.transpose(1, 2)
    amplitudes, means = planes[:, :3], planes[:, 3:]
    level = torch.log(1 + 2 * amplitudes) / 3
    relative = amplitudes / (amplitudes.amax(3, keepdim=True) + 0.5)
    by_range, _, by_angle = torch.split(relative + level / 2, 1, 1)
    means = means * torch.cat([by_range, by_angle, by_range, by_range], 1)
    phasors = means[:, 2:]
    nearby = 2 * functional.avg_pool2d(phasors, (3, 7), 1, (1, 3))
    turns = [_turn(phasors, nearby, ticks) for ticks in (3, 7)]
    # B0 costs by the pixel, so each 2 x 2 patch becomes one pixel with four times the channels.
    return functional.pixel_unshuffle(torch.cat([level, relative, means, *turns], 1), 2)


def _turn(phasors: Tensor, reference: Tensor, ticks: int) -> Tensor:
    """The sine of the angle's change over `ticks`, which no offset between antennas affects."""
    earlier = functional.pad(reference[:, :, :-ticks], (0, 0, ticks, 0))
    return phasors[:, 1:] * earlier[:, :1] - phasors[:, :1] * earlier[:, 1:]


def sweep_and_travel(window: Tensor) -> Tensor:
    """The baseline's two features: how the angle and the range changed over the last 0.7 s."""
    planes = window.transpose(1, 2)[:, :, -24:]
    power = planes[:, :1] ** 2
    weights = power / (power.sum(3, keepdim=True) + 0.02 * power.amax((2, 3), keepdim=True) + 0.1)
    phasors = (planes[:, 5:] * weights).sum(3, keepdim=True)
    sweep, travel = _turn(phasors, phasors, 2), planes[:, 3:4] * weights
    return torch.cat([sweep.sum((2, 3)), travel.sum((2, 3))], 1)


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
        if isinstance(block, nn.Conv2d) and block.groups > 1:
            block.__class__ = _Depthwise
    return network


class _Depthwise(nn.Conv2d):
    """Leaves out the taps that can only ever meet padding.

    The result is the same. But B0's late maps are smaller here than its kernels, and for those
    PyTorch's backward pass on a CPU is twenty times slower.
    """

    def forward(self, input: Tensor) -> Tensor:
        reach = self.kernel_size[0] // 2
        rows, columns = (min(reach, length - 1) for length in input.shape[2:])
        if not self.training or rows == columns == reach:
            return super().forward(input)
        taps = self.weight[
            ..., reach - rows : reach + rows + 1, reach - columns : reach + columns + 1
        ]
        padded = functional.pad(input, (columns, columns, rows, rows))
        return functional.conv2d(padded, taps, None, self.stride, groups=self.groups)


def _block(inputs: int, outputs: int) -> nn.Sequential:
    layers = []
    for width in (inputs, outputs):
        convolution = nn.Conv2d(width, outputs, 3, padding=1, bias=False)
        layers += [convolution, nn.BatchNorm2d(outputs), nn.ReLU()]
    return nn.Sequential(*layers)

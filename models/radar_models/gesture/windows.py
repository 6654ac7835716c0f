"""Batches of windows for the classifier, cut from simulated ticks and varied."""

import math
from collections.abc import Iterable

import torch
from torch import Generator, Tensor
from torch.nn import functional

from radar_drivers.errors import InputError
from radar_models.gesture.data import LABELS, Ticks
from radar_models.gesture.features import AZIMUTH, PARTS, tracks
from radar_models.gesture.targets import backwards, targets
from radar_models.gesture.variation import vary
from radar_stream.gesture.views import BY_DOPPLER

Batch = tuple[Tensor, Tensor, Tensor]
"""Windows of tracks, with the label and the stroke of each one's last tick."""

_MIRRORED = [LABELS.index({"left": "right", "right": "left"}.get(name, name)) for name in LABELS]
_RECENT_TICKS = 22
_POOL_WEIGHTS = (2, 3, 1)


class Windows:
    """Scenes lie end to end, each forwards and backwards. A join is like a gap in a stream."""

    def __init__(self, scenes: Iterable[Ticks], length: int, device: torch.device) -> None:
        takes = [_tensors(take) for scene in scenes for take in (scene, backwards(scene))]
        self._tracks, self._labels, self._strokes, quick = (
            torch.cat(tensors).to(device) for tensors in zip(*takes, strict=True)
        )
        self._ages = torch.arange(length - 1, -1, -1, device=device)
        # Windows end at a gesture, after other quick movement, or after any. The rest are easy.
        other = (_recent(quick) > 3) & (self._labels == 0)
        masks = self._labels > 0, other, _recent(self._tracks[:, 0] > 0) > 0
        self._pools = [mask.nonzero()[:, 0] for mask in masks]
        if not all(map(len, self._pools)):
            raise InputError("the simulated scenes hold too little movement: ask for more of them")

    def draw(self, count: int, generator: Generator) -> Batch:
        each = (math.ceil(count / sum(_POOL_WEIGHTS)),)
        pools = [
            pool
            for pool, weight in zip(self._pools, _POOL_WEIGHTS, strict=True)
            for _ in range(weight)
        ]
        picks = [pool[torch.randint(len(pool), each, generator=generator)] for pool in pools]
        ends = torch.cat(picks)[:count]
        pace, mirror = torch.rand(2, len(ends), generator=generator).to(ends.device)
        pace, mirror = 0.85 + 0.3 * pace, mirror < 0.5
        ticks = (ends[:, None] - (self._ages * pace[:, None]).round().long()).clamp(min=0)
        windows = functional.embedding(ticks, self._tracks).float().mT.contiguous()
        labels, strokes = self._labels[ends], self._strokes[ends]
        vary(windows, labels, generator)
        windows[:, AZIMUTH][:, PARTS:] *= torch.where(mirror, -1, 1)[:, None, None]
        strokes[:, :2] /= pace[:, None]
        swapped = torch.tensor(_MIRRORED, device=ends.device)[labels]
        return windows, torch.where(mirror & (labels > 0), swapped, labels), strokes


def _tensors(scene: Ticks) -> tuple[Tensor, ...]:
    """For each tick: its tracks, its targets, and whether it shows quick movement."""
    columns = torch.from_numpy(scene.columns).float()
    power, middle = columns[:, BY_DOPPLER.start].square(), columns.shape[2] // 2
    quick = power[:, middle - 1 : middle + 2].sum(1) < 0.75 * power.sum(1)
    return tracks(columns[None])[0].T.half(), *map(torch.from_numpy, targets(scene)), quick


def _recent(flags: Tensor) -> Tensor:
    """How many of the last few ticks were flagged."""
    total = flags.cumsum(0)
    return total - functional.pad(total[:-_RECENT_TICKS], (_RECENT_TICKS, 0))

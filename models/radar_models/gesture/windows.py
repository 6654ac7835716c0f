"""Batches of windows for the classifier, cut from simulated ticks and varied."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Generator, Tensor
from torch.nn import functional

from radar_drivers.errors import InputError
from radar_models.gesture.data import LABELS, Ticks
from radar_stream.gesture.views import PLANES

_BY_ANGLE = [index for index, name in enumerate(PLANES) if name.endswith("by angle")]
_BY_DOPPLER = PLANES.index("amplitude by Doppler")
_SINE = PLANES.index("sine of the angle by range")
_MIRRORED = [LABELS.index({"left": "right", "right": "left"}.get(name, name)) for name in LABELS]
_RECENT_TICKS = 18


class Windows:
    """Scenes lie end to end. A window across a join is like one across a gap in a stream."""

    def __init__(self, scenes: Sequence[Ticks], length: int, device: torch.device) -> None:
        def joined(name: str) -> Tensor:
            arrays = [getattr(scene, name) for scene in scenes]
            return torch.from_numpy(np.concatenate(arrays)).to(device)

        self._columns, self._labels, self._strokes = map(joined, ("columns", "labels", "strokes"))
        self._ages = torch.arange(length - 1, -1, -1, device=device)
        self._pools = self._find_pools()
        if not all(map(len, self._pools)):
            raise InputError("the simulated scenes hold no gesture: ask for more of them")

    def _find_pools(self) -> list[Tensor]:
        """Where windows may end: at a gesture, after other quick movement, after any movement.

        Each pool gives a third of a batch. Most ticks are easy, and would teach nothing.
        """
        power = self._columns[:, _BY_DOPPLER].float() ** 2
        middle, total = power.shape[1] // 2, power.sum(1)
        quick = power[:, middle - 1 : middle + 2].sum(1) < 0.75 * total
        masks = self._labels > 0, (_recent(quick) > 3) & (self._labels == 0), _recent(total > 0) > 0
        return [mask.nonzero()[:, 0] for mask in masks]

    def draw(self, count: int, generator: Generator) -> tuple[Tensor, Tensor, Tensor]:
        """Windows, with the label and the stroke of each one's last tick."""
        device, each = self._columns.device, (math.ceil(count / len(self._pools)),)
        picks = [pool[torch.randint(len(pool), each, generator=generator)] for pool in self._pools]
        ends = torch.cat(picks)[:count]
        pace, gain, mirror = torch.rand(3, count, generator=generator).to(device)
        pace = 0.88 + 0.24 * pace
        ticks = ends[:, None] - (self._ages * pace[:, None]).round().long()
        windows = self._columns[ticks.clamp(min=0)].float()
        windows[:, :, :3] *= (0.7 + 0.7 * gain)[:, None, None, None]
        strokes = self._strokes[ends]
        strokes[:, :2] /= pace[:, None]
        labels = self._labels[ends]
        swapped = torch.tensor(_MIRRORED, device=device)[labels]
        return (
            torch.where(mirror[:, None, None, None] < 0.5, _mirrored(windows), windows),
            torch.where((mirror < 0.5) & (labels > 0), swapped, labels),
            strokes,
        )


def _mirrored(windows: Tensor) -> Tensor:
    mirrored = windows.clone()
    for plane in _BY_ANGLE:
        mirrored[:, :, plane] = windows[:, :, plane].flip(-1)
    mirrored[:, :, _SINE] *= -1
    return mirrored


def _recent(flags: Tensor) -> Tensor:
    """How many of the last few ticks were flagged."""
    total = flags.cumsum(0)
    return total - functional.pad(total[:-_RECENT_TICKS], (_RECENT_TICKS, 0))

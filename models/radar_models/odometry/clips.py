"""Keeps examples on the training device, and serves batches of short clips from them."""

from collections.abc import Sequence

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from radar_drivers.errors import InputError
from radar_models.odometry.examples import PICTURES, Examples
from radar_stream.odometry.features import InputSpec


class _Pictures:
    """Pictures are nearly empty, so only their lit values are kept."""

    def __init__(
        self, rows: "sparse.csr_array", shape: tuple[int, ...], device: torch.device
    ) -> None:
        self._shape, self._size = shape, rows.shape[1]
        self._starts = torch.as_tensor(rows.indptr, dtype=torch.int64, device=device)
        self._cells = torch.as_tensor(rows.indices, dtype=torch.int32, device=device)
        self._values = torch.as_tensor(rows.data, dtype=torch.float16, device=device)

    def __getitem__(self, frames: Tensor) -> Tensor:
        flat = frames.flatten()
        starts, counts = self._starts[flat], self._starts[flat + 1] - self._starts[flat]
        row = torch.repeat_interleave(counts)
        lit = torch.arange(len(row), device=row.device) + (starts - counts.cumsum(0) + counts)[row]
        pictures = self._values.new_zeros(len(flat), self._size)
        pictures[row, self._cells[lit]] = self._values[lit]
        return pictures.reshape(*frames.shape, *self._shape)


class Clips:
    def __init__(self, drives: Sequence[Examples], spec: InputSpec, device: torch.device) -> None:
        self._device = device
        self._columns: dict[str, Tensor | _Pictures] = {}
        for name in drives[0]:
            parts = [drive[name] for drive in drives]
            if name in PICTURES:
                rows = sparse.vstack(parts, format="csr")
                self._columns[name] = _Pictures(rows, spec.shapes()[name], device)
            else:
                self._columns[name] = torch.as_tensor(np.concatenate(parts), device=device)
        self.lengths = [len(drive["twist"]) for drive in drives]
        self._firsts = np.cumsum([0, *self.lengths])
        self._starts: dict[int, Tensor] = {}

    def draw(self, frames: int, count: int, generator: torch.Generator) -> dict[str, Tensor]:
        """`count` clips of `frames` frames each, none of which spans two drives."""
        if frames not in self._starts:
            if max(self.lengths) < frames:
                raise InputError(f"no drive has the {frames} frames that a clip needs")
            ranges = map(np.arange, self._firsts[:-1], self._firsts[1:] - frames + 1)
            self._starts[frames] = torch.as_tensor(np.concatenate(list(ranges)))
        starts = self._starts[frames]
        chosen = starts[torch.randint(len(starts), (count,), generator=generator)]
        return self._gather(torch.arange(frames)[:, None] + chosen)

    def whole_drives(self) -> dict[str, Tensor]:
        """Every drive as one batch. Shorter ones repeat their last frame."""
        frames = np.arange(max(self.lengths))[:, None] + self._firsts[:-1]
        return self._gather(torch.as_tensor(np.minimum(frames, self._firsts[1:] - 1)))

    def _gather(self, frames: Tensor) -> dict[str, Tensor]:
        frames = frames.to(self._device)
        batch = {name: column[frames] for name, column in self._columns.items()}
        return {name: x.float() if x.is_floating_point() else x.long() for name, x in batch.items()}

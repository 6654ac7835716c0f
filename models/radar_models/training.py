"""The training loop that every model shares: progress, checkpoints and resuming."""

import math
import multiprocessing
import os
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

import msgspec
import torch
from rich.console import Console
from rich.progress import track
from torch import Tensor, nn

from radar_drivers.errors import InputError
from radar_models.recipes import Section

Item = TypeVar("Item")
Result = TypeVar("Result")
Count = Annotated[int, msgspec.Meta(ge=1)]
Losses = dict[str, Tensor]

_CHECKPOINT_EVERY_S = 30.0
_MIN_PARALLEL_ITEMS = 4  # a worker takes seconds to import PyTorch
_MUON_SIDES = range(16, 113)  # of a matrix's shorter side: larger ones cost more than they gain
_MUON_MOMENTUM = 0.9
console = Console(stderr=True, markup=False, highlight=False, soft_wrap=True)


class Schedule(Section, frozen=True, kw_only=True):
    steps: Count
    batch_size: Count
    learning_rate: Annotated[float, msgspec.Meta(gt=0)]
    optimiser: Literal["adamw", "muon", "rmsprop"] = "adamw"
    decay: Literal["cosine", "quarters"] = "cosine"
    """`quarters` multiplies the rate by 0.75 after each quarter of the steps."""
    weight_decay: float = 0.0
    seed: int = 0

    def learning_rate_at(self, step: int) -> float:
        progress = step / self.steps
        if self.decay == "quarters":
            return self.learning_rate * 0.75 ** math.floor(4 * progress)
        warm_up = min(1.0, (step + 1) / (0.03 * self.steps))
        return self.learning_rate * warm_up * (1 + math.cos(math.pi * progress)) / 2


def best_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def progress(items: Iterable[Item], description: str, total: int | None = None) -> Iterable[Item]:
    return track(items, description, total=total, console=console, disable=not console.is_terminal)


def in_parallel(
    work: Callable[[Item], Result], items: Sequence[Item], description: str
) -> Iterator[Result]:
    """`work` on each item, in order, on every core that this process may use."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    if cores == 1 or len(items) < _MIN_PARALLEL_ITEMS:
        yield from progress(map(work, items), description, len(items))
        return
    with ProcessPoolExecutor(cores, multiprocessing.get_context("spawn")) as pool:
        yield from progress(pool.map(work, items), description, len(items))


@contextmanager
def _without_denormals() -> Iterator[None]:
    """Gradients come near 0 late in a run, and denormal ones halve a CPU's speed."""
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(False)


@_without_denormals()
def fit(
    network: nn.Module,
    losses: Callable[[torch.Generator], Losses],
    schedule: Schedule,
    checkpoint: Path,
    recipe: object,
) -> None:
    """Minimises the sum of `losses`, which draws a batch with the generator that it is given.

    An earlier run of the same `recipe` is carried on from its checkpoint. Each step has its own
    seed, so a resumed run sees the batches that an unbroken one would have.
    """
    optimiser = _optimiser(network, schedule)
    recipe_json = msgspec.json.encode(recipe).decode()
    first_step = _resume(checkpoint, recipe_json, network, optimiser)
    network.train()
    saved_s, sums, count = time.monotonic(), dict[str, Tensor](), 0
    for step in progress(range(first_step, schedule.steps), "Training"):
        for group in optimiser.param_groups:
            group["lr"] = schedule.learning_rate_at(step)
        parts = losses(torch.Generator().manual_seed(schedule.seed * 2**32 + step))
        optimiser.zero_grad()
        torch.stack(list(parts.values())).sum().backward()  # type: ignore[no-untyped-call]
        nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        optimiser.step()

        sums, count = {name: sums.get(name, 0) + x.detach() for name, x in parts.items()}, count + 1
        if time.monotonic() - saved_s > _CHECKPOINT_EVERY_S or step + 1 == schedule.steps:
            means = ", ".join(f"{name} {total / count:.4f}" for name, total in sums.items())
            if not all(total.isfinite() for total in sums.values()):
                raise InputError(f"training diverged ({means}): lower the learning rate")
            console.print(f"step {step + 1} of {schedule.steps}: {means}")
            state = {"network": network.state_dict(), "optimiser": optimiser.state_dict()}
            _save(checkpoint, {**state, "recipe": recipe_json, "step": step + 1})
            saved_s, sums, count = time.monotonic(), {}, 0
    network.eval()


def read_checkpoint(path: Path) -> dict[str, Any]:
    """Holds `network`, `optimiser`, `step`, and the `recipe` as JSON. No code in it is run."""
    try:
        checkpoint = torch.load(path, map_location="cpu", weights_only=True)
    except OSError as error:
        raise InputError(f"cannot read the checkpoint {path}: {error.strerror}") from error
    except Exception as error:  # what PyTorch raises depends on the damage
        raise InputError(f"{path} is not a checkpoint of radar-models") from error
    if not isinstance(checkpoint, dict) or not {"network", "recipe", "step"} <= checkpoint.keys():
        raise InputError(f"{path} is not a checkpoint of radar-models")
    return checkpoint


def _optimiser(network: nn.Module, schedule: Schedule) -> torch.optim.Optimizer:
    if schedule.optimiser == "rmsprop":
        return torch.optim.RMSprop(
            network.parameters(), alpha=0.9, weight_decay=schedule.weight_decay
        )
    kind = _Muon if schedule.optimiser == "muon" else torch.optim.AdamW
    return kind(network.parameters(), weight_decay=schedule.weight_decay, fused=True)


class _Muon(torch.optim.AdamW):
    """Small matrices step along their orthogonalised momentum. The rest is left to AdamW.

    PyTorch's own Muon takes no convolutions, and its bfloat16 is slow on a CPU.
    """

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        (group,) = self.param_groups
        for weight in group["params"]:
            if weight.grad is None or weight.ndim < 2 or min(weight.shape[:2]) not in _MUON_SIDES:
                continue
            state = self.state[weight]
            # PyTorch's loader wants a step in every state.
            state.setdefault("step", torch.zeros(()))
            momentum = state.setdefault("momentum", torch.zeros_like(weight))
            momentum.lerp_(weight.grad, 1 - _MUON_MOMENTUM)
            update = _orthogonalised(weight.grad.lerp(momentum, _MUON_MOMENTUM).flatten(1))
            size = 0.2 * max(update.shape) ** 0.5  # that of AdamW's updates, so one rate suits both
            weight.mul_(1 - group["lr"] * group["weight_decay"])
            weight.sub_(update.reshape(weight.shape), alpha=group["lr"] * size)
            weight.grad = None
        super().step()


def _orthogonalised(matrix: Tensor) -> Tensor:
    """Newton-Schulz steps, which bring every singular value near 1."""
    if matrix.shape[0] > matrix.shape[1]:
        return _orthogonalised(matrix.T).T
    linear, cubic, quintic = 3.4445, -4.775, 2.0315
    matrix = matrix / (matrix.square().sum().sqrt() + 1e-7)
    for _ in range(5):
        gram = matrix @ matrix.T
        matrix = linear * matrix + (cubic * gram + quintic * gram @ gram) @ matrix
    return matrix


def _resume(path: Path, recipe: str, network: nn.Module, optimiser: torch.optim.Optimizer) -> int:
    if not path.exists():
        return 0
    checkpoint = read_checkpoint(path)
    if checkpoint["recipe"] != recipe:
        raise InputError(f"{path} was trained with other settings: choose another --out")
    network.load_state_dict(checkpoint["network"])
    optimiser.load_state_dict(checkpoint["optimiser"])
    console.print(f"resuming after step {checkpoint['step']}")
    return int(checkpoint["step"])


def _save(path: Path, checkpoint: dict[str, Any]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_suffix(".partial")
    torch.save(checkpoint, partial)
    partial.replace(path)

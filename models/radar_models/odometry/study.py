"""The mm-SNN paper's experiments: its non-spiking twin, each attention module, and noise."""

import tempfile
from collections.abc import Callable, Sequence
from dataclasses import astuple
from functools import partial
from pathlib import Path

import msgspec
import numpy as np
import torch
from msgspec.structs import replace
from torch import Tensor, nn

from radar_drivers.errors import InputError
from radar_models.odometry.clips import Clips
from radar_models.odometry.examples import Examples
from radar_models.odometry.losses import losses
from radar_models.odometry.network import MmSnn
from radar_models.odometry.neurons import Memory, SpikingConv, SpikingLinear
from radar_models.odometry.recipe import Attention, Recipe
from radar_models.odometry.recordings import find_recordings
from radar_models.odometry.train import gather
from radar_models.training import best_device, fit, in_parallel
from radar_stream.rotations import from_rotation_vector, to_quaternion
from radar_stream.trajectory import Trajectory, absolute_error

FULL, TWIN = "mm-SNN", "LSTM twin"
_ALL: tuple[Attention, ...] = ("channel", "temporal", "hybrid")
VARIANTS: dict[str, tuple[Attention, ...]] = {
    FULL: _ALL,
    TWIN: _ALL,
    "no attention": (),
    "SELayer2D alone": ("channel",),
    "SELayer1D alone": ("temporal",),
    "hybrid attention alone": ("hybrid",),
}
IMPULSE_SHARES = (0.001, 0.003, 0.01, 0.03, 0.1)
GAUSSIAN_MEANS = (0.0, 0.01, 0.02, 0.05, 0.1)
CLEAN, IMPULSE, GAUSSIAN = HEADLINE = ("clean", "impulse 0.01", "gaussian 0.01")
_GAUSSIAN_SPREAD = 0.01
_TEST_DRIVES, _TEST_SEED = 8, 1_000_000
_CURVE_POINTS = 12

Noise = Callable[[Tensor, torch.Generator], Tensor]


class Trial(msgspec.Struct):
    """What one variant scored with one seed."""

    variant: str
    seed: int
    recipe: Recipe
    ate_m: dict[str, list[float]] = {}
    """By noise: RMSE, mean, median, standard deviation and maximum, averaged over test drives."""
    test_loss: dict[str, list[float]] = {}
    spike_rates: dict[str, float] = {}
    tracks_m: dict[str, list[list[float]]] = {}
    """The first test drive: by noise, and as `truth`."""


def _impulse(share: float, pictures: Tensor, rng: torch.Generator) -> Tensor:
    chance = torch.rand(pictures.shape, generator=rng, device=pictures.device)
    return pictures.masked_fill(chance < share, 0.0).masked_fill(chance > 1 - share, 1.0)


def _gaussian(mean: float, pictures: Tensor, rng: torch.Generator) -> Tensor:
    noise = torch.randn(pictures.shape, generator=rng, device=pictures.device)
    return pictures + mean + _GAUSSIAN_SPREAD * noise


NOISES: dict[str, Noise] = {
    CLEAN: lambda pictures, _: pictures,
    **{f"impulse {share:g}": partial(_impulse, share) for share in IMPULSE_SHARES},
    **{f"gaussian {mean:g}": partial(_gaussian, mean) for mean in GAUSSIAN_MEANS},
}


def run_study(recipe: Recipe, data: Path | None, seeds: int, out: Path) -> list[Trial]:
    """`data` has milliEgo's folders `train` and `val`. Trials that `out` holds are not rerun."""
    if recipe.network.extension:
        raise InputError("the study is of the paper's network: its recipe can have no extension")
    if data:
        training, test = (_recorded(recipe, data / part) for part in ("train", "val"))
        recipe = replace(recipe, data=replace(recipe.data, recordings=(data.name,)))
    else:
        training = gather(recipe)
        test = gather(
            replace(recipe, data=replace(recipe.data, drives=_TEST_DRIVES, first_seed=_TEST_SEED))
        )
    out.mkdir(parents=True, exist_ok=True)
    trials = [
        Trial(name, seed, _variant(recipe, name, seed))
        for seed in range(seeds)
        for name in VARIANTS
    ]
    return list(in_parallel(partial(_run_once, training, test, out), trials, "Running trials"))


def _recorded(recipe: Recipe, folder: Path) -> list[Examples]:
    paths = tuple(map(str, find_recordings([folder])))
    return gather(replace(recipe, data=replace(recipe.data, drives=0, recordings=paths)))


def _variant(recipe: Recipe, name: str, seed: int) -> Recipe:
    neuron = replace(recipe.network.neuron, spiking=name != TWIN)
    network = replace(recipe.network, attention=VARIANTS[name], neuron=neuron)
    return replace(recipe, network=network, training=replace(recipe.training, seed=seed))


def _run_once(
    training: Sequence[Examples], test: Sequence[Examples], out: Path, trial: Trial
) -> Trial:
    path = out / f"{trial.variant.replace(' ', '-')}-{trial.seed}.json"
    if path.exists():
        done = msgspec.json.decode(path.read_bytes(), type=Trial)
        if done.recipe != trial.recipe:
            raise InputError(f"{path} is of other settings: choose another --out")
        return done
    torch.set_num_threads(1)  # there is a process for each core
    test_clips = Clips(test, trial.recipe.inputs, best_device())
    network = _train(trial, Clips(training, trial.recipe.inputs, best_device()), test_clips)
    _score(trial, network, test_clips)
    path.with_suffix(".partial").write_bytes(msgspec.json.encode(trial))
    path.with_suffix(".partial").replace(path)
    return trial


def _train(trial: Trial, clips: Clips, test: Clips) -> MmSnn:
    recipe, steps = trial.recipe, iter(range(1, trial.recipe.training.steps + 1))
    torch.manual_seed(trial.seed)
    network = MmSnn(recipe.inputs, recipe.network).to(best_device())
    test_batch = test.draw(recipe.data.clip_frames, 256, torch.Generator().manual_seed(0))

    def step(rng: torch.Generator) -> dict[str, Tensor]:
        if next(steps) % max(recipe.training.steps // _CURVE_POINTS, 1) == 0:
            with torch.no_grad():
                for name in HEADLINE:
                    loss = sum(losses(network.eval(), _noisy(test_batch, name)).values())
                    trial.test_loss.setdefault(name, []).append(float(loss))
        return losses(
            network.train(), clips.draw(recipe.data.clip_frames, recipe.training.batch_size, rng)
        )

    with tempfile.TemporaryDirectory() as folder:
        fit(network, step, recipe.training, Path(folder, "trial.pt"), recipe)
    return network


@torch.no_grad()
def _score(trial: Trial, network: MmSnn, test: Clips) -> None:
    drives = test.whole_drives()
    truths = _trajectories(drives["twist"], drives, test.lengths)
    trial.tracks_m["truth"] = truths[0].position_m.round(3).tolist()
    for name in NOISES if trial.variant in (FULL, TWIN) else HEADLINE:
        estimates = _trajectories(
            network(_noisy(drives, name), Memory())["twist"], drives, test.lengths
        )
        errors = [
            astuple(absolute_error(*pair, align=False))
            for pair in zip(estimates, truths, strict=True)
        ]
        trial.ate_m[name] = np.mean(errors, axis=0)[:5].tolist()
        if name in HEADLINE:
            trial.tracks_m[name] = estimates[0].position_m.round(3).tolist()
    if trial.variant != TWIN:
        trial.spike_rates = spike_rates(network, drives)


def spike_rates(network: MmSnn, batch: dict[str, Tensor]) -> dict[str, float]:
    """The share of each layer's neurons that fire in a step."""
    rates: dict[str, float] = {}

    def note(name: str, _layer: nn.Module, _inputs: object, spikes: Tensor) -> None:
        rates[name] = float(spikes.mean())

    hooks = [
        layer.register_forward_hook(partial(note, name))
        for name, layer in network.named_modules()
        if isinstance(layer, SpikingConv | SpikingLinear)
    ]
    network(batch, Memory())
    for hook in hooks:
        hook.remove()
    return rates


def _noisy(batch: dict[str, Tensor], name: str) -> dict[str, Tensor]:
    rng = torch.Generator(batch["projection"].device).manual_seed(0)
    return batch | {"projection": NOISES[name](batch["projection"], rng)}


def _trajectories(twist: Tensor, drives: dict[str, Tensor], lengths: list[int]) -> list[Trajectory]:
    durations_s = drives["duration_s"].double().cpu().numpy()
    changes = twist.double().cpu().numpy() * durations_s[..., None]
    found = []
    for index, length in enumerate(lengths):
        rotation, steps_m, orientations = np.eye(3), [], []
        for change in changes[:length, index]:
            steps_m.append(rotation @ change[:3])
            rotation = rotation @ from_rotation_vector(change[3:])
            orientations.append(to_quaternion(rotation))
        time_s = durations_s[:length, index].cumsum()
        found.append(Trajectory(time_s, np.cumsum(steps_m, axis=0), np.array(orientations)))
    return found

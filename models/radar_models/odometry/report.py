"""The study's tables and plots."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from radar_models.odometry import study
from radar_models.odometry.study import FULL, HEADLINE, TWIN, Trial
from radar_stream.rotations import Array


def write_report(trials: Sequence[Trial], out: Path) -> str:
    """Writes report.md and its three pictures, and returns the text."""
    by_variant = {name: [t for t in trials if t.variant == name] for name in study.VARIANTS}
    rivals = {name: by_variant[name] for name in (FULL, TWIN)}
    sections = [
        f"ATE in metres: mean ± standard deviation over {len(by_variant[FULL])} seeds.",
        _table(
            ["Network", "Input", "RMSE", "Mean", "Median", "Std.", "Max"],
            [
                [name, noise, *_cells(_ate_m(runs, noise))]
                for noise in HEADLINE
                for name, runs in rivals.items()
            ],
        ),
        _table(
            ["Attention (RMSE)", *HEADLINE],
            [
                [name, *(_cells(_ate_m(runs, noise))[0] for noise in HEADLINE)]
                for name, runs in by_variant.items()
                if name != TWIN
            ],
        ),
        _table(
            ["Noise (RMSE)", *rivals],
            [
                [noise, *(_cells(_ate_m(runs, noise))[0] for runs in rivals.values())]
                for noise in study.NOISES
            ],
        ),
        _table(
            ["Layer of mm-SNN", "Spikes per neuron and step"],
            [
                [layer, f"{np.mean([t.spike_rates[layer] for t in rivals[FULL]]):.3f}"]
                for layer in rivals[FULL][0].spike_rates
            ],
        ),
    ]
    for name, draw in (("losses", _losses), ("sweep", _sweep), ("tracks", _tracks)):
        figure = Figure(figsize=(11, 3.4), layout="constrained")
        draw(figure, rivals)
        figure.savefig(out / f"{name}.png", dpi=90)
        sections.append(f"![{name}]({name}.png)")
    text = "\n\n".join(sections) + "\n"
    (out / "report.md").write_text(text, encoding="utf-8")
    return text


def _ate_m(runs: Sequence[Trial], noise: str) -> Array:
    return np.array([trial.ate_m[noise] for trial in runs])


def _cells(values: Array) -> list[str]:
    return [f"{column.mean():.2f} ± {column.std():.2f}" for column in values.T]


def _table(head: list[str], rows: list[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in [head, ["---"] * len(head), *rows])


def _losses(figure: Figure, rivals: dict[str, list[Trial]]) -> None:
    for axes, noise in zip(figure.subplots(1, 3), HEADLINE, strict=True):
        for name, runs in rivals.items():
            loss = np.mean([trial.test_loss[noise] for trial in runs], axis=0)
            axes.semilogy(np.arange(1, len(loss) + 1) / len(loss), loss, label=name)
        axes.set(title=noise, xlabel="share of training", ylabel="test loss")
        axes.legend()


def _sweep(figure: Figure, rivals: dict[str, list[Trial]]) -> None:
    sweeps = (
        ("impulse", "share of cells set to 0, and to 1", study.IMPULSE_SHARES),
        ("gaussian", "mean of the noise", study.GAUSSIAN_MEANS),
    )
    for axes, (kind, label, levels) in zip(figure.subplots(1, 2), sweeps, strict=True):
        for name, runs in rivals.items():
            rmse_m = np.array([_ate_m(runs, f"{kind} {level:g}")[:, 0] for level in levels])
            axes.errorbar(levels, rmse_m.mean(axis=1), rmse_m.std(axis=1), label=name, capsize=3)
        axes.set(title=kind, xlabel=label, ylabel="ATE RMSE (m)")
        axes.legend()


def _tracks(figure: Figure, rivals: dict[str, list[Trial]]) -> None:
    for axes, noise in zip(figure.subplots(1, 3), HEADLINE, strict=True):
        axes.plot(*np.array(rivals[FULL][0].tracks_m["truth"]).T[:2], "k", label="truth")
        for name, runs in rivals.items():
            axes.plot(*np.array(runs[0].tracks_m[noise]).T[:2], label=name)
        axes.set(title=noise, xlabel="x (m)", ylabel="y (m)")
        axes.set_aspect("equal", "datalim")
        axes.legend()

"""Runs both halves of the gesture study, and writes their tables and pictures."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from radar_drivers.errors import InputError
from radar_models.gesture import ablation, stills
from radar_models.gesture.recipe import PipelineStudy, StillsStudy, Study
from radar_stream.gesture import GestureModel
from radar_stream.gesture.model import SHIPPED


def run(settings: Study, folder: Path, noise: Path | None, model: Path | None, out: Path) -> str:
    """Returns the report, which is also saved as report.md."""
    out.mkdir(parents=True, exist_ok=True)
    parts = []
    if settings.stills:
        parts.append(_stills(settings.stills, folder, noise or _noise_beside(folder), out))
    if settings.pipeline:
        parts.append(_pipeline(settings.pipeline, model or SHIPPED, out))
    report = "\n".join(parts)
    (out / "report.md").write_text(report, encoding="utf-8")
    return report


def _noise_beside(path: Path) -> Path:
    folder = path.resolve().parent if path.is_file() else path.resolve()
    noise = folder.parent / "recordings" / "reflectors"
    if path.exists() and not noise.is_dir():
        raise InputError(f"there is no {noise}: give a recording without movement as --noise")
    return noise


def _stills(settings: StillsStudy, folder: Path, noise: Path, out: Path) -> str:
    outcome = stills.run(folder, noise, settings, out / "stills")
    _draw(outcome.examples, out / "stills.png")
    columns = ["Clean", *(f"{share:.0%} lit" for share in settings.lit_shares)]
    return (
        f"## Stills\n\nAccuracy on {outcome.test_count} held-back stills, under recorded noise.\n\n"
        f"{_table(columns, outcome.accuracy, '.2%')}\n\n![Stills](stills.png)\n"
    )


def _pipeline(settings: PipelineStudy, model: Path, out: Path) -> str:
    _draw(ablation.examples(GestureModel(model, "cpu").denoiser, settings), out / "pipeline.png")
    scores = ablation.run(model, settings, out / "pipeline")
    columns = [f"Noise of {noise:g} codes" for noise in settings.noise_codes]
    return (
        f"## The live pipeline\n\nEvent F1 on {settings.scenes.count} simulated scenes.\n\n"
        f"{_table(columns, scores, '.3f')}\n\n![Simulated maps](pipeline.png)\n"
    )


def _table(columns: Sequence[str], rows: Mapping[str, Sequence[float]], style: str) -> str:
    lines = [["Method", *columns], ["---"] * (len(columns) + 1)]
    lines += [[name, *(format(value, style) for value in values)] for name, values in rows.items()]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def _draw(stages: Mapping[str, Any], path: Path) -> None:
    """A row of maps for each stage, with range downwards and Doppler across."""
    maps = np.array([np.asarray(row) for row in stages.values()])
    rows, columns = maps.shape[:2]
    figure = Figure((1.6 * columns + 0.3, 1.6 * rows), layout="constrained")
    for row, column in np.ndindex(rows, columns):
        axes = figure.add_subplot(rows, columns, row * columns + column + 1)
        axes.imshow(maps[row, column], vmin=0, vmax=maps[:, column].max())
        axes.set(xticks=[], yticks=[], ylabel="" if column else list(stages)[row])
    figure.savefig(path, dpi=90)

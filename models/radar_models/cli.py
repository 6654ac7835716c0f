"""The `radar-models` command. Each subcommand imports PyTorch itself, so that help is quick."""

import os
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

from cyclopts import App, Parameter, validators

from radar_drivers.errors import RadarError
from radar_stream.cli.program import parse, run_program

app = App(
    name="radar-models",
    help="Train, export and study the models that radar-stream runs.",
    help_prologue="Example: radar-models train odometry --out runs/odometry",
    help_format="plaintext",
    default_parameter=Parameter(negative=()),
    result_action="return_value",
)
train = App(name="train", help="Train a model from a recipe, and export it.")
export = App(name="export", help="Write a checkpoint as an ONNX file.")
study = App(name="study", help="Repeat a paper's experiments.")
for group in (train, export, study):
    app.command(group)


@train.command(name="odometry", help_prologue="Example: radar-models train odometry --out runs/a")
def train_odometry(
    *, out: Path, recipe: str = "odometry", data: tuple[Path, ...] = (), drives: int | None = None
) -> None:
    """Train mm-SNN. Run it again with the same --out to resume.

    Parameters
    ----------
    out
        The folder for the checkpoint and for odometry.onnx.
    recipe
        A TOML file, or one of those that come with the package: odometry, paper.
    data
        Drive folders with a truth.tum, milliEgo's h5 files, or folders that hold either.
    drives
        How many drives to simulate. By default the recipe's number, or none with --data.
    """
    from radar_models.odometry import train as odometry
    from radar_models.odometry.recipe import Recipe
    from radar_models.recipes import load_recipe

    settings = odometry.with_recordings(load_recipe(recipe, Recipe), data, drives)
    print(f"wrote {odometry.train(settings, out)}")


@study.command(name="odometry", help_prologue="Example: radar-models study odometry")
def study_odometry(
    *,
    out: Path = Path("runs/odometry-study"),
    data: Path | None = None,
    seeds: Annotated[int, Parameter(validator=validators.Number(gte=1))] = 3,
    recipe: str = "odometry-study",
) -> None:
    """Compare mm-SNN with its non-spiking twin, by attention module and under noise.

    Parameters
    ----------
    out
        The folder for report.md, its pictures and each trial's scores. Use it again to resume.
    data
        milliEgo's data set, with its folders train and val. By default, simulated drives.
    seeds
        How often each network is trained.
    recipe
        A TOML file, or one of those that come with the package: odometry-study, paper.
    """
    from radar_models.odometry.recipe import Recipe
    from radar_models.odometry.report import write_report
    from radar_models.odometry.study import run_study
    from radar_models.recipes import load_recipe

    print(write_report(run_study(load_recipe(recipe, Recipe), data, seeds, out), out))


@export.command(
    name="odometry",
    help_prologue="Example: radar-models export odometry runs/a/checkpoint.pt --out a.onnx",
)
def export_odometry(checkpoint: Path, /, *, out: Path) -> None:
    """Write an mm-SNN checkpoint as a file for `radar-stream run --model`."""
    from radar_models.odometry.train import export_checkpoint

    export_checkpoint(checkpoint, out)
    print(f"wrote {out}")


@train.command(name="gesture", help_prologue="Example: radar-models train gesture --out runs/b")
def train_gesture(*, out: Path, recipe: str = "gesture") -> None:
    """Train the U-Net and EfficientNet-B0, and score them. Run it again to resume.

    Parameters
    ----------
    out
        The folder for the checkpoints, gesture.onnx and gesture-denoiser.onnx.
    recipe
        A TOML file, or the one that comes with the package: gesture.
    """
    from radar_models.gesture import train as gesture
    from radar_models.gesture import trials
    from radar_models.gesture.recipe import Recipe
    from radar_models.recipes import load_recipe

    settings = load_recipe(recipe, Recipe)
    model = gesture.train(settings, out)
    print(f"wrote {model}", flush=True)
    print(trials.report(model, settings.test_gestures, settings.test_everyday))


@export.command(
    name="gesture",
    help_prologue="Example: radar-models export gesture runs/b/classifier.pt --out b.onnx",
)
def export_gesture(checkpoint: Path, /, *, out: Path) -> None:
    """Write a gesture checkpoint as a file for `radar-stream run --model`, with its denoiser."""
    from radar_models.gesture.train import export_checkpoint

    export_checkpoint(checkpoint, out)
    print(f"wrote {out}")


@study.command(name="gesture", help_prologue="Example: radar-models study gesture data/stills")
def study_gesture(
    stills: Path,
    /,
    *,
    out: Path = Path("runs/gesture-study"),
    noise: Path | None = None,
    model: Path | None = None,
    recipe: str = "gesture-study",
) -> None:
    """Compare gesture recognition with and without the U-Net, on stills and on streams.

    Parameters
    ----------
    stills
        A stills.npz with images, labels and numbers, or its folder.
    out
        The folder for report.md, its pictures and the checkpoints. Use it again to resume.
    noise
        A recording without movement. By default, recordings/reflectors beside the stills' folder.
    model
        A gesture model to study in place of the shipped one.
    recipe
        A TOML file, or the one that comes with the package: gesture-study.
    """
    from radar_models.gesture.recipe import Study
    from radar_models.gesture.study import run
    from radar_models.recipes import load_recipe

    print(run(load_recipe(recipe, Study), stills, noise, model, out))


def main(arguments: Sequence[str] | None = None) -> int:
    # Simulation runs a process per core, in which further BLAS threads would only fight.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    return run_program("radar-models", arguments, _dispatch)


def _dispatch(tokens: list[str]) -> None:
    command = parse(app, tokens)
    if command.func.__module__.startswith(__package__) and not find_spec("torch"):
        raise RadarError("PyTorch is missing: run `pip install '.[train]'`")
    command()

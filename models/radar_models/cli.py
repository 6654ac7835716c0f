"""The `radar-models` command. Each subcommand imports PyTorch itself, so that help is quick."""

import os
import sys
import traceback
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path

from cyclopts import App, CycloptsError, Parameter

from radar_drivers.errors import InputError, RadarError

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
def train_odometry(*, out: Path, recipe: str = "odometry") -> None:
    """Train mm-SNN. Run it again with the same --out to resume.

    Parameters
    ----------
    out
        The folder for the checkpoint and for odometry.onnx.
    recipe
        A TOML file, or one of those that come with the package: odometry, paper.
    """
    from radar_models.odometry import train as odometry
    from radar_models.odometry.recipe import Recipe
    from radar_models.recipes import load_recipe

    settings = load_recipe(recipe, Recipe)
    first = settings.data.first_seed
    odometry.train(
        settings, odometry.simulate(settings, range(first, first + settings.data.drives)), out
    )
    export_odometry(out / odometry.CHECKPOINT, out=out / odometry.MODEL)


@export.command(
    name="odometry",
    help_prologue="Example: radar-models export odometry runs/a/checkpoint.pt --out a.onnx",
)
def export_odometry(checkpoint: Path, /, *, out: Path) -> None:
    """Write an mm-SNN checkpoint as a file for `radar-stream run --model`."""
    from radar_models.odometry.train import export_checkpoint

    export_checkpoint(checkpoint, out)
    print(f"wrote {out}")


def main(arguments: Sequence[str] | None = None) -> int:
    tokens = list(sys.argv[1:] if arguments is None else arguments)
    # Simulation runs a process per core, in which further BLAS threads would only fight.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    try:
        _dispatch([token for token in tokens if token != "--debug"])
    except (RadarError, OSError, KeyboardInterrupt) as error:
        if "--debug" in tokens:
            traceback.print_exception(error)
        print(f"radar-models: {str(error) or 'interrupted'}", file=sys.stderr)
        return 2 if isinstance(error, InputError) else 1
    return 0


def _dispatch(tokens: list[str]) -> None:
    try:
        command, arguments, _ = app.parse_args(tokens, print_error=False, exit_on_error=False)
    except CycloptsError as error:
        raise InputError(str(error)) from error
    if command.__module__.startswith(__package__) and not find_spec("torch"):
        raise RadarError("PyTorch is missing: install radar-stream with its `train` extra")
    command(*arguments.args, **arguments.kwargs)

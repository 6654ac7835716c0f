"""What both commands do around their work. Exit status: 0 done, 2 bad input, 1 anything else."""

import io
import logging
import os
import sys
import traceback
from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING

from radar_drivers.errors import InputError, RadarError
from radar_stream.logs import log_to_standard_error, marked
from radar_stream.outlets import fill_closed_streams

if TYPE_CHECKING:
    from cyclopts import App


def run_program(
    name: str, arguments: Sequence[str] | None, dispatch: Callable[[list[str]], None]
) -> int:
    tokens = list(sys.argv[1:] if arguments is None else arguments)
    fill_closed_streams()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace", line_buffering=True)
    log_to_standard_error()
    try:
        dispatch([token for token in tokens if token != "--debug"])
    except BrokenPipeError:
        # The reader has had enough, as `head` does. This keeps the last flush from complaining.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (Exception, KeyboardInterrupt) as error:
        if "--debug" in tokens:
            traceback.print_exception(error)
        print(marked(f"{name}: {_explain(error)}", logging.ERROR), file=sys.stderr)
        return 2 if isinstance(error, InputError) else 1
    return 0


def parse(app: "App", tokens: list[str]) -> "partial[object]":
    """The command that the tokens ask for, with its arguments."""
    from cyclopts import CycloptsError

    try:
        command, arguments, _ = app.parse_args(tokens, print_error=False, exit_on_error=False)
    except CycloptsError as error:
        cause = error.__cause__
        raise InputError(str(cause if isinstance(cause, InputError) else error)) from error
    return partial(command, *arguments.args, **arguments.kwargs)


def _explain(error: BaseException) -> str:
    if isinstance(error, KeyboardInterrupt):
        return "interrupted"
    if isinstance(error, RadarError | OSError):
        return str(error)
    return f"unexpected {error!r}; --debug shows where"

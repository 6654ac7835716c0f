"""The `radar-stream` command."""

import os
from collections.abc import Sequence

from radar_stream.cli.program import run_program
from radar_stream.settings import PROCESS_ENVIRONMENT


def main(arguments: Sequence[str] | None = None) -> int:
    os.environ.update(PROCESS_ENVIRONMENT)
    return run_program("radar-stream", arguments, _dispatch)


def _dispatch(tokens: list[str]) -> None:
    from radar_stream.cli.commands import dispatch  # Here, so that Ctrl-C while it loads is caught.

    dispatch(tokens)

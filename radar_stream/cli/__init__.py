"""The `radar-stream` command. Exit status: 0 done, 2 bad input or settings, 1 anything else."""

import io
import logging
import os
import sys
import traceback
from collections.abc import Sequence

from radar_drivers.errors import InputError, RadarError
from radar_stream.logs import log_to_standard_error, marked
from radar_stream.outlets import fill_closed_streams
from radar_stream.settings import PROCESS_ENVIRONMENT


def main(arguments: Sequence[str] | None = None) -> int:
    tokens = list(sys.argv[1:] if arguments is None else arguments)
    fill_closed_streams()
    os.environ.update(PROCESS_ENVIRONMENT)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace", line_buffering=True)
    log_to_standard_error()
    try:
        from radar_stream.cli.commands import dispatch

        dispatch([token for token in tokens if token != "--debug"])
    except BrokenPipeError:
        # The reader has had enough, as `head` does. This keeps the last flush from complaining.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (Exception, KeyboardInterrupt) as error:
        if "--debug" in tokens:
            traceback.print_exception(error)
        print(marked(f"radar-stream: {_explain(error)}", logging.ERROR), file=sys.stderr)
        return 2 if isinstance(error, InputError) else 1
    return 0


def _explain(error: BaseException) -> str:
    if isinstance(error, KeyboardInterrupt):
        return "interrupted"
    if isinstance(error, RadarError | OSError):
        return str(error)
    return f"unexpected {error!r}; --debug shows where"

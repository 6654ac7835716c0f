"""The commands: parse, call, print. Each imports what it needs, so that help is quick."""

import signal

from radar_stream.cli.commands import (
    batches,
    boards,
    captures,
    conversion,
    diagnosis,
    fleet,
    installation,
    listening,
    scoring,
)
from radar_stream.cli.commands.common import app
from radar_stream.cli.program import parse
from radar_stream.service.stopping import on_stop_signals

__all__ = [
    "app",
    "batches",
    "boards",
    "captures",
    "conversion",
    "diagnosis",
    "dispatch",
    "fleet",
    "installation",
    "listening",
    "scoring",
]


def dispatch(tokens: list[str]) -> None:
    # Until a command has something to stop in order, every such signal acts as Ctrl-C does.
    on_stop_signals(lambda: signal.default_int_handler(signal.SIGINT, None))
    parse(app, tokens)()

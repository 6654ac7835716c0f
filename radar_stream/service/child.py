"""Runs a task in a fresh interpreter that cannot outlive its supervisor.

The child's standard input is its lifeline. The task arrives on it, and its end means stop,
whether the supervisor closed it or was killed. A child never leaves before that: it reports a
failure and waits, so an exit that the supervisor did not ask for is always a crash.
"""

import os
import pickle
import subprocess
import sys
import threading
import time
import traceback
from contextlib import closing, suppress
from typing import Any, BinaryIO, Protocol

import zmq

from radar_drivers.errors import InputError, RadarError
from radar_stream.service.bus import Failed, Outbox
from radar_stream.service.stopping import Stop, stop_on_signals
from radar_stream.settings import PROCESS_ENVIRONMENT

GRACE_S = 5.0
"""How long a child may take to stop."""


class Task(Protocol):
    @property
    def title(self) -> str: ...

    def run(self, context: "zmq.Context[Any]", supervisor: Outbox, stop: Stop) -> None: ...


class Child:
    """The supervisor's handle on one process."""

    def __init__(self, task: Task, supervisor_endpoint: str) -> None:
        self.title = task.title
        # Out of the terminal's reach, so that Ctrl-C goes to the supervisor, which stops in order.
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__, supervisor_endpoint, task.title],
            stdin=subprocess.PIPE,
            env=os.environ | PROCESS_ENVIRONMENT,
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        )
        assert self._process.stdin is not None
        self._lifeline = self._process.stdin
        with suppress(BrokenPipeError):
            pickle.dump(task, self._lifeline)
            self._lifeline.flush()

    @property
    def exit_status(self) -> int | None:
        return self._process.poll()

    def ask_to_stop(self) -> None:
        with suppress(BrokenPipeError):
            self._lifeline.close()

    def close(self) -> None:
        self.ask_to_stop()
        try:
            self._process.wait(GRACE_S)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()


def _main(supervisor_endpoint: str, title: str) -> None:
    stop = stop_on_signals()
    lifeline = _take_standard_input()
    try:
        task: Task = pickle.load(lifeline)  # Only the supervisor can write to this pipe.
    except EOFError:
        return
    threading.Thread(target=_watch, args=(lifeline.fileno(), stop), daemon=True).start()
    with zmq.Context() as context, closing(Outbox(context, supervisor_endpoint)) as supervisor:
        try:
            task.run(context, supervisor, stop)
        except Exception as error:
            supervisor.send(_failure(title, error), stop)
        stop.wait()


def _take_standard_input() -> BinaryIO:
    """On Windows, loading a library hangs while another thread reads standard input itself."""
    lifeline = os.fdopen(os.dup(0), "rb", closefd=False)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    return lifeline


def _watch(lifeline: int, stop: Stop) -> None:
    os.read(lifeline, 1)
    stop.request()
    time.sleep(GRACE_S)
    os._exit(1)  # The task is stuck, and there may be no supervisor left to kill it.


def _failure(title: str, error: Exception) -> Failed:
    message = str(error) if isinstance(error, RadarError) else f"the {title} failed: {error!r}"
    trace = "".join(traceback.format_exception(error))
    # A path that is not valid text would otherwise fail to be encoded.
    message, trace = (text.encode(errors="replace").decode() for text in (message, trace))
    return Failed(message, isinstance(error, InputError), trace)


if __name__ == "__main__":
    _main(*sys.argv[1:])

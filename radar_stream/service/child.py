"""Runs a task in a fresh interpreter that cannot outlive its supervisor.

The child's standard input is its lifeline. The task arrives on it, and its end means stop,
whether the supervisor closed it or was killed. A child never leaves before that: it reports a
failure and waits, so an exit that the supervisor did not ask for is always a crash.
"""

import faulthandler
import os
import pickle
import signal
import subprocess
import sys
import threading
import time
import traceback
from contextlib import closing, suppress
from typing import Any, BinaryIO, Protocol

import zmq

from radar_drivers.errors import InputError, RadarError
from radar_stream.logs import log_to_standard_error
from radar_stream.outlets import output_that_never_waits
from radar_stream.service.bus import Wiring
from radar_stream.service.items import Failed, as_text
from radar_stream.service.station import Station
from radar_stream.service.stopping import Stop, stop_on_signals
from radar_stream.settings import PROCESS_ENVIRONMENT

GRACE_S = 5.0
"""How long a child may take to stop."""

_STACK_DUMP_S = 0.03


class Task(Protocol):
    def run(self, station: Station) -> None: ...


class Child:
    """The supervisor's handle on one process. `name` is new for each."""

    def __init__(self, task: Task, title: str, name: str, wiring: Wiring, endpoint: str) -> None:
        # In a group of its own, so that Ctrl-C goes to the supervisor, which stops in order. In
        # the same session, so that the kernel wakes it if it is stopped when the supervisor dies.
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__, endpoint, title],
            stdin=subprocess.PIPE,
            env=os.environ | PROCESS_ENVIRONMENT,
            process_group=0,
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        )
        assert self._process.stdin is not None
        self._lifeline = self._process.stdin
        self._briefing = threading.Thread(
            target=self._brief, args=(pickle.dumps((task, name, wiring, os.getpid())),), daemon=True
        )
        self._briefing.start()  # A task may be larger than the pipe, and the child slow to read.

    @property
    def exit_status(self) -> int | None:
        return self._process.poll()

    def ask_to_stop(self) -> None:
        self._briefing.join(GRACE_S)
        with suppress(OSError):
            if not self._briefing.is_alive():
                self._lifeline.close()

    def kill(self, *, show_stack: bool) -> None:
        """Does not wait, as a process that is stuck in the kernel may never end."""
        if sys.platform != "win32" and show_stack and self.exit_status is None:
            self._process.send_signal(signal.SIGUSR1)
            time.sleep(_STACK_DUMP_S)
        self._process.kill()
        self.ask_to_stop()

    def close(self) -> None:
        self.ask_to_stop()
        try:
            self._process.wait(GRACE_S)
        except subprocess.TimeoutExpired:
            self._process.kill()
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(GRACE_S)

    def _brief(self, briefing: bytes) -> None:
        with suppress(OSError):
            self._lifeline.write(briefing)
            self._lifeline.flush()


def _main(endpoint: str, title: str) -> None:
    stop = stop_on_signals()
    log_to_standard_error()
    faulthandler.enable(2)
    if sys.platform != "win32":
        faulthandler.register(signal.SIGUSR1, 2)
    lifeline = _take_standard_input()
    try:
        # Only the supervisor can write to this pipe.
        task, name, wiring, supervisor_pid = pickle.load(lifeline)
    except (EOFError, pickle.UnpicklingError):
        return
    threading.Thread(target=_watch, args=(lifeline.fileno(), stop), daemon=True).start()
    context: zmq.Context[Any]
    with (
        zmq.Context() as context,
        closing(Station(name, context, wiring, endpoint, stop)) as station,
    ):
        try:
            task.run(station)
        except Exception as error:
            station.send(_failure(name, title, error))
        station.idle()
    if os.getppid() != supervisor_pid and sys.platform != "win32":
        wiring.remove()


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


def _failure(name: str, title: str, error: Exception) -> Failed:
    is_foreseen = isinstance(error, RadarError)
    message = str(error) if is_foreseen else f"the {title} failed: {error!r}"
    trace = "".join(traceback.format_exception(error))
    return Failed(
        name, as_text(message), is_foreseen, isinstance(error, InputError), as_text(trace)
    )


if __name__ == "__main__":
    with output_that_never_waits():
        _main(*sys.argv[1:])

"""An executor of local processes, in which a process that dies takes only its own task with it.

`ProcessPoolExecutor` fails every task when one worker dies, and its workers outlive a killed
parent. Here a worker's standard input is its lifeline: tasks arrive on it, and at its end the
worker leaves at once. The pipes are private to the two processes, so they may carry pickles.
"""

import math
import os
import pickle
import queue
import subprocess
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Executor, Future
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import IO, Any, ParamSpec, TypeVar

from radar_drivers.errors import RadarError
from radar_stream.settings import PROCESS_ENVIRONMENT

P = ParamSpec("P")
T = TypeVar("T")
Task = Callable[[], Any]

_CPU_QUOTA = Path("/sys/fs/cgroup/cpu.max")


class WorkerLostError(RadarError):
    """The process died during a task, which may or may not be the cause."""


def usable_cores() -> int:
    """Those that this process may run on, or fewer under a container's quota."""
    cores = os.cpu_count() or 1
    if sys.platform == "linux":
        cores = len(os.sched_getaffinity(0))
    with suppress(OSError, ValueError):
        quota, period = map(int, _CPU_QUOTA.read_text().split())
        return min(cores, math.ceil(quota / period))
    return cores


class LocalPool(Executor):
    """Takes tasks in order. Workers start when they are needed, and serve one task after another.

    Shutting down with `cancel_futures` also kills the tasks that are running.
    """

    def __init__(self, workers: int) -> None:
        self._limit = workers
        self._tasks = queue.SimpleQueue[tuple[Future[Any], Task] | None]()
        self._workers: dict[_Worker, threading.Thread] = {}
        self._is_shut = self._is_cancelled = False

    def submit(self, fn: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> Future[T]:
        if self._is_shut:
            raise RuntimeError("cannot schedule new futures after shutdown")
        future = Future[T]()
        self._tasks.put((future, partial(fn, *args, **kwargs)))
        if len(self._workers) < self._limit:
            worker = _Worker()
            self._workers[worker] = threading.Thread(target=self._feed, args=[worker], daemon=True)
            self._workers[worker].start()
        return future

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        self._is_shut = True
        self._is_cancelled |= cancel_futures
        for worker in self._workers:
            self._tasks.put(None)
            if cancel_futures:
                worker.retire()
        for thread in self._workers.values() if wait else ():
            thread.join()

    def _feed(self, worker: "_Worker") -> None:
        for future, task in iter(self._tasks.get, None):
            if self._is_cancelled:
                future.cancel()
            if future.set_running_or_notify_cancel():
                try:
                    future.set_result(worker.run(task))
                except Exception as error:
                    future.set_exception(error)
        worker.end_process()


class _Worker:
    """One process at a time, replaced when it has died. Only `retire` is for other threads."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self._lock = threading.Lock()
        self._is_retired = False

    def run(self, task: Task) -> Any:
        request, process = pickle.dumps(task), self._living_process()
        assert process.stdin is not None
        assert process.stdout is not None
        try:
            process.stdin.write(request)
            process.stdin.flush()
            result, error = pickle.load(process.stdout)
        except (OSError, EOFError, pickle.UnpicklingError):
            status = process.wait()
            cause = f"signal {-status}" if status < 0 else f"exit status {status}"
            raise WorkerLostError(cause) from None
        if error:
            raise error
        return result

    def retire(self) -> None:
        with self._lock:
            self._is_retired = True
            if self._process:
                self._process.kill()

    def end_process(self) -> None:
        if self._process:
            with suppress(OSError), self._process:  # Closes the pipes, and waits.
                self._process.kill()

    def _living_process(self) -> "subprocess.Popen[bytes]":
        with self._lock:
            if self._is_retired:
                raise WorkerLostError("it was stopped")
            if self._process is None or self._process.poll() is not None:
                self.end_process()
                # Ctrl-C goes to the parent alone. A new session would also escape `nice`.
                self._process = subprocess.Popen(
                    [sys.executable, "-P", "-c", f"from {__name__} import serve; serve()"],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    env=os.environ | PROCESS_ENVIRONMENT,
                    process_group=0,
                    creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
                )
            return self._process


def serve() -> None:
    """A worker's life. The pipes leave the standard streams, which any library may use."""
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    tasks = queue.SimpleQueue[Task]()
    threading.Thread(target=_answer, args=(tasks, replies), daemon=True).start()
    try:
        while True:
            tasks.put(pickle.load(requests))
    except (EOFError, pickle.UnpicklingError):
        os._exit(0)


def _answer(tasks: queue.SimpleQueue[Task], replies: IO[bytes]) -> None:
    try:
        while True:
            task = tasks.get()
            try:
                reply = pickle.dumps((task(), None))
            except Exception as error:
                reply = pickle.dumps((None, error))
            replies.write(reply)
            replies.flush()
    finally:
        os._exit(1)  # The parent must never wait for a thread that is gone.

"""An executor on a Dask cluster.

Each task runs in a process of its own beside Dask's worker. So the threads of a worker use as many
cores, a task that crashes takes no other with it, and one that is no longer wanted can be ended.
"""

import logging
from collections.abc import Callable
from concurrent.futures import Executor, Future, wait
from functools import partial
from itertools import count
from typing import Any, ParamSpec, TypeVar

from radar_drivers.errors import InputError, RadarError
from radar_stream.batch.fingerprints import program
from radar_stream.batch.pool import LocalPool, WorkerLostError
from radar_stream.service.stopping import POLL_S

P = ParamSpec("P")
T = TypeVar("T")

CONNECT_TIMEOUT_S = 10


class Cluster(Executor):
    """Tasks start in the order of their submission. Shutting down cancels those that are left."""

    def __init__(self, address: str) -> None:
        self._dask = _import_dask()
        if not address.strip():
            raise InputError("--scheduler takes an address, as in tcp://127.0.0.1:8786")
        # Failures are raised, so the log would only repeat them.
        logging.getLogger("distributed.client").setLevel(logging.CRITICAL)
        try:
            self._client = self._dask.Client(
                address, timeout=CONNECT_TIMEOUT_S, set_as_default=False
            )
        except (ValueError, TypeError) as error:
            raise InputError(f"{address} is not a Dask scheduler's address: {error}") from error
        except OSError as error:
            raise RadarError(
                f"no Dask scheduler answers at {address}: start one with `dask scheduler`"
            ) from error
        self._executor: Executor = self._client.get_executor(pure=False)
        self._priorities = count(0, -1)

    @property
    def has_workers(self) -> bool:
        return bool(self._client.nthreads())

    def submit(self, fn: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> Future[T]:
        future = Future[T]()
        submit: Callable[..., Future[T]] = self._executor.submit  # Dask adds keywords of its own.
        try:
            task = _Task(partial(fn, *args, **kwargs))
            remote = submit(task, priority=next(self._priorities))
        except Exception:
            if self._client.status == "running":
                raise
            future.cancel()
        else:
            remote.add_done_callback(partial(self._relay, future))
        return future

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        if not cancel_futures and self._client.status == "running":
            self._executor.shutdown(wait)
        self._client.close()

    def _relay(self, future: Future[T], remote: Future[T]) -> None:
        if remote.cancelled():
            future.cancel()
        elif isinstance(error := remote.exception(), self._dask.KilledWorker):
            future.set_exception(WorkerLostError("Dask lost the worker"))
        elif error:
            future.set_exception(error if isinstance(error, RadarError) else _unfit(error))
        else:
            future.set_result(remote.result())


class _Task:
    """What a Dask worker calls. As an object, its arguments are safe from Dask's rewriting."""

    def __init__(self, call: Callable[[], Any]) -> None:
        self.__name__ = "capture"
        self._call = call
        self._program = program()

    def __call__(self) -> Any:
        worker = _import_dask().get_worker()
        if program() != self._program:
            raise RadarError(
                f"the worker {worker.address} has radar-stream {program()}, not {self._program}: "
                "install the same everywhere, and restart the workers"
            )
        state = worker.state.tasks[worker.get_current_task()]
        pool = LocalPool(1)
        try:
            future = pool.submit(self._call)
            while state.state != "cancelled" and not worker.status.name.startswith("clos"):
                if wait([future], POLL_S).done:
                    return future.result()
            raise WorkerLostError("it was stopped")
        finally:
            pool.shutdown(cancel_futures=True)


def _unfit(error: BaseException) -> RadarError:
    reason = str(error).strip().partition("\n")[0]
    return RadarError(
        f"the cluster could not run it ({type(error).__name__}: {reason}): "
        "install the same radar-stream for the scheduler and every worker"
    )


def _import_dask() -> Any:
    try:
        import distributed
    except ImportError as error:
        raise InputError("--scheduler needs Dask: pip install '.[cluster]'") from error
    return distributed

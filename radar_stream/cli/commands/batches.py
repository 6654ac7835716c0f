"""The command that replays many captures."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from radar_drivers.errors import InputError
from radar_stream.cli.commands.common import (
    DEFAULT_CAPTURE,
    DEFAULT_ESTIMATOR,
    CaptureOptions,
    Estimator,
    command,
    positive,
)
from radar_stream.service.stopping import stop_on_signals

if TYPE_CHECKING:
    from concurrent.futures import Executor


@command("batch drives/ extra.dat --out results")
def batch(
    captures: list[Path],
    /,
    *,
    out: Path,
    jobs: Annotated[int | None, Parameter(validator=positive)] = None,
    scheduler: str | None = None,
    redo: bool = False,
    part: CaptureOptions = DEFAULT_CAPTURE,
    estimator: Estimator = DEFAULT_ESTIMATOR,
) -> None:
    """Replay many captures in parallel. Run it again to resume: finished ones are skipped.

    Parameters
    ----------
    captures
        Anything that replay takes, and folders to search for more.
    out
        Gets a folder of results for each capture, and the table as batch.csv.
    jobs
        How many captures to replay at once. By default one for each usable core.
    scheduler
        Use this Dask cluster, which must be trusted and share the file system.
    redo
        Replay finished captures too.
    """
    if jobs and scheduler is not None:
        raise InputError("a cluster runs a capture on each of its threads: leave out --jobs")
    from radar_stream.batch.options import Options, share_out
    from radar_stream.batch.report import TABLE
    from radar_stream.batch.runner import Batch, failure
    from radar_stream.batch.sources import find_sources
    from radar_stream.batch.store import open_store
    from radar_stream.cli.batch_table import announcer, show_table
    from radar_stream.cli.progress import progress_bar

    sources = find_sources(captures)
    options = share_out(Options(part, estimator), sources)
    with (
        _executor(jobs, scheduler) as executor,
        open_store(out) as store,
        progress_bar("Replaying") as bar,
    ):
        stop = stop_on_signals()
        work = Batch(store, executor, announcer(len(sources)), bar if sys.stderr.isatty() else None)
        outcomes = work.run(sources, options, stop, redo)
    try:
        show_table(outcomes, out / TABLE)
    finally:  # A reader that has had enough must not turn a failure into a success.
        if error := failure(outcomes, stop):
            raise error


def _executor(jobs: int | None, scheduler: str | None) -> "Executor":
    if scheduler is None:
        from radar_stream.batch.pool import LocalPool, usable_cores

        return LocalPool(jobs or usable_cores())
    from radar_stream.batch.cluster import Cluster
    from radar_stream.cli.output import say

    cluster = Cluster(scheduler)
    if not cluster.has_workers:
        say(f"Waiting for workers: start some with `dask worker {scheduler}`.", sys.stderr)
    return cluster

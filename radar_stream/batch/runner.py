"""Hands a batch's jobs to any executor, and takes in what comes back."""

import queue
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import Executor, Future
from contextlib import suppress
from dataclasses import replace

from radar_drivers.errors import InputError, RadarError
from radar_stream.batch.job import Job, Result, run_job
from radar_stream.batch.options import Options
from radar_stream.batch.pool import WorkerLostError
from radar_stream.batch.record import RECORD, encode_record
from radar_stream.batch.report import Outcome, to_csv
from radar_stream.batch.sources import Source
from radar_stream.batch.store import Store
from radar_stream.service.stopping import POLL_S, Stop

ATTEMPTS = 3
"""How many workers may die under one capture before it is taken for the cause."""


class Batch:
    """`announce` hears of each capture as it ends, and `progress` of the share that is done."""

    def __init__(
        self,
        store: Store,
        executor: Executor,
        announce: Callable[[Outcome], None] = lambda _: None,
        progress: Callable[[float], None] | None = None,
    ) -> None:
        self._store, self._executor = store, executor
        self._announce, self._progress = announce, progress
        self._jobs: list[Job] = []
        self._outcomes: list[Outcome] = []
        self._efforts: dict[int, float] = {}
        """Of the jobs that are out, by their index."""
        self._whole_effort = self._ended_effort = 0.0
        self._attempts = Counter[int]()
        self._returned = queue.SimpleQueue[tuple[int, Future[Result]]]()

    def run(
        self, sources: Sequence[Source], options: Sequence[Options], stop: Stop, redo: bool = False
    ) -> list[Outcome]:
        """In the order of the sources. Some stay pending after a stop, or if the executor ends."""
        try:
            self._plan(sources, options, redo)
            self._start(stop)
            while self._efforts and not stop.requested:
                with suppress(queue.Empty):
                    index, future = self._returned.get(timeout=POLL_S)
                    if future.cancelled():
                        break
                    self._take(index, future)
                self._show_progress()
        finally:
            self._executor.shutdown(cancel_futures=True)
        self._store.write(self._store.table, to_csv(self._outcomes))
        return self._outcomes

    def _plan(self, sources: Sequence[Source], options: Sequence[Options], redo: bool) -> None:
        store = self._store
        for source, own, (folder, earlier) in zip(
            sources, options, store.folders(sources), strict=True
        ):
            progress_file = store.progress / str(len(self._jobs)) if self._progress else None
            found = replace(source, path=source.path.absolute())
            job = Job(found, own, folder, None if redo else earlier, store.drafts, progress_file)
            self._jobs.append(job)
            self._outcomes.append(Outcome(source.path, folder))

    def _start(self, stop: Stop) -> None:
        """The longest go first, so that no worker begins a long one while the others finish."""
        for index, job in enumerate(self._jobs):
            if stop.requested:
                return
            if job.earlier and job.is_plainly_finished():
                self._end(
                    index,
                    replace(self._outcomes[index], status="skipped", radars=job.earlier.radars),
                )
            else:
                self._efforts[index] = job.source.effort()
        self._whole_effort = sum(self._efforts.values())
        for index in sorted(self._efforts, key=lambda index: -self._efforts[index]):
            self._submit(index)

    def _submit(self, index: int) -> None:
        self._attempts[index] += 1
        future = self._executor.submit(run_job, self._jobs[index])
        future.add_done_callback(lambda done: self._returned.put((index, done)))

    def _take(self, index: int, future: Future[Result]) -> None:
        if isinstance(future.exception(), WorkerLostError) and self._attempts[index] < ATTEMPTS:
            self._submit(index)
            return
        outcome = self._outcomes[index]
        try:
            outcome = self._publish(outcome, future.result())
        except Exception as error:
            outcome = replace(outcome, status="failed", error=_explained(error))
        self._end(index, outcome)

    def _publish(self, outcome: Outcome, result: Result) -> Outcome:
        record, draft = result
        if draft:
            self._store.publish(draft, outcome.folder)
        else:  # With the files' present stamps, they need not be read next time.
            self._store.write(outcome.folder / RECORD, encode_record(record))
        return replace(outcome, status="done" if draft else "skipped", radars=record.radars)

    def _end(self, index: int, outcome: Outcome) -> None:
        self._outcomes[index] = outcome
        self._ended_effort += self._efforts.pop(index, 0)
        if file := self._jobs[index].progress_file:
            file.unlink(missing_ok=True)
        self._announce(outcome)

    def _show_progress(self) -> None:
        if self._progress:
            with suppress(OSError, ValueError):
                begun = sum(
                    self._efforts.get(int(file.name), 0) * file.stat().st_size / 100
                    for file in self._store.progress.iterdir()
                )
                self._progress((self._ended_effort + begun) / self._whole_effort)


def _explained(error: Exception) -> RadarError:
    if isinstance(error, WorkerLostError):
        return RadarError(
            f"its worker died {ATTEMPTS} times ({error}): if memory ran out, run fewer at once"
        )
    if isinstance(error, RadarError):
        return error
    return RadarError(str(error) if isinstance(error, OSError) else f"unexpected {error!r}")


def failure(outcomes: Sequence[Outcome], stop: Stop) -> RadarError | None:
    """What the batch as a whole ends with: an `InputError` if only bad input was in its way."""
    if pending := sum(outcome.status == "pending" for outcome in outcomes):
        cause = "interrupted" if stop.requested else "the scheduler went away"
        return RadarError(f"{cause}, with {pending} captures left: the same command resumes")
    if errors := [outcome.error for outcome in outcomes if outcome.error]:
        kind = InputError if all(isinstance(e, InputError) for e in errors) else RadarError
        return kind(f"{len(errors)} of {len(outcomes)} captures failed: the table says why")
    return None

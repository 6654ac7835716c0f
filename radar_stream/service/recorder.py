"""The recorder process. Nobody waits for it: what it cannot take or write is counted."""

import time
from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from radar_stream.messages import Pose, Recording, Status
from radar_stream.readings import AnyFrame, ImuBatch
from radar_stream.recording.schema import Setup, stored
from radar_stream.recording.shelf import Shelf
from radar_stream.recording.writer import PartWriter
from radar_stream.service import items
from radar_stream.service.clock import UnixClock
from radar_stream.service.station import Station
from radar_stream.settings import RecordSettings

FLUSH_PERIOD_S = 0.5

_SLOW_DISK_S = 60.0
_REST_AFTER_ERROR_S = 5.0


@dataclass(frozen=True)
class RecorderTask:
    folder: Path
    settings: RecordSettings
    inbox_endpoint: str
    so_far: Mapping[str, Recording]
    """For each radar, what an earlier recorder of this run had reached."""
    setups: list[Setup]

    def run(self, station: Station) -> None:
        inbox = station.inbox(self.inbox_endpoint, items.ToRecorder)
        with closing(Recorder(self)) as recorder:
            while True:
                station.check_in(_SLOW_DISK_S)
                if recorder.is_due():
                    recorder.tick()
                    station.supervisor.offer(items.Recorded(recorder.report()))
                item = inbox.receive()
                if isinstance(item, items.Finish) or (item is None and station.stop.requested):
                    break
                recorder.take(item)
        station.send(items.Recorded(recorder.report(), finished=True))


@dataclass
class _Track:
    """One radar's series of files."""

    counts: Recording
    setup: Setup | None = None
    part: PartWriter | None = None
    began_s: float = 0.0
    steps: int = 0
    unflushed_inputs: int = 0
    unflushed_bytes: int = 0


class Recorder:
    def __init__(self, task: RecorderTask) -> None:
        self._tracks = {
            sensor: _Track(counts, steps=counts.recorded_inputs + counts.unrecorded_inputs)
            for sensor, counts in task.so_far.items()
        }
        for setup in task.setups:
            self._tracks[setup.sensor].setup = setup
        self._shelf = Shelf(task.folder, task.settings, len(self._tracks))
        self._split_s = task.settings.split_minutes * 60
        self._clock = UnixClock()
        self._problem: str | None = None
        self._tick_due_s = self._retry_s = 0.0

    def is_due(self) -> bool:
        return time.monotonic() >= self._tick_due_s

    def take(self, item: object) -> None:
        try:
            match item:
                case items.Entry():
                    self._add_entry(self._tracks[item.sensor], item)
                case items.RawBytes():
                    self._add_raw(self._tracks[item.sensor], item)
                case Status() if part := self._tracks[item.sensor].part:
                    part.add_message(item)
                case items.Begin(setup):
                    self._begin(self._tracks[setup.sensor], setup)
        except OSError as error:
            self._break_off(error)

    def tick(self) -> None:
        now_s = time.monotonic()
        self._tick_due_s = now_s + FLUSH_PERIOD_S
        if now_s < self._retry_s:
            return
        try:
            self._problem = self._shelf.lack_of_room(is_paused=self._problem is not None)
            for track in self._tracks.values():
                self._flush(track, now_s)
            parts = [track.part for track in self._tracks.values() if track.part]
            self._shelf.sync(parts)
            self._shelf.prune(sum(part.size_bytes for part in parts))
        except OSError as error:
            self._break_off(error)

    def report(self) -> dict[str, Recording]:
        return {
            sensor: replace(
                track.counts,
                state="paused" if self._problem else "recording",
                problem=self._problem and items.as_text(self._problem),
                unrecorded_inputs=track.steps
                - track.counts.recorded_inputs
                - track.unflushed_inputs,
            )
            for sensor, track in self._tracks.items()
        }

    def close(self) -> None:
        try:
            for track in self._tracks.values():
                self._finish(track)
            self._shelf.prune(0)
        except OSError as error:
            self._break_off(error)
        self._shelf.close()

    def _begin(self, track: _Track, setup: Setup) -> None:
        earlier, track.setup = track.setup, setup
        if earlier and earlier.estimator != setup.estimator:
            self._finish(track)

    def _add_entry(self, track: _Track, entry: items.Entry) -> None:
        track.steps = max(track.steps, entry.step + 1)
        if (
            isinstance(entry.result, Pose)
            and track.setup
            and track.setup.epoch != entry.result.epoch
        ):
            track.setup = replace(track.setup, epoch=entry.result.epoch)
        if part := self._part(track):
            reading = entry.reading
            time_ns = (
                reading.time_ns if isinstance(reading, AnyFrame | ImuBatch) else time.monotonic_ns()
            )
            if entry.result:
                part.add_message(entry.result)
            record = stored(reading, entry.step, entry.to_unix_ns, used=entry.used)
            part.add_input(record, time_ns + entry.to_unix_ns)
            track.unflushed_inputs += 1

    def _add_raw(self, track: _Track, raw: items.RawBytes) -> None:
        size_bytes = sum(len(read.data) for read in raw.reads)
        track.unflushed_bytes += size_bytes
        if part := self._part(track):
            for read in raw.reads:
                part.add_raw(read, self._clock.offset_ns())
        else:
            self._settle(track, written=False)

    def _part(self, track: _Track) -> PartWriter | None:
        if track.part is None and track.setup and not self._problem:
            track.part, track.began_s = self._shelf.new_part(track.setup), time.monotonic()
            track.counts.file = track.part.path.name
        return track.part

    def _flush(self, track: _Track, now_s: float) -> None:
        if track.part is None:
            return
        track.part.flush()
        self._settle(track, written=True)
        is_full = track.part.size_bytes >= self._shelf.split_bytes
        if self._problem or is_full or now_s - track.began_s >= self._split_s:
            self._finish(track)

    def _finish(self, track: _Track) -> None:
        if part := track.part:
            part.finish()
            self._settle(track, written=True)
            track.part = None
            self._shelf.put_away(part)

    def _settle(self, track: _Track, *, written: bool) -> None:
        if written:
            track.counts.recorded_inputs += track.unflushed_inputs
        else:
            track.counts.unrecorded_bytes += track.unflushed_bytes
        track.unflushed_inputs = track.unflushed_bytes = 0

    def _break_off(self, error: OSError) -> None:
        """The files stay as a crash would leave them, which is readable."""
        self._problem = f"cannot write {error.filename or 'the recording'}: {error.strerror}"
        self._retry_s = time.monotonic() + _REST_AFTER_ERROR_S
        for track in self._tracks.values():
            self._settle(track, written=False)
            if part := track.part:
                track.part = None
                self._shelf.put_away(part)

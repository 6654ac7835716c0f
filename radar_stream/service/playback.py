"""The process that stands in for a driver: it plays a capture in real time, and can wait."""

import time
from collections.abc import Iterator
from dataclasses import dataclass

from msgspec.structs import replace

from radar_stream.readings import AnyFrame, ImuBatch, Losses, Restart
from radar_stream.replay import Cue, Replay
from radar_stream.service.items import Delivery, Finished, Tally
from radar_stream.service.station import Station
from radar_stream.service.stopping import POLL_S, Stop

_PAUSE_BETWEEN_LAPS_S = 0.1
_LONGEST_PAUSE_S = 10.0


class Playback:
    """Stamps each reading with the moment that it is played."""

    def __init__(self, replay: Replay, speed: float, *, loop: bool) -> None:
        self.losses = Losses()
        self._replay = replay
        self._speed = speed
        self._loop = loop

    def cues(self) -> Iterator[Cue | None]:
        """Yields None after each short wait with nothing to give."""
        yield from self._lap()
        while self._loop:
            yield from _idle_until(time.monotonic() + _PAUSE_BETWEEN_LAPS_S / self._speed)
            # A recording opens with an epoch of its own, which only its first lap may have.
            yield Cue(Restart(), 0.0, is_run_up=False)
            for cue in self._lap():
                is_restart = cue and isinstance(cue.reading, Restart)
                yield cue._replace(reading=Restart()) if cue and is_restart else cue

    def _lap(self) -> Iterator[Cue | None]:
        earlier_laps, played_s = self.losses, self._replay.part.start or 0.0
        due_s = None
        for cue in self._replay.cues():
            self.losses = earlier_laps + self._replay.capture.losses
            if not cue.is_run_up and isinstance(cue.reading, AnyFrame | ImuBatch):
                pause_s, played_s = min(cue.elapsed_s - played_s, _LONGEST_PAUSE_S), cue.elapsed_s
                due_s = (time.monotonic() if due_s is None else due_s) + pause_s / self._speed
                yield from _idle_until(due_s)
                played = replace(cue.reading, stamp_ns=time.monotonic_ns())
                if isinstance(played, AnyFrame):
                    played.received_ns = played.stamp_ns
                cue = cue._replace(reading=played)
            yield cue


@dataclass(frozen=True)
class PlaybackTask:
    sensor: str
    playback: Playback
    worker_endpoint: str

    def run(self, station: Station) -> None:
        worker, frames = station.outbox(self.worker_endpoint), 0
        for cue in self.playback.cues():
            if station.stop.requested:
                break
            if cue:
                counts = isinstance(cue.reading, AnyFrame) and not cue.is_run_up
                frames += counts
                tally = self._tally(frames) if counts else None
                worker.send(Delivery(self.sensor, cue.reading, tally, cue.is_run_up), station.stop)
        worker.send(Finished(self._tally(frames)), Stop())

    def _tally(self, frames: int) -> Tally:
        losses = self.playback.losses
        return Tally(self.sensor, made_ns=time.monotonic_ns(), frames=frames, losses=losses)


def _idle_until(due_s: float) -> Iterator[None]:
    while (wait_s := due_s - time.monotonic()) > POLL_S:
        time.sleep(POLL_S)
        yield None
    time.sleep(max(wait_s, 0))

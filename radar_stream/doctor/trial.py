"""Loads a radar's model, and reads its board for a moment."""

import time
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial

from radar_drivers.errors import RadarError
from radar_drivers.frames import Clipping
from radar_drivers.serial_link import no_tap
from radar_stream.cli.wording import remarks
from radar_stream.devices import load_device
from radar_stream.doctor.findings import Remark, overheard
from radar_stream.readings import AnyFrame, Board, Frame, Mounted, Reading
from radar_stream.service.plan import Radar
from radar_stream.service.playback import Playback
from radar_stream.stages import Models, Stage

WATCH_S = 2.0

_NO_POINTS = (
    "Frames come, but with no points. Face the board to a wall within a few metres. "
    "If that gives none, lower the cfarCfg thresholds and use clutterRemoval -1 0."
)


def try_radar(make_radar: Callable[[], Radar], models: Models) -> Iterator[Remark]:
    """The board is tried even if the model fails, so that one visit finds both."""
    try:
        radar = make_radar()
    except RadarError as error:
        yield "problem", str(error)
        return
    assert not isinstance(radar.source, Playback)
    trial = _Trial(radar.source)
    for step in (partial(trial.load_model, radar, models), partial(trial.read_board)):
        with overheard() as warnings:
            try:
                found = step()
            except RadarError as error:
                found = [("problem", str(error))]
        yield from (("warning", record.getMessage()) for record in warnings)
        yield from found


class _Trial:
    def __init__(self, board: Board) -> None:
        self._board = board
        self._stage: Stage | None = None
        self._frames = 0
        self._points: int | None = None
        self._clipping = Clipping()
        self._trouble: str | None = None
        """The latest that the driver is getting over by itself."""

    def load_model(self, radar: Radar, models: Models) -> list[Remark]:
        self._stage = load_device(radar.sensor.device).stage(radar.sensor, radar.settings, models)
        provider = self._stage.facts.provider
        return [("ok", f"The model runs on {provider}.")] if provider else []

    def read_board(self) -> list[Remark]:
        """Only a frame or a trouble ends it, so silence is left to the driver to explain."""
        end_s = None
        with closing(self._board.readings(no_tap, None)) as readings:
            for reading in readings:
                self._note(reading)
                if isinstance(reading, AnyFrame) or self._board.trouble:
                    end_s = end_s or time.monotonic() + WATCH_S
                    if time.monotonic() >= end_s:
                        break
        if self._trouble and not self._frames:
            return [("problem", self._trouble)]
        return [("ok", self._summary()), *(("warning", text) for text in self._warnings())]

    def _note(self, reading: Reading | None) -> None:
        self._trouble = self._board.trouble or self._trouble
        if isinstance(reading, AnyFrame):
            self._frames += 1
            self._clipping.add(reading.clipped())
        if isinstance(reading, Frame):
            self._points = (self._points or 0) + len(reading.cloud.points)
        if isinstance(reading, Mounted) and self._stage:
            list(self._stage.handle(reading))

    def _summary(self) -> str:
        board = f"Board {self._board.identity}" if self._board.identity else "The board"
        points = f" of {self._points / self._frames:.0f} points" if self._points else ""
        rate_hz = 1 / self._board.frame_period_s
        return f"{board} sent {self._frames} frames{points}, with a profile for {rate_hz:.3g} Hz."

    def _warnings(self) -> Iterator[str]:
        if self._points == 0:
            yield _NO_POINTS
        if self._trouble:
            yield self._trouble
        elif lost := self._board.losses.lost_frames:
            yield (
                f"{lost} more were lost on the way. Try another USB cable or socket, "
                "and check that no other program reads the port."
            )
        gestures_off = self._stage.facts.gestures_off if self._stage else None
        yield from remarks(gestures_off, self._clipping.shares())

"""Keeps a board open for as long as the service runs, and its frames numbered through outages."""

import time
from collections.abc import Callable, Generator, Iterator
from contextlib import closing

from radar_drivers.errors import BusyError, InputError, RadarError
from radar_drivers.serial_link import Tap
from radar_stream.readings import AnyFrame, Board, Losses, Reading
from radar_stream.service.items import Mark, Tally, as_text
from radar_stream.service.stopping import POLL_S

_RETRY_S = 0.3
_REFUSALS = 3
"""Noise on a line looks like wrong firmware, and a sibling's driver holds a port for a moment."""


class Connection:
    """Goes on from `earlier`, the last that was heard of this radar's previous driver.

    A port in use is raised if it is so from the start. So are wrong settings, if the radar
    `is_alone` and no other would be stopped with it. All else is a `problem`, and is tried again.
    """

    def __init__(self, board: Board, earlier: Tally | None, *, is_alone: bool) -> None:
        self.mark = earlier.mark if earlier else None
        self.identity = earlier.board if earlier else None
        self._board = board
        self._failure: str | None = None
        self._is_open = False
        self._is_starting = earlier is None
        self._fatal = (BusyError, InputError) if is_alone else (BusyError,)
        self._refusals = 0
        self._closed_losses = Losses()

    @property
    def problem(self) -> str | None:
        return (self._board.trouble if self._is_open else None) or self._failure

    @property
    def losses(self) -> Losses:
        return self._closed_losses + self._board.losses if self._is_open else self._closed_losses

    def readings(
        self, tap: Tap, may_block: Callable[[], None]
    ) -> Generator[Reading | None, None, None]:
        """Yields None after each short wait. `may_block` is called before a long one."""
        while True:
            may_block()
            try:
                with closing(self._board.readings(tap, self.identity)) as readings:
                    yield from self._numbered(readings)
            except RadarError as error:
                self._note(error)
            for _ in range(round(_RETRY_S / POLL_S)):
                yield None
                time.sleep(POLL_S)

    def _numbered(self, readings: Iterator[Reading | None]) -> Iterator[Reading | None]:
        offset = None
        for reading in readings:
            self._is_open, self._is_starting, self.identity = True, False, self._board.identity
            if isinstance(reading, AnyFrame):
                if offset is None:
                    offset, self._failure = self._first_index(reading) - reading.index, None
                reading.index += offset
                self.mark = Mark(reading.index, reading.time_ns)
            yield reading

    def _first_index(self, frame: AnyFrame) -> int:
        """The frames that an outage cost keep their numbers."""
        if self.mark is None:
            return 0
        periods = round((frame.time_ns - self.mark.time_ns) / 1e9 / self._board.frame_period_s)
        missed = max(periods - 1, 1)
        self._closed_losses += Losses(lost_frames=missed, restarts=1)
        return self.mark.index + 1 + missed

    def _note(self, error: RadarError) -> None:
        self._is_starting &= isinstance(error, self._fatal)
        self._refusals += self._is_starting
        if self._is_starting and self._refusals == _REFUSALS:
            raise error
        self._closed_losses, self._is_open = self.losses, False
        self._failure = None if self._is_starting else as_text(error)

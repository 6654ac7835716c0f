"""One radar's gesture estimator: maps in, events out."""

import numpy as np

from radar_drivers.errors import InputError
from radar_drivers.frames import Chirps
from radar_stream.gesture.events import GestureEvent, Referee
from radar_stream.gesture.grid import Floats, unfit_reason
from radar_stream.gesture.model import GestureModel, Look
from radar_stream.gesture.views import PLANES, Views
from radar_stream.processing.range_doppler import Maps

DEFAULT_RANGE_M = (0.0, 1.0)
DEFAULT_THRESHOLD = 0.9

_LOOK_EVERY_TICKS = 3
_AWAKE_S = 0.45  # after the last movement, by when any gesture has been reported


class GestureDetector:
    """A gesture counts if the hand's nearest point is within `range_m`.

    `window` is what the classifier sees, and `look` what it last made of it.
    """

    def __init__(
        self,
        chirps: Chirps,
        model: GestureModel,
        rotate_deg: int = 0,
        range_m: tuple[float, float] = DEFAULT_RANGE_M,
        threshold: float = DEFAULT_THRESHOLD,
    ) -> None:
        if reason := unfit_reason(chirps, rotate_deg):
            raise InputError(reason)
        if not 0 <= range_m[0] < range_m[1]:
            raise InputError(f"the active range must run from near to far, not {range_m} m")
        reach_m = min(chirps.max_range_m, float(model.denoiser.grid.range_m[-1]))
        if range_m[0] >= reach_m:
            raise InputError(
                f"the active range starts at {range_m[0]:g} m, but with this profile gestures are "
                f"seen only out to {reach_m:.2f} m: give a nearer range, in metres"
            )
        if not 0 < threshold <= 1:
            raise InputError(f"the threshold must be above 0 and at most 1, not {threshold}")
        if model.constants.planes != PLANES:
            raise InputError("the model was trained on other features: train it again")
        self._frame_period_s = chirps.frame_period_s
        self._model = model
        self._range_m = range_m
        self._threshold = threshold
        self._views = Views(chirps, model.denoiser, model.constants.tick_s, rotate_deg)
        self._awake_ticks = round(_AWAKE_S / model.constants.tick_s)
        self._start_afresh()

    def step(self, maps: Maps, frame_index: int) -> GestureEvent | None:
        """Frames may be missing. An index that goes back starts a new stream."""
        last_tick = self._views.tick
        column, ticks = self._views.advance(maps, frame_index)
        tick = self._views.tick
        if tick < last_tick:
            self._start_afresh()
        elif tick - last_tick > ticks:
            self._append(self._views.blank, tick - last_tick - ticks)
            # A look from before the gap must not be averaged with one from after it.
            self._referee.judge(None, tick * self._model.constants.tick_s)
        self._append(column, ticks)
        if column is not self._views.blank:
            self._awake_until = tick + self._awake_ticks
        return self._take_a_look(tick) if tick >= self._next_look else None

    def denoised(self, maps: Maps) -> Floats:
        """The U-Net's map in decibels above the noise, on the axes of `model.denoiser.grid`."""
        return self._views.denoised_db(maps)

    def _start_afresh(self) -> None:
        constants = self._model.constants
        self.window = np.zeros((constants.window_ticks, *self._views.blank.shape), np.float32)
        self.look: Look | None = None
        self._referee = Referee(
            constants.labels, constants.opposites, self._range_m, self._threshold
        )
        self._awake_until = self._next_look = 0

    def _append(self, column: Floats, ticks: int) -> None:
        if ticks:
            self.window[:-ticks] = self.window[ticks:]
            self.window[-ticks:] = column

    def _take_a_look(self, tick: int) -> GestureEvent | None:
        self._next_look = tick + _LOOK_EVERY_TICKS
        self.look = self._model.classify(self.window) if tick < self._awake_until else None
        now_s = tick * self._model.constants.tick_s
        stroke = self._referee.judge(self.look, now_s)
        if stroke is None:
            return None
        start_frame = int(np.clip(stroke.start_s, 0, now_s) / self._frame_period_s)
        return GestureEvent(stroke.name, stroke.confidence, start_frame)

"""Turns the classifier's overlapping looks into one event for each gesture."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from radar_stream.gesture.model import Look

GESTURES = ("left", "right", "towards", "away")
OPPOSITES = {"left": "right", "right": "left", "towards": "away", "away": "towards"}
RETURN_WITHIN_S = 1.0


@dataclass(frozen=True, slots=True)
class GestureEvent:
    gesture: str
    """As the person facing the radar sees it."""
    confidence: float
    start_frame: int


@dataclass(slots=True)
class Stroke:
    """One movement of the hand, which may yet prove to be a return."""

    name: str
    confidence: float
    start_s: float
    end_s: float
    range_m: float


class Referee:
    """Accepts a stroke that two looks in a row agree on, once, unless it is a return.

    Strokes are told apart by when the classifier says they began and ended. There is no dead
    time, so a second gesture may follow at once.
    """

    def __init__(
        self,
        labels: Sequence[str],
        opposites: Mapping[str, str],
        range_m: tuple[float, float],
        threshold: float,
    ) -> None:
        self._labels = labels
        self._opposites = opposites
        self._range_m = range_m
        self._threshold = threshold
        self._previous: Look | None = None
        self._agreeing = False
        self._stroke: Stroke | None = None
        self._gesture: Stroke | None = None

    def judge(self, look: Look | None, now_s: float) -> Stroke | None:
        """A gesture, if `look` settles one. None stands for a window in which nothing moved."""
        previous, self._previous = self._previous, look
        stroke = self._agreed(previous, look, now_s) if previous and look else None
        unbroken, self._agreeing = self._agreeing, stroke is not None
        if stroke is None or self._is_known(stroke, unbroken):
            return None
        self._stroke = stroke
        near_m, far_m = self._range_m
        if self._is_return(stroke) or not near_m <= stroke.range_m <= far_m:
            return None
        self._gesture = stroke
        return stroke

    def _agreed(self, previous: Look, look: Look, now_s: float) -> Stroke | None:
        probabilities = (previous.probabilities + look.probabilities) / 2
        best = int(probabilities.argmax())
        confidence = float(probabilities[best])
        start_s, end_s = now_s - look.since_start_s, now_s - look.since_end_s
        if best and confidence >= self._threshold and math.isfinite(start_s + end_s):
            return Stroke(self._labels[best], confidence, start_s, end_s, look.range_m)
        return None

    def _is_known(self, stroke: Stroke, unbroken: bool) -> bool:
        """Whether this is the last stroke again. If so, a later look knows its end better."""
        known = self._stroke
        if known is None:
            return False
        if stroke.name != known.name:
            return (stroke.start_s + stroke.end_s) / 2 < known.end_s
        overlaps = stroke.start_s < known.end_s
        if overlaps:
            known.end_s = max(known.end_s, stroke.end_s)
        return overlaps or unbroken

    def _is_return(self, stroke: Stroke) -> bool:
        return (
            self._gesture is not None
            and stroke.name == self._opposites.get(self._gesture.name)
            and stroke.start_s - self._gesture.end_s < RETURN_WITHIN_S
        )

"""Turns the classifier's overlapping looks into one event for each gesture."""

import math
from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from radar_stream.gesture.model import Look

GESTURES = ("left", "right", "towards", "away")
OPPOSITES = {"left": "right", "right": "left", "towards": "away", "away": "towards"}
RETURN_WITHIN_S = 1.0

_LOOKS = 3
_LIKELY = 0.7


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
    """Accepts a stroke that three looks in a row agree on, once, unless it is a return.

    Strokes are told apart by when the classifier says they began and ended. There is no dead
    time, so a second gesture may follow at once. A stroke that is likely but under the threshold
    is not reported, and neither is its return: a miss is better than the opposite gesture.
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
        self._looks: deque[Look] = deque(maxlen=_LOOKS)
        self._agreeing = False
        self._stroke: Stroke | None = None
        self._gesture: Stroke | None = None
        self._likely: Stroke | None = None

    def judge(self, look: Look | None, now_s: float) -> Stroke | None:
        """A gesture, if `look` settles one. None stands for a window in which nothing moved."""
        if look is None:
            self._looks.clear()
        else:
            self._looks.append(look)
        stroke = self._agreed(now_s) if len(self._looks) == _LOOKS else None
        if stroke and stroke.confidence < self._threshold:
            if not self._lies_in_last(stroke) and not self._is_return(stroke):
                self._likely = stroke
            stroke = None
        unbroken, self._agreeing = self._agreeing, stroke is not None
        if stroke is None or self._is_known(stroke, unbroken):
            return None
        self._stroke = stroke
        near_m, far_m = self._range_m
        if self._is_return(stroke) or not near_m <= stroke.range_m <= far_m:
            return None
        self._gesture, self._likely = stroke, None
        return stroke

    def _agreed(self, now_s: float) -> Stroke | None:
        probabilities = np.mean([each.probabilities for each in self._looks], axis=0)
        look, best = self._looks[-1], int(probabilities.argmax())
        confidence = float(probabilities[best])
        start_s, end_s = now_s - look.since_start_s, now_s - look.since_end_s
        if best and confidence >= min(self._threshold, _LIKELY) and math.isfinite(start_s + end_s):
            return Stroke(self._labels[best], confidence, start_s, end_s, look.range_m)
        return None

    def _is_known(self, stroke: Stroke, unbroken: bool) -> bool:
        """Whether this is the last stroke again. If so, a later look knows its end better."""
        known = self._stroke
        if known is None:
            return False
        if stroke.name != known.name:
            return self._lies_in_last(stroke)
        overlaps = stroke.start_s < known.end_s
        if overlaps:
            known.end_s = max(known.end_s, stroke.end_s)
        return overlaps or unbroken

    def _lies_in_last(self, stroke: Stroke) -> bool:
        return self._stroke is not None and (stroke.start_s + stroke.end_s) / 2 < self._stroke.end_s

    def _is_return(self, stroke: Stroke) -> bool:
        return any(
            stroke.name == self._opposites.get(last.name)
            and stroke.start_s - last.end_s < RETURN_WITHIN_S
            for last in (self._gesture, self._likely)
            if last
        )

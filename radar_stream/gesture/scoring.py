"""Scores events against the truth."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

DEADLINE_S = 0.5


@dataclass(frozen=True, slots=True)
class TrueGesture:
    gesture: str
    start_frame: int
    end_frame: int


@dataclass(frozen=True, slots=True)
class Score:
    found: int = 0
    missed: int = 0
    false: int = 0

    @property
    def f1(self) -> float:
        """1 where there was nothing to find and nothing was reported."""
        errors = self.missed + self.false
        return 2 * self.found / (2 * self.found + errors) if errors else 1.0

    def __add__(self, other: "Score") -> "Score":
        return Score(self.found + other.found, self.missed + other.missed, self.false + other.false)


def score(
    events: Iterable[tuple[int, str]], truth: Sequence[TrueGesture], frame_period_s: float
) -> Score:
    """`events` are pairs of frame and gesture. A late or repeated event is false."""
    waiting, false = list(truth), 0
    grace = DEADLINE_S / frame_period_s
    for frame, gesture in events:
        for true in waiting:
            if true.gesture == gesture and true.start_frame <= frame <= true.end_frame + grace:
                waiting.remove(true)
                break
        else:
            false += 1
    return Score(len(truth) - len(waiting), len(waiting), false)

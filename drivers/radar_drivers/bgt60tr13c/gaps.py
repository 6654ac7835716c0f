"""The pause after a chirp or a frame: a power mode to wake from, and a timer of n x 2^m."""

from typing import NamedTuple, Self

_WAKE_CLOCKS = (0, 4167, 84050)  # From active, idle and deep sleep.
_SHORTEST_TIMER_CLOCKS = 7
_MAX_COUNT = 255
_MAX_SHIFT = 30


class Gap(NamedTuple):
    mode: int
    steps: int
    shift: int

    @classmethod
    def nearest(cls, clocks: float) -> Self:
        """Sleeps as deeply as there is time for."""
        mode = max(mode for mode, wake in enumerate(_WAKE_CLOCKS) if wake <= clocks)
        wanted = int(clocks - _WAKE_CLOCKS[mode] + 0.5)
        best, least_error = cls(mode, 0, 0), wanted
        if wanted < _SHORTEST_TIMER_CLOCKS:
            return best
        for shift in range(_MAX_SHIFT + 1):
            steps = (((wanted - shift - 3) >> (shift + 2)) + 1) // 2
            if steps > _MAX_COUNT:
                continue
            error = abs(_timer_clocks(steps, shift) - wanted)
            if error > least_error:
                break
            best, least_error = cls(mode, steps, shift), error
        return best

    @classmethod
    def from_register(cls, value: int) -> Self:
        return cls(min(value >> 9 & 3, 2), value >> 11 & _MAX_COUNT, value >> 19 & 31)

    @property
    def bits(self) -> int:
        return self.mode << 9 | self.steps << 11 | self.shift << 19

    @property
    def clocks(self) -> int:
        return _timer_clocks(self.steps, self.shift) + _WAKE_CLOCKS[self.mode]


def _timer_clocks(steps: int, shift: int) -> int:
    return (8 * steps << shift) + shift + 3 if steps else 1

"""Which of a line's numbers are the time, the accelerations and the rates, going by their names."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

_QUANTITIES = {
    "acceleration": re.compile(r"acc|(?<![a-z])a_?[xyz]\b|(?<!/)\ba\W*$|\bac[xyz]\b"),
    "rate": re.compile(r"gyr|rot|angular|(?<![a-z])[gw]_?[xyz]\b|(?<![/(\[])\bg\W*$|\bgy[xyz]\b"),
    "time": re.compile(r"time|stamp|millis|micros|^\W*(ts?(_?[mun]?s)?|[mu]s)\W*$"),
    "other": re.compile(r"te?mp|mag|quat|roll|pitch|yaw|press|\b[mq]_?[wxyz]\b"),
}
_AXIS = re.compile(r"([xyz])\W*$")
_UNIT = re.compile(r"\(.*?\)|\[.*?\]|[_ ](mps2|radps|dps|deg|g)$")


@dataclass(frozen=True, slots=True)
class Columns:
    time: int | None
    readings: tuple[int, ...]
    """Where ax, ay, az, gx, gy and gz stand."""


def by_position(count: int) -> Columns | None:
    if count not in (6, 7):
        return None
    return Columns(0 if count == 7 else None, tuple(range(count - 6, count)))


def by_name(names: Sequence[str]) -> Columns | None:
    """From a header's words, or from the text before each number, both in lower case.

    A name that tells no quantity continues the one before, as in `accel x: 1 y: 2 z: 3`.
    """
    names = [_UNIT.sub("", name) for name in names]
    found: dict[str, list[int]] = {quantity: [] for quantity in _QUANTITIES}
    current = "other"
    for column, name in enumerate(names):
        carried = current if len(found[current]) < 3 and current != "time" else "other"
        current = next((key for key, words in _QUANTITIES.items() if words.search(name)), carried)
        found[current].append(column)
    if len(found["acceleration"]) != 3 or len(found["rate"]) != 3:
        return None
    readings = [*_in_xyz(found["acceleration"], names), *_in_xyz(found["rate"], names)]
    unnamed_first = 0 if not names[0] and 0 not in readings else None
    return Columns(next(iter(found["time"]), unnamed_first), tuple(readings))


def _in_xyz(columns: list[int], names: Sequence[str]) -> list[int]:
    axes = {match[1]: column for column in columns if (match := _AXIS.search(names[column]))}
    return [axes[axis] for axis in "xyz"] if len(axes) == 3 else columns

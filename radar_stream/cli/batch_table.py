"""What `batch` prints: a line as each capture ends, and then the table."""

import sys
from collections import Counter
from collections.abc import Callable, Sequence
from itertools import count
from pathlib import Path

from rich.cells import cell_len

from radar_stream.batch.report import Outcome
from radar_stream.cli.output import say

_COLUMNS = {
    "capture": ("Capture", ""),
    "status": ("Status", ""),
    "frames": ("Frames", "d"),
    "duration_s": ("Length s", ".1f"),
    "path_length_m": ("Path m", ".2f"),
    "ate_rmse_m": ("ATE m", ".3f"),
    "gestures": ("Gestures", "d"),
    "folder": ("Folder", ""),
    "note": ("Note", ""),
}
"""The title and the number format of those that are printed."""


def announcer(total: int) -> Callable[[Outcome], None]:
    numbers = count(1)
    return lambda each: say(f"[{next(numbers)}/{total}] {each.status}: {each.capture}", sys.stderr)


def show_table(outcomes: Sequence[Outcome], file: Path) -> None:
    rows = [row for outcome in outcomes for row in outcome.rows()]
    columns = [
        _aligned(title, [row[name] for row in rows], number_format)
        for name, (title, number_format) in _COLUMNS.items()
        if any(row[name] not in (None, "") for row in rows)
    ]
    for cells in zip(*columns, strict=True):
        say("  ".join(cells).rstrip())
    counts = Counter(outcome.status for outcome in outcomes)
    tally = ", ".join(f"{number} {status}" for status, number in sorted(counts.items()))
    say(f"{tally}. The table is in {file}")


def _aligned(title: str, values: Sequence[object], number_format: str) -> list[str]:
    cells = [title, *("" if value is None else format(value, number_format) for value in values)]
    width = max(map(cell_len, cells))
    gaps = [" " * (width - cell_len(cell)) for cell in cells]
    return [
        gap + cell if number_format else cell + gap for cell, gap in zip(cells, gaps, strict=True)
    ]

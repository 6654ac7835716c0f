"""The table that a batch ends with, and its CSV file."""

import csv
import io
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import msgspec

from radar_drivers.errors import InputError, RadarError
from radar_stream.logs import printable

TABLE = "batch.csv"

Status = Literal["done", "skipped", "failed", "pending"]

_FORMULA_SIGNS = ("=", "+", "-", "@")


class Figures(msgspec.Struct, kw_only=True):
    """One radar's results in brief."""

    radar: str = ""
    device: str = ""
    frames: int | None = None
    duration_s: float | None = None
    path_length_m: float | None = None
    lost_poses: int | None = None
    ate_rmse_m: float | None = None
    gestures: int | None = None
    replay_s: float | None = None
    folder: str = ""
    """Within the capture's own, and empty where that has one radar."""
    note: str = ""


COLUMNS = ("capture", "status", *Figures.__struct_fields__)


@dataclass(frozen=True)
class Outcome:
    capture: Path
    folder: Path
    status: Status = "pending"
    radars: tuple[Figures, ...] = ()
    error: RadarError | None = None

    def rows(self) -> Iterator[dict[str, object]]:
        """One for each radar, by `COLUMNS`."""
        for figures in self.radars or [Figures(note=str(self.error or ""))]:
            row = {"capture": str(self.capture), "status": self.status}
            folder = Path(self.folder.name, figures.folder).as_posix() if self.radars else ""
            yield row | msgspec.structs.asdict(figures) | {"folder": folder}


def to_csv(outcomes: Iterable[Outcome]) -> bytes:
    text = io.StringIO()
    text.write(",".join(COLUMNS) + "\r\n")
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerows(map(_cell, row.values()) for each in outcomes for row in each.rows())
    return text.getvalue().encode()


def refuse_foreign_table(file: Path) -> None:
    header = to_csv([])
    if file.exists():
        with file.open("rb") as opened:
            if opened.read(len(header)) != header:
                raise InputError(
                    f"{file} is not as a batch left it: move it, or choose another --out"
                )


def _cell(value: object) -> object:
    """A spreadsheet runs text that opens as a formula does, unless an apostrophe comes first."""
    if not isinstance(value, str):
        return round(value, 6) if isinstance(value, float) else value
    text = printable(value)
    return "'" + text if text.lstrip().startswith(_FORMULA_SIGNS) else text

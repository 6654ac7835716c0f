"""Columns of numbers from a CSV file as people keep it, a block at a time."""

import csv
import gzip
import re
import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from radar_drivers.errors import InputError

MAX_LINE_CHARS = 10_000
MAX_TITLE_LINES = 100
MAX_TIME_S = 9e9
"""Nanoseconds overflow 64 bits soon after."""

_BLOCK_CHARS = 1 << 18
_SEPARATORS = (",", ";", "\t", "|", " ")
_FILLER = "".join(_SEPARATORS) + '"'
_NO_ROW = ("", "#", "# ", "##")  # Not any #, which also opens a spreadsheet's #DIV/0!.
_MISSING = ("", "na", "n/a", "#n/a", "null", "none")
_CELL = re.compile(r'[^\s,;|"]+')
_NUMBER = re.compile(r"\W?\d[\d.eE+-]*")


@dataclass(frozen=True, slots=True)
class Rows:
    """At least one row of a file. Empty cells and absent optional columns hold NaN."""

    path: Path
    lines: NDArray[np.int64]
    values: NDArray[np.float64]

    def require(self, holds: NDArray[np.bool_], complaint: str) -> None:
        """Complain about the first row for which a condition does not hold."""
        if not holds.all():
            raise InputError(f"{self.path}, line {self.lines[holds.argmin()]}: {complaint}")

    def time_ns(self) -> NDArray[np.int64]:
        """The first column, which must hold seconds."""
        time_s = self.values[:, 0]
        self.require(np.abs(time_s) < MAX_TIME_S, "t must be a time in seconds")
        return to_ns(time_s)


def to_ns(time_s: NDArray[np.float64]) -> NDArray[np.int64]:
    """Round to the microsecond, which a float64 holds exactly even in Unix time."""
    return np.rint(time_s * 1e6).astype(np.int64) * 1000


def read_table(path: Path, required: Sequence[str], optional: Sequence[str] = ()) -> Iterator[Rows]:
    """Yield the named columns in the order asked for. Raises only `InputError`."""
    return _read(path, lambda text: _find_header(text, path, required, optional))


def read_bare_table(path: Path, columns: Sequence[str]) -> Iterator[Rows]:
    """For a format that fixes the order of its columns, and so needs no header."""
    return _read(path, lambda text: _find_first_row(text, path, columns))


def _read(path: Path, find_start: Callable[[IO[Any]], tuple[int, "_Parser"]]) -> Iterator[Rows]:
    opener = gzip.open if path.suffix == ".gz" else open
    try:
        with opener(path, "rt", encoding="utf-8-sig", errors="replace") as text:
            header_line, parser = find_start(text)
            for numbers, lines in _blocks(text, path, header_line + 1):
                yield Rows(path, np.array(numbers), parser.parse(numbers, lines))
    except (OSError, EOFError, zlib.error) as error:
        reason = getattr(error, "strerror", None) or error
        raise InputError(f"cannot read {path}: {reason}") from error


def _find_header(
    text: IO[Any], path: Path, required: Sequence[str], optional: Sequence[str]
) -> tuple[int, "_Parser"]:
    fewest_absent = list(required)
    for number in range(1, MAX_TITLE_LINES + 2):
        line = text.readline(MAX_LINE_CHARS).lstrip("#").strip(" \n")
        for separator in _SEPARATORS:
            names = [cell.strip().lower() for cell in _split(line, separator)]
            absent = [name for name in required if name not in names]
            if not absent:
                return number, _Parser(path, separator, names, [*required, *optional])
            fewest_absent = min(fewest_absent, absent, key=len)
    raise InputError(
        f"{path} has no column named {', '.join(fewest_absent)}: "
        f"it should be UTF-8 text with the header {','.join([*required, *optional])}"
    )


def _find_first_row(text: IO[Any], path: Path, columns: Sequence[str]) -> tuple[int, "_Parser"]:
    """Leaves the file at that row, and returns the number of the line above it."""
    names = list(columns)
    for number in range(MAX_TITLE_LINES + 1):
        start, line = text.tell(), text.readline(MAX_LINE_CHARS).strip()
        if not _is_row(line):
            _check_order(path, re.findall(r"\w+", line.lower()), names)
            continue
        text.seek(start)
        for separator in _SEPARATORS:
            if len([cell for cell in _split(line, separator) if cell]) == len(names):
                return number, _Parser(path, separator, names, names)
        raise InputError(f"{path}, line {number + 1}: a row should hold {' '.join(names)}")
    raise InputError(f"{path} has no rows: it should be UTF-8 text with {' '.join(names)} a line")


def _is_row(line: str) -> bool:
    """Mostly numbers, so that a damaged first row is refused and does not pass for a title."""
    cells = _CELL.findall(line) if line[:2] not in _NO_ROW else []
    return sum(_NUMBER.fullmatch(cell) is not None for cell in cells) > max(len(cells) / 2, 2)


def _check_order(path: Path, words: list[str], names: list[str]) -> None:
    """A header that gives the columns another order would otherwise be overruled in silence."""
    named = [word for word in words if word in names]
    if len(words) == len(names) and named != sorted(named, key=names.index):
        raise InputError(f"{path} has its columns in another order than {' '.join(names)}")


def _blocks(text: IO[Any], path: Path, first_line: int) -> Iterator[tuple[list[int], list[str]]]:
    """Lines and their numbers, less comments and rows that hold nothing."""
    while block := text.read(_BLOCK_CHARS) + text.readline(MAX_LINE_CHARS + 1):
        lines = block.removesuffix("\n").split("\n")
        if len(longest := max(lines, key=len)) > MAX_LINE_CHARS:
            number = first_line + lines.index(longest)
            raise InputError(f"{path}, line {number}: longer than {MAX_LINE_CHARS} characters")
        kept = [i for i, line in enumerate(lines) if line.lstrip(_FILLER)[:2] not in _NO_ROW]
        if kept:
            yield [first_line + i for i in kept], [lines[i] for i in kept]
        first_line += len(lines)


def _split(line: str, separator: str) -> list[str]:
    return next(csv.reader([line], delimiter=separator, skipinitialspace=True))


class _Parser:
    """Turns lines into numbers, holding the whole file to one decimal mark."""

    def __init__(self, path: Path, separator: str, names: list[str], wanted: list[str]) -> None:
        if repeated := [name for name in wanted if names.count(name) > 1]:
            raise InputError(f"{path} has two columns named {repeated[0]}: rename one")
        while not names[-1]:
            names = names[:-1]
        self._path = path
        self._separator = separator
        self._names = names
        self._present = np.isin(wanted, names)
        self._columns = [names.index(name) for name in wanted if name in names]
        self._mark: str | None = None

    def parse(self, numbers: list[int], lines: list[str]) -> NDArray[np.float64]:
        values = np.full((len(lines), len(self._present)), np.nan)
        try:
            values[:, self._present] = self._numbers(lines)
        except ValueError as error:
            for number, line in zip(numbers, lines, strict=True):
                if fault := self._fault(line):
                    raise InputError(f"{self._path}, line {number}: {fault}") from error
            raise InputError(
                f"{self._path}, lines {numbers[0]} to {numbers[-1]}: "
                "the rows differ in length, or a quote is never closed"
            ) from error
        return values

    def _numbers(self, lines: list[str]) -> NDArray[np.float64]:
        if self._mark != ",":
            try:
                # Several times faster than going through text, and enough for most files.
                values: NDArray[np.float64] = self._cells(lines, np.float64)
            except ValueError:
                pass
            else:
                self._mark = "."
                return values
        cells = np.strings.strip(self._cells(lines, object).astype(np.dtypes.StringDType()))
        if self._mark is None:
            commas, points = (np.strings.count(cells, mark).sum() for mark in ",.")
            self._mark = "," if commas > points else "."
        return self._convert(cells)

    def _cells(self, lines: list[str], dtype: type) -> NDArray[Any]:
        delimiter = None if self._separator == " " else self._separator
        cells: NDArray[Any] = np.loadtxt(
            lines, dtype, comments=None, delimiter=delimiter, quotechar='"', ndmin=2
        )
        width = len(self._names)
        if len(cells) != len(lines) or cells.shape[1] < width or (cells[:, width:] != "").any():
            raise ValueError("the rows do not match the header")
        return cells[:, self._columns]

    def _convert(self, cells: NDArray[Any]) -> NDArray[np.float64]:
        if self._mark == ",":
            if np.strings.count(cells, ".").any():
                raise ValueError("a point among decimal commas may separate thousands")
            cells = np.strings.replace(cells, ",", ".")
        cells = np.strings.replace(cells, "\N{MINUS SIGN}", "-")
        lower = np.strings.lower(cells)
        cells[np.any([lower == word for word in _MISSING], axis=0)] = "nan"
        return cells.astype(np.float64)

    def _fault(self, line: str) -> str | None:
        """Say what is wrong with one line, once its block has failed."""
        cells = [cell.strip() for cell in _split(line, self._separator)]
        width = len(self._names)
        if len(cells) < width or any(cells[width:]):
            ambiguous = len(cells) > width and self._separator == ","
            fix = "; if the numbers have decimal commas, save them with points" if ambiguous else ""
            return f"{len(cells)} values under a header of {width} columns{fix}"
        for column in self._columns:
            try:
                self._convert(np.array([cells[column]], np.dtypes.StringDType()))
            except ValueError:
                return (
                    f"{self._names[column]} is {cells[column][:40]!r}: "
                    f"write a plain number, such as 1234{self._mark or '.'}5"
                )
        return None

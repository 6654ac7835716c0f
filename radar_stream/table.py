"""Columns of numbers from a CSV file as people keep it, a block at a time."""

import csv
import re
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from radar_drivers.errors import InputError
from radar_stream.unfinished import Pass, looks_whole, open_text

MAX_LINE_CHARS = 10_000
MAX_TITLE_LINES = 100
MAX_CHARS_BETWEEN_ROWS = 16 << 20
"""Room for a whole spreadsheet of empty rows."""
MAX_TIME_S = 9e9
"""Nanoseconds overflow 64 bits soon after."""

_BLOCK_CHARS = 1 << 18
_LINES_TO_COMPARE = 200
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


def read_table(
    path: Path, required: Sequence[str], optional: Sequence[str] = (), state: Pass | None = None
) -> Iterator[Rows]:
    """Yield the named columns in the order asked for. Raises only `InputError`.

    A torn last line is left out, and noted in `state`.
    """
    state, above = state or Pass(), list[str]()
    with _opened(path, state) as text:
        header_line, parser = _find_header(text, path, required, optional)
        for numbers, lines, is_open in _blocks(text, path, header_line + 1):
            above = (above + lines[-_LINES_TO_COMPARE:])[-_LINES_TO_COMPARE:]
            if is_open:
                lines[-1:] = parser.salvage(lines[-1], above[:-1], optional, state)
                del numbers[len(lines) :]
            if lines:
                yield Rows(path, np.array(numbers), parser.parse(numbers, lines))


def read_bare_table(
    path: Path, columns: Sequence[str], state: Pass | None = None
) -> Iterator[Rows]:
    """For a format that fixes the order of its columns, and needs no header. It must be whole."""
    state = state or Pass()
    with _opened(path, state) as text:
        number, line, parser = _find_first_row(text, path, columns)
        for numbers, lines, _ in _blocks(text, path, number, line):
            if not state.is_cut:
                yield Rows(path, np.array(numbers), parser.parse(numbers, lines))
    if state.is_cut:
        raise InputError(f"{path} is cut short: copy it again")


def has_columns(path: Path, names: Sequence[str]) -> bool:
    try:
        with _opened(path, Pass()) as text:
            _find_header(text, path, names, ())
    except InputError:
        return False
    return True


@contextmanager
def _opened(path: Path, state: Pass) -> Iterator[IO[str]]:
    try:
        with open_text(path, state) as text:
            yield text
    except (OSError, zlib.error) as error:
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


def _find_first_row(
    text: IO[Any], path: Path, columns: Sequence[str]
) -> tuple[int, str, "_Parser"]:
    """That row's number and text, which has then been read."""
    names = list(columns)
    for number in range(1, MAX_TITLE_LINES + 2):
        line = (whole_line := text.readline(MAX_LINE_CHARS)).strip()
        if not _is_row(line):
            _check_order(path, re.findall(r"\w+", line.lower()), names)
            continue
        for separator in _SEPARATORS:
            if len([cell for cell in _split(line, separator) if cell]) == len(names):
                return number, whole_line, _Parser(path, separator, names, names)
        raise InputError(f"{path}, line {number}: a row should hold {' '.join(names)}")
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


def _blocks(
    text: IO[Any], path: Path, first_line: int, begun: str = ""
) -> Iterator[tuple[list[int], list[str], bool]]:
    """Numbers and lines, less comments and empty rows, and whether the last line lacks its end."""
    idle_chars = 0
    while block := begun + text.read(_BLOCK_CHARS) + text.readline(MAX_LINE_CHARS + 1):
        lines = block.rstrip("\0").removesuffix("\n").split("\n")
        if len(longest := max(lines, key=len)) > MAX_LINE_CHARS:
            number = first_line + lines.index(longest)
            raise InputError(f"{path}, line {number}: longer than {MAX_LINE_CHARS} characters")
        if block.endswith("\0") and text.read(1):
            raise InputError(f"{path}, line {first_line + len(lines) - 1}: holds zero bytes")
        kept = [i for i, line in enumerate(lines) if line.lstrip(_FILLER)[:2] not in _NO_ROW]
        if kept:
            is_open = kept[-1] == len(lines) - 1 and not block.rstrip("\0").endswith("\n")
            yield [first_line + i for i in kept], [lines[i] for i in kept], is_open
        idle_chars = 0 if kept else idle_chars + len(block)
        if idle_chars > MAX_CHARS_BETWEEN_ROWS:
            raise InputError(
                f"{path}, line {first_line}: over {MAX_CHARS_BETWEEN_ROWS >> 20} MiB without a row"
            )
        first_line, begun = first_line + len(lines), ""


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

    def salvage(
        self, line: str, above: list[str], optional: Sequence[str], state: Pass
    ) -> list[str]:
        """What can be trusted of a last line with no end, as editors and crashes both leave."""
        cells, last = _split(line, self._separator), len(self._names) - 1
        if not state.is_cut and len(cells) > last and line.count('"') % 2 == 0:
            is_closed = len(cells) > last + 1 or line[-1] in '" ' or last not in self._columns
            column = (cell for row in above for cell in _split(row, self._separator)[last:][:1])
            if is_closed or looks_whole(cells[last].strip(), [cell.strip() for cell in column]):
                return [line]
            if self._names[last] in optional:
                state.lacks_last_value = True
                return [line.removesuffix(cells[last]) + "nan"]
        state.is_cut = True
        return []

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

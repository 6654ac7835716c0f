"""Samples from lines of text, as sketches and modules print them. It does no I/O.

A line's form is the text around its numbers. A form is adopted once several lines in a row have
had it, and only lines of the adopted form give samples. So a banner that happens to hold six
numbers, or a line that has lost its start, is never taken for one.
"""

import re
from dataclasses import dataclass

from radar_drivers.imu import columns
from radar_drivers.imu.columns import Columns

MAX_LINE_BYTES = 512
TRIAL_LINES = 8

# Arduino prints ovf for a float that is too large. A digit in a word, as in m/s^2, is no number.
_NUMBER = re.compile(
    r"(?<![\w^.+-])([-+]?(?:(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?(?![\d.])|(?:nan|inf|ovf)\b))",
    re.ASCII,
)
_HEADER_NAME = re.compile(r"[^,;|\t]+")
_SPACED_HEADER_NAME = re.compile(r"[a-z]\S*(?: [(\[]\S*)?")

Form = tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Line:
    tick: float | None
    """The sensor's own time, in any unit."""
    readings: list[float]


class LineParser:
    """Takes any bytes in any pieces, and never raises."""

    def __init__(self) -> None:
        self.skipped = 0
        self.last_skipped = ""
        self._unfinished = b""
        self._headers: dict[int, Columns] = {}
        self._form: Form = ()
        self._columns: Columns | None = None
        self._trial_form: Form = ()
        self._trial: list[Line] = []

    def feed(self, data: bytes) -> list[Line]:
        *whole, self._unfinished = re.split(rb"[\r\n]", self._unfinished + data)
        lines = [line for text in whole if text.strip() and (line := self._parse(text))]
        if len(self._unfinished) > MAX_LINE_BYTES:  # What is kept is still too long to count.
            self._unfinished = self._unfinished[: MAX_LINE_BYTES + 1]
            self.last_skipped = _decoded(self._unfinished)
        return lines

    def _parse(self, raw: bytes) -> Line | None:
        text = _decoded(raw[:MAX_LINE_BYTES])
        parts = _NUMBER.split(text.lower()) if len(raw) <= MAX_LINE_BYTES else [""]
        form = tuple(" ".join(part.split()) for part in parts[::2])
        numbers = [float(number.replace("ovf", "inf")) for number in parts[1::2]]
        if self._columns and form == self._form:
            self._end_trial()
            return _line(numbers, self._columns)
        if found := self._columns_of(form):
            self.last_skipped = text
            return self._try(form, found, _line(numbers, found))
        if not numbers:
            self._note_header(text.lower())
        self.skipped += 1
        self.last_skipped = text
        return None

    def _columns_of(self, form: Form) -> Columns | None:
        labels = form[:-1]
        named = columns.by_name(labels) or self._headers.get(len(labels))
        return named or columns.by_position(len(labels))

    def _note_header(self, text: str) -> None:
        names = [name.strip() for name in _HEADER_NAME.findall(text)]
        if len(names) == 1:
            names = _SPACED_HEADER_NAME.findall(text)
        if (found := columns.by_name(names)) and found != self._headers.get(len(names)):
            self._headers[len(names)] = found
            self._columns = None

    def _try(self, form: Form, found: Columns, line: Line) -> Line | None:
        if form != self._trial_form:
            self._end_trial()
        self._trial_form = form
        self._trial.append(line)
        if len(self._trial) < TRIAL_LINES:
            return None
        # A seventh number may be a temperature at the end, and the first then no time at all.
        ticks = [each.tick for each in self._trial if each.tick is not None]
        if ticks and not (ticks == sorted(ticks) and len(set(ticks)) > TRIAL_LINES // 2):
            self._end_trial()
            return None
        self._form, self._columns, self._trial = form, found, []
        return line

    def _end_trial(self) -> None:
        self.skipped += len(self._trial)
        self._trial = []


def _line(numbers: list[float], where: Columns) -> Line:
    tick = None if where.time is None else numbers[where.time]
    return Line(tick, [numbers[column] for column in where.readings])


def _decoded(raw: bytes) -> str:
    return raw.decode(errors="replace").strip()

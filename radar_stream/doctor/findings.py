"""What the doctor says."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from logging.handlers import BufferingHandler
from typing import Literal

from radar_stream.service.items import as_text

Level = Literal["ok", "warning", "problem"]
Remark = tuple[Level, str]

_MAX_WARNINGS = 10_000


@dataclass
class Finding:
    level: Level
    """With a problem `run` gives nothing, or is not installed soundly. With a warning it works."""
    subject: str
    text: str
    """Unless all is well, the cause and its fix."""

    def __post_init__(self) -> None:
        """A path need not be valid text, which JSON must be."""
        self.subject, self.text = as_text(self.subject), as_text(self.text)


@contextmanager
def overheard() -> Iterator[list[logging.LogRecord]]:
    """The warnings that `run` would print."""
    handler = BufferingHandler(_MAX_WARNINGS)
    handler.setLevel(logging.WARNING)
    logging.root.addHandler(handler)
    try:
        yield handler.buffer
    finally:
        logging.root.removeHandler(handler)

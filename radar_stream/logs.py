"""Log lines for a terminal or for journald, which adds the time and reads a leading priority."""

import logging
import os
import sys

_PRIORITIES = {logging.CRITICAL: 2, logging.ERROR: 3, logging.WARNING: 4, logging.INFO: 6}


def printable(line: str) -> str:
    """With its control characters spelled out, as they may come from outside."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in line)


def marked(text: str, level: int) -> str:
    """As it should go to standard error."""
    prefix = f"<{_PRIORITIES.get(level, 7)}>" if _is_journal() else ""
    return "\n".join(prefix + printable(line) for line in text.split("\n"))


def log_to_standard_error() -> None:
    logging.lastResort = _Handler(logging.WARNING)


class _Handler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        print(marked(self.format(record), record.levelno), file=sys.stderr)


def _is_journal() -> bool:
    """The variable is inherited by programs whose output has since been sent elsewhere."""
    if stream := os.environ.get("JOURNAL_STREAM"):
        status = os.fstat(2)
        return stream == f"{status.st_dev}:{status.st_ino}"
    return False

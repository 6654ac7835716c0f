"""Standard output and error for a process that must go on whether or not anyone reads them."""

import io
import os
import queue
import threading
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout, suppress

_MAX_WAITING_WRITES = 1000
_FLUSH_S = 1.0


class _Outlet(io.TextIOBase):
    """A thread does the writing. What finds its queue full, or the reader gone, is dropped."""

    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor
        self._unfinished = ""
        self._lines = queue.Queue[str](_MAX_WAITING_WRITES)
        self._thread = threading.Thread(target=self._pour, name="outlet", daemon=True)
        self._thread.start()

    def isatty(self) -> bool:
        return os.isatty(self._descriptor)

    def write(self, text: str) -> int:
        """Whole lines go out, so that those of several processes never mix."""
        lines, newline, self._unfinished = (self._unfinished + text).rpartition("\n")
        if newline:
            with suppress(queue.Full):
                self._lines.put_nowait(lines + newline)
        return len(text)

    def close(self) -> None:
        if not self.closed:
            with suppress(queue.Full):
                self._lines.put_nowait("")
            self._thread.join(_FLUSH_S)
            super().close()

    def _pour(self) -> None:
        # Not through `sys.stdout`, whose lock a stuck write would hold as the process exits.
        while text := self._lines.get():
            with suppress(OSError):
                os.write(self._descriptor, text.encode(errors="backslashreplace"))


@contextmanager
def output_that_never_waits() -> Iterator[None]:
    with _Outlet(1) as out, _Outlet(2) as errors, redirect_stdout(out), redirect_stderr(errors):
        yield


def fill_closed_streams() -> None:
    """Or the next file to be opened would take the place of one, and be printed into."""
    while (descriptor := os.open(os.devnull, os.O_RDWR)) <= 2:
        os.set_inheritable(descriptor, True)
    os.close(descriptor)

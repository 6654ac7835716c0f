"""Where the service's inner sockets listen."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from radar_stream.service.endpoints import ANY_LOOPBACK_PORT, HAS_IPC

# A socket's path may hold 103 bytes on macOS and 107 on Linux; this leaves room for its name.
_MAX_FOLDER_BYTES = 80


@contextmanager
def private_folder() -> Iterator[Path | None]:
    """A folder for the service's inner sockets, or None where they have to use loopback."""
    with tempfile.TemporaryDirectory(prefix="radar-stream-") as folder:
        yield Path(folder) if HAS_IPC and len(os.fsencode(folder)) <= _MAX_FOLDER_BYTES else None


def inner_endpoint(folder: Path | None, name: str) -> str:
    return ANY_LOOPBACK_PORT if folder is None else f"ipc://{folder / name}"

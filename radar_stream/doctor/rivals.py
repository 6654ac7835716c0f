"""Names the programs that have a port open, as far as Linux shows them to this user.

The drivers' lock keeps out only programs that ask for it. Any other just takes some of the bytes.
"""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path


def find_rivals(ports: Iterable[str]) -> Iterator[str]:
    wanted = {os.path.realpath(port): port for port in ports}
    for process in Path("/proc").glob("[0-9]*") if wanted else ():
        with suppress(OSError):  # It has ended, or is another user's.
            files = set(_open_files(process))
            # An emulator keeps both ends of its pseudo-terminals open.
            held = [
                port
                for file, port in wanted.items()
                if file in files and not (file.startswith("/dev/pts/") and _has_master(files))
            ]
            if held and int(process.name) != os.getpid():
                name = (process / "comm").read_text(errors="replace").strip()
                yield f"{name} (process {process.name}) has {' and '.join(held)} open. Stop it."


def _open_files(process: Path) -> Iterator[str]:
    for link in (process / "fd").iterdir():
        with suppress(FileNotFoundError):
            yield str(link.readlink())


def _has_master(files: set[str]) -> bool:
    return bool(files & {"/dev/ptmx", "/dev/pts/ptmx"})

"""Which program the unit runs, and whether its sandbox and its user can reach that."""

import posixpath
import stat
import sys
import sysconfig
from collections.abc import Iterable
from pathlib import Path, PurePosixPath

import radar_stream
from radar_drivers.errors import InputError

USUAL_FOLDER = "/opt/radar-stream"
_HIDDEN = ("/home", "/root", "/run/user", "/tmp", "/var/tmp")
"""By the unit's ProtectHome= and PrivateTmp=."""
_INSTALL_ANEW = (
    f"Install with the system's Python, and use that copy: sudo /usr/bin/python3 -m venv "
    f"{USUAL_FOLDER} && sudo {USUAL_FOLDER}/bin/pip install ."
)


def own_program() -> str:
    """This installation's `radar-stream`. Its Python and its code may each lie elsewhere."""
    program = Path(sysconfig.get_path("scripts"), "radar-stream")
    check_reachable([program, Path(sys.executable), Path(radar_stream.__file__)])
    return checked_name(str(program))


def check_reachable(files: Iterable[Path]) -> None:
    paths = [path for file in files for path in (file, file.resolve())]
    for path in paths:
        _check_not_hidden(PurePosixPath(path))
    for path in paths:
        if not path.exists():
            raise InputError(f"The service could not run, as there is no {path}.\n{_INSTALL_ANEW}")
        check_open_to_all(path)


def check_open_to_all(file: Path) -> None:
    for path in (*reversed(file.parents), file):
        if not path.stat().st_mode & (stat.S_IROTH if path == file else stat.S_IXOTH):
            raise InputError(
                f"The service could not run, as {path} is closed to its user.\n"
                f"Open the installation to all with chmod -R o+rX, or install in {USUAL_FOLDER}."
            )


def checked_name(program: str) -> str:
    """As far as can be told without the file, which may be on another system."""
    if not (program.startswith("/") and program.isprintable()) or set(program) & set("\"'\\$"):
        raise InputError(
            f"systemd cannot run {program!r}: it takes an absolute path, "
            "with no quote, backslash or dollar sign"
        )
    _check_not_hidden(PurePosixPath(posixpath.normpath(program)))
    return program


def _check_not_hidden(path: PurePosixPath) -> None:
    for folder in _HIDDEN:
        if path.is_relative_to(folder):
            raise InputError(
                f"The service could not use {path}, as its sandbox hides {folder}.\n{_INSTALL_ANEW}"
            )

"""The files of the service, and their writing. One that a user made or changed is never replaced.

Each of ours begins with a digest of the rest, which tells an older release's from an edited one.
"""

import hashlib
import os
import re
import shlex
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from radar_drivers.errors import InputError, RadarError
from radar_stream.deployment.program import USUAL_FOLDER
from radar_stream.settings import DeviceName

UNIT = "radar-stream@.service"
RULES = "70-radar-stream.rules"
_MAX_FILE_BYTES = 1 << 16
_SETTINGS = """\
# The radars of the service radar-stream@{name}. Restart it after a change.

# publish = "ipc:///run/radar-stream/{name}/socket"

[[radar]]
name = "{name}"
device = "{device}"

# [record]
# folder = "/var/lib/radar-stream/{name}"
# keep = "20GB"
"""


@dataclass(frozen=True)
class Change:
    path: Path
    content: bytes
    action: Literal["create", "update", "keep"]


def plan_changes(
    root: Path, program: str, name: str, device: DeviceName | None, *, gpu: bool
) -> list[Change]:
    """Raises before anything is written, if anything is in the way."""
    if not re.fullmatch(r"\w[\w-]{0,63}", name, re.ASCII):
        raise InputError(f"{name!r} cannot name a service: use up to 64 letters, digits, _ and -")
    texts = {
        f"systemd/system/{UNIT}": _unit(program),
        "sysusers.d/radar-stream.conf": _shipped("systemd", "sysusers.conf"),
        "tmpfiles.d/radar-stream.conf": _shipped("systemd", "tmpfiles.conf"),
        f"udev/rules.d/{RULES}": _shipped("drivers/udev", RULES),
    }
    if gpu:
        texts[f"systemd/system/{UNIT}.d/gpu.conf"] = _shipped("systemd", "gpu.conf")
    changes = [_change(root / "etc" / place, _sealed(t.encode())) for place, t in texts.items()]
    if device:
        path, text = root / settings_path(name), _SETTINGS.format(name=name, device=device)
        changes.append(Change(path, text.encode(), "keep" if os.path.lexists(path) else "create"))
    return changes


def settings_path(name: str) -> str:
    """From the root."""
    return f"etc/radar-stream/{name}.toml"


def apply(change: Change) -> None:
    if change.action == "keep":
        return
    umask = os.umask(0o022)  # The service's user must be able to read them, whatever root's is.
    try:
        change.path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=change.path.parent) as folder:
            draft = Path(folder, "draft")
            draft.write_bytes(change.content)
            draft.replace(change.path)
    except OSError as error:
        advice = ": run this with sudo" if isinstance(error, PermissionError) else ""
        raise RadarError(f"cannot write {change.path} ({error.strerror}){advice}") from error
    finally:
        os.umask(umask)


def next_commands(program: str, name: str, device: DeviceName | None) -> list[str]:
    """What makes the system take up the files."""
    commands = [
        "sudo systemd-sysusers radar-stream.conf",
        "sudo systemd-tmpfiles --create radar-stream.conf",
        "sudo udevadm control --reload",
        "sudo udevadm trigger -s usb -s tty -s iio --settle",
        "sudo systemctl daemon-reload",
    ]
    if device == "bgt60tr13c":
        commands.append(f"sudo -H -u radar-stream {shlex.quote(program)} orient")
    return [*commands, f"sudo systemctl enable --now radar-stream@{name}"]


def _unit(program: str) -> str:
    word = program.replace("%", "%%")
    usual = f"{USUAL_FOLDER}/bin/radar-stream"
    return _shipped("systemd", UNIT).replace(usual, f'"{word}"' if " " in word else word)


def _shipped(folder: str, name: str) -> str:
    """A wheel has the files in the package, and a source tree at its top."""
    package = Path(__file__).parent
    base = package / "shipped" if (package / "shipped").is_dir() else package.parents[1]
    return (base / folder / name).read_text(encoding="utf-8")


def _sealed(body: bytes) -> bytes:
    digest = hashlib.sha256(body).hexdigest()[:16]
    return f"# Written by `radar-stream install-service` ({digest}).\n".encode() + body


def _change(path: Path, content: bytes) -> Change:
    if not os.path.lexists(path):
        return Change(path, content, "create")
    if path.is_file() and not path.is_symlink():
        with path.open("rb") as file:
            found = file.read(_MAX_FILE_BYTES)
        if found == _sealed(found.partition(b"\n")[2]):
            return Change(path, content, "keep" if found == content else "update")
    raise InputError(
        f"{path} was made or changed by someone else, so nothing was installed. Move it away.\n"
        "Changes to the unit belong in `systemctl edit`, and further rules in a file of their own."
    )

"""CURVE keys, kept as ZeroMQ certificates, which every ZeroMQ binding can read."""

import logging
import math
import os
import stat
import struct
import sys
import time
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from pathlib import Path

import zmq
from zmq.auth.certs import load_certificate
from zmq.utils import z85

from radar_drivers.errors import InputError

log = logging.getLogger(__name__)

PUBLIC_SUFFIX = ".key"
SECRET_SUFFIX = ".key_secret"
MAX_KEY_FILE_BYTES = 64 << 10
REREAD_AFTER_S = 1.0

_KEY_BYTES = 32
_HAS_FILE_MODES = sys.platform != "win32"


@dataclass(frozen=True)
class KeyPair:
    public: bytes
    secret: bytes = field(repr=False)


def make_keys(name: Path) -> tuple[Path, Path]:
    """Write both files of a new pair or neither, and return the public and the secret one."""
    if name.name in ("", "..") or name.is_dir():
        raise InputError(f"{name} is a folder: add a name for the keys, as in {name / 'robot'}")
    if name.suffix in (PUBLIC_SUFFIX, SECRET_SUFFIX):
        name = name.with_suffix("")
    public, secret = (key.decode() for key in zmq.curve_keypair())
    public_file, secret_file = (Path(f"{name}{end}") for end in (PUBLIC_SUFFIX, SECRET_SUFFIX))
    shared = f'curve\n    public-key = "{public}"\n'
    with ExitStack() as undo:
        try:
            name.parent.mkdir(mode=0o755, parents=True, exist_ok=True)
            _create(secret_file, f'{shared}    secret-key = "{secret}"\n', 0o600, undo)
            _create(public_file, shared, 0o644, undo)
        except FileExistsError as error:
            raise InputError(f"{error.filename} exists: choose another name") from error
        except OSError as error:
            raise InputError(f"cannot write keys to {name.parent}: {error.strerror}") from error
        undo.pop_all()
    return public_file, secret_file


def read_key_pair(file: Path) -> KeyPair:
    _, secret = _read_certificate(file)
    if secret is None:
        raise InputError(f"{file} holds no secret key: give the {SECRET_SUFFIX} file")
    if _HAS_FILE_MODES and file.stat().st_mode & (stat.S_IRWXG | stat.S_IRWXO):
        raise InputError(f"{file} is open to other users: make it private with `chmod 600`")
    return KeyPair(zmq.curve_public(secret), secret)


def read_public_key(file: Path) -> bytes:
    public, secret = _read_certificate(file)
    if secret is not None:
        raise InputError(f"{file} holds a secret key: share only the {PUBLIC_SUFFIX} file")
    return public


class AllowList:
    """The public keys in a folder, as they were at most a second ago. Threads may share it."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._keys = frozenset(map(_read_allowed_key, self._files()))
        self._read_s = -math.inf
        self._problems: set[str] = set()
        if not self._keys:
            log.warning("Nobody can subscribe until a %s file is in %s.", PUBLIC_SUFFIX, folder)

    def __contains__(self, key: object) -> bool:
        if time.monotonic() - self._read_s >= REREAD_AFTER_S:
            self._reread()
        return key in self._keys

    def _reread(self) -> None:
        """What cannot be read admits nobody, and never stops a running service."""
        files, keys, problems = [], set(), set()
        try:
            files = self._files()
        except InputError as error:
            problems.add(str(error))
        for file in files:
            try:
                keys.add(_read_allowed_key(file))
            except InputError as error:
                problems.add(str(error))
        for problem in problems - self._problems:
            log.warning("Left out of the allow-list: %s", problem)
        self._keys, self._problems, self._read_s = frozenset(keys), problems, time.monotonic()

    def _files(self) -> list[Path]:
        _check_closed(self._folder)
        try:
            return [file for file in self._folder.iterdir() if file.suffix == PUBLIC_SUFFIX]
        except OSError as error:
            raise InputError(f"cannot list the keys in {self._folder}: {error.strerror}") from error


def _read_allowed_key(file: Path) -> bytes:
    _check_closed(file)
    return read_public_key(file)


def _check_closed(path: Path) -> None:
    with suppress(OSError):  # Reading it will tell what is wrong.
        if _HAS_FILE_MODES and path.stat().st_mode & stat.S_IWOTH:
            raise InputError(f"any user can put a key in {path}: close it with `chmod o-w`")


def _create(file: Path, text: str, mode: int, undo: ExitStack) -> None:
    """The mode is set as the file is made, so a secret is never readable, even for a moment."""
    with open(file, "x", opener=lambda path, flags: os.open(path, flags, mode)) as stream:
        undo.callback(file.unlink)
        stream.write(text)


def _read_certificate(file: Path) -> tuple[bytes, bytes | None]:
    not_a_key = InputError(f"{file} is not a key file: make one with `radar-stream keygen`")
    try:
        facts = file.stat()
        if not stat.S_ISREG(facts.st_mode) or facts.st_size > MAX_KEY_FILE_BYTES:
            raise not_a_key
        public, secret = load_certificate(file)
    except OSError as error:
        raise InputError(f"cannot read {file}: {error.strerror or error}") from error
    except (ValueError, IndexError) as error:
        raise not_a_key from error
    if not all(key is None or _is_key(key) for key in (public, secret)):
        raise not_a_key
    return public, secret


def _is_key(text: bytes) -> bool:
    try:
        return len(z85.decode(text)) == _KEY_BYTES
    except (ValueError, KeyError, struct.error):
        return False

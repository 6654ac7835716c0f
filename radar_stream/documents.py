"""Settings from outside, checked against their types."""

import difflib
import os
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from radar_drivers.errors import InputError

MAX_TOML_BYTES = 256 << 10

T = TypeVar("T")


class Table:
    """Flat values that several dataclasses share out. Relative paths start from `folder`."""

    def __init__(self, values: Mapping[str, Any], kinds: Sequence[Any], folder: Path) -> None:
        known = [field.name for kind in kinds for field in fields(kind)]
        for key, value in values.items():
            if isinstance(value, str) and "\0" in value:
                raise InputError(f"{key[:64]!r} holds a NUL character")
            if key not in known:
                near = difflib.get_close_matches(key.lower(), known, n=1)
                hint = f"did you mean {near[0]}?" if near else f"there are {', '.join(known)}"
                raise InputError(f"there is no setting {key[:64]!r}: {hint}")
        self._values = values
        self._folder = folder

    def read(self, kind: type[T]) -> T:
        try:
            return _checked(self._values, kind, self._folder)
        except msgspec.ValidationError as error:
            raise InputError(str(error).replace("`$.", "`")) from error


def _checked(values: Mapping[str, Any], kind: type[T], folder: Path) -> T:
    def to_path(_kind: type, path: str) -> Path:
        return folder / os.path.expanduser(path)  # noqa: PTH111 (pathlib's fails on a stranger)

    return msgspec.convert(values, kind, dec_hook=to_path)


def load_toml(path: Path, kind: type[T], what: str) -> T:
    """`what` is the file's role, as in "rig"."""
    try:
        with path.open("rb") as file:
            data = file.read(MAX_TOML_BYTES + 1)
        if len(data) > MAX_TOML_BYTES:
            raise InputError(f"{path} is not a {what} file: it is over {MAX_TOML_BYTES >> 10} kB")
        return _checked(tomllib.loads(data.decode("utf-8-sig")), kind, path.parent)
    except OSError as error:
        raise InputError(f"cannot read the {what} {path}: {error.strerror}") from error
    except (ValueError, RecursionError, msgspec.ValidationError) as error:
        raise InputError(f"{path} is not a valid {what} file: {error}") from error

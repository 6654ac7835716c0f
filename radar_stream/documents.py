"""Settings from outside, checked against their types."""

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from radar_drivers.errors import InputError

MAX_TOML_BYTES = 256 << 10

T = TypeVar("T")


def checked(values: Mapping[str, Any], kind: type[T], folder: Path = Path()) -> T:
    """Relative paths start from `folder`. Raises `msgspec.ValidationError`."""
    return msgspec.convert(values, kind, dec_hook=lambda _, path: folder / Path(path).expanduser())


def load_toml(path: Path, kind: type[T], what: str) -> T:
    """`what` is the file's role, as in "rig"."""
    try:
        with path.open("rb") as file:
            data = file.read(MAX_TOML_BYTES + 1)
        if len(data) > MAX_TOML_BYTES:
            raise InputError(f"{path} is not a {what} file: it is over {MAX_TOML_BYTES >> 10} kB")
        return checked(tomllib.loads(data.decode("utf-8-sig")), kind, path.parent)
    except OSError as error:
        raise InputError(f"cannot read the {what} {path}: {error.strerror}") from error
    except (ValueError, RecursionError, msgspec.ValidationError) as error:
        raise InputError(f"{path} is not a valid {what}: {error}") from error

"""How each BGT60TR13C is mounted: a small file for each UUID, in the user's settings folder."""

import tempfile
from pathlib import Path

import msgspec
import platformdirs

from radar_drivers.errors import InputError, RadarError
from radar_stream.settings import Rotation

_MAX_FILE_BYTES = 4096


class _Mounting(msgspec.Struct):
    rotate_deg: Rotation


def saved_rotation(uuid: str) -> Rotation | None:
    file = _file(uuid)
    try:
        with file.open(encoding="utf-8-sig") as opened:
            return msgspec.json.decode(opened.read(_MAX_FILE_BYTES), type=_Mounting).rotate_deg
    except (FileNotFoundError, NotADirectoryError):
        return None
    except (OSError, ValueError, RecursionError) as error:
        raise InputError(
            f"cannot read {file} ({error}): run `radar-stream orient` again, or give --rotate"
        ) from error


def save_rotation(uuid: str, rotate_deg: int) -> Path:
    file = _file(uuid)
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=file.parent) as folder:
            draft = Path(folder, file.name)
            draft.write_bytes(msgspec.json.encode({"rotate_deg": rotate_deg}) + b"\n")
            draft.replace(file)
    except OSError as error:
        raise RadarError(
            f"cannot write {file} ({error.strerror}): give `run` --rotate {rotate_deg} instead"
        ) from error
    return file


def _file(uuid: str) -> Path:
    return platformdirs.user_config_path("radar-stream", appauthor=False) / f"boards/{uuid}.json"

"""The settings file of `run --config`. See docs/settings.md."""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from radar_drivers.errors import InputError
from radar_stream.documents import Table, load_toml
from radar_stream.service.plan import Plan, Radar, RecordPlan, live_radar
from radar_stream.settings import (
    AccessSettings,
    BoardSettings,
    DeviceName,
    EstimatorSettings,
    RadarSettings,
    RecordSettings,
    ServiceSettings,
)

MAX_RADARS = 256

_PINS = ("port", "data_port", "uuid", "usb_path", "serial_number")


@dataclass(frozen=True)
class _Sections:
    radar: list[dict[str, Any]]
    record: dict[str, Any] | None = None


@dataclass(frozen=True)
class _Folder:
    folder: Path


@dataclass(frozen=True)
class _Seating:
    worker: str | None = None


def load_plan(path: Path) -> Plan:
    """Relative paths start from the file's own folder."""
    document = load_toml(path, dict[str, Any], "settings")
    with _at(f"{path}"):
        top = Table(document, (_Sections, ServiceSettings, AccessSettings), path.parent)
        if not isinstance(document.get("radar"), list) or not document["radar"]:
            raise InputError("there is no radar: begin each with [[radar]]")
        sections = top.read(_Sections)
        if len(sections.radar) > MAX_RADARS:
            raise InputError(f"there are more than {MAX_RADARS} radars")
        settings, access = top.read(ServiceSettings), top.read(AccessSettings)
    radars, claims = [], _Claims()
    for number, values in enumerate(sections.radar, start=1):
        with _at(f"{path}, radar {values.get('name', number)!r}"):
            radar, board = _radar(values, path.parent)
            claims.add(radar, board)
            radars.append(radar)
    with _at(f"{path}, [record]"):
        record = None if sections.record is None else _record(sections.record, path.parent)
    return Plan(radars, settings, access, record)


def _radar(values: Mapping[str, Any], folder: Path) -> tuple[Radar, BoardSettings]:
    table = Table(values, (RadarSettings, BoardSettings, EstimatorSettings, _Seating), folder)
    radar, board = table.read(RadarSettings), table.read(BoardSettings)
    if radar.device is None:
        raise InputError('give device = "awr1843" or "bgt60tr13c"')
    estimator, worker = table.read(EstimatorSettings), table.read(_Seating).worker
    if worker is not None and not (worker.isprintable() and 0 < len(worker) <= 64):
        raise InputError("worker takes a name of 1 to 64 printable characters")
    return live_radar(radar, board, estimator, worker=worker, is_unattended=True), board


def _record(values: Mapping[str, Any], folder: Path) -> RecordPlan:
    table = Table(values, (_Folder, RecordSettings), folder)
    return RecordPlan(table.read(_Folder).folder, table.read(RecordSettings))


class _Claims:
    """Refuses two radars that could turn out to be one board."""

    def __init__(self) -> None:
        self._owners: dict[tuple[str, str], str] = {}
        self._boards: dict[DeviceName, list[tuple[str, BoardSettings]]] = {}

    def add(self, radar: Radar, board: BoardSettings) -> None:
        name, device = radar.sensor.name, radar.sensor.device
        self._claim(name, "name", name)
        imu_port = (
            radar.imu.settings.source if radar.imu and radar.imu.settings.kind != "socket" else None
        )
        for port in (board.port, board.data_port, imu_port):
            self._claim(name, "port", port and os.path.realpath(port))
        self._claim(name, "uuid", board.uuid and board.uuid.lower().replace("-", "").strip())
        self._claim(name, "usb_path", board.usb_path)
        for other_name, other in self._boards.setdefault(device, []):
            if _may_be_one(board, other):
                pins = (
                    "port or uuid" if device == "bgt60tr13c" else "port, usb_path or serial_number"
                )
                raise InputError(
                    f"it could be the board of {other_name!r}: give both their own {pins}"
                )
        self._boards[device].append((name, board))

    def _claim(self, name: str, key: str, value: str | None) -> None:
        if value is None:
            return
        if (key, value) in self._owners:
            raise InputError(f"it has the same {key} as the radar {self._owners[key, value]!r}")
        self._owners[key, value] = name


def _may_be_one(first: BoardSettings, second: BoardSettings) -> bool:
    """Only two pins of one kind can be told apart without the boards at hand."""
    pairs = ((getattr(first, pin), getattr(second, pin)) for pin in _PINS)
    return not any(one and other and one != other for one, other in pairs)


@contextmanager
def _at(place: str) -> Iterator[None]:
    """Also spells options as the file does."""
    try:
        yield
    except InputError as error:
        message = re.sub(r"(?<!\S)--([a-z-]+)", lambda m: m[1].replace("-", "_"), str(error))
        raise InputError(f"{place}: {message}") from error

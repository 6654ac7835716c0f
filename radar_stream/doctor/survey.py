"""Which radars to examine: those of a settings file, the one that was named, or all on USB."""

import os
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path

from radar_drivers.awr1843 import find_boards
from radar_drivers.bgt60tr13c.discovery import NoBoardError, find_ports
from radar_drivers.errors import DeviceError, InputError
from radar_stream.service.config import load_plan
from radar_stream.service.plan import Radar, live_radar
from radar_stream.settings import (
    OWN_OPTIONS,
    BoardSettings,
    DeviceName,
    EstimatorSettings,
    RadarSettings,
    applies,
    refuse_foreign_options,
)

_Ports = tuple[str, ...]
"""Of one board, with its command port first. None at all for a board that cannot be used."""


@dataclass(frozen=True)
class Patient:
    title: str
    radar: Callable[[], Radar]
    """Made late, as a profile that is refused is a finding too."""
    ports: Sequence[str]
    """Those that it may turn out to use."""


def patients_of_file(config: Path) -> list[Patient]:
    def patient(radar: Radar) -> Patient:
        return Patient(radar.sensor.name, lambda: radar, _all_ports(radar.sensor.device))

    return [patient(radar) for radar in load_plan(config).radars]


def patients_of_options(
    device: DeviceName | None, board: BoardSettings, estimator: EstimatorSettings
) -> list[Patient]:
    if device:
        refuse_foreign_options(device, **asdict(board), **asdict(estimator))
    devices = [device] if device else _devices_meant(board, estimator)
    if any((board.port, board.data_port, board.uuid, board.serial_number, board.usb_path)):
        given = [port for port in (board.port, board.data_port) if port]
        return [_patient(each, board, estimator, [*given, *_all_ports(each)]) for each in devices]
    found = [
        _patient(each, replace(board, port=ports[0] if ports else None), estimator, ports)
        for each in devices
        for ports in _on_usb(each)
    ]
    # With no board at all, each driver is left to say why there may be none.
    return found or [_patient(each, board, estimator, ()) for each in devices]


def _patient(
    device: DeviceName, board: BoardSettings, estimator: EstimatorSettings, ports: Sequence[str]
) -> Patient:
    title = f"{device} on {board.port}" if board.port else device
    return Patient(
        title, partial(live_radar, RadarSettings(device=device), board, estimator), ports
    )


def _devices_meant(board: BoardSettings, estimator: EstimatorSettings) -> list[DeviceName]:
    """One kind's commands are never sent to a port that is not known to be of that kind."""
    given = [name for name, value in (vars(board) | vars(estimator)).items() if value is not None]
    devices = [each for each in OWN_OPTIONS if all(applies(name, each) for name in given)]
    is_for_one_kind = bool(board.port or board.profile or estimator.model)
    if is_for_one_kind and len(devices) > 1:
        devices = [each for each in devices if _is_on_usb(each, board.port)]
    if not devices or (is_for_one_kind and len(devices) > 1):
        raise InputError(f"give --device {' or --device '.join(OWN_OPTIONS)} with these options")
    return devices


def _is_on_usb(device: DeviceName, port: str | None) -> bool:
    real = os.path.realpath
    return any(port is None or real(port) == real(each) for each in _all_ports(device))


def _all_ports(device: DeviceName) -> list[str]:
    return [port for ports in _on_usb(device) for port in ports]


def _on_usb(device: DeviceName) -> list[_Ports]:
    if device == "awr1843":
        return [(board.port, board.data_port) for board in find_boards()]
    try:
        return [(port,) for port in find_ports()]
    except NoBoardError:
        return []
    except DeviceError:
        return [()]

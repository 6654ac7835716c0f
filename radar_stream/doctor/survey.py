"""Which radars to examine: those of a settings file, the one that was named, or all on USB."""

import os
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from pathlib import Path

from radar_drivers.awr1843 import Pin, find_boards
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


@dataclass(frozen=True)
class _Sighting:
    ports: tuple[str, ...] = ()
    """With the command port first. None at all for a board that cannot be used."""
    pin: Pin = field(default_factory=Pin)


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
    is_chosen = any((board.port, board.data_port, board.uuid, board.serial_number, board.usb_path))
    found = [] if is_chosen else [(each, seen) for each in devices for seen in _on_usb(each)]
    # With no board at all, each driver is left to say why there may be none.
    found = found or [(each, _Sighting()) for each in devices]
    return [_patient(each, seen, board, estimator) for each, seen in found]


def _patient(
    device: DeviceName, seen: _Sighting, board: BoardSettings, estimator: EstimatorSettings
) -> Patient:
    board = replace(board, port=seen.ports[0]) if seen.ports else board
    title = f"{device} on {board.port}" if board.port else device
    return Patient(
        f"{title} ({seen.pin})" if seen.pin else title,
        partial(live_radar, RadarSettings(device=device), board, estimator),
        [*filter(None, (board.port, board.data_port)), *_all_ports(device)],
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
    return [port for seen in _on_usb(device) for port in seen.ports]


def _on_usb(device: DeviceName) -> list[_Sighting]:
    if device == "awr1843":
        return [
            _Sighting((board.port, board.data_port), Pin(bridge.serial_number, bridge.location))
            for board in find_boards()
            if (bridge := board.bridge)
        ]
    try:
        return [_Sighting((port,)) for port in find_ports()]
    except NoBoardError:
        return []
    except DeviceError:
        return [_Sighting()]

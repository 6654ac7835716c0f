"""What a service is to do. Making a plan checks the settings, and opens nothing."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import TypeVar

from radar_drivers.errors import InputError
from radar_stream.devices import load_device
from radar_stream.readings import Board, Sensor
from radar_stream.rig import Rig, load_rig
from radar_stream.service.imu_input import ImuInput
from radar_stream.service.playback import Playback
from radar_stream.settings import (
    AccessSettings,
    BoardSettings,
    EstimatorSettings,
    ImuSettings,
    RadarSettings,
    RecordSettings,
    ServiceSettings,
    refuse_foreign_options,
)

_Settings = TypeVar("_Settings", ServiceSettings, AccessSettings, RecordSettings)


@dataclass(frozen=True)
class Radar:
    sensor: Sensor
    source: Board | Playback
    settings: EstimatorSettings
    imu: ImuInput | None = None
    worker: str | None = None
    """Radars with the same one share a process. By default those of one device do."""


@dataclass(frozen=True)
class RecordPlan:
    folder: Path
    settings: RecordSettings


@dataclass(frozen=True)
class Plan:
    radars: Sequence[Radar]
    settings: ServiceSettings = field(default_factory=ServiceSettings)
    access: AccessSettings = field(default_factory=AccessSettings)
    record: RecordPlan | None = None

    @property
    def is_live(self) -> bool:
        """A capture has an end and can wait, so nothing is dropped or started again for it."""
        return not any(isinstance(radar.source, Playback) for radar in self.radars)

    def with_options(
        self,
        settings: ServiceSettings,
        access: AccessSettings,
        folder: Path | None,
        keeping: RecordSettings,
    ) -> "Plan":
        """What the command line changes from the defaults takes the place of the plan's own."""
        record = self.record
        if folder := folder or (record.folder if record else None):
            record = RecordPlan(folder, _overlaid(record.settings, keeping) if record else keeping)
        elif keeping != RecordSettings():
            raise InputError("the options of a recording go with --record: give a folder")
        settings, access = _overlaid(self.settings, settings), _overlaid(self.access, access)
        return Plan(self.radars, settings, access, record)


def _overlaid(under: _Settings, over: _Settings) -> _Settings:
    defaults = vars(type(over)())
    return replace(under, **{k: value for k, value in vars(over).items() if value != defaults[k]})


def live_radar(
    radar: RadarSettings,
    board: BoardSettings,
    estimator: EstimatorSettings,
    *,
    worker: str | None = None,
    is_unattended: bool = False,
) -> Radar:
    """Unattended, an IMU that is absent at the start is waited for like one that was lost."""
    if (device := radar.device) is None:
        raise InputError("give --device awr1843 or --device bgt60tr13c, or a file as --config")
    refuse_foreign_options(
        device, rig=radar.rig, imu=radar.imu, **asdict(board), **asdict(estimator)
    )
    source = load_device(device).board(board, estimator)
    rig = load_rig(radar.rig) if radar.rig else Rig()
    imu = None
    if radar.imu is not None:
        imu = ImuInput(ImuSettings(radar.imu, radar.imu_baud), rig.imu, is_unattended)
    return Radar(
        Sensor(radar.name, device, "live", rig, source.chirps), source, estimator, imu, worker
    )

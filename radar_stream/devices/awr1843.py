"""The AWR1843 as a `Device`: point clouds in, poses out."""

import logging
import os
import shlex
import shutil
from collections.abc import Generator
from pathlib import Path

from radar_drivers.awr1843 import (
    Awr1843,
    Emulator,
    Pin,
    Profile,
    default_profile,
    load_profile,
    looped,
)
from radar_drivers.awr1843.commands import ARGUMENT_COUNTS, NUMBER, Command
from radar_drivers.errors import InputError
from radar_drivers.serial_link import Tap
from radar_stream.devices import Rehearsal
from radar_stream.readings import Frame, Losses, Reading, Sensor
from radar_stream.results import PoseResults
from radar_stream.service.stopping import POLL_S
from radar_stream.settings import BoardSettings, EstimatorSettings
from radar_stream.stages import Models, Stage

log = logging.getLogger(__name__)

_CALIBRATION = "compRangeBiasAndRxChanPhase"


class TiBoard:
    chirps = trouble = None

    def __init__(self, radar: Awr1843) -> None:
        self.frame_period_s = radar.profile.frame_period_s
        self.profile_text = radar.profile.text
        self._radar = radar
        self._said: set[str] = set()

    @property
    def identity(self) -> str | None:
        return self._radar.last_seen

    @property
    def losses(self) -> Losses:
        return Losses.of_board(self._radar.counters)

    def readings(self, tap: Tap, identity: str | None) -> Generator[Reading | None, None, None]:
        self._radar.tap, self._radar.last_seen = tap, identity
        with self._radar as radar:
            for remark in (*radar.profile.warnings, *radar.notices):
                if remark not in self._said:
                    self._said.add(remark)
                    log.warning("%s", remark)
            yield None
            index = 0
            while True:
                for frame in radar.read(POLL_S):
                    yield Frame(index, frame.cloud, frame.cloud.time_ns, frame.received_ns)
                    index += 1
                yield None


def board(chosen: BoardSettings, settings: EstimatorSettings) -> TiBoard:
    profile = load_profile(chosen.profile) if chosen.profile else default_profile()
    if chosen.calibration is not None:
        profile = _calibrated(profile, chosen.calibration)
    try:
        reset_command = shlex.split(chosen.reset_command or "", posix=os.name == "posix")
    except ValueError as error:
        raise InputError(f"cannot read --reset-command: {error}") from error
    if reset_command and not shutil.which(reset_command[0]):
        raise InputError(
            f"--reset-command names {reset_command[0]!r}, and there is no such program"
        )
    pin = Pin(chosen.serial_number, chosen.usb_path)
    return TiBoard(
        Awr1843(profile, chosen.port, chosen.data_port, pin=pin, reset_command=reset_command)
    )


def _calibrated(profile: Profile, line: str) -> Profile:
    """The line is taken as the firmware prints it, with its name, or as the numbers alone."""
    words = line.split()
    numbers = words[1:] if words[:1] and words[0].lower() == _CALIBRATION.lower() else words
    if len(numbers) != ARGUMENT_COUNTS[_CALIBRATION] or not all(map(NUMBER.fullmatch, numbers)):
        raise InputError(
            f"--calibration takes the {ARGUMENT_COUNTS[_CALIBRATION]} numbers of a "
            f"{_CALIBRATION} line"
        )
    commands = [command for command in profile.commands if command.name != _CALIBRATION]
    commands.insert(
        len(commands) - (commands[-1].name == "sensorStart"), Command(_CALIBRATION, tuple(numbers))
    )
    return Profile(commands, profile.source)


def stage(sensor: Sensor, settings: EstimatorSettings, models: Models) -> Stage:
    from radar_stream.stages.odometry import OdometryStage

    return OdometryStage(sensor, settings, models)


def results(sensor: Sensor) -> PoseResults:
    return PoseResults(sensor.rig)


def emulator(capture: Path | None, profile: Path | None, link: Path | None) -> Emulator:
    if capture is not None:
        from radar_stream.captures import open_ti_capture

        return Emulator(looped(open_ti_capture(capture, profile)), link=link)
    from radar_stream.devices.room_tour import laps

    return Emulator(laps(), link=link)


def rehearsal(seconds: float) -> Rehearsal:
    from radar_stream.devices.room_tour import RoomTour

    return RoomTour(seconds)

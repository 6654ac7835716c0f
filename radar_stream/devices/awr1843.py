"""The AWR1843 as a `Device`: point clouds in, poses out."""

import logging
from collections.abc import Generator
from pathlib import Path

from radar_drivers.awr1843 import Awr1843, Emulator, default_profile, load_profile, looped
from radar_stream.captures import open_ti_capture
from radar_stream.devices import Rehearsal
from radar_stream.readings import Frame, Losses, Reading, Sensor
from radar_stream.results import PoseResults
from radar_stream.service.stopping import POLL_S
from radar_stream.settings import BoardSettings, EstimatorSettings
from radar_stream.stages import Models, Stage

log = logging.getLogger(__name__)


class BoardFeed:
    can_wait = False
    chirps = None

    def __init__(self, board: Awr1843) -> None:
        self._board = board

    @property
    def losses(self) -> Losses:
        return Losses.of_board(self._board.counters)

    def readings(self) -> Generator[Reading | None, None, None]:
        with self._board as board:
            for remark in (*board.profile.warnings, *board.notices):
                log.warning("%s", remark)
            index = 0
            while True:
                for frame in board.read(POLL_S):
                    yield Frame(index, frame.cloud, frame.cloud.time_ns, frame.received_ns)
                    index += 1
                yield None


def feed(board: BoardSettings, settings: EstimatorSettings) -> BoardFeed:
    profile = load_profile(board.profile) if board.profile else default_profile()
    return BoardFeed(Awr1843(profile, board.port, board.data_port))


def stage(sensor: Sensor, settings: EstimatorSettings, models: Models) -> Stage:
    from radar_stream.stages.odometry import OdometryStage

    return OdometryStage(sensor, settings, models)


def results(sensor: Sensor) -> PoseResults:
    return PoseResults(sensor.rig)


def emulator(capture: Path | None, profile: Path | None, link: Path | None) -> Emulator:
    if capture is not None:
        return Emulator(looped(open_ti_capture(capture, profile)), link=link)
    from radar_stream.devices.room_tour import laps

    return Emulator(laps(), link=link)


def rehearsal(seconds: float) -> Rehearsal:
    from radar_stream.devices.room_tour import RoomTour

    return RoomTour(seconds)

"""The BGT60TR13C as a `Device`: raw frames in, gestures out."""

import logging
from collections.abc import Generator, Iterator
from pathlib import Path

from radar_drivers.bgt60tr13c import Bgt60tr13c, Emulator, default_profile, load_profile, looped
from radar_stream.captures.fusion import FusionCapture
from radar_stream.devices import Rehearsal
from radar_stream.mountings import saved_rotation
from radar_stream.readings import AdcFrame, Losses, Mounted, Reading, Sensor
from radar_stream.results import GestureResults
from radar_stream.service.stopping import POLL_S
from radar_stream.settings import BoardSettings, EstimatorSettings
from radar_stream.stages import Models, Stage

log = logging.getLogger(__name__)


class BoardFeed:
    """Lost frames keep their numbers, as the gesture detector tells the time by them."""

    can_wait = False

    def __init__(self, board: Bgt60tr13c, *, look_up_mounting: bool) -> None:
        self.chirps = board.profile.chirps
        self._board = board
        self._look_up_mounting = look_up_mounting

    @property
    def losses(self) -> Losses:
        counters = self._board.counters
        return Losses(lost_frames=counters.missed_frames, restarts=counters.restarts)

    def readings(self) -> Generator[Reading | None, None, None]:
        with self._board as board:
            for remark in board.profile.warnings:
                log.warning("%s", remark)
            if self._look_up_mounting:
                yield from _mounting(board.identity.uuid)
            while True:
                for frame in board.read(POLL_S):
                    yield AdcFrame(frame.number, frame.raw, frame.raw.time_ns, frame.received_ns)
                yield None


def _mounting(uuid: str) -> Iterator[Mounted]:
    if (rotate_deg := saved_rotation(uuid)) is not None:
        yield Mounted(rotate_deg)
    else:
        log.warning(
            "Board %s has not been oriented, so left and right may be wrong: "
            "run `radar-stream orient` once, or give --rotate.",
            uuid,
        )


def feed(board: BoardSettings, settings: EstimatorSettings) -> BoardFeed:
    profile = load_profile(board.profile) if board.profile else default_profile()
    radar = Bgt60tr13c(profile, board.port, uuid=board.uuid)
    return BoardFeed(radar, look_up_mounting=settings.rotate is None)


def stage(sensor: Sensor, settings: EstimatorSettings, models: Models) -> Stage:
    from radar_stream.stages.gestures import GestureStage

    assert sensor.chirps is not None
    return GestureStage(sensor, sensor.chirps, settings, models)


def results(sensor: Sensor) -> GestureResults:
    return GestureResults()


def emulator(capture: Path | None, profile: Path | None, link: Path | None) -> Emulator:
    if capture is not None:
        return Emulator(looped(FusionCapture(capture, profile)), link=link)
    from radar_stream.devices.hand_show import laps

    return Emulator(laps(), link=link)


def rehearsal(seconds: float) -> Rehearsal:
    from radar_stream.devices.hand_show import HandShow

    return HandShow(seconds)

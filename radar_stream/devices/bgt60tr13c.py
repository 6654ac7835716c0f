"""The BGT60TR13C as a `Device`: raw frames in, gestures out."""

import logging
from collections.abc import Generator
from pathlib import Path

from radar_drivers.bgt60tr13c import Bgt60tr13c, Emulator, default_profile, load_profile, looped
from radar_drivers.serial_link import Tap
from radar_stream.devices import Rehearsal
from radar_stream.mountings import saved_rotation
from radar_stream.readings import AdcFrame, Losses, Mounted, Reading, Sensor
from radar_stream.results import GestureResults
from radar_stream.service.stopping import POLL_S
from radar_stream.settings import BoardSettings, EstimatorSettings
from radar_stream.stages import Models, Stage

log = logging.getLogger(__name__)


class InfineonBoard:
    """Lost frames keep their numbers, as the gesture detector tells the time by them."""

    def __init__(self, radar: Bgt60tr13c, *, look_up_mounting: bool) -> None:
        self.chirps = radar.profile.chirps
        self.frame_period_s = self.chirps.frame_period_s
        self.profile_text = radar.profile.text
        self._radar = radar
        self._look_up_mounting = look_up_mounting

    @property
    def identity(self) -> str | None:
        return self._radar.last_seen

    @property
    def trouble(self) -> str | None:
        return self._radar.trouble

    @property
    def losses(self) -> Losses:
        counters = self._radar.counters
        return Losses(lost_frames=counters.missed_frames, restarts=counters.restarts)

    def readings(self, tap: Tap, identity: str | None) -> Generator[Reading | None, None, None]:
        self._radar.tap, self._radar.last_seen = tap, identity
        with self._radar as radar:
            is_new = identity is None
            for remark in radar.profile.warnings if is_new else ():
                log.warning("%s", remark)
            yield _mounting(radar.identity.uuid, warn=is_new) if self._look_up_mounting else None
            while True:
                for frame in radar.read(POLL_S):
                    yield AdcFrame(frame.number, frame.raw, frame.raw.time_ns, frame.received_ns)
                yield None


def _mounting(uuid: str, *, warn: bool) -> Mounted | None:
    if (rotate_deg := saved_rotation(uuid)) is not None:
        return Mounted(rotate_deg)
    if warn:
        log.warning(
            "Board %s has not been oriented, so left and right may be wrong: "
            "run `radar-stream orient` once, or give --rotate.",
            uuid,
        )
    return None


def board(chosen: BoardSettings, settings: EstimatorSettings) -> InfineonBoard:
    profile = load_profile(chosen.profile) if chosen.profile else default_profile()
    radar = Bgt60tr13c(profile, chosen.port, uuid=chosen.uuid)
    return InfineonBoard(radar, look_up_mounting=settings.rotate is None)


def stage(sensor: Sensor, settings: EstimatorSettings, models: Models) -> Stage:
    from radar_stream.stages.gestures import GestureStage

    assert sensor.chirps is not None
    return GestureStage(sensor, sensor.chirps, settings, models)


def results(sensor: Sensor) -> GestureResults:
    return GestureResults()


def emulator(capture: Path | None, profile: Path | None, link: Path | None) -> Emulator:
    if capture is not None:
        from radar_stream.captures.fusion import FusionCapture

        return Emulator(looped(FusionCapture(capture, profile)), link=link)
    from radar_stream.devices.hand_show import laps

    return Emulator(laps(), link=link)


def rehearsal(seconds: float) -> Rehearsal:
    from radar_stream.devices.hand_show import HandShow

    return HandShow(seconds)

"""The stage of a radar that gives raw frames."""

from collections.abc import Container, Iterator

from radar_drivers.frames import Chirps
from radar_stream import gesture
from radar_stream.gesture import GestureDetector, GestureModel
from radar_stream.gesture.model import SHIPPED
from radar_stream.messages import Adc, Denoised, Gesture, Message, RangeDopplerMaps
from radar_stream.processing.range_doppler import RangeDoppler
from radar_stream.readings import AdcFrame, Mounted, Reading, Restart, Sensor
from radar_stream.settings import EstimatorSettings, Rotation
from radar_stream.stages import Facts, Models, header


class GestureStage:
    """An event for each gesture. With frames that cannot show gestures, it still makes maps."""

    def __init__(
        self, sensor: Sensor, chirps: Chirps, settings: EstimatorSettings, models: Models
    ) -> None:
        self._sensor = sensor
        self._chirps = chirps
        self._model = models.load(GestureModel, settings)
        self._model_sha256 = models.sha256(settings.model or SHIPPED)
        self._transform = RangeDoppler(chirps)
        self._offset_m = settings.range_offset_m or 0.0
        self._range_m = settings.range_m or gesture.DEFAULT_RANGE_M
        self._threshold = settings.threshold or gesture.DEFAULT_THRESHOLD
        self._rotation_is_given = settings.rotate is not None
        self._start(settings.rotate or 0)

    def handle(self, reading: Reading, wanted_kinds: Container[str] = ()) -> Iterator[Message]:
        match reading:
            case AdcFrame():
                yield from self._from_maps(reading, wanted_kinds)
                if Adc.kind in wanted_kinds:
                    yield Adc(
                        **header(self._sensor, reading),
                        antennas=self._chirps.antennas,
                        samples=reading.raw.samples,
                    )
            case Mounted(rotate_deg) if not self._rotation_is_given:
                self._start(rotate_deg)
            case Restart():
                self._start(self._rotate_deg)

    def _start(self, rotate_deg: Rotation) -> None:
        self._rotate_deg = rotate_deg
        reason = gesture.unfit_reason(self._chirps, rotate_deg)
        self._detector = None if reason else self._new_detector()
        self.facts = Facts(
            provider=self._model.provider,
            model_sha256=self._model_sha256,
            rotate_deg=rotate_deg,
            range_m=self._range_m,
            threshold=self._threshold,
            gestures_off=reason,
        )

    def _new_detector(self) -> GestureDetector:
        near_m, far_m = self._range_m
        as_measured_m = (max(near_m - self._offset_m, 0), far_m - self._offset_m)
        return GestureDetector(
            self._chirps, self._model, self._rotate_deg, as_measured_m, self._threshold
        )

    def _from_maps(self, frame: AdcFrame, wanted_kinds: Container[str]) -> Iterator[Message]:
        detector = self._detector
        if detector is None and RangeDopplerMaps.kind not in wanted_kinds:
            return
        maps = self._transform(frame.raw.samples)
        if detector and (event := detector.step(maps, frame.index)):
            yield Gesture(
                **header(self._sensor, frame),
                gesture=event.gesture,
                confidence=event.confidence,
                start_frame=event.start_frame,
            )
        if RangeDopplerMaps.kind in wanted_kinds:
            yield RangeDopplerMaps(
                **header(self._sensor, frame),
                antennas=self._chirps.antennas,
                range_m=self._transform.range_m + self._offset_m,
                doppler_mps=self._transform.doppler_mps,
                maps=maps,
            )
        if detector and Denoised.kind in wanted_kinds:
            grid = self._model.denoiser.grid
            yield Denoised(
                **header(self._sensor, frame),
                range_m=grid.range_m + self._offset_m,
                doppler_mps=grid.doppler_mps,
                level_db=detector.denoised(maps),
            )

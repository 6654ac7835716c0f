"""The supervisor's end of a recording: it numbers each radar's inputs, and passes them on."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from importlib.metadata import version

from msgspec.structs import replace

from radar_stream.messages import Gesture, Pose, Recording, Status
from radar_stream.recording.schema import Estimator, Setup
from radar_stream.results import PROGRAM
from radar_stream.service import items
from radar_stream.service.bus import QUEUE_ITEMS, Outbox
from radar_stream.service.health import Health
from radar_stream.service.plan import Radar, RecordPlan
from radar_stream.service.playback import Playback
from radar_stream.service.recorder import RecorderTask

_QUEUE_BYTES = 64 << 20
_SMALLEST_ITEM_BYTES = 8 << 10
_STUCK_AFTER_NS = 3_000_000_000


class Taping:
    """Never waits: an entry that finds the queue full leaves a gap in the steps."""

    def __init__(
        self, plan: RecordPlan, radars: Sequence[Radar], health: Mapping[str, Health], run: str
    ) -> None:
        self.outbox: Outbox | None = None
        self.finished = False
        self._plan, self._health, self._run = plan, health, run
        self._radars = {radar.sensor.name: radar for radar in radars}
        self._steps = Counter[str]()
        self._reported_ns: int | None = None
        self._unsent: set[str] = set()
        self._version = version(PROGRAM)
        for each in health.values():
            each.recording = Recording()

    @property
    def queue_items(self) -> int:
        shapes = [
            radar.sensor.chirps.shape for radar in self._radars.values() if radar.sensor.chirps
        ]
        item_bytes = max([_SMALLEST_ITEM_BYTES, *(2 * math.prod(shape) for shape in shapes)])
        return max(_QUEUE_BYTES // item_bytes, QUEUE_ITEMS)

    def task(self, endpoint: str, *, is_first: bool) -> RecorderTask:
        so_far = {name: health.recording or Recording() for name, health in self._health.items()}
        setups = [] if is_first else [self._setup(name) for name in self._radars]
        return RecorderTask(self._plan.folder, self._plan.settings, endpoint, so_far, setups)

    def note_facts(self, sensor: str) -> None:
        self._unsent.add(sensor)

    def check(self, problem: str | None, now_ns: int) -> None:
        """A recorder that is away or stuck cannot say so itself."""
        if self._reported_ns is not None and now_ns - self._reported_ns > _STUCK_AFTER_NS:
            self.settle()
            for health in self._health.values():
                if health.recording:
                    health.recording.state = "paused"
                    health.recording.problem = problem or "the recorder or its disk is stuck"

    def note_report(self, report: items.Recorded, now_ns: int) -> None:
        self.finished, self._reported_ns = report.finished, now_ns
        for sensor, recording in report.radars.items():
            self._health[sensor].recording = recording

    def send_setups(self) -> None:
        for sensor in list(self._unsent):
            if self.outbox and self.outbox.offer(items.Begin(self._setup(sensor))):
                self._unsent.remove(sensor)

    def add(self, worked: items.Worked, result: Pose | Gesture | None, to_unix_ns: int) -> None:
        assert worked.reading is not None
        sensor = worked.sensor
        step, self._steps[sensor] = self._steps[sensor], self._steps[sensor] + 1
        self.send_setups()
        if self.outbox and sensor not in self._unsent:
            self.outbox.offer(
                items.Entry(sensor, step, to_unix_ns, worked.reading, worked.used, result)
            )

    def add_statuses(self, statuses: Sequence[Status]) -> None:
        if self.outbox:
            for status in statuses:
                self.outbox.offer(status)

    def finish(self) -> bool:
        """Whether the recorder has been told."""
        return self.outbox is not None and self.outbox.offer(items.Finish())

    def settle(self) -> None:
        """Count whatever is not known to be on the disk as missing from it."""
        for sensor, health in self._health.items():
            if recording := health.recording:
                missing = self._steps[sensor] - recording.recorded_inputs
                health.recording = replace(recording, unrecorded_inputs=missing)

    def _setup(self, sensor: str) -> Setup:
        radar, health = self._radars[sensor], self._health[sensor]
        facts, settings = health.facts, radar.settings
        assert not isinstance(radar.source, Playback)
        return Setup(
            program_version=self._version,
            run=self._run,
            sensor=sensor,
            device=radar.sensor.device,
            profile=radar.source.profile_text,
            rig=radar.sensor.rig,
            chirps=radar.sensor.chirps,
            estimator=Estimator(
                odometry=facts.odometry,
                range_m=facts.range_m,
                range_offset_m=settings.range_offset_m,
                threshold=facts.threshold,
                model=items.as_text(settings.model.absolute()) if settings.model else None,
                model_sha256=facts.model_sha256,
                provider=facts.provider,
            ),
            rotate_deg=facts.rotate_deg,
            epoch=max(health.unused_epoch - 1, 0),
        )

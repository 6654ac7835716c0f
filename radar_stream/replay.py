"""Offline replay: a capture through the service's own stage, with no sockets."""

import os
from collections.abc import Container, Iterator
from dataclasses import asdict, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from radar_drivers.errors import InputError
from radar_stream.captures import Capture, open_capture, open_captures
from radar_stream.devices import load_device
from radar_stream.documents import Table
from radar_stream.messages import Gesture, M, Message, Pose, Sequencer
from radar_stream.readings import AnyFrame, ImuBatch, Reading, Sensor
from radar_stream.recording.fidelity import Fidelity, as_recorded
from radar_stream.recording.reader import RecordedRadar
from radar_stream.rig import Rig, load_rig
from radar_stream.settings import (
    CaptureSettings,
    EstimatorSettings,
    applies,
    refuse_foreign_options,
)
from radar_stream.stages import Facts, Models, Stage
from radar_stream.timing import Elapsed


class Cue(NamedTuple):
    reading: Reading
    elapsed_s: float
    is_run_up: bool
    """It lies before the start, and only brings the estimator to where it was then."""


class Step(NamedTuple):
    """A reading, and the messages that the service makes of it."""

    reading: Reading
    elapsed_s: float
    messages: list[Message]


class Replay:
    """One radar of a capture. Each method reads it anew, in flat memory."""

    def __init__(
        self,
        capture: Capture,
        part: CaptureSettings,
        settings: EstimatorSettings,
        name: str | None = None,
    ) -> None:
        refuse_foreign_options(capture.device, rig=part.rig, **asdict(settings))
        rig = load_rig(part.rig) if part.rig else capture.rig or Rig()
        self.capture, self.part, self._given = capture, part, settings
        self.sensor = Sensor(
            capture.name if name is None else name, capture.device, "replay", rig, capture.chirps
        )
        self._models: Models | None = None
        self.fidelity: Fidelity | None = None
        """For a recording, how the latest pass compares with the live run."""
        self.facts = Facts()
        """How the latest stage is set up."""

    @cached_property
    def settings(self) -> EstimatorSettings:
        """Only now is a recording's own model looked for, as its frames do without."""
        if isinstance(self.capture, RecordedRadar):
            return as_recorded(self.capture.setup.estimator, self._given)
        return self._given

    def frames(self) -> Iterator[AnyFrame]:
        """Point clouds or raw frames. No model is loaded for these."""
        return (reading for reading in self.readings() if isinstance(reading, AnyFrame))

    def imu(self) -> Iterator[ImuBatch]:
        return (reading for reading in self.readings() if isinstance(reading, ImuBatch))

    def poses(self) -> Iterator[Pose]:
        return self.messages(Pose)

    def gestures(self) -> Iterator[Gesture]:
        return self.messages(Gesture)

    def messages(self, *kinds: type[M]) -> Iterator[M]:
        """What a subscriber to these kinds would get."""
        for step in self.steps([kind.kind for kind in kinds]):
            yield from (message for message in step.messages if isinstance(message, kinds))

    def readings(self) -> Iterator[Reading]:
        return (cue.reading for cue in self._cues(with_skipped=True) if not cue.is_run_up)

    def steps(self, wanted_kinds: Container[str] = ()) -> Iterator[Step]:
        """Poses and gestures are always made, and the data on the way where it is wanted."""
        stage, sequencer = self.new_stage(), Sequencer()
        if isinstance(self.capture, RecordedRadar):
            self.fidelity = Fidelity(self.capture, stage.facts)
        for reading, elapsed_s, is_run_up in self.cues():
            made = list(stage.handle(reading, () if is_run_up else wanted_kinds))
            self.facts = stage.facts
            if not is_run_up:
                if self.fidelity and isinstance(reading, AnyFrame):
                    self.fidelity.compare(made)
                yield Step(reading, elapsed_s, [sequencer.number(message) for message in made])
        if self.fidelity:
            self.fidelity.report()

    def cues(self) -> Iterator[Cue]:
        """What the estimator has to be given for the chosen part."""
        return self._cues(with_skipped=self.part.afresh)

    def _cues(self, *, with_skipped: bool) -> Iterator[Cue]:
        if isinstance(self.capture, RecordedRadar):
            self.capture.use_skipped_frames = with_skipped
        start_s, end_s = self.part.start or 0.0, self.part.end
        elapsed, has_frames = Elapsed(self.capture.lead_s), False
        for reading in self.capture:
            elapsed_s = elapsed.advance(reading)
            if end_s is not None and elapsed_s > end_s:
                break
            is_early = elapsed_s < start_s
            has_frames = has_frames or (not is_early and isinstance(reading, AnyFrame))
            if not (is_early and self.part.afresh and isinstance(reading, AnyFrame | ImuBatch)):
                yield Cue(reading, elapsed_s, is_early)
        if not has_frames:
            raise EmptyPartError(
                f"{self.sensor.name} has no frame between --start and --end: "
                f"the capture was read as far as {elapsed.seconds:.1f} s"
            )

    def new_stage(self) -> Stage:
        self._models = self._models or Models()
        stage = load_device(self.sensor.device).stage(self.sensor, self.settings, self._models)
        self.facts = stage.facts
        return stage


class EmptyPartError(InputError):
    """No frame lies in the part that was chosen."""


def open_replays(
    path: Path, part: CaptureSettings, settings: EstimatorSettings, name: str | None = None
) -> list[Replay]:
    """One for each radar. Among several, an option goes to those that it applies to."""
    captures = open_captures(path, part)
    if len(captures) > 1 and name is not None:
        raise InputError(f"{path} holds several radars: choose the one to rename with --radar")
    if len({capture.device for capture in captures}) == 1:
        return [Replay(capture, part, settings, name) for capture in captures]
    if settings.model:
        raise InputError("a model serves one kind of radar: give --radar with --model")
    replays = []
    for capture in captures:
        own_rig = part.rig if applies("rig", capture.device) else None
        replays.append(Replay(capture, replace(part, rig=own_rig), settings.only(capture.device)))
    return replays


def open_replay(path: str | os.PathLike[str], name: str | None, options: dict[str, Any]) -> Replay:
    table = Table(options, (CaptureSettings, EstimatorSettings), Path())
    part, settings = table.read(CaptureSettings), table.read(EstimatorSettings)
    return Replay(open_capture(Path(path), part), part, settings, name)

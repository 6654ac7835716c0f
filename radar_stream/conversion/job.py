"""What every writer is given."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from radar_drivers.errors import InputError
from radar_stream.captures import open_capture
from radar_stream.messages import Message, Pose
from radar_stream.readings import AnyFrame, ImuBatch, Losses, Mounted, Reading, Restart
from radar_stream.replay import Replay
from radar_stream.settings import CaptureSettings, DeviceName, EstimatorSettings

Progress = Callable[[float], None]

_HOLDS = {"awr1843": "point clouds", "bgt60tr13c": "raw frames"}
_PAUSE_BETWEEN_RUNS_NS = 100_000_000


class Timed(NamedTuple):
    reading: AnyFrame | ImuBatch
    shift_ns: int
    """Takes the reading's own times to those of the output."""
    messages: list[Message]


@dataclass
class Job:
    source: Path
    part: CaptureSettings
    estimator: EstimatorSettings
    progress: Progress
    notes: dict[str, None] = field(default_factory=dict)
    """What the output cannot hold, each said once."""
    _epoch: int | None = None

    @cached_property
    def replay(self) -> Replay:
        return Replay(open_capture(self.source, self.part), self.part, self.estimator)

    def require(self, device: DeviceName, output: str) -> None:
        if (found := self.replay.sensor.device) != device:
            raise InputError(
                f"{self.source} holds {_HOLDS[found]}, and {output} is made of {_HOLDS[device]}"
            )

    def note(self, text: str) -> None:
        self.notes[text] = None

    def refuse_estimator(self) -> None:
        if self.estimator != EstimatorSettings():
            raise InputError("this format holds no estimates: leave out the estimator's options")

    def readings(self) -> Iterator[Timed]:
        """No estimator runs, so the frames that a live run had to skip are given too."""
        self.refuse_estimator()
        # Unlike `readings`, its cues tell how the board was turned before the start.
        replay = Replay(self.replay.capture, replace(self.part, afresh=True), self.estimator)
        return self._on_one_clock((cue.reading, []) for cue in replay.cues())

    def steps(self, *wanted_kinds: str) -> Iterator[Timed]:
        steps = self.replay.steps(wanted_kinds)
        return self._on_one_clock((step.reading, step.messages) for step in steps)

    def _on_one_clock(self, steps: Iterator[tuple[Reading, list[Message]]]) -> Iterator[Timed]:
        """A recorded run is put on Unix time once, so a clock that was set bends nothing."""
        shift_ns, last_ns = None, None
        for reading, messages in steps:
            if isinstance(reading, Restart):
                shift_ns = None if reading.has_new_clock else shift_ns
                if last_ns is not None:
                    self.note("The recording starts again part way, and its parts are joined.")
            elif isinstance(reading, Mounted):
                self._note_rotation(reading.rotate_deg)
            else:
                if shift_ns is None:
                    shift_ns = _shift_ns(reading, last_ns)
                last_ns = reading.time_ns + shift_ns
                self._note_epochs(messages)
                self.progress(self.replay.capture.progress)
                yield Timed(reading, shift_ns, messages)
        self._note_losses(self.replay.capture.losses)

    def _note_rotation(self, rotate_deg: int) -> None:
        if rotate_deg:
            self.note(f"The board was turned: replay this with --rotate {rotate_deg}.")

    def _note_epochs(self, messages: list[Message]) -> None:
        for pose in (message for message in messages if isinstance(message, Pose)):
            if self._epoch not in (None, pose.epoch):
                self.note("The origin is reset on the way, and the poses jump there.")
            self._epoch = pose.epoch

    def _note_losses(self, losses: Losses) -> None:
        if losses.lost_frames or losses.dropped_points or losses.dropped_imu_samples:
            self.note(
                f"The source lacks {losses.lost_frames} frames, {losses.dropped_points} points "
                f"and {losses.dropped_imu_samples} IMU samples: `radar-stream info` says why."
            )


def _shift_ns(first: AnyFrame | ImuBatch, last_ns: int | None) -> int:
    begun_ns = int(first.samples.time_ns[0]) if isinstance(first, ImuBatch) else first.time_ns
    shift_ns = first.stamp_ns - first.time_ns
    if last_ns is not None and begun_ns + shift_ns <= last_ns:
        return last_ns + _PAUSE_BETWEEN_RUNS_NS - begun_ns
    return shift_ns


def seconds_text(time_ns: int) -> str:
    """To the microsecond, as tables are read."""
    whole, micros = divmod((abs(time_ns) + 500) // 1000, 10**6)
    return f"{'-' * (time_ns < 0)}{whole}.{micros:06}"

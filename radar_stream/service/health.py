"""One radar's counts and latencies, gathered into `status` messages."""

import statistics
from collections import Counter
from typing import Any

from msgspec import Struct
from msgspec.structs import asdict, replace

from radar_drivers.frames import Clipping
from radar_stream.messages import Gesture, Pose, Recording, State, Status
from radar_stream.readings import Losses, Sensor
from radar_stream.service.items import Tally, Worked
from radar_stream.stages import Facts

SILENT_AFTER_NS = 2_000_000_000


class _Counts(Struct, frozen=True):
    frames: int
    dropped_frames: int
    unrecorded_bytes: int
    losses: Losses

    def plus(self, tally: Tally) -> "_Counts":
        return _Counts(
            self.frames + tally.frames,
            self.dropped_frames + tally.dropped_frames,
            self.unrecorded_bytes + tally.unrecorded_bytes,
            self.losses + tally.losses,
        )


class Health:
    """Takes its times from the caller, on the monotonic clock.

    A frame counts as dropped once a later one has come through without it. So the count is right
    wherever it went missing, even inside a process that was killed.
    """

    def __init__(self, sensor: Sensor, now_ns: int) -> None:
        self.facts = Facts()
        self.stopped = False
        self.refusal: str | None = None
        self.recording: Recording | None = None
        self.unused_epoch = 0
        self.tally = Tally(sensor.name)
        """The latest, from the latest driver."""
        self._sensor = sensor
        # The frames of a driver that died may still be on their way through the worker.
        self._previous_tally = Tally(sensor.name, generation=-1)
        self._older = _Counts(0, 0, 0, Losses())
        self._published = Counter[str]()
        self._processed = self._dropped_on_the_way = 0
        self._heard_ns: int | None = None
        self._open_window(now_ns, frames=0)

    def note_tally(self, tally: Tally, now_ns: int) -> None:
        if tally.generation > self.tally.generation:
            self._older = self._older.plus(self._previous_tally)
            self._previous_tally, self.tally = self.tally, replace(tally, frames=0)
        if tally.generation == self.tally.generation and tally.made_ns >= self.tally.made_ns:
            if self._heard_ns is None or tally.frames > self.tally.frames:
                self._heard_ns = now_ns
            self.tally = tally
        elif tally.generation == self._previous_tally.generation:
            self._previous_tally = max(tally, self._previous_tally, key=lambda each: each.made_ns)

    def note_worked(self, worked: Worked, now_ns: int) -> None:
        if isinstance(worked.result, Pose):
            self.unused_epoch = worked.result.epoch + 1
        if worked.result:
            self._published[worked.result.kind] += 1
        if (tally := worked.tally) is None:
            return
        self.note_tally(tally, now_ns)
        if worked.used:
            self._processed += 1
            self._latencies_s.append((now_ns - worked.received_ns) / 1e9)
            self._clipping.add(worked.clipped)
        if tally.generation == self.tally.generation:
            settled = self._older.plus(self._previous_tally).plus(tally)
            self._dropped_on_the_way = settled.frames - self._processed - settled.dropped_frames

    def report(self, now_ns: int, problem: str | None = None, **counters: Any) -> Status:
        """The status now, with rates and latencies since the previous one."""
        counts, latencies_s = (
            self._older.plus(self._previous_tally).plus(self.tally),
            self._latencies_s,
        )
        unprocessed = counts.frames - self._processed
        dropped = min(counts.dropped_frames + self._dropped_on_the_way, unprocessed)
        window_s = max(now_ns - self._window_start_ns, 1) / 1e9
        poses = self._published[Pose.kind]
        status = Status(
            sensor=self._sensor.name,
            source=self._sensor.source,
            stamp_ns=now_ns,
            state=self._state(counts.frames, now_ns),
            problem=self.refusal or problem or self.tally.problem,
            device=self._sensor.device,
            board=self.tally.board,
            **asdict(self.facts),
            **counters,
            frames=counts.frames,
            poses=poses,
            gestures=self._published[Gesture.kind],
            dropped_frames=max(unprocessed if self.stopped else dropped, 0),
            lost_frames=counts.losses.lost_frames,
            dropped_points=counts.losses.dropped_points,
            restarts=counts.losses.restarts,
            recording=self._recording(counts),
            imu=self.tally.imu,
            clipping=self._clipping.shares(),
            frame_rate_hz=(counts.frames - self._window_start_frames) / window_s,
            pose_rate_hz=(poses - self._window_start_poses) / window_s,
            latency_median_s=statistics.median(latencies_s) if latencies_s else None,
            latency_max_s=max(latencies_s, default=None),
        )
        self._open_window(now_ns, counts.frames)
        return status

    def _recording(self, counts: _Counts) -> Recording | None:
        if self.recording is None:
            return None
        unrecorded_bytes = self.recording.unrecorded_bytes + counts.unrecorded_bytes
        return replace(self.recording, unrecorded_bytes=unrecorded_bytes)

    def _open_window(self, now_ns: int, frames: int) -> None:
        self._window_start_ns = now_ns
        self._window_start_frames = frames
        self._window_start_poses = self._published[Pose.kind]
        self._latencies_s: list[float] = []
        self._clipping = Clipping()

    def _state(self, frames: int, now_ns: int) -> State:
        if self.stopped:
            return "stopped"
        if self.refusal:
            return "failed"
        if self.tally.problem:
            return "disconnected"
        if self._heard_ns is not None and now_ns - self._heard_ns > SILENT_AFTER_NS:
            return "silent"
        return "streaming" if frames else "starting"

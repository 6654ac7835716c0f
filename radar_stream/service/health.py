"""One radar's counts and latencies, gathered into `status` messages."""

import statistics
from collections import Counter

from msgspec.structs import asdict

from radar_drivers.frames import Clipping
from radar_stream.messages import Gesture, Message, Pose, State, Status
from radar_stream.readings import Sensor
from radar_stream.service.bus import Processed, Tally
from radar_stream.stages import Facts

SILENT_AFTER_NS = 2_000_000_000


class Health:
    """Takes its times from the caller, on the monotonic clock."""

    def __init__(self, sensor: Sensor, now_ns: int) -> None:
        self.facts = Facts()
        self.stopped = False
        self._sensor = sensor
        self._tally = Tally(sensor.name)
        self._published = Counter[str]()
        self._processed = 0
        self._heard_ns: int | None = None
        self._open_window(now_ns, frames=0)

    def note_tally(self, tally: Tally, now_ns: int) -> None:
        if self._heard_ns is None or tally.frames > self._tally.frames:
            self._heard_ns = now_ns
        self._tally = tally

    def note_message(self, message: Message) -> None:
        self._published[message.kind] += 1

    def note_processed(self, frame: Processed, now_ns: int) -> None:
        self._processed += 1
        self._latencies_s.append((now_ns - frame.received_ns) / 1e9)
        self._clipping.add(frame.clipped)

    def report(self, now_ns: int) -> Status:
        """The status now, with rates and latencies since the previous one."""
        tally, latencies_s = self._tally, self._latencies_s
        # Tallies come only a few times a second, so the worker may be ahead of the last.
        frames = max(tally.frames, self._processed + tally.dropped_frames)
        window_s = max(now_ns - self._window_start_ns, 1) / 1e9
        poses = self._published[Pose.kind]
        status = Status(
            sensor=self._sensor.name,
            source=self._sensor.source,
            stamp_ns=now_ns,
            state=self._state(frames, now_ns),
            device=self._sensor.device,
            **asdict(self.facts),
            frames=frames,
            poses=poses,
            gestures=self._published[Gesture.kind],
            dropped_frames=tally.dropped_frames,
            lost_frames=tally.losses.lost_frames,
            dropped_points=tally.losses.dropped_points,
            restarts=tally.losses.restarts,
            imu=tally.imu,
            clipping=self._clipping.shares(),
            frame_rate_hz=(frames - self._window_start_frames) / window_s,
            pose_rate_hz=(poses - self._window_start_poses) / window_s,
            latency_median_s=statistics.median(latencies_s) if latencies_s else None,
            latency_max_s=max(latencies_s, default=None),
        )
        self._open_window(now_ns, frames)
        return status

    def _open_window(self, now_ns: int, frames: int) -> None:
        self._window_start_ns = now_ns
        self._window_start_frames = frames
        self._window_start_poses = self._published[Pose.kind]
        self._latencies_s: list[float] = []
        self._clipping = Clipping()

    def _state(self, frames: int, now_ns: int) -> State:
        if self.stopped:
            return "stopped"
        if self._heard_ns is not None and now_ns - self._heard_ns > SILENT_AFTER_NS:
            return "silent"
        return "streaming" if frames else "starting"

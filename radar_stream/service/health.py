"""One radar's counts and latencies, gathered into `status` messages."""

import statistics

from radar_stream.messages import State, Status
from radar_stream.readings import Sensor
from radar_stream.service.bus import Tally

SILENT_AFTER_NS = 2_000_000_000


class Health:
    """Takes its times from the caller, on the monotonic clock."""

    def __init__(self, sensor: Sensor, odometry: str, now_ns: int) -> None:
        self.provider: str | None = None
        self.stopped = False
        self._sensor = sensor
        self._odometry = odometry
        self._tally = Tally(sensor.name)
        self._poses = 0
        self._heard_ns: int | None = None
        self._window_start_ns = now_ns
        self._window_start_frames = 0
        self._latencies_s: list[float] = []

    def note_tally(self, tally: Tally, now_ns: int) -> None:
        if self._heard_ns is None or tally.frames > self._tally.frames:
            self._heard_ns = now_ns
        self._tally = tally

    def note_pose(self, received_ns: int, now_ns: int) -> None:
        self._poses += 1
        self._latencies_s.append((now_ns - received_ns) / 1e9)

    def report(self, now_ns: int) -> Status:
        """The status now, with rates and latencies since the previous one."""
        tally, latencies_s = self._tally, self._latencies_s
        # Tallies come only a few times a second, so the poses may be ahead of the last.
        frames = max(tally.frames, self._poses + tally.dropped_frames)
        window_s = max(now_ns - self._window_start_ns, 1) / 1e9
        status = Status(
            sensor=self._sensor.name,
            source=self._sensor.source,
            stamp_ns=now_ns,
            state=self._state(frames, now_ns),
            odometry=self._odometry,
            provider=self.provider,
            frames=frames,
            poses=self._poses,
            dropped_frames=tally.dropped_frames,
            lost_frames=tally.losses.lost_frames,
            dropped_points=tally.losses.dropped_points,
            frame_rate_hz=(frames - self._window_start_frames) / window_s,
            pose_rate_hz=len(latencies_s) / window_s,
            latency_median_s=statistics.median(latencies_s) if latencies_s else None,
            latency_max_s=max(latencies_s, default=None),
        )
        self._window_start_ns, self._window_start_frames, self._latencies_s = now_ns, frames, []
        return status

    def _state(self, frames: int, now_ns: int) -> State:
        if self.stopped:
            return "stopped"
        if self._heard_ns is not None and now_ns - self._heard_ns > SILENT_AFTER_NS:
            return "silent"
        return "streaming" if frames else "starting"

"""Keeps an IMU read, screened and open, so that its user never has to wait for it.

A thread reads the source every few milliseconds, which dates the samples, and opens it again when
it is lost. The lock is held over reads, which never wait, and not over opening and closing, which
may. Samples come out finite, within the limits, and in strictly rising time.
"""

import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np

from radar_drivers.errors import DeviceError, RadarError
from radar_drivers.frames import ImuSamples
from radar_drivers.imu.limits import Limits, complaint_about
from radar_drivers.imu.source import Arrival, ImuSource

MAX_WAITING_SAMPLES = 20_000
MAX_AGE_NS = 2_000_000_000

_MAX_LEAD_NS = 100_000_000
_POLL_S = 0.005
_RETRY_S = 0.5
_SILENT_AFTER_S = 1.0
_BOOT_S = 5.0
"""Opening its port resets an Arduino, which may then calibrate."""


@dataclass(slots=True)
class ImuHealth:
    state: Literal["starting", "streaming", "silent", "absent"] = "starting"
    problem: str | None = None
    """Why it is silent or absent."""
    outages: int = 0
    samples: int = 0
    dropped_samples: int = 0
    skipped: int = 0
    """Lines or messages that held no sample."""


class ImuReader:
    """Entering raises `RadarError` if the source cannot be opened. Later losses only show."""

    def __init__(self, open_source: Callable[[], ImuSource], limits: Limits | None = None) -> None:
        self._open_source = open_source
        self._limits = limits or Limits()
        self._health = ImuHealth()
        self._waiting = deque[Arrival]()
        self._waiting_samples = 0
        self._newest_ns = 0
        self._complaint: str | None = None
        self._lock = threading.Lock()
        self._leaving = threading.Event()
        self._thread = threading.Thread(target=self._run, name="imu", daemon=True)
        self._failure: Exception | None = None

    def __enter__(self) -> Self:
        self._source = self._open_source()
        self._is_open = True
        self._due_s = time.monotonic() + _BOOT_S
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._leaving.set()
        self._thread.join(_RETRY_S * 2)

    @property
    def health(self) -> ImuHealth:
        with self._lock:
            return replace(self._health)

    def take(self) -> ImuSamples:
        """Every sample that has reached the host since the last call, which may be none."""
        if self._failure:
            raise self._failure
        with self._lock:
            self._poll()
            taken = Arrival.joined(self._waiting)
            self._waiting.clear()
            self._waiting_samples = 0
        return ImuSamples(taken.time_ns, taken.readings[:, :3], taken.readings[:, 3:])

    def _run(self) -> None:
        try:
            self._read_until_lost()
            while not self._leaving.wait(_RETRY_S):
                if self._reopen():
                    self._read_until_lost()
        except Exception as error:
            self._failure = error

    def _read_until_lost(self) -> None:
        while self._is_open and not self._leaving.wait(_POLL_S):
            with self._lock:
                self._poll()
        with self._lock:
            self._is_open = False
        with suppress(OSError):
            self._source.close()

    def _reopen(self) -> bool:
        try:
            source = self._open_source()
        except (RadarError, OSError):
            return False
        with self._lock:
            self._source, self._is_open = source, True
            self._due_s = time.monotonic() + _BOOT_S
        return True

    def _poll(self) -> None:
        if not self._is_open:
            return
        try:
            arrival = self._source.read()
        except DeviceError as error:
            self._is_open = False
            self._note_outage("absent", str(error))
            return
        self._health.skipped += arrival.skipped
        self._complaint = arrival.complaint or self._complaint
        if len(arrival.time_ns) and len((sound := self._screened(arrival)).time_ns):
            self._keep(sound)
        elif time.monotonic() > self._due_s:
            self._note_outage("silent", self._complaint or "It sends nothing.")

    def _screened(self, arrival: Arrival) -> Arrival:
        time_ns, readings, now_ns = arrival.time_ns, arrival.readings, time.monotonic_ns()
        plausible = self._limits.admit(readings)
        timely = (now_ns - MAX_AGE_NS < time_ns) & (time_ns < now_ns + _MAX_LEAD_NS)
        sound_ns = np.where(plausible & timely, time_ns, 0)
        kept = sound_ns > np.maximum.accumulate(np.r_[self._newest_ns, sound_ns[:-1]])
        self._health.dropped_samples += int((~kept).sum())
        if not plausible.all():
            self._complaint = complaint_about(readings[plausible.argmin()])
        elif not kept.all():
            age_s = (now_ns - int(time_ns[kept.argmin()])) / 1e9
            self._complaint = f"Its stamps repeat or are off, by {age_s:.3g} s. Check their clock."
        return Arrival(time_ns[kept], readings[kept])

    def _keep(self, sound: Arrival) -> None:
        self._newest_ns = int(sound.time_ns[-1])
        self._due_s = time.monotonic() + _SILENT_AFTER_S
        self._health.state, self._health.problem, self._complaint = "streaming", None, None
        self._health.samples += len(sound.time_ns)
        self._waiting.append(sound)
        self._waiting_samples += len(sound.time_ns)
        while self._waiting_samples > MAX_WAITING_SAMPLES:
            oldest = len(self._waiting.popleft().time_ns)
            self._waiting_samples -= oldest
            self._health.dropped_samples += oldest

    def _note_outage(self, state: Literal["silent", "absent"], problem: str) -> None:
        self._health.outages += self._health.problem is None
        self._health.state, self._health.problem = state, problem

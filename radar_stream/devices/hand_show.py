"""What an emulated BGT60TR13C sees: a simulated hand that makes each gesture in turn."""

import time
from collections.abc import Iterator
from functools import lru_cache
from itertools import count

from radar_drivers.bgt60tr13c import Emulator, Source, default_profile
from radar_drivers.bgt60tr13c.emulator.sources import Samples
from radar_drivers.frames import Chirps
from radar_stream.devices import Scorecard
from radar_stream.gesture import TrueGesture, score
from radar_stream.gesture.scoring import DEADLINE_S
from radar_stream.messages import Gesture, Message, Status
from radar_stream.simulation.gestures import demo_script

_LAP_S = 12.0


def laps() -> Source:
    """As the host's profile would see them."""
    lap = lru_cache(maxsize=1)(lambda chirps: demo_script(chirps, _LAP_S).samples)
    lap(default_profile().chirps)  # Now, while no driver is kept waiting.

    def play(chirps: Chirps) -> Iterator[Samples]:
        while True:
            yield from lap(chirps)

    return play


class HandShow:
    story = "A simulated hand makes a gesture every 3 s at an emulated BGT60TR13C."

    def __init__(self, seconds: float) -> None:
        chirps = default_profile().chirps
        self.board = Emulator(self._play)
        self.finished = False
        self._period_s = chirps.frame_period_s
        self._lap = demo_script(chirps, _LAP_S)
        self._frames = round(seconds / self._period_s)
        self._played = 0
        self._started_s: float | None = None
        self._events: list[tuple[int, str]] = []

    def note(self, message: Message) -> None:
        if isinstance(message, Gesture):
            self._events.append((message.frame, message.gesture))
        elif isinstance(message, Status):
            self._played = min(message.frames + message.lost_frames, self._frames)
            self.finished = self._played == self._frames

    def scorecard(self) -> Scorecard | None:
        if not self._played:
            return None
        # A gesture that the end cut short is neither owed nor held against the detector.
        truth, end = self._truth(), self._played
        if truth and truth[-1].end_frame + DEADLINE_S / self._period_s > end:
            end = truth.pop().start_frame
        result = score([event for event in self._events if event[0] < end], truth, self._period_s)
        rows = [
            ("found", str(result.found), f"of {len(truth)} gestures"),
            ("false", str(result.false), "events"),
            ("event F1", f"{result.f1:.2f}", ""),
        ]
        return Scorecard(
            f"Gestures against the simulator's truth, over {self._played} frames", rows
        )

    def _truth(self) -> list[TrueGesture]:
        return [
            TrueGesture(true.gesture, start + true.start_frame, start + true.end_frame)
            for start in range(0, self._played, len(self._lap.samples))
            for true in self._lap.gestures
            if start + true.start_frame < self._played
        ]

    def _play(self, chirps: Chirps) -> Iterator[Samples]:
        """The show goes on while a driver restarts the chip, so frame numbers still fit it."""
        now_s = time.monotonic()
        self._started_s = self._started_s or now_s
        first = round((now_s - self._started_s) / self._period_s)
        samples = self._lap.samples
        return (samples[number % len(samples)] for number in count(first))

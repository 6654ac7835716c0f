"""Runs many emulated radars through the real service: first in peace, then under faults.

    python tools/soak.py [--radars 16] [--minutes 30] [--faults 1000]

Linux only. It needs the `dev` extra, and 150 MB of disk a minute for 16 radars. It prints its
figures as JSON, and exits with 1 if any promise was broken.
"""

import argparse
import json
import os
import signal
import statistics
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from itertools import cycle
from pathlib import Path
from random import Random
from typing import Any

os.environ["OPENBLAS_NUM_THREADS"] = "1"  # NumPy reads it at import

import zmq
from soak_bench import Board, InfineonBoard, Service, TiBoard, Watcher, fingerprint

from radar_stream.captures import open_captures
from radar_stream.readings import AdcFrame, Frame
from radar_stream.recording.reader import RecordedRadar

assert sys.platform == "linux", "the soak needs Linux's signals and /proc"

_PATIENCE_S = 90.0
_TAKES_EFFECT_S = 0.5
"""By when a fault has stopped the frames that were on their way."""
_STEADY_S = 0.3
"""How long frames must come without a gap for a radar to have recovered."""
_BOARD_FAULTS_PER_ROUND = 3
_MEMORY_SLACK = 0.03


@dataclass(frozen=True)
class Fault:
    kind: str
    victims: list[Board]
    inject: Callable[[], None]


class Soak:
    def __init__(self, radars: int, seed: int, folder: Path, cleanup: ExitStack) -> None:
        self.broken: list[str] = []
        self._random = Random(seed)
        scenes = {kind: kind.make_scene() for kind in (TiBoard, InfineonBoard)}
        self._boards: list[Board] = [
            kind(f"{kind.device}-{number}", folder, scenes[kind], Random(seed * 1000 + number))
            for number, kind in zip(range(radars), cycle(scenes))
        ]
        for board in self._boards:
            board.plug_in()
            cleanup.callback(board.unplug)
        self._service = Service(self._boards, folder)
        cleanup.callback(self._service.process.wait)
        cleanup.callback(self._stop_service)
        self._watcher = Watcher(self._boards, self._service.endpoint)
        self._watcher.start()
        self._seen = self._watcher.of
        stalled: zmq.Socket[bytes] = zmq.Context.instance().socket(zmq.SUB)  # It never reads.
        cleanup.enter_context(stalled)
        stalled.connect(self._service.endpoint)
        stalled.subscribe("adc/")
        stalled.subscribe("pose/")
        self._await(self._boards, time.monotonic(), "the start")

    def run_in_peace(self, minutes: float) -> dict[str, Any]:
        started_s, busy_s, memory_mb = time.monotonic(), self._service.processor_s(), []
        for _ in range(60):
            time.sleep(minutes)
            memory_mb.append(self._service.memory_mb())
        cores = (self._service.processor_s() - busy_s) / (time.monotonic() - started_s)
        statuses = [seen.status for seen in self._seen.values() if seen.status]
        counted = sum(status.dropped_frames + status.lost_frames for status in statuses)
        missing = max(counted, sum(seen.skipped_numbers for seen in self._seen.values()))
        # Queues and maps take minutes to fill, so a short run shows nothing.
        early_mb, late_mb = max(memory_mb[20:30]), max(memory_mb[50:])
        self._require(not missing, f"{missing} frames went missing in peace")
        self._require(minutes < 5 or late_mb < early_mb * (1 + _MEMORY_SLACK), "memory grew")
        return {
            "frames": sum(status.frames for status in statuses),
            "missing_frames": missing,
            "memory_mb_by_sixth": [round(max(memory_mb[i : i + 10])) for i in range(0, 60, 10)],
            "recorded_mb_per_radar_hour": self._recorded_mb_per_hour(),
            "cores_used": round(cores, 2),
            "median_latency_ms": self._latencies_ms(),
        }

    def run_with_faults(self, count: int) -> dict[str, Any]:
        gaps_s = defaultdict[str, list[float]](list)
        handles, memory_mb = self._service.handles(), self._service.memory_mb()
        rounds, left, bystanders_losses = self._rounds(), count, 0
        with ThreadPoolExecutor() as pool:
            while left and (faults := next(rounds)[:left]):
                left -= len(faults)
                skipped = {name: seen.skipped_numbers for name, seen in self._seen.items()}
                for fault, gap_s in zip(faults, pool.map(self._suffer, faults), strict=True):
                    gaps_s[fault.kind].append(gap_s)
                victims = {board.name for fault in faults for board in fault.victims}
                bystanders = self._seen.keys() - victims
                bystanders_losses += sum(
                    self._seen[n].skipped_numbers - skipped[n] for n in bystanders
                )
        time.sleep(_TAKES_EFFECT_S)  # For the last process that was killed to be gone.
        self._require(not bystanders_losses, "a fault cost another radar frames")
        return {
            "recovered": count,
            "handles_before_and_after": [handles, self._service.handles()],
            "memory_mb_before_and_after": [round(memory_mb), round(self._service.memory_mb())],
            "frames_lost_by_other_radars": bystanders_losses,
            "count_and_median_and_longest_gap_s": {
                kind: [len(gaps), round(statistics.median(gaps), 2), round(max(gaps), 2)]
                for kind, gaps in sorted(gaps_s.items())
            },
        }

    def settle_accounts(self) -> dict[str, Any]:
        self._stop_service()
        self._require(self._service.process.wait() == 0, "the service did not stop cleanly")
        self._watcher.join(_PATIENCE_S)
        totals = defaultdict[str, int](int)
        for board in self._boards:
            seen = self._seen[board.name]
            assert seen.status is not None
            status, due = seen.status, round((seen.last_s - seen.first_s) / board.period_s) + 1
            counted = status.dropped_frames + status.lost_frames
            # A board starts again on a beat of its own, and arrivals are late by a varying time.
            doubt = status.restarts / 2 + _TAKES_EFFECT_S / board.period_s
            self._require(
                counted >= due - seen.frames - doubt, f"{board.name} lost frames uncounted"
            )
            # A worker may be killed between a frame's result and the frame's own message.
            skipped = seen.skipped_numbers - status.worker_restarts
            self._require(counted >= skipped, f"{board.name} skipped frames uncounted")
            totals["delivered"] += seen.frames
            totals["missing_by_the_clock"] += due - seen.frames
            totals["counted_as_dropped_or_lost"] += counted
            totals["misaligned"] += seen.foreign_frames
        self._require(not totals["misaligned"], "a frame was delivered that no board sent")
        return {"frames": totals, "recording": self._read_recording()}

    def _rounds(self) -> Iterator[list[Fault]]:
        """Each has one fault of the service, and others at once on boards that it spares."""
        turns = {board.device: cycle(board.faults) for board in self._boards}
        while True:
            for fault in self._service_faults():
                spared = [board for board in self._boards if board not in fault.victims]
                self._random.shuffle(spared)
                chosen = [(b, next(turns[b.device])) for b in spared[:_BOARD_FAULTS_PER_ROUND]]
                yield [
                    fault,
                    *(Fault(f"{b.device} {kind}", [b], b.faults[kind]) for b, kind in chosen),
                ]

    def _service_faults(self) -> Iterator[Fault]:
        hit = self._service.signal_child
        for kind, number in {"killed": signal.SIGKILL, "frozen": signal.SIGSTOP}.items():
            board = self._random.choice(self._boards)
            yield Fault(f"driver {kind}", [board], partial(hit, f"driver of {board.name}", number))
            served = [each for each in self._boards if each.device == board.device]
            title = f"model worker for {board.device}"
            yield Fault(f"worker {kind}", served, partial(hit, title, number))
        yield Fault("clock step", [], partial(self._service.process.send_signal, signal.SIGUSR2))
        yield Fault("recorder killed", [], partial(hit, "recorder", signal.SIGKILL))

    def _suffer(self, fault: Fault) -> float:
        """Returns the longest time that a victim's frames stayed away."""
        victims = [self._seen[board.name] for board in fault.victims]
        for seen in victims:
            seen.longest_gap_s = 0
        fault.inject()
        self._await(fault.victims, time.monotonic() + _TAKES_EFFECT_S, fault.kind)
        return max((seen.longest_gap_s for seen in victims), default=0)

    def _await(self, boards: list[Board], after_s: float, what: str) -> None:
        watched = [self._seen[board.name] for board in boards]
        while any(seen.last_s < max(after_s, seen.last_skip_s + _STEADY_S) for seen in watched):
            if time.monotonic() > after_s + _PATIENCE_S:
                raise TimeoutError(
                    f"no recovery from {what}:\n{self._service.log.read_text()[-2000:]}"
                )
            for board in boards:
                board.tend()
            time.sleep(0.02)

    def _read_recording(self) -> dict[str, int]:
        totals = defaultdict[str, int](int, files=len(list(self._service.recording.iterdir())))
        captures = open_captures(self._service.recording)
        for capture in captures:
            assert isinstance(capture, RecordedRadar)
            for reading in capture:
                if isinstance(reading, Frame | AdcFrame):
                    frame = (
                        reading.cloud.points if isinstance(reading, Frame) else reading.raw.samples
                    )
                    totals["frames"] += 1
                    totals["damaged"] += fingerprint(frame) not in self._seen[capture.name].sent
            totals["damaged"] += capture.gaps.bad_chunks
            totals["unrecorded_inputs"] += capture.gaps.unrecorded_inputs
        self._require(len(captures) == len(self._boards), "a radar is missing from the recording")
        self._require(not totals["damaged"], "the recording is damaged")
        return totals

    def _recorded_mb_per_hour(self) -> dict[str, int]:
        """Of one radar of each device."""
        rates = {}
        for board in self._boards[:2]:
            files = self._service.recording.glob(f"*-{board.name}.mcap")
            hours = self._seen[board.name].frames * board.period_s / 3600
            rates[board.device] = round(sum(file.stat().st_size for file in files) / 1e6 / hours)
        return rates

    def _latencies_ms(self) -> dict[str, float]:
        by_device = defaultdict[str, list[float]](list)
        for board in self._boards:
            by_device[board.device] += self._seen[board.name].latencies_s
        return {name: round(statistics.median(s) * 1e3, 1) for name, s in by_device.items() if s}

    def _stop_service(self) -> None:
        if self._service.process.poll() is None:
            self._service.process.terminate()

    def _require(self, holds: bool, complaint: str) -> None:
        if not holds:
            self.broken.append(complaint)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--radars", type=int, default=16, help="half of each kind, at least 2")
    parser.add_argument("--minutes", type=float, default=30)
    parser.add_argument("--faults", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    with ExitStack() as cleanup:
        folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="soak-")))
        soak = Soak(options.radars, options.seed, folder, cleanup)
        report = {"peace": soak.run_in_peace(options.minutes)}
        print(json.dumps(report), file=sys.stderr)
        report |= {"faults": soak.run_with_faults(options.faults), **soak.settle_accounts()}
    print(json.dumps(report | {"broken": soak.broken}, indent=2))
    return 1 if soak.broken else 0


if __name__ == "__main__":
    sys.exit(main())

"""The soak's equipment: emulated boards that can be made to fail, the service, and a subscriber."""

import json
import shlex
import subprocess
import sys
import threading
import time
import zlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field
from itertools import cycle
from pathlib import Path
from random import Random
from typing import Any

import numpy as np
import psutil
from numpy.typing import NDArray

from radar_drivers import awr1843, bgt60tr13c
from radar_drivers.emulation import EmulatedBoard
from radar_stream.client import Subscriber
from radar_stream.messages import Adc, Message, Points, Status
from radar_stream.simulation import RadarModel, room_tour
from radar_stream.simulation.gestures import demo_script

SCENE_S = 12

# The machine's own clock is not ours to set, so the service is given one that a signal moves.
_SERVICE = """
import signal, sys, time
from radar_stream.cli import main
real_ns, days = time.time_ns, [0]
time.time_ns = lambda: real_ns() + days[0] * 86_400 * 10**9
signal.signal(signal.SIGUSR2, lambda *_: days.__setitem__(0, 1 - days[0]))
sys.exit(main())
"""


def fingerprint(frame: NDArray[Any]) -> int:
    """Of raw samples, or of a cloud's positions, which the wire carries unrounded."""
    return zlib.crc32((frame if frame.ndim == 3 else frame[:, :3] + np.float32(0)).tobytes())


class Board(ABC):
    """One emulated radar. Each of `faults` does one thing to it."""

    device: str
    period_s: float

    def __init__(self, name: str, folder: Path, scene: list[NDArray[Any]], random: Random) -> None:
        self.name, self.link = name, folder / name
        self.scene = scene
        self.random = random
        self.faults: dict[str, Callable[[], None]] = {
            "byte loss": lambda: self._damages.append(self._with_a_hole),
            "garbage": lambda: self._damages.append(self._with_garbage),
            "unplugging": self._replug,
        }
        self._damages: list[Callable[[bytes], bytes]] = []
        self._plug = ExitStack()

    def plug_in(self) -> None:
        self._plug.enter_context(self._emulator())

    def unplug(self) -> None:
        self._plug.close()

    def settings(self) -> dict[str, object]:
        return {"name": self.name, "device": self.device, "port": str(self.link / "port")}

    def tend(self) -> None:  # noqa: B027
        """Called often while a fault is being waited out."""

    @abstractmethod
    def _emulator(self) -> EmulatedBoard: ...

    def _frames(self) -> Iterator[NDArray[Any]]:
        start = self.random.randrange(len(self.scene))
        return cycle(self.scene[start:] + self.scene[:start])

    def _damage(self, packet: bytes) -> bytes:
        return self._damages.pop()(packet) if self._damages else packet

    def _with_a_hole(self, packet: bytes) -> bytes:
        start = self.random.randrange(len(packet))
        return packet[:start] + packet[start + self.random.randint(1, 2000) :]

    def _with_garbage(self, packet: bytes) -> bytes:
        at = self.random.randrange(len(packet))
        return packet[:at] + self.random.randbytes(self.random.randint(1, 2000)) + packet[at:]

    def _replug(self) -> None:
        self.unplug()
        time.sleep(0.2)
        self.plug_in()


class TiBoard(Board):
    device = "awr1843"
    period_s = awr1843.default_profile().frame_period_s

    def __init__(self, name: str, folder: Path, scene: list[NDArray[Any]], random: Random) -> None:
        super().__init__(name, folder, scene, random)
        self._button = folder / f"{name}-reset"
        self._floods = 0
        self.faults |= {"reboot": lambda: self._board.reset(), "halt": self._flood}

    @staticmethod
    def make_scene() -> list[NDArray[Any]]:
        tour = room_tour(RadarModel.from_profile(awr1843.default_profile()), SCENE_S)
        return [cloud.points for cloud in tour.clouds]

    def settings(self) -> dict[str, object]:
        reset = shlex.join(["touch", str(self._button)])
        return super().settings() | {
            "data_port": str(self.link / "data-port"),
            "reset_command": reset,
        }

    def tend(self) -> None:
        if self._button.exists():
            self._button.unlink()
            self._board.reset()

    def _emulator(self) -> EmulatedBoard:
        self._board = awr1843.Emulator(lambda _: self._play(), link=self.link, damage=self._damage)
        return self._board

    def _flood(self) -> None:
        self._floods = 1

    def _play(self) -> Iterator[NDArray[Any]]:
        for points in self._frames():
            is_flood, self._floods = self._floods, 0
            yield (
                np.ones((500, 5), np.float32) if is_flood else points
            )  # More than the UART carries.


class InfineonBoard(Board):
    device = "bgt60tr13c"
    period_s = bgt60tr13c.default_profile().chirps.frame_period_s

    def __init__(self, name: str, folder: Path, scene: list[NDArray[Any]], random: Random) -> None:
        super().__init__(name, folder, scene, random)
        self.faults |= {
            "reboot": lambda: self._board.reboot(),
            "overflow": lambda: self._board.overflow(),
            "stall": lambda: self._board.stall(),
        }

    @staticmethod
    def make_scene() -> list[NDArray[Any]]:
        return list(demo_script(bgt60tr13c.default_profile().chirps, SCENE_S).samples)

    def settings(self) -> dict[str, object]:
        return super().settings() | {"rotate": 0}

    def _emulator(self) -> EmulatedBoard:
        self._board = bgt60tr13c.Emulator(
            lambda _: self._frames(), link=self.link, damage=self._damage
        )
        return self._board


class Service:
    """`radar-stream run --config`, recording everything."""

    def __init__(self, boards: list[Board], folder: Path) -> None:
        self.endpoint, self.recording = f"ipc://{folder}/publish", folder / "recording"
        self.log = folder / "service.log"
        lines = [
            f'publish = "{self.endpoint}"',
            "[record]",
            'folder = "recording"',
            "split_minutes = 5",
        ]
        for board in boards:
            pairs = board.settings().items()
            lines += ["[[radar]]", *(f"{key} = {json.dumps(value)}" for key, value in pairs)]
        (folder / "soak.toml").write_text("\n".join(lines))
        command = [sys.executable, "-c", _SERVICE, "run", "--config", str(folder / "soak.toml")]
        with self.log.open("w") as log:
            self.process = psutil.Popen(command, stdout=log, stderr=subprocess.STDOUT)

    def signal_child(self, title: str, number: int) -> None:
        for child in self.process.children():
            if child.status() != psutil.STATUS_ZOMBIE and child.cmdline()[-1:] == [title]:
                child.send_signal(number)
                return
        raise LookupError(f"the service has no {title}")

    def memory_mb(self) -> float:
        """The proportional set size of all its processes."""
        sizes = (each.memory_full_info()._asdict()["pss"] for each in self._family())
        return float(sum(sizes)) / 1e6

    def handles(self) -> int:
        """The open descriptors and threads of all its processes."""
        folders = (Path(f"/proc/{p.pid}/{kind}") for p in self._family() for kind in ("fd", "task"))
        return sum(len(list(folder.iterdir())) for folder in folders)

    def processor_s(self) -> float:
        return sum(sum(each.cpu_times()[:2]) for each in self._family())

    def _family(self) -> list[psutil.Process]:
        return [self.process, *self.process.children()]


@dataclass
class Sightings:
    """What a subscriber has seen of one radar. Times are those of arrival."""

    sent: set[int]
    frames: int = 0
    foreign_frames: int = 0
    skipped_numbers: int = 0
    first_s: float = 0.0
    last_s: float = 0.0
    last_skip_s: float = 0.0
    last_number: int | None = None
    longest_gap_s: float = 0.0
    status: Status | None = None
    latencies_s: list[float] = field(default_factory=list)

    def note(self, message: Message) -> None:
        if isinstance(message, Status):
            self.status = message
            self.latencies_s += filter(None, [message.latency_median_s])
        elif isinstance(message, Points | Adc):
            now_s = time.monotonic()
            frame = message.points if isinstance(message, Points) else message.samples
            self.foreign_frames += fingerprint(frame) not in self.sent
            if self.last_number is None:
                self.first_s = now_s
            else:
                if skipped := abs(message.frame - self.last_number - 1):
                    self.skipped_numbers += skipped
                    self.last_skip_s = now_s
                self.longest_gap_s = max(self.longest_gap_s, now_s - self.last_s)
            self.frames, self.last_s, self.last_number = self.frames + 1, now_s, message.frame


class Watcher(threading.Thread):
    """Takes in every frame of every radar, until the service has stopped."""

    def __init__(self, boards: list[Board], endpoint: str) -> None:
        super().__init__(daemon=True)
        self.of = {board.name: Sightings(set(map(fingerprint, board.scene))) for board in boards}
        self._endpoint = endpoint

    def run(self) -> None:
        with Subscriber[Message](Points, Adc, Status, endpoint=self._endpoint) as subscriber:
            while not all(
                each.status and each.status.state == "stopped" for each in self.of.values()
            ):
                message = subscriber.receive()
                self.of[message.sensor].note(message)

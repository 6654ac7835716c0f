"""All that differs between the kinds of radar, as one module for each.

Those modules import their stages and simulators only when asked for them. So a process holds
neither the other kind's estimator, nor ONNX Runtime unless it is a worker.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from radar_drivers.emulation import EmulatedBoard
from radar_stream.messages import Message
from radar_stream.readings import Board, Sensor
from radar_stream.results import Results
from radar_stream.settings import BoardSettings, DeviceName, EstimatorSettings
from radar_stream.stages import Models, Stage


@dataclass(frozen=True)
class Scorecard:
    title: str
    rows: list[tuple[str, str, str]]
    """What was measured, its value, and its unit."""


class Rehearsal(Protocol):
    """A simulated scene on an emulated board, and a judge of what is published about it."""

    story: str
    finished: bool

    @property
    def board(self) -> EmulatedBoard: ...

    def note(self, message: Message) -> None: ...

    def scorecard(self) -> Scorecard | None:
        """For as much as was played, if any was."""


class Device(Protocol):
    def board(self, chosen: BoardSettings, settings: EstimatorSettings) -> Board:
        """Opens nothing yet."""

    def stage(self, sensor: Sensor, settings: EstimatorSettings, models: Models) -> Stage: ...

    def results(self, sensor: Sensor) -> Results: ...

    def emulator(
        self, capture: Path | None, profile: Path | None, link: Path | None
    ) -> EmulatedBoard:
        """Plays a capture, made with `profile`, in a loop or, with none, a simulated scene."""

    def rehearsal(self, seconds: float) -> Rehearsal: ...


def load_device(name: DeviceName) -> Device:
    match name:
        case "awr1843":
            from radar_stream.devices import awr1843

            return awr1843
        case "bgt60tr13c":
            from radar_stream.devices import bgt60tr13c

            return bgt60tr13c

"""Choices that the command line, the service and replay share. Imports nothing heavy."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from radar_drivers.errors import InputError

DeviceName = Literal["awr1843", "bgt60tr13c"]
Alignment = Literal["rigid", "start", "none"]
Provider = Literal["auto", "cpu", "cuda"]
Rotation = Literal[0, 90, 180, 270]

OWN_OPTIONS: dict[DeviceName, set[str]] = {
    "awr1843": {"data_port", "rig", "odometry", "imu"},
    "bgt60tr13c": {"uuid", "rotate", "range_m", "range_offset_m", "threshold"},
}
"""All other options apply to every device."""

MAX_RANGE_OFFSET_M = 0.5
BAUDS = range(1200, 12_000_001)
DEFAULT_ENDPOINT = "tcp://127.0.0.1:5556"
DEFAULT_NAME = "radar"

PROCESS_ENVIRONMENT = {
    # The matrices are tiny: further BLAS threads would only spin and take memory.
    "MKL_NUM_THREADS": "1",
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "VECLIB_MAXIMUM_THREADS": "1",
    "ORT_DISABLE_TELEMETRY": "1",
}


@dataclass(frozen=True, kw_only=True)
class BoardSettings:
    """Which board is read, and how it measures.

    Parameters
    ----------
    port
        The board's (command) port. By default it is found by its USB identity.
    data_port
        awr1843: the board's data port. By default it is found with the command port.
    uuid
        bgt60tr13c: which of several boards to read.
    profile
        A TI .cfg file, or Infineon's JSON settings, to use in place of the shipped profile.
    """

    port: str | None = None
    data_port: str | None = None
    uuid: str | None = None
    profile: Path | None = None


@dataclass(frozen=True, kw_only=True)
class CaptureSettings:
    """How a capture is read, and which part of it.

    Parameters
    ----------
    profile
        The .cfg file of a TI capture, or settings in place of a config.json.
    rig
        awr1843: a rig.toml, which takes the place of the capture's own.
    radar
        Only this radar of several: its name in a recording, or its topic in a bag.
    imu_topic
        Which of a bag's IMUs to use.
    start
        Leave out the results before this many seconds from the first frame.
    end
        Stop this many seconds from the first frame.
    afresh
        Begin estimating at --start, and use the frames that a live run skipped. It is quicker,
        but no longer gives what the live run or the whole replay gave.
    """

    profile: Path | None = None
    rig: Path | None = None
    radar: str | None = None
    imu_topic: str | None = None
    start: float | None = None
    end: float | None = None
    afresh: bool = False

    def __post_init__(self) -> None:
        if not 0 <= (self.start or 0) < math.inf:
            raise InputError("--start takes seconds from the first frame, 0 or more")
        if self.end is not None and not self.end > (self.start or 0):
            raise InputError("--end takes seconds from the first frame, and must follow --start")


@dataclass(frozen=True, kw_only=True)
class AccessSettings:
    """Who may subscribe. Without these, only programs on this machine can.

    Parameters
    ----------
    key
        This service's secret key, from `radar-stream keygen`. It turns on CURVE encryption.
    allow
        A folder with the public keys of the clients that may connect.
    insecure
        Publish beyond this machine with no encryption, to anyone who can reach it.
    """

    key: Path | None = None
    allow: Path | None = None
    insecure: bool = False


@dataclass(frozen=True)
class ImuSettings:
    """Where a live IMU's samples come from."""

    source: str
    baud: int | None = None

    def __post_init__(self) -> None:
        if not self.source:
            raise InputError("--imu takes a serial port, an IIO device or a ZeroMQ endpoint")
        if self.baud is not None and self.kind != "serial":
            raise InputError(f"{self.source} is not a serial port: leave out --imu-baud")
        if self.baud is not None and self.baud not in BAUDS:
            raise InputError(f"--imu-baud must be from {BAUDS[0]} to {BAUDS[-1]}")

    @property
    def kind(self) -> Literal["serial", "iio", "socket"]:
        if self.source.startswith(("tcp://", "ipc://")):
            return "socket"
        return "iio" if Path(self.source).name.startswith("iio:") else "serial"


@dataclass(frozen=True, kw_only=True)
class EstimatorSettings:
    """How poses and gestures are estimated. None leaves a choice to the estimator.

    Parameters
    ----------
    odometry
        awr1843: the spiking network joined with Doppler and the IMU (the default), or either alone.
    rotate
        bgt60tr13c: degrees that the board is turned clockwise. By default as `orient` found, or 0.
    range_m
        bgt60tr13c: the nearest and the farthest range at which a gesture counts.
    range_offset_m
        bgt60tr13c: added to every range, for a board that reads short.
    threshold
        bgt60tr13c: the least confidence for which a gesture is reported.
    model
        An ONNX file to use in place of the shipped network.
    provider
        Where the network runs. With auto, on CUDA if that works and is faster.
    """

    odometry: Literal["fused", "snn", "doppler"] | None = None
    rotate: Rotation | None = None
    range_m: tuple[float, float] | None = None
    range_offset_m: float | None = None
    threshold: float | None = None
    model: Path | None = None
    provider: Provider = "auto"

    def __post_init__(self) -> None:
        if self.odometry == "doppler" and (self.model or self.provider == "cuda"):
            raise InputError(
                "--odometry doppler runs no network: leave out --model and --provider cuda"
            )
        if self.range_m and not 0 <= self.range_m[0] < self.range_m[1]:
            raise InputError("--range-m takes the near and then the far limit, as in 0.1 0.6")
        if not abs(self.range_offset_m or 0) <= MAX_RANGE_OFFSET_M:
            raise InputError(f"--range-offset-m must be within {MAX_RANGE_OFFSET_M} m of 0")
        if self.range_m and self.range_m[1] <= (self.range_offset_m or 0):
            raise InputError("--range-m must reach beyond --range-offset-m, the nearest range")
        if self.threshold is not None and not 0 < self.threshold <= 1:
            raise InputError("--threshold must be above 0 and at most 1")

    def only(self, device: DeviceName) -> "EstimatorSettings":
        """Without the options of other devices."""
        own = {name: value for name, value in vars(self).items() if applies(name, device)}
        return EstimatorSettings(**own)


def applies(option: str, device: DeviceName) -> bool:
    return option in OWN_OPTIONS[device] or all(option not in own for own in OWN_OPTIONS.values())


def refuse_foreign_options(device: DeviceName, **options: object) -> None:
    """An option that is silently ignored would pass for one that had no effect."""
    for name, value in options.items():
        if value is not None and not applies(name, device):
            option = "--" + name.replace("_", "-")
            raise InputError(f"{option} does not apply to the {device.upper()}: leave it out")

"""Choices that the command line, the service and replay share. Imports nothing heavy."""

import math
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from radar_drivers.errors import InputError

DeviceName = Literal["awr1843", "bgt60tr13c"]
Alignment = Literal["rigid", "start", "none"]
OdometryMode = Literal["fused", "snn", "doppler"]
Provider = Literal["auto", "cpu", "cuda"]
Rotation = Literal[0, 90, 180, 270]

OWN_OPTIONS: dict[DeviceName, set[str]] = {
    "awr1843": {
        "data_port",
        "serial_number",
        "usb_path",
        "calibration",
        "reset_command",
        "rig",
        "odometry",
        "imu",
    },
    "bgt60tr13c": {"uuid", "rotate", "range_m", "range_offset_m", "threshold"},
}
"""All other options apply to every device."""

MAX_RANGE_OFFSET_M = 0.5
MIN_SIZE_BYTES = 10_000
MAX_SPLIT_MINUTES = 1440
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
    serial_number
        awr1843: the board's USB serial number, in place of its ports.
    usb_path
        awr1843: where the board is plugged in, as in 1-2.4, in place of its ports.
    uuid
        bgt60tr13c: which of several boards to read.
    profile
        A TI .cfg file, or Infineon's JSON settings, to use in place of the shipped profile.
    calibration
        awr1843: this board's compRangeBiasAndRxChanPhase line, in place of the profile's.
    reset_command
        awr1843: a program, with its arguments, that resets a board which has no XDS110.
    """

    port: str | None = None
    data_port: str | None = None
    serial_number: str | None = None
    usb_path: str | None = None
    uuid: str | None = None
    profile: Path | None = None
    calibration: str | None = None
    reset_command: str | None = None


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


@dataclass(frozen=True, kw_only=True)
class RecordSettings:
    """How a recording is kept.

    Parameters
    ----------
    split_size
        Begin a new file at this size.
    split_minutes
        Begin a new file after this long.
    keep
        Delete the oldest files to stay within this size, as in 20GB. By default none is deleted.
    reserve
        Pause with less than this free on the disk. By default 500MB, or 5 % of a small disk.
    """

    split_size: str = "256MB"
    split_minutes: float = 30.0
    keep: str | None = None
    reserve: str | None = None

    def __post_init__(self) -> None:
        for size in (self.split_size, self.keep, self.reserve):
            if size is not None and size_bytes(size) < MIN_SIZE_BYTES:
                raise InputError(f"{size!r} is too small a size: the least is 10kB")
        if not 0 < self.split_minutes <= MAX_SPLIT_MINUTES:
            raise InputError(f"--split-minutes must be above 0 and at most {MAX_SPLIT_MINUTES}")


def size_bytes(size: str) -> int:
    match = re.fullmatch(r"\s*([0-9]{1,9}(?:\.[0-9]+)?)\s*([kmgt])(i?)b?\s*", size, re.IGNORECASE)
    if not match:
        raise InputError(f"{size!r} is not a size: write it as 500MB or 20GB")
    power = " kmgt".index(match[2].lower())
    return round(float(match[1]) * math.pow(1024 if match[3] else 1000, power))


@dataclass(frozen=True, kw_only=True)
class ServiceSettings:
    """What all of a service's radars share.

    Parameters
    ----------
    publish
        Where to publish, if not on tcp://127.0.0.1:5556: a TCP address, or ipc://PATH.
    metrics
        Serve Prometheus metrics on this port of 127.0.0.1.
    max_latency_s
        A frame that has waited this long for its model is dropped.
    hang_s
        A process that takes this long over one frame is started again.
    """

    publish: str | None = None
    metrics: int | None = None
    max_latency_s: float = 0.5
    hang_s: float = 1.0

    def __post_init__(self) -> None:
        if self.metrics is not None and not 0 < self.metrics < 1 << 16:
            raise InputError("--metrics takes a port, from 1 to 65535")
        if not (0.01 <= self.max_latency_s <= 3600 and 0.5 <= self.hang_s <= 3600):
            raise InputError("--max-latency-s must be from 0.01 to 3600, and --hang-s from 0.5")


@dataclass(frozen=True, kw_only=True)
class RadarSettings:
    """What a radar is, and what goes with it.

    Parameters
    ----------
    device
        The kind of board.
    name
        The sensor's name in topics and messages.
    rig
        awr1843: a rig.toml that places the radar on the body. Without it the body is the radar.
    imu
        awr1843: an IMU, as a serial port, iio:device0, or tcp://127.0.0.1:PORT or ipc://PATH.
    imu_baud
        awr1843: the speed of the IMU's serial port. By default 115200.
    """

    device: DeviceName | None = None
    name: str = DEFAULT_NAME
    rig: Path | None = None
    imu: str | None = None
    imu_baud: int | None = None

    def __post_init__(self) -> None:
        if self.imu is None and self.imu_baud is not None:
            raise InputError("--imu-baud goes with --imu: give the IMU's serial port")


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

    odometry: OdometryMode | None = None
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

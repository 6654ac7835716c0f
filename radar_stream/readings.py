"""What goes into a stage, whether it comes from a board or from a file."""

import math
from collections.abc import Generator
from dataclasses import dataclass, field
from typing import Protocol

from msgspec import Struct
from msgspec.structs import astuple

from radar_drivers.awr1843 import Counters
from radar_drivers.errors import InputError
from radar_drivers.frames import Chirps, ImuSamples, PointCloud, RawFrame
from radar_drivers.imu import Limits
from radar_drivers.serial_link import Tap
from radar_stream.messages import Source, check_sensor_name
from radar_stream.rig import GRAVITY_MPS2, ImuPlacement, Rig
from radar_stream.settings import DeviceName, Rotation

MAX_FRAME_SAMPLES = 1 << 19
"""So that a frame's complex maps fit into one message."""


@dataclass(frozen=True)
class Sensor:
    """What stays the same from one of a radar's readings to the next."""

    name: str
    device: DeviceName
    source: Source
    rig: Rig = field(default_factory=Rig)
    chirps: Chirps | None = None
    """Of a radar that gives raw frames."""

    def __post_init__(self) -> None:
        check_sensor_name(self.name)
        if self.chirps and (samples := math.prod(self.chirps.shape)) > MAX_FRAME_SAMPLES:
            raise InputError(
                f"a frame has {samples} samples, and the limit is {MAX_FRAME_SAMPLES}: "
                "use a profile with fewer chirps or samples"
            )


class Frame(Struct, tag=True):
    """A point cloud, and the times that its messages carry.

    The estimator goes by the cloud's own time, so playing a capture faster changes no pose.
    """

    index: int
    cloud: PointCloud
    stamp_ns: int
    received_ns: int

    @classmethod
    def recorded(cls, index: int, cloud: PointCloud) -> "Frame":
        return cls(index, cloud, cloud.time_ns, cloud.time_ns)

    @property
    def time_ns(self) -> int:
        return self.cloud.time_ns

    def clipped(self) -> dict[str, float]:
        """The board keeps its samples to itself."""
        return {}


class AdcFrame(Struct, tag=True):
    """A raw frame, and the times that its messages carry. The detector goes by `index`."""

    index: int
    raw: RawFrame
    stamp_ns: int
    received_ns: int

    @property
    def time_ns(self) -> int:
        return self.raw.time_ns

    def clipped(self) -> dict[str, float]:
        return self.raw.clipped()


class ImuBatch(Struct, tag=True):
    """At least one sample, ahead of the frames that follow it. `stamp_ns` is that of the last."""

    samples: ImuSamples
    stamp_ns: int

    @property
    def time_ns(self) -> int:
        return int(self.samples.time_ns[-1])


def imu_limits(placement: ImuPlacement | None) -> Limits:
    """Samples stay in the sensor's units as far as the estimator, so the limits go to them."""
    si, placement = Limits(), placement or ImuPlacement()
    in_g = placement.acceleration_unit == "g"
    in_degrees = placement.angular_velocity_unit == "deg/s"
    return Limits(
        si.acceleration / GRAVITY_MPS2 if in_g else si.acceleration,
        math.degrees(si.angular_velocity) if in_degrees else si.angular_velocity,
    )


class Restart(Struct, tag=True):
    """What follows does not continue what came before."""

    epoch: int | None = None
    """That of the poses to come. By default the first that is unused."""
    has_new_clock: bool = False
    """Whether the times that follow have nothing to do with those before."""


class Mounted(Struct, tag=True):
    """How the board that was found is known to be turned."""

    rotate_deg: Rotation


AnyFrame = Frame | AdcFrame
Reading = AnyFrame | ImuBatch | Restart | Mounted


class Losses(Struct):
    """What went missing before it could become a reading."""

    lost_frames: int = 0
    dropped_points: int = 0
    restarts: int = 0
    dropped_imu_samples: int = 0
    """Of a capture. A live IMU keeps its own counts."""

    @classmethod
    def of_board(cls, counters: Counters) -> "Losses":
        return cls(counters.missed_frames, counters.non_finite_points)

    def __add__(self, other: "Losses") -> "Losses":
        return Losses(*map(sum, zip(astuple(self), astuple(other), strict=True)))


class Board(Protocol):
    """A radar that is yet to be opened, which happens in a driver process."""

    @property
    def chirps(self) -> Chirps | None: ...

    @property
    def frame_period_s(self) -> float: ...

    @property
    def profile_text(self) -> str:
        """As `--profile` reads it."""

    @property
    def identity(self) -> str | None:
        """Of the board that was opened last, by which it is found under another port name."""

    @property
    def trouble(self) -> str | None:
        """What the driver is getting over by itself."""

    @property
    def losses(self) -> Losses:
        """Since it was opened."""

    def readings(self, tap: Tap, identity: str | None) -> Generator[Reading | None, None, None]:
        """Open the board, and number its frames from 0. Closing the generator stops it.

        Yields None after each short wait with nothing to give.
        """

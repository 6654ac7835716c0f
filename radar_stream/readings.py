"""What goes into a stage, whether it comes from a board or from a file."""

from dataclasses import dataclass

from msgspec import Struct

from radar_drivers.awr1843 import Counters
from radar_drivers.frames import ImuSamples, PointCloud
from radar_stream.messages import Source, check_sensor_name
from radar_stream.rig import Rig


@dataclass(frozen=True)
class Sensor:
    """What stays the same from one of a radar's readings to the next."""

    name: str
    source: Source
    rig: Rig

    def __post_init__(self) -> None:
        check_sensor_name(self.name)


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


class ImuBatch(Struct, tag=True):
    """At least one sample, none later than the next frame. `stamp_ns` is that of the last."""

    samples: ImuSamples
    stamp_ns: int


class Restart(Struct, tag=True):
    """What follows does not continue what came before."""


Reading = Frame | ImuBatch | Restart


class Losses(Struct):
    """What went missing before it could become a reading."""

    lost_frames: int = 0
    dropped_points: int = 0

    @classmethod
    def of_board(cls, counters: Counters) -> "Losses":
        return cls(counters.missed_frames, counters.non_finite_points)

    def __add__(self, other: "Losses") -> "Losses":
        return Losses(
            self.lost_frames + other.lost_frames, self.dropped_points + other.dropped_points
        )

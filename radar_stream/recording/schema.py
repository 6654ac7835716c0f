"""What a recording's files hold. Users keep them for years, so nothing here may change meaning.

These types are apart from the service's own for that reason: those are free to change.
"""

import math
import zlib
from typing import Annotated, Literal

import msgspec
import numpy as np
from msgspec import Meta, Struct
from numpy.typing import NDArray

from radar_drivers.bgt60tr13c.slices import in_wire_order, pack, packed_bytes, unpack
from radar_drivers.frames import POINT_FIELDS, Chirps, ImuSamples, PointCloud, RawFrame
from radar_stream import readings
from radar_stream.messages import Count, check_shape
from radar_stream.readings import AdcFrame, Frame, ImuBatch, Reading
from radar_stream.rig import Rig
from radar_stream.settings import DeviceName, Rotation

FORMAT_VERSION = 1
PROFILE = "radar-stream"
"""The MCAP header's profile, and the name of the metadata record that follows it."""

MAX_POINTS = 10_000
MAX_IMU_SAMPLES = 100_000

_Time = Annotated[int, Meta(ge=-(2**62), le=2**62)]
_Index = Annotated[int, Meta(ge=0, le=2**53)]
_Positive = Annotated[float, Meta(gt=0, le=1e4)]


class Estimator(Struct, frozen=True, kw_only=True):
    """The settings in effect, with no choice left to a default that may change."""

    odometry: Literal["fused", "snn", "doppler"] | None = None
    range_m: tuple[float, float] | None = None
    range_offset_m: float | None = None
    threshold: float | None = None
    model: str | None = None
    """Absent for the shipped one."""
    model_sha256: str | None = None
    """A gesture model holds that of its denoiser."""
    provider: str | None = None


class Setup(Struct, frozen=True, kw_only=True):
    """Opens each file, so that any of them can be replayed alone."""

    program_version: str
    run: str
    sensor: str
    device: DeviceName
    profile: str
    rig: Rig
    chirps: Chirps | None
    estimator: Estimator
    rotate_deg: Rotation | None = None
    epoch: Count = 0
    """Like `rotate_deg`, as it was when the file began."""

    def __post_init__(self) -> None:
        if (self.chirps is None) != (self.device == "awr1843"):
            raise ValueError("chirps go with raw frames, and only with them")
        if chirps := self.chirps:
            scales = chirps.frame_period_s, chirps.chirp_period_s, chirps.range_step_m
            positive = all(1e-9 < value < 1e4 for value in (*scales, chirps.wavelength_m))
            if not positive or min(chirps.shape) < 1 or not set(chirps.antennas) <= {1, 2, 3}:
                raise ValueError("no radar has such chirps")


class Raw(Struct):
    """One read of the board's data port."""

    received_ns: _Time
    data: bytes


class Input(Struct, kw_only=True, tag_field="kind", tag=str.lower):
    """Something that the model worker took in. Times are on the monotonic clock."""

    step: _Index
    """Counts a radar's inputs from 0 in each run, so a gap shows what went unrecorded."""
    to_unix_ns: _Time
    """What was added to the times of the results."""
    used: bool = True
    """False if the worker skipped it."""


class _Frame(Input, kw_only=True):
    frame: _Index
    time_ns: _Time
    received_ns: _Time


class Cloud(_Frame, kw_only=True):
    points: NDArray[np.float32]
    doppler_step_mps: _Positive | None
    max_doppler_mps: _Positive | None

    def __post_init__(self) -> None:
        check_shape(self.points, (None, len(POINT_FIELDS)))
        if self.points.dtype != np.float32 or len(self.points) > MAX_POINTS:
            raise ValueError(f"a frame holds at most {MAX_POINTS} points, as float32")
        if not np.isfinite(self.points[:, :-1]).all():
            raise ValueError("a point is not finite")


class Adc(_Frame, kw_only=True):
    packed: bytes
    """As the board sends them. Compression finds them among the raw bytes, and stores them once."""


class Imu(Input, kw_only=True):
    time_ns: NDArray[np.int64]
    acceleration: NDArray[np.float64]
    angular_velocity: NDArray[np.float64]

    def __post_init__(self) -> None:
        check_shape(self.time_ns, (None,))
        if self.time_ns.dtype != np.int64 or not 0 < len(self.time_ns) <= MAX_IMU_SAMPLES:
            raise ValueError(f"a batch holds 1 to {MAX_IMU_SAMPLES} times, as int64")
        for vectors in (self.acceleration, self.angular_velocity):
            check_shape(vectors, (len(self.time_ns), 3))
            if vectors.dtype != np.float64 or not np.isfinite(vectors).all():
                raise ValueError("an IMU sample is not a finite float64")


class Restart(Input, kw_only=True):
    pass


class Mounted(Input, kw_only=True):
    rotate_deg: Rotation


AnyInput = Cloud | Adc | Imu | Restart | Mounted

RAW_TOPIC = "raw"
CHANNELS = dict(enumerate(("raw", "frame", "imu", "event", "pose", "gesture", "status"), start=1))
"""Fixed, so that damage to the chunk that declares them costs no other."""
INPUT_TOPICS: dict[type[Input], str] = {
    Cloud: "frame",
    Adc: "frame",
    Imu: "imu",
    Restart: "event",
    Mounted: "event",
}


def checksum(format_version: str, setup: str) -> str:
    """MCAP has none for metadata, and one wrong digit would move the radar on its rig."""
    return f"{zlib.crc32((format_version + setup).encode()):08x}"


def stored(reading: Reading, step: int, to_unix_ns: int, *, used: bool) -> AnyInput:
    common = msgspec.structs.asdict(Input(step=step, to_unix_ns=to_unix_ns, used=used))
    if isinstance(reading, readings.AnyFrame):
        common |= {"frame": reading.index, "received_ns": reading.received_ns}
    match reading:
        case Frame(cloud=cloud):
            return Cloud(
                **common,
                time_ns=cloud.time_ns,
                points=cloud.points,
                doppler_step_mps=cloud.doppler_step_mps,
                max_doppler_mps=cloud.max_doppler_mps,
            )
        case AdcFrame(raw=raw):
            return Adc(**common, time_ns=raw.time_ns, packed=pack(in_wire_order(raw.samples)))
        case ImuBatch(samples=samples):
            return Imu(
                **common,
                time_ns=samples.time_ns,
                acceleration=samples.acceleration_mps2,
                angular_velocity=samples.angular_velocity_radps,
            )
        case readings.Restart():
            return Restart(**common)
        case readings.Mounted(rotate_deg):
            return Mounted(**common, rotate_deg=rotate_deg)


def restored(entry: AnyInput, chirps: Chirps | None) -> Reading:
    """With the stamps that its results were published with. Raises `ValueError`."""
    shift_ns = entry.to_unix_ns
    match entry:
        case Cloud() if chirps is None:
            limits = entry.doppler_step_mps, entry.max_doppler_mps
            cloud = PointCloud(entry.time_ns, entry.points, *limits)
            return Frame(entry.frame, cloud, entry.time_ns + shift_ns, entry.received_ns + shift_ns)
        case Adc() if chirps and len(entry.packed) == packed_bytes(math.prod(chirps.shape)):
            raw = RawFrame(entry.time_ns, unpack(entry.packed, chirps.shape), chirps)
            return AdcFrame(entry.frame, raw, raw.time_ns + shift_ns, entry.received_ns + shift_ns)
        case Imu():
            samples = ImuSamples(entry.time_ns, entry.acceleration, entry.angular_velocity)
            return ImuBatch(samples, int(entry.time_ns[-1]) + shift_ns)
        case Restart():
            return readings.Restart()
        case Mounted():
            return readings.Mounted(entry.rotate_deg)
    raise ValueError("a frame does not fit the radar's profile")

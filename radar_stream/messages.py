"""The wire: a topic `KIND/SENSOR/` and a MessagePack map, described in docs/wire.md."""

import re
import secrets
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Annotated, Any, ClassVar, Literal, TypeVar, get_args

import msgspec
import numpy as np
from msgspec import Meta, Struct
from numpy.typing import NDArray

from radar_drivers.errors import InputError
from radar_drivers.frames import POINT_FIELDS
from radar_drivers.imu import ImuHealth

VERSION = 1
MAX_MESSAGE_BYTES = 4 << 20
MAX_NAME_LENGTH = 64

Source = Literal["live", "replay", "simulated"]
State = Literal["starting", "streaming", "silent", "disconnected", "failed", "stopped"]
Count = Annotated[int, Meta(ge=0)]
Share = Annotated[float, Meta(ge=0, le=1)]
Vector = Annotated[list[float], Meta(min_length=3, max_length=3)]
Quaternion = Annotated[list[float], Meta(min_length=4, max_length=4)]
_CovarianceRow = Annotated[list[float], Meta(min_length=6, max_length=6)]
Covariance = Annotated[list[_CovarianceRow], Meta(min_length=6, max_length=6)]


class WireError(ValueError):
    """Bytes that are not a message of this version of the wire."""


class Message(Struct, kw_only=True, tag_field="kind", tag=str.lower):
    """What every message has. Its times are on its source's clock until it is published."""

    kind: ClassVar[str]

    v: Annotated[int, Meta(ge=VERSION, le=VERSION)] = VERSION
    sensor: str
    source: Source
    run: str = ""
    seq: Count = 0
    stamp_ns: int


class FrameMessage(Message, kw_only=True):
    """What every message made from a radar frame has."""

    frame: Count
    received_ns: int


class Pose(FrameMessage, kw_only=True):
    """Where the body is, and how it moves in its own axes."""

    kind = "pose"

    position_m: Vector
    orientation_xyzw: Quaternion
    velocity_mps: Vector
    angular_velocity_radps: Vector
    pose_covariance: Covariance
    twist_covariance: Covariance
    quality: str
    epoch: Count
    used_imu: bool = False


class Points(FrameMessage, kw_only=True):
    """A frame's point cloud: a row of `POINT_FIELDS` per point, in the radar's axes."""

    kind = "points"

    points: NDArray[np.float32]
    static: NDArray[np.float32]
    """For each point, the probability that it is part of the static world."""

    def __post_init__(self) -> None:
        check_shape(self.points, (None, len(POINT_FIELDS)))
        check_shape(self.static, (len(self.points),))


class Projection(FrameMessage, kw_only=True):
    """A frame as a picture: nearness, Doppler and strength by elevation and azimuth."""

    kind = "projection"

    image: NDArray[np.float32]

    def __post_init__(self) -> None:
        check_shape(self.image, (3, None, None))


class Imu(Message, kw_only=True):
    """A batch of IMU samples. The last was measured at `stamp_ns`, and each `age_s` before it."""

    kind = "imu"

    age_s: NDArray[np.float64]
    acceleration_mps2: NDArray[np.float64]
    angular_velocity_radps: NDArray[np.float64]

    def __post_init__(self) -> None:
        check_shape(self.age_s, (None,))
        check_shape(self.acceleration_mps2, (len(self.age_s), 3))
        check_shape(self.angular_velocity_radps, (len(self.age_s), 3))


class Gesture(FrameMessage, kw_only=True):
    """One gesture, as the person facing the radar sees it. `frame` is where it was recognised."""

    kind = "gesture"

    gesture: str
    confidence: Share
    start_frame: Count


class Adc(FrameMessage, kw_only=True):
    """A raw frame: 12-bit codes by antenna, chirp and sample."""

    kind = "adc"

    antennas: tuple[int, ...]
    samples: NDArray[np.uint16]

    def __post_init__(self) -> None:
        check_shape(self.samples, (len(self.antennas), None, None))


class _Map(FrameMessage, kw_only=True):
    range_m: NDArray[np.floating[Any]]
    doppler_mps: NDArray[np.floating[Any]]

    def _axes(self) -> tuple[int, int]:
        check_shape(self.range_m, (None,))
        check_shape(self.doppler_mps, (None,))
        return len(self.range_m), len(self.doppler_mps)


class RangeDopplerMaps(_Map, kw_only=True, tag="range_doppler"):
    """What moves in a frame: complex amplitudes in ADC codes, by antenna, range and Doppler."""

    kind = "range_doppler"

    antennas: tuple[int, ...]
    maps: NDArray[np.complex64]

    def __post_init__(self) -> None:
        check_shape(self.maps, (len(self.antennas), *self._axes()))


class Denoised(_Map, kw_only=True):
    """The U-Net's map, in decibels above the noise, by range and Doppler."""

    kind = "denoised"

    level_db: NDArray[np.float32]

    def __post_init__(self) -> None:
        check_shape(self.level_db, self._axes())


class Recording(Struct, kw_only=True):
    """What the recorder has made of one radar in this run."""

    state: Literal["recording", "paused"] = "recording"
    problem: str | None = None
    file: str | None = None
    recorded_inputs: Count = 0
    unrecorded_inputs: Count = 0
    """Frames and IMU batches."""
    unrecorded_bytes: Count = 0
    """Of the board's raw bytes."""


class Status(Message, kw_only=True):
    """One radar's health. Counts cover the run; rates and latencies, the last second."""

    kind = "status"

    device: str
    state: State
    problem: str | None = None
    board: str | None = None
    provider: str | None
    model_sha256: str | None = None
    odometry: str | None
    rotate_deg: int | None
    range_m: tuple[float, float] | None
    threshold: float | None
    gestures_off: str | None
    frames: Count
    poses: Count
    gestures: Count
    dropped_frames: Count
    lost_frames: Count
    dropped_points: Count
    restarts: Count
    driver_restarts: Count = 0
    worker_restarts: Count = 0
    rejected_messages: Count = 0
    recording: Recording | None = None
    imu: ImuHealth | None = None
    clipping: dict[str, Share]
    frame_rate_hz: float
    pose_rate_hz: float
    latency_median_s: float | None
    latency_max_s: float | None


StageMessage = Pose | Points | Projection | Imu | Gesture | Adc | RangeDopplerMaps | Denoised
KINDS: dict[str, type[Message]] = {cls.kind: cls for cls in get_args(StageMessage | Status)}

M = TypeVar("M", bound=Message)
Observer = Callable[[Message], None]


class Sequencer:
    """Marks messages as one run's, and numbers them within each topic."""

    def __init__(self) -> None:
        self.run = secrets.token_hex(8)
        self._counts = Counter[tuple[str, str]]()

    def number(self, message: M) -> M:
        key = (message.kind, message.sensor)
        self._counts[key] += 1
        return msgspec.structs.replace(message, run=self.run, seq=self._counts[key] - 1)


def check_sensor_name(name: str) -> str:
    """Return the name if it can stand in a topic."""
    if not 0 < len(name) <= MAX_NAME_LENGTH or "/" in name or not name.isprintable():
        raise InputError(
            f"{name!r} cannot name a sensor: "
            f"use 1 to {MAX_NAME_LENGTH} printable characters and no slash"
        )
    return name


def plain_name(sensor: str) -> str:
    """As it may stand in the name of a file or a folder."""
    return re.sub(r"[^A-Za-z0-9_-]", "_", sensor)


def topic(kind: str, sensor: str | None = None) -> bytes:
    """A sensor's topic or, with no sensor, the prefix that matches every sensor's."""
    return (f"{kind}/" if sensor is None else f"{kind}/{sensor}/").encode()


def encode(message: Message) -> tuple[bytes, bytes]:
    return topic(message.kind, message.sensor), _ENCODER.encode(message)


def decode(parts: Sequence[bytes]) -> Message:
    """Validate the ZeroMQ frames of one message. Raises only `WireError`."""
    if len(parts) != 2:
        raise WireError(f"a message has 2 parts, not {len(parts)}")
    kind = parts[0].partition(b"/")[0].decode(errors="replace")
    if kind not in _DECODERS:
        raise WireError(f"unknown kind of message {kind[:MAX_NAME_LENGTH]!r}")
    try:
        message = _DECODERS[kind].decode(parts[1])
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise WireError(f"bad {kind} message: {error}") from error
    if parts[0] != topic(kind, message.sensor):
        raise WireError(f"a {kind} message's topic does not match its sensor")
    return message


def to_json(message: Message) -> bytes:
    """The wire's fields on one line, with arrays as nested lists and NaN as null."""
    return msgspec.json.encode(message, enc_hook=_nested_lists)


def _nested_lists(array: NDArray[Any]) -> object:
    """JSON has no complex numbers, so each becomes a pair."""
    return (np.stack([array.real, array.imag], -1) if np.iscomplexobj(array) else array).tolist()


class _PackedArray(Struct):
    dtype: Literal["<f4", "<f8", "<i8", "<u2", "<c8"]
    shape: list[Count]
    data: bytes


def pack_array(array: NDArray[Any]) -> dict[str, object]:
    return {"dtype": array.dtype.str, "shape": array.shape, "data": array.tobytes()}


def unpack_array(_annotation: object, fields: object) -> NDArray[Any]:
    packed = msgspec.convert(fields, _PackedArray)
    if not packed.data and any(packed.shape[:1]):  # Rows that cost no bytes could be countless.
        raise ValueError("an array has rows, but no values")
    return np.frombuffer(packed.data, packed.dtype).reshape(packed.shape)


def check_shape(array: NDArray[Any], shape: tuple[int | None, ...]) -> None:
    sizes = zip(array.shape, shape, strict=False)
    if array.ndim != len(shape) or any(wanted not in (None, size) for size, wanted in sizes):
        raise ValueError(f"an array has the shape {array.shape} in place of {shape}")


_ENCODER = msgspec.msgpack.Encoder(enc_hook=pack_array)
_DECODERS = {
    kind: msgspec.msgpack.Decoder(cls, dec_hook=unpack_array) for kind, cls in KINDS.items()
}

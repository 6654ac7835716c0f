"""The standard messages, and one of TI's. No release of ROS has changed them, so a bag's own
definitions are not needed, and old ROS 2 bags have none."""

import re
from functools import cache, lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np
import zstandard
from numpy.typing import NDArray

from radar_drivers.errors import InputError
from radar_drivers.frames import POINT_FIELDS
from radar_stream.captures.clouds import MAX_POINTS_PER_FRAME
from radar_stream.captures.ros.storage import Entry, RefusalError, Topic, unpack

if TYPE_CHECKING:
    from rosbags.typesys.store import Typestore

CLOUD, IMU = "sensor_msgs/msg/PointCloud2", "sensor_msgs/msg/Imu"
TRANSFORMS, TEXT = "tf2_msgs/msg/TFMessage", "std_msgs/msg/String"
SCAN = "ti_mmwave_rospkg/msg/RadarScan"
"""One point. Some of TI's drivers put the Doppler only here, and not into their clouds."""
MAX_MESSAGE_BYTES = 4 << 20

_SCAN_TYPES = re.compile(r"ti_mmwave\w*/msg/RadarScan")
_DEFINITIONS = {
    TRANSFORMS: "geometry_msgs/TransformStamped[] transforms",
    SCAN: """std_msgs/Header header
        uint16 point_id
        float32 x
        float32 y
        float32 z
        float32 range
        float32 velocity
        uint16 doppler_bin
        float32 bearing
        float32 intensity""",
}

# Best first, in lower case and without underscores. A speed that is compensated for the radar's
# own motion is of no use, and is not among them.
_DOPPLER_NAMES = (
    "doppler", "dopplermps", "vdopplermps", "vdoppler", "dopplervelocity", "dopplerspeed",
    "vr", "vradial", "radialspeed", "radialvelocity", "radialvel", "velocityradial", "speedradial",
    "relativeradialvelocity", "rangerate", "velocity", "vel", "speed", "v",
)  # fmt: skip
_STRENGTH_NAMES = ("snrdb", "snr", "intensity", "power", "amplitude", "rcs", "rcsdbsm")
_COLUMN_NAMES = (("x",), ("y",), ("z",), _DOPPLER_NAMES, _STRENGTH_NAMES)
_DATATYPES = dict(enumerate(("i1", "u1", "i2", "u2", "i4", "u4", "f4", "f8", "i8", "u8"), start=1))

_Field = tuple[str, int, int]
"""A name, an offset and a datatype."""


class MessageError(ValueError):
    """Its text follows the topic's name in the error."""


@cache
def typestore(*, ros1: bool = False) -> "Typestore":
    try:
        from rosbags.typesys import Stores, get_types_from_msg, get_typestore
    except ImportError as error:
        raise InputError("ROS bags need the extra `ros`: pip install '.[ros]'") from error
    store = get_typestore(Stores.ROS1_NOETIC if ros1 else Stores.ROS2_HUMBLE)
    for name in _DEFINITIONS.keys() - store.fielddefs.keys():
        store.register(get_types_from_msg(_DEFINITIONS[name], name))
    return store


def type_of(topic: Topic) -> str:
    """Each port of TI's driver has a package name of its own."""
    return SCAN if _SCAN_TYPES.fullmatch(topic.type) else topic.type


def decode(entry: Entry) -> Any:
    data = entry.data
    try:
        if not entry.topic.is_ros1 and data.startswith(zstandard.FRAME_HEADER):
            data = unpack("zstd", data, MAX_MESSAGE_BYTES)
    except (RefusalError, zstandard.ZstdError) as error:
        raise MessageError(
            f"has a message that is damaged, or unpacks to over {MAX_MESSAGE_BYTES >> 20} MiB"
        ) from error
    if len(data) > MAX_MESSAGE_BYTES:
        raise MessageError(f"has a message of over {MAX_MESSAGE_BYTES >> 20} MiB")
    store = typestore(ros1=entry.topic.is_ros1)
    from rosbags.serde import SerdeError

    try:
        read = store.deserialize_ros1 if entry.topic.is_ros1 else store.deserialize_cdr
        return read(data, type_of(entry.topic))
    except SerdeError as error:
        raise MessageError(f"has a message that is no {entry.topic.type}: it is damaged") from error


def stamp_ns(message: Any) -> int:
    return int(message.header.stamp.sec * 10**9 + message.header.stamp.nanosec)


def imu_row(message: Any) -> tuple[float, ...]:
    force, turn = message.linear_acceleration, message.angular_velocity
    return force.x, force.y, force.z, turn.x, turn.y, turn.z


def unmeasured(imu: Any) -> str | None:
    """A covariance of -1 says so, though some drivers put that beside sound values."""
    for name in ("angular_velocity", "linear_acceleration"):
        vector, covariance = getattr(imu, name), getattr(imu, f"{name}_covariance")
        if covariance[0] == -1 and not any((vector.x, vector.y, vector.z)):
            return name
    return None


def scan_row(message: Any) -> tuple[float, ...]:
    return message.x, message.y, message.z, message.velocity, message.intensity


def cloud_rows(cloud: Any) -> NDArray[np.float64]:
    """A row of `POINT_FIELDS` for each point, from fields in any order, type and byte order."""
    count = cloud.width * cloud.height
    if count > MAX_POINTS_PER_FRAME:
        raise MessageError(f"claims {count} points in a frame, over {MAX_POINTS_PER_FRAME}")
    rows = np.full((count, len(POINT_FIELDS)), [np.nan, np.nan, 0, np.nan, np.nan])
    if not count:
        return rows
    # Many drivers leave `row_step` at 0 or at a count of points.
    row_bytes = cloud.width * cloud.point_step
    strides = max(cloud.row_step, row_bytes), cloud.point_step
    if (cloud.height - 1) * strides[0] + row_bytes > len(cloud.data):
        raise MessageError(f"claims {count} points in {len(cloud.data)} bytes: it is damaged")
    for column, (name, offset, datatype) in point_columns(cloud).items():
        dtype = np.dtype("<>"[bool(cloud.is_bigendian)] + _DATATYPES.get(datatype, "V1"))
        if dtype.kind == "V" or offset + dtype.itemsize > cloud.point_step:
            raise MessageError(f"has a field {name[:40]!r} that does not fit its points")
        values = np.ndarray((cloud.height, cloud.width), dtype, cloud.data, offset, strides)
        with np.errstate(invalid="ignore"):  # A signalling NaN, which is dropped like any other.
            rows[:, column] = values.ravel()
    return rows


def point_columns(cloud: Any) -> dict[int, _Field]:
    """The field for each of `POINT_FIELDS` that the cloud has. z and the SNR may be absent."""
    return _match(tuple((field.name, field.offset, field.datatype) for field in cloud.fields))


@lru_cache(maxsize=1)
def _match(fields: tuple[_Field, ...]) -> dict[int, _Field]:
    by_name = {re.sub(r"[\W_]", "", field[0].lower()): field for field in fields}
    if "u" in by_name:  # Then `v` is a pixel's row.
        by_name.pop("v", None)
    columns = {
        column: next(by_name[name] for name in names if name in by_name)
        for column, names in enumerate(_COLUMN_NAMES)
        if by_name.keys() & names
    }
    if not columns.keys() >= {0, 1, 3}:
        lacking = "Doppler" if 3 not in columns else "x and y"
        raise MessageError(f"has no {lacking} among {' '.join(f[0] for f in fields)[:100]!r}")
    return columns

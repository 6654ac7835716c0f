"""Our readings and poses as ROS 2 messages, in the frames of REP 105."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from radar_drivers.frames import ImuSamples
from radar_stream import rotations
from radar_stream.captures.ros.decoding import CLOUD, IMU, TEXT, TRANSFORMS, typestore
from radar_stream.messages import Points, Pose
from radar_stream.rig import ImuPlacement, Placement, Rig

ODOMETRY = "nav_msgs/msg/Odometry"
WORLD_FRAME, BODY_FRAME, RADAR_FRAME, IMU_FRAME = "odom", "base_link", "radar", "imu_link"

_FIELDS = ("x", "y", "z", "velocity", "intensity", "static")
"""As TI's driver names them, and then the probability that a point stands still."""
_FLOAT32 = 7
_UNKNOWN = np.zeros(9)
_NOT_MEASURED = np.array([-1.0, *np.zeros(8)])


def odometry(pose: Pose, stamp_ns: int) -> Any:
    """Our twist is in the body's axes and our covariances are in ROS's order already."""
    position = _new("geometry_msgs/msg/Point", *pose.position_m)
    place = _new("geometry_msgs/msg/Pose", position, _quaternion(pose.orientation_xyzw))
    speeds = _vector(pose.velocity_mps), _vector(pose.angular_velocity_radps)
    twist = _new("geometry_msgs/msg/Twist", *speeds)
    return _new(
        ODOMETRY,
        _header(stamp_ns, WORLD_FRAME),
        BODY_FRAME,
        _new("geometry_msgs/msg/PoseWithCovariance", place, np.ravel(pose.pose_covariance)),
        _new("geometry_msgs/msg/TwistWithCovariance", twist, np.ravel(pose.twist_covariance)),
    )


def body_transform(pose: Pose, stamp_ns: int) -> Any:
    link = _link(stamp_ns, WORLD_FRAME, BODY_FRAME, pose.position_m, pose.orientation_xyzw)
    return _new(TRANSFORMS, [link])


def mountings(rig: Rig, stamp_ns: int) -> Any:
    places = {RADAR_FRAME: rig, IMU_FRAME: rig.imu or Placement()}
    links = [
        _link(stamp_ns, BODY_FRAME, frame, place.translation_m, _xyzw(place))
        for frame, place in places.items()
    ]
    return _new(TRANSFORMS, links)


def cloud(points: Points, stamp_ns: int) -> Any:
    table = np.column_stack([points.points, points.static]).astype("<f4")
    field = "sensor_msgs/msg/PointField"
    return _new(
        CLOUD,
        header=_header(stamp_ns, RADAR_FRAME),
        height=1,
        width=len(table),
        fields=[_new(field, name, 4 * index, _FLOAT32, 1) for index, name in enumerate(_FIELDS)],
        is_bigendian=False,
        point_step=4 * len(_FIELDS),
        row_step=table.nbytes,
        data=np.frombuffer(table.tobytes(), np.uint8),
        is_dense=bool(np.isfinite(table).all()),
    )


def imu_samples(
    samples: ImuSamples, placement: ImuPlacement | None, stamps_ns: Sequence[int]
) -> Iterator[Any]:
    """In SI units, as ROS has them, and still in the sensor's own axes."""
    given = placement or ImuPlacement()
    si = ImuPlacement(
        acceleration_unit=given.acceleration_unit, angular_velocity_unit=given.angular_velocity_unit
    ).to_body(samples)
    rows = si.acceleration_mps2.tolist(), si.angular_velocity_radps.tolist()
    for stamp_ns, force, turn in zip(stamps_ns, *rows, strict=True):
        yield _new(
            IMU,
            header=_header(stamp_ns, IMU_FRAME),
            orientation=_quaternion((0.0, 0.0, 0.0, 1.0)),
            orientation_covariance=_NOT_MEASURED,
            angular_velocity=_vector(turn),
            angular_velocity_covariance=_UNKNOWN,
            linear_acceleration=_vector(force),
            linear_acceleration_covariance=_UNKNOWN,
        )


def text(content: str) -> Any:
    return _new(TEXT, content)


def _new(kind: str, *values: Any, **fields: Any) -> Any:
    return typestore().types[kind](*values, **fields)


def _header(stamp_ns: int, frame: str) -> Any:
    stamp = _new("builtin_interfaces/msg/Time", *divmod(stamp_ns, 10**9))
    return _new("std_msgs/msg/Header", stamp, frame)


def _vector(xyz: Sequence[float]) -> Any:
    return _new("geometry_msgs/msg/Vector3", *xyz)


def _quaternion(xyzw: Sequence[float]) -> Any:
    return _new("geometry_msgs/msg/Quaternion", *xyzw)


def _xyzw(place: Placement) -> Sequence[float]:
    return tuple(rotations.to_quaternion(place.rotation()).tolist())


def _link(
    stamp_ns: int, parent: str, child: str, xyz: Sequence[float], xyzw: Sequence[float]
) -> Any:
    transform = _new("geometry_msgs/msg/Transform", _vector(xyz), _quaternion(xyzw))
    return _new("geometry_msgs/msg/TransformStamped", _header(stamp_ns, parent), child, transform)

#!/usr/bin/env python3
"""Relays between radar-stream and ROS 2: poses out as Odometry and TF, and an Imu topic in.

    radar-stream run --device awr1843 --imu tcp://127.0.0.1:5557
    python3 ros2_relay.py --ros-args -r imu:=/imu/data_raw

It needs ROS 2, pyzmq and msgpack, and nothing of radar-stream. See docs/ros.md.
"""

import math
import threading
import time
from itertools import chain
from pathlib import Path

import msgpack
import rclpy
import zmq
from geometry_msgs.msg import TransformStamped
from nav_msgs.msg import Odometry
from rclpy.executors import ExternalShutdownException
from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import Imu
from tf2_msgs.msg import TFMessage

PARAMETERS = {
    "endpoint": "tcp://127.0.0.1:5556",
    "imu_endpoint": "tcp://127.0.0.1:5557",  # Empty for none.
    "sensor": "",  # By default the first that is heard.
    "odom_frame": "odom",
    "base_frame": "base_link",
    "publish_tf": True,
}
WIRE_VERSION = 1
MAX_STAMP_ERROR_NS = 10**9
LOCAL_PREFIXES = ("tcp://127.", "tcp://[::1]:", "ipc://")


class Relay(Node):
    """Each socket belongs to one thread: the poses' to its own, the IMU's to the executor's."""

    def __init__(self, context):
        super().__init__("radar_stream_relay")
        self._settings = {
            name: self.declare_parameter(name, default).value
            for name, default in PARAMETERS.items()
        }
        self._sensor = self._settings["sensor"]
        self._odometry = self.create_publisher(Odometry, "odom", 100)
        self._tf = self.create_publisher(TFMessage, "/tf", 100)
        self._poses = context.socket(zmq.SUB)
        self._poses.subscribe(f"pose/{self._sensor}/" if self._sensor else "pose/")
        self._poses.connect(self._settings["endpoint"])
        if endpoint := self._settings["imu_endpoint"]:
            self._samples = bind_locally(context, endpoint)
            # Best effort hears both kinds of publisher.
            qos = QoSProfile(depth=200, reliability=ReliabilityPolicy.BEST_EFFORT)
            self.create_subscription(Imu, "imu", self._send_sample, qos)

    def relay_poses(self, stop):
        while not stop.is_set():
            if self._poses.poll(100):
                try:
                    self._publish(msgpack.unpackb(self._poses.recv_multipart()[-1]))
                except (ValueError, TypeError, KeyError, OverflowError) as error:
                    self.get_logger().warning(f"Bad pose: {error!r}", throttle_duration_sec=5.0)
                except RuntimeError:  # rclpy's errors. Ctrl-C shuts it down under this thread.
                    if rclpy.ok():
                        raise
                    return

    def _publish(self, pose):
        if pose["v"] != WIRE_VERSION:
            raise ValueError("it is from another version of the wire")
        odometry = to_odometry(pose, self._settings["odom_frame"], self._settings["base_frame"])
        self._sensor = self._sensor or pose["sensor"]
        if pose["sensor"] != self._sensor:
            self.get_logger().warning(f"Relaying only {self._sensor!r}: set `sensor`", once=True)
            return
        self._odometry.publish(odometry)
        if self._settings["publish_tf"]:
            self._tf.publish(TFMessage(transforms=[to_transform(odometry)]))

    def _send_sample(self, imu):
        force, turn = imu.linear_acceleration, imu.angular_velocity
        sample = {
            "acceleration_mps2": [force.x, force.y, force.z],
            "angular_velocity_radps": [turn.x, turn.y, turn.z],
        }
        stamp_ns = imu.header.stamp.sec * 10**9 + imu.header.stamp.nanosec
        # The service would drop a stamp of zero, or one on a simulated or the sensor's own clock.
        if abs(stamp_ns - time.time_ns()) < MAX_STAMP_ERROR_NS:
            sample["stamp_ns"] = stamp_ns
        self._samples.send_multipart([b"imu/ros/", msgpack.packb(sample)])


def bind_locally(context, endpoint):
    if not endpoint.startswith(LOCAL_PREFIXES):
        raise SystemExit(f"imu_endpoint is {endpoint!r}: give tcp://127.0.0.1:PORT or ipc://PATH")
    path = Path(endpoint.removeprefix("ipc://"))
    if path.exists() and not path.is_socket():  # ZeroMQ would delete it.
        raise SystemExit(f"imu_endpoint names {path}, which is not a socket: choose another")
    socket = context.socket(zmq.PUB)
    socket.ipv6 = "[" in endpoint
    socket.bind(endpoint)
    return socket


def to_odometry(pose, odom_frame, base_frame):
    """The wire's twist is in the body's axes and its covariances are in ROS's order already."""
    odometry = Odometry(child_frame_id=base_frame)
    odometry.header.frame_id = odom_frame
    if not 0 <= pose["stamp_ns"] < 2**31 * 10**9:
        raise ValueError("its time is beyond those of ROS")
    odometry.header.stamp.sec, odometry.header.stamp.nanosec = divmod(int(pose["stamp_ns"]), 10**9)
    place, twist = odometry.pose.pose, odometry.twist.twist
    fill(place.position, "xyz", pose["position_m"])
    fill(place.orientation, "xyzw", pose["orientation_xyzw"])
    fill(twist.linear, "xyz", pose["velocity_mps"])
    fill(twist.angular, "xyz", pose["angular_velocity_radps"])
    odometry.pose.covariance = numbers([*chain(*pose["pose_covariance"])], 36)
    odometry.twist.covariance = numbers([*chain(*pose["twist_covariance"])], 36)
    return odometry


def to_transform(odometry):
    link = TransformStamped(header=odometry.header, child_frame_id=odometry.child_frame_id)
    position = odometry.pose.pose.position
    fill(link.transform.translation, "xyz", (position.x, position.y, position.z))
    link.transform.rotation = odometry.pose.pose.orientation
    return link


def fill(target, names, values):
    for name, value in zip(names, numbers(values, len(names)), strict=True):
        setattr(target, name, value)


def numbers(values, count):
    """ROS takes only floats, and tf2 only finite ones."""
    if len(values) != count or not all(map(math.isfinite, values)):
        raise ValueError(f"a field does not hold {count} finite numbers")
    return [float(value) for value in values]


def spin(relay):
    stop = threading.Event()
    poses = threading.Thread(target=relay.relay_poses, args=(stop,))
    poses.start()
    try:
        rclpy.spin(relay)
    except (KeyboardInterrupt, ExternalShutdownException):
        pass
    finally:
        stop.set()
        poses.join()
        relay.destroy_node()


def main():
    rclpy.init()
    context = zmq.Context()
    try:
        spin(Relay(context))
    except zmq.ZMQError as error:
        raise SystemExit(f"Check endpoint and imu_endpoint: {error}") from error
    finally:
        context.destroy(linger=0)
        rclpy.try_shutdown()


if __name__ == "__main__":
    main()

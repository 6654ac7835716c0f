from typing import NamedTuple

import numpy as np
import pytest
from rosbags import rosbag1, rosbag2

from radar_stream.captures.ros.decoding import typestore

DATATYPES = ("i1", "u1", "i2", "u2", "i4", "u4", "f4", "f8")
TI_LAYOUT = np.dtype(
    {
        "names": ["x", "y", "z", "intensity", "velocity"],
        "formats": ["<f4"] * 5,
        "offsets": [0, 4, 8, 16, 20],
        "itemsize": 32,
    }
)


class Logged(NamedTuple):
    topic: str
    logged_ns: int
    message: object


def new(kind, *values, **fields):
    return typestore().types[kind.replace("/", "/msg/")](*values, **fields)


def header(stamp_ns, frame):
    return new("std_msgs/Header", new("builtin_interfaces/Time", *divmod(stamp_ns, 10**9)), frame)


class Bags:
    """Builds messages by hand, and has rosbags write them."""

    start_ns = 1_700_000_000 * 10**9

    @staticmethod
    def points(index):
        """A frame's x, y, z, Doppler and SNR."""
        return np.random.default_rng(index).uniform(1, 9, (20, 5)).astype(np.float32)

    def cloud(self, stamp_ns, table, frame="radar", **changes):
        if not table.dtype.names:
            table = np.array([tuple(row) for row in table[:, [0, 1, 2, 4, 3]]], TI_LAYOUT)
        fields = [
            new("sensor_msgs/PointField", name, offset, DATATYPES.index(kind.str[1:]) + 1, 1)
            for name, (kind, offset) in table.dtype.fields.items()
        ]
        parts = {
            "height": 1,
            "width": len(table),
            "fields": fields,
            "is_bigendian": any(kind.str[0] == ">" for kind, _ in table.dtype.fields.values()),
            "point_step": table.itemsize,
            "row_step": table.nbytes,
            "data": np.frombuffer(table.tobytes(), np.uint8),
            "is_dense": True,
        }
        return new("sensor_msgs/PointCloud2", header(stamp_ns, frame), **parts | changes)

    def imu(self, stamp_ns, frame="imu", force=(0.1, 0.2, 9.8)):
        unknown, turn = np.zeros(9), new("geometry_msgs/Vector3", 0.01, 0.02, 0.03)
        level = new("geometry_msgs/Quaternion", 0, 0, 0, 1)
        vectors = turn, unknown, new("geometry_msgs/Vector3", *force), unknown
        return new("sensor_msgs/Imu", header(stamp_ns, frame), level, unknown, *vectors)

    def transforms(self, *links):
        def link(parent, child, xyz, xyzw):
            parts = new("geometry_msgs/Vector3", *xyz), new("geometry_msgs/Quaternion", *xyzw)
            transform = new("geometry_msgs/Transform", *parts)
            return new("geometry_msgs/TransformStamped", header(0, parent), child, transform)

        return Logged(
            "/tf_static", self.start_ns, new("tf2_msgs/TFMessage", [link(*each) for each in links])
        )

    def radar(self, frames=5, topic="/ti_mmwave/radar_scan_pcl", first=0):
        """At 10 Hz, each message logged 3 ms after its stamp."""
        stamps = {index: self.start_ns + index * 10**8 for index in range(first, first + frames)}
        clouds = {ns: self.cloud(ns, self.points(index)) for index, ns in stamps.items()}
        return [Logged(topic, ns + 3 * 10**6, cloud) for ns, cloud in clouds.items()]

    def samples(self, count=21, topic="/imu/data", ahead_ns=0):
        """At 50 Hz."""
        stamps = [self.start_ns + index * 2 * 10**7 for index in range(count)]
        return [Logged(topic, ns + 10**6, self.imu(ns + ahead_ns)) for ns in stamps]

    def save(self, folder, messages, kind="mcap", chunk_bytes=None):
        """`kind` is bag, db3 or mcap, and then perhaps a compression."""
        storage, _, packing = kind.upper().partition("-")
        if is_ros1 := storage == "BAG":
            writer = rosbag1.Writer(folder / "drive.bag")
            writer.chunk_threshold = chunk_bytes or writer.chunk_threshold
            if packing:
                writer.set_compression(writer.CompressionFormat[packing])
        else:
            plugin = rosbag2.StoragePlugin["SQLITE3" if storage == "DB3" else storage]
            writer = rosbag2.Writer(folder / "drive", version=9, storage_plugin=plugin)
            mode = rosbag2.CompressionMode[packing or "NONE"]
            writer.set_compression(mode, rosbag2.CompressionFormat.ZSTD)
        with writer:
            topics, store = {}, typestore(ros1=is_ros1)
            for topic, logged_ns, message in messages:
                name = message.__msgtype__
                if topic not in topics:
                    topics[topic] = writer.add_connection(topic, name, typestore=store)
                writer.write(topics[topic], logged_ns, self.encode(message, ros1=is_ros1))
        return writer.path

    def save_file(self, folder, messages, kind="mcap", **options):
        path = self.save(folder, messages, kind, **options)
        return path if path.is_file() else next(path.glob("drive.*"))

    @staticmethod
    def encode(message, *, ros1=False):
        data = typestore().serialize_cdr(message, message.__msgtype__)
        return bytes(typestore().cdr_to_ros1(data, message.__msgtype__) if ros1 else data)


@pytest.fixture(scope="session")
def bags():
    return Bags()

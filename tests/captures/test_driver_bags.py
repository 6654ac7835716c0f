"""Bags as drivers, launch files and recorders leave them."""

import struct

import numpy as np
import pytest
from mcap.writer import Writer
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from radar_drivers.errors import InputError
from radar_stream.captures import describe, open_capture
from radar_stream.readings import Frame

STILL, QUARTER_TURN = (0, 0, 0, 1), (0, 0, 0.5**0.5, 0.5**0.5)
PCL_XYZI = {"names": [*"xyz", "intensity"], "formats": ["<f4"] * 4, "offsets": [0, 4, 8, 16]}
SCAN = """std_msgs/Header header
uint16 point_id
float32 x
float32 y
float32 z
float32 range
float32 velocity
uint16 doppler_bin
float32 bearing
float32 intensity
"""


def frames(path):
    return [reading for reading in open_capture(path) if isinstance(reading, Frame)]


def scan_bytes(stamp_ns, number, point, *, ros1):
    """Packed by hand: ROS 1 has a counter and no padding."""
    x, y, z, doppler, snr = point
    stamp, values = divmod(stamp_ns, 10**9), (number, x, y, z, -1, doppler, 7, -2, snr)
    if ros1:
        return struct.pack("<4I9sH5fH2f", 0, *stamp, 9, b"ti_mmwave", *values)
    return b"\0\1\0\0" + struct.pack("<3I10sH5fH2x2f", *stamp, 10, b"ti_mmwave", *values)


def save_ti_bag(folder, bags, *, ros1, has_velocity):
    package = "ti_mmwave_rospkg" if ros1 else "ti_mmwave_rospkg_msgs"
    store = get_typestore(Stores.ROS1_NOETIC if ros1 else Stores.ROS2_HUMBLE)
    store.register(get_types_from_msg(SCAN, kind := f"{package}/msg/RadarScan"))
    writer = rosbag1.Writer(folder / "ti.bag") if ros1 else rosbag2.Writer(folder / "ti", version=8)
    with writer:
        scans = writer.add_connection("/ti_mmwave/radar_scan", kind, typestore=store)
        clouds = writer.add_connection(
            "/ti_mmwave/radar_scan_pcl", "sensor_msgs/msg/PointCloud2", typestore=store
        )
        for index in range(4):
            begun_ns, points = bags.start_ns + index * 10**8, bags.points(index)
            for number, point in enumerate(points):
                stamp_ns = begun_ns + number * 1000
                writer.write(scans, stamp_ns, scan_bytes(stamp_ns, number, point, ros1=ros1))
            table = points if has_velocity else np.ones(20, PCL_XYZI | {"itemsize": 32})
            cloud = bags.cloud(begun_ns, table, "ti_mmwave")
            writer.write(clouds, begun_ns + 10**6, bags.encode(cloud, ros1=ros1))
    return writer.path


@pytest.mark.parametrize("has_velocity", [False, True])
@pytest.mark.parametrize("ros1", [False, True])
def test_the_doppler_of_tis_drivers_wherever_they_put_it(bags, tmp_path, ros1, has_velocity):
    path = save_ti_bag(tmp_path, bags, ros1=ros1, has_velocity=has_velocity)
    assert open_capture(path).label == "/ti_mmwave/radar_scan" + "_pcl" * has_velocity
    for index, frame in zip(range(4), frames(path), strict=True):
        assert frame.stamp_ns == bags.start_ns + index * 10**8
        np.testing.assert_array_equal(frame.cloud.points, bags.points(index))


def test_radars_that_share_a_topic_do_not_pass_for_one(bags, tmp_path):
    names = ["front", "", "/front", "rear"]
    clouds = [("/r", ns, bags.cloud(ns, bags.points(0), name)) for ns, name in enumerate(names, 1)]
    with pytest.raises(InputError, match="frame 3: /r mixes the sensors 'front' and 'rear'"):
        frames(bags.save(tmp_path, clouds))


def test_a_pixels_row_is_no_doppler(bags, tmp_path):
    depth = bags.cloud(bags.start_ns, np.ones(5, [(name, "<f4") for name in "xyzuv"]))
    assert len(frames(bags.save(tmp_path, [("/depth", bags.start_ns, depth), *bags.radar()]))) == 5


def test_a_mounting_that_is_repeated_on_tf(bags, tmp_path):
    def tf(step):
        links = [
            ("robot/odom", "chassis", (9, 0, 0), STILL),
            ("chassis", "radar", (1, 0, 0), QUARTER_TURN),
            ("chassis", "imu", (0, 0, step // 2), STILL),
        ]
        return bags.transforms(*links)._replace(topic="/tf", logged_ns=bags.start_ns + step)

    messages = [*map(tf, range(3)), *bags.radar(), *bags.samples()]
    rig = open_capture(path := bags.save(tmp_path, messages, "bag")).rig
    np.testing.assert_allclose(rig.translation_m + rig.rotation_xyzw, (1, 0, 0, *QUARTER_TURN))
    assert (rig.imu, describe(path)["body_frame"]) == (None, "chassis")
    static = bags.transforms(("chassis", "radar", (2, 0, 0), STILL))
    assert open_capture(bags.save(tmp_path, [static, *messages])).rig.translation_m == (2, 0, 0)


@pytest.mark.parametrize(("zeros", "used"), [(21, 0), (3, 21)])
def test_an_accelerometer_alone_is_no_imu(bags, tmp_path, zeros, used):
    samples = bags.samples()
    for index, (_, _, imu) in enumerate(samples):
        imu.angular_velocity_covariance = np.array([-1.0, *np.zeros(8)])
        if index < zeros:
            imu.angular_velocity.x = imu.angular_velocity.y = imu.angular_velocity.z = 0.0
    facts = describe(bags.save(tmp_path, bags.radar() + samples))
    assert facts["imu_samples"] == used
    assert ("measures no angular_velocity" in str(facts["warnings"])) == (not used)


def test_the_parts_of_a_ros_1_bag_each_have_their_own_date(bags, tmp_path):
    for part in range(2):
        file = bags.save(tmp_path, bags.radar(2, first=2 * part), "bag")
        file.rename(tmp_path / f"run_2026-03-01-10-0{5 * part}-00_{part}.bag")
    assert [frame.stamp_ns - bags.start_ns for frame in frames(tmp_path)] == [
        index * 10**8 for index in range(4)
    ]


@pytest.mark.parametrize("kind", ["db3", "mcap", "mcap-file"])
def test_another_bag_in_a_bags_folder_is_no_part_of_it(bags, tmp_path, kind):
    folder = bags.save(tmp_path, bags.radar(), kind)
    bags.save(folder, bags.radar(), "bag")
    assert len(frames(folder)) == 5


@pytest.mark.parametrize("item", ["  - {}", '    - "my run/{}"\r'])
def test_parts_go_by_the_metadata_where_their_names_do_not_tell(bags, tmp_path, item):
    for part in (1, 2, 3):
        file = bags.save_file(tmp_path / f".{part}", bags.radar(part, first=4 * part))
        file.rename(tmp_path / f"my run_{part}.mcap")
    lines = ["relative_file_paths:", *(item.format(f"my run_{part}.mcap") for part in (1, 3))]
    (tmp_path / "metadata.yaml").write_bytes("\n".join(lines).encode())
    assert len(frames(tmp_path)) == 4


def test_an_mcap_summary_without_schemas_hides_no_topic(bags, tmp_path):
    with (file := tmp_path / "x.mcap").open("wb") as out:
        writer, channels = Writer(out, repeat_schemas=False), {}
        writer.start()
        for topic, logged_ns, message in bags.radar() + bags.samples():
            if topic not in channels:
                schema = writer.register_schema(message.__msgtype__, "", b"")
                channels[topic] = writer.register_channel(topic, "cdr", schema)
            writer.add_message(channels[topic], logged_ns, bags.encode(message), 0)
        writer.finish()
    assert describe(file)["imu_samples"] == 21

import pickle
import shutil
import sqlite3
import subprocess
import sys
import tracemalloc
from contextlib import closing

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from mcap.writer import CompressionType, Writer

from radar_drivers.errors import InputError
from radar_stream.captures import describe, open_capture, open_captures
from radar_stream.captures.ros.decoding import CLOUD, cloud_rows
from radar_stream.captures.ros.stamps import StampClock
from radar_stream.readings import Frame, ImuBatch
from radar_stream.settings import CaptureSettings

KINDS = "bag bag-bz2 bag-lz4 db3 db3-file db3-message mcap mcap-file mcap-message mcap-storage"
STILL, QUARTER_TURN = (0, 0, 0, 1), (0, 0, 0.5**0.5, 0.5**0.5)
LIDAR = np.ones(20_000, [(name, "<f4") for name in ("x", "y", "z", "intensity")])
ROS1_RECORDER = """
import os, sys, rosbag, rospy
from sensor_msgs.msg import PointCloud2
source, out, compression, ending = sys.argv[1:]
bag = rosbag.Bag(out, "w", compression, chunk_threshold=5000)
for topic, message, time in rosbag.Bag(source).read_messages(raw=True):
    bag.write(topic, PointCloud2().deserialize(message[1]), time)
if ending == "crash":
    bag._file.flush()
    os._exit(0)
bag.close()
"""


def frames(capture):
    return [reading for reading in capture if isinstance(reading, Frame)]


def imu_ns(capture):
    return [ns for r in capture if isinstance(r, ImuBatch) for ns in r.samples.time_ns.tolist()]


def check_prefix(bags, capture):
    """Returns how many frames there are."""
    found = frames(capture)
    for index, frame in enumerate(found):
        assert (frame.index, frame.stamp_ns) == (index, bags.start_ns + index * 10**8)
        np.testing.assert_array_equal(frame.cloud.points, bags.points(index))
    return len(found)


def save_mcap(file, bags, messages, encoding="cdr", **options):
    """By MCAP's own library, with no definitions."""
    with file.open("wb") as out:
        writer = Writer(out, chunk_size=2000, **options)
        writer.start()
        name = CLOUD if encoding == "cdr" else "sensor_msgs/PointCloud2"
        channel = writer.register_channel("/radar", encoding, writer.register_schema(name, "", b""))
        for _, logged_ns, message in messages:
            writer.add_message(channel, logged_ns, bags.encode(message, ros1=encoding == "ros1"), 0)
        writer.finish()
    return file


@pytest.mark.parametrize("kind", KINDS.split())
def test_every_container_gives_the_same_readings(bags, tmp_path, kind):
    path = bags.save(tmp_path, bags.radar() + bags.samples(), kind)
    file = path if path.is_file() else next(path.glob("drive.*"))
    for given_path in (path, shutil.copy(file, tmp_path / "no #1?.csv")):
        capture = pickle.loads(pickle.dumps(open_capture(given_path)))
        assert (check_prefix(bags, capture), capture.progress) == (5, 1)
        readings = list(capture)
        assert [type(reading) for reading in readings] == [ImuBatch, Frame] * 5
        assert readings[2].samples.acceleration_mps2.tolist() == [[0.1, 0.2, 9.8]] * 5
        assert readings[2].samples.angular_velocity_radps.tolist() == [[0.01, 0.02, 0.03]] * 5
        facts = describe(given_path)
        assert (facts["name"], facts["imu_samples"], facts["has_rig"]) == ("radar", 21, False)
        assert not any(facts["damage"].values())


@pytest.mark.parametrize(
    "options",
    [
        {"compression": CompressionType.LZ4},
        {"compression": CompressionType.NONE},
        {"use_chunking": False, "repeat_channels": False, "repeat_schemas": False},
        {"encoding": "ros1"},
    ],
    ids=str,
)
def test_mcap_from_another_writer_with_no_definitions(bags, tmp_path, options):
    capture = open_capture(save_mcap(tmp_path / "x.mcap", bags, bags.radar(9), **options))
    assert check_prefix(bags, capture) == 9
    assert not any(capture.describe()["damage"].values())


@pytest.mark.parametrize("ending", ["close", "crash"])
@pytest.mark.parametrize("compression", ["none", "bz2", "lz4"])
def test_bags_from_the_recorder_of_ros_1(bags, tmp_path, compression, ending):
    python = ("/usr/bin/python3", "-c")
    if not shutil.which(python[0]) or subprocess.call([*python, "import roslz4, sensor_msgs"]):
        pytest.skip("needs Debian's python3-rosbag, python3-roslz4 and python3-sensor-msgs")
    source, out = bags.save(tmp_path, bags.radar(30), "bag"), tmp_path / "ros.bag.active"
    subprocess.run([*python, ROS1_RECORDER, source, out, compression, ending], check=True)
    capture = open_capture(out)
    assert check_prefix(bags, capture) >= (30 if ending == "close" or compression == "none" else 23)
    assert capture.describe()["damage"]["cut_files"] == (ending == "crash")


def test_an_old_ros_2_bag_whose_recorder_crashed(bags, tmp_path):
    """It has no definitions and no metadata.yaml, and its messages are still in the log."""
    (folder := tmp_path / "crashed").mkdir()
    with closing(sqlite3.connect(tmp_path / "old_0.db3", isolation_level=None)) as database:
        database.executescript("""
            PRAGMA journal_mode = WAL;
            CREATE TABLE topics(id INTEGER PRIMARY KEY, name, type, serialization_format);
            CREATE TABLE messages(id INTEGER PRIMARY KEY, topic_id, timestamp, data);
        """)
        database.execute("INSERT INTO topics VALUES (1, '/radar', ?, 'cdr')", [CLOUD])
        rows = [(logged_ns, bags.encode(cloud)) for _, logged_ns, cloud in bags.radar()]
        database.executemany("INSERT INTO messages VALUES (NULL, 1, ?, ?)", rows)
        for name in ("old_0.db3", "old_0.db3-wal"):
            shutil.copy(tmp_path / name, folder)
    assert check_prefix(bags, open_capture(folder)) == 5


def test_a_split_bag_is_read_in_the_order_of_its_numbers(bags, tmp_path):
    for part in range(11):
        save_mcap(tmp_path / f"run_{part}.mcap", bags, bags.radar(2, first=2 * part))
    (tmp_path / "run_11.mcap").touch()
    capture = open_capture(tmp_path)
    assert (check_prefix(bags, capture), capture.describe()["damage"]["cut_files"]) == (22, 1)
    (tmp_path / "run_0.mcap").unlink()
    with pytest.raises(InputError, match="several bags: give one"):
        open_capture(tmp_path)


@given(
    doppler=st.sampled_from(["velocity", "Doppler", "v_doppler_mps", "v_r", "radial_speed"]),
    snr=st.sampled_from(["intensity", "SNR", "snr_db", "noise_db"]),
    order=st.permutations(range(6)),
    kinds=st.lists(st.sampled_from(["i1", "u1", "i2", "u2", "i4", "u4", "f4", "f8"]), min_size=6),
    byte_order=st.sampled_from("<>"),
    gap=st.integers(0, 5),
    height=st.sampled_from([1, 2]),
)
def test_any_layout_of_fields(bags, doppler, snr, order, kinds, byte_order, gap, height):
    names, values = ["x", "y", "z", doppler, snr, "v_r_compensated"], np.arange(24).reshape(4, 6)
    layout = {
        "names": [names[column] for column in order],
        "formats": [byte_order + kind for kind in kinds[:6]],
        "offsets": [gap + place * (8 + gap) for place in range(6)],
        "itemsize": 7 * (8 + gap),
    }
    table = np.array([tuple(row) for row in values[:, order]], layout)
    data = np.pad(np.frombuffer(table.tobytes(), np.uint8).reshape(height, -1), [(0, 0), (0, gap)])
    shape = {"height": height, "width": 4 // height, "row_step": data.shape[1]}
    expected = np.c_[values[:, :4], np.full(4, np.nan) if snr == "noise_db" else values[:, 4]]
    cloud = bags.cloud(0, table, data=data.ravel(), **shape)
    np.testing.assert_array_equal(cloud_rows(cloud), expected)


def test_empty_flat_and_broken_points(bags, tmp_path):
    flat = np.array([(1, 2, 3), (np.nan, 0, 0)], [("x", "<f4"), ("y", "<f4"), ("vr", "<f4")])
    clouds = [bags.cloud(0, flat[:0], fields=[]), bags.cloud(0, flat, row_step=0)]
    capture = open_capture(bags.save(tmp_path, [("/r", 5 + i, c) for i, c in enumerate(clouds)]))
    empty, one = (frame.cloud.points for frame in capture)
    np.testing.assert_array_equal(one, [[1, 2, 0, 3, np.nan]])
    assert (len(empty), capture.losses.dropped_points) == (0, 1)


def test_each_radar_is_a_capture_and_a_lidar_is_left_aside(bags, tmp_path):
    lidar = [("/lidar", bags.start_ns, bags.cloud(bags.start_ns, LIDAR))]
    messages = lidar + bags.radar(3, "/front/pcl") + bags.radar(2, "/rear/pcl", first=4)
    path = bags.save(tmp_path, messages)
    found = [(each.name, len(frames(each)), each.lead_s) for each in open_captures(path)]
    assert found == [("front_pcl", 3, 0), ("rear_pcl", 2, 0.4)]
    for name in ("/rear/pcl", "rear/pcl", "rear_pcl"):
        assert open_capture(path, CaptureSettings(radar=name)).name == "rear_pcl"
    assert "/lidar has no Doppler" in describe(path)["radars"][0]["warnings"][0]
    with pytest.raises(InputError, match="one of /front/pcl, /rear/pcl with --radar"):
        open_capture(path)
    with pytest.raises(InputError, match="no radar: /lidar has no Doppler among 'x y z intensity'"):
        open_capture(bags.save(tmp_path, lidar, "bag"))


def test_topics_that_would_share_a_name_do_not(bags, tmp_path):
    topics = ("/a/b", "/a_b", "/" + "long/" * 30)
    path = bags.save(tmp_path, [each for topic in topics for each in bags.radar(1, topic)])
    names = {capture.name for capture in open_captures(path)}
    assert len(names) == 3
    assert all(len(name) <= 64 and "/" not in name for name in names)


def test_several_imus_need_a_choice(bags, tmp_path):
    path = bags.save(tmp_path, bags.radar() + bags.samples() + bags.samples(3, "/camera/imu"))
    assert describe(path)["imu_topics"] == ["/camera/imu", "/imu/data"]
    with pytest.raises(InputError, match="/camera/imu, /imu/data, or none, with --imu-topic"):
        iter(open_capture(path))
    for topic, count in (("/imu/data", 21), ("camera/imu", 3), ("none", 0)):
        assert len(imu_ns(open_capture(path, CaptureSettings(imu_topic=topic)))) == count
    with pytest.raises(InputError, match="no IMU '/gyro': it holds"):
        open_capture(path, CaptureSettings(imu_topic="/gyro"))


def test_zero_stamps_and_an_imu_on_its_own_clock_go_by_the_recorder(bags, tmp_path):
    radar = [(topic, ns, bags.cloud(0, bags.points(0))) for topic, ns, _ in bags.radar()]
    path = bags.save(tmp_path, radar + bags.samples(ahead_ns=-(10**18)), "bag")
    capture = open_capture(path)
    assert [frame.stamp_ns for frame in frames(capture)] == [ns for _, ns, _ in radar]
    assert imu_ns(capture) == [ns for _, ns, _ in bags.samples()]
    assert describe(path)["damage"]["restamped_frames"] == 5


@given(
    delays_ms=st.lists(st.integers(0, 30), min_size=20, max_size=20),
    at=st.integers(2, 15),
    error_s=st.sampled_from([-1000, -5, -0.5, 5, 1000]),
    fault=st.sampled_from(["glitch", "step", "zero", "stuck"]),
)
def test_bad_stamps_cost_no_more_than_the_recorders_jitter(delays_ms, at, error_s, fault):
    true_ns = 10**13 + np.arange(20) * 10**8
    stamps, logged = true_ns.copy(), true_ns + np.array(delays_ms) * 10**6
    stamps[at : None if fault == "step" else at + 1] += int(error_s * 1e9)
    stamps[at] = {"zero": 0, "stuck": stamps[at - 1]}.get(fault, stamps[at])
    clock = StampClock(lag_ns=delays_ms[0] * 10**6)
    times = np.array([*map(clock.time_ns, stamps.tolist(), logged.tolist())])
    assert abs(times - true_ns).max() <= 30 * 10**6
    assert (np.diff(times)[at:][1:] == 10**8).all()
    assert clock.changed == 1 or fault == "step"


def test_repeated_stamps_in_bursts_do_not_push_the_clock_ahead():
    stamps = 10**13 + np.arange(4000) // 2 * 5 * 10**6
    logged = 10**13 + (np.arange(4000) // 7 + 1) * 17_500_000
    times = [*map(StampClock(lag_ns=0).time_ns, stamps.tolist(), logged.tolist())]
    assert abs(times - stamps).max() < 20 * 10**6


@given(st.lists(st.tuples(st.integers(-(2**61), 2**62), st.integers(0, 2**64 - 1)), max_size=9))
def test_times_never_go_back_and_fit_64_bits(pairs):
    clock = StampClock(0)
    times = [clock.time_ns(*pair) for pair in pairs]
    assert np.array(times, np.int64).tolist() == sorted(times)


def test_the_mounting_comes_from_static_transforms(bags, tmp_path):
    tree = bags.transforms(
        ("map", "base_footprint", (500, 0, 0), STILL),
        ("base_footprint", "base_link", (0, 0, 0.1), STILL),
        ("base_link", "mast", (1, 0, 0), QUARTER_TURN),
        ("base_footprint", "imu", (0, 0, 0.3), (1, 0, 0, 0)),
    )
    late = bags.transforms(("/mast", "/radar", (0.5, 0, 0), STILL))
    path = bags.save(tmp_path, [tree, *bags.radar(), *bags.samples(), late], "bag")
    rig = open_capture(path).rig
    np.testing.assert_allclose(rig.translation_m + rig.rotation_xyzw, (1, 0.5, 0, *QUARTER_TURN))
    np.testing.assert_allclose(
        rig.imu.translation_m + rig.imu.rotation_xyzw, (0, 0, 0.2, 1, 0, 0, 0)
    )
    assert (describe(path)["body_frame"], describe(path)["warnings"]) == ("base_link", [])


def test_transforms_that_loop_or_leave_a_sensor_out(bags, tmp_path):
    loop = bags.transforms(("a", "radar", (1, 0, 0), STILL), ("radar", "a", (-1, 0, 0), STILL))
    facts = describe(bags.save(tmp_path, [loop, *bags.radar(), *bags.samples()]))
    assert any("does not join 'imu'" in warning for warning in facts["warnings"])
    far = bags.transforms(("base_link", "radar", (400, 0, 0), STILL))
    with pytest.raises(InputError, match=r"/tf_static.* in metres.*--rig"):
        describe(bags.save(tmp_path, [far, *bags.radar()], "bag"))


@pytest.fixture(scope="module", params=["bag", "bag-bz2", "bag-lz4", "db3", "mcap", "chunks"])
def whole(request, bags, tmp_path_factory):
    folder, messages = tmp_path_factory.mktemp("bag"), bags.radar(60)
    if request.param == "chunks":
        return save_mcap(folder / "x.mcap", bags, messages).read_bytes()
    return bags.save_file(folder, messages, request.param, chunk_bytes=3000).read_bytes()


@pytest.mark.parametrize("zeros", [0, 5000])
def test_a_cut_bag_gives_what_lies_before_the_cut(bags, whole, tmp_path, zeros):
    counts = []
    for end in range(1, len(whole), len(whole) // 23):
        (file := tmp_path / "cut.bag").write_bytes(whole[:end] + bytes(zeros))
        try:
            counts.append(check_prefix(bags, capture := open_capture(file)))
        except InputError:
            assert not counts
            continue
        assert counts[-1] == 60 or capture.losses.lost_frames > 0
    assert counts == sorted(counts)
    assert len(set(counts)) > 6


@settings(max_examples=40)
@given(share=st.floats(0, 1), patch=st.binary(min_size=1, max_size=8))
def test_any_damage_gives_sound_frames_or_an_input_error(whole, tmp_path_factory, share, patch):
    at, file = int(share * len(whole)), tmp_path_factory.getbasetemp() / "damaged.bag"
    file.write_bytes(whole[:at] + patch + whole[at + len(patch) :])
    try:
        found = frames(open_capture(file))
    except InputError:
        return
    assert found
    assert all(np.isfinite(frame.cloud.points[:, :4]).all() for frame in found)


def test_a_damaged_chunk_costs_only_itself(bags, tmp_path):
    file = save_mcap(tmp_path / "x.mcap", bags, bags.radar(30))
    data = bytearray(file.read_bytes())
    data[400] ^= 0xFF
    file.write_bytes(data)
    facts = describe(file)
    assert (facts["frames"], facts["damage"]["bad_chunks"]) == (27, 1)


@pytest.mark.parametrize("kind", ["bag", "db3", "mcap"])
def test_memory_does_not_grow_with_the_bag(bags, tmp_path, kind):
    def peak_bytes(count):
        (folder := tmp_path / str(count)).mkdir()
        path = bags.save(folder, bags.radar(1, first=count // 5) + bags.samples(count), kind)
        tracemalloc.start()
        try:
            assert (
                sum(len(r.samples) for r in open_capture(path) if isinstance(r, ImuBatch)) == count
            )
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak_bytes(600) + 150_000 > peak_bytes(3000)


def test_without_the_extra_the_error_names_it(bags, tmp_path):
    code = (
        "import sys; sys.modules['rosbags'] = None; from radar_stream.cli import main; exit(main())"
    )
    path = bags.save(tmp_path, bags.radar())
    for words in (["info", path], ["convert", path, tmp_path / "new.mcap"]):
        result = subprocess.run(
            [sys.executable, "-c", code, *words], capture_output=True, text=True
        )
        assert (result.returncode, "pip install '.[ros]'" in result.stderr) == (2, True)

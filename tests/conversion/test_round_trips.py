import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from mcap.reader import make_reader
from rosbags.highlevel import AnyReader
from scipy.spatial.transform import Rotation

from radar_drivers import awr1843, bgt60tr13c
from radar_drivers.errors import InputError, RadarError
from radar_drivers.frames import RawFrame
from radar_stream.captures import describe, open_capture
from radar_stream.conversion.run import convert
from radar_stream.conversion.staging import staged
from radar_stream.readings import AdcFrame, Frame, ImuBatch, Mounted, Restart
from radar_stream.recording import schema
from radar_stream.recording.files import file_name
from radar_stream.recording.writer import PartWriter
from radar_stream.replay import open_replays
from radar_stream.result_folder import replay_to_folder
from radar_stream.rig import Rig
from radar_stream.settings import CaptureSettings, EstimatorSettings
from radar_stream.trajectory import read_tum

WHOLE, DOPPLER = CaptureSettings(), EstimatorSettings(odometry="doppler")
SAMPLES = np.random.default_rng(0).integers(0, 4096, (12, 3, 32, 64), np.uint16)
UNIX_NS = 1_700_000_000 * 10**9


def poses(path, part=WHOLE):
    return list(open_replays(path, part, DOPPLER)[0].poses())


def places(path, part=WHOLE):
    return [pose.position_m + pose.orientation_xyzw for pose in poses(path, part)]


def clouds(path, part=WHOLE):
    return [each.cloud for each in open_capture(path, part) if isinstance(each, Frame)]


def check_same_clouds(found, expected):
    for one, other in zip(found, expected, strict=True):
        np.testing.assert_array_equal(one.points, other.points)
        assert abs(one.time_ns - other.time_ns) <= 500
        assert replace(one, time_ns=0, points=0) == replace(other, time_ns=0, points=0)


def ros_messages(path):
    """By rosbags' own reader, from the definitions in the bag."""
    found = {}
    with AnyReader([path]) as reader:
        for connection, _, data in reader.messages():
            found.setdefault(connection.topic, []).append(
                reader.deserialize(data, connection.msgtype)
            )
        return found, {each.topic: each.ext.offered_qos_profiles for each in reader.connections}


def parts(vector, names="xyz"):
    return [getattr(vector, name) for name in names]


def record(folder, readings, *, raw=(), profile="", number=1, to_unix_ns=UNIX_NS, skipped=()):
    """One run, as the recorder writes it."""
    chirps = next((each.raw.chirps for each in readings if isinstance(each, AdcFrame)), None)
    setup = schema.Setup(
        program_version="0",
        run=str(number),
        sensor="front",
        device="bgt60tr13c" if chirps else "awr1843",
        profile=profile,
        rig=Rig(),
        chirps=chirps,
        estimator=schema.Estimator() if chirps else schema.Estimator(odometry="doppler"),
    )
    folder.mkdir(exist_ok=True)
    writer = PartWriter(folder / file_name(number, "front"), setup)
    for index, data in enumerate(raw, start=1):
        writer.add_raw(schema.Raw(index * 10**8, data), to_unix_ns)
    for step, reading in enumerate(readings):
        writer.add_input(schema.stored(reading, step, to_unix_ns, used=step not in skipped), 0)
    writer.finish()
    writer.close()
    return folder


@pytest.mark.parametrize(
    ("name", "to"),
    [
        ("new", "drive"),
        ("new", "ros2"),
        ("a#b?%41", "ros2-sqlite"),
        ("x.mcap", None),
        ("x.db3", None),
    ],
)
def test_a_drive_gives_the_same_poses_afterwards(drive, tmp_path, name, to):
    shares, out = [], tmp_path / "deep" / name
    estimator = EstimatorSettings() if to == "drive" else DOPPLER
    assert convert(drive, out, to, WHOLE, estimator, shares.append) == (30, "frames", [])
    check_same_clouds(clouds(out), clouds(drive))
    np.testing.assert_allclose(places(out), places(drive), atol=1e-5)
    assert describe(out)["imu_samples"] == describe(drive)["imu_samples"]
    assert (out.is_file(), shares[-1]) == (to is None, 1)
    assert [*tmp_path.iterdir(), *out.parent.iterdir()] == [out.parent, out]
    assert (out / "truth.tum").exists() == (to == "drive")


@pytest.mark.parametrize("to", ["drive", "ros2"])
def test_a_ti_capture_keeps_its_empty_ends_and_its_doppler_limit(packets, tmp_path, to):
    (source := tmp_path / "radar.dat").write_bytes(b"".join(packets))
    (profile := tmp_path / "radar.cfg").write_text(awr1843.default_profile().text)
    part = CaptureSettings(profile=profile)
    convert(source, tmp_path / "new", to, part)
    check_same_clouds(clouds(tmp_path / "new"), clouds(source, part))
    assert clouds(tmp_path / "new")[0].max_doppler_mps > 0
    assert not any(describe(tmp_path / "new")["damage"].values())


def test_a_bag_holds_what_ros_expects(drive, tmp_path):
    convert(drive, tmp_path / "bag", "ros2", WHOLE, DOPPLER)
    found, qos = ros_messages(tmp_path / "bag")
    topics = (found[topic] for topic in ("/odom", "/tf", "/radar/points"))
    for pose, odometry, tf, cloud in zip(poses(drive), *topics, strict=True):
        [link], place, twist = tf.transforms, odometry.pose.pose, odometry.twist.twist
        assert odometry.header == link.header
        assert (link.header.frame_id, link.child_frame_id) == ("odom", "base_link")
        assert (odometry.child_frame_id, cloud.header.frame_id) == ("base_link", "radar")
        assert parts(cloud.header.stamp, ("sec", "nanosec")) == [*divmod(pose.stamp_ns, 10**9)]
        assert parts(place.position) == parts(link.transform.translation) == pose.position_m
        assert parts(place.orientation, "xyzw") == pose.orientation_xyzw
        assert place.orientation == link.transform.rotation
        assert parts(twist.linear) == pose.velocity_mps
        assert parts(twist.angular) == pose.angular_velocity_radps
        assert odometry.pose.covariance.reshape(6, 6).tolist() == pose.pose_covariance
        assert odometry.twist.covariance.reshape(6, 6).tolist() == pose.twist_covariance
        assert len(cloud.data) == cloud.row_step == cloud.width * cloud.point_step
    radar, imu = found["/tf_static"][0].transforms
    assert (radar.child_frame_id, parts(radar.transform.translation)) == ("radar", [0.2, 0, 0.1])
    sample = found["/imu"][0]
    assert (sample.header.frame_id, sample.orientation_covariance[0]) == (imu.child_frame_id, -1)
    assert sample.linear_acceleration.z == pytest.approx(-9.8, abs=1)
    assert qos["/tf_static"][0].durability.name == "TRANSIENT_LOCAL"
    with (tmp_path / "bag/bag.mcap").open("rb") as file:
        schemas = [each for each, _, _ in make_reader(file, validate_crcs=True).iter_messages()]
    assert len(schemas) == sum(map(len, found.values()))
    assert {each.encoding for each in schemas} == {"ros2msg"}


def test_times_that_ros_does_not_have(tmp_path):
    header = "t,frame,x,y,z,doppler\n"
    (table := tmp_path / "walk.csv").write_text(header + "-1.5,0,1,0,0,0\n-1.4,1,1,0,0,0\n")
    assert "2 s later" in convert(table, tmp_path / "a.mcap", None, WHOLE, DOPPLER).notes[0]
    assert [cloud.time_ns // 10**8 for cloud in clouds(tmp_path / "a.mcap")] == [5, 6]
    convert(table, tmp_path / "drive", "drive")
    check_same_clouds(clouds(tmp_path / "drive"), clouds(table))
    table.write_text(header + "3e9,0,1,0,0,0\n")
    with pytest.raises(InputError, match="those of ROS 2 end"):
        convert(table, tmp_path / "b.mcap", None, WHOLE, DOPPLER)


def test_trajectories_from_a_capture_its_results_and_a_tum_file(drive, tmp_path):
    replay_to_folder(drive, results := tmp_path / "results", WHOLE, DOPPLER)
    truth = read_tum(results / "trajectory.tum")
    assert convert(drive, tmp_path / "a.tum", None, WHOLE, DOPPLER).written == 30
    convert(results, tmp_path / "b.csv")
    convert(tmp_path / "b.csv", tmp_path / "c.txt", "tum")
    for name in ("a.tum", "c.txt"):
        assert (tmp_path / name).read_text() == (results / "trajectory.tum").read_text()
    assert (tmp_path / "b.csv").read_text().startswith("t,x,y,z,qx,qy,qz,qw\n")
    convert(tmp_path / "c.txt", tmp_path / "d.kitti")
    matrices = np.loadtxt(tmp_path / "d.kitti").reshape(-1, 3, 4)
    np.testing.assert_allclose(matrices[:, :, 3], truth.position_m, atol=1e-8)
    turns = Rotation.from_quat(truth.orientation_xyzw).as_matrix()
    np.testing.assert_allclose(matrices[:, :, :3], turns, atol=1e-8)


def test_a_part_is_the_same_from_a_capture_and_from_its_poses(drive, tmp_path):
    part = CaptureSettings(start=0.33, end=0.77)
    convert(drive, tmp_path / "all.tum", None, WHOLE, DOPPLER)
    count = convert(drive, tmp_path / "a.tum", None, part, DOPPLER).written
    convert(tmp_path / "all.tum", tmp_path / "b.tum", None, part)
    assert (tmp_path / "a.tum").read_text() == (tmp_path / "b.tum").read_text()
    assert 0 < count == convert(drive, tmp_path / "part", "drive", part).written < 30


def test_a_recording_gives_its_bytes_and_all_its_frames(packets, tmp_path):
    (source := tmp_path / "radar.dat").write_bytes(b"".join(packets))
    readings = list(open_capture(source))
    folder = record(tmp_path / "recording", readings, raw=packets, skipped=[4])
    convert(folder, tmp_path / "all.dat")
    assert (tmp_path / "all.dat").read_bytes() == source.read_bytes()
    convert(folder, tmp_path / "part.dat", None, CaptureSettings(start=0.15, end=0.45))
    assert (tmp_path / "part.dat").read_bytes() == b"".join(packets[2:5])
    convert(folder, tmp_path / "drive", "drive")
    on_unix_time = [replace(cloud, time_ns=cloud.time_ns + UNIX_NS) for cloud in clouds(source)]
    check_same_clouds(clouds(tmp_path / "drive"), on_unix_time)


@pytest.mark.parametrize("to", ["drive", "ros2"])
def test_runs_are_joined_in_order_although_the_clock_went_back(drive, tmp_path, to):
    readings = list(open_capture(drive))
    record(tmp_path / "recording", readings)
    folder = record(tmp_path / "recording", readings, number=2, to_unix_ns=10**9)
    (tmp_path / "rig.toml").write_text((drive / "rig.toml").read_text())
    done = convert(folder, tmp_path / "new", to, CaptureSettings(rig=tmp_path / "rig.toml"))
    assert "parts are joined" in done.notes[0]
    found = list(open_capture(tmp_path / "new"))
    assert (np.diff([each.stamp_ns for each in found if isinstance(each, Frame)]) > 0).all()
    counts = [sum(len(r.samples) for r in x if isinstance(r, ImuBatch)) for x in (found, readings)]
    assert (done.written, counts[0]) == (60, 2 * counts[1])


def test_a_restart_within_a_run_keeps_its_clock(drive, tmp_path):
    """IMU samples may be newer than the frame that follows them."""
    first, second, third = [each for each in open_capture(drive) if isinstance(each, Frame)][:3]
    late = [each for each in open_capture(drive) if isinstance(each, ImuBatch)][2]
    folder = record(tmp_path / "recording", [first, late, Restart(), second, third])
    convert(folder, tmp_path / "new", "drive")
    expected = [replace(cloud, time_ns=cloud.time_ns + UNIX_NS) for cloud in clouds(drive)[:3]]
    check_same_clouds(clouds(tmp_path / "new"), expected)


def test_raw_frames_of_a_recording_as_a_fusion_folder(tmp_path):
    profile = bgt60tr13c.default_profile()
    raws = [RawFrame(i * 30 * 10**6, samples, profile.chirps) for i, samples in enumerate(SAMPLES)]
    frames = [AdcFrame(i, raw, raw.time_ns, raw.time_ns) for i, raw in enumerate(raws)]
    text = json.dumps({"device_config": {"fmcw_single_shape": profile.settings.as_dict()}})
    folder = record(tmp_path / "recording", [Mounted(90), *frames], profile=text)
    assert "--rotate 90" in convert(folder, tmp_path / "new", "fusion").notes[0]
    np.testing.assert_array_equal(np.load(tmp_path / "new/RadarIfxAvian_00/radar.npy"), SAMPLES)
    again = open_capture(tmp_path / "new")
    assert again.chirps == profile.chirps
    assert [frame.time_ns - UNIX_NS for frame in again] == [raw.time_ns for raw in raws]
    part = convert(folder, tmp_path / "part", "fusion", CaptureSettings(start=0.1))
    assert (part.written, "--rotate 90" in part.notes[0]) == (8, True)


def test_a_cut_fusion_folder_is_made_whole(save_recording, tmp_path):
    file = save_recording(tmp_path / "cut", SAMPLES) / "radar.npy"
    file.write_bytes(file.read_bytes()[:-1])
    assert "lacks 1 frames" in convert(file, tmp_path / "new", "fusion").notes[0]
    np.testing.assert_array_equal(
        np.load(tmp_path / "new/RadarIfxAvian_00/radar.npy"), SAMPLES[:-1]
    )
    with pytest.raises(InputError, match="holds raw frames, and a trajectory is made of point"):
        convert(file, tmp_path / "poses.tum")


def test_real_fusion_folders_and_drives(real_data, tmp_path):
    for folder in (real_data / "bgt60/recordings").iterdir():
        convert(folder, out := tmp_path / folder.name, "fusion")
        assert describe(out) == describe(folder) | {"has_timestamps": True}
    source = real_data / "drives/rio/ti_demo_handheld"
    convert(source, tmp_path / "drive", "drive")
    check_same_clouds(clouds(tmp_path / "drive"), clouds(source))


@pytest.mark.parametrize(
    ("name", "options", "words"),
    [
        ("new", {}, "say what .* --to drive, fusion"),
        ("new.bag", {"to": "ros2"}, r"no \.bag file"),
        ("new.csv", {"to": "drive"}, "names the format csv"),
        ("new", {"to": "fusion"}, "holds point clouds"),
        ("new.dat", {}, "only its recording"),
        ("new", {"to": "drive", "estimator": DOPPLER}, "holds no estimates"),
        ("new", {"to": "drive", "part": CaptureSettings(start=99)}, "no frame between"),
    ],
)
def test_what_cannot_be_made_is_refused_and_leaves_nothing(drive, tmp_path, name, options, words):
    with pytest.raises(InputError, match=words):
        convert(drive, tmp_path / "deep" / name, **options)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("to", ["drive", "ros2", "ros2-sqlite", "tum"])
def test_an_interruption_leaves_nothing(drive, tmp_path, to):
    def interrupt(_):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        convert(drive, tmp_path / "new", to, progress=interrupt)
    assert not list(tmp_path.iterdir())


def test_nothing_of_a_users_is_replaced(drive, tmp_path):
    (tmp_path / "file").write_text("mine")
    (tmp_path / "link").symlink_to("absent")
    for out in (tmp_path / "file", tmp_path / "link", tmp_path, drive):
        with pytest.raises(InputError, match="never overwritten"):
            convert(drive, out, "drive")

    def race():
        with staged(tmp_path / "late", is_folder=False) as path:
            path.write_text("ours")
            (tmp_path / "late").write_text("mine")

    with pytest.raises(RadarError, match="never overwritten"):
        race()
    assert (tmp_path / "file").read_text() == (tmp_path / "late").read_text() == "mine"
    (tmp_path / "empty").mkdir()
    with pytest.raises(InputError, match="exists"):
        convert(drive, tmp_path / "empty", "tum")
    assert convert(drive, tmp_path / "empty", "drive").written == 30


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on the size of files")
def test_the_command_and_a_full_disk(drive, tmp_path):
    def run(limit, name):
        words = ["convert", drive, tmp_path / name, "--odometry", "doppler"]
        script = f'ulimit -f {limit}; exec "$0" -B -m radar_stream "$@"'
        command = ["sh", "-c", script, sys.executable, *words]
        return subprocess.run(command, capture_output=True, text=True)

    for name in ("full.mcap", "full.db3"):
        full = run(20, name)
        assert (full.returncode, full.stderr.count("\n")) == (1, 1)
        assert f"cannot write to {tmp_path / name}" in full.stderr
    assert not list(tmp_path.iterdir())
    assert run("unlimited", "x.mcap").stdout == f"30 frames written to {tmp_path / 'x.mcap'}\n"

"""Measures the peak memory and the time of reading a 6-minute and a 60-minute capture.

Run it on Linux as `python tools/long_captures.py [FORMAT ...]`. It needs 1.5 GB of scratch space.
To add a format, give `MAKERS` a function that writes so many seconds of it into an empty folder.
"""

import gzip
import json
import struct
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
from rosbags import rosbag1, rosbag2

from radar_drivers import awr1843, bgt60tr13c
from radar_drivers.awr1843.emulator.encoding import encode_packet
from radar_drivers.frames import ImuSamples, PointCloud, RawFrame
from radar_stream.captures.ros.decoding import typestore
from radar_stream.conversion import ros_messages
from radar_stream.messages import Points
from radar_stream.readings import AdcFrame, AnyFrame, Frame
from radar_stream.recording.schema import Estimator, Setup, stored
from radar_stream.recording.writer import PartWriter
from radar_stream.rig import Rig
from radar_stream.settings import DeviceName

MINUTES = (6, 60)
FRAME_RATE_HZ, IMU_RATE_HZ = 20, 200
POINTS = np.random.default_rng(0).normal(0, 3, (50, 5)).astype(np.float32)

_START_S = 1_700_000_000
_READ = """
import json, re, sys, time
from pathlib import Path
from radar_stream.captures import open_capture
from radar_stream.readings import AnyFrame
began_s = time.process_time()
frames = sum(isinstance(reading, AnyFrame) for reading in open_capture(Path(sys.argv[1])))
peak_kb = int(re.search(r"VmHWM:\\s*(\\d+)", Path("/proc/self/status").read_text())[1])
print(json.dumps([frames, peak_kb / 1024, time.process_time() - began_s]))
"""


def make_ti(folder: Path, seconds: int) -> Path:
    subframe = awr1843.default_profile().subframes[0]
    with (path := folder / "radar.dat").open("wb") as file:
        for number in range(seconds * FRAME_RATE_HZ):
            cycles = number * (200_000_000 // FRAME_RATE_HZ) % 2**32
            packet = encode_packet(
                POINTS, subframe, version=0x03060000, frame_number=number + 1, cycles=cycles
            )
            file.write(packet)
    return path


def make_table(folder: Path, seconds: int, name: str = "radar.csv") -> Path:
    rows = [",".join(f"{value:.3f}" for value in point) for point in POINTS.tolist()]
    path = folder / name
    with gzip.open(path, "wt", 1) if path.suffix == ".gz" else path.open("w") as file:
        file.write("t,frame,x,y,z,doppler,snr\n")
        for index in range(seconds * FRAME_RATE_HZ):
            prefix = f"{index / FRAME_RATE_HZ:.3f},{index},"
            file.write(prefix + f"\n{prefix}".join(rows) + "\n")
    return path


def make_drive(folder: Path, seconds: int) -> Path:
    make_table(folder, seconds)
    with (folder / "imu.csv").open("w") as file:
        file.write("t,ax,ay,az,gx,gy,gz\n")
        times_s = (index / IMU_RATE_HZ for index in range(seconds * IMU_RATE_HZ))
        file.writelines(f"{time_s:.3f},0.1,0.2,9.8,0.01,0.02,0.03\n" for time_s in times_s)
    return folder


def make_fusion(folder: Path, seconds: int) -> Path:
    profile = bgt60tr13c.default_profile()
    shape, period_s = profile.chirps.shape, profile.chirps.frame_period_s
    frames = round(seconds / period_s)
    settings = {"device_config": {"fmcw_single_shape": profile.settings.as_dict()}}
    (folder / "config.json").write_text(json.dumps(settings))
    np.savetxt(folder / "radar_timestamp.csv", _START_S + np.arange(frames) * period_s, "%.6f")
    np.lib.format.open_memmap(folder / "radar.npy", "w+", np.uint16, (frames, *shape))[:] = 2048
    return folder


def make_ros1(folder: Path, seconds: int, compression: str | None = None) -> Path:
    writer = rosbag1.Writer(path := folder / "drive.bag")
    if compression:
        writer.set_compression(writer.CompressionFormat[compression])
    _fill_bag(writer, seconds)
    return path


def make_ros2(folder: Path, seconds: int, storage: str, mode: str = "NONE") -> Path:
    plugin = rosbag2.StoragePlugin[storage]
    writer = rosbag2.Writer(path := folder / "drive", version=8, storage_plugin=plugin)
    writer.set_compression(rosbag2.CompressionMode[mode], rosbag2.CompressionFormat.ZSTD)
    _fill_bag(writer, seconds)
    return path


def _fill_bag(writer: rosbag1.Writer | rosbag2.Writer, seconds: int) -> None:
    """In both versions of ROS, a message's stamp lies in its bytes 4 to 12."""
    is_ros1 = isinstance(writer, rosbag1.Writer)
    with writer:
        topics = []
        for name, kind, data, every in _sample_messages(is_ros1=is_ros1):
            connection = writer.add_connection(name, kind, typestore=typestore(ros1=is_ros1))
            topics.append((connection, data, every))
        for tick in range(seconds * IMU_RATE_HZ):
            time_ns = _START_S * 10**9 + tick * 10**9 // IMU_RATE_HZ
            stamp = struct.pack("<II", *divmod(time_ns, 10**9))
            for connection, data, every in topics:
                if tick % every == 0:
                    writer.write(connection, time_ns, data[:4] + stamp + data[12:])


def _sample_messages(*, is_ros1: bool) -> Iterator[tuple[str, str, bytes, int]]:
    """Each topic, its type, a message, and how many IMU samples lie between two."""
    static, store = np.ones(len(POINTS), np.float32), typestore()
    points = Points(
        sensor="",
        source="simulated",
        stamp_ns=0,
        frame=0,
        received_ns=0,
        points=POINTS,
        static=static,
    )
    at_rest = ImuSamples(np.zeros(1, np.int64), np.array([[0, 0, 9.8]]), np.zeros((1, 3)))
    for name, message, every in (
        ("/imu", next(ros_messages.imu_samples(at_rest, None, [0])), 1),
        ("/radar", ros_messages.cloud(points, 0), IMU_RATE_HZ // FRAME_RATE_HZ),
    ):
        kind = message.__msgtype__
        data = store.serialize_cdr(message, kind)
        yield name, kind, bytes(store.cdr_to_ros1(data, kind) if is_ros1 else data), every


def make_recording(folder: Path, seconds: int, device: DeviceName = "awr1843") -> Path:
    chirps = bgt60tr13c.default_profile().chirps if device == "bgt60tr13c" else None
    setup = Setup(
        program_version="",
        run="",
        sensor="radar",
        device=device,
        profile="",
        rig=Rig(),
        chirps=chirps,
        estimator=Estimator(),
    )
    samples = np.random.default_rng(0).integers(
        2040, 2056, chirps.shape if chirps else 1, np.uint16
    )
    part = PartWriter(folder / "000001-radar.mcap", setup)
    for index in range(seconds * FRAME_RATE_HZ):
        time_ns = index * 10**9 // FRAME_RATE_HZ
        frame: AnyFrame = Frame.recorded(index, PointCloud(time_ns, POINTS))
        if chirps:
            frame = AdcFrame(index, RawFrame(time_ns, samples, chirps), time_ns, time_ns)
        part.add_input(stored(frame, index, 0, used=True), time_ns)
        if index % (FRAME_RATE_HZ // 2) == 0:
            part.flush()
    part.finish()
    part.close()
    return folder


MAKERS: dict[str, Callable[[Path, int], Path]] = {
    "recording": make_recording,
    "recording-adc": partial(make_recording, device="bgt60tr13c"),
    "ti": make_ti,
    "drive": make_drive,
    "csv.gz": partial(make_table, name="walk.csv.gz"),
    "fusion": make_fusion,
    "ros1": make_ros1,
    "ros1-lz4": partial(make_ros1, compression="LZ4"),
    "ros2-db3": partial(make_ros2, storage="SQLITE3"),
    "ros2-mcap-zstd": partial(make_ros2, storage="MCAP", mode="STORAGE"),
}


def measure(name: str, minutes: int) -> str:
    """A fresh process reads it, so that nothing of the writing is counted."""
    with tempfile.TemporaryDirectory() as folder:
        path = MAKERS[name](Path(folder), minutes * 60)
        output = subprocess.check_output([sys.executable, "-c", _READ, path])
    frames, peak_mb, cpu_s = json.loads(output)
    return f"{minutes} min: {frames} frames, {peak_mb:.0f} MB, {cpu_s:.1f} s"


if __name__ == "__main__":
    for chosen in sys.argv[1:] or MAKERS:
        print(f"{chosen:15}", "; ".join(measure(chosen, each) for each in MINUTES), flush=True)

"""Empty, cut, mislabelled and absurd files, read in a process that is capped at 1 GB."""

import bz2
import gzip
import io
import json
import sqlite3
import struct
import subprocess
import sys
from contextlib import closing

import lz4.frame
import numpy as np
import pytest
import zstandard

from radar_drivers.bgt60tr13c import default_profile

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's RLIMIT_AS")

CAPPED = """
import contextlib, io, json, resource, sys
resource.setrlimit(resource.RLIMIT_AS, (10**9, 10**9))
resource.setrlimit(resource.RLIMIT_CPU, (120, 120))
from radar_stream.cli import main
for line in sys.stdin:
    with contextlib.redirect_stderr(io.StringIO()) as errors:
        with contextlib.redirect_stdout(io.StringIO()):
            status = main(json.loads(line))
    print(json.dumps([status, errors.getvalue()]), flush=True)
"""
MIB, MCAP = 1 << 20, b"\x89MCAP0\r\n"
RADAR, IMU = b"t,frame,x,y,z,doppler,snr\n", b"t,ax,ay,az,gx,gy,gz\n"


@pytest.fixture(scope="module")
def refusal():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", CAPPED], **pipes) as process:

        def ask(path, *command):
            print(json.dumps([*(command or ["info"]), str(path)]), file=process.stdin, flush=True)
            status, errors = json.loads(process.stdout.readline())
            assert (status, errors.count("\n")) == (2, 1), errors
            assert str(path) in errors
            return errors

        yield ask


def gzip_bomb(start, filler):
    """4 GiB, in members of 1 MiB."""
    return gzip.compress(start) + gzip.compress(filler * (MIB // len(filler))) * 4096


def zstd_bomb(start=b""):
    """4 GiB in one frame, of blocks that each repeat a zero."""
    first = (len(start) << 3).to_bytes(3, "little") + start
    repeat = ((128 << 10) << 3 | 2).to_bytes(3, "little") + b"\0"
    return zstandard.FRAME_HEADER + b"\0\x58" + first + repeat * 32768 + b"\1\0\0"


def lz4_bomb():
    """2 GiB in one frame, of independent blocks."""
    one = lz4.frame.compress(
        bytes(4 * MIB), block_size=lz4.frame.BLOCKSIZE_MAX4MB, block_linked=False, store_size=False
    )
    return one[:7] + one[7:-4] * 512 + one[-4:]


def ros1_record(data, **fields):
    cells = [name.encode() + b"=" + value for name, value in fields.items()]
    header = b"".join(struct.pack("<I", len(cell)) + cell for cell in cells)
    return struct.pack("<I", len(header)) + header + struct.pack("<I", len(data)) + data


def ros1_bag(compression, packed, claimed):
    chunk = ros1_record(packed, op=b"\5", compression=compression, size=struct.pack("<I", claimed))
    return b"#ROSBAG V2.0\n" + ros1_record(b"", op=b"\3", index_pos=bytes(8)) + chunk


def mcap_bag(compression, packed, claimed):
    body = struct.pack("<16xQII", claimed, 0, len(compression)) + compression
    body += struct.pack("<Q", len(packed)) + packed
    return MCAP + struct.pack("<BQ", 6, len(body)) + body


def npy(shape):
    file = io.BytesIO()
    np.lib.format.write_array_header_1_0(
        file, {"descr": "<u2", "fortran_order": False, "shape": shape}
    )
    return file.getvalue() + bytes(100_000)


FILES = {
    "empty.csv": (lambda: b"", "no column named"),
    "empty.csv.gz": (lambda: b"", "no column named"),
    "empty.dat": (lambda: b"", "is empty"),
    "empty.bag": (lambda: b"", "is empty"),
    "empty.db3": (lambda: b"", "is empty"),
    "empty.mcap": (lambda: b"", "is empty"),
    "cut.csv.gz": (lambda: gzip.compress(RADAR)[:15], "no column named"),
    "cut.bag": (lambda: b"#ROSBAG V2.0\nE\0\0\0\4", "cut short"),
    "cut.db3": (lambda: b"SQLite format 3\0\x10\0\1\1", "cut short"),
    "magic.mcap": (lambda: MCAP[:5], "cut short"),
    "000001-radar.mcap": (lambda: MCAP + b"\1\x30" + bytes(7) + b"\x0c\0\0\0radar-s", "cut short"),
    "old.bag": (lambda: b"#ROSBAG V1.2\n" + bytes(99), "before 2.0"),
    "page.bag": (lambda: b"<html>404</html>", "not a ROS bag"),
    "noise.mcap": (lambda: np.random.default_rng(0).bytes(MIB), "not a ROS bag"),
    "noise.csv": (lambda: np.random.default_rng(0).bytes(MIB), "no column named"),
    "array.dat": (lambda: npy((4, 3, 32, 64)), "NumPy array"),
    "zeros.csv.gz": (lambda: gzip_bomb(b"", b"\0"), "no column named"),
    "zero-rows.csv.gz": (lambda: gzip_bomb(RADAR, b"\0"), "zero bytes"),
    "one-line.csv.gz": (lambda: gzip_bomb(RADAR, b"1"), "longer than"),
    "blank.csv.gz": (lambda: gzip_bomb(RADAR, b",,,,,,\n"), "without a row"),
    "one-frame.csv.gz": (lambda: gzip_bomb(RADAR, b"0,0,1,1,1,1,1\n"), "more than 10000 points"),
    "bz2.bag": (lambda: ros1_bag(b"bz2", bz2.compress(bytes(8 * MIB)), MIB), "unpacks to over"),
    "lz4.bag": (lambda: ros1_bag(b"lz4", lz4_bomb(), 128 * MIB), "unpacks to over"),
    "honest.bag": (lambda: ros1_bag(b"lz4", lz4_bomb(), 2048 * MIB), "limit is 128 MiB"),
    "header.bag": (lambda: b"#ROSBAG V2.0\n" + b"\xff" * 99, "cut short or damaged"),
    "zstd.mcap": (lambda: mcap_bag(b"zstd", zstd_bomb(), 128 * MIB), "unpacks to over"),
    "lz4.mcap": (lambda: mcap_bag(b"lz4", lz4_bomb(), MIB), "unpacks to over"),
    "terabytes.mcap": (lambda: mcap_bag(b"zstd", zstd_bomb(), 1 << 44), "limit is 128 MiB"),
    "record.mcap": (lambda: MCAP + struct.pack("<BQ", 1, 1 << 44), "cut short or damaged"),
    "zeros.db3.zstd": (zstd_bomb, "not a ROS bag"),
    "whole.db3.zstd": (lambda: zstd_bomb(b"SQLite format 3\0"), "over 1000 times its size"),
}
ARRAYS = {
    "empty": (b"", "not a NumPy array"),
    "terabytes": (npy((10**9, 3, 32, 64)), "over 1 TiB"),
    "wide": (npy((1, 10**6, 10**6, 64)), "has the shape"),
    "negative": (npy((-1, 3, 32, 64)), "no frames"),
    "header of 4 GB": (b"\x93NUMPY\2\0\xff\xff\xff\xff{", "not a NumPy array"),
    "no whole frame": (npy((4, 3, 32, 64))[:5000], "cut short"),
}


@pytest.mark.parametrize("name", FILES)
def test_files(refusal, tmp_path, name):
    make, words = FILES[name]
    (tmp_path / name).write_bytes(make())
    assert words in refusal(tmp_path / name)


def test_a_folder_of_recordings_that_are_cut_in_their_headers(refusal, tmp_path):
    for name in ("000001-front.mcap", "000002-rear.mcap"):
        (tmp_path / name).write_bytes(MCAP)
    assert "cut short" in refusal(tmp_path)


@pytest.mark.parametrize("name", ARRAYS)
def test_arrays(refusal, tmp_path, name):
    shape = {"fmcw_single_shape": default_profile().settings.as_dict()}
    (tmp_path / "config.json").write_text(json.dumps({"device_config": shape}))
    (tmp_path / "radar.npy").write_bytes(ARRAYS[name][0])
    assert ARRAYS[name][1] in refusal(tmp_path / "radar.npy")


def test_bombs_beside_a_sound_file(refusal, save_recording, tmp_path):
    (tmp_path / "radar.csv").write_bytes(RADAR + b"1,0,1,1,1,1,1\n")
    (tmp_path / "imu.csv.gz").write_bytes(gzip_bomb(IMU, b"0,0,0,9,0,0,0\n"))
    assert "t stands still" in refusal(tmp_path)
    sensor = save_recording(tmp_path / "fusion", np.ones((2, 3, 32, 64), np.uint16))
    (sensor / "radar_timestamp.csv").write_bytes(gzip_bomb(b"", b"\n"))
    assert "must hold 2 times" in refusal(sensor)


def test_absurd_topics(refusal, bags, tmp_path):
    lidar = bags.cloud(1, np.ones(1, [("x", "<f4")]))
    assert "\x1b" not in refusal(bags.save(tmp_path, [("/a\n\x1b[2J", 1, lidar)], "bag"))
    many = [each for number in range(65) for each in bags.radar(1, f"/radar{number}")]
    assert "over 64 radars" in refusal(bags.save(tmp_path, many))


@pytest.mark.parametrize("sound_frames", [0, 2])
@pytest.mark.parametrize(
    "claim",
    [{"width": 10**9}, {"width": 2**32 - 1, "height": 2**32 - 1}, {"point_step": 2**31}],
    ids=str,
)
def test_a_cloud_that_claims_too_much(refusal, bags, tmp_path, claim, sound_frames):
    absurd = ("/radar", bags.start_ns, bags.cloud(1, bags.points(0), **claim))
    path = bags.save(tmp_path, [*bags.radar(sound_frames, "/radar"), absurd], "bag")
    assert "/radar claims" in refusal(path)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ("UPDATE messages SET data = :bomb", "unpacks to over 4 MiB"),
        ("UPDATE messages SET data = x'00010000ffffffffffffffffffffffff'", "is damaged"),
        ("DROP TABLE topics", "not a ROS 2 bag"),
        ("ALTER TABLE messages RENAME data TO other", "no such column"),
    ],
)
def test_databases(refusal, bags, tmp_path, change, words):
    file = bags.save_file(tmp_path, bags.radar(1), "db3")
    with closing(sqlite3.connect(file, isolation_level=None)) as database:
        database.execute(change, {"bomb": zstd_bomb()})
    assert words in refusal(file)

import csv
import gzip
import io
import os
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from radar_drivers import awr1843, bgt60tr13c
from radar_drivers.errors import InputError
from radar_stream.batch import pool
from radar_stream.batch.options import Options, share_out
from radar_stream.batch.report import COLUMNS, Outcome, to_csv
from radar_stream.batch.sources import Source, find_sources
from radar_stream.captures import describe
from radar_stream.gesture.model import SHIPPED as GESTURE_MODEL
from radar_stream.odometry.model import SHIPPED as ODOMETRY_MODEL
from radar_stream.settings import CaptureSettings, EstimatorSettings

SOURCES = [Source(Path(kind), kind) for kind in ("ti", "drive", "bag", "fusion")]


def test_captures_are_found_once_and_other_files_passed_over(
    tmp_path, save_drive, save_ti, save_recording
):
    samples = np.zeros((1, *bgt60tr13c.default_profile().chirps.shape), np.uint16)
    table = (save_drive(tmp_path / "a/drive") / "radar.csv").read_bytes()
    for name in ("a/drive/raw.dat", "a/b/misnamed.txt", ".hidden/old.dat"):
        save_ti(tmp_path / name)
    save_recording(tmp_path / "hand", samples)
    save_recording(tmp_path / "pair", samples).rename(tmp_path / "pair/RadarIfxAvian_01")
    save_recording(tmp_path / "pair", samples)
    (tmp_path / "ros2").mkdir()
    for name, content in {
        "lone.csv.gz": gzip.compress(table),
        "prices.csv": b"item,cost\n",
        "radar.cfg": b"sensorStop\n",
        "metadata.yaml": b"",
        "cut.dat": b"",
        "ros1.bag": b"#ROSBAG V2.0\n",
        "batch.csv": to_csv([Outcome(Path(), Path(), error=InputError("no t,x,y,z,doppler,snr"))]),
        "ros1.bag.md5": b"0",
        "ros2/ros2_0.db3": b"",
        "ros2/ros2_1.db3": b"",
        "ros2/ros2_1.db3-wal": b"",
    }.items():
        (tmp_path / name).write_bytes(content)
    (tmp_path / "a/loop").symlink_to(tmp_path)
    os.mkfifo(tmp_path / "pipe.dat")
    found = find_sources([tmp_path, tmp_path / "a/../hand"])
    assert [(str(each.path.relative_to(tmp_path)), each.kind) for each in found] == [
        ("a/b/misnamed.txt", "ti"),
        ("a/drive", "drive"),
        ("cut.dat", "ti"),
        ("hand", "fusion"),
        ("lone.csv.gz", "csv"),
        ("pair/RadarIfxAvian_00", "fusion"),
        ("pair/RadarIfxAvian_01", "fusion"),
        ("ros1.bag", "bag"),
        ("ros2", "bag"),
    ]
    assert len(found[-1].files()) == 3
    misnamed = (tmp_path / "ros1.bag").rename(tmp_path / "ros1.old")
    assert find_sources([misnamed]) == [Source(misnamed, "bag")]


def test_every_file_that_is_read_counts_as_an_input(tmp_path, save_drive, save_recording):
    drive, hand = save_drive(tmp_path / "drive"), tmp_path / "hand"
    sensor = save_recording(hand, np.zeros((1, 3, 32, 64), np.uint16))
    (sensor / "radar_timestamp.csv").write_text("0\n")
    (drive / "imu.csv").write_text("t,ax,ay,az,gx,gy,gz\n0,0,0,9.8,0,0,0\n")
    for name in ("rig.toml", "doppler.toml", "notes.txt"):
        (drive / name).touch()
    for source in find_sources([drive, hand]):
        with mock.patch.object(Path, "open", autospec=True, side_effect=Path.open) as opened:
            describe(source.path)
        read = {call.args[0] for call in opened.call_args_list}
        assert {file for file in read if tmp_path in file.parents} == set(source.files())


def takers(name, part=None, **estimator):
    given = Options(CaptureSettings(**part or {}), EstimatorSettings(**estimator))
    shares = zip(SOURCES, share_out(given, SOURCES), strict=True)
    return [source.kind for source, share in shares if share.values()[name] is not None]


def test_an_option_goes_to_the_captures_that_it_applies_to(tmp_path, save_recording):
    clouds, rig = ["ti", "drive", "bag"], tmp_path / "rig.toml"
    rig.touch()
    cfg = Path(awr1843.__file__).with_name("odometry.cfg")
    settings = save_recording(tmp_path, np.zeros(1)) / "config.json"
    assert takers("rig", {"rig": rig}) == clouds
    assert takers("profile", {"profile": cfg}) == ["ti"]
    assert takers("profile", {"profile": settings}) == ["fusion"]
    assert takers("imu_topic", {"imu_topic": "/imu"}) == ["bag"]
    assert takers("end", {"end": 1}) == [*clouds, "fusion"]
    assert takers("rotate", rotate=0) == ["fusion"]
    assert takers("model", model=ODOMETRY_MODEL) == clouds
    assert takers("model", model=GESTURE_MODEL) == ["fusion"]


def test_an_option_that_can_serve_nothing_is_refused(tmp_path):
    with pytest.raises(InputError, match="--rotate applies to none"):
        share_out(Options(CaptureSettings(), EstimatorSettings(rotate=0)), SOURCES[:3])
    for name in ("rig", "profile"):
        with pytest.raises(InputError, match="absent"):
            takers(name, {name: tmp_path / "absent"})


@given(st.text(st.characters() | st.sampled_from('=+-@\t\r\n ",;\udcff'), min_size=1))
@example("=1+1")
@example(" @SUM(A1)")
def test_any_text_stays_one_cell_of_text(text):
    outcome = Outcome(Path(text), Path(), "failed", error=InputError(text))
    header, row = csv.reader(io.StringIO(to_csv([outcome]).decode(), newline=""))
    assert (tuple(header), len(row)) == (COLUMNS, len(COLUMNS))
    for cell in row:
        assert cell.isprintable()
        assert not cell.lstrip().startswith(tuple("=+-@"))


def test_the_pool_is_an_executor_that_outlives_its_workers():
    with pool.LocalPool(1) as executor:
        first, second = executor.submit(os.getpid), executor.submit(os.getpid)
        fatal, wrong = executor.submit(os._exit, 3), executor.submit(int, "x")
        threads = executor.submit(os.getenv, "OPENBLAS_NUM_THREADS")
    assert first.result() == second.result() != os.getpid()
    assert isinstance(fatal.exception(), pool.WorkerLostError)
    assert isinstance(wrong.exception(), ValueError)
    assert threads.result() == "1"


def test_a_container_s_quota_limits_the_jobs(tmp_path, monkeypatch):
    monkeypatch.setattr(pool, "_CPU_QUOTA", tmp_path / "cpu.max")
    unlimited = pool.usable_cores()
    for quota, cores in (("max 100000", unlimited), ("50000 100000", 1)):
        (tmp_path / "cpu.max").write_text(quota)
        assert pool.usable_cores() == cores

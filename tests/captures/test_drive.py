import gzip
import tracemalloc
import zlib
from unittest import mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from radar_drivers.errors import InputError
from radar_stream import table
from radar_stream.captures import drive, open_capture
from radar_stream.captures.drive import DriveFolder
from radar_stream.readings import Frame, ImuBatch
from radar_stream.settings import CaptureSettings

HEADER = "t,frame,x,y,z,doppler,snr\n"
IMU_HEADER = "t,ax,ay,az,gx,gy,gz\n"
ROWS = "0.5,0,1.5,2,-3,0.25,10\n0.5,0,4,5,6,-1,11.5\n0.6,1,7,8,9,0,12\n"
PLAIN = HEADER + ROWS
FRAMES = [
    (0, 500_000_000, [[1.5, 2, -3, 0.25, 10], [4, 5, 6, -1, 11.5]]),
    (1, 600_000_000, [[7, 8, 9, 0, 12]]),
]


def write(folder, radar, imu=None):
    (folder / "radar.csv").write_bytes(radar.encode())
    if imu is not None:
        (folder / "imu.csv").write_text(IMU_HEADER + imu)
    return DriveFolder(folder)


def frames(capture):
    return [(f.index, f.stamp_ns, f.cloud.points.tolist()) for f in capture if isinstance(f, Frame)]


def each_line(change):
    return "".join(change(line) + "\n" for line in PLAIN.splitlines())


def quoted(line):
    return ",".join(f'"{cell}"' for cell in line.split(","))


SPELLINGS = {
    "plain": PLAIN,
    "Windows": "\ufeff" + PLAIN.replace("\n", "\r\n"),
    "no last newline": PLAIN.strip() + ".0",
    "capitals": PLAIN.upper(),
    "semicolons": PLAIN.replace(",", ";"),
    "tabs": PLAIN.replace(",", "\t"),
    "spaces": PLAIN.replace(",", "   "),
    "padded": PLAIN.replace(",", " , "),
    "decimal commas": PLAIN.replace(",", ";").replace(".", ","),
    "minus signs": PLAIN.replace("-", "\N{MINUS SIGN}"),
    "quoted": each_line(quoted),
    "quoted decimal commas": each_line(quoted).replace(".", ","),
    "title": "Drive 7, east hall\n\n" + PLAIN,
    "numpy header": "# " + PLAIN,
    "empty rows": PLAIN.replace("\n", "\n\n,,,,,,\n# note\n"),
    "reordered": each_line(lambda line: ",".join(line.split(",")[::-1])),
    "trailing separator": each_line(lambda line: line + ","),
    "extra column": each_line(lambda line: '"a, b.",' + line),
    "pandas index": "," + HEADER + "".join(f"{i},{r}\n" for i, r in enumerate(ROWS.split())),
}


@pytest.mark.parametrize("text", SPELLINGS.values(), ids=SPELLINGS)
def test_every_spelling_gives_the_same_frames(tmp_path, text):
    assert frames(write(tmp_path, text)) == FRAMES


def test_gzip(tmp_path):
    packed = gzip.compress(PLAIN.encode())
    (tmp_path / "radar.csv.gz").write_bytes(packed)
    assert frames(DriveFolder(tmp_path)) == FRAMES
    (tmp_path / "radar.csv.gz").write_bytes(packed[:-8] + b"\1" * 8)
    with pytest.raises(InputError, match=r"cannot read .*radar\.csv\.gz"):
        frames(DriveFolder(tmp_path))
    with pytest.raises(InputError, match="keep one"):
        write(tmp_path, PLAIN)


@pytest.mark.parametrize("snr", [None, "nan", "", "NA", "inf"])
def test_snr_is_optional(tmp_path, snr):
    text = "t,frame,x,y,z,doppler\n0,0,1,2,3,4" if snr is None else f"{HEADER}0,0,1,2,3,4,{snr}"
    (frame,) = write(tmp_path, text)
    np.testing.assert_array_equal(frame.cloud.points, [[1, 2, 3, 4, np.nan]])


def test_points_that_are_not_finite_are_dropped_and_counted(tmp_path):
    capture = write(tmp_path, PLAIN + "0.6,1,nan,0,0,0,1\n0.7,2,0,0,1e99,0,1\n0.7,2,0,0,0,,1\n")
    assert frames(capture) == [*FRAMES, (2, 700_000_000, [])]
    assert capture.describe()["damage"]["non_finite_points"] == 3


def test_a_gap_becomes_empty_frames(tmp_path):
    capture = write(tmp_path, HEADER + "1.0,5,1,0,0,0,1\n1.3,8,1,0,0,0,1\n")
    assert [(index, time_ns // 10**6, len(p)) for index, time_ns, p in frames(capture)] == [
        (5, 1000, 1),
        (6, 1100, 0),
        (7, 1200, 0),
        (8, 1300, 1),
    ]
    facts = capture.describe()
    assert (facts["frames"], facts["empty_frames"], facts["duration_s"]) == (4, 2, 0.3)


@given(st.integers(0, 2 * 10**15))
def test_unix_time_keeps_its_microseconds(tmp_path_factory, time_us):
    row = f"{time_us // 10**6}.{time_us % 10**6:06},0,1,0,0,0,1"
    (frame,) = write(tmp_path_factory.mktemp("drive"), HEADER + row)
    assert frame.cloud.time_ns == time_us * 1000


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("", "no column named t, frame"),
        (HEADER, "no rows"),
        (HEADER + "0.5,0,1", "cut short in its first row"),
        (PLAIN.replace("doppler", "v"), "no column named doppler"),
        (PLAIN.replace("snr", "X"), "two columns named x"),
        (PLAIN + "\n0.7,2,1,oops,0,0,1\n", "line 6: y is 'oops'"),
        (PLAIN + "#DIV/0!,2,1,0,0,0,1\n", "line 5: t is '#DIV/0!'"),
        (PLAIN + "0.7,2,1,\n", "line 5: 4 values under a header of 7"),
        (PLAIN.replace(".", ","), "line 2: 10 values .* decimal commas"),
        (SPELLINGS["decimal commas"] + "0,7;2;1.234;0;0;0;1\n", "line 5: x is '1.234'"),
        (SPELLINGS["semicolons"] + "0.7;2;1,234;0;0;0;1\n", "line 5: x is '1,234'"),
        (PLAIN + "0.7,0,1,0,0,0,1\n", "line 5: frame goes back"),
        (PLAIN + "0.7,2.5,1,0,0,0,1\n", "line 5: frame must be a whole number"),
        (PLAIN + "0.7,4000000000,1,0,0,0,1\n", "line 5: frame skips more than 10000"),
        (PLAIN + "1700000000000,2,1,0,0,0,1\n", "line 5: t must be a time in seconds"),
        (PLAIN + ",2,1,0,0,0,1\n", "line 5: t must be"),
        (PLAIN + "1" * 10**6, "line 5: longer than"),
        (HEADER + "0,0,1,0,0,0,1\n" * (drive.MAX_POINTS_PER_FRAME + 1), "line 10002: more than"),
    ],
    ids=lambda value: value[-24:],
)
def test_a_bad_file_is_refused_by_name_and_line(tmp_path, text, complaint):
    with pytest.raises(InputError, match=rf"radar\.csv.*{complaint}"):
        frames(write(tmp_path, text))


@given(st.integers(0, len(PLAIN)), st.text('\n\r\0",;. #-e1x\u0663', max_size=5))
def test_damage_gives_finite_points_or_an_input_error(tmp_path_factory, at, patch):
    try:
        clouds = list(write(tmp_path_factory.mktemp("drive"), PLAIN[:at] + patch + PLAIN[at:]))
    except InputError:
        return
    assert all(np.isfinite(frame.cloud.points[:, :4]).all() for frame in clouds)


@given(
    counts=st.lists(st.integers(0, 4), max_size=12),
    imu_ms=st.lists(st.integers(0, 1500), max_size=30).map(sorted),
    block_chars=st.integers(1, 200),
)
def test_any_block_size_gives_every_reading_in_order(tmp_path_factory, counts, imu_ms, block_chars):
    counts, imu_ms = [1, *counts, 1], [0, *imu_ms]
    radar = "".join(f"{i / 10},{i},{k},0,0,0,1\n" for i, n in enumerate(counts) for k in range(n))
    imu = "".join(f"{ms / 1000},0,0,9.8,0,0,0\n" for ms in imu_ms)
    with mock.patch.object(table, "_BLOCK_CHARS", block_chars):
        readings = list(write(tmp_path_factory.mktemp("drive"), HEADER + radar, imu))
    assert [len(points) for _, _, points in frames(readings)] == counts
    given_ms = []
    for reading in readings:
        if isinstance(reading, ImuBatch):
            given_ms += (reading.samples.time_ns // 10**6).tolist()
        else:
            assert given_ms == [ms for ms in imu_ms if ms <= reading.index * 100]


def test_imu_rows_that_are_not_finite_are_dropped_and_counted(tmp_path):
    capture = write(tmp_path, PLAIN, "0.4,1,2,3,4,5,6\n0.45,nan,0,0,0,0,0\n")
    samples = next(iter(capture)).samples
    assert samples.acceleration_mps2.tolist() == [[1, 2, 3]]
    assert samples.angular_velocity_radps.tolist() == [[4, 5, 6]]
    assert capture.describe()["damage"]["dropped_imu_samples"] == 1


def imu_times_ms(capture):
    batches = [reading for reading in capture if isinstance(reading, ImuBatch)]
    return [time_ns // 10**6 for batch in batches for time_ns in batch.samples.time_ns.tolist()]


@pytest.mark.parametrize("block_chars", [1, 30, 1000])
@pytest.mark.parametrize(
    "row",
    [
        "0.35,0,0,9.8,0,0,32767",
        "0.35,0,0,-401,0,0,0",
        "0.35,0,0,0,0,0,0",
        "0,0,0,9.8,0,0,0",
        "99999,0,0,9.8,0,0,0",
    ],
)
def test_one_absurd_imu_row_costs_only_itself(tmp_path, monkeypatch, row, block_chars):
    monkeypatch.setattr(table, "_BLOCK_CHARS", block_chars)
    rows = [f"0.{tenths},0,0,9.8,0,0,0" for tenths in range(1, 7)]
    capture = write(tmp_path, PLAIN, "\n".join([*rows[:3], row, *rows[3:], ""]))
    assert imu_times_ms(capture) == [100, 200, 300, 400, 500, 600]
    assert capture.describe()["damage"]["dropped_imu_samples"] == 1


def test_imu_limits_follow_the_units_of_the_rig_in_use(tmp_path):
    capture = write(tmp_path, PLAIN, "0.4,0,0,99,0,0,0\n0.5,0,0,1,0,0,500\n")
    assert imu_times_ms(capture) == [400]
    rig = tmp_path / "other.toml"
    rig.write_text('[imu]\nacceleration_unit = "g"\nangular_velocity_unit = "deg/s"\n')
    assert imu_times_ms(open_capture(tmp_path, CaptureSettings(rig=rig))) == [500]
    rig.rename(tmp_path / "rig.toml")
    assert imu_times_ms(capture) == [500]


def test_an_imu_in_raw_counts_is_refused_and_not_ignored(tmp_path):
    with pytest.raises(InputError, match=r"no usable sample\. It reads 12 40 16384 3 1 2"):
        frames(write(tmp_path, PLAIN, "0.5,12,40,16384,3,1,2\n"))


@pytest.mark.parametrize(
    ("times", "complaint"),
    [((0.5, 0.4), "line 3: t goes back"), ((1.7e9,), "one clock"), ((-90, -80), "one clock")],
)
def test_an_imu_on_a_wrong_clock_is_refused(tmp_path, times, complaint):
    with pytest.raises(InputError, match=rf"imu\.csv.*{complaint}"):
        frames(write(tmp_path, PLAIN, "".join(f"{t},0,0,9.8,0,0,0\n" for t in times)))


def logged(columns, count, number_format):
    """A logger's file, and its numbers as they are read when it is whole."""
    values = np.random.default_rng(0).normal(0, 8, (count, columns))
    rows = [[format(value, number_format) for value in row] for row in values.tolist()]
    return [",".join(row) for row in rows], np.array(rows, float)


@pytest.mark.parametrize("number_format", [".3f", "", ".6g", ".4e"])
@pytest.mark.parametrize("columns", [4, 5])
@pytest.mark.parametrize("tail", ["", "\0" * 20_000], ids=["cut", "zeros"])
def test_a_torn_last_line_never_gives_a_wrong_value(tmp_path, number_format, columns, tail):
    cells, values = logged(columns, 30, number_format)
    header = HEADER if columns == 5 else HEADER.replace(",snr", "")
    text = header + "".join(f"{i / 10},{i},{row}\n" for i, row in enumerate(cells))
    last_row = text.rindex("\n", 0, -1) + 1
    for end in range(last_row + 1, len(text) - 1):
        capture = write(tmp_path, text[:end] + tail)
        points = np.concatenate([frame.cloud.points for frame in capture])[:, :columns]
        assert len(points) == 30 - capture.losses.dropped_points >= 29
        known = ~np.isnan(points)
        assert known.sum() >= points.size - 1
        np.testing.assert_array_equal(points[known], values.astype("f4")[: len(points)][known])
        assert capture.describe()["warnings"]


def test_a_torn_imu_line_is_dropped_and_counted(tmp_path):
    capture = write(tmp_path, PLAIN, "0.4,0,0,9.8,0,0,0.125\n0.5,0,0,9.8,0,0,0.1")
    assert imu_times_ms(capture) == [400]
    damage = capture.describe()["damage"]
    assert (damage["dropped_imu_samples"], damage["cut_files"]) == (1, 1)


@given(share=st.floats(0.2, 1), zeros=st.sampled_from([0, 4096]))
def test_a_cut_gzip_gives_every_whole_row_before_the_cut(tmp_path_factory, share, zeros):
    cells, values = logged(5, 200, ".3f")
    text = HEADER + "".join(f"{i / 10},{i},{row}\n" for i, row in enumerate(cells))
    packed = gzip.compress(text.encode(), mtime=0)
    packed = packed[: int(share * (len(packed) - 9))].rstrip(b"\0")
    (file := tmp_path_factory.mktemp("table") / "log").write_bytes(packed + bytes(zeros))
    whole_rows = zlib.decompressobj(31).decompress(packed).count(b"\n") - 1
    capture = open_capture(file)
    points = np.concatenate([frame.cloud.points for frame in capture])
    np.testing.assert_array_equal(points, values[:whole_rows].astype("f4"))
    assert capture.losses.dropped_points == 1
    assert capture.describe()["damage"]["cut_files"] == 1


@pytest.mark.parametrize("name", ["walk.csv", "walk.dat", "walk.bag", "walk.csv.gz"])
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_lone_table_opens_under_any_name(tmp_path, name, pack):
    (tmp_path / name).write_bytes(pack(SPELLINGS["title"].encode()))
    capture = open_capture(tmp_path / name)
    assert frames(capture) == FRAMES
    assert (capture.describe()["format"], capture.progress) == ("radar-table", 1)


def test_progress_rises_through_the_file(tmp_path):
    capture = write(tmp_path, HEADER + "".join(f"{i},{i},1,2,3,4,5\n" * 100 for i in range(600)))
    shares = [capture.progress for _ in capture]
    assert shares == sorted(shares)
    assert 0 < shares[0] < 0.5 < shares[-1] == 1


def test_memory_does_not_grow_with_the_file(tmp_path):
    def peak_bytes(count):
        rows = "".join(f"{i / 10:07.1f},{i:05},1.25,2.5,3.75,0.125,20\n" * 50 for i in range(count))
        capture = write(tmp_path, HEADER + rows)
        tracemalloc.start()
        try:
            assert capture.describe()["frames"] == count
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak_bytes(2400) < 1.2 * peak_bytes(600)


def test_every_real_drive_reads_as_numpy_reads_it(real_data):
    files = sorted(real_data.glob("drives/*/*/radar.csv.gz"))[::5]
    assert files
    for file in files:
        rows = np.loadtxt(file, delimiter=",", skiprows=1)
        clouds = [frame.cloud for frame in DriveFolder(file.parent) if isinstance(frame, Frame)]
        assert len(clouds) == rows[-1, 1] + 1
        points = np.concatenate([cloud.points for cloud in clouds])
        np.testing.assert_array_equal(points, rows[:, 2:].astype(np.float32))

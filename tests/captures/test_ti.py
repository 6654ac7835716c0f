import csv
import tracemalloc
from itertools import islice

import numpy as np
import pytest

from radar_drivers.awr1843 import Awr1843, Emulator, default_profile, load_profile, looped
from radar_drivers.awr1843.emulator.encoding import encode_packet
from radar_drivers.errors import InputError
from radar_stream.captures.ti import HEAD_BYTES, TiCapture, looks_like_ti_capture

PROFILE = default_profile()
LOG = b"sensorStop\nDone\n\rmmwDemo:/>flushCfg\nDone\n\rmmwDemo:/>"


def packet(number, size=2, version=0x03060000):
    points = np.full((size, 5), 1.7, np.float32)
    return encode_packet(
        points,
        PROFILE.subframes[0],
        version=version,
        frame_number=number,
        cycles=number * 20_000_000,
    )


@pytest.fixture
def saved(tmp_path):
    def save(*pieces):
        path = tmp_path / "capture.dat"
        path.write_bytes(b"".join(pieces))
        return path

    return save


@pytest.fixture(scope="module")
def manifest(real_data):
    with (real_data / "ti/MANIFEST.tsv").open() as file:
        rows = list(csv.DictReader(file, delimiter="\t"))
    return [row | {"path": real_data / "ti" / row["file"]} for row in rows]


def test_a_capture_is_described_with_its_damage(saved):
    damaged = packet(12)[:-20]
    path = saved(bytes(5000), packet(10), packet(11, 0), damaged, packet(13), packet(14)[:50])
    capture = TiCapture(path)
    found = capture.describe()
    assert len(list(capture)) == capture.counters.frames == 3
    assert (found["platform"], found["sdk"]) == ("xWR1843", "03.06.00.00")
    assert (found["frames"], found["points"], found["empty_frames"]) == (3, 4, 1)
    assert found["duration_s"] == pytest.approx(0.3)
    assert found["damage"] == {
        "damaged_packets": 1,
        "missed_frames": 1,
        "non_finite_points": 0,
        "discarded_bytes": 5000 + len(damaged),
        "truncated_bytes": 50,
    }


def test_clouds_start_at_zero_and_carry_the_profiles_step(saved):
    path = saved(packet(214), packet(215), packet(216)[:-1], b"\x02")
    assert [cloud.time_ns for cloud in TiCapture(path)] == [0, 100_000_000, 200_000_000]
    assert next(iter(TiCapture(path))).doppler_step_mps is None
    assert next(iter(TiCapture(path, PROFILE))).doppler_step_mps == PROFILE.doppler_step_mps


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"", "is empty"),
        (LOG, "log of the command port"),
        (bytes(999), "holds no TI packet"),
        (packet(1)[:60], "ends before its first frame"),
        (packet(1)[:60] * 9, "no sound frame"),
        ((packet(1) * 9).decode(errors="replace").encode(), "saved as text"),
        (packet(1, version=0x04000000) * 9, "capture.dat: .*SDK 4"),
    ],
    ids=["empty", "log", "zeros", "cut", "damaged", "text", "other"],
)
def test_a_file_without_frames_says_why(saved, content, words):
    capture = TiCapture(saved(content))
    for read in (capture.describe, lambda: list(capture)):
        with pytest.raises(InputError, match=words):
            read()


def test_absent_files_and_huge_ones_of_something_else(tmp_path):
    path = tmp_path / "adc.bin"
    with pytest.raises(InputError, match="Cannot read"):
        TiCapture(path).describe()
    with path.open("wb") as file:
        file.truncate(1 << 26)
    with pytest.raises(InputError, match="first 16 MiB"):
        TiCapture(path).describe()


def test_memory_stays_far_below_the_size_of_the_file(saved):
    path = saved(*(packet(number, 250) for number in range(1500)))
    tracemalloc.start()
    frames = sum(1 for _ in TiCapture(path))
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert frames == 1500
    assert peak_bytes < path.stat().st_size / 5


def test_captures_are_told_from_profiles():
    assert looks_like_ti_capture(bytes(9000) + packet(1))
    assert looks_like_ti_capture(LOG)
    assert not looks_like_ti_capture(b"% Paste at mmwDemo:/>\n" + PROFILE.text.encode())


def test_real_captures_give_the_known_counts(manifest):
    rows = [row for row in manifest if row["kind"] == "capture"]
    assert rows
    for row in rows:
        found = TiCapture(row["path"]).describe()
        for key in ("frames", "points", "empty_frames", "sdk"):
            assert str(found[key]) == row[key], row["file"]
        assert found["damage"]["damaged_packets"] == 0


def test_other_real_files_are_refused_with_the_reason(manifest):
    reasons = {
        "capture-mangled": "saved as text",
        "capture-other-firmware": "people-counting|xWRL6432|vital-signs",
        "cli-transcript": "command port",
    }
    for row in manifest:
        head = row["path"].read_bytes()[:HEAD_BYTES]
        assert looks_like_ti_capture(head) != row["kind"].startswith("cfg"), row["file"]
        if row["kind"] in reasons:
            with pytest.raises(InputError, match=reasons[row["kind"]]):
                TiCapture(row["path"]).describe()


def test_a_real_sdk_2_capture_needs_its_profile_and_then_plays_live(manifest):
    [path] = [r["path"] for r in manifest if r["platform"] == "0xA1642" and "02.01" in r["sdk"]]
    with pytest.raises(InputError, match="--profile"):
        looped(TiCapture(path))
    capture = TiCapture(path, load_profile(path.with_name("AWR1642-SDK_2_1_0.cfg")))
    with (
        Emulator(looped(capture)) as board,
        Awr1843(PROFILE, board.port, board.data_port, patience_s=20) as radar,
    ):
        frames = []
        while len(frames) < 3:
            frames += radar.read()
    for frame, cloud in zip(frames, islice(capture, 3), strict=False):
        np.testing.assert_array_equal(frame.cloud.points[:, :4], cloud.points[:, :4])

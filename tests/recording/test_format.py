import io
import json
import resource
import struct
import subprocess
import sys
import zlib
from pathlib import Path

import msgpack
import msgspec
import numpy as np
import pytest
import zstandard
from hypothesis import given
from hypothesis import strategies as st
from mcap.reader import make_reader
from mcap.writer import CompressionType, Writer

import radar_stream
from radar_drivers import awr1843, bgt60tr13c
from radar_drivers.errors import InputError, RadarError
from radar_stream.captures import open_captures
from radar_stream.recording.files import find_parts
from radar_stream.recording.schema import checksum
from radar_stream.recording.shelf import claimed
from radar_stream.rig import Rig
from radar_stream.settings import RecordSettings

FIXTURE = Path(__file__).parent / "format-1"
"""Made by the simulator. Users have such files: never make it anew, add another beside it."""


def numbers(path, **options):
    return [frame.index for frame in radar_stream.open(path, **options).frames()]


@pytest.fixture(scope="module")
def whole(record, tmp_path_factory):
    [file] = record(tmp_path_factory.mktemp("whole"), 20)
    with file.open("rb") as opened:
        chunks = make_reader(opened).get_summary().chunk_indexes
    return file.read_bytes(), [chunk.chunk_start_offset + chunk.chunk_length for chunk in chunks]


def test_format_1_opens_whole():
    front, hand = (radar_stream.open(FIXTURE, radar=name) for name in ("front", "hand"))
    clouds = [frame.cloud.points for frame in front.frames()]
    assert (len(clouds), zlib.crc32(np.concatenate(clouds))) == (16, 2449812400)
    assert sum(len(batch.samples) for batch in front.imu()) == 80
    assert front.sensor.rig == Rig(translation_m=(0.1, 0, 0.2), motion="planar")
    assert len(list(front.poses())) == front.fidelity.comparison().results == 16
    samples = [frame.raw.samples for frame in hand.frames()]
    assert (len(samples), zlib.crc32(np.stack(samples))) == (37, 1039393085)
    list(hand.gestures())
    assert (hand.facts.rotate_deg, hand.fidelity.comparison().results) == (180, 1)


def test_the_raw_bytes_and_profiles_give_the_same_frames_again():
    front, hand = (radar_stream.open(FIXTURE, radar=name) for name in ("front", "hand"))
    decoder = awr1843.FrameDecoder(awr1843.parse_profile(front.capture.setup.profile))
    again = [f for read in front.capture.raw() for f in decoder.feed(read.data, read.received_ns)]
    assert len(again) >= 15
    for decoded, frame in zip(again, front.frames(), strict=False):
        np.testing.assert_array_equal(decoded.cloud.points, frame.cloud.points)
    assert (
        bgt60tr13c.parse_profile(hand.capture.setup.profile.encode()).chirps == hand.sensor.chirps
    )


def test_the_mcap_library_and_plain_msgpack_read_a_file():
    with (FIXTURE / "000002-front.mcap").open("rb") as file:
        reader = make_reader(file, validate_crcs=True)
        [metadata] = reader.iter_metadata()
        found = {channel.topic: msgpack.unpackb(m.data) for _, channel, m in reader.iter_messages()}
    assert found.keys() == {f"{kind}/front/" for kind in ("raw", "frame", "imu", "pose", "status")}
    assert found["pose/front/"]["frame"] == found["frame/front/"]["frame"]
    assert metadata.metadata["format_version"] == "1"
    assert len(json.loads(metadata.metadata["setup"])["estimator"]["model_sha256"]) == 64


def test_a_later_file_opens_alone_with_its_mounting():
    replay = radar_stream.open(FIXTURE / "000004-hand.mcap")
    list(replay.gestures())
    assert replay.facts.rotate_deg == 180
    assert replay.capture.gaps.unrecorded_inputs > 0


@pytest.mark.parametrize("tail", [b"", bytes(5000)], ids=["cut", "zeros"])
def test_a_file_that_ends_at_any_byte_gives_every_chunk_before_it(whole, tmp_path, tail):
    data, chunk_ends = whole
    near_edges = [end + step for end in chunk_ends for step in (-1, 0, 1)]
    for size in {*range(0, 900, 3), *range(900, len(data), 23), *near_edges}:
        (file := tmp_path / "cut.mcap").write_bytes(data[:size] + tail)
        if chunks := sum(end <= size for end in chunk_ends):
            assert numbers(file) == list(range(5 * chunks)), size
        else:
            with pytest.raises(InputError) as refusal:
                numbers(file)
            assert "\n" not in str(refusal.value)


@pytest.mark.parametrize("index", range(3))
def test_a_damaged_chunk_costs_only_itself(whole, tmp_path, caplog, index):
    data, chunk_ends = bytearray(whole[0]), whole[1]
    data[chunk_ends[index] - 100] ^= 1
    (file := tmp_path / "bad.mcap").write_bytes(data)
    replay = radar_stream.open(file)
    assert [frame.index for frame in replay.frames()] == [n for n in range(20) if n // 5 != index]
    assert "missing: 5, damaged stretches: 1" in caplog.text
    assert (replay.capture.gaps.bad_chunks, replay.capture.gaps.unrecorded_inputs) == (1, 5)


@given(st.data())
def test_altered_bytes_give_frames_that_were_recorded_or_a_clear_error(
    whole, tmp_path_factory, data
):
    content = bytearray(whole[0])
    for _ in range(3):
        content[data.draw(st.integers(0, len(content) - 1))] = data.draw(st.integers(0, 255))
    (file := tmp_path_factory.getbasetemp() / "altered.mcap").write_bytes(content)
    try:
        found = numbers(file)
    except InputError:
        return
    assert found == sorted(set(found) & set(range(20)))


def opening(setup, version="1", **options):
    writer = Writer(stream := io.BytesIO(), **options)
    writer.start("radar-stream")
    text = msgspec.json.encode(setup).decode()
    fields = {"format_version": version, "setup": text, "crc32": checksum(version, text)}
    writer.add_metadata("radar-stream", fields)
    return writer, stream


@pytest.mark.parametrize("compression", [CompressionType.LZ4, CompressionType.NONE])
def test_a_file_that_another_tool_has_repacked_opens(whole, setup, tmp_path, compression):
    writer, stream = opening(setup, compression=compression)
    channel = writer.register_channel("frame/radar/", "msgpack", 0)
    for _, _, message in make_reader(io.BytesIO(whole[0])).iter_messages():
        writer.add_message(channel, message.log_time, message.data, message.log_time)
    writer.finish()
    (tmp_path / "repacked").write_bytes(stream.getvalue())
    assert numbers(tmp_path / "repacked") == list(range(20))


def test_a_newer_format_is_named(setup, tmp_path):
    (tmp_path / "new.mcap").write_bytes(opening(setup, version="2")[1].getvalue())
    with pytest.raises(InputError, match=r"format '2'.*upgrade"):
        find_parts(tmp_path / "new.mcap")


def chunk(claimed_bytes, data):
    body = struct.pack("<QQQII4sQ", 0, 0, claimed_bytes, 0, 4, b"zstd", len(data)) + data
    return struct.pack("<BQ", 6, len(body)) + body


@pytest.mark.parametrize("kind", ["record", "chunk", "bomb", "frames"])
def test_absurd_sizes_are_refused_within_a_gigabyte(setup, tmp_path, kind):
    packer = zstandard.ZstdCompressor().compressobj()
    bomb = b"".join([*(packer.compress(bytes(1 << 24)) for _ in range(128)), packer.flush()])
    rest = {"record": struct.pack("<BQ", 6, 1 << 42), "chunk": chunk(1 << 42, bomb)}
    if kind == "frames":
        chirps = msgspec.to_builtins(bgt60tr13c.default_profile().chirps) | {
            "chirps_per_frame": 1 << 40
        }
        setup = msgspec.to_builtins(setup) | {"device": "bgt60tr13c", "chirps": chirps}
    (file := tmp_path / "a.mcap").write_bytes(
        opening(setup)[1].getvalue() + rest.get(kind, chunk(1 << 20, bomb))
    )
    result = subprocess.run(
        [sys.executable, "-m", "radar_stream", "replay", file, "--out", tmp_path / "out"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (1 << 30, 1 << 30)),
        capture_output=True,
    )
    assert (result.returncode, result.stderr.count(b"\n")) == (2, 1)


def test_files_follow_their_counter_and_none_is_overwritten(record, setup, tmp_path):
    (tmp_path / "999998-notes.mcap").write_text("mine")
    record(tmp_path, 100, split_size="10kB")
    assert (tmp_path / "999998-notes.mcap").read_text() == "mine"
    assert {"999999-radar.mcap", "1000001-radar.mcap"} < {file.name for file in tmp_path.iterdir()}
    assert numbers(tmp_path) == list(range(100))


def test_keep_deletes_only_the_oldest_recordings(record, setup, tmp_path):
    (tmp_path / "000001-notes.mcap").write_bytes(bytes(100_000))
    record(tmp_path, 50, msgspec.structs.replace(setup, run="earlier"))
    _, *files = record(tmp_path, 400, keep="60kB")
    assert (tmp_path / "000001-notes.mcap").exists()
    assert 45_000 < sum(file.stat().st_size for file in files) <= 60_000
    kept = numbers(tmp_path)
    assert kept == list(range(kept[0], 400))


def test_a_radar_whose_setup_changed_is_replayed_apart(record, setup, tmp_path):
    record(tmp_path, 5)
    record(tmp_path, 6, msgspec.structs.replace(setup, run="b", rig=Rig(motion="planar")))
    record(tmp_path, 7, msgspec.structs.replace(setup, run="c"))
    facts = {each.name: each.describe() for each in open_captures(tmp_path)}
    assert {name: each["frames"] for name, each in facts.items()} == {"radar": 12, "radar-2": 6}
    with pytest.raises(InputError, match="choose one of radar, radar-2"):
        radar_stream.open(tmp_path)


def test_a_file_with_a_damaged_setup_is_left_out_and_named(record, tmp_path, caplog):
    first, *_ = record(tmp_path, 60, split_size="10kB")
    first.write_bytes(first.read_bytes().replace(b"[0.0,0.0,0.0]", b"[1.0,0.0,0.0]"))
    assert 0 < numbers(tmp_path)[0] < numbers(tmp_path)[-1] == 59
    assert first.name in caplog.text


def test_a_disk_that_takes_nothing_is_left_no_empty_files(record, tmp_path):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (0, limits[1]))
    try:
        files = record(tmp_path, 20)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert files == []


def test_services_share_a_folder_unless_one_deletes(tmp_path):
    with claimed(tmp_path, RecordSettings()), claimed(tmp_path, RecordSettings()):
        deleting = claimed(tmp_path, RecordSettings(keep="1GB"))
        with pytest.raises(RadarError, match="a folder of its own"), deleting:
            pass


def test_skipped_frames_are_given_but_estimated_only_afresh(record, tmp_path):
    record(tmp_path, 5, skipped={2})
    exact, afresh = (radar_stream.open(tmp_path, afresh=flag).poses() for flag in (False, True))
    assert [pose.frame for pose in exact] == [0, 1, 3, 4]
    assert [pose.frame for pose in afresh] == numbers(tmp_path) == [0, 1, 2, 3, 4]

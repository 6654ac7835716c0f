"""Bytes to frames, fed from the emulated firmware with made-up times."""

import json
import random
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from radar_drivers.bgt60tr13c import FrameDecoder, Hardware, default_profile
from radar_drivers.bgt60tr13c.emulator.firmware import Firmware
from radar_drivers.bgt60tr13c.parser import PacketParser
from radar_drivers.bgt60tr13c.requests import DIALECTS
from radar_drivers.bgt60tr13c.slices import in_wire_order, pack, unpack
from radar_drivers.bgt60tr13c.wire import ERROR, FIRST, LAST, DataPacket, Response

ACK = Response(0x40, 0)
LATE_NS = 10**12


def run_of(profile, scene, frames):
    """The data packets of so many frames."""
    firmware, ask = Firmware(scene, Hardware(), 0), DIALECTS[4]
    size = profile.slice_samples
    for request in (
        ask.configure_data(size),
        ask.start_data(),
        ask.run_spi(profile.start_words(size)),
    ):
        firmware.receive(request.encode(), 0)
        assert firmware.output(0) == ACK.encode()
    end_ns = round(frames * profile.chirps.frame_period_s * 1e9)
    return list(iter(lambda: firmware.output(end_ns), b""))


def decoded(profile, *chunks):
    decoder = FrameDecoder(profile)
    decoder.begin()
    return decoder, [frame for chunk in chunks for frame in decoder.feed(chunk, LATE_NS)]


def test_three_bytes_hold_two_samples_and_the_antenna_varies_fastest():
    samples = unpack(bytes.fromhex("123456abcdef"), (2, 1, 2))
    assert samples.tolist() == [[[0x123, 0xABC]], [[0x456, 0xDEF]]]
    assert pack(in_wire_order(samples)).hex() == "123456abcdef"


@given(st.binary(max_size=200), st.integers(1, 50))
def test_packets_are_found_after_any_garbage_however_they_are_cut(garbage, size):
    packets = [
        DataPacket(FIRST | LAST, 7, b"\x40\0\0\0\xd1\0", 10**6),
        ACK,
        Response(0x43, 0, b"2"),
    ]
    stream = garbage + b"".join(packet.encode() for packet in packets)
    parser = PacketParser()
    chunks = [stream[start : start + size] for start in range(0, len(stream), size)]
    assert [packet for chunk in [*chunks, b""] for packet in parser.feed(chunk)] == packets
    assert (parser.discarded_bytes, parser.pending_bytes) == (len(garbage), 0)


def test_a_response_behind_half_a_packet_comes_out_when_the_line_is_quiet():
    parser, whole = PacketParser(), DataPacket(FIRST, 0, bytes(4087)).encode()
    assert list(parser.feed(whole[:100] + ACK.encode())) == []
    assert list(parser.feed(b"")) == [ACK]
    assert [*parser.feed(whole[:100]), *parser.feed(b"")] == []
    assert len(list(parser.feed(whole[100:]))) == 1  # A mere pause costs nothing.


def test_false_headers_never_fill_the_parser():
    parser = PacketParser()
    assert list(parser.feed(b"\xd1\0\0\0\xf7\x0f" * 2000)) == []
    assert parser.pending_bytes < 4104


def test_a_shifted_frame_never_comes_out_whatever_bytes_are_lost(profile, scene, numbers_of):
    packets = run_of(profile, scene, 8)
    stream = b"".join(packets)
    edges = [0, *np.cumsum([len(packet) for packet in packets]).tolist()]
    chance, delivered = random.Random(1), 0
    whole_packets = [(a, b) for a in edges[:10] for b in edges[:20] if a < b]
    starts = [chance.randrange(len(stream)) for _ in range(200)]
    any_runs = [(start, start + int(30_000 ** chance.random())) for start in starts]
    for start, end in whole_packets + any_runs:
        decoder, frames = decoded(profile, stream[:start], stream[end:], b"")
        numbers = numbers_of(frames)
        delivered += len(numbers)
        if profile.slice_samples == profile.frame_samples:
            size = len(stream) // 8
            assert numbers == [n for n in range(8) if end <= n * size or (n + 1) * size <= start]
            assert decoder.counters.missed_frames == len(
                set(range(numbers[0], numbers[-1])) - {*numbers}
            )
            assert decoder.fault is None
    assert delivered > 500


def test_responses_and_debug_text_may_fall_inside_a_slice(profile, scene, numbers_of):
    packets = [DataPacket.decode(packet) for packet in run_of(profile, scene, 3)]
    packets.insert(4, DataPacket(FIRST | LAST | ERROR, 0, b"hello"))
    stream = [
        packet._replace(counter=n).encode() + ACK.encode() for n, packet in enumerate(packets)
    ]
    decoder, frames = decoded(profile, *stream)
    assert numbers_of(frames) == [0, 1, 2]
    assert (decoder.fault, decoder.counters.missed_frames) == (None, 0)


def test_an_error_packet_is_a_fault(profile):
    decoder, _ = decoded(profile, DataPacket(FIRST | LAST | ERROR, 5, b"\7\0\0\0", 9).encode())
    assert "FIFO overflowed" in decoder.fault


def test_frames_are_spaced_by_the_board_and_not_by_their_arrival(scene):
    profile = default_profile()
    packets = [DataPacket.decode(packet) for packet in run_of(profile, scene, 12)]
    for index in range(2, 36, 3):  # A board that runs 0.1 % fast.
        packets[index] = packets[index]._replace(time_us=round(packets[index].time_us * 0.999))
    packets[20] = packets[20]._replace(time_us=None)
    packets[26] = packets[26]._replace(time_us=packets[29].time_us)
    decoder, _ = decoded(profile)
    frames = []
    for index, packet in enumerate(packets):
        jitter_ns = random.Random(index).randrange(10**6, 15 * 10**6) * (index > 2)
        frames += decoder.feed(packet.encode(), index // 3 * 30_048_000 + jitter_ns)
    steps_us = [(b.raw.time_ns - a.raw.time_ns) / 1e3 for a, b in pairwise(frames)]
    assert steps_us == pytest.approx([30_018] * 5 + [30_048] * 4 + [30_018] * 2, abs=2)
    assert all(frame.raw.time_ns < frame.received_ns for frame in frames)


@pytest.mark.parametrize(("name", "whole"), [("gesture", [0, 1]), ("lost-packet", [0, 2])])
def test_streams_that_infineons_sdk_accepted(real_data, name, whole):
    trace = json.loads((real_data / f"bgt60/traces/sdk350-{name}.json").read_bytes())
    data = [bytes.fromhex(each["hex"]) for each in trace["packets"] if each["kind"] == "data"]
    _, frames = decoded(default_profile(), *data)
    for frame, number in zip(frames[:2], whole, strict=True):
        expected = (7 * np.arange(number * 6144, (number + 1) * 6144) + 3) % 4093
        assert np.array_equal(in_wire_order(frame.raw.samples), expected)

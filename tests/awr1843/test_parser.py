import struct
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from radar_drivers.awr1843 import OtherFirmwareError, PacketParser, default_profile
from radar_drivers.awr1843.wire import MAGIC, MAX_PACKET_BYTES
from radar_drivers.errors import InputError

POINTS = [(0.1 * n, 1.0 + n, -0.3, 0.7) for n in range(6)]


def parse(*chunks):
    parser = PacketParser()
    packets = [packet for chunk in chunks for packet in parser.feed(chunk)] + parser.flush()
    return packets, parser.counters


def numbers(*chunks):
    return [packet.frame_number for packet in parse(*chunks)[0]]


def contents(packets):
    return [(packet.frame_number, packet.points.tobytes()) for packet in packets]


def test_points_come_forward_left_up_with_their_snr(packet):
    [parsed], _ = parse(packet(points=[(0.5, 2.0, 0.25, -1.0)]))
    np.testing.assert_allclose(parsed.points, [[2.0, -0.5, 0.25, -1.0, 15.3]], rtol=1e-6)
    assert parsed.points.dtype == np.float32


def test_snr_is_nan_without_side_information(packet):
    [parsed], _ = parse(packet(tlvs=[(1, struct.pack("<4f", 0, 1, 0, 0))]))
    assert np.isnan(parsed.points[0, 4])


@pytest.mark.parametrize("tlvs", [[(1, b"")], [], [(6, bytes(24))]])
def test_empty_frames_pass(packet, tlvs):
    [parsed], counters = parse(packet(points=[], tlvs=tlvs))
    assert parsed.points.shape == (0, 5)
    assert counters.empty_frames == 1


@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
def test_non_finite_points_are_dropped_and_counted(packet, bad):
    [parsed], counters = parse(packet(points=[(0, 1, 0, 0), (0, bad, 0, 0), (0, 3, 0, 0)]))
    assert parsed.points[:, 0].tolist() == [1, 3]
    assert (counters.points, counters.non_finite_points) == (2, 1)


def test_other_tlvs_are_stepped_over(packet):
    tlvs = [(2, bytes(512)), (42, b"custom"), (1, struct.pack("<4f", 0, 4, 0, 0)), (9, bytes(28))]
    [parsed], _ = parse(packet(tlvs=tlvs))
    assert parsed.points[0, 0] == 4


@pytest.mark.parametrize(
    ("platform", "header_tail", "rate_hz"), [(0xA1443, (), 200e6), (0xA1642, (0,), 600e6)]
)
def test_sdk_2_is_fixed_point_and_needs_a_profile(packet, platform, header_tail, rate_hz):
    tlv = struct.pack("<2H", 1, 9) + struct.pack("<HhH3h", 20, -3, 999, 256, 1024, -128)
    [parsed], _ = parse(
        packet(tlvs=[(1, tlv)], version=0x02010004, platform=platform, header_tail=header_tail)
    )
    profile = default_profile()
    expected = [[2, -0.5, -0.25, -3 * profile.doppler_step_mps, np.nan]]
    np.testing.assert_allclose(parsed.cloud(0, profile).points, expected, rtol=1e-6)
    assert parsed.cycle_rate_hz == rate_hz
    with pytest.raises(InputError, match="--profile"):
        parsed.cloud(0, None)


def test_the_layout_follows_the_sdk_and_not_the_chip(packet):
    [parsed], _ = parse(packet(platform=0xA1642))
    assert (parsed.points[0, 0], parsed.cycle_rate_hz) == (2, 200e6)


def test_a_frame_comes_on_its_last_byte(packet):
    parser, data = PacketParser(), packet()
    assert not any(parser.feed(bytes([byte])) for byte in data[:-1])
    assert len(parser.feed(data[-1:])) == 1


def test_an_ending_that_could_begin_a_magic_word_waits_for_a_pause(packet):
    parser = PacketParser()
    assert parser.feed(packet(padding=b"\x02")) == []
    assert parser.holding
    assert len(parser.flush()) == 1


@pytest.mark.parametrize("stats", [True, False])
def test_a_frame_with_bytes_missing_is_lost_alone(packet, stats):
    first, second, third = (packet(n, POINTS, stats=stats) for n in (1, 2, 3))
    for start in range(8, len(second), 5):
        for lost in (1, 2, 7, 8, 9, 32, 60):
            damaged = second[:start] + second[start + lost :]
            stream = first + damaged + third
            # The hardest cut is where the damaged packet seems complete.
            cut = len(first + second)
            assert numbers(stream[:cut], stream[cut:]) == [1, 3], (start, lost)


@given(st.integers(8, 200), st.binary(min_size=1, max_size=40))
def test_inserted_bytes_never_give_wrong_points(packet, place, extra):
    first, second, third = (packet(n, POINTS) for n in (1, 2, 3))
    packets, _ = parse(first + second[:place] + extra + second[place:] + third)
    assert (packets[0].frame_number, packets[-1].frame_number) == (1, 3)
    assert all(np.array_equal(found.points, packets[0].points) for found in packets)


def test_floats_out_of_step_are_caught_with_no_tlv_after_them(packet):
    data = packet(points=POINTS, tlvs=[(1, np.float32(POINTS).tobytes())])
    assert numbers(data[:60] + b"\x00" + data[60:], packet(2)) == [2]


def test_a_false_magic_word_delays_nothing(packet):
    false_start = packet(points=POINTS * 50)[:48]
    assert len(PacketParser().feed(false_start + packet())) == 1


@pytest.mark.parametrize("change", [{"version": 0x05030002}, {"platform": 0xA1642}])
def test_one_odd_header_is_damage(packet, change):
    stream = [packet(1), packet(2), packet(3, **change), packet(4)]
    packets, counters = parse(*stream)
    assert [found.frame_number for found in packets] == [1, 2, 4]
    assert (counters.damaged_packets, counters.missed_frames) == (1, 1)


def test_a_damaged_first_header_costs_no_other_frame(packet):
    assert numbers(packet(1, version=0x03070000), packet(2), packet(3))[-2:] == [2, 3]


def test_a_damaged_frame_number_is_no_gap(packet):
    _, counters = parse(*(packet(n) for n in (1, 2, 70_000, 4, 5, 8)))
    assert counters.missed_frames == 2


@given(st.data())
def test_any_chunking_gives_the_same_frames_and_counts(packet, data):
    whole = st.builds(packet, st.integers(1, 9), padding=st.sampled_from([b"\xaa", b"\x02"]))
    cut = st.builds(lambda sound, size: sound[:size], whole, st.integers(1, 127))
    pieces = st.one_of(whole, cut, st.binary(max_size=20), st.just(MAGIC))
    stream = b"".join(data.draw(st.lists(pieces, max_size=8)))
    edges = [0, *sorted(data.draw(st.lists(st.integers(0, len(stream))))), len(stream)]
    expected, expected_counters = parse(stream)
    for cuts in (edges, range(len(stream) + 1)):
        packets, counters = parse(*(stream[start:end] for start, end in pairwise(cuts)))
        assert contents(packets) == contents(expected)
        assert counters == expected_counters


@given(st.integers(0, 223), st.binary(min_size=1, max_size=8))
def test_changed_bytes_cost_at_most_their_own_frame(packet, place, junk):
    sound = [packet(n, POINTS) for n in range(1, 6)]
    sound[2] = (sound[2][:place] + junk + sound[2][place + len(junk) :])[: len(sound[2])]
    found = numbers(*sound)
    assert found[:2] + found[-2:] == [1, 2, 4, 5]


def test_memory_is_bounded_after_a_header_that_claims_too_much(packet):
    parser = PacketParser()
    parser.feed(packet()[:12] + struct.pack("<I", 2**31))
    for _ in range(40):
        parser.feed(bytes(1 << 16))
        assert parser.pending_bytes <= MAX_PACKET_BYTES + (1 << 16)
    assert len(parser.feed(packet())) == 1


def checksummed(size):
    header = (MAGIC + struct.pack("<3I", 0x03050004, 0xA6843, 7)).ljust(size - 2, b"\0")
    return header + struct.pack("<H", -sum(struct.unpack(f"<{size // 2 - 1}H", header)) % 0xFFFF)


@pytest.fixture(scope="session")
def foreign(packet):
    return {
        "people-counting or traffic": checksummed(52),
        "3-D people-counting": checksummed(48),
        "medium-range": packet(tlvs=[(1, struct.pack("<2H", 1, 7) + bytes(10))], platform=0xA1642),
        "medium-range radar": packet(points=[], tlvs=[(3, struct.pack("<2H", 1, 7) + bytes(12))]),
        "area-scanner": packet(header_tail=(0, 0)),
        "Radar Toolbox": packet(tlvs=[(1020, bytes(28))]),
        "xWRL6432": packet(tlvs=[(301, bytes(30))], version=0x05030002, platform=0xA6432),
        "SDK 4": packet(version=0x04020000, platform=0x2944),
        "vital-signs": packet(tlvs=[(6, bytes(128))], version=0x02000004),
    }


def test_other_firmware_is_refused_by_name_and_never_read(foreign):
    for name, data in foreign.items():
        parser = PacketParser()
        with pytest.raises(OtherFirmwareError, match=name):
            parser.feed(data * 5)
        assert parser.counters.frames == 0


def test_a_lone_foreign_looking_packet_is_only_damage(packet, foreign):
    for data in foreign.values():
        assert numbers((packet(1) + data) * 5) == [1] * 5

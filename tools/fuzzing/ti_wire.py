"""The AWR1843's data port. The first byte of an input says how the rest is cut into reads."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import pairwise
from random import Random

import numpy as np

from fuzzing.values import EDGES
from radar_drivers.awr1843 import (
    FrameDecoder,
    OtherFirmwareError,
    PacketParser,
    Profile,
    capture_times,
    default_profile,
    parse_profile,
    wire,
)
from radar_drivers.awr1843.emulator.encoding import encode_packet

PROFILE = default_profile()
_READ_GAP_NS = 20_000_000


def emulated_packets(profile: Profile, version: int = 0x03060200) -> bytes:
    chance = np.random.default_rng(0)
    return b"".join(
        encode_packet(
            chance.uniform(-3, 9, (points, 5)).astype(np.float32),
            profile.subframes[0],
            version=version,
            frame_number=number,
            cycles=number * 20_000_000,
        )
        for number, points in enumerate((3, 0, 1, 2), start=213)  # The counter wraps.
    )


def seeds() -> Iterator[bytes]:
    for outputs in ("1 0 0 0 0 0", "2 0 0 0 0 1", "1 1 0 0 0 1"):
        profile = parse_profile(f"{PROFILE.text}guiMonitor -1 {outputs}\n")
        yield b"\x40" + emulated_packets(profile)
    yield b"\xff" + emulated_packets(PROFILE, version=0x03020000)
    # The emulator has only SDK 3, so this one is SDK 2's fixed-point layout by hand.
    points = wire.DESCRIPTOR.pack(1, 9) + bytes(range(wire.FIXED_POINT_BYTES))
    header = wire.HEADER.pack(wire.MAGIC, 0x02010004, 64, 0xA1642, 1, 1, 1, 1, 0)
    yield b"\x20" + 3 * (header + wire.TLV_HEADER.pack(wire.Tlv.POINTS, len(points)) + points)


def mutated(data: bytes, chance: Random) -> bytes | None:
    """The same word of every packet, as other firmware is known only by several in a row."""
    head, *packets = data.split(wire.MAGIC)
    at = 4 * chance.randrange(16)
    value = chance.choice([*EDGES, chance.randrange(1200)]) % wire.COUNTER_MODULUS
    word = value.to_bytes(4, "little")
    return wire.MAGIC.join([head, *(each[:at] + word + each[at + 4 :] for each in packets)])


def check(data: bytes) -> None:
    with suppress(OtherFirmwareError):
        _compare(data[1:], max(int.from_bytes(data[:1]), len(data) // 32, 1))


def _compare(stream: bytes, read_bytes: int) -> None:
    parser = PacketParser()
    packets = parser.feed(stream) + parser.flush()
    decoder = FrameDecoder(PROFILE)
    reads = [stream[at : at + read_bytes] for at in range(0, len(stream), read_bytes)]
    frames = [
        frame
        for index, read in enumerate([*reads, b""])
        for frame in decoder.feed(read, index * _READ_GAP_NS)
    ]
    counters = parser.counters
    assert decoder.parser.counters == counters, "the cuts matter"
    used_bytes = sum(packet.size_bytes for packet in packets)
    assert used_bytes + counters.discarded_bytes + parser.pending_bytes == len(stream)
    assert counters.missed_frames >= 0
    assert all(np.isfinite(frame.cloud.points[:, :4]).all() for frame in frames)
    assert all(a.cloud.time_ns < b.cloud.time_ns for a, b in pairwise(frames))
    times_ns = [time_ns for time_ns, _ in capture_times(packets)]
    assert all(earlier < later for earlier, later in pairwise(times_ns))

"""The layout of the packets that TI's out-of-box demo sends on its data port.

A packet is a header, TLVs, and uninitialised padding to a multiple of 32 bytes. It has no
checksum and no end marker, and its magic word is not escaped.
"""

import struct
from enum import IntEnum

MAGIC = bytes([2, 1, 4, 3, 6, 5, 8, 7])
HEADER = struct.Struct("<8s8I")
"""Magic, version, length, platform, frame number, cycle count, points, TLVs, subframe."""
TLV_HEADER = struct.Struct("<II")
"""Type, and the length of the payload alone."""
DESCRIPTOR = struct.Struct("<HH")
"""Before SDK 3, a list starts with its count and the fractional bits of its coordinates."""

ALIGNMENT_BYTES = 32
MAX_PACKET_BYTES = 1 << 20
"""More than the fastest UART setting carries in the longest frame."""
MAX_POINTS = 500
POINT_BYTES = 16
SIDE_INFO_BYTES = 4
FIXED_POINT_BYTES = 12
STATS_BYTES = 24
TEMPERATURE_BYTES = 28

XWR14XX = 0xA1443
XWR18XX = 0xA1843
CYCLE_RATE_HZ = 200_000_000
COUNTER_MODULUS = 1 << 32
MAX_FRAME_PERIOD_NS = 1_342_000_000
COMMAND_BAUD = 115_200
DATA_BAUD = 921_600


class Tlv(IntEnum):
    POINTS = 1
    RANGE_PROFILE = 2
    NOISE_PROFILE = 3
    AZIMUTH_MAP = 4
    RANGE_DOPPLER_MAP = 5
    STATS = 6
    SIDE_INFO = 7
    AZIMUTH_ELEVATION_MAP = 8
    TEMPERATURE = 9


Spans = dict[int, tuple[int, int]]
"""The offset and length of each TLV's payload, by type."""


def walk_tlvs(packet: bytes, offset: int, count: int) -> Spans | None:
    """Follow `count` TLVs from `offset`. None unless they fill the packet up to its padding."""
    spans = {}
    size = len(packet)
    for _ in range(count):
        if offset + TLV_HEADER.size > size:
            return None
        kind, length = TLV_HEADER.unpack_from(packet, offset)
        offset += TLV_HEADER.size
        if kind in spans:
            return None
        spans[kind] = (offset, length)
        offset += length
    return spans if 0 <= size - offset < ALIGNMENT_BYTES else None


def padded(size_bytes: int) -> int:
    return size_bytes + -size_bytes % ALIGNMENT_BYTES


def byte_time_s(baud: int) -> float:
    """How long a byte really takes: the UART can only divide its clock by a whole number."""
    ticks_per_bit = 16 * max(1, round(CYCLE_RATE_HZ / (16 * baud)))
    return 10 * ticks_per_bit / CYCLE_RATE_HZ


def version_text(version: int) -> str:
    """A header's version as TI writes it, such as 03.06.00.00."""
    return ".".join(f"{part:02d}" for part in version.to_bytes(4, "big"))

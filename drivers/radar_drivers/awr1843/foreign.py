"""Names the firmware, other than the demo, that a packet's layout belongs to.

TI's labs share the demo's magic word and reuse its TLV types for other things, and no header
field names them. Damage can imitate any of these layouts once, so a single verdict is a hint.
"""

import struct

from radar_drivers.awr1843.wire import (
    DESCRIPTOR,
    HEADER,
    STATS_BYTES,
    Spans,
    Tlv,
    walk_tlvs,
)

MEDIUM_RANGE_LAB = "TI's medium-range radar lab"
_CHECKSUMMED_HEADERS = {
    52: "TI's people-counting or traffic-monitoring lab",
    48: "TI's 3-D people-counting lab",
}
_MEDIUM_RANGE_ITEM_BYTES = {1: 10, 2: 8, 3: 12, 4: 2}
_AREA_SCANNER_HEADER_BYTES = 44
_LOW_POWER_TYPES = range(300, 400)
_TOOLBOX_TYPES = range(1000, 1100)


def name_firmware(packet: bytes) -> str | None:
    """`packet` runs from a magic word up to the next one."""
    if len(packet) < HEADER.size:
        return None
    _, version, length, _, _, _, _, tlv_count, _ = HEADER.unpack_from(packet)
    for size, lab in _CHECKSUMMED_HEADERS.items():
        if _checksum_holds(packet, size):
            return lab
    packet = packet[:length]
    spans = walk_tlvs(packet, HEADER.size, tlv_count)
    if spans and (name := _name_by_tlvs(packet, spans)):
        return name
    if spans is not None and version >> 24 > 3:
        return f"a demo of mmWave SDK {version >> 24}"
    if spans is None and walk_tlvs(packet, _AREA_SCANNER_HEADER_BYTES, tlv_count):
        return "TI's area-scanner lab"
    return "TI's vital-signs lab" if _leads_with_vital_signs(packet) else None


def _checksum_holds(packet: bytes, size: int) -> bool:
    """The 16-bit words sum to all ones, with the carry folded in."""
    return len(packet) >= size and sum(struct.unpack_from(f"<{size // 2}H", packet)) % 0xFFFF == 0


def _name_by_tlvs(packet: bytes, spans: Spans) -> str | None:
    if any(kind in _LOW_POWER_TYPES for kind in spans):
        return "the xWRL6432 demo of mmWave SDK 5"
    if any(kind in _TOOLBOX_TYPES for kind in spans):
        return "a lab of TI's Radar Toolbox"
    return MEDIUM_RANGE_LAB if has_medium_range_lists(packet, spans) else None


def has_medium_range_lists(packet: bytes, spans: Spans) -> bool:
    """This lab alone shares both the demo's header and its TLV types."""
    return bool(spans) and all(_is_medium_range_list(packet, k, *spans[k]) for k in spans)


def _is_medium_range_list(packet: bytes, kind: int, offset: int, length: int) -> bool:
    if kind not in _MEDIUM_RANGE_ITEM_BYTES or length < DESCRIPTOR.size:
        return False
    count, fraction_bits = DESCRIPTOR.unpack_from(packet, offset)
    expected = DESCRIPTOR.size + count * _MEDIUM_RANGE_ITEM_BYTES[kind]
    return bool(count and fraction_bits < 16 and length == expected)


def _leads_with_vital_signs(packet: bytes) -> bool:
    """Only the first TLV is looked at, as some builds of this lab misstate their length."""
    kind = int.from_bytes(packet[HEADER.size : HEADER.size + 4], "little")
    length = int.from_bytes(packet[HEADER.size + 4 : HEADER.size + 8], "little")
    return kind == Tlv.STATS and STATS_BYTES < length < len(packet)

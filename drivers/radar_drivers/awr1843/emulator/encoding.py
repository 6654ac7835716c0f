"""Writes packets as the xWR18xx demo of SDK 3 does."""

import random

import numpy as np

from radar_drivers.awr1843 import wire
from radar_drivers.awr1843.packet import TI_TO_BODY, Points
from radar_drivers.awr1843.subframe import Subframe
from radar_drivers.awr1843.wire import Tlv

_UNKNOWN_SNR_DB = 15.0
_NOISE_TENTHS_DB = 500
_TEMPERATURE_SINCE = 0x03040000


def encode_packet(
    points: Points,
    subframe: Subframe,
    *,
    version: int,
    frame_number: int,
    cycles: int,
    subframe_index: int = 0,
) -> bytes:
    """Outputs other than the points have their right size and hold zeros."""
    tlvs = _point_tlvs(points, subframe.outputs.points)
    tlvs |= {kind: bytes(size) for kind, size in subframe.other_tlv_bytes.items()}
    if version < _TEMPERATURE_SINCE:
        tlvs.pop(Tlv.TEMPERATURE, None)
    body = b"".join(wire.TLV_HEADER.pack(kind, len(data)) + data for kind, data in tlvs.items())
    size = wire.padded(wire.HEADER.size + len(body))
    header = wire.HEADER.pack(
        wire.MAGIC,
        version,
        size,
        wire.XWR18XX,
        frame_number % wire.COUNTER_MODULUS,
        cycles % wire.COUNTER_MODULUS,
        len(points),
        len(tlvs),
        subframe_index,
    )
    uninitialised = random.Random(frame_number).randbytes(size - len(header) - len(body))
    return header + body + uninitialised


def _point_tlvs(points: Points, mode: int) -> dict[Tlv, bytes]:
    if mode == 0 or (mode == 2 and not len(points)):
        return {}
    tlvs = {Tlv.POINTS: points[:, :4].dot(TI_TO_BODY[:, :4].T).astype("<f4").tobytes()}
    if mode == 1 and len(points):
        side_info = np.full((len(points), 2), _NOISE_TENTHS_DB, "<i2")
        side_info[:, 0] = np.rint(10 * np.nan_to_num(points[:, 4], nan=_UNKNOWN_SNR_DB))
        tlvs[Tlv.SIDE_INFO] = side_info.tobytes()
    return tlvs

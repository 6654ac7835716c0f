"""One packet of the demo: the checks that stand in for its missing checksum, and its points."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from radar_drivers.awr1843 import wire
from radar_drivers.awr1843.foreign import has_medium_range_lists
from radar_drivers.awr1843.profile import Profile
from radar_drivers.awr1843.wire import Spans, Tlv
from radar_drivers.errors import InputError
from radar_drivers.frames import PointCloud

Points = NDArray[np.float32]

TI_TO_BODY = np.array(
    [[0, -1, 0, 0, 0], [1, 0, 0, 0, 0], [0, 0, 1, 0, 0], [0, 0, 0, 1, 0]], dtype=np.float32
)
"""Takes rows of TI's (right, forward, up, Doppler) to rows of `PointCloud.points`."""

_ABSURD = 1e4
"""No range or speed is this large, but floats read out of step with their bytes soon are."""
_WITHOUT_POINTS = frozenset(Tlv) - {Tlv.POINTS, Tlv.SIDE_INFO}
_MAX_TYPE = 2000
_FIXED_LENGTHS = ((Tlv.STATS, wire.STATS_BYTES), (Tlv.TEMPERATURE, wire.TEMPERATURE_BYTES))


@dataclass(slots=True)
class Packet:
    version: int
    platform: int
    frame_number: int
    """Counts from the board's boot. The subframes of a frame share it."""
    cycles: int
    subframe: int
    size_bytes: int
    tlv_types: tuple[int, ...]
    points: Points
    """As in `PointCloud`, but with Doppler in bins where `counts_doppler_bins`."""
    non_finite_points: int
    """How many were left out of `points`."""

    @property
    def counts_doppler_bins(self) -> bool:
        return self.version >> 24 < 3

    @property
    def cycle_rate_hz(self) -> int:
        """Before SDK 3, chips that have a DSP send its faster counter."""
        from_dsp = self.counts_doppler_bins and self.platform != wire.XWR14XX
        return 600_000_000 if from_dsp else wire.CYCLE_RATE_HZ

    def cloud(self, time_ns: int, profile: Profile | None) -> PointCloud:
        if profile is None:
            if self.counts_doppler_bins:
                raise InputError(
                    f"mmWave SDK {wire.version_text(self.version)} sends Doppler as bin numbers. "
                    "Give the .cfg file that the radar ran with as --profile."
                )
            return PointCloud(time_ns, self.points)
        subframe = profile.subframes[self.subframe % len(profile.subframes)]
        points = self.points
        if self.counts_doppler_bins:
            points = points * np.array([1, 1, 1, subframe.doppler_step_mps, 1], np.float32)
        return PointCloud(time_ns, points, subframe.doppler_step_mps, subframe.max_doppler_mps)


def decode_packet(data: bytes) -> Packet | None:
    """Read a packet of exactly its stated length. None unless it is a sound one of the demo."""
    header = wire.HEADER.unpack_from(data)
    _, version, size, platform, frame, cycles, count, tlv_count, subframe = header
    sdk_major = version >> 24
    header_bytes = wire.HEADER.size
    if platform == wire.XWR14XX:
        header_bytes, subframe = header_bytes - 4, 0
    if not (1 <= sdk_major <= 3 and platform >> 16 == 0xA and subframe < 4):
        return None
    spans = wire.walk_tlvs(data, header_bytes, tlv_count)
    if spans is None or not _are_the_demos(data, spans, count):
        return None

    if Tlv.POINTS not in spans:
        points, count = np.empty((0, 5), np.float32), 0
    else:
        read = _float_points if sdk_major == 3 else _fixed_points
        if (found := read(data, spans, count)) is None:
            return None
        points = found
    return Packet(
        version, platform, frame, cycles, subframe, size, tuple(spans), points, count - len(points)
    )


def _are_the_demos(data: bytes, spans: Spans, count: int) -> bool:
    for kind, length in (*_FIXED_LENGTHS, (Tlv.SIDE_INFO, count * wire.SIDE_INFO_BYTES)):
        if kind in spans and spans[kind][1] != length:
            return False
    if Tlv.POINTS in spans:
        # People add TLVs of their own to the demo, and those are stepped over.
        return 0 not in spans and max(spans) < _MAX_TYPE
    # With no list of points to vouch for the packet, nothing in it may be strange.
    return _WITHOUT_POINTS.issuperset(spans) and not has_medium_range_lists(data, spans)


def _float_points(data: bytes, spans: Spans, count: int) -> Points | None:
    offset, length = spans[Tlv.POINTS]
    if length != count * wire.POINT_BYTES:
        return None
    rows = np.frombuffer(data, "<f4", 4 * count, offset).reshape(count, 4)
    keep: slice | NDArray[np.bool_] = slice(None)
    if count and not np.abs(rows).max() < _ABSURD:
        keep = np.asarray(np.isfinite(rows).all(axis=1))
        rows = rows[keep]
        if (np.abs(rows) >= _ABSURD).any():
            return None
    points: Points = rows.dot(TI_TO_BODY)
    if Tlv.SIDE_INFO in spans:
        snr_tenths_db = np.frombuffer(data, "<i2", 2 * count, spans[Tlv.SIDE_INFO][0])[::2]
        points[:, 4] = snr_tenths_db[keep] / np.float32(10)
    else:
        points[:, 4] = np.nan
    return points


def _fixed_points(data: bytes, spans: Spans, count: int) -> Points | None:
    """SDK 1 and 2 send range bin, Doppler bin, peak, x, y, z. The peak is not an SNR."""
    offset, length = spans[Tlv.POINTS]
    if length != wire.DESCRIPTOR.size + count * wire.FIXED_POINT_BYTES:
        return None
    listed, fraction_bits = wire.DESCRIPTOR.unpack_from(data, offset)
    if listed != count or fraction_bits > 15:
        return None
    rows = np.frombuffer(data, "<i2", 6 * count, offset + wire.DESCRIPTOR.size).reshape(count, 6)
    points: Points = rows[:, [3, 4, 5, 1]].astype(np.float32).dot(TI_TO_BODY)
    points[:, :3] /= 1 << fraction_bits
    points[:, 4] = np.nan
    return points

"""Captures of a TI radar's data port: its bytes as they came, under any file name."""

import os
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from radar_drivers.awr1843 import (
    Counters,
    OtherFirmwareError,
    Packet,
    PacketParser,
    Profile,
    capture_times,
)
from radar_drivers.awr1843.commands import PROMPT
from radar_drivers.awr1843.wire import MAGIC, MAX_PACKET_BYTES, Tlv, version_text
from radar_drivers.errors import InputError
from radar_drivers.frames import PointCloud

HEAD_BYTES = MAX_PACKET_BYTES
"""How much `looks_like_ti_capture` may need, as a capture can begin anywhere in a packet."""
_CHUNK_BYTES = 1 << 16
_MAX_BYTES_BEFORE_A_FRAME = 16 << 20
_REPLACEMENT_CHARACTER = "\ufffd".encode()


def looks_like_ti_capture(head: bytes) -> bool:
    """Also true of a log of the command port, so that `TiCapture` can say what is wrong with it."""
    return MAGIC in head or _is_command_log(head)


def _is_command_log(head: bytes) -> bool:
    """A profile may quote the prompt too, but only in a comment."""
    lines = head.splitlines() if PROMPT.encode() in head else []
    return any(PROMPT.encode() in line.partition(b"%")[0] for line in lines)


class TiCapture:
    """Reads the file anew, in flat memory, each time that it is iterated or described.

    `profile` is the one that the radar ran with. SDK 1 and 2 need it for their Doppler, and with
    SDK 3 it adds the Doppler step and limit to each cloud.
    """

    def __init__(self, path: str | os.PathLike[str], profile: Profile | None = None) -> None:
        self.path = Path(path)
        self.profile = profile
        self.counters = Counters()
        """Of the latest pass, as far as it has come."""
        self.progress = 0.0

    def __iter__(self) -> Iterator[PointCloud]:
        """Times are on the board's clock, from 0."""
        for time_ns, packet in capture_times(self._packets(PacketParser())):
            try:
                cloud = packet.cloud(time_ns, self.profile)
            except InputError as error:
                raise InputError(f"{self.path}: {error}") from error
            yield cloud

    def describe(self) -> dict[str, Any]:
        parser = PacketParser()
        senders: Counter[tuple[int, int]] = Counter()
        tlv_types: set[int] = set()
        duration_ns, has_elevation, needs_profile = 0, False, False
        for time_ns, packet in capture_times(self._packets(parser)):
            duration_ns, needs_profile = time_ns, packet.counts_doppler_bins
            senders[packet.platform, packet.version] += 1
            tlv_types.update(packet.tlv_types)
            has_elevation = has_elevation or bool(packet.points[:, 2].any())
        [((platform, version), _)] = senders.most_common(1)
        counters = parser.counters
        return {
            "format": "ti-capture",
            "platform": f"xWR{platform & 0xFFFF:04X}",
            "sdk": version_text(version),
            "frames": counters.frames,
            "points": counters.points,
            "empty_frames": counters.empty_frames,
            "duration_s": duration_ns / 1e9,
            "has_elevation": has_elevation,
            "needs_profile": needs_profile,
            "tlv_types": sorted(tlv_types),
            "damage": {
                "damaged_packets": counters.damaged_packets,
                "missed_frames": counters.missed_frames,
                "non_finite_points": counters.non_finite_points,
                "discarded_bytes": counters.discarded_bytes,
                "truncated_bytes": parser.pending_bytes,
            },
            "warnings": [] if Tlv.POINTS in tlv_types else ["No packet holds a list of points."],
        }

    def _packets(self, parser: PacketParser) -> Iterator[Packet]:
        self.counters = counters = parser.counters
        head = b""
        try:
            with self.path.open("rb") as file:
                size = os.fstat(file.fileno()).st_size
                while chunk := file.read(_CHUNK_BYTES):
                    self.progress = min((counters.received_bytes + len(chunk)) / max(size, 1), 1)
                    head = head or chunk
                    yield from parser.feed(chunk)
                    if not counters.frames and counters.received_bytes >= _MAX_BYTES_BEFORE_A_FRAME:
                        break
            yield from parser.flush()
        except OSError as error:
            raise InputError(f"Cannot read {self.path}: {error.strerror}.") from error
        except OtherFirmwareError as error:
            raise InputError(f"{self.path}: {error}") from error
        if not counters.frames:
            raise InputError(f"{self.path} {_why_no_frames(head, parser)}")


def _why_no_frames(head: bytes, parser: PacketParser) -> str:
    if not head:
        return "is empty. Record the radar's data port while the sensor runs."
    if MAGIC in head and _was_saved_as_text(head):
        return "was saved as text, which changed its bytes for good. Record it again as binary."
    if MAGIC not in head and _is_command_log(head):
        return "is a log of the command port, which carries no frames. Record the data port."
    if damaged := parser.counters.damaged_packets:
        return (
            f"has {damaged} TI packet starts but no sound frame: it is damaged throughout, or from "
            "other firmware than the out-of-box demo. Record it again, as binary."
        )
    if parser.pending_bytes >= len(MAGIC):
        return "ends before its first frame does. Record for longer."
    cut_short = parser.counters.received_bytes >= _MAX_BYTES_BEFORE_A_FRAME
    searched = f" in its first {_MAX_BYTES_BEFORE_A_FRAME >> 20} MiB" if cut_short else ""
    return (
        f"holds no TI packet{searched}. "
        "Record the radar's data port at 921600 baud; raw ADC samples from a DCA1000 are not read."
    )


def _was_saved_as_text(head: bytes) -> bool:
    """Decoding replaces bytes that are not UTF-8, and Windows puts a CR before every LF."""
    return _REPLACEMENT_CHARACTER in head or head.count(b"\r\n") == head.count(b"\n") > 0

"""From the data port's bytes and their arrival times to timed frames. It does no I/O.

The same chunks with the same times always give the same frames, so a record of them replays
exactly.
"""

from dataclasses import dataclass

from radar_drivers.awr1843.clock import HostClock
from radar_drivers.awr1843.packet import Packet
from radar_drivers.awr1843.parser import PacketParser
from radar_drivers.awr1843.profile import Profile
from radar_drivers.frames import PointCloud


@dataclass(frozen=True, slots=True)
class Frame:
    cloud: PointCloud
    """Its time is the middle of the frame's chirps, on the host's monotonic clock."""
    received_ns: int
    """When its last byte was read, on the same clock."""
    number: int
    """The board's count of frames since it booted."""


class FrameDecoder:
    def __init__(self, profile: Profile) -> None:
        self.parser = PacketParser()
        self._profile = profile
        self._clock = HostClock()
        self._held_since_ns: int | None = None
        first = profile.subframes[0]
        self._age_when_sent_s = first.chirping_s / 2 + first.processing_s(0)
        self._byte_time_s = first.byte_time_s

    def feed(self, data: bytes, received_ns: int) -> list[Frame]:
        """An empty chunk says that the line has gone quiet, as `PacketParser.flush` does."""
        damaged = self.parser.counters.damaged_packets
        packets = self.parser.feed(data) if data else self.parser.flush()
        arrivals_ns = [received_ns] * len(packets)
        held_was_sound = bool(packets) and damaged == self.parser.counters.damaged_packets
        if self._held_since_ns is not None and held_was_sound:
            arrivals_ns[0] = self._held_since_ns
        self._held_since_ns = received_ns if self.parser.holding else None

        times_ns = self._clock.stamp(packets, list(map(self._latest_ns, packets, arrivals_ns)))
        return [
            Frame(packet.cloud(time_ns, self._profile), arrival_ns, packet.frame_number)
            for packet, time_ns, arrival_ns in zip(packets, times_ns, arrivals_ns, strict=True)
        ]

    def _latest_ns(self, packet: Packet, received_ns: int) -> int:
        age_s = self._age_when_sent_s + packet.size_bytes * self._byte_time_s
        return received_ns - round(age_s * 1e9)

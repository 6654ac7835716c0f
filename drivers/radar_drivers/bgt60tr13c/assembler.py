"""Joins the data packets of one run of the chip into frames. It does no I/O.

Nothing on the wire marks a frame, so these rules keep a shifted one from ever coming out:

- A frame is a whole number of slices, and its packets must come with consecutive counters and
  the expected flags and lengths.
- Where a frame is one slice, every first packet begins a frame, so a loss costs only the frames
  that it touched.
- Where it is several, any loss is a `fault`, and nothing more comes out. Counting on would be a
  guess, as a lost packet may have been debug text.
- The first counter can be anything, so slices that vanish whole at the start leave no gap. They
  show in the first frame's timestamps, which then span the pause between two frames.
"""

from typing import NamedTuple

from radar_drivers.bgt60tr13c import slices, wire
from radar_drivers.bgt60tr13c.profile import Profile
from radar_drivers.bgt60tr13c.wire import DataPacket, Status

_LOST_BYTES = "bytes were lost on the way from the board. Try another USB cable or socket."
_OVERFLOW = (
    "the board's FIFO overflowed, as its data was not read in time. "
    "Lower the frame rate, or the load on this computer."
)


class PackedFrame(NamedTuple):
    data: bytes
    periods: int | None
    """Frame periods since the previous frame of this run, if there was one."""
    time_us: int | None
    """The board's time at about the last sample."""


class Assembler:
    def __init__(self, profile: Profile) -> None:
        self.fault: str | None = None
        """Why the chip must be started again."""
        self.has_begun = False
        self._profile = profile
        self._slices_per_frame = profile.frame_samples // profile.slice_samples
        self._layout = _slice_layout(profile.slice_samples) * self._slices_per_frame
        self._packets: list[DataPacket] = []
        self._next_counter = 0
        self._packets_since_frame = 0
        self._has_delivered = False

    def add(self, packet: DataPacket) -> PackedFrame | None:
        missed = (packet.counter - self._next_counter) % wire.COUNTER_MODULUS * self.has_begun
        self._next_counter, self.has_begun = packet.counter + 1, True
        self._packets_since_frame += missed
        if missed:
            self.note_loss()
        if (code := packet.error_code) is not None:
            self.fault = _OVERFLOW if code == Status.OVERFLOW else _board_error(code)
        if self.fault or packet.flags & wire.ERROR:
            return None
        self._packets_since_frame += 1
        if not self._fits(packet):
            self.note_loss()
        if not self.fault and self._fits(packet):
            self._packets.append(packet)
        return self._finish_frame() if len(self._packets) == len(self._layout) else None

    def note_loss(self) -> None:
        self._packets.clear()
        if self._slices_per_frame > 1:
            self.fault = self.fault or _LOST_BYTES

    def _fits(self, packet: DataPacket) -> bool:
        return (packet.flags, len(packet.payload)) == self._layout[len(self._packets)]

    def _finish_frame(self) -> PackedFrame | None:
        packets, self._packets = self._packets, []
        if not self._has_delivered and self._spans_a_pause(packets):
            self.fault = _LOST_BYTES
            return None
        periods = round(self._packets_since_frame / len(packets)) if self._has_delivered else None
        self._packets_since_frame, self._has_delivered = 0, True
        data = b"".join(packet.payload for packet in packets)
        return PackedFrame(data, periods, packets[-1].time_us)

    def _spans_a_pause(self, packets: list[DataPacket]) -> bool:
        first = next(packet for packet in packets if packet.flags & wire.LAST).time_us
        last = packets[-1].time_us
        if first is None or last is None:
            return False
        chirps = self._profile.chirps
        expected_s = chirps.burst_s * (1 - 1 / self._slices_per_frame)
        pause_s = chirps.frame_period_s - chirps.burst_s
        # A slice that ends inside a chirp makes the span uncertain by one chirp.
        excess_s = (last - first) / 1e6 - expected_s
        return excess_s > max(0.9 * pause_s - chirps.chirp_period_s, chirps.chirp_period_s)


def _slice_layout(slice_samples: int) -> list[tuple[int, int]]:
    """The flags and the length of each packet."""
    blank = bytes(slices.packed_bytes(slice_samples))
    return [(flags, len(payload)) for flags, payload in slices.cut(blank)]


def _board_error(code: int) -> str:
    return f"the board reported an error ({wire.status_text(code)}). Replug it."

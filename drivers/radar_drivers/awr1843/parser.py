"""Cuts the data port's byte stream into packets. It does no I/O.

Invariants:

- Every magic word starts a candidate and ends the one before it. So a packet that lost bytes, or
  a false magic word with any length, never takes the next packet with it.
- Each verdict rests on the bytes alone, never on how they were cut into chunks.
- A sound packet comes out on its last byte. The exception is one whose last bytes could begin a
  magic word, as those of a packet that lost up to seven do: it is held until more bytes, or
  `flush`, settle the matter.
- Other firmware is declared only after several packets in a row have had its layout.
"""

from dataclasses import dataclass

from radar_drivers.awr1843.foreign import name_firmware
from radar_drivers.awr1843.packet import Packet, decode_packet
from radar_drivers.awr1843.wire import ALIGNMENT_BYTES, HEADER, MAGIC, MAX_PACKET_BYTES
from radar_drivers.errors import InputError

_MAGIC_PREFIXES = tuple(MAGIC[:size] for size in range(1, len(MAGIC)))
_LENGTH_FIELD = slice(12, 16)
_FOREIGN_PACKETS_TO_REFUSE = 3


class OtherFirmwareError(InputError):
    """The bytes come from firmware that means something else by them."""

    def __init__(self, firmware: str) -> None:
        super().__init__(
            f"The data comes from {firmware}, whose packets mean something else. "
            "Only TI's out-of-box demo of mmWave SDK 1 to 3 is read: flash that firmware."
        )


@dataclass(slots=True)
class Counters:
    received_bytes: int = 0
    frames: int = 0
    empty_frames: int = 0
    points: int = 0
    damaged_packets: int = 0
    """Magic words that no sound packet followed."""
    missed_frames: int = 0
    """Gaps in the board's frame numbers, whatever their cause."""
    discarded_bytes: int = 0
    non_finite_points: int = 0


class PacketParser:
    """Bytes in, packets out. The one error that any bytes can cause is `OtherFirmwareError`."""

    def __init__(self) -> None:
        self.counters = Counters()
        self.holding = False
        """Whether a whole packet waits for more bytes, or for `flush`."""
        self._buffer = bytearray()
        self._searched = 0
        self._rejected = False
        self._last: Packet | None = None
        self._last_step = 0
        self._sender: tuple[int, int] | None = None
        self._steady_sender: tuple[int, int] | None = None
        self._suspect: str | None = None
        self._suspect_packets = 0

    @property
    def pending_bytes(self) -> int:
        """The start of a packet whose end has not come."""
        return len(self._buffer)

    def feed(self, data: bytes) -> list[Packet]:
        self.counters.received_bytes += len(data)
        self._buffer += data
        return self._drain(at_rest=False)

    def flush(self) -> list[Packet]:
        """Say that the stream has paused or ended, which frees a held packet."""
        return self._drain(at_rest=True)

    def _drain(self, at_rest: bool) -> list[Packet]:
        packets = []
        self.holding = False
        while self._align():
            following = self._buffer.find(MAGIC, max(self._searched, 1))
            self._searched = following if following > 0 else len(self._buffer) - len(MAGIC) + 1
            if not self._rejected and (packet := self._take_packet(following, at_rest)):
                packets.append(packet)
            elif self._searched > MAX_PACKET_BYTES:
                self._reject(MAX_PACKET_BYTES)
            elif following > 0:
                self._reject(following)
            else:
                break
        return packets

    def _align(self) -> bool:
        """Discard up to the next magic word, and say whether there is one."""
        start = self._buffer.find(MAGIC)
        if junk := start if start >= 0 else len(self._buffer) - self._magic_prefix_bytes():
            self.counters.discarded_bytes += junk
            self._consume(junk)
        return start >= 0

    def _magic_prefix_bytes(self) -> int:
        """How many of the last bytes could turn out to begin a magic word."""
        if not self._buffer.endswith(_MAGIC_PREFIXES):
            return 0
        return len(self._buffer) - self._buffer.rindex(MAGIC[0])

    def _take_packet(self, following: int, at_rest: bool) -> Packet | None:
        size = int.from_bytes(self._buffer[_LENGTH_FIELD], "little")
        available = following if following > 0 else len(self._buffer)
        if not HEADER.size <= size <= min(available, MAX_PACKET_BYTES) or size % ALIGNMENT_BYTES:
            return None
        if following < 0 and not at_rest and size > available - self._magic_prefix_bytes():
            self.holding = True
            return None
        packet = decode_packet(bytes(self._buffer[:size]))
        if packet is None or not self._has_steady_sender(packet):
            self._rejected = True
            return None
        self._consume(size)
        self._count(packet)
        return packet

    def _has_steady_sender(self, packet: Packet) -> bool:
        """A version or platform that changes for a single packet is damage."""
        sender = (packet.version, packet.platform)
        if sender == self._sender:
            self._steady_sender = sender
        self._sender = sender
        return self._steady_sender in (None, sender)

    def _count(self, packet: Packet) -> None:
        counters = self.counters
        counters.frames += 1
        counters.points += len(packet.points)
        counters.empty_frames += not len(packet.points)
        counters.non_finite_points += packet.non_finite_points
        if self._last is not None:
            self._count_missed(packet.frame_number - self._last.frame_number)
        self._last = packet
        if packet.tlv_types:  # A bare header looks the same from the labs, so it clears nobody.
            self._suspect = None

    def _count_missed(self, step: int) -> None:
        missed = max(step - 1, 0)
        if step * self._last_step < 0 and 0 < step + self._last_step <= 2:
            # Out and back: the last frame number was damaged, and nothing went missing.
            missed = -max(self._last_step - 1, 0)
            step = 0  # The way back counted nothing, so the next step has nothing to undo.
        self.counters.missed_frames += missed
        self._last_step = step

    def _reject(self, size: int) -> None:
        firmware = name_firmware(bytes(self._buffer[:size]))
        self.counters.damaged_packets += 1
        self.counters.discarded_bytes += size
        self._consume(size)
        if firmware is None:
            return
        self._suspect_packets = self._suspect_packets + 1 if firmware == self._suspect else 1
        self._suspect = firmware
        if self._suspect_packets >= _FOREIGN_PACKETS_TO_REFUSE:
            raise OtherFirmwareError(firmware)

    def _consume(self, size: int) -> None:
        del self._buffer[:size]
        self._searched = 0
        self._rejected = False

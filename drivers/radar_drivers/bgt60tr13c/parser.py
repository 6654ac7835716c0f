"""Cuts the board's byte stream into packets. It does no I/O, and no bytes make it raise.

Invariants:

- There is no sync word, so a packet is whatever has a possible header and the right CRC.
- A candidate that fails gives up its first byte only. So a packet that lost bytes never takes
  with it a sound one, such as a response, that lies within its claimed length.
- At most one packet's worth of bytes is held back.
"""

import re
from collections.abc import Iterator

from radar_drivers.bgt60tr13c import wire
from radar_drivers.bgt60tr13c.wire import DataPacket, Response

Packet = DataPacket | Response

# As narrow as the protocol allows, since each false candidate may pass the CRC by chance.
_HEADER = re.compile(
    rb"""
      [\xd0-\xdf] \x00 .. .[\x00-\x0f]         # Data: channel 0, a counter, a length.
    | [\x43\xc0\xc1\xe1] \x00 .[\x00-\x0f]     # Success of a read or a transfer, a length.
    | [\x40\x41\x43\xc0\xc1\xe1] . \x00\x00    # Any status, with no payload.
    """,
    re.DOTALL | re.VERBOSE,
)


class PacketParser:
    def __init__(self) -> None:
        self.discarded_bytes = 0
        """Up to the packet that was yielded last."""
        self._buffer = bytearray()

    @property
    def pending_bytes(self) -> int:
        return len(self._buffer)

    def feed(self, data: bytes) -> Iterator[Packet]:
        """An empty chunk says that the line has gone quiet.

        A board can give up in the middle of a packet. Only quiet shows that the rest will never
        come, and that what followed is worth a search.
        """
        self._buffer += data
        while span := self._next_packet(past_unfinished=not data):
            packet = bytes(self._buffer[span])
            self.discarded_bytes += span.start
            del self._buffer[: span.stop]
            yield _decode(packet)

    def _next_packet(self, *, past_unfinished: bool) -> slice | None:
        buffer = self._buffer
        keep_from = max(len(buffer) - wire.DATA_HEADER.size + 1, 0)
        position = 0
        while header := _HEADER.search(buffer, position):
            length = int.from_bytes(header[0][-2:], "little")
            span = slice(header.start(), header.end() + length + wire.CRC_BYTES)
            if span.stop > len(buffer):
                keep_from = min(keep_from, span.start)
                if not past_unfinished:
                    break
            elif wire.is_sound(buffer[span]):
                return span
            position = span.start + 1
        self.discarded_bytes += keep_from
        del buffer[:keep_from]
        return None


def _decode(packet: bytes) -> Packet:
    if packet[0] & 0xF0 == wire.DATA:
        return DataPacket.decode(packet)
    return Response(packet[0], packet[1], packet[wire.RESPONSE_HEADER.size : -wire.CRC_BYTES])

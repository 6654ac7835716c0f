"""The emulated baseboard: requests in, responses and data out. It does no I/O.

It is as unforgiving as the real one is documented to be. Where that would just fall silent or
send nonsense, this one also adds a line to `mistakes`.
"""

from collections import deque

from radar_drivers.bgt60tr13c import wire
from radar_drivers.bgt60tr13c.emulator.handlers import Handlers, Hardware, RefusalError
from radar_drivers.bgt60tr13c.emulator.sender import Sender
from radar_drivers.bgt60tr13c.emulator.sensor import Sensor
from radar_drivers.bgt60tr13c.emulator.sources import Source
from radar_drivers.bgt60tr13c.wire import REQUEST_HEADER, Request, Response, Status

_PAYLOAD_PATIENCE_NS = 200_000_000


class Firmware:
    def __init__(self, source: Source, hardware: Hardware, now_ns: int) -> None:
        self.mistakes: list[str] = []
        self._source = source
        self._hardware = hardware
        self.reboot(now_ns)

    def reboot(self, now_ns: int) -> None:
        """Everything is forgotten, and timestamps start again from 0."""
        self.sensor = Sensor(self._source, self._hardware.chip_id or 0, self.mistakes)
        self.sender = Sender(self.sensor, now_ns, self.mistakes)
        self.packets: deque[bytes] = deque()
        """Of the slice in progress, which goes on after a request to stop."""
        self._handlers = Handlers(self._hardware, self.sensor, self.sender)
        self._responses: deque[bytes] = deque()
        self._input = b""
        self._input_due_ns: int | None = None

    @property
    def next_event_ns(self) -> int | None:
        if self._responses or self.packets:
            return 0
        times_ns = (self.sender.due_ns, self._input_due_ns)
        return min((time_ns for time_ns in times_ns if time_ns is not None), default=None)

    def receive(self, data: bytes, now_ns: int) -> None:
        self._input += data
        while self._input and (response := self._take_request(now_ns)):
            self._responses.append(response.encode())
            self._input_due_ns = None

    def output(self, now_ns: int) -> bytes:
        """The next packet, if there is one. Responses go between the packets of a slice."""
        if self._responses:
            return self._responses.popleft()
        if not self.packets:
            self.packets.extend(self.sender.output(now_ns))
        return self.packets.popleft() if self.packets else b""

    def _take_request(self, now_ns: int) -> Response | None:
        dialect = self._handlers.dialect
        if len(self._input) < REQUEST_HEADER.size:
            self.mistakes.append("A request's header came in pieces.")
            return self._discard_input(Status.HEADER_INCOMPLETE)
        kind, code, value, selector, length = REQUEST_HEADER.unpack_from(self._input)
        if kind not in (dialect.write, dialect.read, dialect.transfer):
            return self._discard_input(Status.UNKNOWN_TYPE)
        wanted_bytes = length if kind == dialect.read else 0
        end = REQUEST_HEADER.size + length - wanted_bytes + wire.CRC_BYTES
        if end > wire.MAX_PACKET_BYTES:
            return self._discard_input(Status.PAYLOAD_TOO_LONG)
        if len(self._input) < end:
            return self._await_rest(end - len(self._input), now_ns)
        packet, self._input = self._input[:end], self._input[end:]
        if not wire.is_sound(packet):
            return Response(kind, Status.BAD_CRC)
        payload = packet[REQUEST_HEADER.size : -wire.CRC_BYTES]
        return self._answer(Request(kind, code, value, selector, payload, wanted_bytes), now_ns)

    def _answer(self, request: Request, now_ns: int) -> Response:
        try:
            return Response(request.type, Status.SUCCESS, self._handlers.answer(request, now_ns))
        except RefusalError as refusal:
            return Response(request.type, refusal.status)

    def _await_rest(self, missing_bytes: int, now_ns: int) -> Response | None:
        self._input_due_ns = self._input_due_ns or now_ns + _PAYLOAD_PATIENCE_NS
        if now_ns < self._input_due_ns:
            return None
        only_crc = missing_bytes <= wire.CRC_BYTES
        return self._discard_input(Status.BAD_CRC if only_crc else Status.PAYLOAD_INCOMPLETE)

    def _discard_input(self, status: Status) -> Response:
        kind, self._input = self._input[0], b""
        return Response(kind, status)

"""Talks to the board's firmware, one request at a time, while its data keeps flowing."""

import time
from dataclasses import dataclass
from uuid import UUID

from radar_drivers.bgt60tr13c import chip
from radar_drivers.bgt60tr13c.chip import Register
from radar_drivers.bgt60tr13c.decoder import Frame, FrameDecoder
from radar_drivers.bgt60tr13c.links import Link
from radar_drivers.bgt60tr13c.profile import Profile
from radar_drivers.bgt60tr13c.requests import DIALECTS, UUID_BYTES, VERSION, BoardItem
from radar_drivers.bgt60tr13c.wire import Request, Response, Status, status_text
from radar_drivers.errors import DeviceError, InputError
from radar_drivers.serial_link import Tap, no_tap

_QUIET_S = 0.02
_OLDEST_INFO_BYTES = 32
_OTHER_DIALECT = (Status.UNKNOWN_TYPE, Status.HEADER_INCOMPLETE)
_NO_SUCH_TRANSFER = (Status.UNKNOWN_REQUEST, Status.BAD_VALUE, Status.BAD_COMPONENT_ID)
_NO_SENSOR = (Status.NO_SUCH_COMPONENT, Status.BAD_COMPONENT_ID)


class NoResponseError(DeviceError):
    """The request or its response was lost, or there is no board."""


@dataclass(frozen=True, slots=True)
class Identity:
    name: str
    uuid: str
    firmware: str
    protocol: int


class Bridge:
    """Call `greet` first. `patience_s` is how long the board may take over a response."""

    def __init__(
        self, link: Link, decoder: FrameDecoder, patience_s: float, tap: Tap = no_tap
    ) -> None:
        self.link = link
        self._decoder = decoder
        self._tap = tap
        self._patience_s = patience_s
        self._dialect = DIALECTS[4]
        self._frames: list[Frame] = []

    def greet(self) -> Identity:
        """Find out who is there. This changes nothing on the board."""
        self._decoder.end()
        self._listen(0)
        name = self._board_info()[4:].partition(b"\0")[0].decode(errors="replace")
        version = self._ask(self._dialect.read_board(BoardItem.VERSION, VERSION.size))
        major, minor, patch, _, protocol, _ = VERSION.unpack(version)
        firmware = f"{major}.{minor}.{patch}"
        if protocol not in DIALECTS:
            raise InputError(
                f"The board on {self.link.name} has firmware {firmware}, with protocol {protocol}. "
                "Only protocols 3 and 4 are spoken here: flash firmware 2.9.0."
            )
        self._dialect = DIALECTS[protocol]
        uuid = UUID(bytes=self._ask(self._dialect.read_board(BoardItem.UUID, UUID_BYTES)))
        return Identity(name, str(uuid), firmware, protocol)

    def reset_chip(self) -> None:
        """From whatever state it was left in. Also makes sure that it is a BGT60TR13C."""
        dialect = self._dialect
        self._ask(dialect.pulse_reset())
        self._ask(dialect.run_spi([chip.write_word(Register.SFCTL, chip.SLOW_READS)]))
        result = self._ask(dialect.run_spi([chip.read_word(Register.CHIP_ID)], results=True))
        chip_id = int.from_bytes(result, "little") & chip.VALUE_MASK
        if chip_id != chip.CHIP_ID:
            raise InputError(
                f"The sensor on {self.link.name} has the chip ID {chip_id:#08x}, and a BGT60TR13C "
                f"has {chip.CHIP_ID:#08x}. Check which shield is fitted, and that it sits firmly."
            )

    def start(self, profile: Profile) -> None:
        self._ask(self._dialect.configure_data(profile.slice_samples))
        self._ask(self._dialect.start_data())
        self._decoder.begin()
        self._ask(self._dialect.run_spi(profile.start_words(profile.slice_samples)))

    def stop(self) -> None:
        self._decoder.end()
        self._ask(self._dialect.stop_data())
        at_rest = chip.MAIN_AT_REST | chip.FSM_RESET | chip.FIFO_RESET
        self._ask(self._dialect.run_spi([chip.write_word(Register.MAIN, at_rest)]))

    def receive(self, timeout_s: float) -> list[Frame]:
        """The frames that one read completes, after any that came during a request."""
        self._listen(0 if self._frames else timeout_s)
        frames, self._frames = self._frames, []
        return frames

    def _board_info(self) -> bytes:
        request = self._dialect.board_info()
        response = self._exchange(request)
        if response.status in _OTHER_DIALECT:
            time.sleep(_QUIET_S)  # The firmware is throwing its input away.
            self._listen(0)
            self._dialect = DIALECTS[3]
            response = self._exchange(request := self._dialect.board_info())
        if response.status in _NO_SUCH_TRANSFER:
            return self._ask(self._dialect.read_board(BoardItem.INFO, _OLDEST_INFO_BYTES))
        return self._payload(request, response)

    def _ask(self, request: Request) -> bytes:
        return self._payload(request, self._exchange(request))

    def _payload(self, request: Request, response: Response) -> bytes:
        if response.status in _NO_SENSOR:
            raise DeviceError(
                f"The board on {self.link.name} found no BGT60 sensor when it was powered. "
                "Seat the shield firmly, and replug the board."
            )
        if response.status or request.wanted_bytes not in (0, len(response.payload)):
            raise DeviceError(
                f"The board on {self.link.name} refused request {request.encode()[:8].hex()} "
                f"({status_text(response.status)}). Replug it."
            )
        return response.payload

    def _exchange(self, request: Request) -> Response:
        responses = self._decoder.responses
        responses.clear()
        self.link.write(request.encode())  # In one piece: a split header can hang the firmware.
        deadline_s = time.monotonic() + self._patience_s
        while True:
            overdue = time.monotonic() > deadline_s
            if not self._listen(_QUIET_S) or overdue:
                self._feed(b"")
            for response in responses:
                if response.type == request.type:
                    return response
            if overdue:
                raise NoResponseError(
                    f"Nothing on {self.link.name} answers as a Radar Baseboard MCU7 does. "
                    "Check that it is this board's port, or replug the board."
                )

    def _listen(self, timeout_s: float) -> bool:
        if data := self.link.receive(timeout_s):
            self._feed(data)
        return bool(data)

    def _feed(self, data: bytes) -> None:
        received_ns = time.monotonic_ns()
        self._tap(data, received_ns)
        self._frames += self._decoder.feed(data, received_ns)

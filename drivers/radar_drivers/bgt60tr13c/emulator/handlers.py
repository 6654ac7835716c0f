"""What the emulated firmware does about each request. It does no I/O."""

import struct
from dataclasses import dataclass
from uuid import UUID

from radar_drivers.bgt60tr13c import chip, requests
from radar_drivers.bgt60tr13c.emulator.sender import Sender
from radar_drivers.bgt60tr13c.emulator.sensor import Sensor
from radar_drivers.bgt60tr13c.links import USB_ID
from radar_drivers.bgt60tr13c.requests import DIALECTS, BoardItem, Code, DataAction, Function
from radar_drivers.bgt60tr13c.slices import MAX_SLICE_SAMPLES
from radar_drivers.bgt60tr13c.wire import Request, Status

_NAME = b"Radar Baseboard MCU7 (MCU B)\0"
_FIRMWARE = {3: (2, 5, 5), 4: (2, 9, 0)}
_SDK_331_QUERIES = {(1, 0x0000): b"\x03", (1, 0x0700): b"\x00"}
"""SDK 3.3.1 reads these on opening. Their meaning is unknown, but it accepts these answers."""


@dataclass(frozen=True, kw_only=True)
class Hardware:
    """Which board is emulated."""

    protocol: int = 4
    uuid: str = "656d756c-6174-6564-0000-000000000001"
    chip_id: int | None = chip.CHIP_ID
    """None for a baseboard without a shield."""
    info_by_transfer: bool = True
    """Older firmware tells its name only to a read."""


class RefusalError(Exception):
    def __init__(self, status: Status) -> None:
        self.status = status


def _require(holds: object, otherwise: Status) -> None:
    if not holds:
        raise RefusalError(otherwise)


class Handlers:
    def __init__(self, hardware: Hardware, sensor: Sensor, sender: Sender) -> None:
        self.dialect = DIALECTS[hardware.protocol]
        self._hardware = hardware
        self._sensor = sensor
        self._sender = sender

    def answer(self, request: Request, now_ns: int) -> bytes:
        """The response's payload. Raises `RefusalError`."""
        match request.code:
            case Code.BOARD:
                payload = self._board(request)
            case Code.DATA:
                payload = self._data(request)
            case Code.COMPONENT:
                payload = self._component(request, now_ns)
            case _:
                raise RefusalError(Status.UNKNOWN_REQUEST)
        if request.type == self.dialect.read:
            _require(len(payload) == request.wanted_bytes, Status.BAD_LENGTH)
        return b"" if request.type == self.dialect.write else payload

    def _board(self, request: Request) -> bytes:
        hardware, dialect = self._hardware, self.dialect
        firmware = _FIRMWARE[hardware.protocol]
        info = struct.pack("<HH", *USB_ID) + _NAME
        match request.value, request.type:
            case BoardItem.INFO, dialect.transfer if hardware.info_by_transfer:
                return info
            case BoardItem.INFO, dialect.read:
                return info[: request.wanted_bytes].ljust(request.wanted_bytes, b"\0")
            case BoardItem.VERSION, dialect.read:
                return requests.VERSION.pack(*firmware, 0, hardware.protocol, 0)
            case BoardItem.UUID, dialect.read:
                return UUID(hardware.uuid).bytes
            case BoardItem.VERSION_TEXT, dialect.transfer:
                return ".".join(map(str, firmware)).encode() + b"\0"
        raise RefusalError(Status.BAD_VALUE)

    def _data(self, request: Request) -> bytes:
        dialect, sender = self.dialect, self._sender
        _require(request.selector == 0, Status.OUT_OF_BOUNDS)
        match request.value, request.type:
            case DataAction.STATUS, dialect.read:
                return bytes(4)
            case DataAction.CONFIGURE, dialect.write:
                sender.armed = False
                sender.slice_samples = _slice_samples(request.payload)
            case DataAction.START, dialect.write:
                _require(sender.slice_samples, Status.NOT_CONFIGURED)
                sender.armed = True
            case DataAction.STOP, dialect.write:
                sender.armed = False
            case _:
                raise RefusalError(Status.BAD_VALUE)
        return b""

    def _component(self, request: Request, now_ns: int) -> bytes:
        target = (request.value, request.selector)
        if self._hardware.protocol == 3 and target in _SDK_331_QUERIES:
            return _SDK_331_QUERIES[target]
        _require(self._hardware.chip_id is not None, Status.NO_SUCH_COMPONENT)
        if target == (0, self.dialect.radar):
            return b"\x01"  # How many there are.
        _require(request.value == self.dialect.radar, Status.NO_SUCH_COMPONENT)
        if (request.selector, request.type) == (Function.DATA_INDEX, self.dialect.read):
            return b"\x00"
        results = [self._sensor.transfer(word, now_ns) for word in self._spi_words(request)]
        if request.selector == Function.READ_REGISTERS:
            results = [result & chip.VALUE_MASK for result in results]
        return struct.pack(f"<{len(results)}I", *results)

    def _spi_words(self, request: Request) -> list[int]:
        dialect, payload = self.dialect, request.payload
        match request.selector, request.type:
            case Function.PULSE_RESET | Function.RESET, dialect.write:
                self._sensor.reset()
                return []
            case Function.RUN_SPI, dialect.write | dialect.transfer:
                return _words(payload, ">")
            case Function.SET_BITS, dialect.write if len(payload) == 4:
                address, mask = divmod(int.from_bytes(payload, "little"), 1 << 24)
                return [chip.write_word(address, self._sensor.values.get(address, 0) | mask)]
            case Function.WRITE_REGISTERS, dialect.write if payload:
                values = enumerate(_words(payload[:-1], "<"), start=payload[-1])
                return [chip.write_word(at, value & chip.VALUE_MASK) for at, value in values]
            case Function.READ_REGISTERS, dialect.transfer if len(payload) == 2:
                count, first = payload if self._hardware.protocol == 4 else payload[::-1]
                return [chip.read_word(first + offset) for offset in range(count)]
        raise RefusalError(Status.BAD_FUNCTION)


def _words(data: bytes, byte_order: str) -> list[int]:
    count, rest = divmod(len(data), 4)
    _require(count <= requests.MAX_SPI_WORDS and not rest, Status.BAD_LENGTH)
    return list(struct.unpack(f"{byte_order}{count}I", data))


def _slice_samples(payload: bytes) -> int:
    _require(len(payload) == requests.DATA_SETTINGS.size, Status.BAD_LENGTH)
    form, address, samples = requests.DATA_SETTINGS.unpack(payload)
    _require((form, address) == (requests.PACKED_12_BIT, requests.FIFO_ADDRESS), Status.BAD_PAYLOAD)
    _require(0 < samples <= MAX_SLICE_SAMPLES and samples % 2 == 0, Status.BAD_PARAMETER)
    return int(samples)

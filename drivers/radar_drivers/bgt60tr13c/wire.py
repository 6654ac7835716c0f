"""The three kinds of packet on the board's one port. Fields are little endian, the CRC is not."""

import struct
from binascii import crc_hqx
from enum import IntEnum
from typing import NamedTuple

REQUEST_HEADER = struct.Struct("<BBHHH")
RESPONSE_HEADER = struct.Struct("<BBH")
DATA_HEADER = struct.Struct("<BBHH")
CRC_BYTES = 2
TIMESTAMP_BYTES = 8
MAX_PACKET_BYTES = 4095
MAX_PAYLOAD_BYTES = MAX_PACKET_BYTES - DATA_HEADER.size - CRC_BYTES
COUNTER_MODULUS = 1 << 16

DATA = 0xD0
FIRST, LAST, STAMPED, ERROR = 1, 2, 4, 8
ERROR_CODE_BYTES = 4


class Status(IntEnum):
    SUCCESS = 0x00
    FAILED = 0x01
    BAD_SIZE = 0x02
    BAD_PARAMETER = 0x03
    UNEXPECTED_VALUE = 0x05
    OUT_OF_BOUNDS = 0x06
    OVERFLOW = 0x07
    TIMEOUT = 0x08
    NOT_CONFIGURED = 0x15
    HEADER_INCOMPLETE = 0x80
    PAYLOAD_INCOMPLETE = 0x81
    PAYLOAD_TOO_LONG = 0x82
    PAYLOAD_FRAGMENTED = 0x83
    BAD_CRC = 0x84
    UNKNOWN_TYPE = 0x85
    UNKNOWN_REQUEST = 0x86
    NOT_IMPLEMENTED = 0x87
    BAD_LENGTH = 0x88
    BAD_VALUE = 0x89
    BAD_INDEX = 0x8A
    BAD_PAYLOAD = 0x8B
    NOT_AVAILABLE = 0x8C
    BAD_COMPONENT_ID = 0x8D
    NO_SUCH_COMPONENT = 0x8E
    BAD_INTERFACE = 0x8F
    BAD_FUNCTION = 0x90


def status_text(code: int) -> str:
    name = next((status.name for status in Status if status == code), "UNKNOWN")
    return f"{name.lower().replace('_', ' ')}, status {code:#04x}"


def sealed(packet: bytes) -> bytes:
    return packet + crc_hqx(packet, 0xFFFF).to_bytes(CRC_BYTES, "big")


def is_sound(packet: bytes | bytearray) -> bool:
    return crc_hqx(packet, 0xFFFF) == 0


class Request(NamedTuple):
    type: int
    code: int
    value: int
    selector: int = 0
    payload: bytes = b""
    wanted_bytes: int = 0
    """Only a read has this, and only the others have a payload."""

    def encode(self) -> bytes:
        length = self.wanted_bytes or len(self.payload)
        header = REQUEST_HEADER.pack(self.type, self.code, self.value, self.selector, length)
        return sealed(header + self.payload)


class Response(NamedTuple):
    type: int
    status: int
    payload: bytes = b""

    def encode(self) -> bytes:
        header = RESPONSE_HEADER.pack(self.type, self.status, len(self.payload))
        return sealed(header + self.payload)


class DataPacket(NamedTuple):
    """A piece of a slice or, with the `ERROR` flag, an error code or debug text."""

    flags: int
    counter: int
    payload: bytes
    time_us: int | None = None
    """Since the board booted."""

    @classmethod
    def decode(cls, packet: bytes) -> "DataPacket":
        kind, _, counter, length = DATA_HEADER.unpack_from(packet)
        flags, payload = kind & (FIRST | LAST | ERROR), packet[DATA_HEADER.size : -CRC_BYTES]
        if not kind & STAMPED or length < TIMESTAMP_BYTES:
            return cls(flags, counter, payload)
        time_us = int.from_bytes(payload[-TIMESTAMP_BYTES:], "little")
        return cls(flags, counter, payload[:-TIMESTAMP_BYTES], time_us)

    def encode(self) -> bytes:
        kind, payload = DATA | self.flags, self.payload
        if self.time_us is not None:
            kind |= STAMPED
            payload += self.time_us.to_bytes(TIMESTAMP_BYTES, "little")
        return sealed(DATA_HEADER.pack(kind, 0, self.counter, len(payload)) + payload)

    @property
    def error_code(self) -> int | None:
        is_error = self.flags & ERROR and len(self.payload) == ERROR_CODE_BYTES
        return int.from_bytes(self.payload, "little") if is_error else None

"""What a host can ask, in versions 3 and 4 of the protocol. They differ in four numbers."""

import struct
from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum

from radar_drivers.bgt60tr13c.wire import Request

MAX_SPI_WORDS = 255
DATA_SETTINGS = struct.Struct("<B7xHH")
PACKED_12_BIT = 0x10
FIFO_ADDRESS = 0x60
VERSION = struct.Struct("<6H4x")
UUID_BYTES = 16


class Code(IntEnum):
    DATA = 0x0D
    COMPONENT = 0x20
    BOARD = 0x80


class BoardItem(IntEnum):
    INFO = 0
    VERSION = 1
    UUID = 2
    VERSION_TEXT = 3


class DataAction(IntEnum):
    STATUS = 0
    CONFIGURE = 1
    START = 3
    STOP = 4


class Function(IntEnum):
    """Of the radar component."""

    RESET = 0x0000
    RUN_SPI = 0x0130
    DATA_INDEX = 0x0200
    SET_BITS = 0x0230
    WRITE_REGISTERS = 0x0310
    READ_REGISTERS = 0x0410
    PULSE_RESET = 0x0520


@dataclass(frozen=True)
class Dialect:
    write: int
    read: int
    transfer: int
    radar: int

    def board_info(self) -> Request:
        return Request(self.transfer, Code.BOARD, BoardItem.INFO)

    def read_board(self, item: BoardItem, size_bytes: int) -> Request:
        return Request(self.read, Code.BOARD, item, wanted_bytes=size_bytes)

    def pulse_reset(self) -> Request:
        return Request(self.write, Code.COMPONENT, self.radar, Function.PULSE_RESET)

    def run_spi(self, words: Sequence[int], *, results: bool = False) -> Request:
        """The words go out big endian, and their results come back little endian."""
        kind = self.transfer if results else self.write
        payload = struct.pack(f">{len(words)}I", *words)
        return Request(kind, Code.COMPONENT, self.radar, Function.RUN_SPI, payload)

    def configure_data(self, slice_samples: int) -> Request:
        payload = DATA_SETTINGS.pack(PACKED_12_BIT, FIFO_ADDRESS, slice_samples)
        return Request(self.write, Code.DATA, DataAction.CONFIGURE, payload=payload)

    def start_data(self) -> Request:
        return Request(self.write, Code.DATA, DataAction.START)

    def stop_data(self) -> Request:
        return Request(self.write, Code.DATA, DataAction.STOP)


DIALECTS = {
    3: Dialect(write=0x41, read=0xC1, transfer=0xE1, radar=0x0301),
    4: Dialect(write=0x40, read=0xC0, transfer=0x43, radar=0x0103),
}

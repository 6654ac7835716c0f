"""The chip's registers, and the SPI words that read and write them."""

from enum import IntEnum

CHIP_ID = 0x000303
FIFO_SAMPLES = 16384
VALUE_MASK = 0xFFFFFF
WRITE = 1 << 24
FIFO_ERROR = 1 << 27
"""Bit 3 of the status byte that tops every SPI result."""

MAIN_AT_REST = 0x1E8270
FRAME_START, SOFTWARE_RESET, FSM_RESET, FIFO_RESET = 1, 2, 4, 8
SLOW_READS = 0x100000
"""For SFCTL. Until it is written, registers read back wrong."""


class Register(IntEnum):
    MAIN = 0x00
    ADC0 = 0x01
    CHIP_ID = 0x02
    SFCTL = 0x06
    SADC_CTRL = 0x07
    CS1_U_0 = 0x10
    CS1_U_1 = 0x11
    CS1_U_2 = 0x12
    CCR1 = 0x2D
    CCR2 = 0x2E
    FSU = 0x30
    RSU = 0x31
    RTU = 0x32
    SAMPLES = 0x33
    PLL1_7 = 0x37


def read_word(address: int) -> int:
    return address << 25


def write_word(address: int, value: int) -> int:
    return address << 25 | WRITE | value


def fifo_control(slice_samples: int) -> int:
    """SFCTL for an interrupt every so many samples. The FIFO counts them in pairs."""
    return 0x102000 | slice_samples // 2 - 1


def slice_samples_of(fifo_control: int) -> int:
    return 2 * ((fifo_control & 0x1FFF) + 1)

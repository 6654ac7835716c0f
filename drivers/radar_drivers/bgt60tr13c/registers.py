"""Settings to register values and back. Times are counted in clocks of the 80 MHz reference."""

import math
from collections.abc import Mapping

import numpy as np

from radar_drivers.bgt60tr13c.chip import MAIN_AT_REST, VALUE_MASK, Register
from radar_drivers.bgt60tr13c.gaps import Gap
from radar_drivers.bgt60tr13c.settings import Settings, antennas_of
from radar_drivers.errors import InputError

Registers = Mapping[int, int]
"""Values by address, without SFCTL, which belongs to the transfer and not to the measurement."""

CLOCK_HZ = 80_000_000
ADC_DELAY_CLOCKS = 249
"""The sweep has run for this long when sampling begins."""
_RUN_UP_CLOCKS = 150
_CHIRP_OVERHEAD_CLOCKS = 217
_MAX_RAMP_UNITS = 16383  # Of 8 clocks.
_PLL_STEP_HZ = 640e6 / 2**20
_PLL_ZERO_HZ = 96 * 640e6
_HIGH_PASS_HZ = (20_000, 45_000, 70_000, 80_000)
_LOW_FIRST_GAIN = 0x700000
# The temperature sensor's conversion must fit into a chirp: (least sampling clocks, bits).
_SENSOR_ADC_BITS = (
    (5760, 0xE00), (3712, 0x600), (720, 0xC00), (464, 0x400),
    (360, 0xA00), (232, 0x200), (180, 0x800), (0, 0),
)  # fmt: skip

OTHER_SHAPES = dict.fromkeys((0x3F, 0x47, 0x4F), 0x000100)
"""The chip can interleave four shapes of chirp. These values turn three of them off."""
_FIXED = {
    Register.MAIN: MAIN_AT_REST,
    0x04: 0xE967FD, 0x05: 0x0805B4,  # The PLL's analogue side.
    0x08: 0, 0x09: 0, 0x0A: 0, 0x0B: 0x000BE0,  # What stays on while idle,
    0x0C: 0, 0x0D: 0, 0x0E: 0, 0x0F: 0x000B60,  # in deep sleep,
    0x16: 0x000490, 0x1D: 0x000480, 0x24: 0x000480, 0x2B: 0x000480,  # and in each shape.
    0x2C: 0x11BE0E, 0x2F: 0x787E1E,  # Settling times.
    0x34: 0, 0x35: 0, 0x36: 0,  # No falling ramp.
    0x56: 0, 0x5B: 0,  # No test signals.
    **OTHER_SHAPES,
}  # fmt: skip


def encode(settings: Settings) -> Registers:
    """Bit for bit what Infineon's SDK 3.5.0 writes."""
    settings.check()
    divider = (2 * CLOCK_HZ // int(settings.sample_rate_hz) + 1) // 2
    sampling_clocks = divider * settings.num_samples_per_chirp
    ramp = _ramp(settings, sampling_clocks)
    sensor_bits = next(bits for least, bits in _SENSOR_ADC_BITS if sampling_clocks >= least)
    return {
        **_FIXED,
        Register.ADC0: divider << 14 | (0x210 if divider >= 28 else 0x010),
        Register.SADC_CTRL: 0x010100 | sensor_bits,
        Register.SAMPLES: settings.num_samples_per_chirp,
        Register.CCR2: settings.num_chirps_per_frame - 1 << 12,
        **ramp,
        **_gaps(settings, _busy_clocks(ramp)),
        **_front_end(settings),
    }


def decode(registers: Registers) -> Settings:
    """What the chip really does with these values."""
    divider = max(registers[Register.ADC0] >> 14, 1)
    samples = registers[Register.SAMPLES] & 0xFFF
    chirps = (registers[Register.CCR2] >> 12) + 1
    slope = _signed(registers[Register.RSU])
    start = _signed(registers[Register.FSU]) + _RUN_UP_CLOCKS * slope
    end = start + slope * (divider * samples + ADC_DELAY_CLOCKS)
    busy = _busy_clocks(registers)
    chirp_clocks = busy + Gap.from_register(registers[Register.PLL1_7]).clocks
    frame_gap = Gap.from_register(registers[Register.CCR1])
    baseband = registers[Register.CS1_U_2]
    return Settings(
        start_frequency_hz=_PLL_ZERO_HZ + start * _PLL_STEP_HZ,
        end_frequency_hz=_PLL_ZERO_HZ + end * _PLL_STEP_HZ,
        sample_rate_hz=CLOCK_HZ / divider,
        num_samples_per_chirp=samples,
        num_chirps_per_frame=chirps,
        chirp_repetition_time_s=chirp_clocks / CLOCK_HZ,
        frame_repetition_time_s=((chirps - 1) * chirp_clocks + busy + frame_gap.clocks) / CLOCK_HZ,
        rx_antennas=antennas_of(registers[Register.CS1_U_1] >> 20),
        tx_power_level=registers[Register.CS1_U_1] & 31,
        if_gain_db=(18 if baseband & _LOW_FIRST_GAIN else 30) + 5 * (baseband >> 2 & 7),
        hp_cutoff_hz=_HIGH_PASS_HZ[baseband & 3],
    )


def _ramp(settings: Settings, sampling_clocks: int) -> Registers:
    sweep_clocks = sampling_clocks + ADC_DELAY_CLOCKS
    units = math.ceil((sweep_clocks + _RUN_UP_CLOCKS) / 8)
    if units > _MAX_RAMP_UNITS:
        longest_s = (8 * _MAX_RAMP_UNITS - _RUN_UP_CLOCKS - ADC_DELAY_CLOCKS) / CLOCK_HZ
        raise InputError(
            f"num_samples_per_chirp is {settings.num_samples_per_chirp}, but at this "
            f"sample_rate_Hz must be at most {int(longest_s * settings.sample_rate_hz)}."
        )
    start, end = _pll_steps(settings.start_frequency_hz), _pll_steps(settings.end_frequency_hz)
    slope = (2 * (end - start) // sweep_clocks + 1) // 2
    return {
        Register.FSU: start - _RUN_UP_CLOCKS * slope & VALUE_MASK,
        Register.RSU: slope,
        Register.RTU: units,
    }


def _gaps(settings: Settings, busy_clocks: int) -> Registers:
    after_chirp = _gap("chirp_repetition_time_s", settings.chirp_repetition_time_s, busy_clocks)
    burst_clocks = (settings.num_chirps_per_frame - 1) * (busy_clocks + after_chirp.clocks)
    after_frame = _gap(
        "frame_repetition_time_s", settings.frame_repetition_time_s, burst_clocks + busy_clocks
    )
    return {Register.PLL1_7: 0x110 | after_chirp.bits, Register.CCR1: 0x00A | after_frame.bits}


def _gap(field: str, period_s: float, busy_clocks: int) -> Gap:
    clocks = float(np.float32(period_s)) * CLOCK_HZ - busy_clocks  # The SDK's rounding.
    if clocks < 0:
        least_s = math.ceil(busy_clocks / CLOCK_HZ * 1e6 + 0.5) / 1e6
        raise InputError(
            f"{field} is {period_s:g}, but with these samples and chirps must be at least "
            f"{least_s}."
        )
    return Gap.nearest(clocks)


def _front_end(settings: Settings) -> Registers:
    antennas = set(settings.rx_antennas)
    mask = sum(1 << antenna - 1 for antenna in antennas)
    mixers = sum(0x003000 << 2 * (antenna - 1) for antenna in antennas)
    first_gain_db = 30 if settings.if_gain_db >= 30 else 18
    gain_steps = round((settings.if_gain_db - first_gain_db) / 5)
    _, high_pass_hz = max((-abs(hz - settings.hp_cutoff_hz), hz) for hz in _HIGH_PASS_HZ)
    each_channel = (_HIGH_PASS_HZ.index(high_pass_hz) | gain_steps << 2) * 0x421
    return {
        Register.CS1_U_0: 0x100851 | mixers | (0x400 if antennas & {1, 3} else 0),
        Register.CS1_U_1: mask << 20 | 0x0FF400 | settings.tx_power_level,
        Register.CS1_U_2: each_channel | (_LOW_FIRST_GAIN if first_gain_db == 18 else 0),
    }


def _busy_clocks(registers: Registers) -> int:
    return 8 * (registers[Register.RTU] & _MAX_RAMP_UNITS) + _CHIRP_OVERHEAD_CLOCKS


def _pll_steps(frequency_hz: float) -> int:
    return round((round(frequency_hz, -3) - _PLL_ZERO_HZ) / _PLL_STEP_HZ)


def _signed(value: int) -> int:
    return value - (value >> 23 << 24)

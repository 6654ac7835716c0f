"""A measurement in physical units, under the names that Infineon's tools give its fields."""

from typing import Any

import msgspec

from radar_drivers.errors import InputError
from radar_drivers.excerpts import excerpt

ANTENNAS = (1, 2, 3)
BAND_HZ = (58_000_000_000, 63_500_000_000)
_LIMITS: dict[str, tuple[float, float]] = {
    "start_frequency_Hz": BAND_HZ,
    "end_frequency_Hz": BAND_HZ,
    "sample_rate_Hz": (78_201, 4_000_000),
    "num_samples_per_chirp": (1, 4095),
    "num_chirps_per_frame": (1, 4096),
    "chirp_repetition_time_s": (0, 3600),
    "frame_repetition_time_s": (0, 3600),
    "tx_power_level": (0, 31),
    "if_gain_dB": (18, 60),
    "hp_cutoff_Hz": (0, 500_000),
}


def spelled(field: str) -> str:
    """A field's name as files have it."""
    return field.replace("_hz", "_Hz").replace("_db", "_dB")


class Settings(msgspec.Struct, frozen=True, kw_only=True, rename=spelled):
    """One rising chirp, repeated. The chip rounds most of these: see `Profile.settings`."""

    start_frequency_hz: float
    end_frequency_hz: float
    sample_rate_hz: float
    num_samples_per_chirp: int
    num_chirps_per_frame: int
    chirp_repetition_time_s: float
    frame_repetition_time_s: float
    rx_antennas: tuple[int, ...]
    tx_antennas: tuple[int, ...] = (1,)
    tx_power_level: int
    if_gain_db: float
    hp_cutoff_hz: float = 80_000

    def as_dict(self) -> dict[str, Any]:
        return dict(msgspec.to_builtins(self))

    def check(self) -> None:
        """The limits of each field alone. Those of the timing come with the register words."""
        fields = self.as_dict()
        for name, (low, high) in _LIMITS.items():
            if not low <= fields[name] <= high:
                value = excerpt(fields[name]).removesuffix(".0")
                raise InputError(f"{name} is {value}, but must be {low} to {high}.")
        if self.end_frequency_hz <= self.start_frequency_hz:
            raise InputError("end_frequency_Hz must lie above start_frequency_Hz.")
        if not self.rx_antennas or not set(self.rx_antennas) <= set(ANTENNAS):
            value = excerpt(list(self.rx_antennas))
            raise InputError(f"rx_antennas is {value}, but must be one or more of 1, 2 and 3.")
        if self.tx_antennas != (1,):
            raise InputError(f"tx_antennas is {excerpt(list(self.tx_antennas))}, but must be [1].")


def antennas_of(mask: int) -> tuple[int, ...]:
    return tuple(bit + 1 for bit in range(mask.bit_length()) if mask >> bit & 1)


GESTURE_SETTINGS = Settings(
    start_frequency_hz=58.5e9,
    end_frequency_hz=62.5e9,
    sample_rate_hz=2e6,
    num_samples_per_chirp=64,
    num_chirps_per_frame=32,
    chirp_repetition_time_s=300e-6,
    frame_repetition_time_s=30e-3,
    rx_antennas=ANTENNAS,
    tx_power_level=31,
    if_gain_db=30,
)
"""What Infineon's gesture examples and data set use."""

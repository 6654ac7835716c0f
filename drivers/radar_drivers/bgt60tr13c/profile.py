"""A radar profile: register values, and the frames, resolutions and limits that they give."""

import json
import math
import os
from pathlib import Path
from typing import Any

import msgspec

from radar_drivers.bgt60tr13c import chip, registers
from radar_drivers.bgt60tr13c.chip import Register
from radar_drivers.bgt60tr13c.forms import LIGHT_SPEED_MPS, read_form
from radar_drivers.bgt60tr13c.registers import Registers
from radar_drivers.bgt60tr13c.settings import BAND_HZ, GESTURE_SETTINGS, Settings
from radar_drivers.bgt60tr13c.slices import choose_slice_samples, packed_bytes
from radar_drivers.errors import InputError
from radar_drivers.frames import Chirps

MAX_PROFILE_BYTES = 1 << 16
_FASTEST_KNOWN_BYTES_PER_S = 1.475e6
_BAND_SLACK_HZ = 50e6  # The slope is rounded, so a sweep to the band's edge ends a little past it.


class Profile:
    """Anything that the chip can measure, even if no board could deliver it: see `faults`."""

    def __init__(self, form: Settings | Registers, source: str = "the profile") -> None:
        self.source = source
        self._asked = form if isinstance(form, Settings) else None
        self.registers = registers.encode(form) if isinstance(form, Settings) else dict(form)
        self.settings = registers.decode(self.registers)
        """What the chip really does, after its rounding."""
        _snapped_to_band(self.settings).check()
        self.chirps = _chirps(self.settings)
        self.frame_samples = math.prod(self.chirps.shape)
        self.slice_samples = choose_slice_samples(self.frame_samples)
        """How many samples the board takes from the chip at a time. 0 if no number will do."""

    def __repr__(self) -> str:
        return f"<Profile {self.source}>"

    @property
    def text(self) -> str:
        """As JSON that `parse_profile` reads back: as asked for, where that is known."""
        settings = self._asked or _snapped_to_band(self.settings)
        return json.dumps({"device_config": {"fmcw_single_shape": settings.as_dict()}})

    @property
    def bytes_per_s(self) -> float:
        return packed_bytes(self.frame_samples) / self.chirps.frame_period_s

    @property
    def faults(self) -> list[str]:
        """Why no board can deliver it. The driver sends only a profile that has none."""
        if self.slice_samples:
            return []
        return [
            f"Its frames of {self.frame_samples} samples cannot be cut into equal, even slices. "
            "Choose a power of two for num_samples_per_chirp."
        ]

    @property
    def warnings(self) -> list[str]:
        warnings = []
        if self._asked and self._asked.if_gain_db != self.settings.if_gain_db:
            warnings.append(
                f"if_gain_dB is {self._asked.if_gain_db:g}, "
                f"which the driver sets as {self.settings.if_gain_db:g}."
            )
        if self.bytes_per_s > _FASTEST_KNOWN_BYTES_PER_S:
            warnings.append(
                f"It sends {self.bytes_per_s / 1e6:.2f} MB/s, and boards are known to carry only "
                f"{_FASTEST_KNOWN_BYTES_PER_S / 1e6:.2f}. If it overflows, lower the frame rate."
            )
        return warnings

    def start_words(self, slice_samples: int) -> list[int]:
        """The SPI words that set the chip up. The last one starts it."""
        values = {**self.registers, Register.SFCTL: chip.fifo_control(slice_samples)}
        main = values.pop(Register.MAIN) | chip.FRAME_START
        ordered = [*sorted(values.items()), (Register.MAIN, main)]
        return [chip.write_word(address, value) for address, value in ordered]

    def describe(self) -> dict[str, Any]:
        chirps = self.chirps
        return {
            "format": "bgt60-profile",
            "antennas": list(chirps.antennas),
            "samples_per_chirp": chirps.samples_per_chirp,
            "chirps_per_frame": chirps.chirps_per_frame,
            "frame_period_s": chirps.frame_period_s,
            "range_step_m": chirps.range_step_m,
            "max_range_m": chirps.max_range_m,
            "doppler_step_mps": chirps.doppler_step_mps,
            "max_doppler_mps": chirps.max_doppler_mps,
            "bytes_per_s": self.bytes_per_s,
            "settings": self.settings.as_dict(),
            "faults": self.faults,
            "warnings": self.warnings,
        }


def parse_profile(data: bytes, source: str = "the profile") -> Profile:
    try:
        if len(data) > MAX_PROFILE_BYTES:
            raise InputError(f"it is too large: the limit is {MAX_PROFILE_BYTES >> 10} KiB.")
        return Profile(read_form(data), source)
    except InputError as error:
        raise InputError(f"{source} is no usable BGT60TR13C profile: {error}") from error


def load_profile(path: str | os.PathLike[str]) -> Profile:
    try:
        with Path(path).open("rb") as file:
            data = file.read(MAX_PROFILE_BYTES + 1)
    except OSError as error:
        raise InputError(f"Cannot read the profile {path}: {error.strerror}.") from error
    return parse_profile(data, str(path))


def default_profile() -> Profile:
    """The profile made for gestures."""
    return Profile(GESTURE_SETTINGS, "the gesture profile")


def _snapped_to_band(settings: Settings) -> Settings:
    if 0 < settings.end_frequency_hz - BAND_HZ[1] < _BAND_SLACK_HZ:
        return msgspec.structs.replace(settings, end_frequency_hz=BAND_HZ[1])
    return settings


def _chirps(settings: Settings) -> Chirps:
    sampling_s = settings.num_samples_per_chirp / settings.sample_rate_hz
    sweep_s = sampling_s + registers.ADC_DELAY_CLOCKS / registers.CLOCK_HZ
    sampled_hz = (settings.end_frequency_hz - settings.start_frequency_hz) * sampling_s / sweep_s
    return Chirps(
        samples_per_chirp=settings.num_samples_per_chirp,
        chirps_per_frame=settings.num_chirps_per_frame,
        antennas=settings.rx_antennas,
        frame_period_s=settings.frame_repetition_time_s,
        chirp_period_s=settings.chirp_repetition_time_s,
        range_step_m=LIGHT_SPEED_MPS / (2 * sampled_hz),
        wavelength_m=LIGHT_SPEED_MPS / (settings.end_frequency_hz - sampled_hz / 2),
    )

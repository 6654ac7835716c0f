"""The chirps behind one packet, and everything that follows from them."""

import math
from bisect import bisect_left
from dataclasses import dataclass
from functools import cached_property

from radar_drivers.awr1843 import wire
from radar_drivers.awr1843.wire import Tlv

LIGHT_SPEED_MPS = 3e8
"""As the firmware rounds it. The exact value would not fit the points that it sends."""
_USABLE_IF_FRACTION = 0.8
_MAX_IF_HZ = 10e6


@dataclass(frozen=True, slots=True)
class Chirp:
    start_hz: float
    idle_s: float
    adc_start_s: float
    ramp_s: float
    slope_hz_per_s: float
    samples: int
    sample_rate_hz: float

    @property
    def period_s(self) -> float:
        return self.idle_s + self.ramp_s

    @property
    def sampling_s(self) -> float:
        return self.samples / self.sample_rate_hz

    @property
    def centre_hz(self) -> float:
        """The middle of the sampled sweep. Taking its start puts Doppler up to 3 % too high."""
        return self.start_hz + self.slope_hz_per_s * (self.adc_start_s + self.sampling_s / 2)

    @property
    def end_hz(self) -> float:
        return self.start_hz + self.slope_hz_per_s * self.ramp_s

    def range_m(self, beat_hz: float) -> float:
        return LIGHT_SPEED_MPS * beat_hz / (2 * self.slope_hz_per_s)


@dataclass(frozen=True, slots=True)
class Outputs:
    """What `guiMonitor` asks for."""

    points: int = 1
    """0 for none, 1 for points with their SNR, 2 for points alone."""
    range_profile: int = 0
    noise_profile: int = 0
    azimuth_map: int = 0
    range_doppler_map: int = 0
    stats: int = 0


@dataclass(frozen=True)
class Subframe:
    """An ordinary frame is a single subframe."""

    chirp: Chirp
    chirps_per_loop: int
    loops: int
    doppler_bins: int
    period_s: float
    receivers: int
    has_elevation: bool
    clutter_removal: bool
    extended_velocity: bool
    outputs: Outputs
    byte_time_s: float

    @property
    def range_bins(self) -> int:
        return next_power_of_two(self.chirp.samples)

    @property
    def range_resolution_m(self) -> float:
        return self.chirp.range_m(1 / self.chirp.sampling_s)

    @property
    def range_step_m(self) -> float:
        return self.chirp.range_m(self.chirp.sample_rate_hz / self.range_bins)

    @property
    def max_range_m(self) -> float:
        return self.chirp.range_m(min(_USABLE_IF_FRACTION * self.chirp.sample_rate_hz, _MAX_IF_HZ))

    @property
    def chirping_s(self) -> float:
        return self.loops * self.chirps_per_loop * self.chirp.period_s

    @property
    def doppler_resolution_mps(self) -> float:
        return LIGHT_SPEED_MPS / (2 * self.chirp.centre_hz * self.chirping_s)

    @cached_property
    def doppler_step_mps(self) -> float:
        return self.doppler_resolution_mps * self.loops / self.doppler_bins

    @cached_property
    def max_doppler_mps(self) -> float:
        return self.doppler_step_mps * self.doppler_bins / (1 if self.extended_velocity else 2)

    @property
    def radar_cube_bytes(self) -> int:
        return 4 * self.range_bins * self.loops * self.chirps_per_loop * self.receivers

    @cached_property
    def other_tlv_bytes(self) -> dict[Tlv, int]:
        """The payloads that follow the points, in the order of the wire."""
        outputs, bins = self.outputs, self.range_bins
        azimuth_antennas = self.receivers * (self.chirps_per_loop - self.has_elevation)
        payloads = (
            (outputs.range_profile, Tlv.RANGE_PROFILE, 2 * bins),
            (outputs.noise_profile, Tlv.NOISE_PROFILE, 2 * bins),
            (outputs.azimuth_map, Tlv.AZIMUTH_MAP, 4 * bins * azimuth_antennas),
            (outputs.range_doppler_map, Tlv.RANGE_DOPPLER_MAP, 2 * bins * self.doppler_bins),
            (outputs.stats, Tlv.STATS, wire.STATS_BYTES),
            (outputs.stats, Tlv.TEMPERATURE, wire.TEMPERATURE_BYTES),
        )
        return {kind: size for wanted, kind, size in payloads if wanted}

    def packet_bytes(self, points: int) -> int:
        payloads = list(self.other_tlv_bytes.values())
        if self.outputs.points:
            payloads.append(points * wire.POINT_BYTES)
        if self.outputs.points == 1 and points:
            payloads.append(points * wire.SIDE_INFO_BYTES)
        return wire.padded(wire.HEADER.size + sum(wire.TLV_HEADER.size + n for n in payloads))

    def processing_s(self, points: int) -> float:
        """An estimate, fitted to the times that xWR1843 boards report."""
        return 0.1e-3 + 5e-9 * self.radar_cube_bytes + 5e-6 * points

    def busy_s(self, points: int) -> float:
        """From the first chirp to the last byte. If it exceeds the period, the board halts."""
        sending_s = self.packet_bytes(points) * self.byte_time_s
        return self.chirping_s + self.processing_s(points) + sending_s

    @cached_property
    def max_points_per_frame(self) -> int:
        counts = range(1, wire.MAX_POINTS + 1)
        return bisect_left(counts, True, key=lambda points: self.busy_s(points) > self.period_s)

    def describe(self) -> dict[str, float | bool]:
        return {
            "frame_period_s": self.period_s,
            "chirps_per_loop": self.chirps_per_loop,
            "range_step_m": self.range_step_m,
            "range_resolution_m": self.range_resolution_m,
            "max_range_m": self.max_range_m,
            "doppler_step_mps": self.doppler_step_mps,
            "doppler_resolution_mps": self.doppler_resolution_mps,
            "max_doppler_mps": self.max_doppler_mps,
            "has_elevation": self.has_elevation,
            "clutter_removal": self.clutter_removal,
            "max_points_per_frame": self.max_points_per_frame,
        }


def next_power_of_two(count: int) -> int:
    return 1 << (count - 1).bit_length()


def synthesised_slope_hz_per_s(slope_mhz_per_us: float, start_ghz: float) -> float:
    """The slope rounded down to the synthesiser's step, which differs on 60 GHz chips."""
    step_mhz_per_us = (3600 if start_ghz >= 70 else 2700) * 900 / 2**26
    return math.floor(slope_mhz_per_us / step_mhz_per_us) * step_mhz_per_us * 1e12

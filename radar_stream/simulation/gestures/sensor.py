"""Scatterers to the ADC codes of a BGT60TR13C, with the flaws of real boards."""

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from radar_drivers.frames import MAX_CODE, Chirps
from radar_stream.rotations import Array
from radar_stream.simulation.chance import log_uniform
from radar_stream.simulation.gestures.body import HAND_SCATTERERS, Scatterers

Floats = NDArray[np.float32]
Triple = tuple[float, float, float]

_SPACING_M = 2.5e-3
_HIGH_PASS_M = 0.1  # the range whose beat frequency is the filter's 80 kHz
_GHOSTS = 8
_FRAMES_AT_ONCE = 16  # so that the arrays stay in the cache


@dataclass(frozen=True, kw_only=True)
class Sensor:
    """A board in its place. Triples are for RX1 to RX3."""

    chirps: Chirps
    rotate_deg: int = 0
    gains: Triple = (1.0, 1.0, 1.0)
    phases_rad: Triple = (0.0, 0.0, 0.0)
    noise_codes: Triple = (2.0, 2.0, 2.0)
    noise_colour: float = 0.2
    """The share of a sample's noise that the low-pass filter carries into the next."""
    offset_jitter_codes: float = 0.5
    """A slope that differs from chirp to chirp, and lights the nearest bins."""
    clutter_codes: float = 200.0
    spur_codes: float = 0.0
    beam_exponents: tuple[float, float] = (1.5, 2.5)
    """Of the cosines of azimuth and elevation, for the echo's amplitude."""
    range_exponent: float = 2.0
    angle_scale: float = 1.0
    """Coupling between the antennas changes their apparent spacing."""
    speckle: float = 0.5
    """How much a scatterer's amplitude, place and speed vary from frame to frame."""
    ghost_ratio: float = 0.1


@dataclass(frozen=True, slots=True)
class _Echoes:
    """By frame and echo."""

    amplitude: Array
    range_m: Array
    doppler_mps: Array
    sines: Array
    """Of the direction, to the left and upwards."""


def random_sensor(rng: Generator, chirps: Chirps) -> Sensor:
    def triple(values: Array) -> Triple:
        return values[0], values[1], values[2]

    gain = rng.lognormal(0, 0.4 if rng.random() < 0.85 else 1.0)
    noise_codes = log_uniform(rng, 1.2, 4) if rng.random() < 0.6 else log_uniform(rng, 4, 16)
    return Sensor(
        chirps=chirps,
        gains=triple(gain * rng.lognormal(0, 0.15, 3)),
        phases_rad=triple(rng.normal(0, 0.3 if rng.random() < 0.7 else 1.2, 3)),
        noise_codes=triple(noise_codes * rng.lognormal(0, 0.15, 3)),
        noise_colour=rng.uniform(0, 0.5),
        offset_jitter_codes=noise_codes * log_uniform(rng, 0.05, 1.2),
        clutter_codes=log_uniform(rng, 30, 600),
        spur_codes=noise_codes * log_uniform(rng, 0.08, 0.8) * (rng.random() < 0.2),
        beam_exponents=(rng.uniform(0.3, 2.5), rng.uniform(1, 3.5)),
        range_exponent=rng.uniform(1.3, 2.6),
        angle_scale=rng.uniform(0.7, 1.15),
        speckle=rng.uniform(0.15, 1),
        ghost_ratio=log_uniform(rng, 0.02, 0.35),
    )


def random_chirps(rng: Generator, like: Chirps) -> Chirps:
    """Another profile that gestures can be read from."""
    count, frame_period_s = int(rng.choice([16, 32, 64])), rng.uniform(0.02, 0.05)
    return replace(
        like,
        samples_per_chirp=int(rng.choice([32, 64, 64, 128])),
        chirps_per_frame=count,
        antennas=(1, 2, 3) if rng.random() < 0.7 else (1, 3),
        frame_period_s=frame_period_s,
        chirp_period_s=min(log_uniform(rng, 2.5e-4, 1.1e-3), 0.8 * frame_period_s / count),
        range_step_m=rng.uniform(0.028, 0.06),
    )


def record(rng: Generator, sensor: Sensor, scatterers: Scatterers) -> NDArray[np.uint16]:
    """Frames by antenna, chirp and sample."""
    echoes = _with_ghosts(rng, sensor, _echoes(rng, sensor, scatterers))
    background = _Background(rng, sensor)
    count = len(echoes.amplitude)
    frames = np.empty((count, *sensor.chirps.shape), np.uint16)
    for first in range(0, count, _FRAMES_AT_ONCE):
        rows = slice(first, first + _FRAMES_AT_ONCE)
        frames[rows] = background.digitise(_beat(sensor, echoes, rows))
    return frames


def _echoes(rng: Generator, sensor: Sensor, scatterers: Scatterers) -> _Echoes:
    chirps, position_m, shape = sensor.chirps, scatterers.position_m, scatterers.echo.shape
    range_m = np.maximum(np.linalg.norm(position_m, axis=-1), 0.02)
    sines = position_m[..., 1:] / range_m[..., None]
    velocity_mps = np.gradient(position_m, chirps.frame_period_s, axis=0)
    beam = np.prod(np.maximum(1 - sines**2, 0) ** (np.array(sensor.beam_exponents) / 2), axis=-1)
    spreading = (0.25 / np.maximum(range_m, 0.08)) ** sensor.range_exponent
    high_pass = range_m / np.hypot(range_m, _HIGH_PASS_M)
    amplitude = scatterers.echo * beam * spreading * high_pass * (position_m[..., 0] > 0)

    # The bright spot slides over a curved surface as it moves.
    speckle, speed_mps = sensor.speckle, np.linalg.norm(velocity_mps, axis=-1)
    doppler_mps = np.vecdot(velocity_mps, position_m) / range_m
    doppler_mps += speckle * 0.16 * np.minimum(speed_mps, 1.2) * rng.normal(size=shape)
    return _Echoes(
        amplitude * np.exp(0.8 * speckle * rng.normal(size=shape) - 0.5 * speckle**2),
        range_m + speckle * rng.normal(0, 0.015, shape),
        doppler_mps,
        sines + speckle * (0.03 + 0.018 / range_m[..., None]) * rng.normal(size=sines.shape),
    )


def _with_ghosts(rng: Generator, sensor: Sensor, echoes: _Echoes) -> _Echoes:
    """The hand again: by way of the desk or the body, bounced twice, and mirrored in Doppler."""
    source = rng.choice(HAND_SCATTERERS, _GHOSTS)
    order = rng.choice([1, 2, -1], _GHOSTS, p=[0.55, 0.15, 0.3])
    detour_m = (order == 1) * rng.uniform(0.03, 0.4, _GHOSTS)
    strength = sensor.ghost_ratio * rng.lognormal(0, 0.7, (len(echoes.amplitude), _GHOSTS))
    sines = echoes.sines[:, source] * rng.uniform(-0.5, 1, (_GHOSTS, 1))
    return _Echoes(
        np.hstack([echoes.amplitude, echoes.amplitude[:, source] * strength]),
        np.hstack([echoes.range_m, echoes.range_m[:, source] * np.abs(order) + detour_m]),
        np.hstack([echoes.doppler_mps, echoes.doppler_mps[:, source] * order]),
        np.hstack([echoes.sines, sines + rng.normal(0, 0.2, (_GHOSTS, 2))]),
    )


def _beat(sensor: Sensor, echoes: _Echoes, rows: slice) -> Floats:
    """The sum of the echoes' tones. Each is a product of an antenna's, a chirp's and a sample's."""
    chirps, wavenumber = sensor.chirps, math.tau / sensor.chirps.wavelength_m
    antennas, count, length = chirps.shape
    used, range_m = np.array(chirps.antennas) - 1, echoes.range_m[rows]
    path_m = sensor.angle_scale * echoes.sines[rows] @ _extra_paths_m(sensor.rotate_deg)[:, used]
    phase = wavenumber * (2 * range_m[..., None] + path_m) + np.array(sensor.phases_rad)[used]
    amplitude = echoes.amplitude[rows] * (range_m < chirps.max_range_m)
    by_antenna = _phasors(phase) * (amplitude[..., None] * np.array(sensor.gains)[used])
    per_chirp = 2 * wavenumber * chirps.chirp_period_s * echoes.doppler_mps[rows]
    by_chirp = _phasors(_ramps(per_chirp, count))
    slow = np.multiply(
        by_antenna.astype(np.complex64).mT[:, :, None], by_chirp.mT[:, None], order="C"
    )
    fast = _ramps(math.tau * range_m / (chirps.range_step_m * length), length)
    # Only the real part is sampled, and a real product gives that for half the work.
    by_sample = np.stack([np.cos(fast), -np.sin(fast)], 2).reshape(len(fast), -1, length)
    beat: Floats = slow.view(np.float32).reshape(len(fast), antennas * count, -1) @ by_sample
    return beat.reshape(-1, *chirps.shape)


def _extra_paths_m(rotate_deg: int) -> Array:
    """To RX1, RX2 and RX3, beyond the path to RX3, per unit of each of the direction's sines."""
    cos, sin = math.cos(math.radians(rotate_deg)), math.sin(math.radians(rotate_deg))
    return np.multiply(_SPACING_M, [[cos, sin, 0], [-sin, cos, 0]])


def _ramps(steps: Array, length: int) -> Floats:
    return np.multiply(steps[..., None], np.arange(length), dtype=np.float32)


def _phasors(phase: Array | Floats) -> NDArray[np.complex64]:
    """Several times faster than the complex exponential."""
    phasors = np.empty(phase.shape, np.complex64)
    phasors.real, phasors.imag = np.cos(phase), np.sin(phase)
    return phasors


class _Background:
    """All that the receiver adds, and its limits."""

    def __init__(self, rng: Generator, sensor: Sensor) -> None:
        self._rng, self._sensor = rng, sensor
        antennas, count, length = sensor.chirps.shape
        sweep = np.arange(length) / length
        bins = np.r_[rng.uniform(0.3, 2, 2), rng.uniform(0.03, 0.5, 4) * length]
        phases = math.tau * (np.outer(bins, sweep) + rng.random((antennas, 1, 6, 1)))
        clutter = np.sum(np.cos(phases) * rng.lognormal(0, 0.5, (6, 1)) / bins[:, None] ** 0.7, 2)
        offsets = np.minimum(rng.uniform(900, 2900, (antennas, 1, 1)), rng.uniform(1900, 2100))
        self._clutter = (sensor.clutter_codes * clutter).astype(np.float32)
        self._offsets = offsets.astype(np.float32)
        self._slope = (2 * sensor.offset_jitter_codes * (sweep - 0.5)).astype(np.float32)
        spur = rng.uniform(0.03, 0.33) * length * sweep + rng.random() * np.arange(count)[:, None]
        self._spur = _phasors(math.tau * (spur + rng.random((antennas, 1, 1)))) * sensor.spur_codes
        noise = np.array(sensor.noise_codes, np.float32)[np.array(sensor.chirps.antennas) - 1]
        self._noise_codes = noise[:, None, None] / math.hypot(1, sensor.noise_colour)

    def digitise(self, beat: Floats) -> Floats:
        noise = self._rng.standard_normal(beat.shape, np.float32) * self._noise_codes
        beat += noise
        beat[..., 1:] += self._sensor.noise_colour * noise[..., :-1]
        per_chirp = self._rng.standard_normal((2, *beat.shape[:-1], 1), np.float32)
        beat += self._slope * per_chirp[0] + self._clutter * (1 + 4e-4 * per_chirp[1])
        if self._sensor.spur_codes:
            beat += (self._spur * _phasors(math.tau * self._rng.random((len(beat), 1, 1, 1)))).real
        return np.asarray(np.rint(beat + self._offsets).clip(0, MAX_CODE))

"""Sums an IMU's samples between two radar frames into one step."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from radar_drivers.frames import ImuSamples
from radar_stream.rig import ImuPlacement
from radar_stream.rotations import Array

LATEST_SHARE = 0.25
MAX_SILENCE_S = 0.25
MAX_WAITING_SAMPLES = 20_000
_LARGEST_READING = 1e4  # beyond any sensor, and small enough for the arithmetic
_NOISE_MEMORY_S = 0.5


@dataclass(frozen=True)
class ImuStep:
    """Readings in the body's axes that cover a span of time."""

    duration_s: float
    durations_s: Array
    readings: Array
    """A row per duration: specific force, then angular velocity."""
    noise_density: Array
    """Of each of the six readings: the variance that its integral gains per second."""

    @cached_property
    def mean(self) -> Array:
        mean: Array = self.durations_s @ self.readings / self.duration_s
        return mean

    @cached_property
    def latest(self) -> Array:
        """The mean of the last readings, which is nearer the frame's time than that of all."""
        latest = self.readings[-math.ceil(len(self.readings) * LATEST_SHARE) :]
        mean: Array = latest.sum(axis=0) / len(latest)
        return mean

    def integrate(self, bias: Array) -> tuple[Array, Array]:
        """The rotation vector, and the change of velocity in the axes held half-way through."""
        parts = (self.readings - bias) * self.durations_s[:, None]
        turns = parts[:, 3:]
        total = parts.sum(axis=0)
        from_middle_rad = turns.cumsum(axis=0) - (turns + total[3:]) / 2
        # The sums of the cross products of the angle so far with each part, to first order.
        outer = from_middle_rad.T @ parts
        crossed = outer[(1, 2, 0, 1, 2, 0), (2, 0, 1, 5, 3, 4)]
        crossed -= outer[(2, 0, 1, 2, 0, 1), (1, 2, 0, 4, 5, 3)]
        return total[3:] + crossed[3:] / 2, total[:3] + crossed[:3]


class ImuBuffer:
    """Holds samples until the frames that they belong to are processed."""

    def __init__(self, placement: ImuPlacement | None) -> None:
        self._placement = placement
        self._time_ns = np.empty(0, np.int64)
        self._readings = np.empty((0, 6))
        self._noise_density: Array | None = None

    def add(self, samples: ImuSamples) -> None:
        if not len(samples):
            return
        if self._placement:
            samples = self._placement.to_body(samples)
        readings = np.concatenate([samples.acceleration_mps2, samples.angular_velocity_radps], 1)
        readings = np.minimum(np.maximum(readings, -_LARGEST_READING), _LARGEST_READING)
        # Where the clock has gone back, the older samples no longer belong to any frame.
        kept = np.searchsorted(self._time_ns, samples.time_ns[0])
        self._time_ns = np.concatenate([self._time_ns[:kept], samples.time_ns])
        self._readings = np.concatenate([self._readings[:kept], readings])
        self._drop(len(self._time_ns) - MAX_WAITING_SAMPLES)

    def take(self, end_ns: int, duration_s: float) -> ImuStep | None:
        """The step that ends at `end_ns`, or None where the IMU was silent for too long in it."""
        time_s: Array = (self._time_ns - end_ns) / 1e9
        first, last = np.searchsorted(time_s, (-duration_s, 0.0), side="right").tolist()
        first = max(first - 1, 0)
        time_s, readings = time_s[first:last], self._readings[first:last]
        self._drop(last - 1)
        if not len(time_s):
            return None
        # Each sample stands for the times that are nearer to it than to any other.
        edges_s = np.concatenate([[-duration_s], (time_s[1:] + time_s[:-1]) / 2, [0.0]])
        edges_s = np.maximum(edges_s, -duration_s)
        if max(-time_s[-1], (time_s - edges_s[:-1]).max()) > MAX_SILENCE_S:
            return None
        noise_density = self._learn_noise(time_s, readings)
        return ImuStep(duration_s, edges_s[1:] - edges_s[:-1], readings, noise_density)

    def _learn_noise(self, time_s: Array, readings: Array) -> Array:
        """Vibration outweighs any data sheet's noise, so it is read off successive samples."""
        if len(time_s) > 1:
            span_s, changes = time_s[-1] - time_s[0], readings[1:] - readings[:-1]
            density = (changes * changes).sum(axis=0) * (span_s / (2 * len(changes) ** 2))
            if self._noise_density is None:
                self._noise_density = density
            self._noise_density += min(span_s / _NOISE_MEMORY_S, 1) * (
                density - self._noise_density
            )
        return np.zeros(6) if self._noise_density is None else self._noise_density.copy()

    def _drop(self, count: int) -> None:
        if count > 0:
            self._time_ns, self._readings = self._time_ns[count:], self._readings[count:]

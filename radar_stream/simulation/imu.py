"""An IMU at the body's origin, with bias, noise and the shaking of a moving vehicle."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from radar_drivers.frames import ImuSamples
from radar_stream.rotations import Array
from radar_stream.simulation.chance import log_uniform
from radar_stream.simulation.motion import RATE_HZ, Motion


@dataclass(frozen=True)
class ImuModel:
    """Standard deviations, per sample for noise. The defaults are those of a cheap MEMS part."""

    rate_hz: int = 100
    gyro_noise_radps: float = 0.002
    gyro_bias_radps: float = 0.003
    accelerometer_noise_mps2: float = 0.03
    accelerometer_bias_mps2: float = 0.08
    vibration_mps2: float = 0.2

    @classmethod
    def random(cls, rng: Generator) -> "ImuModel":
        return cls(
            rate_hz=int(rng.choice([40, 100, 200])),
            gyro_noise_radps=log_uniform(rng, 0.0005, 0.005),
            gyro_bias_radps=log_uniform(rng, 0.0003, 0.006),
            accelerometer_noise_mps2=log_uniform(rng, 0.01, 0.06),
            accelerometer_bias_mps2=log_uniform(rng, 0.02, 0.15),
            vibration_mps2=log_uniform(rng, 0.03, 3),
        )

    def measure(self, rng: Generator, motion: Motion) -> ImuSamples:
        samples = np.arange(0, len(motion), RATE_HZ // self.rate_hz)
        speed_mps = np.linalg.norm(motion.velocity_mps[samples], axis=1, keepdims=True)
        shaking_mps2 = self.vibration_mps2 * np.tanh(speed_mps)

        def error(bias: float, noise: Array) -> Array:
            # A bias wanders by its own size in about an hour.
            walk = rng.normal(0, bias / np.sqrt(3600 * self.rate_hz), (len(samples), 3))
            total: Array = (
                rng.normal(0, bias, 3) + walk.cumsum(axis=0) + rng.normal(0, noise, walk.shape)
            )
            return total

        return ImuSamples(
            samples * (1_000_000_000 // RATE_HZ),
            motion.specific_force_mps2[samples]
            + error(self.accelerometer_bias_mps2, self.accelerometer_noise_mps2 + shaking_mps2),
            motion.angular_velocity_radps[samples]
            + error(self.gyro_bias_radps, self.gyro_noise_radps + 0.005 * shaking_mps2),
        )

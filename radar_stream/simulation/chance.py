"""Random draws that the simulator's parts share."""

import math

import numpy as np
from numpy.random import Generator
from scipy.ndimage import gaussian_filter1d

from radar_stream.rotations import Array


def log_uniform(rng: Generator, low: float, high: float) -> float:
    return math.exp(rng.uniform(math.log(low), math.log(high)))


def wander(rng: Generator, count: int, smoothness: float) -> Array:
    """A smooth signal of variance 1 that changes over about `smoothness` samples."""
    margin = math.ceil(4 * smoothness)
    smooth = gaussian_filter1d(rng.normal(size=count + 2 * margin), smoothness)
    return smooth[margin:-margin] * math.sqrt(2 * math.sqrt(math.pi) * smoothness)


def steps(rng: Generator, count: int, length: float, zero_share: float) -> Array:
    """Levels between 0 and 1, each held for about `length` samples. Some are exactly 0."""
    lengths = np.ceil(length * rng.uniform(0.4, 1.6, math.ceil(count / (0.4 * length))))
    levels = rng.random(len(lengths)) * (rng.random(len(lengths)) >= zero_share)
    return np.repeat(levels, lengths.astype(int))[:count]

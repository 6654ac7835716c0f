"""The error state's layout, and the Kalman arithmetic on it.

Position and attitude errors are in the world's axes, the Doppler's bias is in the radar's, and
all others are in the body's. Measurements come in information form, because a frame with few
points says nothing at all in some directions.
"""

import numpy as np

from radar_stream.rotations import Array

POSITION, ATTITUDE, VELOCITY, RATE = slice(0, 3), slice(3, 6), slice(6, 9), slice(9, 12)
FORCE_BIAS, RATE_BIAS, MOUNT = slice(12, 15), slice(15, 18), slice(18, 21)
MAP_HEADING = 21
"""How far the local map is turned against the world."""
CLOCK_OFFSET = 22
"""When a frame was measured on the IMU's clock, less its stamp."""
DOPPLER_BIAS = slice(23, 26)
"""The part of the measured velocity's error that lasts from frame to frame."""
SIZE = 26

POSE, TILT, TWIST, BIAS = slice(0, 6), slice(3, 5), slice(6, 12), slice(12, 18)
HEADING, FORWARD, LEFT, UP, YAW_RATE = 5, 6, 7, 8, 11

EYE, EYE3 = np.eye(SIZE), np.eye(3)


class Kalman:
    def __init__(self, spread: Array) -> None:
        self.state = np.zeros(SIZE)
        self.covariance: Array = np.diag(spread**2)
        self.owed_m: Array = np.zeros(3)
        """What measurements have told of the position, and has not been added to it."""

    def reset(self, part: slice, value: Array | float, covariance: Array) -> None:
        """Replaces what is known of a part of the state."""
        self.state[part] = value
        self.covariance[part, :] = self.covariance[:, part] = 0.0
        self.covariance[part, part] = covariance

    def accumulate(self, part: slice, jacobian: Array) -> None:
        """A part's error grows by `jacobian` times the error state."""
        self.covariance[part] += jacobian @ self.covariance
        self.covariance[:, part] += self.covariance @ jacobian.T

    def measure(self, part: slice, value: Array | float, variance: Array | float) -> None:
        """Takes in a direct measurement of a part of the state."""
        self.update(EYE[part], EYE[part, part] / variance, (value - self.state[part]) / variance)

    def update(self, jacobian: Array, information: Array, pull: Array) -> None:
        """Takes in a measurement. `pull` is `information` times the innovation.

        The position must not jump, so its correction goes to `owed_m`.
        """
        cross = self.covariance @ jacobian.T
        spread = EYE[: len(pull), : len(pull)] + information @ (jacobian @ cross)
        gain = cross / spread if len(pull) == 1 else cross @ np.linalg.inv(spread)
        correction, learnt = gain @ pull, gain @ information @ cross.T
        self.owed_m += correction[POSITION]
        correction[POSITION] = 0.0
        self.state += correction
        self.covariance -= (learnt + learnt.T) / 2

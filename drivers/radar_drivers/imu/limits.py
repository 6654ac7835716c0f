"""Which readings no IMU can have made, whether they come live or from a file."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from radar_drivers.imu.source import Table


@dataclass(frozen=True, slots=True)
class Limits:
    """Beyond the range of any IMU for navigation: 40 g and 4,000 deg/s, in the source's units."""

    acceleration: float = 400.0
    angular_velocity: float = math.radians(4000)

    def admit(self, readings: Table) -> NDArray[np.bool_]:
        """Which rows are finite, within the limits and not all zero."""
        within = abs(readings) <= np.repeat([self.acceleration, self.angular_velocity], 3)
        # A sketch whose sensor has come loose goes on printing, but only zeros.
        return np.asarray(within.all(axis=1) & readings.any(axis=1))


def complaint_about(reading: Table) -> str:
    """For one row that the limits do not admit."""
    values = " ".join(f"{value:g}" for value in reading)
    return f"It reads {values}. Check its wiring, and that these are not counts or mg."

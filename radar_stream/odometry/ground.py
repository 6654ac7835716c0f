"""What a body is known, or likely, not to do: slip sideways, leave its floor, or climb slowly."""

import math

import numpy as np

from radar_stream.odometry.filter import MotionFilter
from radar_stream.odometry.kalman import FORWARD, LEFT, SIZE, TILT, UP, VELOCITY, YAW_RATE

# Speeds are standard deviations of a mean over one second.
_SLIP_MPS = 0.01
_SLIP_PER_ACCELERATION_S = 0.01
_UNSEEN_CLIMB_MPS = 0.3
_NOD_RAD = 0.002
_BOB_MPS = 0.05
_SLOPE = 0.02
_CLEAR_SLOPE = 0.12
_CLIMB_MEMORY_S = 1.0


class Ground:
    def __init__(self, motion: MotionFilter) -> None:
        self._motion = motion
        self._climb_mps = 0.0

    def constrain(self, duration_s: float) -> None:
        motion = self._motion
        if motion.rig.motion != "free":
            sideways_mps2 = motion.state[FORWARD] * motion.state[YAW_RATE]
            slip = _SLIP_MPS**2 + (_SLIP_PER_ACCELERATION_S * sideways_mps2) ** 2
            # A body nods on its springs, so its x is not quite the way that it goes.
            nod = _NOD_RAD**2 * (motion.state[FORWARD] ** 2 + motion.state[LEFT] ** 2)
            parts = slice(LEFT if motion.rig.motion == "wheeled" else UP, UP + 1)
            variance = np.array([slip, slip + nod])[parts.start - LEFT :]
            motion.measure(parts, 0.0, variance / duration_s)
        elif motion.has_imu and motion.has_elevation:
            self._prefer_level(duration_s)
        elif motion.has_imu:
            # Nothing measures a climb, and an accelerometer alone would run away with it.
            motion.measure(slice(UP, UP + 1), 0.0, _UNSEEN_CLIMB_MPS**2 / duration_s)

    def _prefer_level(self, duration_s: float) -> None:
        """A slight slope is likelier a tilted radar than a hill. A clear one is believed."""
        motion = self._motion
        east_mps, north_mps, up_mps = (motion.rotation @ motion.state[VELOCITY]).tolist()
        speed_mps = math.hypot(east_mps, north_mps)
        self._climb_mps += (up_mps - self._climb_mps) * duration_s / (_CLIMB_MEMORY_S + duration_s)
        clarity = self._climb_mps / (_CLEAR_SLOPE * speed_mps + 0.02)
        precision = duration_s / ((_BOB_MPS**2 + (_SLOPE * speed_mps) ** 2) * (1 + clarity**4))
        jacobian = np.zeros((1, SIZE))
        jacobian[0, VELOCITY], jacobian[0, TILT] = motion.rotation[2], (north_mps, -east_mps)
        motion.update(jacobian, np.array([[precision]]), np.array([-up_mps * precision]))

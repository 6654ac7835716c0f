"""The two uses of the network's twist: joined with the filter's, or in its place."""

import numpy as np

from radar_stream.odometry.filter import MotionFilter
from radar_stream.odometry.kalman import EYE, RATE, TWIST
from radar_stream.odometry.model import Prediction
from radar_stream.rotations import cross_matrix

# The network's errors last about this long, and it sees the points that the filter sees too.
ERROR_LASTS_S = 2.0


def join_twist(motion: MotionFilter, prediction: Prediction, duration_s: float) -> None:
    velocity_mps, jacobian = motion.radar_jacobian()
    jacobian = np.concatenate([jacobian, motion.mount.T @ EYE[RATE]])
    innovation = prediction.twist - np.concatenate(
        [velocity_mps, motion.state[RATE] @ motion.mount]
    )
    variance = prediction.twist_spread**2
    # A network can be sure and wrong on a scene unlike any that it knows, so far-off values fade.
    precision = min(duration_s / ERROR_LASTS_S, 1) * variance / (variance + innovation**2) ** 2
    if not motion.has_elevation:
        precision[2] = 0.0  # it could only guess
    if motion.has_imu:
        precision[3:] = 0.0  # the network only repeats the gyro
    motion.update(jacobian, np.diag(precision), precision * innovation)


def adopt_twist(
    motion: MotionFilter, prediction: Prediction, has_imu: bool, variance_factor: float
) -> None:
    """Without an IMU only the turn about the vertical is taken, so roll and pitch are held."""
    up, mount = motion.rotation[2], motion.mount
    to_body = np.zeros((6, 6))
    to_body[3:, 3:] = mount if has_imu else up[:, None] * up @ mount
    to_body[:3, :3], to_body[:3, 3:] = mount, cross_matrix(motion.lever_m) @ to_body[3:, 3:]
    covariance = to_body * (variance_factor * prediction.twist_spread**2) @ to_body.T
    motion.reset(TWIST, to_body @ prediction.twist, covariance)

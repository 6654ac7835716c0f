"""The two uses of the network's twist: joined with the filter's, or in its place."""

import numpy as np

from radar_stream.odometry.filter import MotionFilter
from radar_stream.odometry.kalman import EYE, RATE, TWIST
from radar_stream.odometry.model import Prediction
from radar_stream.rotations import cross_matrix

# The network's errors last about this long, and it sees the points that the filter sees too.
_ERROR_LASTS_S = 2.0


def join_twist(motion: MotionFilter, prediction: Prediction, duration_s: float) -> None:
    velocity_mps, jacobian = motion.radar_jacobian()
    jacobian = np.concatenate([jacobian, motion.mount.T @ EYE[RATE]])
    innovation = prediction.twist - np.concatenate(
        [velocity_mps, motion.state[RATE] @ motion.mount]
    )
    variance = prediction.twist_spread**2
    # A network can be sure and wrong on a scene unlike any that it knows, so far-off values fade.
    surprise = innovation**2 / (variance + ((jacobian @ motion.covariance) * jacobian).sum(axis=1))
    precision = duration_s / _ERROR_LASTS_S / (variance * (1 + surprise) ** 2)
    if motion.has_imu:
        precision[3:] = 0.0  # the network only repeats the gyro
    motion.update(jacobian, np.diag(precision), precision * innovation)


def adopt_twist(motion: MotionFilter, prediction: Prediction, *, has_imu: bool) -> None:
    """Without an IMU only the turn about the vertical is taken, so roll and pitch are held."""
    up, mount = motion.rotation[2], motion.mount
    to_body = np.zeros((6, 6))
    to_body[3:, 3:] = mount if has_imu else up[:, None] * up @ mount
    to_body[:3, :3], to_body[:3, 3:] = mount, cross_matrix(motion.lever_m) @ to_body[3:, 3:]
    covariance = to_body * prediction.twist_spread**2 @ to_body.T
    motion.reset(TWIST, to_body @ prediction.twist, covariance)

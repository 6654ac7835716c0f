"""Poses from radar points, and from an IMU where there is one."""

from radar_stream.odometry.estimator import Estimate, Mode, Odometry, Quality
from radar_stream.odometry.model import OdometryModel

__all__ = ["Estimate", "Mode", "Odometry", "OdometryModel", "Quality"]

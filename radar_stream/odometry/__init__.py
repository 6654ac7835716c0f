"""Poses from radar points, and from an IMU where there is one."""

from radar_stream.odometry.estimator import Odometry
from radar_stream.odometry.fusion import Estimate, Mode, Quality
from radar_stream.odometry.model import OdometryModel

__all__ = ["Estimate", "Mode", "Odometry", "OdometryModel", "Quality"]

"""Readings in, messages out. No sockets and no clocks, so live and offline runs share it."""

from collections.abc import Container, Iterator
from typing import Any

from radar_stream.messages import Imu, Message, Points, Pose, Projection
from radar_stream.odometry import Mode, Odometry, OdometryModel
from radar_stream.processing.projection import project
from radar_stream.readings import Frame, ImuBatch, Reading, Restart, Sensor
from radar_stream.settings import EstimatorSettings


def load_model(settings: EstimatorSettings) -> OdometryModel | None:
    """The network that the settings call for, which any number of stages may share."""
    if settings.odometry == "doppler":
        return None
    return OdometryModel(settings.model, settings.provider)


class OdometryStage:
    """One radar's estimator: a pose for every frame, and the data on the way if it is wanted."""

    def __init__(self, sensor: Sensor, mode: Mode, model: OdometryModel | None) -> None:
        self._sensor = sensor
        self._mode = mode
        self._model = model
        self._odometry = Odometry(sensor.rig, mode, model)
        self._first_epoch = self._epoch = 0

    def handle(self, reading: Reading, wanted_kinds: Container[str] = ()) -> Iterator[Message]:
        """Yield the pose first, so that it never waits for the rest to be made."""
        match reading:
            case Frame(cloud=cloud):
                yield self._pose(reading)
                if Points.kind in wanted_kinds:
                    yield Points(**self._header(reading), points=cloud.points)
                if Projection.kind in wanted_kinds:
                    yield Projection(**self._header(reading), image=project(cloud.points))
            case ImuBatch(samples=samples):
                self._odometry.add_imu(samples)
                if Imu.kind in wanted_kinds:
                    yield self._imu(reading)
            case Restart():
                self._odometry = Odometry(self._sensor.rig, self._mode, self._model)
                self._first_epoch = self._epoch + 1

    def _pose(self, frame: Frame) -> Pose:
        estimate = self._odometry.step(frame.cloud)
        self._epoch = self._first_epoch + estimate.epoch
        return Pose(
            **self._header(frame),
            position_m=estimate.position_m.tolist(),
            orientation_xyzw=estimate.orientation_xyzw.tolist(),
            velocity_mps=estimate.velocity_mps.tolist(),
            angular_velocity_radps=estimate.angular_velocity_radps.tolist(),
            pose_covariance=estimate.pose_covariance.tolist(),
            twist_covariance=estimate.twist_covariance.tolist(),
            quality=estimate.quality,
            epoch=self._epoch,
        )

    def _imu(self, batch: ImuBatch) -> Imu:
        samples = batch.samples
        return Imu(
            sensor=self._sensor.name,
            source=self._sensor.source,
            stamp_ns=batch.stamp_ns,
            age_s=(samples.time_ns[-1] - samples.time_ns) / 1e9,
            acceleration_mps2=samples.acceleration_mps2,
            angular_velocity_radps=samples.angular_velocity_radps,
        )

    def _header(self, frame: Frame) -> dict[str, Any]:
        return {
            "sensor": self._sensor.name,
            "source": self._sensor.source,
            "stamp_ns": frame.stamp_ns,
            "frame": frame.index,
            "received_ns": frame.received_ns,
        }

"""The stage of a radar that gives point clouds."""

from collections.abc import Container, Iterator

import numpy as np

from radar_stream.messages import Imu, Message, Points, Pose, Projection
from radar_stream.odometry import Estimate, Odometry, OdometryModel
from radar_stream.odometry.model import SHIPPED
from radar_stream.processing.projection import project
from radar_stream.readings import Frame, ImuBatch, Reading, Restart, Sensor
from radar_stream.settings import EstimatorSettings
from radar_stream.stages import Facts, Models, header


class OdometryStage:
    """A pose for every frame."""

    def __init__(self, sensor: Sensor, settings: EstimatorSettings, models: Models) -> None:
        self._sensor = sensor
        self._mode = mode = settings.odometry or "fused"
        self._model = model = None if mode == "doppler" else models.load(OdometryModel, settings)
        self._odometry = Odometry(sensor.rig, mode, model)
        self._first_epoch = self._unused_epoch = 0
        self.facts = Facts(
            provider=model.provider if model else None,
            model_sha256=models.sha256(settings.model or SHIPPED) if model else None,
            odometry=mode,
        )

    def handle(self, reading: Reading, wanted_kinds: Container[str] = ()) -> Iterator[Message]:
        match reading:
            case Frame(cloud=cloud):
                estimate = self._odometry.step(cloud)
                yield self._pose(reading, estimate)
                if Points.kind in wanted_kinds:
                    yield self._points(reading, estimate)
                if Projection.kind in wanted_kinds:
                    yield Projection(**header(self._sensor, reading), image=project(cloud.points))
            case ImuBatch(samples=samples):
                self._odometry.add_imu(samples)
                if Imu.kind in wanted_kinds:
                    yield self._imu(reading)
            case Restart(epoch):
                self._odometry = Odometry(self._sensor.rig, self._mode, self._model)
                self._unused_epoch = self._unused_epoch if epoch is None else epoch
                self._first_epoch = self._unused_epoch

    def _pose(self, frame: Frame, estimate: Estimate) -> Pose:
        epoch = self._first_epoch + estimate.epoch
        self._unused_epoch = epoch + 1
        return Pose(
            **header(self._sensor, frame),
            position_m=estimate.position_m.tolist(),
            orientation_xyzw=estimate.orientation_xyzw.tolist(),
            velocity_mps=estimate.velocity_mps.tolist(),
            angular_velocity_radps=estimate.angular_velocity_radps.tolist(),
            pose_covariance=estimate.pose_covariance.tolist(),
            twist_covariance=estimate.twist_covariance.tolist(),
            quality=estimate.quality,
            epoch=epoch,
            used_imu=estimate.used_imu,
        )

    def _points(self, frame: Frame, estimate: Estimate) -> Points:
        static = estimate.static.astype(np.float32)
        return Points(**header(self._sensor, frame), points=frame.cloud.points, static=static)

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

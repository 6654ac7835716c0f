"""Opens what `--imu` names."""

import math
from dataclasses import dataclass

from radar_drivers.imu import IioImu, ImuReader, ImuSource, Limits, SerialImu
from radar_drivers.imu.text import DEFAULT_BAUD
from radar_stream.rig import GRAVITY_MPS2, ImuPlacement
from radar_stream.service.imu_socket import SocketImu
from radar_stream.settings import ImuSettings


@dataclass(frozen=True)
class ImuInput:
    """Opens nothing until it is in the driver's process."""

    settings: ImuSettings
    placement: ImuPlacement | None = None

    def reader(self) -> ImuReader:
        return ImuReader(self._open, self._limits())

    def _open(self) -> ImuSource:
        source = self.settings.source
        match self.settings.kind:
            case "socket":
                return SocketImu(source)
            case "iio":
                return IioImu(source.split(","))
            case "serial":
                return SerialImu(source, self.settings.baud or DEFAULT_BAUD)

    def _limits(self) -> Limits:
        """Samples stay in the sensor's units as far as the estimator, so the limits go to them."""
        si, placement = Limits(), self.placement or ImuPlacement()
        return Limits(
            si.acceleration / (GRAVITY_MPS2 if placement.acceleration_unit == "g" else 1),
            si.angular_velocity
            * (math.degrees(1) if placement.angular_velocity_unit == "deg/s" else 1),
        )

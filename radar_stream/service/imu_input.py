"""Opens what `--imu` names."""

from dataclasses import dataclass

from radar_drivers.imu import IioImu, ImuReader, ImuSource, SerialImu
from radar_drivers.imu.text import DEFAULT_BAUD
from radar_stream.readings import imu_limits
from radar_stream.rig import ImuPlacement
from radar_stream.service.imu_socket import SocketImu
from radar_stream.settings import ImuSettings


@dataclass(frozen=True)
class ImuInput:
    """Opens nothing until it is in the driver's process."""

    settings: ImuSettings
    placement: ImuPlacement | None = None

    def reader(self) -> ImuReader:
        return ImuReader(self._open, imu_limits(self.placement))

    def _open(self) -> ImuSource:
        source = self.settings.source
        match self.settings.kind:
            case "socket":
                return SocketImu(source)
            case "iio":
                return IioImu(source.split(","))
            case "serial":
                return SerialImu(source, self.settings.baud or DEFAULT_BAUD)

"""Opens what `--imu` names."""

from dataclasses import dataclass

from radar_drivers.errors import DeviceError
from radar_drivers.imu import Arrival, IioImu, ImuReader, ImuSource, SerialImu
from radar_drivers.imu.text import DEFAULT_BAUD
from radar_stream.readings import imu_limits
from radar_stream.rig import ImuPlacement
from radar_stream.settings import ImuSettings


@dataclass(frozen=True)
class _Absent:
    """A source that is lost at its first read, and so is looked for like any that was lost."""

    cause: DeviceError

    def read(self) -> Arrival:
        raise self.cause

    def close(self) -> None:
        pass


@dataclass(frozen=True)
class ImuInput:
    """Opens nothing until it is in the driver's process."""

    settings: ImuSettings
    placement: ImuPlacement | None = None
    may_be_absent: bool = False

    def reader(self, *, may_be_absent: bool = False) -> ImuReader:
        opener = self._open_or_wait if may_be_absent or self.may_be_absent else self._open
        return ImuReader(opener, imu_limits(self.placement))

    def _open_or_wait(self) -> ImuSource:
        try:
            return self._open()
        except DeviceError as error:
            return _Absent(error)

    def _open(self) -> ImuSource:
        source = self.settings.source
        match self.settings.kind:
            case "socket":
                from radar_stream.service.imu_socket import SocketImu

                return SocketImu(source)
            case "iio":
                return IioImu(source.split(","))
            case "serial":
                return SerialImu(source, self.settings.baud or DEFAULT_BAUD)

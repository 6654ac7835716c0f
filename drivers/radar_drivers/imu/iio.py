"""An IMU behind Linux's Industrial I/O: one device, or an accelerometer and a gyroscope."""

from collections.abc import Sequence
from contextlib import ExitStack, closing
from pathlib import Path

import numpy as np

from radar_drivers.errors import DeviceError, InputError
from radar_drivers.imu.iio_buffer import ACCELERATION, QUANTITIES, RATE, IioBuffer, quantities_of
from radar_drivers.imu.source import NOTHING, Arrival, Table, Times

SYSFS = Path("/sys/bus/iio/devices")
NODES = Path("/dev")

_MAX_HOLD_NS = 100_000_000
_KEPT_ACCELERATIONS = 1024


class IioImu:
    """Devices go by number, as `iio:device0`, or by the name in sysfs, as `iio:mpu6050`."""

    def __init__(self, devices: Sequence[str], sysfs: Path = SYSFS, nodes: Path = NODES) -> None:
        folders = [_find(device, sysfs) for device in devices]
        if sorted(each for folder in folders for each in quantities_of(folder)) != [*QUANTITIES]:
            raise InputError(
                f"{','.join(devices)} is not one buffered accelerometer and one gyroscope. "
                f"Where they are two devices, give both with a comma. {_listing(sysfs)}"
            )
        with ExitStack() as stack:
            self._buffers = [
                stack.enter_context(closing(IioBuffer(folder, nodes / folder.name)))
                for folder in folders
                if quantities_of(folder)
            ]
            self._cleanup = stack.pop_all()
        self._acceleration_ns: Times = np.empty(0, np.int64)
        self._accelerations: Table = np.empty((0, 3))

    def read(self) -> Arrival:
        """A sample for each of the gyroscope's, with the acceleration interpolated to its time."""
        rates = None
        for time_ns, values in filter(None, [buffer.read() for buffer in self._buffers]):
            if len(values) == len(QUANTITIES):
                return Arrival(time_ns, np.c_[values[ACCELERATION], values[RATE]])
            if RATE in values:
                rates = time_ns, values[RATE]
            else:
                self._keep_accelerations(time_ns, values[ACCELERATION])
        return self._paired(*rates) if rates else NOTHING

    def close(self) -> None:
        self._cleanup.close()

    def _keep_accelerations(self, time_ns: Times, values: Table) -> None:
        self._acceleration_ns = np.r_[self._acceleration_ns[-_KEPT_ACCELERATIONS:], time_ns]
        self._accelerations = np.r_[self._accelerations[-_KEPT_ACCELERATIONS:], values]

    def _paired(self, time_ns: Times, rates: Table) -> Arrival:
        known_ns = self._acceleration_ns
        if not len(known_ns) or time_ns[-1] - known_ns[-1] > _MAX_HOLD_NS:
            return Arrival(skipped=len(time_ns), complaint="Its accelerometer sends nothing.")
        accelerations = [np.interp(time_ns, known_ns, axis) for axis in self._accelerations.T]
        return Arrival(time_ns, np.column_stack([*accelerations, rates]))


def _find(device: str, sysfs: Path) -> Path:
    wanted = Path(device).name
    found = [folder for folder, name in _names(sysfs).items() if wanted in (folder.name, name)]
    if not found:
        raise DeviceError(f"Cannot open {device}: there is no such IIO device. {_listing(sysfs)}")
    if len(found) > 1:
        raise InputError(f"Several devices are named {device}: give a number. {_listing(sysfs)}")
    return found[0]


def _names(sysfs: Path) -> dict[Path, str]:
    files = {folder: folder / "name" for folder in sorted(sysfs.glob("iio:device*"))}
    return {
        folder: f"iio:{file.read_text().strip()}" if file.exists() else "no name"
        for folder, file in files.items()
    }


def _listing(sysfs: Path) -> str:
    devices = ", ".join(f"{folder.name} ({name})" for folder, name in _names(sysfs).items())
    return f"This system has {devices or 'none'}."

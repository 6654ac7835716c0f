"""IMUs that go with a radar, on the host's monotonic clock. See docs/imu.md.

with ImuReader(lambda: SerialImu("/dev/ttyUSB0")) as imu:
    while True:
        time.sleep(0.1)
        print(imu.take().angular_velocity_radps)
"""

from radar_drivers.imu.iio import IioImu
from radar_drivers.imu.limits import Limits
from radar_drivers.imu.reader import ImuHealth, ImuReader
from radar_drivers.imu.source import Arrival, ImuSource
from radar_drivers.imu.text import SerialImu

__all__ = ["Arrival", "IioImu", "ImuHealth", "ImuReader", "ImuSource", "Limits", "SerialImu"]

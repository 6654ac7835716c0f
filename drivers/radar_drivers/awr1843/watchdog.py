"""Notices that frames have stopped, and says why. An empty frame is still a frame."""

import time

from radar_drivers.awr1843.parser import Counters
from radar_drivers.awr1843.profile import Profile
from radar_drivers.errors import DeviceError

_MIN_PERIODS = 3


class Watchdog:
    def __init__(self, profile: Profile, port: str, counters: Counters, patience_s: float) -> None:
        self._profile = profile
        self._port = port
        self._counters = counters
        longest_s = max(subframe.period_s for subframe in profile.subframes)
        self._limit_s = max(patience_s, _MIN_PERIODS * longest_s)
        self.feed()

    def feed(self) -> None:
        self._fed_s = time.monotonic()
        self._discarded_when_fed = self._counters.discarded_bytes
        self._damaged_when_fed = self._counters.damaged_packets

    def check(self, now_s: float) -> None:
        if now_s - self._fed_s > self._limit_s:
            raise DeviceError(f"No frame for {self._limit_s:g} s: {self._diagnosis()}")

    def _diagnosis(self) -> str:
        counters, profile, port = self._counters, self._profile, self._port
        if damaged := counters.damaged_packets - self._damaged_when_fed:
            return (
                f"all {damaged} packets on {port} were damaged. "
                "Try another USB cable or socket, and check that no other program reads the port."
            )
        if discarded := counters.discarded_bytes - self._discarded_when_fed:
            return (
                f"the {discarded} bytes on {port} hold no packet. "
                f"Check that it is this board's data port and can run at {profile.data_baud} baud."
            )
        if counters.frames and profile.frame_limit:
            return f"{profile.source} asks for only {profile.frame_limit}. Ask for 0 to run on."
        if profile.hardware_triggered:
            return f"{profile.source} waits for pulses on SYNC_IN. Choose trigger 1 to run freely."
        if counters.frames:
            return f"{port} fell silent. Check the 5 V supply and the USB cable."
        return f"the sensor started, but {port} is silent. Check that it is this board's data port."

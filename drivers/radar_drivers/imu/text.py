"""An IMU that prints lines of text on a serial port."""

import time

import numpy as np

from radar_drivers.imu.clock import SampleClock
from radar_drivers.imu.lines import LineParser
from radar_drivers.imu.source import NOTHING, Arrival
from radar_drivers.serial_link import SerialLink

DEFAULT_BAUD = 115_200

_QUOTED_CHARS = 60


class SerialImu:
    def __init__(self, port: str, baud: int = DEFAULT_BAUD) -> None:
        self._link = SerialLink(port, baud, rival="the serial monitor")
        self._baud = baud
        self._parser = LineParser()
        self._clock = SampleClock()

    def read(self) -> Arrival:
        if not (data := self._link.read()):
            return NOTHING
        received_ns, skipped_before = time.monotonic_ns(), self._parser.skipped
        lines = self._parser.feed(data)
        skipped = self._parser.skipped - skipped_before
        if not lines:
            return Arrival(skipped=skipped, complaint=self._complaint())
        time_ns = self._clock.stamp([line.tick for line in lines], received_ns)
        return Arrival(time_ns, np.array([line.readings for line in lines]), skipped)

    def close(self) -> None:
        self._link.close()

    def _complaint(self) -> str | None:
        text, self._parser.last_skipped = self._parser.last_skipped[:_QUOTED_CHARS], ""
        if not text:
            return None
        return (
            f"{self._link.name} sends {text!a}. Check that it runs at {self._baud} baud, "
            "and prints ax ay az gx gy gz on one line."
        )

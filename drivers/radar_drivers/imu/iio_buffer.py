"""One Linux IIO device, set up through sysfs and read from its character device."""

import errno
import os
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from radar_drivers.errors import DeviceError, InputError
from radar_drivers.imu.clock import SampleClock
from radar_drivers.imu.scan import Element, ScanDecoder
from radar_drivers.imu.source import Table, Times

ACCELERATION, RATE = QUANTITIES = ("in_accel", "in_anglvel")

_TIMESTAMP = "in_timestamp"
_BUFFER_RECORDS = 1024
_ADVICE = {
    errno.EACCES: "Give your user write access to its files in sysfs, and read access in /dev.",
    errno.EBUSY: "Stop the program that is using it, which may be iio-sensor-proxy.",
    errno.EINVAL: "If it needs a trigger, write one's name to its trigger/current_trigger.",
}


def quantities_of(folder: Path) -> list[str]:
    """Those of which the device can buffer all three axes."""
    channels = {file.name.removesuffix("_en") for file in folder.glob("scan_elements/*_en")}
    return [quantity for quantity in QUANTITIES if channels.issuperset(_axes(quantity))]


class IioBuffer:
    """Streams from when it is made until it is closed."""

    def __init__(self, folder: Path, node: Path) -> None:
        self._folder = folder
        self._clock = SampleClock()
        try:
            with ExitStack() as stack:
                # First, since the kernel admits one reader: another's set-up is then left alone.
                self._descriptor = os.open(node, os.O_RDONLY | getattr(os, "O_NONBLOCK", 0))
                stack.callback(os.close, self._descriptor)
                self._start()
                stack.callback(self._set, "buffer/enable", 0)
                self._cleanup = stack.pop_all()
        except OSError as error:
            advice = _ADVICE.get(error.errno or 0, "Check that its kernel driver is loaded.")
            place = error.filename or folder
            raise DeviceError(f"Cannot use {place}: {error.strerror}. {advice}") from error
        except ValueError as error:
            raise InputError(f"{folder} does not follow the IIO ABI: {error}.") from error

    def read(self) -> tuple[Times, dict[str, Table]] | None:
        """The new samples of each quantity, in SI units and turned by the mount matrix."""
        try:
            data = os.read(self._descriptor, _BUFFER_RECORDS * self._decoder.record_bytes)
        except BlockingIOError:
            return None
        except OSError as error:
            raise DeviceError(f"Lost {self._folder.name}: {error.strerror}.") from error
        raw = self._decoder.feed(data)
        if not (count := len(next(iter(raw.values())))):
            return None
        return self._times(raw.get(_TIMESTAMP), count), {
            quantity: (np.column_stack([raw[axis] for axis in _axes(quantity)]) + offset) @ to_si
            for quantity, (offset, to_si) in self._calibrations.items()
        }

    def close(self) -> None:
        with suppress(OSError):  # It may have been unplugged.
            self._cleanup.close()

    def _start(self) -> None:
        self._set("buffer/enable", 0)  # The last reader may have died.
        self._calibrations = {name: self._calibration(name) for name in quantities_of(self._folder)}
        for channel in (axis for quantity in self._calibrations for axis in _axes(quantity)):
            self._set(f"scan_elements/{channel}_en", 1)
        self._offer(f"scan_elements/{_TIMESTAMP}_en", 1)
        self._offer("current_timestamp_clock", "monotonic")
        self._clock_name = self._get("current_timestamp_clock") or "realtime"
        self._choose_trigger()
        self._decoder = ScanDecoder(self._enabled_elements())
        self._set("buffer/length", _BUFFER_RECORDS)
        self._offer("buffer/watermark", 1)
        self._set("buffer/enable", 1)

    def _calibration(self, quantity: str) -> tuple[Table, Table]:
        """What to add to a row of raw values, and the matrix by which to multiply it then."""

        def by_axis(name: str, default: str) -> Table:
            texts = [self._get(f"{axis}_{name}", f"{quantity}_{name}") for axis in _axes(quantity)]
            return np.array([float(text or default) for text in texts])

        text = self._get(f"{quantity}_mount_matrix", "in_mount_matrix", "mount_matrix")
        mount = np.array(text.replace(";", ",").split(","), float) if text else np.eye(3)
        return by_axis("offset", "0"), (mount.reshape(3, 3) * by_axis("scale", "1")).T

    def _choose_trigger(self) -> None:
        """A driver names its data-ready trigger after the device, but may not select it."""
        if self._get("trigger/current_trigger"):
            return
        own = f"{self._get('name')}-dev{self._folder.name.removeprefix('iio:device')}"
        if any(f.read_text().strip() == own for f in self._folder.parent.glob("trigger*/name")):
            self._offer("trigger/current_trigger", own)

    def _enabled_elements(self) -> dict[str, Element]:
        names = [file.name.removesuffix("_en") for file in self._folder.glob("scan_elements/*_en")]
        enabled = [name for name in names if self._get(f"scan_elements/{name}_en") == "1"]
        enabled.sort(key=lambda name: int(self._get(f"scan_elements/{name}_index")))
        return {name: Element.parse(self._get(f"scan_elements/{name}_type")) for name in enabled}

    def _times(self, stamps_ns: NDArray[np.int64] | None, count: int) -> Times:
        if stamps_ns is None:
            return self._clock.stamp([None] * count, time.monotonic_ns())
        if self._clock_name == "monotonic":
            return stamps_ns
        if self._clock_name == "realtime":
            return stamps_ns + (time.monotonic_ns() - time.time_ns())
        return self._clock.stamp(stamps_ns.tolist(), time.monotonic_ns())

    def _get(self, *names: str) -> str:
        """The first of these attributes that the device has, or nothing."""
        files = (file for name in names if (file := self._folder / name).exists())
        return next((file.read_text().strip() for file in files), "")

    def _set(self, name: str, value: object) -> None:
        (self._folder / name).write_text(f"{value}\n")

    def _offer(self, name: str, value: object) -> None:
        """For a setting that the device may lack or refuse."""
        if (self._folder / name).exists():
            with suppress(OSError):
                self._set(name, value)


def _axes(quantity: str) -> list[str]:
    return [f"{quantity}_{axis}" for axis in "xyz"]

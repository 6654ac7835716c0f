"""The records in a Linux IIO buffer, as the kernel's sysfs-bus-iio ABI lays them out. No I/O."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

_TYPE = re.compile(r"([bl])e:([su])(\d+)/(8|16|32|64)(?:X([1-9]\d?))?(?:>>(\d+))?")


@dataclass(frozen=True, slots=True)
class Element:
    """How one channel is stored."""

    big_endian: bool
    signed: bool
    bits: int
    storage_bytes: int
    repeat: int
    shift: int

    @classmethod
    def parse(cls, text: str) -> Self:
        """From a `_type` file, such as `le:s12/16>>4`. Raises `ValueError`."""
        match = _TYPE.fullmatch(text)
        if not match or not 0 < int(match[3]) <= int(match[4]) - int(match[6] or 0):
            raise ValueError(f"{text!r} is not the type of a scan element")
        order, sign, bits, storage, repeat, shift = match.groups()
        sizes = int(bits), int(storage) // 8, int(repeat or 1), int(shift or 0)
        return cls(order == "b", sign == "s", *sizes)

    def values(self, stored: NDArray[np.uint8]) -> NDArray[np.int64]:
        """The bits outside the value may hold anything, so they are shifted out at both ends."""
        dtype = f"{'>' if self.big_endian else '<'}u{self.storage_bytes}"
        words = stored[:, : self.storage_bytes].copy().view(dtype)[:, 0].astype(np.uint64)
        topmost = words << np.uint64(64 - self.bits - self.shift)
        if self.signed:
            return topmost.view(np.int64) >> (64 - self.bits)
        return (topmost >> np.uint64(64 - self.bits)).astype(np.int64)


class ScanDecoder:
    """Each element is aligned to its own size, and a record to that of its largest element."""

    def __init__(self, elements: Mapping[str, Element]) -> None:
        """Takes every enabled channel, in the order of their indices."""
        self._elements = elements
        self._offsets: dict[str, int] = {}
        end = largest = 0
        for name, element in elements.items():
            size = element.storage_bytes * element.repeat
            self._offsets[name] = _aligned(end, size)
            end, largest = self._offsets[name] + size, max(largest, size)
        self.record_bytes = _aligned(end, largest)
        self._unfinished = b""

    def feed(self, data: bytes) -> dict[str, NDArray[np.int64]]:
        """Each channel's raw values in the records that are now whole."""
        data = self._unfinished + data
        whole = len(data) - len(data) % self.record_bytes
        records = np.frombuffer(data[:whole], np.uint8).reshape(-1, self.record_bytes)
        self._unfinished = data[whole:]
        return {
            name: element.values(records[:, self._offsets[name] :])
            for name, element in self._elements.items()
        }


def _aligned(offset: int, size: int) -> int:
    return offset + -offset % size

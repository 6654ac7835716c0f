"""What every kind of IMU delivers."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

Times = NDArray[np.int64]
Table = NDArray[np.float64]


@dataclass(frozen=True, slots=True)
class Arrival:
    """What one read brought, not yet screened, in the sensor's own axes and units."""

    time_ns: Times = field(default_factory=lambda: np.empty(0, np.int64))
    """On the host's monotonic clock."""
    readings: Table = field(default_factory=lambda: np.empty((0, 6)))
    """A row per sample: specific force, then angular velocity."""
    skipped: int = 0
    """Lines or messages that held no sample."""
    complaint: str | None = None
    """What was wrong with the last of those."""

    @classmethod
    def joined(cls, arrivals: Sequence["Arrival"]) -> "Arrival":
        parts = [cls(), *arrivals]
        return cls(
            np.concatenate([part.time_ns for part in parts]),
            np.concatenate([part.readings for part in parts]),
            sum(part.skipped for part in parts),
            next((part.complaint for part in reversed(parts) if part.complaint), None),
        )


NOTHING = Arrival()


class ImuSource(Protocol):
    """Open once it is made. Making it may wait; reading it may not."""

    def read(self) -> Arrival:
        """What has come since the last call. Raises `DeviceError` once the sensor is gone."""

    def close(self) -> None: ...

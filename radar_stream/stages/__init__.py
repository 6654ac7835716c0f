"""Readings in, messages out. No sockets and no clocks, so live and offline runs share them."""

import hashlib
from collections.abc import Callable, Container, Iterator
from functools import cache
from pathlib import Path
from typing import Any, Protocol, TypeVar

from msgspec import Struct

from radar_stream.messages import Message
from radar_stream.readings import AnyFrame, Reading, Sensor
from radar_stream.settings import EstimatorSettings, OdometryMode, Provider, Rotation

Model = TypeVar("Model")


class Facts(Struct, frozen=True, kw_only=True):
    """How a stage is set up, as `status` tells it."""

    provider: str | None = None
    model_sha256: str | None = None
    odometry: OdometryMode | None = None
    rotate_deg: Rotation | None = None
    range_m: tuple[float, float] | None = None
    threshold: float | None = None
    gestures_off: str | None = None


class Stage(Protocol):
    """One radar's estimator."""

    @property
    def facts(self) -> Facts: ...

    def handle(self, reading: Reading, wanted_kinds: Container[str] = ()) -> Iterator[Message]:
        """Yield the result first, so that it never waits for the data on the way to be made."""


class Models:
    """Loads each network once, for any number of stages to share."""

    def __init__(self) -> None:
        self._loaded: dict[object, Any] = {}
        self.sha256 = cache(file_sha256)

    def load(
        self, kind: Callable[[Path | None, Provider], Model], settings: EstimatorSettings
    ) -> Model:
        key = (kind, settings.model, settings.provider)
        if key not in self._loaded:
            self._loaded[key] = kind(settings.model, settings.provider)
        model: Model = self._loaded[key]
        return model


def file_sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def header(sensor: Sensor, frame: AnyFrame) -> dict[str, Any]:
    """The fields of every message that is made from a frame."""
    return {
        "sensor": sensor.name,
        "source": sensor.source,
        "stamp_ns": frame.stamp_ns,
        "frame": frame.index,
        "received_ns": frame.received_ns,
    }

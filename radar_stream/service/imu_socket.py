"""An IMU that another program publishes as `imu` messages. See docs/imu.md."""

import time
from itertools import islice
from typing import Annotated, Any

import msgspec
import numpy as np

from radar_drivers.errors import InputError
from radar_drivers.imu import Arrival
from radar_drivers.imu.source import NOTHING, Table
from radar_stream.link import Link, Target
from radar_stream.messages import VERSION, Imu, topic, unpack_array
from radar_stream.service.endpoints import connectable, is_local

MAX_MESSAGE_BYTES = 128 << 10
MAX_MESSAGE_SAMPLES = 1000

_MAX_MESSAGES_PER_READ = 256
_MAX_AGE_S = 3600
_FOLLOW_S = 2.0

_Numbers = float | list[float | list[float]] | dict[str, Any]


class _Samples(msgspec.Struct):
    """The wire's `imu` message, which here may also hold plain lists and leave out its header."""

    acceleration_mps2: _Numbers
    angular_velocity_radps: _Numbers
    age_s: _Numbers = 0.0
    stamp_ns: Annotated[int, msgspec.Meta(ge=0, le=2**62)] | None = None
    v: Annotated[int, msgspec.Meta(ge=VERSION, le=VERSION)] = VERSION


class SocketImu:
    """Follows the first sensor that it hears, until that falls silent."""

    def __init__(self, endpoint: str) -> None:
        if not is_local(endpoint):
            raise InputError(
                f"will not read from {endpoint}, as messages are not encrypted: "
                "publish the IMU on this machine, at tcp://127.0.0.1:PORT or ipc://PATH"
            )
        target = Target(connectable(endpoint))
        self._link = Link(target, [topic(Imu.kind)], max_bytes=MAX_MESSAGE_BYTES)
        self._topic: bytes | None = None
        self._follow_until_s = 0.0

    def read(self) -> Arrival:
        messages = islice(iter(self._link.read, None), _MAX_MESSAGES_PER_READ)
        arrivals = [self._decode(parts) for parts in messages]
        if time.monotonic() > self._follow_until_s:
            self._topic = None
        breaks = self._link.breaks
        self._link.mend()
        if self._link.breaks > breaks:
            complaint = f"A message was garbled, or over {MAX_MESSAGE_BYTES >> 10} KiB."
            arrivals.append(Arrival(skipped=1, complaint=complaint))
        return Arrival.joined(arrivals) if arrivals else NOTHING

    def close(self) -> None:
        self._link.close()

    def _decode(self, parts: list[bytes]) -> Arrival:
        if self._topic not in (None, parts[0]):
            return Arrival(skipped=1)
        try:
            arrival = decode_samples(parts, time.monotonic_ns(), time.time_ns())
        except (ValueError, msgspec.DecodeError, RecursionError) as error:
            return Arrival(skipped=1, complaint=f"Its messages are invalid: {error!s:.100}.")
        self._topic, self._follow_until_s = parts[0], time.monotonic() + _FOLLOW_S
        return arrival


def decode_samples(parts: list[bytes], monotonic_ns: int, unix_ns: int) -> Arrival:
    """Given what both clocks read now. A message without a stamp is taken to be fresh."""
    if len(parts) != 2:
        raise ValueError(f"a message has 2 parts, not {len(parts)}")
    message = msgspec.msgpack.decode(parts[1], type=_Samples)
    age_s = _array(message.age_s).ravel()
    vectors = [
        np.atleast_2d(_array(field))
        for field in (message.acceleration_mps2, message.angular_velocity_radps)
    ]
    if any(rows.shape != (len(age_s), 3) for rows in vectors):
        raise ValueError("each sample needs two vectors of 3 numbers and, in a batch, an age_s")
    if len(age_s) > MAX_MESSAGE_SAMPLES or not (abs(age_s) < _MAX_AGE_S).all():
        raise ValueError(f"a message holds at most {MAX_MESSAGE_SAMPLES} samples, aged in seconds")
    last_ns = monotonic_ns + (0 if message.stamp_ns is None else message.stamp_ns - unix_ns)
    return Arrival(last_ns - np.rint(age_s * 1e9).astype(np.int64), np.hstack(vectors))


def _array(numbers: _Numbers) -> Table:
    array = unpack_array(None, numbers) if isinstance(numbers, dict) else np.array(numbers)
    if np.iscomplexobj(array):
        raise ValueError("an array is complex")
    return array.astype(np.float64)

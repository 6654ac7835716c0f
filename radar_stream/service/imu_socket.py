"""An IMU that another program publishes as `imu` messages. See docs/imu.md."""

import time
from typing import Annotated, Any

import msgspec
import numpy as np
import zmq

from radar_drivers.imu import Arrival
from radar_drivers.imu.source import NOTHING, Table
from radar_stream.client import connect
from radar_stream.messages import VERSION, Imu, topic, unpack_array
from radar_stream.service.endpoints import local_peer

MAX_MESSAGE_BYTES = 128 << 10
MAX_MESSAGE_SAMPLES = 1000

_MAX_MESSAGES_PER_READ = 256
_MAX_AGE_S = 3600
_RENEW_AFTER_S = 2.0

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
        self._endpoint = local_peer(endpoint)
        self._subscribe()

    def read(self) -> Arrival:
        arrivals: list[Arrival] = []
        while len(arrivals) < _MAX_MESSAGES_PER_READ and self._socket.poll(0):
            arrivals.append(self._receive())
        if time.monotonic() > self._renew_s:
            # After one oversized message, ZeroMQ never connects this socket again.
            self.close()
            self._subscribe()
        return Arrival.joined(arrivals) if arrivals else NOTHING

    def close(self) -> None:
        self._socket.close()

    def _subscribe(self) -> None:
        self._socket: zmq.Socket[bytes] = connect(self._endpoint, MAX_MESSAGE_BYTES)
        self._socket.subscribe(topic(Imu.kind))
        self._topic: bytes | None = None
        self._renew_s = time.monotonic() + _RENEW_AFTER_S

    def _receive(self) -> Arrival:
        parts = self._socket.recv_multipart()
        if self._topic not in (None, parts[0]):
            return Arrival(skipped=1)
        try:
            arrival = decode_samples(parts, time.monotonic_ns(), time.time_ns())
        except (ValueError, msgspec.DecodeError, RecursionError) as error:
            return Arrival(skipped=1, complaint=f"Its messages are invalid: {error!s:.100}.")
        self._topic, self._renew_s = parts[0], time.monotonic() + _RENEW_AFTER_S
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

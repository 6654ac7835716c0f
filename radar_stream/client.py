"""A typed subscriber.

with Subscriber(Pose) as poses:
    for pose in poses:
        print(pose.position_m)
"""

import logging
import math
import time
from collections.abc import Iterator
from typing import Generic, Self, cast

import zmq

from radar_drivers.errors import InputError
from radar_stream.messages import (
    MAX_MESSAGE_BYTES,
    M,
    Message,
    WireError,
    check_sensor_name,
    decode,
    topic,
)
from radar_stream.settings import DEFAULT_ENDPOINT

log = logging.getLogger(__name__)

# Windows delivers Ctrl-C only between waits.
_LONGEST_WAIT_S = 0.25


class Subscriber(Generic[M]):
    """Receives the given kinds of message from one sensor, or from all.

    It may be made before the service starts, and carries on when the service is started again.
    Use it from one thread.
    """

    def __init__(
        self, *kinds: type[M], endpoint: str = DEFAULT_ENDPOINT, sensor: str | None = None
    ) -> None:
        if not kinds:
            raise TypeError("name at least one kind of message, as in Subscriber(Pose)")
        if sensor is not None:
            check_sensor_name(sensor)
        self.endpoint = endpoint
        self.missed = 0
        """Messages lost between two that arrived, because this subscriber fell behind."""
        self.rejected = 0
        """Messages that were skipped as invalid."""
        self._latest: dict[tuple[str, str], tuple[str, int]] = {}
        self._socket = connect(endpoint)
        for kind in kinds:
            self._socket.subscribe(topic(kind.kind, sensor))

    def receive(self, timeout_s: float = math.inf) -> M:
        """The next valid message. Raises `TimeoutError` if none comes in time."""
        deadline_s = time.monotonic() + timeout_s
        while True:
            wait_s = min(max(deadline_s - time.monotonic(), 0), _LONGEST_WAIT_S)
            if self._socket.poll(math.ceil(wait_s * 1000)) and (message := self._read()):
                return cast(M, message)
            if time.monotonic() >= deadline_s:
                raise TimeoutError(f"no message from {self.endpoint} in {timeout_s:g} s")

    def __iter__(self) -> Iterator[M]:
        while True:
            yield self.receive()

    def close(self) -> None:
        self._socket.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _read(self) -> Message | None:
        try:
            message = decode(self._socket.recv_multipart())
        except WireError as error:
            if not self.rejected:
                log.warning("Skipping invalid messages from %s: %s", self.endpoint, error)
            self.rejected += 1
            return None
        self._count_missed(message)
        return message

    def _count_missed(self, message: Message) -> None:
        key = (message.kind, message.sensor)
        run, seq = self._latest.get(key, (None, 0))
        if run == message.run:
            self.missed += max(message.seq - seq - 1, 0)
        self._latest[key] = (message.run, message.seq)


def connect(endpoint: str, max_bytes: int = MAX_MESSAGE_BYTES) -> "zmq.Socket[bytes]":
    """A SUB socket that has yet to subscribe."""
    socket: zmq.Socket[bytes] = zmq.Context.instance().socket(zmq.SUB)
    socket.linger = 0
    socket.maxmsgsize = max_bytes
    socket.ipv6 = "[" in endpoint
    try:
        socket.connect(endpoint)
    except zmq.ZMQError as error:
        socket.close()
        raise InputError(
            f"cannot connect to {endpoint!r}: an endpoint looks like {DEFAULT_ENDPOINT}"
        ) from error
    return socket

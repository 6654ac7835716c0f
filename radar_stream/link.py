"""A connection to one publisher that mends itself. The client, the proxy and the IMU share it.

It sends no heartbeats, but answers the publisher's: libzmq 4.3.5 aborts the process if a heartbeat
falls due on a connection that was reset while its incoming queue was full.
"""

import time
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import zmq

from radar_drivers.errors import InputError
from radar_stream.keys import KeyPair, read_key_pair, read_public_key
from radar_stream.messages import (
    MAX_MESSAGE_BYTES,
    MAX_NAME_LENGTH,
    Message,
    Status,
    WireError,
    check_sensor_name,
    decode,
)
from radar_stream.service.endpoints import connectable, is_local
from radar_stream.socket_events import HANDSHAKE_FAILED, SocketEvents

DEAD_AFTER_S = 3.0
"""A service that has said nothing for this long has missed three status messages."""
RENEW_SILENT_AFTER_S = 5.0
RENEW_BROKEN_AFTER_S = 0.5

MAX_STATUS_BYTES = 32 << 10

_MAX_PARTS = 8
_CURVE_OVERHEAD_BYTES = 64
_EVENTS = (
    zmq.Event.HANDSHAKE_SUCCEEDED
    | zmq.Event.DISCONNECTED
    | zmq.Event.CONNECT_RETRIED
    | HANDSHAKE_FAILED
)


@dataclass(frozen=True)
class Target:
    """A publisher, and the keys with which to reach it."""

    endpoint: str
    own_keys: KeyPair | None = None
    server_key: bytes | None = None

    @classmethod
    def checked(
        cls, endpoint: str, key: Path | str | None, server_key: Path | str | None, *, insecure: bool
    ) -> "Target":
        endpoint = connectable(endpoint)
        if key and server_key:
            return cls(endpoint, read_key_pair(Path(key)), read_public_key(Path(server_key)))
        if key or server_key:
            raise InputError(
                f"encrypting {endpoint} takes your secret key (--key) and the service's public key"
            )
        if not (is_local(endpoint) or insecure):
            raise InputError(
                f"will not read from {endpoint}, as messages are not encrypted: "
                "give your secret key (--key) and the service's public key, or --insecure"
            )
        return cls(endpoint)


class Link:
    """Never waits. Poll `socket` to wait, but do not keep it: `mend` replaces it."""

    def __init__(
        self,
        target: Target,
        prefixes: Iterable[bytes],
        *,
        max_bytes: int = MAX_MESSAGE_BYTES,
        queue_messages: int = 1000,
        context: "zmq.Context[zmq.Socket[bytes]] | None" = None,
    ) -> None:
        self.target = target
        self.breaks = 0
        """Connections that ZeroMQ gave up, as it does after an oversized or garbled frame."""
        self.problem: str | None = None
        """Why the last handshake failed, if it did."""
        self._prefixes = set(prefixes)
        self._max_bytes = max_bytes
        self._queue_messages = queue_messages
        self._context = context or zmq.Context.instance()
        self._open()

    def want(self, prefixes: set[bytes]) -> None:
        for prefix in prefixes - self._prefixes:
            self.socket.subscribe(prefix)
        for prefix in self._prefixes - prefixes:
            self.socket.unsubscribe(prefix)
        self._prefixes = prefixes

    def read(self) -> list[bytes] | None:
        """The parts of a message that has arrived, if one has."""
        try:
            frames = [self.socket.recv(zmq.NOBLOCK, copy=False)]
        except zmq.Again:
            return None
        while frames[-1].more and len(frames) < _MAX_PARTS:
            frames.append(self.socket.recv(copy=False))
        self._heard_s = time.monotonic()
        if frames[-1].more:  # The size limit is on each part, and there may be millions.
            self._renew()
        return [frame.bytes for frame in frames]

    def mend(self) -> None:
        """Call it often. After a protocol error, ZeroMQ never connects a socket again."""
        now_s = time.monotonic()
        for event, _ in self._events.read():
            self._note(event, now_s)
        if self._cut_s is not None and now_s - self._cut_s >= RENEW_BROKEN_AFTER_S:
            if not self.socket.poll(0):
                self.breaks += self.problem is None
                self._renew()
        elif now_s - self._heard_s >= RENEW_SILENT_AFTER_S and not self.socket.poll(0):
            self._renew()
            self.problem = None

    def close(self) -> None:
        if not self.socket.closed:
            self._events.close()
            self.socket.close()

    def _note(self, event: zmq.Event, now_s: float) -> None:
        self._cut_s: float | None = now_s if event == zmq.Event.DISCONNECTED else None
        if event == zmq.Event.HANDSHAKE_SUCCEEDED:
            self.problem, self._heard_s = None, now_s
        elif event == zmq.Event.HANDSHAKE_FAILED_AUTH:
            self.problem = "it refuses this key, so add the public key to its --allow folder"
        elif event & HANDSHAKE_FAILED and self.target.server_key:
            self.problem = "the handshake fails, so check that it runs with that server key"
        elif event & HANDSHAKE_FAILED:
            self.problem = "the handshake fails, so it may need keys"

    def _renew(self) -> None:
        self.close()
        self._open()

    def _open(self) -> None:
        self.socket: zmq.Socket[bytes] = self._context.socket(zmq.SUB)
        self.socket.linger = 0
        self.socket.rcvhwm = self._queue_messages
        self.socket.maxmsgsize = self._max_bytes + _CURVE_OVERHEAD_BYTES
        self.socket.ipv6 = "[" in self.target.endpoint
        if keys := self.target.own_keys:
            self.socket.curve_publickey, self.socket.curve_secretkey = keys.public, keys.secret
            self.socket.setsockopt(zmq.CURVE_SERVERKEY, self.target.server_key or b"")
        for prefix in self._prefixes:
            self.socket.subscribe(prefix)
        self._events = SocketEvents(self.socket, _EVENTS)
        self._heard_s, self._cut_s = time.monotonic(), None
        try:
            self.socket.connect(self.target.endpoint)
        except zmq.ZMQError as error:
            self.close()
            raise InputError(f"cannot read from {self.target.endpoint}: {error}") from error


def admit(parts: list[bytes]) -> Message:
    """Decode a message that is fit to be kept and shown. Raises only `WireError`."""
    message = decode(parts)
    limit_bytes = MAX_STATUS_BYTES if isinstance(message, Status) else MAX_MESSAGE_BYTES
    if len(parts[1]) > limit_bytes:
        raise WireError(f"a {message.kind} message has at most {limit_bytes} bytes")
    if max(len(message.sensor), len(message.run)) > MAX_NAME_LENGTH:
        raise WireError(f"a sensor's name and a run have at most {MAX_NAME_LENGTH} characters")
    try:
        check_sensor_name(message.sensor)
    except InputError as error:
        raise WireError(str(error)) from error
    return message

"""Bounded ZeroMQ queues between the service's processes.

A PUSH socket queues from the moment it connects, and while its peer is being started again. Each
item opens with a secret of the run, as these sockets are on loopback where there is no ipc.
"""

import os
import secrets
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from types import UnionType
from typing import Any

import msgspec
import zmq
from msgspec import Struct

from radar_stream.messages import MAX_MESSAGE_BYTES, pack_array, unpack_array
from radar_stream.service import endpoints
from radar_stream.service.stopping import POLL_S, Stop

QUEUE_ITEMS = 64

_FLUSH_MS = 500
_RECONNECT_MS = 20
_MAX_ITEM_BYTES = 2 * MAX_MESSAGE_BYTES  # A message, with the frame that it was made of.
# A socket's path may hold 103 bytes on macOS and 107 on Linux; this leaves room for its name.
_MAX_FOLDER_BYTES = 80


class Wiring(Struct, frozen=True):
    """What every process of one service knows."""

    folder: Path | None
    """Private, and None where the sockets have to use loopback."""
    secret: bytes

    def endpoint(self, name: str) -> str:
        return endpoints.ANY_LOOPBACK_PORT if self.folder is None else f"ipc://{self.folder / name}"

    def remove(self) -> None:
        """For a child whose supervisor was killed."""
        with suppress(OSError):
            for socket in self.folder.iterdir() if self.folder else ():
                socket.unlink(missing_ok=True)
            if self.folder:
                self.folder.rmdir()


@contextmanager
def new_wiring() -> Iterator[Wiring]:
    with tempfile.TemporaryDirectory(prefix="radar-stream-") as folder:
        fits = endpoints.HAS_IPC and len(os.fsencode(folder)) <= _MAX_FOLDER_BYTES
        yield Wiring(Path(folder) if fits else None, secrets.token_bytes(16))


class Inbox:
    """The receiving end of a queue, with any number of senders."""

    def __init__(
        self, context: "zmq.Context[Any]", wiring: Wiring, endpoint: str, items: UnionType
    ) -> None:
        self.socket: zmq.Socket[bytes] = context.socket(zmq.PULL)
        self.socket.linger = 0
        self.socket.rcvhwm = QUEUE_ITEMS
        self.socket.rcvtimeo = round(POLL_S * 1000)
        self.socket.maxmsgsize = _MAX_ITEM_BYTES
        self.socket.bind(endpoint)
        self.endpoint = self.socket.getsockopt_string(zmq.LAST_ENDPOINT)
        self.rejected = 0
        self._secret = wiring.secret
        self._decoder = msgspec.msgpack.Decoder(items, dec_hook=unpack_array)

    def receive(self, *, wait: bool = True) -> object:
        """The next item, or None if none comes in a short while."""
        try:
            data = self.socket.recv(0 if wait else zmq.DONTWAIT)
        except zmq.Again:
            return None
        if not secrets.compare_digest(data[: len(self._secret)], self._secret):
            self.rejected += 1
            return None
        return self._decoder.decode(memoryview(data)[len(self._secret) :])

    def close(self) -> None:
        self.socket.close()


class Outbox:
    """The sending end of a queue."""

    def __init__(
        self, context: "zmq.Context[Any]", wiring: Wiring, endpoint: str, depth: int = QUEUE_ITEMS
    ) -> None:
        self._socket: zmq.Socket[bytes] = context.socket(zmq.PUSH)
        self._socket.linger = _FLUSH_MS
        self._socket.sndhwm = depth
        self._socket.reconnect_ivl = _RECONNECT_MS
        self._socket.connect(endpoint)
        self._buffer = bytearray(wiring.secret)
        self._secret_bytes = len(wiring.secret)
        self._encoder = msgspec.msgpack.Encoder(enc_hook=pack_array)

    def offer(self, item: Struct) -> bool:
        """Send if there is room, and say whether there was."""
        self._encoder.encode_into(item, self._buffer, self._secret_bytes)
        try:
            self._socket.send(self._buffer, zmq.DONTWAIT)
        except zmq.Again:
            return False
        return True

    def send(self, item: Struct, stop: Stop) -> bool:
        """Wait for room, unless asked to stop."""
        while not self.offer(item):
            if not self._socket.poll(round(POLL_S * 1000), zmq.POLLOUT) and stop.requested:
                return False
        return True

    def close(self) -> None:
        self._socket.close()

    def abandon(self) -> None:
        """Close without waiting for what is queued."""
        self._socket.close(linger=0)

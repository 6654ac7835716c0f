"""What the service's processes say to each other, over bounded ZeroMQ queues.

    driver --Delivery, Finished--> worker --messages, Processed, Finished--> supervisor
    worker --Described, Ready--> supervisor
    driver --Tally--> supervisor --Wanted--> worker

A PUSH socket queues from the moment it connects, so nothing is lost to a slow start. A worker
waits for the supervisor; only a driver drops, and it counts what it drops.
"""

from types import UnionType
from typing import Any

import msgspec
import zmq
from msgspec import Struct

from radar_drivers.imu import ImuHealth
from radar_stream.messages import MAX_MESSAGE_BYTES, StageMessage, pack_array, unpack_array
from radar_stream.readings import Losses, Reading
from radar_stream.service.stopping import POLL_S, Stop
from radar_stream.stages import Facts

QUEUE_ITEMS = 64

_FLUSH_MS = 500


class Item(Struct, tag_field="kind"):
    """Shares its tag field with `Message`, so that one queue can carry both."""


class Delivery(Item):
    sensor: str
    reading: Reading


class Wanted(Item):
    """The kinds of message that have a subscriber, by sensor."""

    kinds: dict[str, set[str]]


class Ready(Item):
    inbox: str


class Described(Item):
    """Sent before `Ready`, and whenever the facts change."""

    sensor: str
    facts: Facts


class Processed(Item):
    """Follows a frame's messages, of which there may be none."""

    sensor: str
    received_ns: int
    clipped: dict[str, float]


class Tally(Item):
    """A driver's counts since it started. One that is lost is made good by the next."""

    sensor: str
    frames: int = 0
    dropped_frames: int = 0
    losses: Losses = msgspec.field(default_factory=Losses)
    imu: ImuHealth | None = None


class Finished(Item):
    """Goes through the worker, and so arrives after the sensor's last message."""

    tally: Tally


class Failed(Item):
    message: str
    bad_input: bool
    traceback: str


ToWorker = Delivery | Finished | Wanted
ToSupervisor = StageMessage | Ready | Described | Processed | Tally | Finished | Failed


class Inbox:
    """The receiving end of a queue, with any number of senders."""

    def __init__(self, context: "zmq.Context[Any]", endpoint: str, items: UnionType) -> None:
        self.socket: zmq.Socket[bytes] = context.socket(zmq.PULL)
        self.socket.linger = 0
        self.socket.rcvhwm = QUEUE_ITEMS
        self.socket.rcvtimeo = round(POLL_S * 1000)
        self.socket.maxmsgsize = MAX_MESSAGE_BYTES
        self.socket.bind(endpoint)
        self.endpoint = self.socket.getsockopt_string(zmq.LAST_ENDPOINT)
        self._decoder = msgspec.msgpack.Decoder(items, dec_hook=unpack_array)

    def receive(self) -> object:
        """The next item, or None after a short wait."""
        try:
            return self._decoder.decode(self.socket.recv())
        except zmq.Again:
            return None

    def close(self) -> None:
        self.socket.close()


class Outbox:
    """The sending end of a queue."""

    def __init__(self, context: "zmq.Context[Any]", endpoint: str) -> None:
        self._socket: zmq.Socket[bytes] = context.socket(zmq.PUSH)
        self._socket.linger = _FLUSH_MS
        self._socket.sndhwm = QUEUE_ITEMS
        self._socket.connect(endpoint)
        self._encoder = msgspec.msgpack.Encoder(enc_hook=pack_array)

    def offer(self, item: Struct) -> bool:
        """Send if there is room, and say whether there was."""
        try:
            self._socket.send(self._encoder.encode(item), zmq.DONTWAIT)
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

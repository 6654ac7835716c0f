"""The service's one outward socket."""

from collections.abc import Iterator
from contextlib import contextmanager

import zmq

from radar_stream.messages import KINDS, FrameMessage, M, Sequencer, encode, topic
from radar_stream.service.endpoints import bound
from radar_stream.settings import AccessSettings

QUEUE_MESSAGES = 1000
"""Per subscriber. Past it, that subscriber loses the newest messages and sees a gap in `seq`."""

_FLUSH_MS = 1000
_THIS_MACHINE = AccessSettings()
_MAX_SUBSCRIPTION_BYTES = 1024


class Publisher:
    """Sends without ever waiting, and knows which topics have a subscriber."""

    def __init__(self, socket: "zmq.Socket[bytes]", endpoint: str) -> None:
        self.socket = socket
        self.endpoint = endpoint
        self._prefixes: set[bytes] = set()
        self._sequencer = Sequencer()

    @property
    def run(self) -> str:
        return self._sequencer.run

    def publish(self, message: M, to_unix_ns: int) -> M:
        """Send a message whose times are on the monotonic clock, and return it as sent."""
        message = self._sequencer.number(message)
        message.stamp_ns += to_unix_ns
        if isinstance(message, FrameMessage):
            message.received_ns += to_unix_ns
        self.socket.send_multipart(encode(message))
        return message

    def wanted_kinds(self, sensor: str) -> set[str]:
        prefixes = tuple(self._prefixes)
        return {kind for kind in KINDS if topic(kind, sensor).startswith(prefixes)}

    def read_subscription(self) -> None:
        """Take in one change: ZeroMQ tells of a prefix's first subscriber, and of its last."""
        change = self.socket.recv()
        if change.startswith(b"\x01"):
            self._prefixes.add(change[1:])
        elif change.startswith(b"\x00"):
            self._prefixes.discard(change[1:])


@contextmanager
def open_publisher(endpoint: str, access: AccessSettings = _THIS_MACHINE) -> Iterator[Publisher]:
    # A context of its own, so that leaving waits for the last messages to go out.
    with zmq.Context() as context, context.socket(zmq.XPUB) as socket:
        socket.linger = _FLUSH_MS
        socket.sndhwm = QUEUE_MESSAGES
        socket.maxmsgsize = _MAX_SUBSCRIPTION_BYTES
        with bound(socket, endpoint) as address:
            yield Publisher(socket, address)

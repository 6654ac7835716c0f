"""The one outward socket of a service or a proxy."""

import logging
from collections.abc import Iterator, Sequence, Set
from contextlib import ExitStack, closing, contextmanager

import zmq

from radar_stream.messages import (
    KINDS,
    MAX_MESSAGE_BYTES,
    MAX_NAME_LENGTH,
    FrameMessage,
    M,
    Sequencer,
    encode,
    topic,
)
from radar_stream.service.access import check_access, guard
from radar_stream.service.endpoints import bound, is_local
from radar_stream.service.peers import Peers
from radar_stream.settings import AccessSettings

log = logging.getLogger(__name__)

QUEUE_MESSAGES = 1000
"""Per subscriber. Past it, that subscriber loses the newest messages and sees a gap in `seq`."""
HEARTBEAT_MS = 2000
HEARTBEAT_TIMEOUT_MS = 60_000
MAX_REQUEST_BYTES = 1024

_FLUSH_MS = 1000
_HANDSHAKE_MS = 10_000
_REQUESTS_PER_READ = 256
_THIS_MACHINE = AccessSettings()
_SUBSCRIBE, _CANCEL = b"\x01", b"\x00"
_KIND_PREFIXES = tuple(map(topic, KINDS))
_MAX_TOPIC_BYTES = max(map(len, _KIND_PREFIXES)) + 4 * MAX_NAME_LENGTH + 1


class Publisher:
    """Sends without ever waiting, and knows which topics have a subscriber."""

    def __init__(self, socket: "zmq.Socket[bytes]", endpoint: str, peers: Peers) -> None:
        self.socket = socket
        self.endpoint = endpoint
        self.peers = peers
        self.oversized = 0
        """Messages that were not sent, as they would have cut every subscriber off."""
        self._idle_subscriptions = 0
        self._sequencer = Sequencer()

    @property
    def run(self) -> str:
        return self._sequencer.run

    @property
    def rejected(self) -> int:
        """Connections that were refused or broke a rule, and subscriptions that fit no topic."""
        return self.peers.rejected + self._idle_subscriptions

    @property
    def prefixes(self) -> Set[bytes]:
        """Those subscribed to that fit a topic."""
        return set(filter(_fits_a_topic, self.peers.prefixes))

    def publish(self, message: M, to_unix_ns: int) -> M:
        """Send a message whose times are on the monotonic clock, and return it as sent."""
        message = self._sequencer.number(message)
        message.stamp_ns += to_unix_ns
        if isinstance(message, FrameMessage):
            message.received_ns += to_unix_ns
        self.send(encode(message))
        return message

    def send(self, parts: Sequence[bytes]) -> None:
        """Send an encoded message as it is."""
        if len(parts[1]) <= MAX_MESSAGE_BYTES:
            self.peers.note_sending(len(parts[1]))
            self.socket.send_multipart(parts)
            return
        if not self.oversized:
            log.warning("Not publishing %r: it is over %d bytes.", parts[0], MAX_MESSAGE_BYTES)
        self.oversized += 1

    def wanted_kinds(self, sensor: str) -> set[str]:
        return {kind for kind in KINDS if self._is_wanted(topic(kind, sensor))}

    def read_subscription(self) -> None:
        """Take in what subscribers have sent, but so little of a flood that the caller goes on."""
        for _ in range(_REQUESTS_PER_READ):
            if not self.socket.poll(0):
                return
            request = self.socket.recv(copy=False)
            self.peers.follow_connections()
            self._take(request)

    def _take(self, request: zmq.Frame) -> None:
        verb, prefix = request.bytes[:1], request.bytes[1:]
        if verb not in (_SUBSCRIBE, _CANCEL) or len(prefix) > _MAX_TOPIC_BYTES:
            self.peers.note_nonsense(request)
            return
        self.peers.note_request(request, prefix, is_wanted=verb == _SUBSCRIBE)
        self._idle_subscriptions += verb == _SUBSCRIBE and not _fits_a_topic(prefix)

    def _is_wanted(self, name: bytes) -> bool:
        prefixes = self.peers.prefixes
        return any(name[:length] in prefixes for length in range(len(name) + 1))


def _fits_a_topic(prefix: bytes) -> bool:
    return prefix.startswith(_KIND_PREFIXES) or any(k.startswith(prefix) for k in _KIND_PREFIXES)


@contextmanager
def open_publisher(endpoint: str, access: AccessSettings = _THIS_MACHINE) -> Iterator[Publisher]:
    check_access(endpoint, access)
    with ExitStack() as cleanup:
        # A context of its own, so that leaving waits for the last messages to go out.
        context = zmq.Context()
        cleanup.callback(context.term)
        socket = cleanup.enter_context(context.socket(zmq.XPUB))
        _set_limits(socket)
        # A subscriber with a full queue answers no heartbeat, and here none can vanish unseen.
        if not is_local(endpoint):
            _set_heartbeats(socket)
        peers = cleanup.enter_context(closing(Peers(socket, guard(socket, access))))
        yield Publisher(socket, cleanup.enter_context(bound(socket, endpoint)), peers)


def _set_limits(socket: "zmq.Socket[bytes]") -> None:
    socket.linger = _FLUSH_MS
    socket.sndhwm = QUEUE_MESSAGES
    socket.maxmsgsize = MAX_REQUEST_BYTES
    socket.handshake_ivl = _HANDSHAKE_MS
    socket.setsockopt(zmq.XPUB_VERBOSER, 1)


def _set_heartbeats(socket: "zmq.Socket[bytes]") -> None:
    socket.heartbeat_ivl = HEARTBEAT_MS
    socket.heartbeat_timeout = HEARTBEAT_TIMEOUT_MS
    socket.heartbeat_ttl = HEARTBEAT_TIMEOUT_MS  # Helps subscribers to notice a dead host.
    # libzmq 4.3.5 aborts the process if a heartbeat falls due on a connection that was reset while
    # its incoming queue was full. So that queue has no limit here, and `Peers` stops a flood.
    socket.rcvhwm = 0

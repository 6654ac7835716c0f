"""The connections to a publisher, and what each may cost.

ZeroMQ counts a subscriber's queue in messages, whatever their size, takes any number of
subscriptions, and checks a key only once. Nor can it drop a single peer, so that is done beneath
it, by shutting the connection down. A subscriber connects again by itself.
"""

import socket
import struct
import sys
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Set
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

import zmq

from radar_stream.keys import AllowList
from radar_stream.socket_events import HANDSHAKE_FAILED, SocketEvents

MAX_PEERS = 256
MAX_SUBSCRIPTIONS = 1024
"""Of one peer."""
MAX_REQUESTS_PER_S = 4 * MAX_SUBSCRIPTIONS
MAX_BURST_BYTES = 1 << 20
MAX_BYTES_PER_S = 1000
"""What a peer may send, heartbeats and all. ZeroMQ holds a message of endless parts unseen."""
MAX_BACKLOG_BYTES = 64 << 20
"""What may be published while a peer takes nothing. Peers share messages, so it bounds them all."""

_BACKLOG_STEP_BYTES = 1 << 20
_REVIEW_PERIOD_S = 0.1
_FRAMING_BYTES = 64
_TCP_INFO_BYTES_RECEIVED = struct.Struct("128xQ")


@dataclass
class _Peer:
    key: bytes | None = None
    prefixes: set[bytes] = field(default_factory=set)
    has_spoken: bool = False
    second: int = 0
    requests_in_second: int = 0
    backlog_bytes: int = 0
    excused_bytes: float = 0
    """Of those that it has sent."""
    excused_s: float = field(default_factory=time.monotonic)

    def asks_too_much(self, request_bytes: int) -> bool:
        if self.second != (second := int(time.monotonic())):
            self.second, self.requests_in_second = second, 0
        self.requests_in_second += 1
        self.excused_bytes += request_bytes + _FRAMING_BYTES
        self.has_spoken = True
        return (
            len(self.prefixes) > MAX_SUBSCRIPTIONS or self.requests_in_second > MAX_REQUESTS_PER_S
        )

    def sends_too_much(self, sent_bytes: int) -> bool:
        now_s = time.monotonic()
        earned_bytes = (now_s - self.excused_s) * MAX_BYTES_PER_S
        self.excused_bytes = min(self.excused_bytes + earned_bytes, sent_bytes)
        self.excused_s = now_s
        return sent_bytes - self.excused_bytes > MAX_BURST_BYTES


class Peers:
    """Known by their connections' descriptors. Make it before the socket binds."""

    def __init__(self, listener: "zmq.Socket[bytes]", allowed: AllowList | None) -> None:
        self.rejected = 0
        """Failed handshakes, and peers that were dropped for breaking a rule."""
        self.stalled = 0
        """Peers that were dropped for not reading."""
        self._allowed = allowed
        self._peers: dict[int, _Peer] = {}
        self._holders, self._nameless = Counter[bytes](), Counter[bytes]()
        self._unweighed_bytes = 0
        self._review_due_s = 0.0
        events = zmq.Event.ACCEPTED | zmq.Event.DISCONNECTED | HANDSHAKE_FAILED
        self._events = SocketEvents(listener, events)

    def __len__(self) -> int:
        return len(self._peers)

    @property
    def prefixes(self) -> Set[bytes]:
        """Kept by peer, as ZeroMQ passes on the cancelling of what a peer never asked for."""
        named = self._holders.keys()
        return named | self._nameless.keys() if self._nameless else named

    def note_request(self, request: zmq.Frame, prefix: bytes, *, is_wanted: bool) -> None:
        """Charge a subscription, or the end of one, to its sender."""
        if (descriptor := _sender(request)) is None:
            # Some systems name no sender over ipc. Nor does ZeroMQ, as it cancels for a lost peer.
            _count(self._nameless, [prefix], 1 if is_wanted else -1)
        elif peer := self._peers.get(descriptor):
            if is_wanted != (prefix in peer.prefixes):
                peer.prefixes ^= {prefix}
                _count(self._holders, [prefix], 1 if is_wanted else -1)
            if self._allowed is not None:
                peer.key = str(request.get("User-Id")).encode()
            if peer.asks_too_much(len(prefix)) or self._is_revoked(peer):
                self._reject(descriptor)

    def note_nonsense(self, request: zmq.Frame) -> None:
        if (descriptor := _sender(request)) is not None and descriptor in self._peers:
            self._reject(descriptor)

    def note_sending(self, size_bytes: int) -> None:
        self._unweighed_bytes += size_bytes
        if time.monotonic() >= self._review_due_s:
            self.review()
        if self._unweighed_bytes >= _BACKLOG_STEP_BYTES:
            self._drop_the_stalled()

    def follow_connections(self) -> None:
        for event, descriptor in self._events.read():
            if event == zmq.Event.ACCEPTED:
                self._peers[descriptor] = _Peer()
            elif event == zmq.Event.DISCONNECTED:
                self._forget(descriptor)
            else:
                self.rejected += 1
        while len(self._peers) > MAX_PEERS:
            # Connections that say nothing must not keep a subscriber out.
            mute = (descriptor for descriptor, peer in self._peers.items() if not peer.has_spoken)
            self._reject(next(mute, next(reversed(self._peers))))

    def close(self) -> None:
        self._events.close()

    def review(self) -> None:
        self._review_due_s = time.monotonic() + _REVIEW_PERIOD_S
        self.follow_connections()
        for descriptor, peer in list(self._peers.items()):
            if self._is_revoked(peer) or peer.sends_too_much(_received_bytes(descriptor)):
                self._reject(descriptor)

    def _is_revoked(self, peer: _Peer) -> bool:
        return self._allowed is not None and peer.key is not None and peer.key not in self._allowed

    def _drop_the_stalled(self) -> None:
        """A queue grows only while the system takes no more bytes for its connection."""
        self.follow_connections()
        ready = dict(zmq.zmq_poll([(descriptor, zmq.POLLOUT) for descriptor in self._peers], 0))
        for descriptor, peer in list(self._peers.items()):
            if ready.get(descriptor, 0) & zmq.POLLOUT:
                peer.backlog_bytes //= 2  # Not cleared: a peer that trickles has room at times.
            else:
                peer.backlog_bytes += self._unweighed_bytes
            if peer.backlog_bytes > MAX_BACKLOG_BYTES:
                self.stalled += 1
                self._drop(descriptor)
        self._unweighed_bytes = 0

    def _reject(self, descriptor: int) -> None:
        self.rejected += 1
        self._drop(descriptor)

    def _drop(self, descriptor: int) -> None:
        """ZeroMQ tells of a connection's end before it frees the descriptor for other uses.

        So a copy that was taken before the news of an end is of this peer's connection.
        """
        self._forget(descriptor)
        with suppress(OSError), _copy(descriptor) as connection:
            if not self._events.tells_of(zmq.Event.DISCONNECTED, descriptor):
                connection.shutdown(socket.SHUT_RDWR)

    def _forget(self, descriptor: int) -> None:
        if peer := self._peers.pop(descriptor, None):
            _count(self._holders, peer.prefixes, -1)


def _count(holders: Counter[bytes], prefixes: Iterable[bytes], change: int) -> None:
    for prefix in prefixes:
        holders[prefix] += change
        if holders[prefix] <= 0:
            del holders[prefix]


@contextmanager
def _copy(descriptor: int) -> Iterator[socket.socket]:
    copy = socket.dup(descriptor)
    try:
        connection = socket.socket(fileno=copy)
    except OSError:
        socket.close(copy)
        raise
    with connection:
        yield connection


def _received_bytes(descriptor: int) -> int:
    """Only Linux tells, and only of TCP. An ipc socket is not open to strangers."""
    if sys.platform == "linux":
        layout = _TCP_INFO_BYTES_RECEIVED
        with suppress(OSError, struct.error), _copy(descriptor) as connection:
            facts = connection.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, layout.size)
            return int(layout.unpack(facts)[0])
    return 0


def _sender(request: zmq.Frame) -> int | None:
    try:
        return int(request.get(zmq.SRCFD))
    except zmq.ZMQError:
        return None

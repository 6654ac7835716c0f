"""What happens to a ZeroMQ socket's connections."""

import itertools
from collections import deque
from collections.abc import Iterator

import zmq
from zmq.utils.monitor import parse_monitor_message

HANDSHAKE_FAILED = (
    zmq.Event.HANDSHAKE_FAILED_AUTH
    | zmq.Event.HANDSHAKE_FAILED_PROTOCOL
    | zmq.Event.HANDSHAKE_FAILED_NO_DETAIL
)

_numbers = itertools.count()


class SocketEvents:
    """Make it before the socket binds or connects, and close it before the socket."""

    def __init__(self, watched: "zmq.Socket[bytes]", events: zmq.Event) -> None:
        address = f"inproc://radar-stream-events-{next(_numbers)}"
        self._watched = watched
        self._unread = deque[tuple[zmq.Event, int]]()
        self._socket: zmq.Socket[bytes] = watched.context.socket(zmq.PAIR)
        self._socket.linger = 0
        self._socket.rcvhwm = 0  # A full queue would block ZeroMQ's I/O thread.
        watched.monitor(address, events)
        self._socket.connect(address)

    def read(self) -> Iterator[tuple[zmq.Event, int]]:
        """The events so far, each with its value: for a connection, its descriptor."""
        self._fetch()
        while self._unread:
            yield self._unread.popleft()

    def tells_of(self, event: zmq.Event, value: int) -> bool:
        """Whether this is among the events that have yet to be read."""
        self._fetch()
        return (event, value) in self._unread

    def close(self) -> None:
        self._watched.monitor(None, 0)
        self._socket.close()

    def _fetch(self) -> None:
        while self._socket.poll(0):
            event = parse_monitor_message(self._socket.recv_multipart())
            self._unread.append((zmq.Event(event["event"]), event["value"]))

"""Where sockets may listen. Nothing is encrypted, so nothing may leave this machine."""

import errno
import ipaddress
import os
import re
import socket
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import zmq

from radar_drivers.errors import InputError, RadarError
from radar_stream.settings import DEFAULT_ENDPOINT

ANY_LOOPBACK_PORT = "tcp://127.0.0.1:*"
_UNIX_FAMILY = getattr(socket, "AF_UNIX", socket.AF_UNSPEC)
HAS_IPC = _UNIX_FAMILY != socket.AF_UNSPEC and zmq.has("ipc")


class EndpointInUseError(RadarError):
    """Another program listens there."""


@contextmanager
def bound(listener: "zmq.Socket[bytes]", endpoint: str) -> Iterator[str]:
    """Bind to a user's endpoint, and yield the address that subscribers can connect to."""
    with ExitStack() as cleanup:
        try:
            if endpoint.startswith("ipc://"):
                path = _ipc_path(endpoint, "publish on")
                listener.setsockopt(zmq.USE_FD, _listen_at(path))
                cleanup.callback(path.unlink, missing_ok=True)
                listener.bind(endpoint)
            else:
                listener.ipv6 = "[" in endpoint
                listener.bind(_loopback(endpoint, "publish on"))
        except (OSError, zmq.ZMQError) as error:
            raise _explain(endpoint, error) from error
        yield listener.getsockopt_string(zmq.LAST_ENDPOINT)


def local_peer(endpoint: str) -> str:
    """A user's endpoint as it can be connected to, if it is on this machine."""
    if endpoint.startswith("ipc://"):
        return f"ipc://{_ipc_path(endpoint, 'read from')}"
    if endpoint.endswith("*"):
        raise InputError(f"cannot read from {endpoint}: give the publisher's port")
    return _loopback(endpoint, "read from")


def _loopback(endpoint: str, use: str) -> str:
    match = re.fullmatch(r"tcp://(.+):(\*|[0-9]{1,5})", endpoint)
    if not match or (match[2] != "*" and int(match[2]) > 65535):
        raise InputError(f"{endpoint!r} is not an endpoint: write {DEFAULT_ENDPOINT} or ipc://PATH")
    host = "127.0.0.1" if match[1] == "localhost" else match[1]
    if not _is_loopback(host):
        raise InputError(
            f"will not {use} {endpoint}, as messages are not encrypted: "
            f"use tcp://127.0.0.1:{match[2]}, and an SSH tunnel from other machines"
        )
    return f"tcp://{host}:{match[2]}"


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return False


def _ipc_path(endpoint: str, use: str) -> Path:
    path = endpoint.removeprefix("ipc://")
    if not HAS_IPC:
        raise InputError(f"this system has no ipc sockets: {use} {DEFAULT_ENDPOINT}")
    if path in ("", "*") or path.startswith("@"):
        raise InputError(f"cannot {use} {endpoint}: give the path of a socket file")
    return Path(path)


def _listen_at(path: Path) -> int:
    """Bind here and hand over the descriptor, because ZeroMQ would delete what is at the path."""
    if path.is_socket():
        with socket.socket(_UNIX_FAMILY) as probe:
            probe.setblocking(False)
            if probe.connect_ex(str(path)) == errno.ECONNREFUSED:
                path.unlink()  # Left by a service that was killed.
    elif os.path.lexists(path):
        raise InputError(f"cannot publish on ipc://{path}: that file is not a socket")
    with socket.socket(_UNIX_FAMILY) as listener:
        listener.bind(str(path))
        listener.listen()
        listener.setblocking(False)
        return listener.detach()


def _explain(endpoint: str, error: OSError | zmq.ZMQError) -> RadarError:
    if error.errno in (errno.EADDRINUSE, zmq.EADDRINUSE):
        return EndpointInUseError(
            f"{endpoint} is in use: stop the program that has it, or choose another with --publish"
        )
    return InputError(f"cannot publish on {endpoint}: {error.strerror or error}")

"""Where sockets may listen and connect. By default nothing leaves this machine."""

import errno
import ipaddress
import os
import re
import socket
import stat
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import zmq

from radar_drivers.errors import InputError, RadarError
from radar_drivers.locks import locked
from radar_stream.settings import DEFAULT_ENDPOINT

ANY_LOOPBACK_PORT = "tcp://127.0.0.1:*"
_UNIX_FAMILY = getattr(socket, "AF_UNIX", socket.AF_UNSPEC)
HAS_IPC = _UNIX_FAMILY != socket.AF_UNSPEC and zmq.has("ipc")

_TCP = re.compile(r"tcp://(\*|[\w.-]+|\[[\w:.%]+\]):(\*|[0-9]{1,5})", re.ASCII)
_LOCK_PATIENCE_S = 5.0


class EndpointInUseError(RadarError):
    """Another program listens there."""


def is_local(endpoint: str) -> bool:
    """Whether it stays on this machine. Of all names, only `localhost` is taken to."""
    if endpoint.startswith("ipc://"):
        return True
    address = _ip_address(endpoint)
    return address is not None and address.is_loopback


def needs_lookup(endpoint: str) -> bool:
    return not endpoint.startswith("ipc://") and _ip_address(endpoint) is None


def connectable(endpoint: str) -> str:
    """A user's endpoint, checked and spelled as ZeroMQ needs it."""
    if endpoint.startswith("ipc://"):
        return f"ipc://{_ipc_path(endpoint, 'read from')}"
    host, port = _host_and_port(endpoint)
    if "*" in (host, port) or int(port) == 0:
        raise InputError(f"cannot read from {endpoint}: give the publisher's address and port")
    return f"tcp://{host}:{port}"


@contextmanager
def bound(listener: "zmq.Socket[bytes]", endpoint: str) -> Iterator[str]:
    """Bind to a user's endpoint, and yield the address that subscribers can connect to."""
    with ExitStack() as cleanup:
        try:
            if endpoint.startswith("ipc://"):
                path = _ipc_path(endpoint, "publish on")
                listener.setsockopt(zmq.USE_FD, _listen_at(path))
                cleanup.callback(_remove, path.absolute(), path.stat())
                listener.bind(endpoint)
            else:
                host, port = _host_and_port(endpoint)
                listener.ipv6 = "[" in host
                listener.bind(f"tcp://{host}:{port}")
        except (OSError, zmq.ZMQError) as error:
            raise _explain(endpoint, error) from error
        yield listener.getsockopt_string(zmq.LAST_ENDPOINT)


def _host_and_port(endpoint: str) -> tuple[str, str]:
    match = _TCP.fullmatch(endpoint)
    if not match or (match[2] != "*" and int(match[2]) > 65535):
        raise InputError(
            f"{endpoint!r} is not an endpoint: "
            f"an endpoint looks like {DEFAULT_ENDPOINT} or ipc://PATH"
        )
    return "127.0.0.1" if match[1] == "localhost" else match[1], match[2]


def _ip_address(endpoint: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(_host_and_port(endpoint)[0].strip("[]"))
    except ValueError:
        return None


def _ipc_path(endpoint: str, use: str) -> Path:
    path = endpoint.removeprefix("ipc://")
    if not HAS_IPC:
        raise InputError(f"this system has no ipc sockets: {use} {DEFAULT_ENDPOINT}")
    if path in ("", "*") or path.startswith("@") or "\0" in path:
        raise InputError(f"cannot {use} {endpoint}: give the path of a socket file")
    if len(os.fsencode(path)) > zmq.IPC_PATH_MAX_LEN:
        raise InputError(
            f"cannot {use} {endpoint}: choose a path of at most {zmq.IPC_PATH_MAX_LEN} bytes"
        )
    return Path(path)


def _listen_at(path: Path) -> int:
    """Bind here and hand over the descriptor, because ZeroMQ would delete what is at the path."""
    mode = _socket_mode(path.parent)
    with _locked(path.parent), socket.socket(_UNIX_FAMILY) as listener:
        _clear_if_dead(path)
        listener.bind(str(path))
        path.chmod(mode)  # Nobody can connect before `listen`.
        listener.listen()
        listener.setblocking(False)
        return listener.detach()


def _socket_mode(folder: Path) -> int:
    """For the owner alone, unless the folder was set up to share its files with its group."""
    mode = folder.stat().st_mode
    if mode & stat.S_IWOTH and not mode & stat.S_ISVTX:
        raise InputError(f"any user can replace a socket in {folder}: choose a private folder")
    return 0o660 if mode & stat.S_ISGID else 0o600


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """Of two services that find the same dead socket, one would delete the other's new one."""
    with ExitStack() as cleanup:
        deadline_s = time.monotonic() + _LOCK_PATIENCE_S
        while True:
            with suppress(BlockingIOError):
                cleanup.enter_context(locked(folder))
                break
            if time.monotonic() > deadline_s:
                raise RadarError(f"another program has locked {folder}: use another folder")
            time.sleep(0.01)
        yield


def _clear_if_dead(path: Path) -> None:
    if path.is_socket():
        with socket.socket(_UNIX_FAMILY) as probe:
            probe.setblocking(False)
            if probe.connect_ex(str(path)) == errno.ECONNREFUSED:
                path.unlink(missing_ok=True)  # Left by a service that was killed.
    elif os.path.lexists(path):
        raise InputError(f"cannot publish on ipc://{path}: that file is not a socket")


def _remove(path: Path, own: os.stat_result) -> None:
    with suppress(FileNotFoundError):
        if os.path.samestat(path.lstat(), own):
            path.unlink()


def _explain(endpoint: str, error: OSError | zmq.ZMQError) -> RadarError:
    if error.errno in (errno.EADDRINUSE, zmq.EADDRINUSE):
        return EndpointInUseError(
            f"{endpoint} is in use: stop the program that has it, or choose another with --publish"
        )
    # At boot the address may be yet to come, so trying again can help.
    is_absent = error.errno in (errno.EADDRNOTAVAIL, errno.ENODEV)
    cause = "this machine has no such address" if is_absent else error.strerror or error
    return (RadarError if is_absent else InputError)(f"cannot publish on {endpoint}: {cause}")

"""Who may subscribe: the rule for addresses, and CURVE with an allow-list."""

import threading
from contextlib import suppress

import zmq
from zmq.utils import z85

from radar_drivers.errors import InputError
from radar_stream.keys import AllowList, read_key_pair
from radar_stream.service.endpoints import is_local
from radar_stream.settings import AccessSettings

_ZAP_ENDPOINT = "inproc://zeromq.zap.01"


def check_access(endpoint: str, access: AccessSettings) -> None:
    if access.insecure and (access.key or access.allow):
        raise InputError("--insecure turns off what --key and --allow turn on: leave it out")
    if access.key and not access.allow:
        raise InputError(
            "--key alone would admit anyone: add --allow, a folder of the clients' public keys"
        )
    if access.allow and not access.key:
        raise InputError("--allow needs --key, a secret key from `radar-stream keygen`")
    if not (is_local(endpoint) or access.key or access.insecure):
        raise InputError(
            f"will not publish on {endpoint}, as messages are not encrypted: "
            "give --key and --allow (see `radar-stream keygen`), or --insecure"
        )


def guard(listener: "zmq.Socket[bytes]", access: AccessSettings) -> AllowList | None:
    """Call it before binding: while nothing answers ZeroMQ's questions, CURVE admits anyone.

    The answering thread ends when the socket's context is terminated.
    """
    if not (access.key and access.allow):
        return None
    keys, allowed = read_key_pair(access.key), AllowList(access.allow)
    listener.curve_secretkey = keys.secret
    listener.curve_server = True
    listener.zap_domain = b"radar-stream"
    questions = listener.context.socket(zmq.REP)
    questions.linger = 0
    questions.bind(_ZAP_ENDPOINT)
    threading.Thread(target=_answer, args=(questions, allowed), name="ZAP", daemon=True).start()
    return allowed


def _answer(questions: "zmq.Socket[bytes]", allowed: AllowList) -> None:
    """ZAP, as in ZeroMQ's RFC 27. The key goes along as the user id of the client's messages."""
    with questions, suppress(zmq.ContextTerminated):
        while True:
            version, request, *_, mechanism, credentials = questions.recv_multipart()
            key = z85.encode(credentials) if mechanism == b"CURVE" else b""
            verdict = (b"200", b"OK", key) if key in allowed else (b"400", b"Unknown key", b"")
            questions.send_multipart([version, request, *verdict, b""])

"""Tells systemd how the service is doing, as sd_notify(3) describes. Elsewhere it does nothing."""

import os
import socket
import sys
from contextlib import suppress

_MAX_VALUE_CHARACTERS = 1000


class Notifier:
    def __init__(self) -> None:
        # Taken out, so that no child or reset command can speak for the service.
        address = os.environ.pop("NOTIFY_SOCKET", "")
        self._address = "\0" + address[1:] if address.startswith("@") else address

    def notify(self, **fields: object) -> None:
        if sys.platform == "win32" or not self._address:
            return
        values = (" ".join(str(value).split())[:_MAX_VALUE_CHARACTERS] for value in fields.values())
        text = "\n".join(f"{name}={value}" for name, value in zip(fields, values, strict=True))
        with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sender:
            sender.setblocking(False)
            sender.sendto(text.encode(errors="replace"), self._address)

"""Stopping is a flag that loops look at, so a signal can never cut a clean-up short."""

import signal
import time
from collections.abc import Callable

POLL_S = 0.1
"""The longest that any loop waits before it looks at the flag again."""


class Stop:
    """Unlike `threading.Event` it takes no lock, so a signal handler may set it."""

    def __init__(self) -> None:
        self.requested = False

    def request(self) -> None:
        self.requested = True

    def wait(self) -> None:
        while not self.requested:
            time.sleep(POLL_S)


def on_stop_signals(action: Callable[[], None]) -> None:
    """For the rest of the process's life, answer Ctrl-C, SIGTERM and a closed terminal."""
    for name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK"):
        number = getattr(signal, name, None)
        under_nohup = name == "SIGHUP" and number and signal.getsignal(number) == signal.SIG_IGN
        if number and not under_nohup:
            signal.signal(number, lambda *_: action())


def stop_on_signals() -> Stop:
    stop = Stop()
    on_stop_signals(stop.request)
    return stop

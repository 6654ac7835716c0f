"""Prints what a subscriber receives."""

import sys
import time
from collections.abc import Iterator
from itertools import islice

from radar_drivers.errors import RadarError
from radar_stream.cli.output import say, write_json
from radar_stream.cli.wording import message_text
from radar_stream.client import Subscriber
from radar_stream.messages import Message, to_json
from radar_stream.service.stopping import POLL_S, Stop

_HINT_AFTER_S = 3.0


def show_stream(
    subscriber: Subscriber[Message],
    stop: Stop,
    count: int | None,
    timeout_s: float,
    *,
    as_json: bool,
) -> None:
    for message in islice(_until_stopped(subscriber, stop, timeout_s), count):
        if as_json:
            write_json(to_json(message))
        else:
            say(f"{message.kind}/{message.sensor}/ {message_text(message)}")
    if subscriber.missed:
        warn(f"Missed {subscriber.missed} messages in all.")
    if subscriber.expired:
        warn(f"Dropped {subscriber.expired} gestures that were too old.")


def warn(line: str) -> None:
    say(line, sys.stderr)


def _until_stopped(
    subscriber: Subscriber[Message], stop: Stop, timeout_s: float
) -> Iterator[Message]:
    heard_s, hinted = time.monotonic(), False
    while not stop.requested:
        try:
            yield subscriber.receive(POLL_S)
            heard_s, hinted = time.monotonic(), True
        except TimeoutError:
            silence_s = time.monotonic() - heard_s
            complaint = f"no message from {subscriber.endpoint} in {silence_s:.1f} s"
            if silence_s >= timeout_s:
                raise RadarError(f"{complaint}: {_cause(subscriber)}") from None
            if silence_s >= _HINT_AFTER_S and not (hinted or subscriber.problem):
                warn(f"Still waiting: {complaint}: {_cause(subscriber)}")
                hinted = True


def _cause(subscriber: Subscriber[Message]) -> str:
    if subscriber.alive:
        return "the service is running, but has sent nothing of that kind"
    return subscriber.problem or "is a service publishing there?"

"""The commands that subscribe to a service."""

import math
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from radar_stream.cli.commands.common import Positive, command, positive
from radar_stream.service.stopping import stop_on_signals
from radar_stream.settings import DEFAULT_ENDPOINT

Kind = Literal[
    "pose", "gesture", "status", "points", "projection", "imu", "adc", "range_doppler", "denoised"
]


@command("listen --kind pose --json")
def listen(
    endpoint: str = DEFAULT_ENDPOINT,
    *,
    kind: tuple[Kind, ...] = ("pose", "gesture", "status"),
    name: str | None = None,
    count: Annotated[int | None, Parameter(validator=positive)] = None,
    timeout: Positive = None,
    json: bool = False,
    newest: bool = False,
    max_gesture_age_s: Positive = None,
    key: Path | None = None,
    server_key: Path | None = None,
    insecure: bool = False,
) -> None:
    """Print what a service publishes, a line for each message.

    Parameters
    ----------
    endpoint
        Where the service publishes.
    kind
        A kind of message to print. Repeat it for several.
    name
        Print this sensor's messages only.
    count
        Stop after this many messages.
    timeout
        Fail after this many seconds without a message.
    json
        Print every field, as one JSON object a line.
    newest
        When printing falls behind, skip to the newest message of each topic. No gesture is skipped.
    max_gesture_age_s
        Drop gestures older than this, in place of 1 s.
    key
        Your secret key, from `radar-stream keygen`.
    server_key
        The service's public key.
    insecure
        Read from another machine with no encryption.
    """
    stop = stop_on_signals()
    from radar_stream.cli.stream import show_stream, warn
    from radar_stream.client import MAX_GESTURE_AGE_S, Subscriber
    from radar_stream.messages import KINDS

    with Subscriber(
        *(KINDS[each] for each in kind),
        endpoint=endpoint,
        sensor=name,
        newest=newest,
        max_gesture_age_s=max_gesture_age_s or MAX_GESTURE_AGE_S,
        key=key,
        server_key=server_key,
        insecure=insecure,
        report=warn,
    ) as subscriber:
        show_stream(subscriber, stop, count, timeout or math.inf, as_json=json)

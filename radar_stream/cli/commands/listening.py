"""The commands that subscribe to a service."""

import math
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
    """
    stop = stop_on_signals()
    from radar_stream.cli.stream import show_stream
    from radar_stream.client import Subscriber
    from radar_stream.messages import KINDS

    with Subscriber(*(KINDS[each] for each in kind), endpoint=endpoint, sensor=name) as subscriber:
        show_stream(subscriber, stop, count, timeout or math.inf, as_json=json)

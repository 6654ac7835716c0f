"""The application, and the options that several commands take."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, TypeVar

from cyclopts import App, Parameter

from radar_stream.settings import AccessSettings, CaptureSettings, EstimatorSettings

app = App(
    name="radar-stream",
    help="Real-time odometry and gestures from mmWave radar, published over ZeroMQ.",
    help_prologue="Example: radar-stream demo",
    help_epilogue="With --debug, any command shows an error's traceback.",
    help_format="plaintext",
    default_parameter=Parameter(negative=()),
    result_action="return_value",
)

Command = TypeVar("Command", bound=Callable[..., None])


def command(example: str) -> Callable[[Command], Command]:
    return app.command(help_prologue=f"Example: radar-stream {example}")


def positive(_type: object, value: float | None) -> None:
    if value is not None and not 0 < value < math.inf:
        raise ValueError("It must be a number above 0.")


CaptureProfile = Annotated[
    Path | None,
    Parameter(help="The .cfg file of a TI capture, or settings in place of a config.json."),
]
Access = Annotated[AccessSettings, Parameter(name="*", group="Access")]
CaptureOptions = Annotated[CaptureSettings, Parameter(name="*", group="Capture")]
Estimator = Annotated[EstimatorSettings, Parameter(name="*", group="Estimator")]
Name = Annotated[str, Parameter(help="The sensor's name in topics and messages.")]
Positive = Annotated[float | None, Parameter(validator=positive)]

DEFAULT_ACCESS = AccessSettings()
DEFAULT_CAPTURE = CaptureSettings()
DEFAULT_ESTIMATOR = EstimatorSettings()

"""The commands: parse, call, print. Each imports what it needs, so that help is quick."""

import math
import signal
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Literal, TypeVar

from cyclopts import App, CycloptsError, Parameter

from radar_drivers.errors import InputError
from radar_stream.service.stopping import POLL_S, on_stop_signals, stop_on_signals
from radar_stream.settings import DEFAULT_ENDPOINT, DEFAULT_NAME, EstimatorSettings

MAX_DEMO_S = 600

app = App(
    name="radar-stream",
    help="Real-time odometry from mmWave radar, published over ZeroMQ.",
    help_prologue="Example: radar-stream demo",
    help_epilogue="With --debug, any command shows an error's traceback.",
    help_format="plaintext",
    default_parameter=Parameter(negative=()),
    result_action="return_value",
)


def dispatch(tokens: list[str]) -> None:
    # Until a command has something to stop in order, every such signal acts as Ctrl-C does.
    on_stop_signals(lambda: signal.default_int_handler(signal.SIGINT, None))
    try:
        command, arguments, _ = app.parse_args(tokens, print_error=False, exit_on_error=False)
    except CycloptsError as error:
        cause = error.__cause__
        raise InputError(str(cause if isinstance(cause, InputError) else error)) from error
    command(*arguments.args, **arguments.kwargs)


Command = TypeVar("Command", bound=Callable[..., None])


def _command(example: str) -> Callable[[Command], Command]:
    return app.command(help_prologue=f"Example: radar-stream {example}")


def _positive(_type: object, value: float | None) -> None:
    if value is not None and not 0 < value < math.inf:
        raise ValueError("It must be a number above 0.")


CaptureProfile = Annotated[
    Path | None, Parameter(help="The .cfg file that a TI capture was made with.")
]
Device = Annotated[Literal["awr1843"], Parameter(help="The kind of board.")]
Estimator = Annotated[EstimatorSettings, Parameter(name="*", group="Estimator")]
Name = Annotated[str, Parameter(help="The sensor's name in topics and messages.")]
Positive = Annotated[float | None, Parameter(validator=_positive)]

_DEFAULT_ESTIMATOR = EstimatorSettings()


@_command("demo --seconds 30")
def demo(
    *,
    seconds: Annotated[float, Parameter(validator=_positive)] = 20,
    publish: str | None = None,
    estimator: Estimator = _DEFAULT_ESTIMATOR,
) -> None:
    """Run the whole service on an emulated board, and score it against the simulator's truth.

    Parameters
    ----------
    seconds
        How long the simulated robot drives.
    publish
        Where to publish. By default the usual endpoint or, if that is taken, any free port.
    """
    if seconds > MAX_DEMO_S:
        raise InputError(f"the demo runs for at most {MAX_DEMO_S} seconds")
    stop = stop_on_signals()
    from radar_stream.cli import output
    from radar_stream.service.emulation import open_demo_publisher, run_demo

    with open_demo_publisher(publish) as publisher:
        output.say(f"Publishing on {publisher.endpoint}")
        output.say(f"A simulated robot tours a room for {seconds:g} s with an emulated AWR1843.")
        result = run_demo(seconds, estimator, publisher, stop, output.Monitor(every_second=True))
    output.show_demo(result)


@_command("run --device awr1843")
def run(
    *,
    device: Device,
    port: str | None = None,
    data_port: str | None = None,
    profile: Path | None = None,
    rig: Path | None = None,
    name: Name = DEFAULT_NAME,
    publish: str = DEFAULT_ENDPOINT,
    estimator: Estimator = _DEFAULT_ESTIMATOR,
) -> None:
    """Read a radar and publish a pose for every frame, until Ctrl-C.

    Parameters
    ----------
    port
        The board's command port. By default it is found by its USB identity.
    data_port
        The board's data port. By default it is found with the command port.
    profile
        A TI .cfg file to use in place of the shipped profile.
    rig
        A rig.toml that places the radar on the body. Without it the body is the radar.
    publish
        Where to publish: a loopback address, or ipc://PATH.
    """
    stop = stop_on_signals()
    from radar_drivers.awr1843 import Awr1843, default_profile, load_profile
    from radar_stream.captures import choose_rig
    from radar_stream.cli import output
    from radar_stream.readings import Sensor
    from radar_stream.service.feeds import BoardFeed

    sensor = Sensor(name, "live", choose_rig(rig))
    board = Awr1843(load_profile(profile) if profile else default_profile(), port, data_port)
    output.serve_aloud(sensor, BoardFeed(board), estimator, publish, stop)


@_command("emulate --device awr1843 --link /tmp/radar")
def emulate(
    *,
    device: Device,
    link: Path | None = None,
    capture: Path | None = None,
    profile: CaptureProfile = None,
) -> None:
    """Stand in for a board on pseudo-terminals, until Ctrl-C.

    Parameters
    ----------
    link
        A folder in which to give the two ports steady names: port and data-port.
    capture
        A TI capture to play in a loop. By default the board tours a simulated room.
    """
    if profile and not capture:
        raise InputError("here --profile goes with --capture; the board's own is sent by `run`")
    stop = stop_on_signals()
    from radar_drivers.awr1843 import Emulator
    from radar_stream.cli import output
    from radar_stream.service.emulation import choose_source

    with Emulator(choose_source(capture, profile), link=link) as board:
        output.show_emulator(device, board.port, board.data_port)
        while not stop.requested:
            board.wait(POLL_S)


@_command("replay drive.dat --profile radar.cfg --out results")
def replay(
    capture: Path,
    /,
    *,
    out: Path | None = None,
    profile: CaptureProfile = None,
    rig: Path | None = None,
    name: Name = DEFAULT_NAME,
    speed: Positive = None,
    loop: bool = False,
    publish: str | None = None,
    estimator: Estimator = _DEFAULT_ESTIMATOR,
) -> None:
    """Estimate poses from a capture: into files, or published in real time.

    Parameters
    ----------
    capture
        A TI capture or a drive folder.
    out
        Run at full speed, and write trajectory.tum, poses.jsonl and summary.json to this folder.
    rig
        A rig.toml, which takes the place of a drive folder's own.
    speed
        Publish this many times faster than real time.
    loop
        Publish the capture over and over, until Ctrl-C.
    publish
        Where to publish, if not on the usual endpoint: a loopback address, or ipc://PATH.
    """
    if out is not None:
        if speed or loop or publish:
            raise InputError("--out publishes nothing: leave out --speed, --loop and --publish")
        from radar_stream.cli import output
        from radar_stream.replay import replay_to_folder

        summary = replay_to_folder(capture, out, estimator, name=name, profile=profile, rig=rig)
        output.show_replay(summary, out)
        return

    stop = stop_on_signals()
    from radar_stream.captures import choose_rig, open_capture
    from radar_stream.cli import output
    from radar_stream.readings import Sensor
    from radar_stream.service.feeds import CaptureFeed

    opened = open_capture(capture, profile)
    sensor = Sensor(name, "replay", choose_rig(rig, opened))
    feed = CaptureFeed(opened, speed or 1.0, loop=loop)
    output.serve_aloud(sensor, feed, estimator, publish or DEFAULT_ENDPOINT, stop)


@_command("info drive.dat --json")
def info(path: Path, /, *, profile: CaptureProfile = None, json: bool = False) -> None:
    """Describe a capture or a radar profile.

    Parameters
    ----------
    path
        A TI capture, a drive folder or a TI .cfg file.
    json
        Print one JSON object.
    """
    from radar_stream.captures import describe
    from radar_stream.cli import output

    output.show_facts(describe(path, profile), as_json=json)


@_command("listen --kind pose --json")
def listen(
    endpoint: str = DEFAULT_ENDPOINT,
    *,
    kind: tuple[Literal["pose", "status", "points", "projection", "imu"], ...] = ("pose", "status"),
    name: str | None = None,
    count: Annotated[int | None, Parameter(validator=_positive)] = None,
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
    from radar_stream.cli import output
    from radar_stream.client import Subscriber
    from radar_stream.messages import KINDS

    with Subscriber(*(KINDS[each] for each in kind), endpoint=endpoint, sensor=name) as subscriber:
        output.show_stream(subscriber, stop, count, timeout or math.inf, as_json=json)

"""The commands that need a board, real or emulated."""

import sys
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from radar_drivers.errors import InputError
from radar_stream.cli.commands.common import (
    DEFAULT_ESTIMATOR,
    CaptureProfile,
    Estimator,
    Name,
    command,
    positive,
)
from radar_stream.service.stopping import POLL_S, stop_on_signals
from radar_stream.settings import (
    DEFAULT_ENDPOINT,
    DEFAULT_NAME,
    OWN_OPTIONS,
    BoardSettings,
    DeviceName,
    ImuSettings,
    refuse_foreign_options,
)

MAX_DEMO_S = 600

Board = Annotated[BoardSettings, Parameter(name="*", group="Board")]
Device = Annotated[DeviceName, Parameter(help="The kind of board.")]

_ANY_BOARD = BoardSettings()


@command("demo --seconds 30")
def demo(
    *,
    seconds: Annotated[float, Parameter(validator=positive)] = 20,
    device: DeviceName | None = None,
    publish: str | None = None,
    estimator: Estimator = DEFAULT_ESTIMATOR,
) -> None:
    """Run the whole service on emulated boards, and score it against the simulator's truth.

    Parameters
    ----------
    seconds
        How long the simulation runs.
    device
        Show this kind of board alone.
    publish
        Where to publish. By default the usual endpoint or, if that is taken, any free port.
    """
    if seconds > MAX_DEMO_S:
        raise InputError(f"the demo runs for at most {MAX_DEMO_S} seconds")
    if device:
        refuse_foreign_options(device, **asdict(estimator))
    elif estimator.model:
        raise InputError("a model serves one kind of radar: give --device with --model")
    stop = stop_on_signals()
    from radar_stream.cli import monitor, output
    from radar_stream.devices import load_device
    from radar_stream.service.demo import open_demo_publisher, run_demo

    with open_demo_publisher(publish) as publisher:
        output.say(f"Publishing on {publisher.endpoint}")
        names = [device] if device else list(OWN_OPTIONS)
        rehearsals = {name: load_device(name).rehearsal(seconds) for name in names}
        for rehearsal in rehearsals.values():
            output.say(rehearsal.story)
        cards = run_demo(rehearsals, estimator, publisher, stop, monitor.Monitor(every_second=True))
    output.show_scorecards(cards)


@command("run --device bgt60tr13c")
def run(
    *,
    device: Device,
    rig: Path | None = None,
    imu: str | None = None,
    imu_baud: int | None = None,
    name: Name = DEFAULT_NAME,
    publish: str = DEFAULT_ENDPOINT,
    board: Board = _ANY_BOARD,
    estimator: Estimator = DEFAULT_ESTIMATOR,
) -> None:
    """Read a radar and publish its poses or gestures, until Ctrl-C.

    Parameters
    ----------
    rig
        awr1843: a rig.toml that places the radar on the body. Without it the body is the radar.
    imu
        awr1843: an IMU, as a serial port, iio:device0, or tcp://127.0.0.1:PORT or ipc://PATH.
    imu_baud
        awr1843: the speed of the IMU's serial port. By default 115200.
    publish
        Where to publish: a loopback address, or ipc://PATH.
    """
    refuse_foreign_options(device, rig=rig, imu=imu, **asdict(board), **asdict(estimator))
    if imu is None and imu_baud is not None:
        raise InputError("--imu-baud goes with --imu: give the IMU's serial port")
    imu_settings = None if imu is None else ImuSettings(imu, imu_baud)
    stop = stop_on_signals()
    from radar_stream.cli.monitor import serve_aloud
    from radar_stream.devices import load_device
    from radar_stream.readings import Sensor
    from radar_stream.rig import Rig, load_rig
    from radar_stream.service.imu_input import ImuInput
    from radar_stream.service.supervisor import Radar

    feed = load_device(device).feed(board, estimator)
    sensor = Sensor(name, device, "live", load_rig(rig) if rig else Rig(), feed.chirps)
    imu_input = ImuInput(imu_settings, sensor.rig.imu) if imu_settings else None
    serve_aloud(Radar(sensor, feed, estimator, imu_input), publish, stop)


@command("emulate --device awr1843 --link /tmp/radar")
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
        A folder in which to give the ports steady names: port and, for the awr1843, data-port.
    capture
        A TI capture or a Fusion GUI recording to play in a loop. By default a simulated scene.
    """
    if profile and not capture:
        raise InputError("here --profile goes with --capture; the board's own is sent by `run`")
    stop = stop_on_signals()
    from radar_stream.cli import output
    from radar_stream.devices import load_device

    with load_device(device).emulator(capture, profile, link) as board:
        output.show_emulator(device, board.ports)
        while not stop.requested:
            board.wait(POLL_S)


@command("orient")
def orient(*, port: str | None = None, uuid: str | None = None) -> None:
    """Ask for two swipes, and remember how this BGT60TR13C is mounted.

    Parameters
    ----------
    port
        The board's port. By default it is found by its USB identity.
    uuid
        Which of several boards to orient.
    """
    from radar_drivers.bgt60tr13c import Bgt60tr13c, default_profile
    from radar_stream.cli.output import say
    from radar_stream.mountings import save_rotation
    from radar_stream.orient import TAKE_S, measure_rotation

    radar = Bgt60tr13c(default_profile(), port, uuid=uuid)
    say(f"Face the board. You will have {TAKE_S} s to swipe a hand left past it, about 30 cm away,")
    say("and then as long to swipe right.")
    if sys.stdin and sys.stdin.isatty():
        say("Press Enter to begin.")
        sys.stdin.readline()
    with radar:
        rotate_deg = measure_rotation(radar, say)
    file = save_rotation(radar.identity.uuid, rotate_deg)
    say(f"The board is at --rotate {rotate_deg}. `run` will read that from {file}")

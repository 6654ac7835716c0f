"""The commands that need a board, real or emulated."""

import sys
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from radar_drivers.errors import InputError
from radar_stream.cli.commands.common import (
    DEFAULT_ACCESS,
    DEFAULT_ESTIMATOR,
    Access,
    CaptureProfile,
    Estimator,
    command,
    positive,
)
from radar_stream.service.stopping import POLL_S, stop_on_signals
from radar_stream.settings import (
    OWN_OPTIONS,
    BoardSettings,
    DeviceName,
    RadarSettings,
    RecordSettings,
    ServiceSettings,
    refuse_foreign_options,
)

MAX_DEMO_S = 600

Board = Annotated[BoardSettings, Parameter(name="*", group="Board")]
Device = Annotated[DeviceName, Parameter(help="The kind of board.")]

_ANY_BOARD = BoardSettings()
_ANY_RADAR = RadarSettings()
_USUAL_KEEPING = RecordSettings()
_USUAL_SERVICE = ServiceSettings()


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
    config: Path | None = None,
    record: Path | None = None,
    radar: Annotated[RadarSettings, Parameter(name="*", group="Radar")] = _ANY_RADAR,
    board: Board = _ANY_BOARD,
    estimator: Estimator = DEFAULT_ESTIMATOR,
    service: Annotated[ServiceSettings, Parameter(name="*", group="Service")] = _USUAL_SERVICE,
    access: Access = DEFAULT_ACCESS,
    keeping: Annotated[RecordSettings, Parameter(name="*", group="Recording")] = _USUAL_KEEPING,
) -> None:
    """Read a radar, or several, and publish poses and gestures until Ctrl-C.

    Parameters
    ----------
    config
        A TOML file with any number of radars, in place of the options for one.
    record
        Record everything into this folder, for replay.
    """
    if config and (radar, board, estimator) != (_ANY_RADAR, _ANY_BOARD, DEFAULT_ESTIMATOR):
        raise InputError("with --config, a radar's options go into that file")
    stop = stop_on_signals()
    from radar_stream.cli.monitor import serve_aloud
    from radar_stream.service.config import load_plan
    from radar_stream.service.plan import Plan, live_radar

    plan = load_plan(config) if config else Plan([live_radar(radar, board, estimator)])
    serve_aloud(plan.with_options(service, access, record, keeping), stop)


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

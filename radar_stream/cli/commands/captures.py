"""The commands that read files."""

from pathlib import Path

from radar_drivers.errors import InputError
from radar_stream.cli.commands.common import (
    DEFAULT_ESTIMATOR,
    CaptureProfile,
    Estimator,
    Name,
    Positive,
    command,
)
from radar_stream.service.stopping import stop_on_signals
from radar_stream.settings import DEFAULT_ENDPOINT, DEFAULT_NAME


@command("replay drive.dat --profile radar.cfg --out results")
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
    estimator: Estimator = DEFAULT_ESTIMATOR,
) -> None:
    """Estimate poses or gestures from a capture: into files, or published in real time.

    Parameters
    ----------
    capture
        A TI capture, a drive folder or a Radar Fusion GUI recording.
    out
        Run at full speed, and write the results and summary.json to this folder.
    rig
        awr1843: a rig.toml, which takes the place of a drive folder's own.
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
    from radar_stream.captures import open_capture, sensor_of
    from radar_stream.cli.monitor import serve_aloud
    from radar_stream.service.playback import CaptureFeed
    from radar_stream.service.supervisor import Radar

    opened = open_capture(capture, profile, rig)
    sensor = sensor_of(opened, name, estimator, rig)
    feed = CaptureFeed(opened, speed or 1.0, loop=loop)
    serve_aloud(Radar(sensor, feed, estimator), publish or DEFAULT_ENDPOINT, stop)


@command("info drive.dat --json")
def info(path: Path, /, *, profile: CaptureProfile = None, json: bool = False) -> None:
    """Describe a capture or a radar profile.

    Parameters
    ----------
    path
        Anything that replay takes, a TI .cfg file, or Infineon's settings.
    json
        Print one JSON object.
    """
    from radar_stream.captures import describe
    from radar_stream.cli import output

    output.show_facts(describe(path, profile), as_json=json)

"""The commands that read files."""

from pathlib import Path

from radar_drivers.errors import InputError
from radar_stream.cli.commands.common import (
    DEFAULT_ACCESS,
    DEFAULT_CAPTURE,
    DEFAULT_ESTIMATOR,
    Access,
    CaptureOptions,
    CaptureProfile,
    Estimator,
    Positive,
    command,
)
from radar_stream.service.stopping import stop_on_signals
from radar_stream.settings import CaptureSettings, ServiceSettings


@command("replay drive.dat --profile radar.cfg --out results")
def replay(
    capture: Path,
    /,
    *,
    out: Path | None = None,
    name: str | None = None,
    speed: Positive = None,
    loop: bool = False,
    publish: str | None = None,
    part: CaptureOptions = DEFAULT_CAPTURE,
    estimator: Estimator = DEFAULT_ESTIMATOR,
    access: Access = DEFAULT_ACCESS,
) -> None:
    """Estimate poses or gestures from a capture: into files, or published in real time.

    Parameters
    ----------
    capture
        A recording, a TI capture, a drive folder or CSV file, a Fusion GUI folder or a ROS bag.
    out
        Run at full speed, and write the results and summary.json to this folder.
    name
        The sensor's name in topics and messages. By default a recording's own, or radar.
    speed
        Publish this many times faster than real time.
    loop
        Publish the capture over and over, until Ctrl-C.
    publish
        Where to publish, if not on the usual endpoint: a TCP address, or ipc://PATH.
    """
    if out is not None:
        if speed or loop or publish or access != DEFAULT_ACCESS:
            raise InputError("--out publishes nothing: leave out --speed, --loop and --publish")
        from radar_stream.cli import output
        from radar_stream.cli.progress import progress_bar
        from radar_stream.result_folder import replay_to_folder

        with progress_bar("Replaying") as progress:
            summaries = replay_to_folder(capture, out, part, estimator, name, progress)
        for folder, summary in summaries.items():
            output.show_replay(summary, folder)
        return

    stop = stop_on_signals()
    from radar_stream.cli.monitor import serve_aloud
    from radar_stream.replay import open_replays
    from radar_stream.service.plan import Plan, Radar
    from radar_stream.service.playback import Playback

    radars = [
        Radar(each.sensor, Playback(each, speed or 1.0, loop=loop), each.settings)
        for each in open_replays(capture, part, estimator, name)
    ]
    serve_aloud(Plan(radars, ServiceSettings(publish=publish), access), stop)


@command("info drive.dat --json")
def info(
    path: Path,
    /,
    *,
    profile: CaptureProfile = None,
    imu_topic: str | None = None,
    json: bool = False,
) -> None:
    """Describe a capture or a radar profile.

    Parameters
    ----------
    path
        Anything that replay takes, a TI .cfg file, or Infineon's settings.
    imu_topic
        Which of a bag's IMUs to count.
    json
        Print one JSON object.
    """
    from radar_stream.captures import describe
    from radar_stream.cli import output

    output.show_facts(
        describe(path, CaptureSettings(profile=profile, imu_topic=imu_topic)), as_json=json
    )

"""The command that changes formats."""

import sys
from pathlib import Path

from radar_stream.cli.commands.common import (
    DEFAULT_CAPTURE,
    DEFAULT_ESTIMATOR,
    CaptureOptions,
    Estimator,
    command,
)
from radar_stream.conversion.formats import Format


@command("convert drive.dat drive.mcap --profile radar.cfg")
def convert(
    source: Path,
    out: Path,
    /,
    *,
    to: Format | None = None,
    part: CaptureOptions = DEFAULT_CAPTURE,
    estimator: Estimator = DEFAULT_ESTIMATOR,
) -> None:
    """Write a capture, or its trajectory, in another format.

    Parameters
    ----------
    source
        Anything that replay takes. For a trajectory, also a replay's folder or a TUM file.
    out
        A new file or folder.
    to
        The format. Not needed if OUT ends in .mcap, .db3, .tum, .kitti, .csv or .dat.
    """
    from radar_stream.cli.output import say
    from radar_stream.cli.progress import progress_bar
    from radar_stream.conversion import run

    with progress_bar("Converting") as progress:
        done = run.convert(source, out, to, part, estimator, progress)
    say(f"{done.written} {done.unit} written to {out}")
    for note in done.notes:
        say(note, sys.stderr)

"""The command that finds out why a board is silent."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from radar_drivers.errors import InputError, RadarError
from radar_stream.cli.commands.common import DEFAULT_ESTIMATOR, Estimator, command
from radar_stream.settings import BoardSettings, DeviceName

if TYPE_CHECKING:
    from radar_stream.doctor import Finding

_ANY_BOARD = BoardSettings()


@command("doctor --device awr1843")
def doctor(
    *,
    device: DeviceName | None = None,
    config: Path | None = None,
    json: bool = False,
    board: Annotated[BoardSettings, Parameter(name="*", group="Board")] = _ANY_BOARD,
    estimator: Estimator = DEFAULT_ESTIMATOR,
) -> None:
    """Find out why a radar shows nothing: start it as `run` would, and say what to fix.

    Parameters
    ----------
    device
        Only this kind of board. By default every board on USB.
    config
        The radars of this settings file, in place of the options for one.
    json
        Print the findings as one JSON object.
    """
    if config and (device, board, estimator) != (None, _ANY_BOARD, DEFAULT_ESTIMATOR):
        raise InputError("with --config, a radar's options come from that file")
    from radar_stream.cli.output import show_facts
    from radar_stream.doctor import examine
    from radar_stream.doctor.survey import patients_of_file, patients_of_options

    patients = patients_of_file(config) if config else patients_of_options(device, board, estimator)
    findings: list[Finding] = []
    for finding in examine(patients):
        if not json:
            _show(finding, findings[-1].subject if findings else None)
        findings.append(finding)
    problems = sum(finding.level == "problem" for finding in findings)
    if json:
        show_facts({"problems": problems, "findings": findings}, as_json=True)
    if problems:
        raise RadarError(f"found {problems} problem{'s' * (problems > 1)}")


def _show(finding: "Finding", last_subject: str | None) -> None:
    from radar_stream.cli.output import say

    if finding.subject != last_subject:
        say(finding.subject)
    for index, line in enumerate(finding.text.split("\n")):
        say(f"  {'' if index else finding.level:8} {line}")

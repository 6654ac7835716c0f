"""The commands that compare results with the truth."""

from pathlib import Path

from radar_stream.cli.commands.common import Positive, command
from radar_stream.settings import Alignment


@command("evaluate results/ my-drive/ --plot error.png")
def evaluate(
    estimate: Path,
    truth: Path,
    /,
    *,
    align: Alignment = "rigid",
    segment_m: Positive = None,
    max_gap_s: Positive = None,
    plot: Path | None = None,
    json: bool = False,
) -> None:
    """Score a trajectory against the truth: its absolute (ATE) and its relative error.

    Parameters
    ----------
    estimate
        A TUM file, or a folder written by replay --out.
    truth
        A TUM file, or a drive folder with a truth.tum.
    align
        Move the estimate to fit best, without scaling; to the truth's first pose; or not at all.
    segment_m
        The stretch for the relative error. By default 10 m, or 1 m on a path under 30 m.
    max_gap_s
        The longest time between two poses that is interpolated. By default 0.25 s.
    plot
        Draw both paths and the error into this .png, .svg or .pdf file.
    json
        Print one JSON object.
    """
    from radar_stream.cli import output
    from radar_stream.evaluation.odometry import evaluate_files
    from radar_stream.evaluation.plot import save_plot
    from radar_stream.trajectory import MAX_GAP_S

    evaluation = evaluate_files(estimate, truth, align, segment_m, max_gap_s or MAX_GAP_S)
    if plot:
        save_plot(evaluation, plot)
    output.show_evaluation(evaluation.report, as_json=json)

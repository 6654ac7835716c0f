"""A picture of an evaluation: both paths from above, with the error and the height over time."""

from pathlib import Path
from typing import TYPE_CHECKING

from radar_drivers.errors import InputError, RadarError
from radar_stream.evaluation.odometry import Evaluation
from radar_stream.trajectory import separation_m

if TYPE_CHECKING:
    from matplotlib.axes import Axes

FORMATS = (".png", ".svg", ".pdf")

_TRUTH, _ESTIMATE = "0.35", "tab:blue"


def save_plot(evaluation: Evaluation, file: Path) -> None:
    if file.suffix.lower() not in FORMATS:
        raise InputError(f"cannot plot to {file}: end its name in {', '.join(FORMATS)}")
    try:
        from matplotlib.figure import Figure
    except ImportError as error:
        raise RadarError("--plot needs matplotlib: pip install '.[plot]'") from error
    figure = Figure(figsize=(11, 5.5), layout="constrained")
    panels = figure.subplot_mosaic("PE;PH")
    _draw_paths(panels["P"], evaluation)
    _draw_error(panels["E"], evaluation)
    _draw_height(panels["H"], evaluation)
    for panel in panels.values():
        panel.grid(alpha=0.3)
    try:
        figure.savefig(file, dpi=130)
    except OSError as error:
        raise InputError(f"cannot write {file}: {error.strerror}") from error


def _draw_paths(panel: "Axes", evaluation: Evaluation) -> None:
    truth_m, report = evaluation.truth.position_m, evaluation.report
    panel.plot(*truth_m.T[:2], "--", color=_TRUTH, label="truth", zorder=3)
    panel.plot(*evaluation.estimate.position_m.T[:2], color=_ESTIMATE, label="estimate")
    panel.plot(*truth_m[0, :2], "o", color=_TRUTH, label="start")
    panel.set_aspect("equal", adjustable="datalim")
    panel.set_title(f"From above: {report.path_length_m:.1f} m, alignment {report.alignment}")
    panel.set(xlabel="x (m)", ylabel="y (m)")
    panel.legend()


def _draw_error(panel: "Axes", evaluation: Evaluation) -> None:
    truth, rmse_m = evaluation.truth, evaluation.report.ate.rmse_m
    error_m = separation_m(evaluation.estimate, truth)
    panel.plot(truth.time_s - truth.time_s[0], error_m, color=_ESTIMATE)
    panel.axhline(rmse_m, color="tab:orange", linestyle=":", label=f"RMSE {rmse_m:.3f} m")
    panel.set_ylim(bottom=0)
    panel.set(title="Absolute trajectory error", ylabel="error (m)")
    panel.legend()


def _draw_height(panel: "Axes", evaluation: Evaluation) -> None:
    time_s = evaluation.truth.time_s - evaluation.truth.time_s[0]
    panel.plot(time_s, evaluation.truth.position_m[:, 2], "--", color=_TRUTH, zorder=3)
    panel.plot(time_s, evaluation.estimate.position_m[:, 2], color=_ESTIMATE)
    panel.set(title="Height", xlabel="time (s)", ylabel="z (m)")

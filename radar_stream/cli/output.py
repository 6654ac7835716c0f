"""What the commands print. All of it is plain text, so nothing in a name is read as markup."""

import shlex
import sys
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import astuple
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

import msgspec

from radar_stream.cli.wording import remarks
from radar_stream.devices import Scorecard
from radar_stream.logs import printable
from radar_stream.results import GestureSummary, PoseSummary, Summary

if TYPE_CHECKING:  # It loads SciPy, which most commands do without.
    from radar_stream.evaluation.odometry import Report


def say(line: str, file: TextIO | None = None) -> None:
    """Print a line with its control characters spelled out, as they may come from outside."""
    print(printable(line), file=file)


def write_json(line: bytes) -> None:
    """JSON is UTF-8, whatever the console's encoding."""
    sys.stdout.buffer.write(line + b"\n")
    sys.stdout.buffer.flush()


def show_emulator(device: str, ports: Mapping[str, str]) -> None:
    options = [word for name, port in ports.items() for word in (f"--{name}", port)]
    say(f"Ready for: {shlex.join(['radar-stream', 'run', '--device', device, *options])}")


def show_scorecards(cards: Iterable[Scorecard]) -> None:
    for card in cards:
        say(f"{card.title}:")
        for name, value, unit in card.rows:
            say(f"  {name:15} {value:>6} {unit}".rstrip())


def show_replay(summary: Summary, out: Path) -> None:
    extent = f"over {summary.duration_s:.1f} s"
    match summary:
        case PoseSummary():
            found = _counted("poses", summary.quality)
            say(f"{found} {extent} and {summary.path_length_m:.2f} m, written to {out}")
        case GestureSummary():
            found = _counted("gestures", summary.gestures)
            say(f"{found} in {summary.frames} frames {extent}, written to {out}")
            for remark in remarks(summary.gestures_off, summary.clipping):
                say(remark, sys.stderr)
    if summary.losses.lost_frames or summary.losses.dropped_points:
        say(
            f"The capture lacks {summary.losses.lost_frames} frames, "
            f"and {summary.losses.dropped_points} of its points were unusable."
        )
    if dropped := summary.losses.dropped_imu_samples:
        say(f"Dropped {dropped} IMU samples that were absurd or out of order.")
    if summary.live and not summary.live.differences:
        say(f"The same as the {summary.live.results} recorded results of the live run.")


def show_evaluation(report: "Report", *, as_json: bool) -> None:
    if as_json:
        write_json(msgspec.json.encode(report))
        return
    say(
        f"{report.poses} poses over {report.duration_s:.1f} s and {report.path_length_m:.2f} m "
        f"({report.coverage:.0%} of the truth), alignment {report.alignment}"
    )
    errors = {"absolute (ATE)": report.ate}
    if relative := report.relative:
        errors[f"over {relative.segment_m:g} m"] = relative.translation
    say(f"{'Error in m':16}" + "".join(f"{n:>9}" for n in ("RMSE", "mean", "median", "std", "max")))
    for name, error in errors.items():
        say(f"  {name:14}" + "".join(f" {value:8.3f}" for value in astuple(error)))
    if relative:
        say(
            f"Relative error (RMS) over {relative.segments} stretches: "
            f"{relative.translation_percent:.2f} % and {relative.rotation_rmse_deg:.2f} degrees"
        )
    else:
        say("No relative error: no two poses lie --segment-m apart along the path.")


def show_facts(facts: Mapping[str, object], *, as_json: bool) -> None:
    if as_json:
        write_json(msgspec.json.encode(facts))
        return
    for line in _outline(facts):
        say(line)


def _counted(things: str, counts: Mapping[str, int]) -> str:
    kinds = ", ".join(f"{count} {kind}" for kind, count in counts.items())
    return f"{sum(counts.values())} {things} ({kinds})" if counts else f"No {things}"


def _outline(facts: Mapping[str, object]) -> Iterator[str]:
    width = max(map(len, facts), default=0)
    for name, value in facts.items():
        items: list[Any] = list(value) if isinstance(value, list | tuple) else [value]
        if items and isinstance(items[0], Mapping):
            for item in items:
                yield name
                yield from (f"  {line}" for line in _outline(item))
        elif items and isinstance(items[0], str):
            yield from (f"{name:{width}}  {item}" for item in items)
        else:
            yield f"{name:{width}}  {', '.join(map(_plain, items)) or 'none'}"


def _plain(value: object) -> str:
    match value:
        case bool():
            return "yes" if value else "no"
        case float():
            return f"{value:.6g}"
        case None:
            return "unknown"
    return str(value)

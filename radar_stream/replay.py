"""Offline replay: a capture through the service's own stage, with no sockets, into files."""

import tempfile
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path

import msgspec

from radar_drivers.errors import InputError
from radar_stream.captures import open_capture, sensor_of
from radar_stream.devices import load_device
from radar_stream.messages import Sequencer
from radar_stream.readings import AnyFrame, Reading, Sensor
from radar_stream.results import FILES, PROGRAM, Results, Summary
from radar_stream.settings import DEFAULT_NAME, EstimatorSettings, applies
from radar_stream.stages import Facts, Models, Stage

SUMMARY = "summary.json"

_MAX_SUMMARY_BYTES = 1 << 20


def replay_to_folder(
    path: Path,
    out: Path,
    settings: EstimatorSettings,
    *,
    name: str = DEFAULT_NAME,
    profile: Path | None = None,
    rig: Path | None = None,
) -> Summary:
    """Write the summary and all of its files, in place of an earlier replay's, or nothing."""
    started_s = time.perf_counter()
    capture = open_capture(path, profile, rig)
    sensor = sensor_of(capture, name, settings, rig)
    device = load_device(sensor.device)
    stage = device.stage(sensor, settings, Models())
    results = device.results(sensor, stage.facts)
    summary = results.summary
    summary.version = version(PROGRAM)
    summary.settings = {"capture": path, "profile": profile}
    summary.settings |= _in_effect(sensor, settings, stage.facts)
    with _staged(out, (*summary.files, SUMMARY)) as folder:
        loaded_s = time.perf_counter()
        _write(capture, stage, results, folder)
        replay_s = time.perf_counter() - loaded_s
        summary.losses = capture.losses
        summary.timing = {
            "setup_s": loaded_s - started_s,
            "replay_s": replay_s,
            "per_frame_s": replay_s / summary.frames,
        }
        encoded = msgspec.json.encode(summary, enc_hook=_path_text)
        (folder / SUMMARY).write_bytes(msgspec.json.format(encoded) + b"\n")
    return summary


def _in_effect(sensor: Sensor, settings: EstimatorSettings, facts: Facts) -> dict[str, object]:
    chosen = {"device": sensor.device, "name": sensor.name, "rig": sensor.rig, **asdict(settings)}
    resolved = msgspec.structs.asdict(facts) | {"rotate": facts.rotate_deg}
    chosen = {name: resolved.get(name, value) for name, value in chosen.items()}
    return {name: value for name, value in chosen.items() if applies(name, sensor.device)}


def _write(readings: Iterable[Reading], stage: Stage, results: Results, folder: Path) -> None:
    sequencer = Sequencer()
    with ExitStack() as stack:
        names = results.summary.files
        files = {name: stack.enter_context((folder / name).open("wb")) for name in names}
        for reading in readings:
            for message in stage.handle(reading, results.wanted_kinds):
                for name, line in results.lines(sequencer.number(message)):
                    files[name].write(line + b"\n")
            if isinstance(reading, AnyFrame):
                results.note(reading)
        for name, content in results.finish().items():
            files[name].write(content)


def _path_text(path: Path) -> str:
    return str(path.absolute()).encode(errors="replace").decode()


@contextmanager
def _staged(out: Path, names: tuple[str, ...]) -> Iterator[Path]:
    """A folder on the same disk, whose files move to `out` once they are whole."""
    try:
        earlier = _earlier_results(out)
        for name in names:
            if name not in earlier and (out / name).exists():
                raise InputError(
                    f"{out / name} is not from an earlier replay: move it, or choose another --out"
                )
        nearest = next(folder for folder in (out, *out.absolute().parents) if folder.exists())
        staging = tempfile.TemporaryDirectory(prefix=".radar-stream-", dir=nearest)
    except OSError as error:
        raise InputError(f"cannot write to {out}: {error.strerror}") from error
    with staging as folder:
        yield Path(folder)
        out.mkdir(parents=True, exist_ok=True)
        for name in earlier.difference(names):
            (out / name).unlink(missing_ok=True)
        for name in names:
            Path(folder, name).replace(out / name)


def _earlier_results(out: Path) -> set[str]:
    class Stamp(msgspec.Struct):
        program: str
        files: set[str]

    with suppress(OSError, msgspec.DecodeError), (out / SUMMARY).open("rb") as file:
        stamp = msgspec.json.decode(file.read(_MAX_SUMMARY_BYTES), type=Stamp)
        if stamp.program == PROGRAM:
            return {SUMMARY, *stamp.files.intersection(FILES)}
    return set()

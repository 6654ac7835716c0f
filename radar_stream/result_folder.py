"""The folder that `replay --out` writes: whole, in place of an earlier replay's, or not at all."""

import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path

import msgspec

from radar_drivers.errors import InputError
from radar_stream.devices import load_device
from radar_stream.messages import plain_name
from radar_stream.readings import AnyFrame
from radar_stream.replay import EmptyPartError, Replay, open_replays
from radar_stream.results import FILES, PROGRAM, Results, Summary
from radar_stream.settings import CaptureSettings, EstimatorSettings, applies

SUMMARY = "summary.json"

Progress = Callable[[float], None]

_MAX_SUMMARY_BYTES = 1 << 20


def replay_to_folder(
    path: Path,
    out: Path,
    part: CaptureSettings,
    settings: EstimatorSettings,
    name: str | None = None,
    progress: Progress = lambda _: None,
) -> dict[Path, Summary]:
    """Each radar's summary, by its folder: `out` itself or, with several, one inside it."""
    replays = open_replays(path, part, settings, name)
    if len(replays) == 1:
        return {out: _replay_one(replays[0], path, out, progress)}
    summaries: dict[Path, Summary] = {}
    with _staged(out, (SUMMARY,)) as staging:
        for index, (replay, folder) in enumerate(zip(replays, _folders(replays), strict=True)):
            with suppress(EmptyPartError):
                share = _share_of(progress, index, len(replays))
                summaries[out / folder] = _replay_one(replay, path, out / folder, share)
        if not summaries:
            raise EmptyPartError(f"{path} has no frame between --start and --end")
        radars = {summary.settings["name"]: folder.name for folder, summary in summaries.items()}
        _write_json(staging / SUMMARY, {"program": PROGRAM, "files": [], "radars": radars})
    return summaries


def _replay_one(replay: Replay, path: Path, out: Path, progress: Progress) -> Summary:
    started_s = time.perf_counter()
    replay.new_stage()  # Loads the model, which is not part of the time for a frame.
    results = load_device(replay.sensor.device).results(replay.sensor)
    summary = results.summary
    with _staged(out, (*summary.files, SUMMARY)) as folder:
        loaded_s = time.perf_counter()
        _write(replay, results, folder, progress)
        replay_s = time.perf_counter() - loaded_s
        summary.version = version(PROGRAM)
        summary.settings = {"capture": path, **_in_effect(replay)}
        summary.losses = replay.capture.losses
        summary.live = replay.fidelity.comparison() if replay.fidelity else None
        summary.timing = {
            "setup_s": loaded_s - started_s,
            "replay_s": replay_s,
            "per_frame_s": replay_s / summary.frames,
        }
        _write_json(folder / SUMMARY, summary)
    return summary


def _folders(replays: Sequence[Replay]) -> list[str]:
    """A name is anyone's text, so only plain and distinct ones become folders as they are."""
    plain = [plain_name(replay.sensor.name) for replay in replays]
    if len({name.lower() for name in plain}) == len(plain):
        return plain
    return [f"{number}-{name}" for number, name in enumerate(plain, start=1)]


def _share_of(progress: Progress, index: int, count: int) -> Progress:
    return lambda done: progress((index + done) / count)


def _in_effect(replay: Replay) -> dict[str, object]:
    sensor, facts = replay.sensor, replay.facts
    chosen = asdict(replay.part) | asdict(replay.settings)
    chosen |= {"device": sensor.device, "name": sensor.name, "rig": sensor.rig}
    resolved = msgspec.structs.asdict(facts) | {"rotate": facts.rotate_deg}
    chosen = {name: resolved.get(name, value) for name, value in chosen.items()}
    chosen["model_sha256"] = facts.model_sha256
    return {name: value for name, value in chosen.items() if applies(name, sensor.device)}


def _write(replay: Replay, results: Results, folder: Path, progress: Progress) -> None:
    with ExitStack() as stack:
        names = results.summary.files
        files = {name: stack.enter_context((folder / name).open("wb")) for name in names}
        for reading, elapsed_s, messages in replay.steps(results.wanted_kinds):
            for message in messages:
                for name, line in results.lines(message):
                    files[name].write(line + b"\n")
            if isinstance(reading, AnyFrame):
                results.note(reading, elapsed_s)
                progress(replay.capture.progress)
        for name, content in results.finish(replay.facts).items():
            files[name].write(content)


def _write_json(file: Path, content: object) -> None:
    file.write_bytes(msgspec.json.format(msgspec.json.encode(content, enc_hook=_path_text)) + b"\n")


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

"""Offline replay: a capture through the service's own stage, with no sockets, into files."""

import math
import tempfile
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path

import msgspec

from radar_drivers.errors import InputError
from radar_stream.captures import choose_rig, open_capture
from radar_stream.messages import Pose, Sequencer, to_json
from radar_stream.readings import Losses, Reading, Sensor
from radar_stream.settings import DEFAULT_NAME, EstimatorSettings
from radar_stream.stage import OdometryStage, load_model

PROGRAM = "radar-stream"
TRAJECTORY, POSES, SUMMARY = RESULTS = ("trajectory.tum", "poses.jsonl", "summary.json")

_MAX_SUMMARY_BYTES = 1 << 20


class Summary(msgspec.Struct, kw_only=True):
    """The content of summary.json."""

    program: str = PROGRAM
    version: str
    settings: dict[str, object]
    poses: int = 0
    quality: dict[str, int] = msgspec.field(default_factory=Counter)
    duration_s: float = 0.0
    path_length_m: float = 0.0
    losses: Losses = msgspec.field(default_factory=Losses)
    timing: dict[str, float] = {}


def estimate_poses(readings: Iterable[Reading], stage: OdometryStage) -> Iterator[Pose]:
    """A pose for every frame, with its times on the capture's clock."""
    sequencer = Sequencer()
    for reading in readings:
        for message in stage.handle(reading):
            if isinstance(message, Pose):
                yield sequencer.number(message)


def replay_to_folder(
    path: Path,
    out: Path,
    settings: EstimatorSettings,
    *,
    name: str = DEFAULT_NAME,
    profile: Path | None = None,
    rig: Path | None = None,
) -> Summary:
    """Write all of `RESULTS`, in place of an earlier replay's, or change nothing."""
    started_s = time.perf_counter()
    capture = open_capture(path, profile)
    sensor = Sensor(name, "replay", choose_rig(rig, capture))
    with _staged(out) as folder:
        model = load_model(settings)
        stage = OdometryStage(sensor, settings.odometry, model)
        effective = {
            "capture": path,
            "profile": profile,
            "name": name,
            "rig": sensor.rig,
            **asdict(settings),
            "provider": model.provider if model else None,
        }
        summary = Summary(version=version(PROGRAM), settings=effective)
        loaded_s = time.perf_counter()
        _write_poses(estimate_poses(capture, stage), folder, summary)
        replay_s = time.perf_counter() - loaded_s
        summary.losses = capture.losses
        summary.timing = {
            "setup_s": loaded_s - started_s,
            "replay_s": replay_s,
            "per_frame_s": replay_s / summary.poses,
        }
        encoded = msgspec.json.encode(summary, enc_hook=_path_text)
        (folder / SUMMARY).write_bytes(msgspec.json.format(encoded) + b"\n")
    return summary


def _write_poses(poses: Iterable[Pose], folder: Path, summary: Summary) -> None:
    with (folder / POSES).open("wb") as jsonl, (folder / TRAJECTORY).open("wb") as tum:
        first: Pose | None = None
        previous = None
        for pose in poses:
            jsonl.write(to_json(pose) + b"\n")
            tum.write(_tum_line(pose))
            summary.poses += 1
            summary.quality[pose.quality] += 1
            first = first or pose
            summary.duration_s = (pose.stamp_ns - first.stamp_ns) / 1e9
            if previous is not None and previous.epoch == pose.epoch:
                summary.path_length_m += math.dist(previous.position_m, pose.position_m)
            previous = pose


def _tum_line(pose: Pose) -> bytes:
    position = " ".join(f"{value:z.6f}" for value in pose.position_m)
    orientation = " ".join(f"{value:z.9f}" for value in pose.orientation_xyzw)
    return f"{pose.stamp_ns / 10**9:.6f} {position} {orientation}\n".encode()


def _path_text(path: Path) -> str:
    return str(path.absolute()).encode(errors="replace").decode()


@contextmanager
def _staged(out: Path) -> Iterator[Path]:
    """A folder on the same disk, whose results move to `out` once they are whole."""
    try:
        _check_replaceable(out)
        nearest = next(folder for folder in (out, *out.absolute().parents) if folder.exists())
        staging = tempfile.TemporaryDirectory(prefix=".radar-stream-", dir=nearest)
    except OSError as error:
        raise InputError(f"cannot write to {out}: {error.strerror}") from error
    with staging as folder:
        yield Path(folder)
        out.mkdir(parents=True, exist_ok=True)
        for name in RESULTS:
            Path(folder, name).replace(out / name)


def _check_replaceable(out: Path) -> None:
    in_the_way = [name for name in RESULTS if (out / name).exists()]
    if in_the_way and not _is_our_summary(out / SUMMARY):
        raise InputError(
            f"{out / in_the_way[0]} is not from an earlier replay: move it, or choose another --out"
        )


def _is_our_summary(file: Path) -> bool:
    class Stamp(msgspec.Struct):
        program: str

    with suppress(OSError, msgspec.DecodeError), file.open("rb") as opened:
        return msgspec.json.decode(opened.read(_MAX_SUMMARY_BYTES), type=Stamp).program == PROGRAM
    return False

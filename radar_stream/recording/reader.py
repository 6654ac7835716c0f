"""A recording as captures: for each radar, what its model worker took in, in that order."""

import logging
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

import msgspec
from mcap.records import Channel, Message

from radar_drivers.errors import InputError
from radar_stream import messages
from radar_stream.captures.capture import Capture
from radar_stream.messages import Gesture, Pose, Status, unpack_array
from radar_stream.readings import AnyFrame, Frame, ImuBatch, Losses, Mounted, Reading, Restart
from radar_stream.recording import schema
from radar_stream.recording.container import McapFile
from radar_stream.recording.files import Part
from radar_stream.recording.schema import AnyInput, Raw, Setup
from radar_stream.rig import Rig
from radar_stream.timing import Elapsed

Entry = AnyInput | Raw | Pose | Gesture | Status

log = logging.getLogger(__name__)

_INPUTS = msgspec.msgpack.Decoder(AnyInput, dec_hook=unpack_array)
_RAW = msgspec.msgpack.Decoder(Raw)
_INPUT_KINDS = frozenset(schema.INPUT_TOPICS.values())
_REPLAYED_KINDS = _INPUT_KINDS | {Pose.kind, Gesture.kind, Status.kind}


class Gaps(msgspec.Struct):
    """Where the latest pass has had less to go by than the live run had."""

    unrecorded_inputs: int = 0
    unfinished_files: int = 0
    bad_chunks: int = 0

    def __str__(self) -> str:
        findings = {
            "frames or IMU batches missing": self.unrecorded_inputs,
            "files that end early": self.unfinished_files,
            "damaged stretches": self.bad_chunks,
        }
        return ", ".join(f"{what}: {count}" for what, count in findings.items() if count)


class RecordedRadar(Capture):
    """One radar's files, from any number of runs with the same setup."""

    def __init__(self, name: str, parts: Sequence[Part]) -> None:
        self.setup = setup = parts[0].setup
        self.name, self.device, self.chirps = name, setup.device, setup.chirps
        self.losses, self.gaps = Losses(), Gaps()
        self.skipped_frames = 0
        """Recorded, but shed by the live worker."""
        self.live_result: Pose | Gesture | None = None
        """What was published for the frame that was yielded last."""
        self.use_skipped_frames = False
        self._parts = parts

    @property
    def rig(self) -> Rig | None:
        return None if self.chirps else self.setup.rig

    def __iter__(self) -> Iterator[Reading]:
        self.losses, self.skipped_frames, has_frames = Losses(), 0, False
        for run in self._runs():
            for reading in self._readings(run):
                has_frames = has_frames or isinstance(reading, AnyFrame)
                yield reading
        if not has_frames:
            raise InputError(f"{self._parts[0].path} holds no frames: it is cut short, or damaged")
        if self.gaps != Gaps():
            log.warning("The recording of %s is not whole: %s.", self.name, self.gaps)

    def raw(self) -> Iterator[Raw]:
        """Each read of the board's data port."""
        for run in self._runs():
            entries = self._entries(run, frozenset({schema.RAW_TOPIC}))
            yield from (entry for _, entry in entries if isinstance(entry, Raw))

    def first_frame_ns(self) -> int | None:
        """On its run's monotonic clock. None if there is none."""
        for run in self._runs():
            for _, entry in self._entries(run, _INPUT_KINDS):
                if isinstance(entry, schema.Cloud | schema.Adc):
                    return entry.time_ns
        return None

    def describe(self) -> dict[str, object]:
        counts, elapsed = Counter[str](), Elapsed()
        for reading in self:
            elapsed.advance(reading)
            if isinstance(reading, AnyFrame):
                points = len(reading.cloud.points) if isinstance(reading, Frame) else 0
                counts.update(frames=1, points=points, results=int(self.live_result is not None))
            elif isinstance(reading, ImuBatch):
                counts.update(imu_samples=len(reading.samples))
        sizes = ("frames",) if self.chirps else ("frames", "points", "imu_samples")
        return {
            "format": "recording",
            "name": self.name,
            "device": self.device,
            "files": len(self._parts),
            "runs": len({part.setup.run for part in self._parts}),
            **{name: counts[name] for name in sizes},
            "gestures" if self.chirps else "poses": counts["results"],
            "duration_s": elapsed.seconds,
            "skipped_frames": self.skipped_frames,
            "lost_frames": self.losses.lost_frames,
            "estimator": msgspec.to_builtins(self.setup.estimator),
            "damage": msgspec.structs.asdict(self.gaps),
        }

    def _runs(self) -> Iterator[list[Part]]:
        """Begins a pass."""
        self.gaps, self.progress = Gaps(), 0.0
        self._total_bytes, self._done_bytes = sum(part.size_bytes for part in self._parts), 0
        runs = defaultdict[str, list[Part]](list)
        for part in self._parts:
            runs[part.setup.run].append(part)
        return iter(runs.values())

    def _readings(self, run: list[Part]) -> Iterator[Reading]:
        first = run[0].setup
        yield Restart(first.epoch if run[0] is self._parts[0] else None, has_new_clock=True)
        if first.rotate_deg is not None:
            yield Mounted(first.rotate_deg)
        earlier_runs, next_step, result = self.losses, 0, None
        for part, entry in self._entries(run, _REPLAYED_KINDS):
            match entry:
                case Status():
                    self.losses = earlier_runs + Losses(
                        entry.lost_frames, entry.dropped_points, entry.restarts
                    )
                case Pose() | Gesture():
                    result = entry
                case schema.Input():
                    self.gaps.unrecorded_inputs += max(entry.step - next_step, 0)
                    next_step, self.live_result, result = entry.step + 1, result, None
                    reading = self._restored(part, entry)
                    if entry.used or self.use_skipped_frames:
                        yield reading
                    else:
                        self.skipped_frames += isinstance(reading, AnyFrame)

    def _restored(self, part: Part, entry: AnyInput) -> Reading:
        try:
            return schema.restored(entry, self.chirps)
        except ValueError as error:
            raise InputError(f"{part.path} is damaged: {error}") from error

    def _entries(self, run: list[Part], kinds: frozenset[str]) -> Iterator[tuple[Part, Entry]]:
        for part in run:
            file = McapFile(part.path)
            for entry in _read(file, part.setup.sensor, kinds):
                self.progress = min((self._done_bytes + file.read_bytes) / self._total_bytes, 1)
                yield part, entry
            self._done_bytes += part.size_bytes
            self.gaps.unfinished_files += not file.finished
            self.gaps.bad_chunks += file.bad_chunks


def open_recording(path: Path, parts: Sequence[Part]) -> list[RecordedRadar]:
    """The radars that gave a frame. One whose setup changed comes again, as NAME-2 and so on."""
    groups = defaultdict[bytes, list[Part]](list)
    for part in parts:
        groups[_lasting(part.setup)].append(part)
    taken = {part.setup.sensor for part in parts}
    radars: dict[str, tuple[RecordedRadar, int]] = {}
    for group in groups.values():
        name = sensor = group[0].setup.sensor
        number = 1
        while name in radars or (number > 1 and name in taken):
            name = f"{sensor[: messages.MAX_NAME_LENGTH - 8]}-{(number := number + 1)}"
        radar = RecordedRadar(name, group)
        if (first_ns := radar.first_frame_ns()) is not None:
            radars[name] = radar, first_ns
            if name != sensor:
                log.warning("The setup of %s changed, and it comes again as %s.", sensor, name)
    if not radars:
        raise InputError(f"{path} holds no frames: it is cut short, or no radar was streaming")
    for radar, first_ns in radars.values():
        together_ns = (ns for other, ns in radars.values() if other.setup.run == radar.setup.run)
        radar.lead_s = (first_ns - min(together_ns)) / 1e9
    return [radar for radar, _ in radars.values()]


def _lasting(setup: Setup) -> bytes:
    """What two files must share for one estimator to serve both."""
    return msgspec.json.encode(
        (setup.sensor, setup.device, setup.rig, setup.chirps, setup.estimator)
    )


def _read(file: McapFile, sensor: str, kinds: frozenset[str]) -> Iterator[Entry]:
    topics = {id_: messages.topic(kind, sensor).decode() for id_, kind in schema.CHANNELS.items()}
    try:
        for record in file:
            if isinstance(record, Channel):
                topics[record.id] = record.topic
            elif isinstance(record, Message):
                topic = topics.get(record.channel_id, "")
                if (kind := topic.partition("/")[0]) in kinds:
                    yield _decode(kind, topic, record.data)
    except OSError as error:
        raise InputError(f"cannot read {file.path}: {error.strerror}") from error
    except (ValueError, msgspec.DecodeError, RecursionError) as error:
        raise InputError(f"{file.path} is damaged: {error}") from error


def _decode(kind: str, topic: str, data: bytes) -> Entry:
    entry: Entry
    if kind in _INPUT_KINDS:
        entry = _INPUTS.decode(data)
    elif kind == schema.RAW_TOPIC:
        entry = _RAW.decode(data)
    else:
        message = messages.decode((topic.encode(), data))
        assert isinstance(message, Pose | Gesture | Status)
        entry = message
    return entry

"""The wire, as `listen` reads and prints it. An input is the topic, a newline and the payload."""

import io
from collections.abc import Iterator
from contextlib import suppress
from random import Random

import msgpack
import numpy as np
from msgspec import structs

from fuzzing import bgt60_wire, ti_wire
from fuzzing.values import VALUES, planted
from radar_drivers.awr1843 import FrameDecoder
from radar_drivers.frames import ImuSamples, RawFrame
from radar_drivers.imu import ImuHealth
from radar_stream import messages
from radar_stream.cli.output import say
from radar_stream.cli.wording import message_text
from radar_stream.devices import load_device
from radar_stream.messages import KINDS, Message, WireError
from radar_stream.readings import AdcFrame, Frame, ImuBatch, Reading, Sensor
from radar_stream.settings import EstimatorSettings
from radar_stream.stages import Models

_SEED_AXIS_LENGTH = 5
_MAX_JSON_GROWTH = 32
_STATUS = {
    **dict.fromkeys(("frames", "poses", "gestures", "dropped_frames", "lost_frames"), 1),
    **dict.fromkeys(("dropped_points", "restarts", "stamp_ns"), 1),
    **dict.fromkeys(("frame_rate_hz", "pose_rate_hz", "latency_median_s", "latency_max_s"), 0.5),
    "sensor": "radar",
    "source": "live",
    "device": "awr1843",
    "state": "streaming",
    "provider": "cpu",
    "odometry": "fused",
    "rotate_deg": 0,
    "range_m": (0.1, 0.6),
    "threshold": 0.5,
    "gestures_off": None,
    "clipping": {"RX1": 0.2},
    "imu": ImuHealth(),
}


def seeds() -> Iterator[bytes]:
    header = {"sensor": "radar", "source": "live", "stamp_ns": 1, "frame": 9, "received_ns": 2}
    gesture = messages.Gesture(**header, gesture="left", confidence=0.9, start_frame=1)  # type: ignore[arg-type]
    status = messages.Status(**_STATUS)  # type: ignore[arg-type]
    for message in (*_stage_messages(), gesture, status):
        yield b"\n".join(messages.encode(_cropped(message)))


def _stage_messages() -> Iterator[Message]:
    cloud = (
        FrameDecoder(ti_wire.PROFILE).feed(ti_wire.emulated_packets(ti_wire.PROFILE), 0)[0].cloud
    )
    imu = ImuSamples(np.arange(2), np.ones((2, 3)), np.ones((2, 3)))
    chirps = bgt60_wire.PROFILES[1].chirps
    raw = RawFrame(0, np.ones(chirps.shape, np.uint16), chirps)
    runs: list[tuple[Sensor, list[Reading]]] = [
        (Sensor("radar", "awr1843", "live"), [Frame.recorded(0, cloud), ImuBatch(imu, 1)]),
        (Sensor("radar", "bgt60tr13c", "live", chirps=chirps), [AdcFrame(0, raw, 0, 0)]),
    ]
    for sensor, readings in runs:
        settings = EstimatorSettings(provider="cpu")
        stage = load_device(sensor.device).stage(sensor, settings, Models())
        for reading in readings:
            yield from stage.handle(reading, KINDS)


def _cropped(message: Message) -> Message:
    """The values of a large array would soak up nearly all changes."""
    arrays = {
        name: value[(slice(_SEED_AXIS_LENGTH),) * value.ndim]
        for name, value in structs.asdict(message).items()
        if isinstance(value, np.ndarray)
    }
    return structs.replace(message, **arrays)


def mutated(data: bytes, chance: Random) -> bytes | None:
    topic, _, payload = data.partition(b"\n")
    values = [*VALUES, b"", b"", "<f4", "<f8", "<i8", "<u2", "<c8", msgpack.Timestamp(1 << 62)]
    with suppress(ValueError, TypeError, RecursionError, OverflowError):
        fields = planted(msgpack.unpackb(payload), values, chance)
        _fit_data_to_shapes(fields)
        return topic + b"\n" + bytes(msgpack.packb(fields))
    return None


def _fit_data_to_shapes(fields: object) -> None:
    for array in fields.values() if isinstance(fields, dict) else ():
        if isinstance(array, dict) and isinstance(shape := array.get("shape"), list) and 0 in shape:
            array["data"] = b""


def check(data: bytes) -> None:
    try:
        message = messages.decode(data.split(b"\n", maxsplit=1))
    except WireError:
        return
    line = io.StringIO()
    say(f"{message.kind}/{message.sensor}/ {message_text(message)}", line)
    assert line.getvalue()[:-1].isprintable()
    assert len(messages.to_json(message)) <= _MAX_JSON_GROWTH * len(data)
    assert type(messages.decode(messages.encode(message))) is type(message)

"""The BGT60TR13C's port.

No search would get past the CRC, so an input is a script. Its first byte picks the profile, and
the first byte of each step says whether the rest is sent as it is, or filled up and sealed.
"""

from collections.abc import Iterator
from enum import IntEnum
from itertools import islice, pairwise
from random import Random

from msgspec.structs import replace

from radar_drivers.bgt60tr13c import Frame, FrameDecoder, Hardware, Profile, wire
from radar_drivers.bgt60tr13c.emulator.firmware import Firmware
from radar_drivers.bgt60tr13c.emulator.sources import empty_scene
from radar_drivers.bgt60tr13c.requests import DIALECTS
from radar_drivers.bgt60tr13c.settings import GESTURE_SETTINGS
from radar_drivers.frames import MAX_CODE

PROFILES = [  # A frame of one packet, of one slice of two packets, and of three slices.
    Profile(replace(GESTURE_SETTINGS, num_chirps_per_frame=chirps)) for chirps in (1, 32, 96)
]
_SEPARATOR = b"|;"
_MAX_STEPS = 100
_STEP_NS = 5_000_000


class Step(IntEnum):
    RAW = 0
    SEALED = 1
    BEGIN = 2
    END = 3


def emulated_packets(profile: Profile, count: int) -> Iterator[bytes]:
    firmware, dialect = Firmware(empty_scene, Hardware(), 0), DIALECTS[4]
    for request in (
        dialect.board_info(),
        dialect.configure_data(profile.slice_samples),
        dialect.start_data(),
        dialect.run_spi(profile.start_words(profile.slice_samples)),
    ):
        firmware.receive(request.encode(), 0)
    for _ in range(count):
        yield firmware.output(firmware.next_event_ns or 0)
    yield from firmware.sender.overflow(0)


def seeds() -> Iterator[bytes]:
    yield _script(0, [bytes([Step.RAW]) + each for each in emulated_packets(PROFILES[0], 7)])
    for index, count in enumerate((8, 10, 22)):
        yield _script(index, list(map(_shortened, emulated_packets(PROFILES[index], count))))


def _script(profile: int, steps: list[bytes]) -> bytes:
    return bytes([profile]) + _SEPARATOR.join([bytes([Step.BEGIN]), *steps])


def _shortened(packet: bytes) -> bytes:
    if packet[0] & 0xF0 != wire.DATA:
        return bytes([Step.RAW]) + packet
    header, body = packet[: wire.DATA_HEADER.size], packet[wire.DATA_HEADER.size : -wire.CRC_BYTES]
    return bytes([Step.SEALED]) + header + body[-wire.TIMESTAMP_BYTES :]


def _sealed(short: bytes) -> bytes:
    header, tail = short[: wire.DATA_HEADER.size], short[wire.DATA_HEADER.size :]
    length = int.from_bytes(header[-2:], "little") % (wire.MAX_PACKET_BYTES + 1)
    return wire.sealed(header + tail.rjust(length, b"\x7f"))


def mutated(data: bytes, chance: Random) -> bytes | None:
    """Steps are lost, repeated or moved."""
    steps = data[1:].split(_SEPARATOR)
    at, start = chance.randrange(len(steps)), chance.randrange(len(steps))
    steps[at : at + chance.randrange(4)] = steps[start : start + chance.randrange(7)]
    return data[:1] + _SEPARATOR.join(steps)


def played(data: bytes, decoder: FrameDecoder) -> Iterator[Frame]:
    for index, step in enumerate(islice(data[1:].split(_SEPARATOR), _MAX_STEPS)):
        match int.from_bytes(step[:1]) % len(Step):
            case Step.RAW:
                yield from decoder.feed(step[1:], index * _STEP_NS)
            case Step.SEALED:
                yield from decoder.feed(_sealed(step[1:]), index * _STEP_NS)
            case Step.BEGIN:
                decoder.begin()
            case Step.END:
                decoder.end()


def check(data: bytes) -> None:
    profile = PROFILES[int.from_bytes(data[:1]) % len(PROFILES)]
    decoder = FrameDecoder(profile)
    frames = list(played(data, decoder))
    counters = decoder.counters
    assert counters.frames == len(frames)
    held_bytes = counters.received_bytes - counters.discarded_bytes
    assert held_bytes >= len(frames) * profile.frame_samples * 3 // 2
    assert all(a.number < b.number and a.raw.time_ns < b.raw.time_ns for a, b in pairwise(frames))
    assert all(frame.raw.samples.shape == profile.chirps.shape for frame in frames)
    assert all(frame.raw.samples.max() <= MAX_CODE for frame in frames)

import struct
from itertools import count

import numpy as np
import pytest

from radar_drivers.awr1843 import default_profile, parse_profile

MAGIC = bytes.fromhex("0201040306050807")


@pytest.fixture(scope="session")
def packet():
    """Builds packets byte by byte, sharing no code with the driver."""

    def build(
        frame=1,
        points=((0.5, 2.0, 0.25, -1.0),),
        *,
        tlvs=None,
        stats=True,
        cycles=None,
        version=0x03060000,
        platform=0xA1843,
        header_tail=(0,),
        padding=b"\xaa",
    ):
        if tlvs is None:
            tlvs = [(1, b"".join(struct.pack("<4f", *point) for point in points))]
            tlvs += [(7, struct.pack("<2h", 153, 600) * len(points))] if points else []
            tlvs += [(6, bytes(24))] if stats else []
        body = struct.pack(f"<{len(header_tail)}I", *header_tail)
        body += b"".join(struct.pack("<II", kind, len(data)) + data for kind, data in tlvs)
        size = -(-(36 + len(body)) // 32) * 32
        cycles = (frame * 20_000_000 if cycles is None else cycles) % 2**32
        header = struct.pack("<7I", version, size, platform, frame, cycles, len(points), len(tlvs))
        return (MAGIC + header + body + padding * 32)[:size]

    return build


@pytest.fixture(scope="session")
def edited():
    """The default profile with the arguments of some commands replaced, or None to drop them."""

    def edit(extra="", **changes):
        lines = []
        for command in default_profile().commands:
            arguments = changes.get(command.name, " ".join(command.arguments))
            lines += [] if arguments is None else [f"{command.name} {arguments}"]
        lines.insert(-1, extra)
        return parse_profile("\n".join(lines), "edited.cfg")

    return edit


@pytest.fixture(scope="session")
def quick(edited):
    """As `edited`, at 50 Hz so that tests are soon over."""
    return lambda extra="", **changes: edited(extra, **{"frameCfg": "0 2 16 0 20 1 0"} | changes)


@pytest.fixture(scope="session")
def counting_scene():
    """Frame n has one point, n metres ahead."""
    return lambda profile: (np.array([[n, 1, 0.5, -0.25, 20]], np.float32) for n in count(1))


@pytest.fixture(scope="session")
def take():
    def frames_from(radar, wanted):
        frames = []
        while len(frames) < wanted:
            frames += radar.read()
        return frames[:wanted]

    return frames_from

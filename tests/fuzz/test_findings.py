"""What tools/fuzz.py found, each as the kind of input that it stands for."""

import importlib
import json
import sys
from pathlib import Path
from random import Random

import msgpack
import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from radar_drivers import awr1843, bgt60tr13c
from radar_drivers.awr1843.commands import Command
from radar_drivers.awr1843.emulator.encoding import encode_packet
from radar_drivers.errors import InputError
from radar_stream.messages import WireError, decode

PROFILE = awr1843.default_profile().text
SPECK = "0." + "0" * 315 + "1"


@pytest.fixture(scope="module")
def targets():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sys, "path", [*sys.path, str(Path(__file__).parents[2] / "tools")])
        return importlib.import_module("fuzzing").TARGETS


@pytest.mark.parametrize("name", ["ti-wire", "bgt60-wire", "profiles", "messages"])
@pytest.mark.filterwarnings("error")
def test_seeds_and_their_near_relations_keep_the_invariants(targets, name):
    target, chance = targets[name], Random(0)
    for seed in target.seeds():
        target.check(seed)
        for _ in range(25):
            target.check(target.mutated(seed, chance) or seed)


def test_the_seeds_are_valid_input(targets):
    for seed in targets["ti-wire"].seeds():
        assert len(awr1843.PacketParser().feed(seed[1:])) >= 3
    script = targets["bgt60-wire"]
    for seed in script.seeds():
        assert len(list(script.played(seed, bgt60tr13c.FrameDecoder(script.PROFILES[seed[0]])))) > 1
    for seed in targets["profiles"].seeds():
        is_ti = seed.startswith(b"T")
        parse = awr1843.parse_profile if is_ti else bgt60tr13c.parse_profile
        assert parse(seed[1:].decode() if is_ti else seed[1:]).faults == []
    kinds = {decode(seed.split(b"\n", 1)).kind for seed in targets["messages"].seeds()}
    assert kinds == set(targets["messages"].KINDS)


def missed_frames(numbers):
    parser, subframe = awr1843.PacketParser(), awr1843.default_profile().subframes[0]
    for number in numbers:
        header = {"version": 0x03060000, "frame_number": number, "cycles": 0}
        parser.feed(encode_packet(np.empty((0, 5), np.float32), subframe, **header))
    parser.flush()
    return parser.counters.missed_frames


@given(st.lists(st.integers(0, 6), max_size=12))
@example([2, 0, 3, 2])
def test_no_frame_numbers_make_a_negative_loss(numbers):
    assert missed_frames(numbers) >= 0


def test_two_damaged_frame_numbers_close_together_are_no_gap():
    assert missed_frames([1, 2, 70_003, 4, 70_005, 6, 7, 9]) == 1


@pytest.mark.parametrize(
    "line",
    [
        f"frameCfg 0 2 16 0 {SPECK} 1 0",
        f"profileCfg 0 77 0 0 {SPECK} 0 0 70 1 256 5209 0 0 30",
        f"profileCfg 0 {SPECK} 7 7 50 0 0 70 1 256 5209 0 0 30",
    ],
    ids=["frame-period", "chirp-time", "frequency"],
)
def test_a_speck_above_zero_is_refused_like_zero(line):
    with pytest.raises(InputError, match=f"line 31: {line.split()[0]} needs"):
        awr1843.parse_profile(PROFILE + line)


@pytest.mark.parametrize("name", ["\x1b[2J", "x" * 5000], ids=["escape", "long"])
def test_a_strange_command_is_quoted_short_and_harmless(name):
    warning = awr1843.parse_profile(PROFILE + name).warnings[0]
    assert name[1:20] in warning
    assert warning.isprintable()
    assert len(warning) < 200


@pytest.mark.parametrize(
    "change",
    [{"rx_antennas": [9] * 3000}, {"tx_antennas": [9] * 3000}, {"tx_power_level": 10**4000}],
    ids=lambda change: next(iter(change)),
)
def test_a_long_value_is_quoted_short(change):
    shape = bgt60tr13c.default_profile().settings.as_dict() | change
    with pytest.raises(InputError, match=rf"{next(iter(change))} is .{{40}}\.\.\., but must be"):
        bgt60tr13c.parse_profile(
            json.dumps({"device_config": {"fmcw_single_shape": shape}}).encode()
        )


def test_the_work_is_not_chirps_times_lines(monkeypatch):
    reads, numbers = [], Command.numbers.fget
    monkeypatch.setattr(Command, "numbers", property(lambda c: reads.append(c) or numbers(c)))
    text = "frameCfg 0 511 1 0 100 1 0\nchirpCfg 0 511 0 0 0 0 0 1\n"
    profile = awr1843.parse_profile(PROFILE + text + "chirpCfg 7 7 0 0 0 0 0 2\n" * 500)
    assert profile.has_elevation  # The later lines count.
    assert len(reads) < 5 * (512 + 500)


def array(dtype, *shape):
    return {"dtype": dtype, "shape": shape, "data": b"" if 0 in shape else bytes(4 * shape[0])}


@pytest.mark.parametrize(
    ("kind", "fields"),
    [
        ("projection", {"image": array("<f4", 3, 1 << 30, 0)}),
        ("adc", {"antennas": [1], "samples": array("<u2", 1, 1 << 30, 0)}),
        (
            "range_doppler",
            {
                "antennas": [1] * 100_000,
                "range_m": array("<f4", 100_000),
                "doppler_mps": array("<f4", 0),
                "maps": array("<c8", 100_000, 100_000, 0),
            },
        ),
    ],
    ids=["projection", "adc", "range_doppler"],
)
def test_an_array_of_countless_empty_rows_is_refused(kind, fields):
    """It has no bytes on the wire, and takes gigabytes as the lists of `listen --json`."""
    header = {"sensor": "a", "source": "live", "stamp_ns": 1, "frame": 0, "received_ns": 2}
    with pytest.raises(WireError):
        decode([f"{kind}/a/".encode(), msgpack.packb(header | fields)])

"""Both boards' profiles. The first byte of an input says whose it is."""

import json
import math
import re
from collections.abc import Iterator
from contextlib import suppress
from random import Random
from typing import Any

import msgspec

from fuzzing.values import EDGES, VALUES, planted
from radar_drivers import awr1843, bgt60tr13c
from radar_drivers.awr1843.script import settings_for
from radar_drivers.errors import InputError

TI, INFINEON = b"T", b"I"
MAX_SENTENCE_CHARACTERS = 600
_FIRMWARE = awr1843.FirmwareInfo("xWR18xx", "03.06.02.00", "AWR18xx")
_NUMBER = re.compile(rb"(?<= )[-+.\dxa-f]+(?=\s)")
_TINY = ("1e-99", "0." + "0" * 200 + "1", "0." + "0" * 318 + "1")
_WORDS = [*map(str, EDGES), *map(hex, EDGES), *_TINY, "-1", "0.5", "999999999", "-999999999", ""]
_SCALES = ("frame_period_s", "range_step_m", "max_range_m", "doppler_step_mps", "max_doppler_mps")


def seeds() -> Iterator[bytes]:
    text = awr1843.default_profile().text
    advanced = "dfeDataOutputMode 3\nadvFrameCfg 2 0 0 1 0\nconfigDataPort 921600 0\n"
    advanced += "".join(f"subFrameCfg {index} 0 0 3 16 50 0 1 1 50\n" for index in (0, 1))
    yield from (TI + each.encode() for each in (text, text + advanced))
    profile = bgt60tr13c.default_profile()
    lines = (f"REG {address:#06x} {value:#010x}\n" for address, value in profile.registers.items())
    yield INFINEON + "".join(lines).encode()
    yield from (INFINEON + json.dumps(form).encode() for form in _forms(profile.settings.as_dict()))


def _forms(shape: dict[str, Any]) -> Iterator[object]:
    yield {"device_config": {"fmcw_single_shape": shape}}
    scene = {"range_resolution_m": 0.15, "max_range_m": 4.8, "center_frequency_Hz": 60.5e9}
    scene |= {"max_speed_m_s": 2.45, "speed_resolution_m_s": 0.2}
    yield {"device_config": {"fmcw_scene": shape | scene}}
    chirp = shape | {"num_samples": 64, "rx_mask": 7, "tx_mask": 1}
    chirps = {"repetition_time_s": 3e-4, "num_repetitions": 32, "sequence": [chirp]}
    yield {"sequence": [{"repetition_time_s": 0.03, "sequence": [chirps]}]}


def mutated(data: bytes, chance: Random) -> bytes | None:
    with suppress(ValueError, RecursionError, OverflowError):
        values = [*VALUES, 10**400, "\ud800"]
        return data[:1] + json.dumps(planted(json.loads(data[1:]), values, chance)).encode()

    def word(old: re.Match[bytes]) -> bytes:
        return chance.choice(_WORDS).encode() if chance.random() < 0.015 else old[0]

    return _NUMBER.sub(word, data)


def check(data: bytes) -> None:
    try:
        (_check_ti if data[:1] == TI else _check_infineon)(data[1:])
    except InputError as error:
        _check_sentence(str(error))


def _check_ti(data: bytes) -> None:
    profile = awr1843.parse_profile(data.decode("utf-8-sig", errors="replace"))
    _check_description(profile.describe())
    assert awr1843.parse_profile(profile.text).subframes == profile.subframes
    if not profile.faults:
        awr1843.FrameDecoder(profile)
        commands, _ = settings_for(profile, _FIRMWARE)
        assert all(str(command).isascii() for command in commands)


def _check_infineon(data: bytes) -> None:
    profile = bgt60tr13c.parse_profile(data)
    _check_description(profile.describe())
    if not profile.faults:
        words = profile.start_words(profile.slice_samples)
        assert sorted(word >> 25 for word in words) == sorted([*profile.registers, 6])
        bgt60tr13c.FrameDecoder(profile).begin()


def _check_description(description: dict[str, Any]) -> None:
    msgspec.json.encode(description)
    assert all(0 < description[name] < math.inf for name in _SCALES)
    for sentence in description["faults"] + description["warnings"]:
        _check_sentence(sentence)


def _check_sentence(sentence: str) -> None:
    assert len(sentence) <= MAX_SENTENCE_CHARACTERS, "too long to read"
    assert sentence.isprintable(), "it would steer a terminal"

"""The forms in which Infineon's tools save settings: four of JSON, and a list of registers."""

import json
import math
import re
from typing import Annotated, Any

import msgspec

from radar_drivers.bgt60tr13c import registers
from radar_drivers.bgt60tr13c.chip import VALUE_MASK, Register
from radar_drivers.bgt60tr13c.registers import Registers
from radar_drivers.bgt60tr13c.settings import (
    BAND_HZ,
    GESTURE_SETTINGS,
    Settings,
    antennas_of,
    spelled,
)
from radar_drivers.errors import InputError

LIGHT_SPEED_MPS = 299_792_458
_REGISTER_LINE = re.compile(
    rb"(?:^|\r)(?:\xef\xbb\xbf)?[ \t]*\w+[ \t]+0x([0-9a-f]+)[ \t]+0x([0-9a-f]+)",
    re.IGNORECASE | re.MULTILINE,
)
_OLDER_NAMES = {
    "lower_frequency_Hz": "start_frequency_Hz",
    "upper_frequency_Hz": "end_frequency_Hz",
}
_Fields = dict[str, Any]
_Positive = Annotated[float, msgspec.Meta(ge=1e-6, le=1e12)]


class _Scene(msgspec.Struct, rename=spelled):
    range_resolution_m: _Positive
    max_range_m: _Positive
    max_speed_m_s: _Positive
    speed_resolution_m_s: _Positive
    center_frequency_hz: Annotated[float, msgspec.Meta(ge=0)] = 0


class _Chirp(msgspec.Struct):
    num_samples: int
    rx_mask: Annotated[int, msgspec.Meta(ge=1, le=7)]
    tx_mask: Annotated[int, msgspec.Meta(ge=1, le=1)] = 1


class _Loop(msgspec.Struct):
    repetition_time_s: float
    sequence: list[_Fields]
    num_repetitions: int = 0


class _DeviceConfig(msgspec.Struct):
    fmcw_single_shape: _Fields | None = None
    fmcw_scene: _Fields | None = None


class _Document(msgspec.Struct):
    device_config: _DeviceConfig = msgspec.field(default_factory=_DeviceConfig)
    sequence: list[_Fields] | None = None


def looks_like_profile(head: bytes) -> bool:
    """By the first bytes of a file that may be anything."""
    return head.lstrip(b" \t\r\n\0\xef\xbb\xbf\xfe\xff")[:1] == b"{" or bool(
        _REGISTER_LINE.search(head)
    )


def read_form(data: bytes) -> Settings | Registers:
    if lines := _REGISTER_LINE.findall(data):
        return _exported({int(address, 16): int(value, 16) for address, value in lines})
    try:
        document = msgspec.convert(json.loads(data), _Document)
        return msgspec.convert(_single_shape(document), Settings, strict=False)
    except msgspec.ValidationError as error:
        raise InputError(f"{error}.") from error
    except (ValueError, RecursionError) as error:
        raise InputError(f"it is neither JSON nor a register export: {error}.") from error


def _single_shape(document: _Document) -> _Fields:
    if (shape := document.device_config.fmcw_single_shape) is not None:
        return {_OLDER_NAMES.get(name, name): value for name, value in shape.items()}
    if (scene := document.device_config.fmcw_scene) is not None:
        return scene | _shape_for(msgspec.convert(scene, _Scene, strict=False))
    if document.sequence is not None:
        return _flattened(document.sequence)
    raise InputError(
        "it has no `fmcw_single_shape`, `fmcw_scene` or `sequence`. "
        "Give settings saved by Radar Fusion GUI, or a recording's config.json."
    )


def _shape_for(scene: _Scene) -> _Fields:
    centre_hz = max(scene.center_frequency_hz or sum(BAND_HZ) / 2, 1)
    bandwidth_hz = LIGHT_SPEED_MPS / (2 * scene.range_resolution_m)
    return {
        "start_frequency_Hz": centre_hz - bandwidth_hz / 2,
        "end_frequency_Hz": centre_hz + bandwidth_hz / 2,
        "num_samples_per_chirp": _fft_length(scene.max_range_m / scene.range_resolution_m),
        "num_chirps_per_frame": _fft_length(scene.max_speed_m_s / scene.speed_resolution_m_s),
        "chirp_repetition_time_s": LIGHT_SPEED_MPS / centre_hz / (4 * scene.max_speed_m_s),
    }


def _fft_length(bins_a_side: float) -> int:
    return 2 << (math.ceil(round(bins_a_side, 3)) - 1).bit_length()


def _flattened(sequence: list[_Fields]) -> _Fields:
    frames = msgspec.convert(_only(sequence), _Loop, strict=False)
    chirps = msgspec.convert(_only(frames.sequence), _Loop, strict=False)
    fields = _only(chirps.sequence)
    chirp = msgspec.convert(fields, _Chirp, strict=False)
    return fields | {
        "num_samples_per_chirp": chirp.num_samples,
        "num_chirps_per_frame": chirps.num_repetitions,
        "chirp_repetition_time_s": chirps.repetition_time_s,
        "frame_repetition_time_s": frames.repetition_time_s,
        "rx_antennas": antennas_of(chirp.rx_mask),
    }


def _only(sequence: list[_Fields]) -> _Fields:
    if len(sequence) != 1:
        raise InputError("`sequence` must be one loop of frames, of one loop, of one chirp.")
    return sequence[0]


def _exported(values: Registers) -> Registers:
    """Exports are sent as they are, except that the stream is made endless."""
    needed = registers.encode(GESTURE_SETTINGS)
    if wrong := [address for address in needed if not 0 <= values.get(address, -1) <= VALUE_MASK]:
        raise InputError(f"it lacks a 24-bit value for register {min(wrong):#06x}. Export again.")
    if any(values[address] != off for address, off in registers.OTHER_SHAPES.items()):
        raise InputError("it has several shapes of chirp. Export settings with one.")
    endless = values[Register.CCR2] & ~0xFFF
    return {address: values[address] for address in needed} | {Register.CCR2: endless}

"""Raw frames as Infineon's Radar Fusion GUI saves them."""

import json
from importlib.metadata import version
from pathlib import Path
from typing import IO, Any

import numpy as np

from radar_drivers.bgt60tr13c.forms import read_form
from radar_drivers.bgt60tr13c.profile import Profile
from radar_drivers.bgt60tr13c.settings import BAND_HZ, Settings
from radar_stream.captures import Capture, FusionFrames
from radar_stream.captures.fusion import CONFIG_FILE, SAMPLES_FILE, TIMES_FILE
from radar_stream.conversion.job import Job, seconds_text
from radar_stream.readings import AdcFrame
from radar_stream.recording.reader import RecordedRadar
from radar_stream.results import PROGRAM

_SENSOR_FOLDER = "RadarIfxAvian_00"
_SENSOR_FACTS = {"adc_resolution": 12, "description": "BGT60TR13C FMCW Radar Sensor", "uuid": "0"}
_FIXED_SETTINGS: dict[str, Any] = {"aaf_cutoff_Hz": 500_000, "mimo_mode": "off"}
_DTYPE = "<u2"


def write_fusion(job: Job, folder: Path) -> int:
    job.require("bgt60tr13c", "a Fusion GUI folder")
    (sensor := folder / _SENSOR_FOLDER).mkdir(parents=True)
    shape = _single_shape(_profile_bytes(job.replay.capture))
    _write_json(sensor / CONFIG_FILE, {"device_config": {"fmcw_single_shape": shape}})
    _write_json(sensor / "meta.json", _SENSOR_FACTS)
    _write_json(folder / "meta.json", {"converted_by": f"{PROGRAM} {version(PROGRAM)}"})
    (sensor / "format.version").write_bytes(b"1.0.0\n")
    with (sensor / SAMPLES_FILE).open("xb") as samples, (sensor / TIMES_FILE).open("xb") as times:
        return _write_frames(job, samples, times)


def _write_frames(job: Job, samples: IO[bytes], times: IO[bytes]) -> int:
    chirps, frames = job.replay.sensor.chirps, 0
    assert chirps
    _write_header(samples, (frames, *chirps.shape))
    for reading, shift_ns, _ in job.readings():
        if isinstance(reading, AdcFrame):
            samples.write(reading.raw.samples.astype(_DTYPE, copy=False).tobytes())
            times.write(f"{seconds_text(reading.time_ns + shift_ns)}\n".encode())
            frames += 1
    _write_header(samples, (frames, *chirps.shape))
    return frames


def _write_header(file: IO[bytes], shape: tuple[int, ...]) -> None:
    """NumPy pads it so that its length stays the same as the first axis grows."""
    file.seek(0)
    header = {"descr": _DTYPE, "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(file, header)


def _profile_bytes(capture: Capture) -> bytes:
    if isinstance(capture, RecordedRadar):
        return capture.setup.profile.encode()
    assert isinstance(capture, FusionFrames)
    return capture.profile_file.read_bytes()


def _single_shape(profile: bytes) -> dict[str, Any]:
    """The settings as they were asked for, as rounding them twice might move them."""
    form = read_form(profile)
    settings = form if isinstance(form, Settings) else Profile(form).settings
    fields = settings.as_dict() | _FIXED_SETTINGS
    fields["end_frequency_Hz"] = min(fields["end_frequency_Hz"], BAND_HZ[1])
    # The SDK reads these as integers.
    whole = [name for name in fields if name.endswith(("_Hz", "_dB"))]
    return fields | {name: round(fields[name]) for name in whole}


def _write_json(path: Path, content: object) -> None:
    path.write_text(json.dumps(content, indent=4, sort_keys=True) + "\n", "utf-8")

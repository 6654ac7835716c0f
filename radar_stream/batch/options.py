"""Shares out a batch's options: each goes to the captures that it applies to."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from radar_drivers import awr1843, bgt60tr13c
from radar_drivers.bgt60tr13c.forms import looks_like_profile
from radar_drivers.errors import InputError
from radar_stream.batch.sources import Kind, Source
from radar_stream.captures.ti import HEAD_BYTES
from radar_stream.rig import load_rig
from radar_stream.settings import CaptureSettings, DeviceName, EstimatorSettings, applies


class Options(NamedTuple):
    part: CaptureSettings
    estimator: EstimatorSettings

    def values(self) -> dict[str, object]:
        return vars(self.part) | vars(self.estimator)

    def files(self) -> dict[str, Path]:
        return {name: value for name, value in self.values().items() if isinstance(value, Path)}


def share_out(given: Options, sources: Sequence[Source]) -> list[Options]:
    """A wrong file, or an option that would serve no capture, is refused before any work."""
    part, estimator = given
    if part.rig:
        load_rig(part.rig)
    profile_kind = _kind_for_profile(part.profile) if part.profile else None
    model_device = _device_for_model(estimator.model) if estimator.model else None
    shares = [_share(given, source, profile_kind, model_device) for source in sources]
    for name, value in given.values().items():
        if value is not None and all(share.values()[name] is None for share in shares):
            option = "--" + name.replace("_", "-")
            raise InputError(f"{option} applies to none of these captures: leave it out")
    return shares


def _share(
    given: Options, source: Source, profile_kind: Kind | None, model_device: DeviceName | None
) -> Options:
    """Its paths are absolute, as a worker may stand elsewhere."""
    (part, estimator), devices = given, source.devices()
    part = replace(
        part,
        profile=_where(source.kind == profile_kind, part.profile),
        rig=_where(any(applies("rig", device) for device in devices), part.rig),
        radar=part.radar if source.kind in ("recording", "bag") else None,
        imu_topic=part.imu_topic if source.kind == "bag" else None,
    )
    estimator = replace(estimator, model=_where(model_device in devices, estimator.model))
    return Options(part, estimator.only(*devices) if len(devices) == 1 else estimator)


def _where(is_used: bool, file: Path | None) -> Path | None:
    return file.absolute() if file and is_used else None


def _kind_for_profile(path: Path) -> Kind:
    try:
        with path.open("rb") as file:
            is_infineon = looks_like_profile(file.read(HEAD_BYTES))
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    (bgt60tr13c if is_infineon else awr1843).load_profile(path)
    return "fusion" if is_infineon else "ti"


def _device_for_model(path: Path) -> DeviceName:
    from radar_stream.gesture import GestureModel
    from radar_stream.odometry import OdometryModel

    try:
        GestureModel(path, "cpu")
    except InputError:
        OdometryModel(path, "cpu")
        return "awr1843"
    return "bgt60tr13c"

"""A radar profile: the commands of a `.cfg` file, and the resolutions and limits they give."""

import os
from collections.abc import Iterable
from importlib import resources
from pathlib import Path
from typing import Any

from radar_drivers.awr1843 import review
from radar_drivers.awr1843.commands import ARGUMENT_COUNTS, Command, parse_commands
from radar_drivers.awr1843.settings import Settings
from radar_drivers.errors import InputError

MAX_PROFILE_CHARACTERS = 1 << 16
_HARDWARE_TRIGGER = 2


class Profile:
    """Anything whose frames can be worked out, even if no board would run it: see `faults`.

    With advanced frames, every subframe is delivered as a frame. The steps and limits here are
    then those of the first, and `subframes` has them all.
    """

    def __init__(self, commands: Iterable[Command], source: str) -> None:
        self.source = source
        self.commands = tuple(commands)
        settings = Settings(self.commands, source)
        self.subframes = settings.subframes()
        self.data_baud = settings.data_baud()
        self.foreign_commands = settings.foreign_commands
        self.frame_limit, trigger = settings.frame_limit_and_trigger()
        self.hardware_triggered = trigger == _HARDWARE_TRIGGER
        cfar = settings.last("cfarCfg")
        self.predates_sdk3 = bool(
            settings.last("cfarFovCfg") is None
            and cfar
            and len(cfar.arguments) < ARGUMENT_COUNTS["cfarCfg"]
        )

        first = self.subframes[0]
        self.frame_period_s = sum(part.period_s for part in self.subframes) / len(self.subframes)
        self.range_step_m = first.range_step_m
        self.range_resolution_m = first.range_resolution_m
        self.max_range_m = first.max_range_m
        self.doppler_step_mps = first.doppler_step_mps
        self.doppler_resolution_mps = first.doppler_resolution_mps
        self.max_doppler_mps = first.max_doppler_mps
        self.has_elevation = first.has_elevation
        self.max_points_per_frame = min(part.max_points_per_frame for part in self.subframes)

    def __repr__(self) -> str:
        return f"<Profile {self.source}>"

    @property
    def text(self) -> str:
        """The commands alone, which `parse_profile` reads back."""
        return "".join(f"{command}\n" for command in self.commands)

    @property
    def written_for(self) -> str:
        if self.foreign_commands:
            return "other firmware"
        return f"out-of-box demo, mmWave SDK {'1 or 2' if self.predates_sdk3 else '3'}"

    @property
    def faults(self) -> list[str]:
        """Why it cannot work at all. The driver sends only a profile that has none."""
        return list(dict.fromkeys(review.faults(self)))

    @property
    def warnings(self) -> list[str]:
        return list(dict.fromkeys(review.warnings(self)))

    def describe(self) -> dict[str, Any]:
        description: dict[str, Any] = {
            "format": "ti-profile",
            "written_for": self.written_for,
            **self.subframes[0].describe(),
            "frame_period_s": self.frame_period_s,
            "max_points_per_frame": self.max_points_per_frame,
        }
        if len(self.subframes) > 1:
            description["subframes"] = [subframe.describe() for subframe in self.subframes]
        return description | {"faults": self.faults, "warnings": self.warnings}


def parse_profile(text: str, source: str = "the profile") -> Profile:
    if len(text) > MAX_PROFILE_CHARACTERS:
        raise InputError(
            f"{source} is too large for a radar profile: the limit is "
            f"{MAX_PROFILE_CHARACTERS >> 10} KiB. Give the .cfg file."
        )
    return Profile(parse_commands(text, source), source)


def load_profile(path: str | os.PathLike[str]) -> Profile:
    try:
        with Path(path).open(encoding="utf-8-sig", errors="replace") as file:
            text = file.read(MAX_PROFILE_CHARACTERS + 1)
    except OSError as error:
        raise InputError(f"Cannot read the profile {path}: {error.strerror}.") from error
    return parse_profile(text, str(path))


def default_profile() -> Profile:
    """The profile made for odometry, whose file gives the reasons for its values."""
    file = resources.files("radar_drivers.awr1843") / "odometry.cfg"
    return parse_profile(file.read_text(encoding="utf-8"), file.name)

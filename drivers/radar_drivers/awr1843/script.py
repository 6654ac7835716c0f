"""Fits a profile to the firmware that is about to receive it. It does no I/O."""

from radar_drivers.awr1843.commands import ARGUMENT_COUNTS, CALIB_DATA_SINCE, Command
from radar_drivers.awr1843.console import FirmwareInfo, Reply
from radar_drivers.awr1843.profile import Profile
from radar_drivers.awr1843.review import chip_limits, firmware_warnings
from radar_drivers.errors import InputError

NEUTRAL_CALIB_DATA = Command("calibData", ("0", "0", "0"))


def settings_for(profile: Profile, firmware: FirmwareInfo) -> tuple[list[Command], list[str]]:
    """The commands to send between `sensorStop` and `sensorStart`, and notices of any change."""
    if mismatch := _mismatch(profile, firmware):
        raise InputError(
            f"{profile.source} is written for {mismatch}, but the board is an {firmware}. "
            "Give a --profile made for that board."
        )
    commands = [c for c in profile.commands if c.name not in ("sensorStop", "sensorStart")]
    if commands[0].name != "flushCfg":
        commands.insert(0, Command("flushCfg"))

    others = [command for command in commands if command.name != "calibData"]
    given, needed = len(others) < len(commands), firmware.sdk >= CALIB_DATA_SINCE
    sdk = f"mmWave SDK {firmware.sdk_version}"
    if needed and not given:
        return [*others, NEUTRAL_CALIB_DATA], [f"Added `{NEUTRAL_CALIB_DATA}`, which {sdk} needs."]
    if given and not needed:
        return others, [f"Left out calibData, which {sdk} does not know."]
    return commands, []


def _mismatch(profile: Profile, firmware: FirmwareInfo) -> str | None:
    if not profile.foreign_commands and profile.predates_sdk3 != (firmware.sdk < (3,)):
        return f"the {profile.written_for}"
    start_ghz = profile.subframes[0].chirp.start_hz / 1e9
    if (start_ghz < 70) != firmware.platform.startswith("xWR6"):
        return f"a {start_ghz:g} GHz chip"
    for command in profile.commands:
        if command.name == "adcbufCfg" and profile.predates_sdk3:
            has_subframes = len(command.arguments) == ARGUMENT_COUNTS["adcbufCfg"]
            if has_subframes == firmware.platform.startswith("xWR14"):
                return "an xWR16xx" if has_subframes else "an xWR14xx"
    return None


def rejection(profile: Profile, command: Command, reply: Reply) -> InputError:
    """The board's own words, and the likeliest cause that the profile shows."""
    causes = list(firmware_warnings(profile))
    if command.name == "sensorStart":
        causes += [limit for subframe in profile.subframes for limit in chip_limits(subframe)]
    advice = causes[0] if causes else "Compare the profile with one made for this firmware."
    return InputError(
        f'{command.place(profile.source)}: the board answered `{command}` with "{reply}".\n{advice}'
    )

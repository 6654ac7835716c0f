"""The demo's command language, and the reading of `.cfg` files as people keep them."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from radar_drivers.errors import InputError

PROMPT = "mmwDemo:/>"
MAX_LINE_BYTES = 255
CALIB_DATA_SINCE = (3, 5)
"""`calibData` is unknown before this SDK, and mandatory from it on."""
DATA_PORT_COMMANDS_SINCE = (3, 4)

RF_COMMANDS = {
    "dfeDataOutputMode": 1,
    "channelCfg": 3,
    "adcCfg": 2,
    "lowPower": 2,
    "profileCfg": 14,
    "chirpCfg": 8,
    "frameCfg": 7,
    "advFrameCfg": 5,
    "subFrameCfg": 10,
}
REQUIRED_COMMANDS = {
    "adcbufCfg": 5,
    "guiMonitor": 7,
    "cfarCfg": 9,
    "cfarFovCfg": 4,
    "aoaFovCfg": 5,
    "multiObjBeamForming": 3,
    "clutterRemoval": 2,
    "calibDcRangeSig": 5,
    "extendedMaxVelocity": 2,
    "compRangeBiasAndRxChanPhase": 25,
    "measureRangeBiasAndRxChanPhase": 3,
    "analogMonitor": 2,
    "lvdsStreamCfg": 4,
}
ARGUMENT_COUNTS = {
    **RF_COMMANDS,
    **REQUIRED_COMMANDS,
    "CQRxSatMonitor": 5,
    "CQSigImgMonitor": 3,
    "calibData": 3,
    "configDataPort": 2,
}
"""The settings of the xWR18xx demo of SDK 3."""

_ACTIONS = ("sensorStart", "sensorStop", "flushCfg", "version", "queryDemoStatus")
_ON_SIBLING_CHIPS = ("bpmCfg", "nearFieldCfg", "peakGrouping")
_SPELLINGS = {name.lower(): name for name in (*ARGUMENT_COUNTS, *_ACTIONS, *_ON_SIBLING_CHIPS)}
_PER_DIRECTION = ("cfarCfg", "cfarFovCfg")
_COMMENT = re.compile("%|#|//")

NUMBER = re.compile(r"0[xX][\da-fA-F]{1,8}|[-+]?(\d{1,9}(\.\d*)?|\.\d+)([eE]-\d{1,2})?", re.ASCII)


@dataclass(frozen=True, slots=True)
class Command:
    name: str
    arguments: tuple[str, ...] = ()
    line: int | None = None
    """Its place in the profile's file. None for one that the driver adds."""

    def __str__(self) -> str:
        return " ".join((self.name, *self.arguments))

    @property
    def numbers(self) -> list[float]:
        return [int(word, 16) if "x" in word.lower() else float(word) for word in self.arguments]

    @property
    def is_the_demos(self) -> bool:
        return self.name.lower() in _SPELLINGS

    def place(self, source: str) -> str:
        return source if self.line is None else f"{source}, line {self.line}"


def parse_commands(text: str, source: str) -> tuple[Command, ...]:
    """Drop comments and mend spacing and letter case, none of which the firmware forgives."""
    commands = []
    for number, line in enumerate(text.split("\n"), start=1):
        if words := _COMMENT.split(line, maxsplit=1)[0].split():
            command = Command(_SPELLINGS.get(words[0].lower(), words[0]), tuple(words[1:]), number)
            _check_numbers(command, source)
            commands.append(command)
    return tuple(commands)


def _check_numbers(command: Command, source: str) -> None:
    """The firmware would read a slip as 0 and answer Done."""
    for word in command.arguments if command.is_the_demos else ():
        if not NUMBER.fullmatch(word):
            raise InputError(
                f"{command.place(source)}: {word[:20]!r} is not a number that {command.name} "
                "takes. Write numbers as 57.14, and start comments with %."
            )


def missing_commands(commands: Iterable[Command]) -> list[str]:
    """What SDK 3 needs before it will start, `calibData` aside, and `commands` lack."""
    given = set()
    for command in commands:
        if command.name in _PER_DIRECTION and len(command.arguments) > 1:
            given.add(f"{command.name} for {'Doppler' if command.numbers[1] else 'range'}")
        else:
            given.add(command.name)
    needed = [name for name in REQUIRED_COMMANDS if name not in _PER_DIRECTION]
    needed += [f"{name} for {axis}" for name in _PER_DIRECTION for axis in ("range", "Doppler")]
    return [name for name in needed if name not in given]

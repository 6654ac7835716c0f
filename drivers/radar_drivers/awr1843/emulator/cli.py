"""The demo's commands and the states that they move it through. It does no I/O."""

from enum import IntEnum

from radar_drivers.awr1843 import review, wire
from radar_drivers.awr1843.commands import (
    ARGUMENT_COUNTS,
    CALIB_DATA_SINCE,
    DATA_PORT_COMMANDS_SINCE,
    NUMBER,
    REQUIRED_COMMANDS,
    RF_COMMANDS,
    Command,
    missing_commands,
)
from radar_drivers.awr1843.profile import Profile
from radar_drivers.errors import InputError

_DONE = "Done"
_FAILED = "Error -1"
_BAD_USAGE = "Error: Invalid usage of the CLI command"
_MAX_TOKENS = 40
_MAX_BAUD = 3_125_000
_MAX_THRESHOLD_DB = 100
_FIXED_AFTER_FIRST_START = ("channelCfg", "adcCfg", "lowPower")
_IGNORED_WHILE_RUNNING = (
    "adcbufCfg",
    "CQRxSatMonitor",
    "CQSigImgMonitor",
    "analogMonitor",
    "lvdsStreamCfg",
    "configDataPort",
    "calibData",
)


class State(IntEnum):
    BOOTED = 0
    OPENED = 1
    """The RF front end is open, but a start failed."""
    RUNNING = 2
    STOPPED = 3


class FirmwareAssertionError(Exception):
    """The firmware prints this and then does nothing until it is reset."""


class DemoCli:
    def __init__(self, sdk_version: int) -> None:
        self.state = State.BOOTED
        self.profile: Profile | None = None
        """The settings in force."""
        self._version = wire.version_text(sdk_version)
        self._sdk = tuple(sdk_version.to_bytes(4, "big")[:2])
        self._baud = wire.DATA_BAUD
        self._rf: list[Command] = []
        self._pending: list[Command] = []
        """The signal chain's settings sent since boot or the last start."""
        self._opened_with: list[list[float] | None] | None = None
        self._data_output = b""

    def banner(self) -> list[str]:
        return ["*" * 42, f"xWR18xx MMW Demo {self._version}", "*" * 42]

    def take_data_output(self) -> bytes:
        """What a command has sent on the data port."""
        output, self._data_output = self._data_output, b""
        return output

    def execute(self, line: str) -> list[str]:
        """The lines of the reply."""
        if line.startswith("%"):
            return ["Skipped"]
        words = [word for word in line.split(" ") if word][:_MAX_TOKENS]
        if not words:
            return []
        if not self._knows(words[0]):
            return [f"'{words[0]}' is not recognized as a CLI command"]
        # As with C's atof, a number ends at the first stray character, and junk reads as 0.
        numbers = (match[0] if (match := NUMBER.match(word)) else "0" for word in words[1:])
        return self._dispatch(Command(words[0], tuple(numbers)))

    def _knows(self, name: str) -> bool:
        if name == "calibData":
            return self._sdk >= CALIB_DATA_SINCE
        if name in ("configDataPort", "queryDemoStatus"):
            return self._sdk >= DATA_PORT_COMMANDS_SINCE
        return name in (*ARGUMENT_COUNTS, "sensorStart", "sensorStop", "flushCfg", "version")

    def _dispatch(self, command: Command) -> list[str]:
        match command.name:
            case "sensorStart":
                return self._start(command.numbers)
            case "sensorStop" if self.state != State.RUNNING:
                return ["Ignored: Sensor is already stopped", _DONE]
            case "sensorStop":
                self.state = State.STOPPED
                return [_DONE]
            case "flushCfg":
                self._rf.clear()
                return [_DONE]
            case "version":
                return [*self._version_lines(), _DONE]
            case "queryDemoStatus":
                return [
                    f"Sensor State: {self.state:d}",
                    f"Data port baud rate: {self._baud}",
                    _DONE,
                ]
            case _:
                return self._configure(command)

    def _version_lines(self) -> list[str]:
        fields = {
            "Platform": "xWR18xx",
            "mmWave SDK Version": self._version,
            "Device Info": "AWR18xx emulated",
            "RF F/W Version": "00.00.00.00.00.00.00",
            "RF F/W Patch": "00.00.00.00.00.00.00",
            "mmWaveLink Version": "00.00.00.00",
            "Lot number": "0",
            "Wafer number": "0",
            "Die coordinates in wafer": "X = 0, Y = 0",
        }
        return [f"{label:<24}: {value}" for label, value in fields.items()]

    def _configure(self, command: Command) -> list[str]:
        if self.state == State.RUNNING and command.name in _IGNORED_WHILE_RUNNING:
            return ["Ignored: This command is not allowed after sensor has started", _DONE]
        if len(command.arguments) != ARGUMENT_COUNTS[command.name]:
            return [_BAD_USAGE, _FAILED]
        if not self._is_legal(command):
            return [_FAILED]
        if command.name == "configDataPort":
            return self._set_baud(*map(int, command.numbers))
        if command.name in RF_COMMANDS:
            self._rf.append(command)
        elif self.state == State.RUNNING and self.profile is not None:
            self.profile = Profile([*self.profile.commands, command], self.profile.source)
        else:
            self._pending.append(command)
        return [_DONE]

    def _is_legal(self, command: Command) -> bool:
        sent = {earlier.name for earlier in self._rf}
        match command.name:
            case "profileCfg" | "frameCfg" | "advFrameCfg":
                return "dfeDataOutputMode" in sent
            case "chirpCfg":
                return "profileCfg" in sent
            case "adcbufCfg":
                return command.numbers[4] == 1
            case "cfarCfg":
                return command.numbers[7] <= _MAX_THRESHOLD_DB
            case "calibData":
                return not all(command.numbers[:2])
            case _:
                return True

    def _set_baud(self, baud: int, acknowledge: int) -> list[str]:
        if not 0 < baud <= _MAX_BAUD:
            return [f"Ignored: Invalid baud rate ({baud}) specified", _DONE]
        notes = [f"Data port baud rate changed to {baud}"] if baud != self._baud else []
        self._baud = baud
        self._data_output = b"\xff" * 16 if acknowledge else b""
        return [*notes, _DONE]

    def _start(self, arguments: list[float]) -> list[str]:
        if len(arguments) > 1:
            return [_BAD_USAGE, _FAILED]
        if any(arguments):
            return ["Error: Reconfig is not supported, only argument of 0 is", "valid", _FAILED]
        if self.state == State.RUNNING:
            return ["Ignored: Sensor is already started", _DONE]
        if refusal := self._refusal(resume=bool(arguments)):
            return [f"Error: {refusal}", _FAILED]
        if arguments:
            self.state = State.RUNNING
            return [_DONE]
        return self._start_afresh()

    def _refusal(self, resume: bool) -> str | None:
        names = {command.name for command in self._pending}
        full = not missing_commands(self._pending)
        if full and ("calibData" in names or not self._knows("calibData")):
            return "You have provided complete new configuration" if resume else None
        if self.state != State.STOPPED:
            return "Full configuration must be provided before sensor can be started the first time"
        if names & {*REQUIRED_COMMANDS, "calibData"}:
            return "You have provided partial configuration between stop and this command"
        return None if resume else "You have provided no configuration between stop and start"

    def _start_afresh(self) -> list[str]:
        latest = {command.name: command.numbers for command in self._rf}
        front_end = [latest.get(name) for name in _FIXED_AFTER_FIRST_START]
        if None in front_end:
            return [_FAILED]
        notes = []
        if self._opened_with is None:
            self._opened_with, self.state = front_end, State.OPENED
            notes = ["Debug: Init Calibration Status = 0x1ffe"]
        elif front_end != self._opened_with:
            raise FirmwareAssertionError("Exception: mmw_cli.c, line 1.")
        profile = self._runnable_profile()
        if profile is None:
            return [*notes, _FAILED]
        self.profile, self._pending, self.state = profile, [], State.RUNNING
        return [*notes, _DONE]

    def _runnable_profile(self) -> Profile | None:
        baud = Command("configDataPort", (str(self._baud), "0"))
        try:
            profile = Profile([*self._rf, *self._pending, baud], "the host's profile")
        except InputError:
            return None
        for subframe in profile.subframes:
            if any(review.timing_faults(subframe)) or any(review.chip_limits(subframe)):
                return None
        return profile

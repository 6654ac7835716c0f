"""Works out what a list of commands makes the radar do."""

import math
from collections.abc import Sequence
from functools import reduce
from operator import or_

from radar_drivers.awr1843 import wire
from radar_drivers.awr1843.commands import ARGUMENT_COUNTS, RF_COMMANDS, Command
from radar_drivers.awr1843.subframe import (
    Chirp,
    Outputs,
    Subframe,
    next_power_of_two,
    synthesised_slope_hz_per_s,
)
from radar_drivers.errors import InputError

_CONTINUOUS_MODE, _ADVANCED_MODE = 2, 3
_MAX_CHIRPS = 512
_MAX_SUBFRAMES = 4
_MIN_DOPPLER_BINS = 8
_TIMER_STEP_S = 10e-9
_LOWEST_START_GHZ = 1
_ELEVATION_TX, _AZIMUTH_TX = 0b010, 0b101
_XWR16XX_CALIBRATION_ARGUMENTS = 17


class Settings:
    """Commands as the firmware takes them: a later one replaces an earlier one."""

    def __init__(self, commands: Sequence[Command], source: str) -> None:
        self._source = source
        self._by_name: dict[str, list[Command]] = {}
        for command in commands:
            expected = RF_COMMANDS.get(command.name, len(command.arguments))
            if len(command.arguments) != expected:
                raise self._error(command, f"takes {expected} values, not {len(command.arguments)}")
            self._by_name.setdefault(command.name, []).insert(0, command)
        self.foreign_commands = tuple(dict.fromkeys(c.name for c in commands if not c.is_the_demos))

    def last(self, name: str) -> Command | None:
        return self._by_name[name][0] if name in self._by_name else None

    def data_baud(self) -> int:
        command = self.last("configDataPort")
        if command is None:
            return wire.DATA_BAUD
        if not command.arguments or command.numbers[0] < 1:
            raise self._error(command, "needs a baud rate")
        return int(command.numbers[0])

    def frame_limit_and_trigger(self) -> tuple[int, int]:
        if self._mode() == _ADVANCED_MODE:
            _, _, frames, trigger, _ = self._need("advFrameCfg").numbers
        else:
            _, _, _, frames, _, trigger, _ = self._need("frameCfg").numbers
        return int(frames), int(trigger)

    def subframes(self) -> tuple[Subframe, ...]:
        self._need("profileCfg")
        if self._mode() == _CONTINUOUS_MODE:
            raise self._error(self._need("dfeDataOutputMode"), "2 makes no frames: use 1 or 3")
        if self._mode() != _ADVANCED_MODE:
            frame = self._need("frameCfg")
            first, last, loops, _, period_ms, _, _ = frame.numbers
            return (self._subframe(0, frame, range(int(first), int(last) + 1), loops, period_ms),)
        frame = self._need("advFrameCfg")
        if not 1 <= frame.numbers[0] <= _MAX_SUBFRAMES:
            raise self._error(frame, f"takes 1 to {_MAX_SUBFRAMES} subframes")
        return tuple(self._advanced(index, frame) for index in range(int(frame.numbers[0])))

    def _advanced(self, index: int, frame: Command) -> Subframe:
        command = self._defining("subFrameCfg", index, user=frame)
        _, _, first, count, loops, _, _, _, _, period_ms = command.numbers
        chirps = range(int(first), int(first + count))
        return self._subframe(index, command, chirps, loops, period_ms)

    def _subframe(
        self, index: int, frame: Command, chirps: range, loops: float, period_ms: float
    ) -> Subframe:
        if not (0 < len(chirps) <= _MAX_CHIRPS and loops >= 1 and period_ms / 1e3 >= _TIMER_STEP_S):
            raise self._error(frame, f"needs 1 to {_MAX_CHIRPS} chirps, a loop and a period")
        definitions = self._chirp_definitions(chirps, user=frame)
        transmitters = reduce(or_, (int(command.numbers[7]) for command in definitions))
        shape = self._defining("profileCfg", int(definitions[0].numbers[2]), user=definitions[0])
        min_bins = 1 if self.foreign_commands else _MIN_DOPPLER_BINS  # Only the demo pads its FFT.
        return Subframe(
            chirp=self._chirp(shape),
            chirps_per_loop=len(chirps),
            loops=int(loops),
            doppler_bins=max(next_power_of_two(int(loops)), min_bins),
            period_s=period_ms / 1e3,
            receivers=int(self._need("channelCfg").numbers[0]).bit_count(),
            has_elevation=self._measures_elevation(transmitters),
            clutter_removal=any(self._values("clutterRemoval", index)),
            extended_velocity=any(self._values("extendedMaxVelocity", index)),
            outputs=Outputs(*map(int, self._values("guiMonitor", index))),
            byte_time_s=wire.byte_time_s(self.data_baud()),
        )

    def _chirp(self, command: Command) -> Chirp:
        _, start_ghz, idle_us, adc_us, ramp_us, _, _, slope, _, samples, ksps, *_ = command.numbers
        chirp = Chirp(
            start_hz=start_ghz * 1e9,
            idle_s=idle_us / 1e6,
            adc_start_s=adc_us / 1e6,
            ramp_s=ramp_us / 1e6,
            slope_hz_per_s=synthesised_slope_hz_per_s(slope, start_ghz),
            samples=int(samples),
            sample_rate_hz=ksps * 1e3,
        )
        # Mere specks above 0 would make the steps and limits infinite.
        is_speck = start_ghz < _LOWEST_START_GHZ or chirp.period_s < _TIMER_STEP_S
        if is_speck or min(chirp.slope_hz_per_s, chirp.samples, int(ksps)) <= 0 or adc_us < 0:
            raise self._error(command, "needs a positive frequency, times, slope, samples and rate")
        return chirp

    def _measures_elevation(self, transmitters: int) -> bool:
        """The xWR16xx, known by its shorter calibration, has both transmitters at one height."""
        calibration = self.last("compRangeBiasAndRxChanPhase")
        if calibration and len(calibration.arguments) == _XWR16XX_CALIBRATION_ARGUMENTS:
            return False
        return bool(transmitters & _ELEVATION_TX and transmitters & _AZIMUTH_TX)

    def _mode(self) -> int:
        command = self.last("dfeDataOutputMode")
        return int(command.numbers[0]) if command else 1

    def _values(self, name: str, subframe: int) -> list[float]:
        """The values of a per-subframe setting, or none if it is not given in the demo's form."""
        for command in self._by_name.get(name, ()):
            numbers = command.numbers
            if len(numbers) == ARGUMENT_COUNTS[name] - 1:  # The xWR14xx has no subframes.
                return numbers
            if len(numbers) == ARGUMENT_COUNTS[name] and numbers[0] in (-1, subframe):
                return numbers[1:]
        return []

    def _defining(self, name: str, index: int, user: Command) -> Command:
        for command in self._by_name.get(name, ()):
            if command.numbers[0] == index:
                return command
        raise self._undefined(name, index, user)

    def _chirp_definitions(self, chirps: range, user: Command) -> list[Command]:
        """In one pass, as there can be hundreds of chirps and thousands of lines."""
        found: list[Command | None] = [None] * len(chirps)
        for command in reversed(self._by_name.get("chirpCfg", ())):
            first, last, *_ = command.numbers
            start = max(math.ceil(first) - chirps.start, 0)
            count = min(math.floor(last) + 1 - chirps.start, len(chirps)) - start
            if count > 0:
                found[start : start + count] = [command] * count
        if None in found:
            raise self._undefined("chirpCfg", chirps[found.index(None)], user)
        return [command for command in found if command]

    def _undefined(self, name: str, index: int, user: Command) -> InputError:
        return self._error(user, f"needs {name} {index}, which no line defines")

    def _need(self, name: str) -> Command:
        if command := self.last(name):
            return command
        raise InputError(
            f"{self._source} has no {name} line. "
            "Give a profile of TI's mmWave SDK 1 to 3, saved as plain UTF-8 text."
        )

    def _error(self, command: Command, complaint: str) -> InputError:
        return InputError(f"{command.place(self._source)}: {command.name} {complaint}.")

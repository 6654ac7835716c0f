"""The emulated chip: its registers, and the samples that they make it measure. It does no I/O."""

import numpy as np

from radar_drivers.bgt60tr13c import chip, registers, slices
from radar_drivers.bgt60tr13c.chip import Register
from radar_drivers.bgt60tr13c.emulator.sources import Samples, Source
from radar_drivers.bgt60tr13c.profile import Profile
from radar_drivers.bgt60tr13c.settings import GESTURE_SETTINGS
from radar_drivers.errors import InputError

_STATUS_BITS = 0xF4 << 24
_RESETS = chip.SOFTWARE_RESET | chip.FSM_RESET | chip.FIFO_RESET
_NEEDED = registers.encode(GESTURE_SETTINGS).keys()


class Run:
    """The samples from one FRAME_START on. They are made only when they are taken."""

    def __init__(self, profile: Profile, source: Source, slice_samples: int, now_ns: int) -> None:
        self.slice_samples = slice_samples
        self._profile = profile
        self._frames = source(profile.chirps)
        self._start_ns = now_ns
        self._taken_samples = 0
        self._fifo: Samples = np.empty(0, np.uint16)

    def time_ns(self, samples_ahead: int) -> int:
        """When that many more samples than have been taken will have been measured."""
        chirps, settings = self._profile.chirps, self._profile.settings
        instant = (self._taken_samples + samples_ahead - 1) // len(chirps.antennas)
        chirp_count, sample = divmod(instant, chirps.samples_per_chirp)
        frame, chirp = divmod(chirp_count, chirps.chirps_per_frame)
        elapsed_s = frame * chirps.frame_period_s + chirp * chirps.chirp_period_s
        return self._start_ns + round((elapsed_s + (sample + 1) / settings.sample_rate_hz) * 1e9)

    def take_slice(self) -> bytes | None:
        """None once the source has ended."""
        while len(self._fifo) < self.slice_samples:
            frame = next(self._frames, None)
            if frame is None:
                return None
            if frame.shape != self._profile.chirps.shape:
                raise ValueError(f"a source gave {frame.shape} for {self._profile.chirps.shape}")
            self._fifo = np.concatenate([self._fifo, slices.in_wire_order(frame)])
        taken, self._fifo = np.split(self._fifo, [self.slice_samples])
        self._taken_samples += self.slice_samples
        return slices.pack(taken)


class Sensor:
    """`mistakes` gets a line for whatever a real chip would answer with silence or nonsense."""

    def __init__(self, source: Source, chip_id: int, mistakes: list[str]) -> None:
        self._source = source
        self._chip_id = chip_id
        self._mistakes = mistakes
        self.reset()

    def reset(self) -> None:
        self.values: dict[int, int] = {Register.CHIP_ID: self._chip_id}
        self.run: Run | None = None
        self._overflowed = False

    def overflow(self) -> None:
        """It then ignores FRAME_START until it is reset."""
        self.run, self._overflowed = None, True

    def transfer(self, word: int, now_ns: int) -> int:
        """One SPI word in, and the status and the register's earlier value out."""
        address = word >> 25
        earlier = self.values.get(address, 0)
        if word & chip.WRITE:
            self.write(address, word & chip.VALUE_MASK, now_ns)
        elif Register.SFCTL not in self.values:
            self._mistakes.append("A register was read before high-speed reads were turned off.")
            earlier >>= 1
        return _STATUS_BITS | (chip.FIFO_ERROR if self._overflowed else 0) | earlier

    def write(self, address: int, value: int, now_ns: int) -> None:
        if address == Register.MAIN:
            self._write_main(value, now_ns)
        elif address != Register.CHIP_ID:
            self.values[address] = value

    def _write_main(self, value: int, now_ns: int) -> None:
        if value & chip.SOFTWARE_RESET:
            self.reset()
        if value & _RESETS:
            self.run, self._overflowed = None, False
        self.values[Register.MAIN] = value & ~(_RESETS | chip.FRAME_START)
        if value & chip.FRAME_START:
            self._start(now_ns)

    def _start(self, now_ns: int) -> None:
        if self.run or self._overflowed:
            self._mistakes.append("The chip was started again without a reset.")
        elif not self.values.keys() >= {*_NEEDED, Register.SFCTL}:
            self._mistakes.append("The chip was started before all its registers were written.")
        else:
            try:
                profile = Profile(self.values)
            except InputError as error:
                self._mistakes.append(f"The registers are impossible: {error}")
                return
            slice_samples = chip.slice_samples_of(self.values[Register.SFCTL])
            self.run = Run(profile, self._source, slice_samples, now_ns)

"""A TI radar board on its two serial ports."""

import time
from collections.abc import Sequence
from contextlib import ExitStack, closing, suppress
from typing import Any, Self

from radar_drivers.awr1843.commands import DATA_PORT_COMMANDS_SINCE, Command
from radar_drivers.awr1843.console import Console, FirmwareInfo, NeedsResetError
from radar_drivers.awr1843.decoder import Frame, FrameDecoder
from radar_drivers.awr1843.parser import Counters
from radar_drivers.awr1843.ports import BoardPorts, Pin, resolve_ports, swapped_ports_error
from radar_drivers.awr1843.profile import Profile
from radar_drivers.awr1843.resetting import Resetter
from radar_drivers.awr1843.script import NEUTRAL_CALIB_DATA, rejection, settings_for
from radar_drivers.awr1843.watchdog import Watchdog
from radar_drivers.awr1843.wire import COMMAND_BAUD
from radar_drivers.errors import DeviceError, InputError
from radar_drivers.serial_link import SerialLink, Tap, no_tap, wait_for_input

_QUIET_S = 0.003
"""A packet comes in one burst, so a pause of three USB frames means that it has ended."""
_START_PATIENCE = 3
"""The first start calibrates the RF front end, and so gets several times the usual patience."""
_RESET_ADVICE = (
    "Press its NRST button. If that does not help, check the 5 V supply, that the SOP jumpers "
    "are in functional mode, and that TI's out-of-box demo is flashed."
)


class Awr1843:
    """Entering starts the sensor from whatever state it was left in, and leaving stops it.

        with Awr1843(default_profile()) as radar:
            while True:
                for frame in radar.read(timeout_s=1.0):
                    print(frame.cloud.points)

    `InputError` means that the profile, the ports or the firmware are the wrong ones. After a
    `DeviceError`, entering again may help, and resets a halted board where that is possible.
    `patience_s` is how long the board may take over a reply or a frame. `pin` chooses the board
    in place of the ports, and `reset_command` resets one that has no XDS110.
    """

    ports: BoardPorts
    firmware: FirmwareInfo

    def __init__(
        self,
        profile: Profile,
        port: str | None = None,
        data_port: str | None = None,
        *,
        pin: Pin | None = None,
        reset_command: Sequence[str] = (),
        patience_s: float = 3.0,
        usb_backend: Any = None,
    ) -> None:
        if faults := profile.faults:
            raise InputError(f"{profile.source} cannot work. {faults[0]}")
        if pin and (port or data_port):
            raise InputError(f"Choose the board by its ports or by its {pin}, not by both.")
        self.profile = profile
        self.tap: Tap = no_tap
        self.last_seen: str | None = None
        """The USB path of the board that was started last, which entering again prefers."""
        self.notices: list[str] = []
        """What the driver did of its own accord while starting."""
        self._given_ports = (port, data_port, pin or Pin())
        self._patience_s = patience_s
        self._resetter = Resetter(reset_command, usb_backend)
        self._decoder = FrameDecoder(profile)
        self._last_byte_ns = 0
        self._halt: NeedsResetError | None = None

    @property
    def counters(self) -> Counters:
        """Since the sensor was started."""
        return self._decoder.parser.counters

    def __enter__(self) -> Self:
        self.notices = []
        self._decoder = FrameDecoder(self.profile)
        self.ports = ports = resolve_ports(*self._given_ports, self.last_seen)
        with ExitStack() as stack:
            self._command = stack.enter_context(closing(SerialLink(ports.port, COMMAND_BAUD)))
            self._data = SerialLink(ports.data_port, self.profile.data_baud)
            stack.callback(self._data.close)
            self._console = Console(self._command, self._patience_s, self.tap)
            self._may_be_running = False
            stack.callback(self._stop)
            self._reset_if_known_halted()
            try:
                self._start()
            except NeedsResetError as error:
                self._start_after_reset(error)
            self._cleanup = stack.pop_all()
        self.last_seen = ports.bridge.location if ports.bridge else None
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def read(self, timeout_s: float = 1.0) -> list[Frame]:
        """The frames that have come, as soon as there is one. Empty after `timeout_s` without."""
        deadline_s = time.monotonic() + timeout_s
        while True:
            now_s = time.monotonic()
            frames = self._receive()
            self._console.listen()
            if frames:
                self._watchdog.feed()
                self._resetter.note_frames()
                return frames
            self._check_running(now_s)
            if now_s >= deadline_s:
                return []
            longest_s = _QUIET_S if self._decoder.parser.holding else self._patience_s
            wait_for_input([self._data, self._command], min(deadline_s - now_s, longest_s))

    def _receive(self) -> list[Frame]:
        quiet_s = (time.monotonic_ns() - self._last_byte_ns) / 1e9
        if data := self._data.read():
            self._last_byte_ns = time.monotonic_ns()
        elif not (self._decoder.parser.holding and quiet_s >= _QUIET_S):
            return []
        self.tap(data, self._last_byte_ns)
        return self._decoder.feed(data, self._last_byte_ns)

    def _check_running(self, now_s: float) -> None:
        try:
            self._console.check_running()
        except NeedsResetError as error:
            self._may_be_running, self._halt = False, error
            raise NeedsResetError(
                f"{error} and needs a reset.\nThe likely cause is a frame of more than the "
                f"{self.profile.max_points_per_frame} points that the UART carries: raise the "
                "cfarCfg thresholds or lengthen the frame period."
            ) from error
        self._watchdog.check(now_s)

    def _start(self) -> None:
        self._may_be_running = False
        self.firmware = self._console.greet()
        commands, notices = settings_for(self.profile, self.firmware)
        self._send(Command("sensorStop"))
        self._restore_data_baud()
        for command in commands:
            self._send(command)
        self._may_be_running = True
        self._send(Command("sensorStart"), _START_PATIENCE * self._patience_s)

        self.notices += notices
        self._watchdog = Watchdog(self.profile, self._data.name, self.counters, self._patience_s)

    def _send(self, command: Command, timeout_s: float | None = None) -> None:
        self._data.read()  # Whatever is left of an earlier run must not pass for new frames.
        reply = self._console.ask(str(command), timeout_s)
        # Firmware built from an older demo may report a new SDK and still not know calibData.
        if not reply.done and command is not NEUTRAL_CALIB_DATA:
            raise rejection(self.profile, command, reply)

    def _restore_data_baud(self) -> None:
        """A rate that an earlier program chose lasts until the next reset."""
        if self.firmware.sdk < DATA_PORT_COMMANDS_SINCE:
            return
        wanted = str(self.profile.data_baud)
        found = self._console.ask("queryDemoStatus").fields.get("Data port baud rate", wanted)
        if found != wanted:
            self._send(Command("configDataPort", (wanted, "0")))
            self.notices.append(f"Changed the data port from {found} to {wanted} baud.")

    def _reset_if_known_halted(self) -> None:
        """It saves waiting for a prompt. If it fails, the usual way says why."""
        halt, self._halt = self._halt, None
        with suppress(DeviceError):
            if halt and self._resetter.reset(self.ports.bridge):
                self.notices.append(f"{halt}, so it was reset.")
                self._command.read()

    def _start_after_reset(self, cause: NeedsResetError) -> None:
        self._may_be_running = False
        self._check_not_swapped()
        try:
            was_reset = self._resetter.reset(self.ports.bridge)
        except DeviceError as error:
            raise NeedsResetError(
                f"{cause}, and it cannot be reset from here ({error}).\n{_RESET_ADVICE}"
            ) from error
        if not was_reset:
            raise NeedsResetError(f"{cause}, even after a reset.\n{_RESET_ADVICE}") from cause
        self.notices.append(f"{cause}, so it was reset.")
        self._command.read()  # The halted firmware's last words.
        try:
            self._start()
        except NeedsResetError as error:
            self._may_be_running = False
            raise NeedsResetError(f"{error}, even after a reset.\n{_RESET_ADVICE}") from error

    def _check_not_swapped(self) -> None:
        """The demo never reads its data port, so asking there for a prompt is harmless."""
        if self.ports.bridge is not None:
            return
        self._data.set_baud(COMMAND_BAUD)
        if Console(self._data, self._patience_s).has_prompt(self._patience_s / 3):
            raise swapped_ports_error(self.ports.data_port, self.ports.port)
        self._data.set_baud(self.profile.data_baud)

    def _stop(self) -> None:
        """A board that is gone or halted has stopped already."""
        if not self._may_be_running:
            return
        with suppress(DeviceError):
            # Ctrl-C may have cut a command short, and a line sent before its prompt is lost.
            self._console.greet()
            self._console.ask("sensorStop")

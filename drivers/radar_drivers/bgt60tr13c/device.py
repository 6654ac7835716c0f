"""A BGT60TR13C on its baseboard, kept streaming through whatever goes wrong with it."""

import logging
import time
from contextlib import ExitStack, closing, suppress
from typing import Any, Self
from uuid import UUID

from radar_drivers.bgt60tr13c.bridge import Bridge, Identity, NoResponseError
from radar_drivers.bgt60tr13c.decoder import Counters, Frame, FrameDecoder
from radar_drivers.bgt60tr13c.discovery import find_ports
from radar_drivers.bgt60tr13c.links import open_link
from radar_drivers.bgt60tr13c.profile import Profile
from radar_drivers.errors import BusyError, DeviceError, InputError
from radar_drivers.serial_link import Tap, no_tap

log = logging.getLogger(__name__)

_SILENT_PERIODS = 3
_SILENCES_BEFORE_GIVING_UP = 10
_RETRY_S = 0.1


class Bgt60tr13c:
    """Entering starts the sensor from whatever state it was left in, and leaving stops it.

        with Bgt60tr13c(default_profile()) as radar:
            while True:
                for frame in radar.read(timeout_s=1.0):
                    print(frame.raw.samples)

    Without `port` the board is found on USB, and `uuid` chooses among several. `patience_s` is
    how long it may take over a response or a frame. After lost bytes, an overflow, a stall or a
    reboot, `read` starts it again, and raises `DeviceError` only when ten times that long has
    brought no frame. `InputError` means that the profile, the sensor or the firmware is wrong.
    """

    identity: Identity

    def __init__(
        self,
        profile: Profile,
        port: str | None = None,
        *,
        uuid: str | None = None,
        patience_s: float = 1.0,
        usb_backend: Any = None,
    ) -> None:
        if faults := profile.faults:
            raise InputError(f"{profile.source} cannot work. {faults[0]}")
        self.profile = profile
        self.tap: Tap = no_tap
        self.last_seen: str | None = None
        """The UUID of the board that was started last. It may come back on another port."""
        self.trouble: str | None = None
        """Why `read` is starting the board again, until that has brought a frame."""
        self._port = port
        self._port_has_failed = False
        self._uuid = None if uuid is None else _canonical(uuid)
        self._patience_s = patience_s
        self._silence_s = max(patience_s, _SILENT_PERIODS * profile.chirps.frame_period_s)
        self._usb_backend = usb_backend
        self._decoder = FrameDecoder(profile)
        self._bridge: Bridge | None = None
        self._failing_since_s: float | None = None

    @property
    def counters(self) -> Counters:
        """Since it was entered."""
        return self._decoder.counters

    def __enter__(self) -> Self:
        self._failing_since_s = self.trouble = None
        self._decoder = FrameDecoder(self.profile)
        try:
            self._connect()
        except NoResponseError:  # Responses get lost as any other bytes do.
            self._connect()
        return self

    def __exit__(self, *_: object) -> None:
        if self._bridge is not None:
            with suppress(DeviceError):  # A board that is gone has stopped already.
                self._bridge.stop()
        self._disconnect()

    def read(self, timeout_s: float = 1.0) -> list[Frame]:
        """The frames that have come, as soon as there is one. Empty after `timeout_s` without."""
        deadline_s = time.monotonic() + timeout_s
        while True:
            try:
                if frames := self._step(min(deadline_s - time.monotonic(), _RETRY_S)):
                    return frames
            except DeviceError as error:
                self._disconnect()
                self._note_failure(str(error))
            if time.monotonic() >= deadline_s:
                return []

    def _step(self, timeout_s: float) -> list[Frame]:
        if self._bridge is None:
            time.sleep(_RETRY_S)
            self._connect()
            self.counters.restarts += 1
            return []
        now_s = time.monotonic()  # Before reading, so that a pause of this process is no silence.
        if frames := self._bridge.receive(0 if self._decoder.fault else timeout_s):
            self._failing_since_s = self.trouble = None
            self._expect_frames()
        elif fault := self._decoder.fault:
            self._note_failure(f"No frame from {self._bridge.link.name}: {fault}")
            self._bridge.stop()
            self._start(self._bridge)
            self.counters.restarts += 1
        elif now_s > self._frame_due_s:
            raise DeviceError(self._explain_silence(self._bridge.link.name))
        return frames

    def _note_failure(self, cause: str) -> None:
        now_s, self.trouble = time.monotonic(), cause
        if self._failing_since_s is None:
            self._failing_since_s = now_s
            log.info("Starting the radar again. %s", cause)
        elif now_s - self._failing_since_s > _SILENCES_BEFORE_GIVING_UP * self._silence_s:
            raise DeviceError(cause)

    def _explain_silence(self, port: str) -> str:
        if self.counters.received_bytes > self._bytes_at_last_frame:
            return f"The bytes from {port} make no whole frame. Try another USB cable or socket."
        return (
            f"The chip on {port} answers but sends no data. "
            "Seat the shield firmly, and replug the board into a socket with enough power."
        )

    def _connect(self) -> None:
        with ExitStack() as stack:
            try:
                bridge, self.identity = self._choose_board(stack)
            except DeviceError:
                self._port_has_failed = True
                raise
            bridge.reset_chip()
            self._start(bridge)
            stack.pop_all()
        self._bridge = bridge
        self.last_seen = self.identity.uuid

    def _choose_board(self, stack: ExitStack) -> tuple[Bridge, Identity]:
        ports, wanted = self._ports(), self._uuid or self.last_seen
        others: list[str] = []
        for port in ports:
            try:
                bridge, identity = self._greet(port, stack)
            except (DeviceError, InputError) as error:
                # While the wanted board is away, a lone port may be another radar's.
                is_anothers = isinstance(error, BusyError) and wanted and not self._port
                if len(ports) == 1 and not is_anothers:
                    raise
                others.append(f"{port} (busy or silent)")
            else:
                if identity.uuid == wanted or (wanted is None and len(ports) == 1):
                    return bridge, identity
                others.append(f"{port} ({identity.uuid})")
            stack.close()
        if wanted is None:
            raise InputError(
                f"Several boards are connected. Choose with --uuid or --port: {', '.join(others)}."
            )
        raise DeviceError(f"No board has the UUID {wanted}. Found: {', '.join(others)}.")

    def _ports(self) -> list[str]:
        if self._port is None:
            return find_ports(self._usb_backend)
        if self.last_seen and self._port_has_failed:
            with suppress(DeviceError):
                return list(dict.fromkeys([self._port, *find_ports(self._usb_backend)]))
        return [self._port]

    def _greet(self, port: str, stack: ExitStack) -> tuple[Bridge, Identity]:
        link = stack.enter_context(closing(open_link(port, self._usb_backend)))
        bridge = Bridge(link, self._decoder, self._patience_s, self.tap)
        return bridge, bridge.greet()

    def _start(self, bridge: Bridge) -> None:
        bridge.start(self.profile)
        self._expect_frames()

    def _expect_frames(self) -> None:
        self._frame_due_s = time.monotonic() + self._silence_s
        self._bytes_at_last_frame = self.counters.received_bytes

    def _disconnect(self) -> None:
        if self._bridge is not None:
            self._bridge.link.close()
        self._bridge = None


def _canonical(uuid: str) -> str:
    try:
        return str(UUID(uuid.strip()))
    except ValueError as error:
        raise InputError(f"{uuid!r} is not a board's UUID, which has 32 hex digits.") from error

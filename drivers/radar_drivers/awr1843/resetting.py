"""Resets a halted board, but not so often that a board beyond help is never left alone."""

import math
import subprocess
import time
from collections.abc import Sequence
from typing import Any

from radar_drivers.awr1843.ports import UsbBridge
from radar_drivers.awr1843.xds110 import reset_board
from radar_drivers.errors import DeviceError

SHORTEST_REST_S = 5.0
LONGEST_REST_S = 300.0

_COMMAND_TIMEOUT_S = 15.0


class Resetter:
    """Runs `command`, with no shell, or else pulses the board's own XDS110."""

    def __init__(self, command: Sequence[str] = (), usb_backend: Any = None) -> None:
        self._command = command
        self._usb_backend = usb_backend
        self._latest_s = -math.inf
        self._rest_s = SHORTEST_REST_S
        self._helped = True

    def note_frames(self) -> None:
        self._helped, self._rest_s = True, SHORTEST_REST_S

    def reset(self, bridge: UsbBridge | None) -> bool:
        """False if the last reset was too recent. The rest doubles while resets bring no frame."""
        if time.monotonic() - self._latest_s < self._rest_s:
            return False
        if self._command:
            self._start_resting()  # Even a command that fails may have cut the power.
            _run(self._command)
        else:
            reset_board(bridge, self._usb_backend)
            self._start_resting()
        return True

    def _start_resting(self) -> None:
        if not self._helped:
            self._rest_s = min(2 * self._rest_s, LONGEST_REST_S)
        self._helped, self._latest_s = False, time.monotonic()


def _run(command: Sequence[str]) -> None:
    try:
        subprocess.run(command, stdin=subprocess.DEVNULL, timeout=_COMMAND_TIMEOUT_S, check=True)
    except (OSError, subprocess.SubprocessError) as error:
        raise DeviceError(f"the reset command failed: {error}") from error

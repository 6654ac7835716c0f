"""The dialogue on the command port.

The firmware loses whatever arrives between the end of a line and its next prompt, so a line is
sent only after a prompt. A reply counts only if it follows the echo of its line, so a stale
prompt never passes for one.
"""

import re
import time
from dataclasses import dataclass

from radar_drivers.awr1843.commands import PROMPT
from radar_drivers.awr1843.foreign import MEDIUM_RANGE_LAB
from radar_drivers.awr1843.parser import OtherFirmwareError
from radar_drivers.errors import DeviceError
from radar_drivers.serial_link import SerialLink, Tap, no_tap, wait_for_input

_ANY_PROMPT = re.compile(r"(\w+):/>")
_ASSERTION = re.compile(r"^.*Exception.*(?=[\r\n])", re.MULTILINE)
_BOOT_BANNER = re.compile(r"MMW Demo")
_FIELD = re.compile(r"(.+?)\s*: (.*)")
_OTHER_PROMPTS = {"MrrTIDesign": MEDIUM_RANGE_LAB}
_ATTEMPTS = 3
_SETTLE_S = 0.03
_LONGEST_WAIT_S = 0.1
_MAX_HEARD_CHARACTERS = 4096


class NeedsResetError(DeviceError):
    """The firmware has halted or does not answer, and no command can bring it back."""


@dataclass(frozen=True, slots=True)
class FirmwareInfo:
    platform: str
    """Such as xWR18xx."""
    sdk_version: str
    """Such as 03.06.02.00."""
    device: str

    @property
    def sdk(self) -> tuple[int, ...]:
        return tuple(map(int, re.findall(r"\d+", self.sdk_version)[:2]))

    def __str__(self) -> str:
        return f"{self.platform}, mmWave SDK {self.sdk_version}"


@dataclass(frozen=True, slots=True)
class Reply:
    lines: list[str]

    def __str__(self) -> str:
        return "; ".join(self.lines) or "no words"

    @property
    def done(self) -> bool:
        return "Done" in self.lines

    @property
    def fields(self) -> dict[str, str]:
        return {match[1]: match[2] for line in self.lines if (match := _FIELD.match(line))}


class Console:
    def __init__(self, link: SerialLink, timeout_s: float, tap: Tap = no_tap) -> None:
        """`tap` is shown an empty read every so often, while a reply is waited for."""
        self._tap = tap
        self._link = link
        self._timeout_s = timeout_s
        self._heard = ""

    def greet(self) -> FirmwareInfo:
        """Get to a fresh prompt from any state, and ask what runs there."""
        reply = None
        for _ in range(_ATTEMPTS):
            if self.has_prompt(self._timeout_s / _ATTEMPTS):
                time.sleep(_SETTLE_S)  # A board that has just booted prompts twice.
                reply = self._exchange("version", self._timeout_s)
                if reply and (version := reply.fields.get("mmWave SDK Version")):
                    platform, device = (
                        reply.fields.get(k, "") for k in ("Platform", "Device Info")
                    )
                    return FirmwareInfo(platform, version, device)
        if reply is not None:
            raise OtherFirmwareError(f'firmware that answers `version` with "{reply}"')
        raise NeedsResetError(f"The board gives no prompt on {self._link.name}")

    def has_prompt(self, timeout_s: float) -> bool:
        """An empty line brings a prompt, and ends any junk left in the board's line buffer."""
        self._heard = ""
        self._link.write(b"\n")
        prompt = self._await(_ANY_PROMPT, timeout_s)
        if prompt and not prompt[0].endswith(PROMPT):
            unknown = f"firmware whose prompt is {prompt[0]}"
            raise OtherFirmwareError(_OTHER_PROMPTS.get(prompt[1], unknown))
        return prompt is not None

    def ask(self, line: str, timeout_s: float | None = None) -> Reply:
        reply = self._exchange(line, timeout_s or self._timeout_s)
        if reply is None:
            raise NeedsResetError(f"The board does not answer `{line}`")
        return reply

    def listen(self) -> None:
        """Take in what the firmware says unasked, without waiting."""
        if data := self._link.read():
            self._heard = (self._heard + data.decode("ascii", "replace"))[-_MAX_HEARD_CHARACTERS:]

    def check_running(self) -> None:
        """Raise if what was heard since the last command means that no more frames will come."""
        self._check_assertion()
        if _BOOT_BANNER.search(self._heard):
            raise DeviceError(
                "The board rebooted and lost its profile. If nobody reset it, check its 5 V supply."
            )

    def _exchange(self, line: str, timeout_s: float) -> Reply | None:
        self._heard = ""
        self._link.write(f"{line}\n".encode("ascii"))
        pattern = re.compile(f"{re.escape(line)}(.*?){re.escape(PROMPT)}", re.DOTALL)
        match = self._await(pattern, timeout_s)
        if match is None:
            return None
        self._heard = self._heard[match.end() :]
        return Reply([text for part in match[1].splitlines() if (text := part.strip())])

    def _await(self, pattern: re.Pattern[str], timeout_s: float) -> re.Match[str] | None:
        deadline_s = time.monotonic() + timeout_s
        while True:
            left_s = deadline_s - time.monotonic()
            self.listen()
            self._check_assertion()
            if (match := pattern.search(self._heard)) or left_s <= 0:
                return match
            wait_for_input([self._link], min(left_s, _LONGEST_WAIT_S))
            self._tap(b"", time.monotonic_ns())

    def _check_assertion(self) -> None:
        if assertion := _ASSERTION.search(self._heard):
            words = assertion[0].replace(PROMPT, "").strip()
            raise NeedsResetError(f'The firmware halted with "{words}"')

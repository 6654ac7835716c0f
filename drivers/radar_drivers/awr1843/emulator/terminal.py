"""The firmware's side of the command port: echo, line buffer and slow replies. It does no I/O."""

from collections.abc import Iterable

from radar_drivers.awr1843.commands import MAX_LINE_BYTES, PROMPT
from radar_drivers.awr1843.wire import COMMAND_BAUD, byte_time_s

_PIECE_BYTES = 8
_PIECE_NS = round(_PIECE_BYTES * byte_time_s(COMMAND_BAUD) * 1e9)


class Terminal:
    """Deaf from the end of a line until the last byte of the next prompt has gone out."""

    def __init__(self) -> None:
        self._line = bytearray()
        self._output = bytearray()
        self._due_ns = 0
        self._listening = False
        self._prompting = False

    @property
    def next_event_ns(self) -> int | None:
        return self._due_ns if self._output else None

    def receive(self, data: bytes) -> str | None:
        """The line that `data` completes, if any. What follows its end is lost."""
        for byte in data if self._listening else b"":
            self._output += b"\r\n" if byte == ord("\r") else bytes([byte])
            if byte not in b"\r\n":
                self._line.append(byte)
            if byte in b"\r\n" or len(self._line) > MAX_LINE_BYTES:
                line = self._line[:MAX_LINE_BYTES].decode("latin-1")
                self._line.clear()
                self._listening = False
                return line
        return None

    def print(self, lines: Iterable[str]) -> None:
        self._output += "".join(f"{line}\n\r" for line in lines).encode("latin-1")

    def prompt(self) -> None:
        self._output += PROMPT.encode()
        self._prompting = True

    def transmit(self, now_ns: int) -> bytes:
        """The next piece of output, if it is due."""
        if not self._output or now_ns < self._due_ns:
            return b""
        piece = bytes(self._output[:_PIECE_BYTES])
        del self._output[:_PIECE_BYTES]
        self._due_ns = now_ns + _PIECE_NS
        if self._prompting and not self._output:
            self._listening, self._prompting = True, False
        return piece

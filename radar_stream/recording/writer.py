"""Writes one file of a recording."""

import os
from contextlib import suppress
from pathlib import Path

import msgspec
from mcap.writer import Writer

from radar_stream import messages
from radar_stream.messages import Message, pack_array
from radar_stream.recording.schema import (
    CHANNELS,
    FORMAT_VERSION,
    INPUT_TOPICS,
    PROFILE,
    RAW_TOPIC,
    AnyInput,
    Raw,
    Setup,
    checksum,
)

_ENCODER = msgspec.msgpack.Encoder(enc_hook=pack_array)
_NO_SCHEMA = 0


class PartWriter:
    """Never opens a file that exists. Raises only `OSError`, after which it can only be closed."""

    def __init__(self, path: Path, setup: Setup) -> None:
        self.path = path
        self._file = path.open("xb")
        self._mcap = Writer(self._file)
        self._mcap.start(PROFILE, f"{PROFILE} {setup.program_version}")
        version, text = str(FORMAT_VERSION), msgspec.json.encode(setup).decode()
        fields = {"format_version": version, "setup": text, "crc32": checksum(version, text)}
        self._mcap.add_metadata(PROFILE, fields)
        topics = {kind: messages.topic(kind, setup.sensor).decode() for kind in CHANNELS.values()}
        self._channels = {
            kind: self._mcap.register_channel(topic, "msgpack", _NO_SCHEMA)
            for kind, topic in topics.items()
        }

    @property
    def size_bytes(self) -> int:
        return self._file.tell()

    def add_raw(self, read: Raw, to_unix_ns: int) -> None:
        self._add(RAW_TOPIC, _ENCODER.encode(read), read.received_ns + to_unix_ns)

    def add_input(self, entry: AnyInput, unix_ns: int) -> None:
        self._add(INPUT_TOPICS[type(entry)], _ENCODER.encode(entry), unix_ns)

    def add_message(self, message: Message) -> None:
        self._add(message.kind, messages.encode(message)[1], message.stamp_ns)

    def flush(self) -> None:
        """Hand everything to the system, where it outlives this process."""
        self._mcap.flush()  # type: ignore[no-untyped-call]

    def descriptor(self) -> int:
        """A new one, for whoever syncs the file, and may do so after it is closed."""
        return os.dup(self._file.fileno())

    def finish(self) -> None:
        self._mcap.finish()  # type: ignore[no-untyped-call]
        self._file.flush()

    def close(self) -> None:
        with suppress(OSError):
            self._file.close()

    def _add(self, kind: str, data: bytes, unix_ns: int) -> None:
        time_ns = max(unix_ns, 0)  # A board with no clock may think that 1970 has just begun.
        self._mcap.add_message(self._channels[kind], time_ns, data, time_ns)

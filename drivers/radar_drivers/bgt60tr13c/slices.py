"""A slice is one read of the chip's FIFO: 12-bit samples, packed, with the antenna fastest."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from radar_drivers.bgt60tr13c.chip import FIFO_SAMPLES
from radar_drivers.bgt60tr13c.wire import FIRST, LAST, MAX_PAYLOAD_BYTES, TIMESTAMP_BYTES

MAX_SLICE_SAMPLES = FIFO_SAMPLES // 2  # The other half fills while this one is read.
_MIN_SLICE_SAMPLES = 256  # Unless the frame is smaller. Interrupts would come too thick.


def packed_bytes(samples: int) -> int:
    return samples * 3 // 2


def cut(data: bytes) -> Iterator[tuple[int, bytes]]:
    """The flags and the payload of each packet of a slice."""
    for start in range(0, len(data), MAX_PAYLOAD_BYTES):
        end = start + MAX_PAYLOAD_BYTES
        yield (FIRST if start == 0 else 0) | (LAST if end >= len(data) else 0), data[start:end]


def has_room_for_timestamp(slice_samples: int) -> bool:
    """The firmware cannot cut a timestamp in two."""
    room_bytes = -packed_bytes(slice_samples) % MAX_PAYLOAD_BYTES
    return room_bytes >= TIMESTAMP_BYTES


def choose_slice_samples(frame_samples: int) -> int:
    """The longest slice that divides a frame, so that no frame waits for the next. Else 0."""
    shortest = min(frame_samples, _MIN_SLICE_SAMPLES)
    for samples in range(MAX_SLICE_SAMPLES, shortest - 1, -2):
        if frame_samples % samples == 0 and has_room_for_timestamp(samples):
            return samples
    return 0


def unpack(data: bytes, shape: tuple[int, int, int]) -> NDArray[np.uint16]:
    """A frame's bytes to its samples, by antenna, chirp and sample."""
    pairs = len(data) // 3
    # Each sample lies within two neighbouring bytes, which a strided view reads as one number.
    first, second = (np.ndarray(pairs, ">u2", data, offset, (3,)) for offset in (0, 1))
    samples = np.empty((pairs, 2), np.uint16)
    np.right_shift(first, 4, out=samples[:, 0])
    np.bitwise_and(second, 0xFFF, out=samples[:, 1])
    return np.ascontiguousarray(samples.reshape(-1, shape[0]).T).reshape(shape)


def in_wire_order(samples: NDArray[np.uint16]) -> NDArray[np.uint16]:
    return samples.transpose(1, 2, 0).ravel()


def pack(stream: NDArray[np.uint16]) -> bytes:
    """An even number of samples, already in the order of the wire."""
    first, second = stream[0::2], stream[1::2]
    triples = np.stack([first >> 4, first << 4 | second >> 8, second], axis=1)
    return triples.astype(np.uint8).tobytes()

"""The emulated board, which must be as hard to please as a real one."""

import json
import logging
from itertools import count, islice

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from radar_drivers.bgt60tr13c import Hardware, default_profile, looped
from radar_drivers.bgt60tr13c.emulator.firmware import Firmware
from radar_drivers.bgt60tr13c.emulator.sources import empty_scene
from radar_drivers.bgt60tr13c.requests import DIALECTS
from radar_drivers.bgt60tr13c.wire import DataPacket, Request, is_sound
from radar_drivers.frames import RawFrame

ASK = DIALECTS[4]
GESTURE = default_profile()
SECOND_NS = 10**9


@pytest.fixture
def board():
    return Firmware(empty_scene, Hardware(), 0)


def status(board, data, now_ns=0):
    board.receive(data if isinstance(data, bytes) else data.encode(), now_ns)
    return board.output(now_ns)[1]


def start(board, profile=GESTURE, fifo_limit=None):
    words = profile.start_words(fifo_limit or profile.slice_samples)
    requests = ASK.configure_data(profile.slice_samples), ASK.start_data(), ASK.run_spi(words)
    assert [status(board, request) for request in requests] == [0, 0, 0]


@pytest.mark.parametrize(
    ("request_", "refusal"),
    [
        (ASK.board_info().encode()[:5], 0x80),
        (ASK.board_info().encode()[:-1] + b"\0", 0x84),
        (DIALECTS[3].board_info(), 0x85),
        (Request(0x40, 0x55, 0), 0x86),
        (Request(0x40, 0x20, 0x0103, 0x0130, bytes(4090)), 0x82),
        (ASK.run_spi([0] * 256), 0x88),
        (Request(0x40, 0x20, 0x0301, 0x0520), 0x8E),
        (ASK.configure_data(6143), 0x03),
        (ASK.configure_data(6144)._replace(selector=1), 0x06),
        (ASK.start_data(), 0x15),
    ],
    ids=lambda value: hex(value) if isinstance(value, int) else "",
)
def test_refusals(board, request_, refusal):
    assert status(board, request_) == refusal
    assert status(board, ASK.board_info()) == 0


def test_a_payload_gets_200_ms(board):
    board.receive(ASK.configure_data(64).encode()[:12], 0)
    assert board.output(0) == b""
    assert status(board, b"", board.next_event_ns) == 0x81


@given(st.lists(st.tuples(
    st.sampled_from([0x40, 0x43, 0xC0]),
    st.sampled_from([0x0D, 0x20, 0x80]),
    st.sampled_from([0, 1, 2, 3, 4, 0x0103]),
    st.sampled_from([0, 0x0130, 0x0230, 0x0310, 0x0410, 0x0520]),
    st.binary(max_size=13),
)))  # fmt: skip
def test_any_request_gets_a_sound_response(requests):
    board = Firmware(empty_scene, Hardware(), 0)
    for kind, code, value, selector, payload in requests:
        rest = (b"", len(payload)) if kind == 0xC0 else (payload, 0)
        board.receive(Request(kind, code, value, selector, *rest).encode(), 0)
        response = board.output(0)
        assert (response[0], is_sound(response)) == (kind, True)


def test_shape_and_timing_come_from_the_registers(board, edited):
    start(board, edited(rx_antennas=(2,), num_chirps_per_frame=4, frame_repetition_time_s=0.25))
    packets = [DataPacket.decode(each) for each in iter(lambda: board.output(9 * 10**8), b"")]
    assert [len(packet.payload) for packet in packets] == [64 * 4 * 3 // 2] * 4
    assert np.diff([packet.time_us for packet in packets]) == pytest.approx(250_000, rel=0.005)


def test_a_fifo_limit_that_is_not_the_slice_length_gives_silence(board):
    start(board, fifo_limit=3072)
    assert board.output(SECOND_NS) == b""
    assert "FIFO limit" in board.mistakes[0]


@pytest.mark.parametrize(("blocked_s", "first_byte"), [(0.5, b"\xd1"), (1, b"\xdf"), (3, b"")])
def test_an_unread_port_overflows_and_at_last_falls_silent(board, blocked_s, first_byte):
    start(board)
    board.sender.note_blocked(1)
    assert board.output(round(blocked_s * SECOND_NS))[:1] == first_byte


def test_after_an_overflow_the_chip_needs_a_reset(board):
    start(board)
    board.sender.overflow(0)
    board.receive(ASK.run_spi([2 << 25], results=True).encode(), 0)
    assert board.output(0)[7] & 0b1000
    start(board)
    assert board.output(SECOND_NS) == b""
    assert board.mistakes == ["The chip was started again without a reset."]


def test_a_recording_loops_and_is_fitted_to_another_profile_with_a_warning(edited, caplog):
    frames = [RawFrame(0, np.full((3, 32, 64), n, np.uint16), GESTURE.chirps) for n in range(2)]
    source = looped(frames)
    assert [samples.max() for samples in islice(source(GESTURE.chirps), 5)] == [0, 1, 0, 1, 0]
    assert not caplog.records
    with caplog.at_level(logging.WARNING):
        other = edited(rx_antennas=(1,), num_samples_per_chirp=128).chirps
        assert next(source(other)).shape == (1, 32, 128)
    assert "--profile" in caplog.text


def trace_scene(chirps):
    antennas, *others = chirps.shape
    size = np.prod(chirps.shape)
    for frame in count():
        stream = (7 * np.arange(frame * size, (frame + 1) * size) + 3) % 4093
        yield stream.astype(np.uint16).reshape(*others, antennas).transpose(2, 0, 1)


def test_every_request_of_infineons_sdk_is_answered_as_it_expects(real_data):
    files = sorted((real_data / "bgt60/traces").iterdir())
    assert files
    for file in files:
        protocol = 3 if "protocol3" in file.name else 4
        uuid = bytes(range(16)).hex()
        board = Firmware(trace_scene, Hardware(protocol=protocol, uuid=uuid), 0)
        for each in json.loads(file.read_bytes())["packets"]:
            recorded = bytes.fromhex(each["hex"])
            if each["kind"] == "request":
                board.receive(recorded, 0)
            elif each["kind"] == "response":
                response = board.output(0)
                has_name_or_version = b"Radar" in recorded or b"2.9.0" in recorded
                assert response == recorded or (has_name_or_version and response[1] == 0), file
            elif recorded[0] != 0xDF and "lost" not in file.name:
                sent = DataPacket.decode(board.output(10 * SECOND_NS))
                assert sent.payload == DataPacket.decode(recorded).payload, file
        assert board.mistakes == [], file

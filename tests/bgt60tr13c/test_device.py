"""The driver against the emulator, through pseudo-terminals and sockets."""

import random
import time
from itertools import pairwise

import pytest

from radar_drivers.bgt60tr13c import Bgt60tr13c, Emulator, Hardware, default_profile
from radar_drivers.bgt60tr13c.requests import DIALECTS
from radar_drivers.errors import DeviceError, InputError
from radar_drivers.serial_link import SerialLink
from radar_drivers.virtual_ports import TerminalPort

PATIENT = {"patience_s": 20}


def take(radar, wanted):
    frames = []
    while len(frames) < wanted:
        frames += radar.read()
    return frames


def take_past_a_restart(radar):
    frames, restarts = [], radar.counters.restarts
    while radar.counters.restarts == restarts:
        frames += radar.read(0.05)
    return frames + take(radar, 2)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"sockets": True},
        {"hardware": Hardware(protocol=3)},
        {"hardware": Hardware(protocol=3, info_by_transfer=False)},
    ],
    ids=["terminal", "socket", "protocol-3", "oldest-protocol-3"],
)
def test_frames_arrive_exactly_and_leaving_stops_the_chip(options, profile, scene, numbers_of):
    with Emulator(scene, **options) as board:
        with Bgt60tr13c(profile, board.port, **PATIENT) as radar:
            assert numbers_of(take(radar, 4))[:4] == [0, 1, 2, 3]
        assert (board.firmware.sensor.run, board.firmware.mistakes) == (None, [])
    assert radar.identity.uuid == Hardware().uuid
    assert radar.identity.protocol == options.get("hardware", Hardware()).protocol
    assert radar.identity.name.startswith("Radar Baseboard MCU7")


def test_random_losses_never_shift_a_frame(profile, scene, numbers_of):
    chance, frames = random.Random(7), []
    with Emulator(scene) as board, Bgt60tr13c(profile, board.port, patience_s=0.5) as radar:
        for _ in range(15):
            board.lose(int(20_000 ** chance.random()), after_bytes=chance.randrange(10_000))
            frames += take(radar, 3)
    numbers = numbers_of(frames)
    assert numbers == sorted(set(numbers))
    assert radar.counters.missed_frames > 0
    assert board.firmware.mistakes == []


@pytest.mark.parametrize("fault", [Emulator.overflow, Emulator.stall, Emulator.reboot])
def test_recovery(fault, profile, scene, numbers_of):
    with Emulator(scene) as board, Bgt60tr13c(profile, board.port, patience_s=0.5) as radar:
        frames = take(radar, 2)
        fault(board)
        frames += take_past_a_restart(radar)
    assert numbers_of(frames) == sorted(set(numbers_of(frames)))
    assert all(a.raw.time_ns < b.raw.time_ns for a, b in pairwise(frames))
    assert radar.counters.missed_frames > 0
    assert board.firmware.mistakes == []


def test_a_reader_that_pauses_too_long_recovers(edited, scene, numbers_of):
    profile = edited(num_samples_per_chirp=256)
    with Emulator(scene) as board, Bgt60tr13c(profile, board.port, patience_s=2) as radar:
        while not radar.counters.restarts:
            time.sleep(0.5)
            numbers_of(take(radar, 8))
        assert numbers_of(take(radar, 2))


def test_a_board_left_streaming_gives_no_stale_frame(profile, edited, scene, numbers_of):
    earlier, ask = edited(num_samples_per_chirp=128), DIALECTS[4]
    size = earlier.slice_samples
    with Emulator(scene) as board:
        link = SerialLink(board.port, 921_600)
        for request in ask.configure_data(size), ask.start_data():
            link.write(request.encode())
        link.write(ask.run_spi(earlier.start_words(size)).encode())
        while len(link.receive(1)) < 100:
            pass
        link.close()
        time.sleep(0.2)
        with Bgt60tr13c(profile, board.port, patience_s=2) as radar:
            assert numbers_of(take(radar, 2))[0] > 0


def test_a_board_that_leaves_the_bus_and_returns_is_found_again(scene, numbers_of, tmp_path):
    radar = Bgt60tr13c(default_profile(), str(tmp_path / "port"), **PATIENT)
    with Emulator(scene, link=tmp_path):
        frames = take(radar.__enter__(), 1)
    frames += radar.read(0.3)
    with Emulator(scene, link=tmp_path):
        frames += take_past_a_restart(radar)
        radar.__exit__()
    assert numbers_of(frames) == sorted(set(numbers_of(frames)))


def test_a_lost_response_on_opening_is_asked_for_again(scene, numbers_of):
    with Emulator(scene) as board:
        board.lose(3, after_bytes=5)
        with Bgt60tr13c(default_profile(), board.port) as radar:
            assert numbers_of(take(radar, 1))[0] == 0


def test_a_chip_that_answers_but_sends_nothing_is_a_failure_of_its_own():
    with (
        Emulator(lambda _: iter(())) as board,
        Bgt60tr13c(default_profile(), board.port, patience_s=0.3) as radar,
        pytest.raises(DeviceError, match="answers but sends no data"),
    ):
        take(radar, 1)


@pytest.mark.parametrize(
    ("hardware", "uuid", "error", "words"),
    [
        (Hardware(chip_id=0x000504), None, InputError, "chip ID 0x000504"),
        (Hardware(chip_id=None), None, DeviceError, "no BGT60 sensor"),
        (Hardware(), "0" * 32, DeviceError, f"No board has.*{Hardware().uuid}"),
        (Hardware(), "mine", InputError, "not a board's UUID"),
    ],
)
def test_the_wrong_board_is_refused(hardware, uuid, error, words):
    with (
        Emulator(hardware=hardware) as board,
        pytest.raises(error, match=words),
        Bgt60tr13c(default_profile(), board.port, uuid=uuid, **PATIENT),
    ):
        pass


def test_a_busy_port_points_at_the_gui():
    with (
        Emulator() as board,
        Bgt60tr13c(default_profile(), board.port, **PATIENT),
        pytest.raises(DeviceError, match="Close Radar Fusion GUI"),
        Bgt60tr13c(default_profile(), board.port),
    ):
        pass


def test_a_port_with_nothing_behind_it():
    port = TerminalPort()
    with (
        pytest.raises(DeviceError, match=r"Nothing on .* answers"),
        Bgt60tr13c(default_profile(), port.name, patience_s=0.05),
    ):
        pass
    port.close()

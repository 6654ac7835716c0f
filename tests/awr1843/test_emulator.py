"""Serving the emulator: links, sockets and the background thread."""

import os
from contextlib import closing

import pytest

from radar_drivers.awr1843 import Awr1843, Emulator
from radar_drivers.awr1843.console import Console
from radar_drivers.errors import DeviceError, InputError
from radar_drivers.serial_link import SerialLink
from radar_drivers.virtual_ports import TerminalPort


def test_links_serve_a_driver_and_are_removed(tmp_path, quick, take):
    folder = tmp_path / "new/radar"
    with Emulator(link=folder) as board:
        assert (board.port, board.data_port) == (str(folder / "port"), str(folder / "data-port"))
        with Awr1843(quick(), board.port, board.data_port, patience_s=20) as radar:
            assert take(radar, 1)
    assert list(folder.iterdir()) == []


@pytest.mark.parametrize(
    "make", [lambda path: path.write_text("mine"), lambda path: path.symlink_to("ttyACM1")]
)
def test_a_users_files_are_never_replaced(tmp_path, make):
    make(tmp_path / "data-port")
    before = os.lstat(tmp_path / "data-port")
    with pytest.raises(InputError, match="not an emulator's link"), Emulator(link=tmp_path):
        pass
    assert [os.lstat(path).st_ino for path in tmp_path.iterdir()] == [before.st_ino]


def test_stale_links_are_replaced_but_live_ones_are_not(tmp_path):
    with closing(TerminalPort()) as dead:
        (tmp_path / "port").symlink_to(dead.name)
    with Emulator(link=tmp_path):
        with pytest.raises(InputError, match="Another emulator"), Emulator(link=tmp_path):
            pass
        assert (tmp_path / "port").is_char_device()


def test_sockets_cannot_be_linked(tmp_path):
    with pytest.raises(InputError, match="socket://"), Emulator(link=tmp_path, sockets=True):
        pass


def test_sockets_serve_one_host_at_a_time(quick, take):
    with Emulator(sockets=True) as board:
        first, second = (
            Awr1843(quick(), board.port, board.data_port, patience_s=20) for _ in range(2)
        )
        with first, pytest.raises(DeviceError, match="another program"), second:
            pass
        with second:
            assert take(second, 1)


def test_a_failing_source_reaches_the_caller(quick):
    def scene(_):
        raise InputError("no scene")

    with Emulator(scene) as board, closing(SerialLink(board.port, 115200)) as link:
        console = Console(link, timeout_s=20)
        console.greet()
        for command in quick().commands[:-1]:
            console.ask(str(command))
        link.write(b"sensorStart\n")
        with pytest.raises(InputError, match="no scene"):
            board.wait(20)

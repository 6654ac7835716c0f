"""The emulated firmware, without ports and on a clock of the test's own."""

from itertools import islice, repeat

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from radar_drivers.awr1843 import PacketParser, capture_times, default_profile, looped
from radar_drivers.awr1843.commands import ARGUMENT_COUNTS
from radar_drivers.awr1843.emulator.firmware import Firmware
from radar_drivers.awr1843.emulator.sources import empty_scene
from radar_drivers.errors import InputError
from radar_drivers.frames import PointCloud

PROMPT = b"mmwDemo:/>"
MS = 1_000_000


class Bench:
    def __init__(self, source=empty_scene, sdk="3.6"):
        self.now_ns = 0
        self.firmware = Firmware(source, 0, sdk)
        self.banner = b"".join(self.pieces())

    def pieces(self):
        while piece := self.firmware.command_output(self.now_ns):
            self.now_ns += MS
            yield piece

    def send(self, data):
        self.firmware.receive(data, self.now_ns)
        return b"".join(self.pieces())

    def ask(self, line):
        return self.send(f"{line}\n".encode()).decode()[len(line) + 1 :]

    def configure(self, profile=None):
        """Send all but sensorStart."""
        return [self.ask(str(command)) for command in (profile or default_profile()).commands[:-1]]

    def start(self, profile=None):
        self.configure(profile)
        return self.ask("sensorStart")

    def raw_packets(self):
        while (due_ns := self.firmware.next_event_ns) is not None and not self.firmware.halted:
            self.now_ns = max(self.now_ns, due_ns)
            yield self.firmware.data_output(self.now_ns)

    def packets(self, wanted):
        parser = PacketParser()
        return parser.feed(b"".join(islice(self.raw_packets(), wanted))) + parser.flush()


def test_boot_and_a_reply_byte_for_byte():
    bench = Bench(sdk="3.5.0.4")
    stars = b"*" * 42 + b"\n\r"
    assert bench.banner == stars + b"xWR18xx MMW Demo 03.05.00.04\n\r" + stars + PROMPT
    assert bench.send(b"flushCfg\n") == b"flushCfg\nDone\n\r" + PROMPT
    assert bench.send(b"\r") == b"\r\n" + PROMPT
    assert bench.firmware.next_event_ns is None


def test_replies_come_in_pieces_and_input_before_the_prompt_is_lost():
    bench = Bench()
    bench.firmware.receive(b"flushCfg\nversion\n", 0)
    bench.firmware.receive(b"sensor", 0)
    assert list(bench.pieces()) == [b"flushCfg", b"\nDone\n\rm", b"mwDemo:/", b">"]
    assert "'Stop' is not recognized" in bench.ask("Stop")


@pytest.mark.parametrize(
    ("line", "reply"),
    [
        ("% note", "Skipped"),
        (" % note", "'%' is not recognized as a CLI command"),
        ("FLUSHCFG", "'FLUSHCFG' is not recognized as a CLI command"),
        ("adcCfg\t2 1", "'adcCfg\t2' is not recognized as a CLI command"),
        ("adcCfg  two   1", "Done"),
        ("adcCfg 2 1 % note", "Error: Invalid usage of the CLI command\n\rError -1"),
        ("chirpCfg 0 0 0 0 0 0 0 1", "Error -1"),
        ("calibData 1 1 0", "Error -1"),
        ("sensorStop", "Ignored: Sensor is already stopped\n\rDone"),
        ("configDataPort 4000000 0", "Ignored: Invalid baud rate (4000000) specified\n\rDone"),
        ("queryDemoStatus", "Sensor State: 0\n\rData port baud rate: 921600\n\rDone"),
    ],
)
def test_replies(line, reply):
    assert Bench().ask(line) == f"{reply}\n\rmmwDemo:/>"


@pytest.mark.parametrize(
    ("ran", "sent", "line", "words"),
    [
        (False, "full", "sensorStart", "Init Calibration Status = 0x1ffe\n\rDone"),
        (False, "part", "sensorStart", "Full configuration must be provided"),
        (False, "none", "sensorStart 0", "Full configuration must be provided"),
        (False, "full", "sensorStart 0", "complete new configuration"),
        (True, "none", "sensorStart 0", "Done"),
        (True, "none", "sensorStart", "provided no configuration"),
        (True, "full", "sensorStart", "Done"),
        (True, "full", "sensorStart 0", "complete new configuration"),
        (True, "part", "sensorStart", "partial configuration"),
        (True, "part", "sensorStart 0", "partial configuration"),
        (True, "full", "sensorStart 1", "Reconfig is not supported"),
    ],
)
def test_the_state_table(ran, sent, line, words):
    bench = Bench()
    if ran:
        bench.start()
        bench.ask("sensorStop")
    if sent == "full":
        bench.configure()
    elif sent == "part":
        bench.ask("clutterRemoval -1 0")
    assert words in bench.ask(line)
    assert len(bench.packets(1)) == words.endswith("Done")


def test_while_running_some_settings_apply_and_others_are_ignored():
    bench = Bench()
    bench.start()
    assert "already started" in bench.ask("sensorStart")
    assert "not allowed after sensor has started" in bench.ask("analogMonitor 0 0")
    bench.ask("guiMonitor -1 1 1 0 0 0 0")
    assert [packet.tlv_types for packet in bench.packets(2)] == [(1, 6, 9), (1, 2)]


def test_calib_data_is_unknown_before_3_5_and_mandatory_after(edited):
    assert "not recognized" in Bench(sdk="3.4").configure()[-1]
    assert "Done" in Bench(sdk="3.4").start(edited(calibData=None))
    assert "Full configuration" in Bench(sdk="3.5").start(edited(calibData=None))


def test_an_illegal_chirp_fails_only_at_the_start(edited):
    bench = Bench()
    replies = bench.configure(edited(profileCfg="0 77 15 7 40 0 0 25 1 128 3200 0 0 30"))
    assert all("Done" in reply for reply in replies)
    assert "Error -1" in bench.ask("sensorStart")
    assert "Sensor State: 1" in bench.ask("queryDemoStatus")


def test_changing_the_channels_halts_it_until_a_reset(edited):
    bench = Bench()
    bench.start(edited(channelCfg="15 5 0"))
    reply = bench.start()
    assert reply.startswith("Exception: ")
    assert "mmwDemo" not in reply
    assert bench.send(b"\n") == b""
    bench.firmware.reset(bench.now_ns)
    assert b"".join(bench.pieces()) == bench.banner
    assert "Done" in bench.start()


def test_one_point_too_many_for_the_uart_halts_it():
    budget = default_profile().max_points_per_frame
    bench = Bench(lambda _: (np.ones((n, 5), np.float32) for n in (budget, budget + 1, 1)))
    bench.start()
    assert [len(packet.points) for packet in bench.packets(3)] == [budget]
    assert b"Obj Det DPC Exception" in b"".join(bench.pieces())


def test_a_packet_has_tis_axes_and_garbage_for_padding():
    bench = Bench(lambda _: repeat(np.array([[2, 1, 0.5, -1, 20]], np.float32)))
    bench.start()
    first, second = islice(bench.raw_packets(), 2)
    assert np.frombuffer(first, "<f4", 4, 48).tolist() == [-1, 2, 0.5, -1]
    assert first[-8:] != second[-8:]


def test_frame_numbers_survive_a_stop_and_a_frame_limit_ends_the_run(edited):
    bench = Bench()
    profile = edited(frameCfg="0 2 128 2 100 1 0")
    bench.start(profile)
    first = bench.packets(5)
    bench.start(profile)
    assert [packet.frame_number for packet in first + bench.packets(5)] == [1, 2, 3, 4]


def test_a_looped_capture_keeps_its_pace_and_counts_on(caplog):
    points = np.array([[1, 0, 0, 0.5, 9], [1, 0, 0, 6, 9]], np.float32)
    bench = Bench(looped([PointCloud(ms * MS, points) for ms in (0, 50, 100, 200)]))
    bench.start()
    packets = bench.packets(6)
    assert [round(ns / MS) for ns, _ in capture_times(packets)] == [0, 50, 100, 200, 250, 300]
    assert [packet.frame_number for packet in packets] == [1, 2, 3, 4, 5, 6]
    wrapped_mps = 6 - 2 * default_profile().max_doppler_mps
    assert packets[5].points[:, 3] == pytest.approx([0.5, wrapped_mps])
    assert "another profile" in caplog.text


def test_a_capture_that_fits_the_profile_brings_no_warning(caplog):
    points = np.array([[1, 0, 0, 3 * default_profile().doppler_step_mps, 9]], np.float32)
    assert "Done" in Bench(looped([PointCloud(n * 100 * MS, points) for n in range(3)])).start()
    assert caplog.text == ""


def test_bad_settings_are_refused():
    with pytest.raises(InputError, match="no frames"):
        looped([])
    with pytest.raises(InputError, match="SDK 3"):
        Bench(sdk="2.1")


@given(st.sampled_from(sorted(ARGUMENT_COUNTS)), st.data())
def test_no_setting_breaks_the_emulator(name, data):
    values = st.sampled_from(["-1", "0", "1", "2", "7", "999999999", "x"])
    size = ARGUMENT_COUNTS[name]
    bench = Bench()
    bench.configure()
    bench.ask(" ".join([name, *data.draw(st.lists(values, min_size=size, max_size=size))]))
    assert bench.ask("sensorStart").endswith("mmwDemo:/>")

"""Each cause is set up twice, on pseudo-terminals: once for `doctor`, and once for `run`."""

import ctypes.util
import json
import os
import random
import re
import shutil
import signal
import sys
from contextlib import ExitStack, closing
from itertools import repeat
from pathlib import Path

import numpy as np
import pytest
from serial.tools import list_ports

from radar_drivers import awr1843, bgt60tr13c
from radar_drivers.awr1843.emulator import terminal
from radar_drivers.serial_link import SerialLink
from radar_drivers.virtual_ports import TerminalPort

PROFILE = awr1843.default_profile().text
TI = ("--device", "awr1843", "--odometry", "doppler")


class Bench:
    """Its methods without an underscore are the causes, and return the commands' options."""

    def __init__(self, folder, stack, monkeypatch):
        folder.mkdir()
        self.folder, self._stack, self._monkeypatch = folder, stack, monkeypatch
        self.command = (sys.executable, "-m", "radar_stream")

    def _ti(self, **options):
        self._board = self._stack.enter_context(awr1843.Emulator(link=self.folder, **options))
        return (*TI, "--port", self._board.port, "--data-port", self._board.data_port)

    def _infineon(self, *source, **options):
        emulator = bgt60tr13c.Emulator(*source, link=self.folder, **options)
        self._board = self._stack.enter_context(emulator)
        return ("--device", "bgt60tr13c", "--port", self._board.port, "--rotate", "0")

    def _profile(self, text):
        (self.folder / "mine.cfg").write_text(text)
        return ("--profile", self.folder / "mine.cfg")

    def _ahead_on_the_path(self, name, text):
        (self.folder / name).parent.mkdir()
        (self.folder / name).write_text(text)
        self.command = ("env", f"PYTHONPATH={self.folder}", *self.command)

    def no_ti_board(self):
        if any(port.vid for port in list_ports.comports()):
            pytest.skip("a real board may be on USB")
        return TI

    def charge_only_cable(self):
        self.no_ti_board()
        return ("--device", "bgt60tr13c")

    def permissions(self):
        options = self._ti()
        Path(self._board.port).chmod(0)
        if os.geteuid() == 0:
            if not shutil.which("setpriv"):
                pytest.skip("root opens any port, and there is no setpriv to end that")
            self.command = ("setpriv", "--bounding-set=-dac_override", *self.command)
        return options

    def busy_port(self):
        options = self._infineon()
        self._stack.enter_context(closing(SerialLink(self._board.port, 115200)))
        return options

    def no_prompt(self):
        for name in ("port", "data-port"):
            port = self._stack.enter_context(closing(TerminalPort()))
            (self.folder / name).symlink_to(port.name)
        return (*TI, "--port", self.folder / "port", "--data-port", self.folder / "data-port")

    def swapped_ports(self):
        self._ti()
        return (*TI, "--port", self._board.data_port, "--data-port", self._board.port)

    def wrong_baud(self):
        """A pseudo-terminal has no speed, so this is what a UART makes of the wrong one."""
        return self._ti(damage=lambda packet: random.Random(0).randbytes(len(packet) // 8))

    def other_firmware(self):
        self._monkeypatch.setattr(terminal, "PROMPT", "MrrTIDesign:/>")
        return self._ti()

    def profile_for_another_sdk(self):
        lines = re.sub(r"cfar(Fov)?Cfg.*\n", "", PROFILE) + "cfarCfg -1 0 0 8 4 4 0 5120\n"
        return (*self._ti(), *self._profile(lines))

    def needed_reset(self):
        options = self._ti()
        earlier = awr1843.parse_profile(PROFILE.replace("channelCfg 15 7", "channelCfg 7 7"))
        with awr1843.Awr1843(earlier, self._board.port, self._board.data_port, patience_s=30):
            return options

    def no_shield(self):
        return self._infineon(hardware=bgt60tr13c.Hardware(chip_id=None))

    def chip_without_data(self):
        return self._infineon(damage=lambda packet: b"" if packet[0] >> 4 == 0xD else packet)

    def clipping(self):
        samples = np.full(bgt60tr13c.default_profile().chirps.shape, 2048, np.uint16)
        samples[0, :, :12] = 0
        return self._infineon(lambda chirps: repeat(samples))

    def no_cuda(self):
        if ctypes.util.find_library("cuda"):
            pytest.skip("an NVIDIA driver is installed")
        return (*self._infineon(), "--provider", "cuda")

    def both_runtimes(self):
        for name in ("onnxruntime", "onnxruntime_gpu"):
            self._ahead_on_the_path(f"{name}-1.0.dist-info/METADATA", "Version: 1.0\n")
        return self._infineon()

    def half_a_runtime(self):
        self._ahead_on_the_path("onnxruntime/__init__.py", "")
        return self._infineon()


CAUSES = [
    (Bench.no_ti_board, "problem", "No TI radar board.*5 V supply.*cable carries data"),
    (Bench.charge_only_cable, "problem", "charge-only cable.*try another cable"),
    (Bench.permissions, "problem", "permission denied. Join the group"),
    (Bench.busy_port, "problem", "another program is using it. Close"),
    (Bench.no_prompt, "problem", "no prompt.*5 V supply.*SOP jumpers.*demo is flashed"),
    (Bench.swapped_ports, "problem", r"swapped. Use --port \S+/port --data-port \S+/data-port"),
    (Bench.wrong_baud, "problem", "hold no packet. Check .* 921600 baud"),
    (Bench.other_firmware, "problem", "medium-range radar lab.*flash that firmware"),
    (Bench.profile_for_another_sdk, "problem", "SDK 1 or 2, but .*SDK 03.06.*Give a --profile"),
    (Bench.needed_reset, "problem", "firmware halted.*Press its NRST"),
    (Bench.no_shield, "problem", "no BGT60 sensor.*Seat the shield"),
    (Bench.chip_without_data, "problem", "answers but sends no data. Seat the shield"),
    (Bench.clipping, "warning", "RX1 clips.*lower if_gain_dB"),
    (Bench.no_cuda, "problem", "CUDA was asked for.*--provider cpu"),
    (Bench.both_runtimes, "problem", "Both onnxruntime 1.0 and onnxruntime-gpu.*pip uninstall"),
    (Bench.half_a_runtime, "problem", "ONNX Runtime does not load.*pip uninstall"),
]


def gist(text, bench):
    """Without what differs between the two benches."""
    return re.sub(r"the \d+ bytes", "the bytes", text.replace(str(bench.folder), "FOLDER"))


@pytest.mark.parametrize(("cause", "level", "words"), CAUSES, ids=[c[0].__name__ for c in CAUSES])
def test_doctor_names_the_cause_and_its_fix_as_run_does(
    start, wait_for, tmp_path, monkeypatch, cause, level, words
):
    with ExitStack() as stack:
        first, second = (Bench(tmp_path / name, stack, monkeypatch) for name in ("a", "b"))
        examined, served = cause(first), cause(second)
        doctor = start("doctor", "--json", *examined, command=first.command)
        run = start("run", "--publish", "tcp://127.0.0.1:*", *served, command=second.command)

        result = doctor.finish()
        findings = json.loads(result.stdout)["findings"]
        [finding] = [each for each in findings if re.search(words, each["text"], re.DOTALL)]
        assert finding["level"] == level
        problems = [each for each in findings if each["level"] == "problem"]
        assert problems == [finding] * (level == "problem")
        assert result.returncode == len(problems)

        heard = bytearray()
        os.set_blocking(run.stderr.fileno(), False)

        def has_said_it():
            has_ended = run.poll() is not None
            heard.extend(run.stderr.buffer.read() or b"")
            is_said = gist(finding["text"], first) in gist(heard.decode(), second)
            assert is_said or not has_ended, heard.decode()
            return is_said

        wait_for(has_said_it)
        os.set_blocking(run.stderr.fileno(), True)
        run.send_signal(signal.SIGTERM)
        run.finish()

import subprocess
import sys
from typing import get_args

import pytest

from radar_stream.cli.commands import app
from radar_stream.cli.commands.listening import Kind
from radar_stream.messages import KINDS

COMMANDS = (
    "demo",
    "run",
    "emulate",
    "replay",
    "info",
    "listen",
    "orient",
    "evaluate",
    "convert",
    "batch",
    "proxy",
    "keygen",
    "doctor",
)


@pytest.mark.parametrize("command", COMMANDS)
def test_help_opens_with_an_example_that_parses(cli, command):
    result = cli(command, "--help")
    assert result.returncode == 0
    example = result.stdout.splitlines()[0].removeprefix("Example: radar-stream ").split()
    assert app.parse_args(example, exit_on_error=False)[0].__name__ == command


def test_listen_knows_every_kind():
    assert set(get_args(Kind)) == KINDS.keys()


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "radar_stream", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.split()[-1] for line in result.stderr.splitlines()}
    assert "cyclopts" in imported
    assert not imported & {"numpy", "scipy", "zmq", "onnxruntime"}


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ("fly", "fly"),
        ("run", "--device"),
        ("run --device awr9999", "awr1843"),
        ("run --device awr1843 --port none --data-port neither --name a/b", "cannot name a sensor"),
        ("run --device awr1843 --port none --data-port neither --rig absent.toml", "absent.toml"),
        ("run --device awr1843 --port none --data-port neither --profile absent.cfg", "absent.cfg"),
        ("run --device awr1843 --port none --rotate 0", "--rotate does not apply to the AWR1843"),
        ("run --device awr1843 --port none --uuid 1", "--uuid does not apply"),
        ("run --device bgt60tr13c --port none --data-port neither", "--data-port does not apply"),
        ("run --device bgt60tr13c --port none --odometry fused", "--odometry does not apply"),
        ("run --device bgt60tr13c --port none --rig rig.toml", "--rig does not apply"),
        ("run --device bgt60tr13c --port none --rotate 45", "270"),
        ("run --device bgt60tr13c --port none --range-m 1 0.5", "near and then the far"),
        ("run --device bgt60tr13c --port none --range-offset-m 7", "within 0.5 m"),
        ("run --device bgt60tr13c --port none --range-m 0 0.2 --range-offset-m 0.3", "beyond"),
        ("run --device bgt60tr13c --port none --threshold 0", "above 0"),
        ("run --device bgt60tr13c --port none --profile absent.json", "absent.json"),
        ("run --device bgt60tr13c --port none --imu port", "--imu does not apply"),
        ("run --device awr1843 --port none --imu-baud 9600", "goes with --imu"),
        ("run --device awr1843 --port none --imu port --imu-baud 0", "from 1200"),
        ("run --device awr1843 --port none --imu iio:a --imu-baud 9600", "not a serial port"),
        ("run --device awr1843 --port none --usb-path 1-2", "not by both"),
        ("run --device awr1843 --port none --calibration 0", "25 numbers"),
        ("run --device awr1843 --port none --keep 1GB", "go with --record"),
        ("run --device awr1843 --port none --record r --keep 5", "not a size"),
        ("run --device awr1843 --port none --record r --split-minutes 0", "above 0"),
        ("run --device awr1843 --port none --metrics 70000", "takes a port"),
        ("run --device awr1843 --config a.toml", "go into that file"),
        ("run --config absent.toml", "absent.toml"),
        ("replay . --start 5 --end 5", "must follow --start"),
        ("replay . --start nan", "0 or more"),
        ("evaluate absent.tum absent.tum", "absent.tum"),
        ("evaluate . .", "trajectory.tum"),
        ("evaluate . . --segment-m 0", "above 0"),
        ("demo --model mine.onnx", "give --device"),
        ("demo --device awr1843 --threshold 0.5", "--threshold does not apply"),
        ("emulate --device bgt60tr13c --capture .", "not a Radar Fusion GUI recording"),
        ("demo --seconds 0", "above 0"),
        ("demo --seconds nan", "above 0"),
        ("demo --seconds 1e9", "at most"),
        ("demo --publish 5556", "not an endpoint"),
        ("demo --odometry doppler --provider cuda", "runs no network"),
        ("replay absent.dat", "absent.dat"),
        ("replay . --out results --loop", "publishes nothing"),
        ("replay . --speed -1", "above 0"),
        ("emulate --device awr1843 --profile a.cfg", "goes with --capture"),
        ("emulate --device awr1843 --capture . --link ports", "not a TI capture"),
        ("info . --profile a.cfg", "goes with a TI capture"),
        ("info .", "not a drive folder"),
        ("listen nowhere", "an endpoint looks like"),
    ],
)
def test_bad_usage_is_a_short_error(cli, monkeypatch, tmp_path, arguments, complaint):
    monkeypatch.chdir(tmp_path)
    result = cli(*arguments.split())
    assert result.returncode == 2
    assert complaint in result.stderr
    assert len(result.stderr.splitlines()) <= 2
    assert not list(tmp_path.iterdir())


def test_debug_shows_the_traceback(cli, tmp_path):
    result = cli("info", tmp_path, "--debug")
    assert result.returncode == 2
    assert "Traceback" in result.stderr


def test_listen_times_out(cli, endpoint):
    result = cli("listen", endpoint, "--timeout", 0.1)
    assert result.returncode == 1
    assert f"no message from {endpoint}" in result.stderr

import time
from contextlib import closing
from itertools import count

import numpy as np
import pytest

from radar_drivers.errors import DeviceError
from radar_drivers.imu import ImuReader, SerialImu, reader
from radar_drivers.virtual_ports import TerminalPort
from radar_stream.rig import ImuPlacement
from radar_stream.service.imu_input import ImuInput
from radar_stream.settings import ImuSettings

AT_REST = [0, 0, 9.8, 0, 0, 0]


def test_unsound_samples_are_dropped_and_counted(scripted, until):
    now_ns = time.monotonic_ns()
    rows = [AT_REST, [np.nan, *AT_REST[1:]], [0, 0, 16384, 0, 0, 0], [0] * 6, *[AT_REST] * 4]
    time_ns = now_ns + np.array([0, 1, 2, 3, 0, 10**15, -(10**15), 4])
    with ImuReader(lambda: scripted((time_ns, rows))) as imu:
        assert imu.take().time_ns.tolist() == [now_ns, now_ns + 4]
        assert (imu.health.samples, imu.health.dropped_samples) == (2, 6)
        assert not imu.take()


def test_samples_that_nobody_takes_are_bounded(scripted, until):
    time_ns = time.monotonic_ns() + np.arange(30_000).reshape(3, -1)
    with ImuReader(lambda: scripted(*((t, [AT_REST] * len(t)) for t in time_ns))) as imu:
        until(lambda: imu.health.samples == 30_000)
        assert imu.take().time_ns.tolist() == time_ns[1:].ravel().tolist()
        assert imu.health.dropped_samples == 10_000


def test_an_absent_port_is_an_error_at_the_start(tmp_path):
    with pytest.raises(DeviceError, match="no such port"):
        ImuReader(lambda: SerialImu(str(tmp_path / "imu"))).__enter__()


def test_an_unplugged_imu_is_taken_back_and_stays_in_order(tmp_path, until):
    link, numbers = tmp_path / "imu", count()

    def stream(port):
        def send():
            port.write(f"{next(numbers) / 1000} 0 9.8 0 0 0\n".encode())

        until(lambda: imu.health.state == "streaming", send)

    link.symlink_to((first := TerminalPort()).name)
    with ImuReader(lambda: SerialImu(str(link))) as imu:
        stream(first)
        link.unlink()
        first.close()
        until(lambda: imu.health.state == "absent")
        assert "unplugged" in imu.health.problem
        with closing(TerminalPort()) as second:
            link.symlink_to(second.name)
            stream(second)
            link.unlink()
        samples = imu.take()
    assert len(samples) >= 2
    assert (np.diff(samples.time_ns) > 0).all()
    assert (np.diff(samples.acceleration_mps2[:, 0]) > 0).all()


@pytest.mark.parametrize(
    ("line", "advice"), [(b"\xf8\x80\xfe\n", "9600 baud"), (b"12 40 16384 3 1 2\n", "not counts")]
)
def test_silence_comes_with_its_cause(monkeypatch, until, line, advice):
    monkeypatch.setattr(reader, "_BOOT_S", 0)
    with closing(TerminalPort()) as port, ImuReader(lambda: SerialImu(port.name, 9600)) as imu:
        until(lambda: advice in (imu.health.problem or ""), lambda: port.write(line))
        assert (imu.health.state, imu.health.outages, imu.health.samples) == ("silent", 1, 0)


def test_limits_follow_the_rigs_units(until):
    placement = ImuPlacement(acceleration_unit="g", angular_velocity_unit="deg/s")
    with (
        closing(TerminalPort()) as port,
        ImuInput(ImuSettings(port.name), placement).reader() as imu,
    ):
        port.write(b"0 0 99 0 0 0\n" * 20 + b"0 0 1 0 0 500\n")
        assert until(imu.take).angular_velocity_radps.tolist() == [[0, 0, 500]]

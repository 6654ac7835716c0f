"""Against a stand-in for sysfs, with a FIFO as the character device."""

import os
import struct
import time
from contextlib import ExitStack, closing

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from radar_drivers.errors import DeviceError, InputError
from radar_drivers.imu import IioImu
from radar_drivers.imu.scan import Element, ScanDecoder

ACCEL, GYRO = ([f"in_{quantity}_{axis}" for axis in "xyz"] for quantity in ("accel", "anglvel"))


@pytest.fixture
def add_device(tmp_path):
    """Returns the device's folder, and the kernel's end of its buffer."""
    with ExitStack() as cleanup:

        def add(number, channels, **attributes):
            folder = tmp_path / "sys" / f"iio:device{number}"
            files = {"name": "chip", "buffer/enable": 0, "buffer/length": 2} | attributes
            for index, channel in enumerate(channels):
                kind = "le:s64/64>>0" if channel == "in_timestamp" else "be:s16/16>>0"
                element = {"en": 0, "index": index, "type": kind}
                files = {f"scan_elements/{channel}_{k}": v for k, v in element.items()} | files
            for name, value in files.items():
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                (folder / name).write_text(f"{value}\n")
            os.mkfifo(tmp_path / folder.name)
            return folder, cleanup.enter_context((tmp_path / folder.name).open("r+b", buffering=0))

        yield add


@pytest.fixture
def open_imu(tmp_path):
    return lambda *devices: closing(IioImu(devices, tmp_path / "sys", tmp_path))


def test_a_device_is_set_up_read_in_si_units_and_stopped(add_device, open_imu):
    folder, kernel = add_device(
        0,
        [*ACCEL, "in_temp", *GYRO, "in_timestamp"],
        in_accel_scale=0.01,
        in_accel_z_offset=-20,
        in_anglvel_scale=0.001,
        in_anglvel_y_scale=0.002,
        in_accel_mount_matrix="0, -1, 0; 1, 0, 0; 0, 0, 1",
        current_timestamp_clock="realtime",
        **{
            "scan_elements/in_temp_en": 1,
            "trigger/current_trigger": "",
            "../trigger0/name": "chip-dev0",
        },
    )
    record = struct.pack(">7h2x", 100, 200, 1001, 77, -1, -2, -3) + struct.pack("<q", 123)
    with open_imu("iio:chip") as imu:
        names = ("buffer/enable", "current_timestamp_clock", "trigger/current_trigger")
        assert [(folder / n).read_text() for n in names] == ["1\n", "monotonic\n", "chip-dev0\n"]
        kernel.write(record[:5])
        assert not len(imu.read().time_ns)
        kernel.write(record[5:] + record)
        arrival = imu.read()
    assert arrival.time_ns.tolist() == [123, 123]
    np.testing.assert_allclose(arrival.readings[1], [-2, 1, 9.81, -0.001, -0.004, -0.003])
    assert (folder / "buffer/enable").read_text() == "0\n"


@pytest.mark.parametrize("stamped", [True, False])
def test_unix_stamps_and_none_end_on_the_monotonic_clock(add_device, open_imu, stamped):
    _, kernel = add_device(3, [*ACCEL, *GYRO, *["in_timestamp"] * stamped])
    with open_imu("/dev/iio:device3") as imu:
        kernel.write(bytes(12) + struct.pack("<4xq", time.time_ns()) * stamped)
        (time_ns,) = imu.read().time_ns
    assert abs(time_ns - time.monotonic_ns()) < 3600e9


def test_an_accelerometer_and_a_gyroscope_are_joined(add_device, open_imu):
    _, accel = add_device(0, [*ACCEL, "in_timestamp"], current_timestamp_clock="")
    _, gyro = add_device(1, [*GYRO, "in_timestamp"], current_timestamp_clock="")

    def record(x, time_ns):
        return struct.pack(">3h2x", x, 0, 0) + struct.pack("<q", time_ns)

    with open_imu("iio:device1", "iio:device0") as imu:
        accel.write(record(10, 1000) + record(20, 2000))
        gyro.write(record(7, 1500))
        assert imu.read().readings.tolist() == [[15, 0, 0, 7, 0, 0]]
        gyro.write(record(7, 10**9))
        assert imu.read().complaint == "Its accelerometer sends nothing."


def test_the_wrong_device_is_explained(add_device, open_imu):
    add_device(0, ACCEL)
    add_device(1, [*ACCEL, *GYRO], **{"scan_elements/in_accel_x_type": "le:s16/8>>0"})
    for device, error, words in [
        ("iio:device9", DeviceError, r"has iio:device0 \(iio:chip\)"),
        ("iio:chip", InputError, "give a number"),
        ("iio:device0", InputError, "give both"),
        ("iio:device1", InputError, "not the type of a scan element"),
    ]:
        with pytest.raises(error, match=words):
            open_imu(device)


@given(st.data(), st.sampled_from([8, 16, 32, 64]), st.booleans(), st.booleans())
def test_any_element_gives_its_value_whatever_the_spare_bits(data, storage, big, signed):
    bits = data.draw(st.integers(1, min(storage, 63 + signed)))
    shift = data.draw(st.integers(0, storage - bits))
    word = data.draw(st.integers(0, 2**storage - 1))
    value = word >> shift & 2**bits - 1
    value -= 2**bits * (signed and value >= 2 ** (bits - 1))
    text = f"{'be' if big else 'le'}:{'s' if signed else 'u'}{bits}/{storage}>>{shift}"
    decoder = ScanDecoder({"first": Element.parse("le:u8/8"), "second": Element.parse(text)})
    stored = word.to_bytes(storage // 8, "big" if big else "little")
    assert decoder.feed(bytes(len(stored)) + stored)["second"].tolist() == [value]


def test_a_repeated_element_is_aligned_as_a_whole():
    types = {"x": "le:s16/16>>0", "quaternion": "le:s16/16X4>>0", "y": "le:u8/8>>0"}
    assert ScanDecoder({name: Element.parse(t) for name, t in types.items()}).record_bytes == 24

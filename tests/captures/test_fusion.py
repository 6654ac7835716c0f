import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from radar_drivers.errors import InputError
from radar_stream.captures import describe, open_capture
from radar_stream.captures.fusion import FusionCapture
from radar_stream.settings import CaptureSettings

SAMPLES = np.random.default_rng(0).integers(1, 4095, (4, 3, 32, 64), np.uint16)


@pytest.fixture
def sensor(save_recording, tmp_path):
    return save_recording(tmp_path, SAMPLES)


def samples_of(path):
    return np.stack([frame.raw.samples for frame in open_capture(path)])


def test_the_recording_its_sensor_folder_and_its_array_all_open(sensor):
    for path in (sensor.parent, sensor, sensor / "radar.npy"):
        np.testing.assert_array_equal(samples_of(path), SAMPLES)
    assert [frame.time_ns // 1000 for frame in FusionCapture(sensor)] == [0, 30048, 60096, 90145]


@pytest.mark.parametrize(
    "saved",
    [SAMPLES[:, None], SAMPLES.astype(">i4"), np.asfortranarray(SAMPLES)],
    ids=["tx-axis", "other-integers", "column-major"],
)
def test_arrays_as_other_recorders_save_them(sensor, saved):
    np.save(sensor / "radar.npy", saved)
    samples = samples_of(sensor.rename(sensor.with_name("RadarIfxBGT60TR13C_00")).parent)
    assert samples.dtype == np.uint16
    np.testing.assert_array_equal(samples, SAMPLES)


def test_timestamps_are_kept_to_the_microsecond_and_never_go_back(sensor):
    lines = ["\ufeff1700000000.000001", "1700000000.25", "1700000000.1", "1700000001", ""]
    (sensor / "radar_timestamp.csv").write_bytes("\r\n".join(lines).encode())
    since_us = [frame.time_ns // 1000 - 17 * 10**14 for frame in FusionCapture(sensor)]
    assert since_us == [1, 250_000, 250_000, 1_000_000]


@pytest.mark.parametrize("text", ["", "1\n2\n3\n", "t\n1\n2\n3\n", "1\n2\nnan\n4\n", "1,5\n" * 4])
def test_timestamps_that_do_not_fit_are_refused(sensor, text):
    (sensor / "radar_timestamp.csv").write_text(text)
    with pytest.raises(InputError, match="must hold 4 times"):
        samples_of(sensor)


@pytest.mark.parametrize(
    ("saved", "words"),
    [
        (SAMPLES / 4095, "float64 values"),
        (SAMPLES[:, :1], r"shape \(4, 1, 32, 64\).*--profile"),
        (np.uint16(1), r"shape \(\)"),
        (SAMPLES[:0], "no frames"),
        (SAMPLES * 2, "outside 0 to 4095"),
        (np.array([{}]), "not a NumPy array of numbers"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_arrays_that_are_not_frames_are_refused(sensor, saved, words):
    np.save(sensor / "radar.npy", saved)
    with pytest.raises(InputError, match=words):
        samples_of(sensor)


def test_a_header_that_claims_terabytes(sensor):
    with (sensor / "radar.npy").open("wb") as file:
        header = {"descr": "<u2", "fortran_order": False, "shape": (10**9, 3, 32, 64)}
        np.lib.format.write_array_header_1_0(file, header)
    with pytest.raises(InputError, match="claims 1000000000 frames"):
        open_capture(sensor)


@pytest.mark.parametrize("times", [None, "10.25\n10.50\n10.75\n11.00\n", "10.25\n10.50\n10.7"])
def test_a_cut_array_gives_its_whole_frames(sensor, times):
    file = sensor / "radar.npy"
    file.write_bytes(file.read_bytes()[:-100])
    if times:
        (sensor / "radar_timestamp.csv").write_text(times)
    np.testing.assert_array_equal(samples_of(sensor), SAMPLES[:3])
    capture = open_capture(sensor)
    last_ms = [frame.time_ns // 10**6 for frame in capture][-1]
    assert last_ms == (60 if times is None else 10_750 if times.endswith("\n") else 10_530)
    assert (capture.losses.lost_frames, capture.progress) == (1, 1)
    assert describe(sensor)["damage"]["missed_frames"] == 1


def test_timestamps_as_a_spreadsheet_saves_them(sensor):
    (sensor / "radar_timestamp.csv").write_text('1.5,\n"2.5",\n\n3.5,\n4.5')
    assert [frame.time_ns // 10**8 for frame in FusionCapture(sensor)] == [15, 25, 35, 45]
    assert describe(sensor)["damage"]["cut_files"] == 0


@given(start=st.integers(0, 130), patch=st.binary(max_size=4), length=st.integers(0, 60_000))
def test_any_damage_gives_frames_or_an_input_error(
    save_recording, tmp_path_factory, start, patch, length
):
    file = save_recording(tmp_path_factory.getbasetemp() / "damaged", SAMPLES) / "radar.npy"
    data = file.read_bytes()
    file.write_bytes((data[:start] + patch + data[start + len(patch) :])[: 60_000 - length])
    try:
        samples = samples_of(file)
    except InputError:
        return
    assert samples.shape[1:] == SAMPLES.shape[1:]


def test_missing_settings_can_be_given(sensor, tmp_path):
    profile = (sensor / "config.json").rename(tmp_path / "mine.json")
    with pytest.raises(InputError, match="give its settings as --profile"):
        open_capture(sensor)
    assert describe(sensor, CaptureSettings(profile=profile))["frames"] == 4
    assert describe(profile)["format"] == "bgt60-profile"


def test_a_recording_of_two_radars_needs_a_choice(sensor, save_recording):
    sensor.rename(sensor.with_name("RadarIfxAvian_01"))
    save_recording(sensor.parent, SAMPLES)
    with pytest.raises(InputError, match=r"2 radars.*RadarIfxAvian_00"):
        open_capture(sensor.parent)


def test_clipping_is_told_for_each_antenna(save_recording, tmp_path):
    samples = SAMPLES[:, :2].copy()
    samples[:, 1, :, :8], samples[:, 1, :, -8:] = 0, 4095
    facts = describe(save_recording(tmp_path, samples, rx_antennas=[1, 3]))
    assert facts["clipping"] == {"RX1": 0, "RX3": 0.25}


def test_memory_does_not_grow_with_length(save_recording, tmp_path):
    sensor = save_recording(tmp_path, np.zeros((3000, 3, 32, 64), np.uint16))
    tracemalloc.start()
    try:
        assert sum(1 for _ in FusionCapture(sensor)) == 3000
        assert tracemalloc.get_traced_memory()[1] < 8 << 20
    finally:
        tracemalloc.stop()


def test_real_recordings(real_data):
    folders = sorted((real_data / "bgt60/recordings").iterdir())
    facts = {folder.name: describe(folder) for folder in folders}
    assert [name for name in facts if facts[name]["serves_gestures"]] == ["push"]
    assert facts["people-1rx"]["duration_s"] == pytest.approx(18.07, abs=0.01)
    for folder in folders:
        np.testing.assert_array_equal(samples_of(folder), np.load(next(folder.glob("*/radar.npy"))))

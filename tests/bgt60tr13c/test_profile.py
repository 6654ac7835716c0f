import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from radar_drivers.bgt60tr13c import Profile, default_profile, load_profile, parse_profile
from radar_drivers.bgt60tr13c.slices import choose_slice_samples
from radar_drivers.errors import InputError

GESTURE = default_profile()
SHAPE = GESTURE.settings.as_dict()


def single_shape(**changes):
    fields = {name: value for name, value in (SHAPE | changes).items() if value is not None}
    return json.dumps({"device_config": {"fmcw_single_shape": fields}})


def sequence(fields):
    def loop(period, repetitions, inner):
        timing = {"repetition_time_s": fields[period], "num_repetitions": repetitions}
        return {"type": "loop", **timing, "sequence": [inner]}

    chirps = loop("chirp_repetition_time_s", fields["num_chirps"], {"type": "chirp", **fields})
    return json.dumps({"sequence": [loop("frame_repetition_time_s", 0, chirps)]})


def export(values):
    return "".join(f"REG {at:#06x} {value:#010x}\r\n" for at, value in values.items())


def test_the_gesture_profile_has_the_bins_of_the_sampled_sweep():
    chirps = GESTURE.chirps
    assert chirps.shape == (3, 32, 64)
    assert chirps.range_step_m == pytest.approx(0.0411, abs=1e-4)  # Not the 3.75 cm of 4 GHz.
    assert chirps.doppler_step_mps == pytest.approx(0.258, abs=1e-3)
    assert chirps.frame_period_s == pytest.approx(0.030048, abs=1e-6)
    assert GESTURE.faults == GESTURE.warnings == []
    assert GESTURE.start_words(6144)[-1] == 0x011E8271


@pytest.mark.parametrize(
    "text",
    [
        single_shape(),
        single_shape(hp_cutoff_Hz=None, mimo_mode="off", num_chirps_per_frame=32.0),
        single_shape().replace("start_freq", "lower_freq").replace("end_freq", "upper_freq"),
        sequence({**SHAPE, "num_samples": 64, "num_chirps": 32, "rx_mask": 7}),
        export({**GESTURE.registers, 6: 0x1027FF, 0x2E: GESTURE.registers[0x2E] | 100}),
    ],
    ids=["single-shape", "sparse", "lower-upper", "sequence", "export-with-frame-limit"],
)
def test_every_form_gives_the_same_registers(text):
    assert parse_profile(text.encode()).registers == GESTURE.registers


@pytest.mark.parametrize("end", ["\n", "\r"])
def test_an_export_with_any_line_ends(end):
    text = export(GESTURE.registers).replace("\r\n", end)
    assert parse_profile(text.encode()).registers == GESTURE.registers


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_json_as_windows_saves_it(encoding):
    assert parse_profile(single_shape().encode(encoding)).chirps == GESTURE.chirps


def test_a_scene_gets_at_least_the_reach_that_it_asks_for():
    scene = {name: SHAPE[name] for name in SHAPE if not re.search("frequency|chirp|num_", name)}
    scene |= {"range_resolution_m": 0.15, "max_range_m": 4.8}
    scene |= {"max_speed_m_s": 2.45, "speed_resolution_m_s": 0.2}
    chirps = parse_profile(json.dumps({"device_config": {"fmcw_scene": scene}}).encode()).chirps
    assert chirps.shape == (3, 32, 64)
    assert chirps.max_range_m >= 4.8
    assert chirps.max_doppler_mps == pytest.approx(2.45, rel=0.01)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (single_shape(start_frequency_Hz=57e9), "start_frequency_Hz is 57000000000.*58000000000"),
        (single_shape(end_frequency_Hz=58.4e9), "end_frequency_Hz must lie above"),
        (single_shape(if_gain_dB=61), "if_gain_dB is 61, but must be 18 to 60"),
        (single_shape(if_gain_dB=float("nan")), "if_gain_dB is nan"),
        (single_shape(rx_antennas=[0, 1]), r"rx_antennas is \[0, 1\]"),
        (single_shape(tx_antennas=[1, 2]), r"tx_antennas.*must be \[1\]"),
        (single_shape(chirp_repetition_time_s=3e-5), "chirp_repetition_time_s.*at least 4"),
        (single_shape(frame_repetition_time_s=0.009), "frame_repetition_time_s.*at least 0.0093"),
        (single_shape(num_samples_per_chirp=4000), "num_samples_per_chirp.*at most 3266"),
        (single_shape(num_samples_per_chirp=10**400), "num_samples_per_chirp"),
        (single_shape(sample_rate_Hz=None), "missing required field `sample_rate_Hz`"),
        (single_shape()[:-5], "neither JSON nor a register export"),
        ('{"sequence": []}', "one loop of frames"),
        ('{"uuid": "0"}', "no `fmcw_single_shape`"),
        ("[" * 60_000, "neither JSON"),
        (" " * 70_000, "limit is 64 KiB"),
        (export({0: 0x1E8270}), "register 0x0001"),
        (export({**GESTURE.registers, 0x3F: 0x110}), "several shapes"),
        (export({**GESTURE.registers, 0x30: 0}), "end_frequency_Hz is 65"),
    ],
    ids=lambda value: value[:30],
)
def test_a_refusal_names_the_field_and_its_limits(text, words):
    with pytest.raises(InputError, match=f"^mine.json .*{words}"):
        parse_profile(text.encode(), "mine.json")


def test_what_cannot_be_had_as_asked_is_said(edited):
    assert "sets as 35" in edited(if_gain_db=33).warnings[0]
    assert "MB/s" in edited(num_samples_per_chirp=512).warnings[0]
    odd = edited(num_samples_per_chirp=63, num_chirps_per_frame=31)
    assert "power of two" in odd.faults[0]


@given(st.integers(1, 4095), st.integers(1, 256), st.integers(1, 3))
def test_a_slice_divides_the_frame_and_suits_the_firmware(samples, chirps, antennas):
    size = choose_slice_samples(samples * chirps * antennas)
    assert size <= 8192
    assert size % 2 == 0
    assert not size or samples * chirps * antennas % size == 0


def test_slices_that_would_split_a_timestamp_are_avoided():
    for size in (2720, 2722, 2724, 5446, 5448, 8170, 8172):
        assert choose_slice_samples(size) != size


@given(
    start_frequency_hz=st.floats(58e9, 60e9),
    end_frequency_hz=st.floats(61e9, 63e9),
    sample_rate_hz=st.floats(5e5, 4e6),
    num_samples_per_chirp=st.integers(16, 128),
    chirp_repetition_time_s=st.floats(3e-4, 2e-3),
    frame_repetition_time_s=st.floats(0.1, 5),
    rx_antennas=st.sets(st.integers(1, 3), min_size=1).map(tuple),
    if_gain_db=st.integers(18, 60),
)
def test_words_read_back_as_the_settings_asked_for(edited, **asked):
    real = Profile(edited(**asked).registers).settings
    assert real.rx_antennas == tuple(sorted(asked.pop("rx_antennas")))
    assert real.if_gain_db == pytest.approx(asked.pop("if_gain_db"), abs=2)
    assert {name: getattr(real, name) for name in asked} == pytest.approx(asked, rel=0.026)


@given(
    st.sampled_from(sorted(SHAPE)),
    st.one_of(st.floats(), st.integers(), st.text(max_size=3), st.lists(st.integers()), st.none()),
)
def test_any_value_gives_a_profile_or_an_input_error(name, value):
    try:
        profile = parse_profile(single_shape(**{name: value}).encode())
    except InputError:
        return
    assert profile.chirps.range_step_m > 0


@pytest.fixture(scope="module")
def sdk_pairs(real_data):
    return json.loads((real_data / "bgt60/registers.json").read_bytes())


def test_words_equal_those_of_infineons_sdk(sdk_pairs):
    assert sdk_pairs["accepted"]
    for pair in sdk_pairs["accepted"]:
        profile = parse_profile(sequence(pair["settings"]).encode())
        assert profile.start_words(pair["slice_samples"]) == [int(w, 16) for w in pair["words"]]
        real, told = profile.settings.as_dict(), pair["read_back"]
        for name in real.keys() & {name for name in told if told[name] is not None}:
            tolerance = 1e-3 if name == "end_frequency_Hz" else 1e-6
            assert real[name] == pytest.approx(told[name], rel=tolerance), name
        assert not profile.faults


def test_what_the_sdk_refuses_is_refused(sdk_pairs):
    for pair in sdk_pairs["rejected"]:
        with pytest.raises(InputError):
            parse_profile(sequence(pair["settings"]).encode())


def test_real_files_of_every_form(real_data):
    profiles = {file.stem: load_profile(file) for file in (real_data / "bgt60/configs").iterdir()}
    assert profiles["register-export"].registers == profiles["sequence-form"].registers
    assert profiles["lower-upper-form"].chirps.antennas == (3,)
    assert profiles["gui-settings-4.0.0"].chirps.shape == (3, 16, 512)


def test_a_profiles_text_reads_back_as_the_same_profile(real_data):
    files = sorted(real_data.glob("bgt60/**/config.json"))
    assert files
    for profile in map(load_profile, files):
        assert parse_profile(profile.text.encode()).registers == profile.registers

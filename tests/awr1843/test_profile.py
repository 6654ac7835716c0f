import csv
import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from radar_drivers.awr1843 import Awr1843, default_profile, load_profile, parse_profile
from radar_drivers.errors import InputError

TEXT = default_profile().text


def test_the_default_suits_odometry():
    profile = default_profile()
    assert profile.has_elevation
    assert profile.max_doppler_mps > 4
    assert profile.doppler_step_mps < 0.1
    assert profile.frame_period_s <= 0.1
    assert profile.max_points_per_frame >= 250
    assert profile.faults == profile.warnings == []


def test_steps_use_the_quantised_slope_and_the_centre_frequency(edited):
    profile = edited(
        profileCfg="0 77 429 7 57.14 0 0 70 1 256 5209 0 0 30", frameCfg="0 1 16 0 100 1 0"
    )
    assert profile.range_step_m == pytest.approx(0.043629, abs=1e-6)
    assert profile.doppler_step_mps == pytest.approx(0.121733, abs=1e-6)
    assert profile.max_doppler_mps == pytest.approx(8 * 0.121733, abs=1e-5)
    assert not profile.has_elevation


def test_steps_are_finer_than_resolutions_when_the_ffts_are_padded(edited):
    profile = edited(profileCfg="0 77 15 7 50 0 0 25 1 96 3200 0 0 30", frameCfg="0 2 4 0 100 1 0")
    assert profile.range_step_m == pytest.approx(profile.range_resolution_m * 96 / 128)
    assert profile.doppler_step_mps == pytest.approx(profile.doppler_resolution_mps * 4 / 8)


def test_a_faster_uart_carries_more_points(edited):
    assert edited("configDataPort 3125000 0").max_points_per_frame == 500


def test_advanced_frames_describe_each_subframe(edited):
    profile = edited(
        "advFrameCfg 2 0 0 1 0\n"
        "subFrameCfg 0 0 0 3 64 50 0 1 1 50\nsubFrameCfg 1 0 0 2 32 70 0 1 1 70",
        dfeDataOutputMode="3",
        frameCfg=None,
    )
    assert [part["has_elevation"] for part in profile.describe()["subframes"]] == [True, False]
    assert profile.frame_period_s == pytest.approx(0.06)


@pytest.mark.parametrize(
    "saved",
    [
        TEXT.encode("utf-8-sig"),
        TEXT.replace("\n", "\r\n").encode(),
        TEXT.replace("\n", "\r").encode(),
        TEXT.replace(" ", "\t").encode(),
        TEXT.replace(" ", "\u00a0").encode(),
        TEXT.replace("\n", "  % 50 µs\n\n  ").encode("cp1252"),
        TEXT.replace("\n", " # 雷达\n").encode(),
        TEXT.upper().strip().encode(),
    ],
    ids=["bom", "crlf", "cr", "tabs", "nbsp", "cp1252", "hash", "upper"],
)
def test_files_as_people_save_them(tmp_path, saved):
    (tmp_path / "radar.cfg").write_bytes(saved)
    assert load_profile(tmp_path / "radar.cfg").text == TEXT


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"frameCfg": None}, "no frameCfg line"),
        ({"frameCfg": "0 2 128 0 100"}, r"line \d+: frameCfg takes 7 values, not 5"),
        ({"frameCfg": "0 2 128 0 33,3 1 0"}, r"line \d+: '33,3' is not a number"),
        ({"frameCfg": "0 3 128 0 100 1 0"}, "needs chirpCfg 3"),
        ({"frameCfg": "0 2 0 0 100 1 0"}, "a loop"),
        ({"profileCfg": "0 77 15 7 50 0 0 0 1 128 3200 0 0 30"}, "positive"),
        ({"dfeDataOutputMode": "2"}, "makes no frames"),
    ],
)
def test_a_profile_without_frames_is_an_error(edited, changes, words):
    with pytest.raises(InputError, match=words):
        edited(**changes)


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"guiMonitor": "-1 0 0 0 0 0 1"}, "points off"),
        ({"guiMonitor": "-1 1 0 0 0 1 1"}, "Even an empty frame"),
        ({"frameCfg": "0 2 128 0 20 1 0"}, "chirps take 25.0 ms"),
        ({"profileCfg": "0 77 15 7 40 0 0 25 1 128 3200 0 0 30"}, "after the ramp"),
        ({"profileCfg": "0 77 -5 7 50 0 0 25 1 128 3200 0 0 30"}, "negative idle"),
        ({"extra": "µ"}, "must be ASCII"),
    ],
)
def test_a_hopeless_profile_is_described_but_never_sent(edited, changes, words):
    profile = edited(**changes)
    assert words in profile.describe()["faults"][0]
    with pytest.raises(InputError, match=words):
        Awr1843(profile)


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"clutterRemoval": "-1 1"}, "Clutter removal"),
        ({"profileCfg": "0 77 150 7 50 0 0 25 1 128 3200 0 0 30"}, "wraps at 1.61"),
        ({"frameCfg": "0 2 16 0 100 1 0"}, "Doppler step of 0.62"),
        ({"frameCfg": "0 2 128 0 50 1 0"}, "UART carries"),
        ({"frameCfg": "0 2 128 9 100 1 0"}, "stops after 9"),
        ({"frameCfg": "0 2 128 0 100 2 0"}, "SYNC_IN"),
        ({"frameCfg": "0 2 255 0 200 1 0"}, "radar cube"),
        ({"profileCfg": "0 77 15 7 50 0 0 90 1 128 3200 0 0 30"}, "leaves the chip's band"),
        ({"calibData": "1 0 0x1F0000"}, "flash"),
        ({"aoaFovCfg": None}, "without aoaFovCfg"),
        ({"extra": "trackingCfg 1 2"}, "other firmware.*trackingCfg"),
        ({"cfarCfg": "-1 0 0 8 4 4 0 5120", "cfarFovCfg": None}, "SDK 1 or 2"),
    ],
)
def test_a_doubtful_profile_only_warns(edited, changes, words):
    profile = edited(**changes)
    assert profile.faults == []
    assert re.search(words, " ".join(profile.warnings))


def test_absent_and_oversized_files(tmp_path):
    path = tmp_path / "radar.cfg"
    with pytest.raises(InputError, match="Cannot read"):
        load_profile(path)
    path.write_bytes(bytes(1 << 20))
    with pytest.raises(InputError, match="64 KiB"):
        load_profile(path)


@given(st.data())
def test_any_slip_gives_a_description_or_a_short_error(data):
    words = re.split("([ \n])", TEXT)
    slips = st.sampled_from(["", "0", "-1", "3", "999999999", ".5", "1e-99", "0xF", "nan", "\n"])
    for place, slip in data.draw(st.lists(st.tuples(st.integers(0, 160), slips), max_size=4)):
        words[place] = slip
    try:
        outcome = json.dumps(parse_profile("".join(words)).describe(), allow_nan=False)
    except InputError as error:
        outcome = str(error)
    assert "\n" not in outcome


def test_real_profiles_give_the_known_steps(real_data):
    with (real_data / "ti/MANIFEST.tsv").open() as manifest:
        rows = [row for row in csv.DictReader(manifest, delimiter="\t") if "cfg" in row["kind"]]
    assert rows
    for row in rows:
        found = load_profile(real_data / "ti" / row["file"]).describe()
        if steps := re.search(r"range step (\S+) m, Doppler step (\S+) m/s", row["notes"]):
            expected = pytest.approx(list(map(float, steps.groups())), abs=1e-6)
            assert [found["range_step_m"], found["doppler_step_mps"]] == expected, row["file"]
        if "tracker firmware" in row["notes"]:
            assert found["written_for"] == "other firmware"

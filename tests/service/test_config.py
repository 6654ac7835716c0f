import re
from pathlib import Path

import pytest

from radar_drivers import awr1843, bgt60tr13c
from radar_drivers.errors import InputError
from radar_stream.service.config import load_plan
from radar_stream.settings import AccessSettings, RecordSettings, ServiceSettings, size_bytes

TI = '[[radar]]\nname = "a"\ndevice = "awr1843"\n'
TWIN = '[[radar]]\nname = "b"\ndevice = "awr1843"\n'
HAND = '[[radar]]\nname = "hand"\ndevice = "bgt60tr13c"\n'
UUID = "00313233-3435-3637-3839-303132333435"


@pytest.fixture
def load(tmp_path):
    def read(text):
        (tmp_path / "robot.toml").write_text(text)
        return load_plan(tmp_path / "robot.toml")

    return read


def test_the_manuals_example_loads(load, tmp_path, monkeypatch):
    monkeypatch.setattr("shutil.which", str)  # Its reset command need not be installed here.
    manual = (Path(__file__).parents[2] / "docs/settings.md").read_text()
    (tmp_path / "front-rig.toml").write_text('motion = "wheeled"\n')
    plan = load(re.search(r"```toml\n(.*?)```", manual, re.DOTALL)[1])
    assert [radar.sensor.name for radar in plan.radars] == ["front", "rear", "dashboard"]
    assert plan.radars[0].sensor.rig.motion == "wheeled"
    assert plan.record.settings.keep == "20GB"


def test_settings_reach_each_radar_and_paths_start_at_the_file(load, tmp_path):
    numbers = "0.07 " + "1 0 " * 11 + "0.5 -0.5"
    plan = load(
        f'\ufeffmetrics = 9556\n[record]\nfolder = "runs"\n{TI}odometry = "doppler"\n'
        f'calibration = "compRangeBiasAndRxChanPhase {numbers}"\n'
        f'{HAND}range_m = [0, 0.5]\nworker = "own"\n'
    )
    ti, hand = plan.radars
    sent = awr1843.parse_profile(ti.source.profile_text).text.splitlines()
    assert [line for line in sent if "compRange" in line] == [
        f"compRangeBiasAndRxChanPhase {numbers}"
    ]
    assert bgt60tr13c.parse_profile(hand.source.profile_text.encode()).chirps == hand.sensor.chirps
    assert (ti.settings.odometry, hand.settings.range_m, hand.worker) == (
        "doppler",
        (0, 0.5),
        "own",
    )
    assert (plan.record.folder, plan.settings.metrics) == (tmp_path / "runs", 9556)


def test_the_command_line_changes_only_what_it_names(load):
    plan = load(f'metrics = 9556\n[record]\nfolder = "runs"\nkeep = "1GB"\n{TI}')
    plan = plan.with_options(
        ServiceSettings(publish="ipc://x"), AccessSettings(), Path("other"), RecordSettings()
    )
    assert (plan.settings.publish, plan.settings.metrics) == ("ipc://x", 9556)
    assert (plan.record.folder, plan.record.settings.keep) == (Path("other"), "1GB")


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("", "no radar"),
        ('[radar]\ndevice = "awr1843"', r"begin each with \[\[radar\]\]"),
        ("[[radar]\n", "not a valid settings.*line 1"),
        (f'pubish = "x"\n{TI}', "'pubish': did you mean publish"),
        (f'{TI}data-port = "x"', "radar 'a'.*'data-port': did you mean data_port"),
        (f'{TI}publish = "x"', "radar 'a'.*no setting 'publish'"),
        (f'[record]\nfolder = "x"\nkep = "1GB"\n{TI}', r"\[record\].*'kep': did you mean keep"),
        (f'[record]\nkeep = "1GB"\n{TI}', "missing required field `folder`"),
        (f'[record]\nfolder = "x"\nkeep = 5\n{TI}', "got `int` - at `keep`"),
        (f"{TI}rig = 5", "`rig`"),
        (f"{TI}rotate = 90", "radar 'a': rotate does not apply"),
        (f"{HAND}range_m = [1, 0]", "range_m takes the near"),
        ('[[radar]]\ndevice = "awr1642"', "'awr1642' - at `device`"),
        ('[[radar]]\nname = "a"', "give device"),
        (f'{TI}serial_number = "R1"\n{TWIN}usb_path = "1-1"', "could be"),
        (f'{TI}rig = "~no-such-user/rig"', "cannot read the rig"),
        (f'{TI}port = "a\\u0000"', "NUL"),
        (f'{TI}reset_command = "no-such-program 1"', "no such program"),
        (TI + TI, "same name"),
        (TI + TWIN, "could be the board of 'a'"),
        (f'{TI}usb_path = "1-1"\n{TWIN}', "could be the board"),
        (f'{TI}usb_path = "1-1"\n{TWIN}usb_path = "1-1"', "same usb_path"),
        (f'{TI}serial_number = "R1"\n{TWIN}serial_number = "R1"\nusb_path = "1-1"', "could be"),
        (f'{TI}port = "/x/p"\n{HAND}port = "/x/../x/p"', "same port"),
        (
            f'{HAND}uuid = "{UUID}"\n{HAND.replace("hand", "h2")}uuid = "{UUID.replace("-", "")}"',
            "same uuid",
        ),
        ("a = " + "[" * 5000, "not a valid settings"),
        ("#" * 300_000, "over 256 kB"),
    ],
    ids=lambda value: value[:30],
)
def test_a_fault_is_named(load, text, complaint):
    with pytest.raises(InputError, match=complaint):
        load(text)


@pytest.mark.parametrize(
    ("text", "size"), [("20GB", 20 * 10**9), ("1.5 gib", 3 << 29), ("500M", 500 * 10**6)]
)
def test_sizes(text, size):
    assert size_bytes(text) == size

import json
import sys

import numpy as np
import pytest


@pytest.fixture
def folders(tmp_path):
    """A replay's and a drive's. The estimate runs 2 m beside the truth."""
    for name, y_m in (("trajectory.tum", 2), ("truth.tum", 0)):
        np.savetxt(tmp_path / name, [(t, t, y_m, 0, 0, 0, 0, 1) for t in np.arange(50) / 10])
    return tmp_path, tmp_path


@pytest.mark.parametrize(("align", "error_m"), [("rigid", 0), ("start", 0), ("none", 2)])
def test_folders_are_scored(cli, folders, align, error_m):
    report = json.loads(cli("evaluate", *folders, "--align", align, "--json").stdout)
    assert report["ate"]["rmse_m"] == pytest.approx(error_m, abs=1e-9)
    assert (report["poses"], report["coverage"], report["relative"]["segment_m"]) == (50, 1, 1)


def test_it_prints_a_table_and_plots(cli, folders, tmp_path):
    result = cli("evaluate", *folders, "--align", "none", "--plot", tmp_path / "plot.png")
    assert result.stdout.splitlines()[2].split()[2:] == ["2.000"] * 3 + ["0.000", "2.000"]
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")


def test_a_plot_that_cannot_be_made_says_why(cli, folders, tmp_path, monkeypatch):
    assert ".png" in cli("evaluate", *folders, "--plot", tmp_path / "truth.tum").stderr
    monkeypatch.setitem(sys.modules, "matplotlib.figure", None)
    assert ".[plot]" in cli("evaluate", *folders, "--plot", tmp_path / "a.png").stderr


def test_a_real_drive_is_replayed_mapped_and_scored(cli, real_data, tmp_path):
    drive = real_data / "drives/nuscenes/scene-0061_front"
    assert cli("replay", drive, "--odometry", "doppler", "--out", tmp_path).returncode == 0
    report = json.loads(cli("evaluate", tmp_path, drive, "--json").stdout)
    assert report["ate"]["rmse_m"] < 0.02 * report["path_length_m"]
    assert json.loads((tmp_path / "summary.json").read_text())["map"]["points"] > 1000

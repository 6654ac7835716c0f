import csv
import json
import os

import pytest

from radar_drivers.awr1843 import default_profile


@pytest.fixture
def manifest(real_data):
    def rows(is_wanted):
        with (real_data / "ti/MANIFEST.tsv").open(encoding="utf-8") as file:
            table = csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE)
            found = [
                (real_data / "ti" / row["file"], row) for row in table if is_wanted(row["kind"])
            ]
        assert found
        return found

    return rows


def test_real_captures_have_the_manifests_frames_and_points(cli, manifest):
    for file, row in manifest(lambda kind: kind == "capture"):
        facts = json.loads(cli("info", file, "--json").stdout)
        assert (facts["frames"], facts["points"]) == (int(row["frames"]), int(row["points"])), file


def test_other_real_captures_are_refused_with_the_reason(cli, manifest):
    reasons = {
        "capture-mangled": "saved as text",
        "capture-other-firmware": "firmware",
        "cli-transcript": "command port",
    }
    for file, row in manifest(reasons.__contains__):
        result = cli("info", file, "--json")
        assert (result.returncode, result.stdout) == (2, ""), file
        assert reasons[row["kind"]] in result.stderr


def test_every_real_xwr18xx_profile_is_read(cli, manifest):
    for file, _ in manifest(lambda kind: kind == "cfg"):
        assert json.loads(cli("info", file, "--json").stdout)["range_step_m"] > 0, file
        assert "max_doppler_mps" in cli("info", file).stdout


def test_files_are_told_apart_by_content(cli, ti_capture, drive, tmp_path):
    (tmp_path / "profile.txt").write_text(default_profile().text)
    paths = (ti_capture, tmp_path / "profile.txt", drive)
    facts = [json.loads(cli("info", path, "--json").stdout) for path in paths]
    assert [each["format"] for each in facts] == ["ti-capture", "ti-profile", "drive-folder"]
    assert (facts[0]["frames"], facts[2]["frames"], facts[2]["empty_frames"]) == (20, 30, 3)
    assert "not a TI capture" in cli("replay", tmp_path / "profile.txt", "--out", tmp_path).stderr


def test_a_lone_table_is_read_without_what_lies_beside_it(cli, drive):
    facts = json.loads(cli("info", drive / "radar.csv", "--json").stdout)
    assert (facts["format"], facts["frames"], facts["imu_samples"]) == ("radar-table", 30, 0)
    assert "imu.csv" in facts["warnings"][0]
    assert "goes with a ROS bag" in cli("info", drive, "--imu-topic", "/imu").stderr


def test_plain_output_has_a_line_for_each_fact(cli, ti_capture):
    lines = [line.split() for line in cli("info", ti_capture).stdout.splitlines()]
    assert ["frames", "20"] in lines
    assert ["missed_frames", "1"] in lines


def test_what_is_no_capture_is_refused(cli, drive, tmp_path):
    (tmp_path / "empty.dat").touch()
    (tmp_path / "notes.json").write_text("// Exported\n{}")
    os.mkfifo(tmp_path / "pipe")
    for path, complaint in [
        (tmp_path / "empty.dat", "is empty"),
        (tmp_path / "pipe", "not an ordinary file"),
        (drive / "imu.csv", "no column named frame, x, y, z, doppler"),
        (tmp_path / "notes.json", "neither JSON nor"),
        (tmp_path, "not a drive folder"),
    ]:
        result = cli("info", path)
        assert result.returncode == 2
        assert complaint in result.stderr

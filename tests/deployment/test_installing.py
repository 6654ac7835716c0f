"""`install-service`, always into a scratch root."""

import os
import stat
import sys
from pathlib import Path

import pytest

from radar_drivers.errors import InputError
from radar_stream.deployment import program
from radar_stream.service.config import load_plan

UNIT = "etc/systemd/system/radar-stream@.service"
RULES = "etc/udev/rules.d/70-radar-stream.rules"


def contents(root):
    return {file: file.read_bytes() for file in root.rglob("*") if file.is_file()}


def test_everything_is_readable_whatever_the_umask_and_the_next_steps_are_told(install, tmp_path):
    umask = os.umask(0o077)
    try:
        result = install("--name", "hall", "--device", "bgt60tr13c")
    finally:
        os.umask(umask)
    assert {stat.S_IMODE(path.stat().st_mode) for path in tmp_path.rglob("*")} == {0o644, 0o755}
    assert all(f"Created {file}\n" in result.stdout for file in contents(tmp_path))
    assert "-u radar-stream /opt/radar-stream/bin/radar-stream orient\n" in result.stdout
    assert result.stdout.endswith("sudo systemctl enable --now radar-stream@hall\n")


@pytest.mark.parametrize("device", ["awr1843", "bgt60tr13c"])
def test_the_first_settings_load_also_with_their_suggestions(install, tmp_path, device):
    install("--name", "front", "--device", device)
    file = tmp_path / "etc/radar-stream/front.toml"
    [radar] = load_plan(file).radars
    assert (radar.sensor.name, radar.sensor.device) == ("front", device)
    file.write_text(file.read_text().replace("\n# ", "\n"))
    plan = load_plan(file)
    assert plan.record.folder == Path("/var/lib/radar-stream/front")
    assert plan.settings.publish == "ipc:///run/radar-stream/front/socket"


def test_a_dry_run_writes_nothing(install, tmp_path):
    result = install("--dry-run")
    assert f"Would create {tmp_path / UNIT}\n" in result.stdout
    assert f"Write {tmp_path}/etc/radar-stream/radar.toml" in result.stdout
    assert not list(tmp_path.iterdir())


def test_installing_again_renews_ours_and_keeps_the_users_settings(install, tmp_path):
    install("--device", "awr1843")
    (tmp_path / "etc/radar-stream/radar.toml").write_text("mine")
    before = contents(tmp_path)
    result = install("--device", "bgt60tr13c", executable="/srv/bin/radar-stream")
    assert f"Updated {tmp_path / UNIT}\n" in result.stdout
    assert [f for f, data in contents(tmp_path).items() if data != before[f]] == [tmp_path / UNIT]
    assert "\nExecStart=/srv/bin/radar-stream run " in (tmp_path / UNIT).read_text()


@pytest.mark.parametrize("how", ["edited", "own", "masked"])
def test_a_file_that_is_the_users_stops_everything(install, tmp_path, how):
    install()
    rules = tmp_path / RULES
    rules.write_text(rules.read_text() * (how == "edited") + "# mine\n")
    if how == "masked":
        rules.unlink()
        rules.symlink_to(os.devnull)
    before = contents(tmp_path)
    result = install("--gpu", executable="/srv/bin/radar-stream")
    assert result.returncode == 2
    assert f"{rules} was made or changed by someone else" in result.stderr
    assert contents(tmp_path) == before


@pytest.mark.parametrize(
    ("executable", "options", "words"),
    [
        ("/home/ann/.venv/bin/radar-stream", (), "hides /home.\nInstall with"),
        ("/opt/../tmp/bin/radar-stream", (), "hides /tmp"),
        ("bin/radar-stream", (), "absolute path"),
        ("/opt/a\nUser=root", (), "absolute path"),
        ("/opt/$HOME/radar-stream", (), "dollar"),
        ("/opt/radar-stream", ("--name", "../x"), "cannot name a service"),
    ],
)
def test_what_the_unit_could_not_run_is_refused(install, tmp_path, executable, options, words):
    result = install(*options, executable=executable)
    assert result.returncode == 2
    assert words in result.stderr
    assert not list(tmp_path.iterdir())


@pytest.fixture
def installation(tmp_path, monkeypatch):
    """Stands for one in /opt, which a test may not make."""
    scripts = tmp_path / "opt/bin"
    scripts.mkdir(parents=True)
    for name in ("radar-stream", "python", "__init__.py"):
        (scripts / name).touch()
    monkeypatch.setattr(program.sysconfig, "get_path", lambda name: str(scripts))
    monkeypatch.setattr(sys, "executable", str(scripts / "python"))
    monkeypatch.setattr(program.radar_stream, "__file__", str(scripts / "__init__.py"))
    monkeypatch.setattr(program, "_HIDDEN", (str(tmp_path / "home"),))
    monkeypatch.setattr(program, "check_open_to_all", lambda file: None)
    return scripts


def test_the_unit_runs_the_copy_that_installed_it(cli, installation, tmp_path):
    assert cli("install-service", "--root", tmp_path).returncode == 0
    line = f"\nExecStart={installation}/radar-stream run --config /etc/radar-stream/%i.toml\n"
    assert line in (tmp_path / UNIT).read_text()


@pytest.mark.parametrize("name", ["python", "__init__.py"])
def test_a_python_or_sources_in_a_home_folder_are_refused(cli, installation, tmp_path, name):
    (installation / name).unlink()
    (installation / name).symlink_to(tmp_path / "home/ann" / name)
    result = cli("install-service", "--root", tmp_path)
    assert result.returncode == 2
    assert f"could not use {tmp_path}/home/ann/{name}" in result.stderr


def test_an_installation_that_only_its_owner_can_enter_is_refused(tmp_path):
    tmp_path.chmod(0o700)
    (tmp_path / "radar-stream").touch()
    program.check_open_to_all(Path("/bin/sh"))
    with pytest.raises(InputError, match=r"closed to its user.\n.*chmod"):
        program.check_open_to_all(tmp_path / "radar-stream")


def test_a_root_that_cannot_be_written_is_one_line(install, tmp_path):
    (tmp_path / "etc").touch()
    result = install()
    assert result.returncode == 1
    assert result.stderr.startswith(f"radar-stream: cannot write {tmp_path / UNIT} (")

"""Installs as users do. Needs git and a package index."""

import os
import shutil
import subprocess
import sys
import venv
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


def call(*command, cwd, status=0):
    environment = {k: v for k, v in os.environ.items() if not k.startswith(("PYTHON", "GIT_"))}
    result = subprocess.run(
        command, cwd=cwd, env=environment, capture_output=True, text=True, timeout=1200
    )
    assert result.returncode == status, result.stdout + result.stderr
    return result.stderr if status else result.stdout


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """A fresh repository of the working tree, so that changes count before they are committed."""
    if not (ROOT / ".git").exists():
        pytest.skip("not a git checkout")
    copy = tmp_path_factory.mktemp("repository")
    listing = call("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT)
    for name in listing.split("\0"):
        if (ROOT / name).is_file():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, copy / name)
    author = ("-c", "user.name=Test", "-c", "user.email=test@example.invalid")
    call("git", "init", cwd=copy)
    call("git", "add", "--all", cwd=copy)
    call("git", *author, "commit", "--no-gpg-sign", "--message=Snapshot", cwd=copy)
    return copy


@pytest.fixture(scope="module")
def scripts(tmp_path_factory):
    """One clean environment serves both ways in, as the dependencies are the slow part."""
    folder = tmp_path_factory.mktemp("environment")
    venv.create(folder, with_pip=True, symlinks=os.name != "nt")
    yield folder / ("Scripts" if os.name == "nt" else "bin")
    shutil.rmtree(folder)


def wheel_from_sdist(repository, folder):
    # With neither --sdist nor --wheel, build makes the sdist and then the wheel from it.
    call(sys.executable, "-m", "build", "--outdir", folder / "dist", cwd=repository)
    (wheel,) = folder.glob("dist/*.whl")
    return wheel


def git_url(repository, _folder):
    return f"git+{repository.as_uri()}"


@pytest.mark.parametrize("package", [wheel_from_sdist, git_url])
def test_an_install_runs_without_torch_and_has_the_service(repository, scripts, tmp_path, package):
    pip = (scripts / "python", "-m", "pip")
    call(*pip, "uninstall", "--yes", "radar-stream", cwd=tmp_path)
    call(*pip, "install", "--no-compile", package(repository, tmp_path), cwd=tmp_path)
    assert "torch" not in call(*pip, "list", cwd=tmp_path)
    demo = ("demo", "--seconds", "2", "--publish", "tcp://127.0.0.1:*")
    assert "position error" in call(scripts / "radar-stream", *demo, cwd=tmp_path)

    install = (scripts / "radar-stream", "install-service", "--root", tmp_path, "--gpu")
    if scripts.is_relative_to("/tmp"):
        assert "its sandbox hides /tmp" in call(*install, cwd=tmp_path, status=2)
    call(*install, "--executable", "/opt/radar-stream/bin/radar-stream", cwd=tmp_path)
    written = [file.read_text() for file in (tmp_path / "etc").rglob("*") if file.is_file()]
    sources = [*(ROOT / "systemd").iterdir(), *(ROOT / "drivers/udev").iterdir()]
    bodies = {text.partition("\n")[2] for text in written}
    assert bodies == {file.read_text() for file in sources}

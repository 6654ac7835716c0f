"""The whole command, with real worker processes."""

import json
import os
import signal
import sys
from contextlib import suppress

import numpy as np
import pytest

from radar_drivers.bgt60tr13c import default_profile
from radar_stream.batch.runner import ATTEMPTS
from radar_stream.cli.commands import app
from radar_stream.evaluation.odometry import evaluate_files
from radar_stream.result_folder import replay_to_folder
from radar_stream.settings import CaptureSettings, EstimatorSettings

QUICK = ("--odometry", "doppler")


def test_a_mixed_folder_ends_in_one_table(family, tour, save_drive, save_ti, save_recording):
    data, out = family.folder / "data", family.folder / "out"
    drive = save_drive(data / "monday/drive", 25)
    truth = np.c_[tour.truth.time_s, tour.truth.position_m, tour.truth.orientation_xyzw]
    np.savetxt(drive / "truth.tum", truth)
    (save_drive(data / "tuesday/drive") / "truth.tum").write_text("nonsense")
    save_ti(data / "lab.dat")
    save_recording(data / "hand", np.full((8, *default_profile().chirps.shape), 2048, np.uint16))
    (data / "empty.dat").touch()
    (data / "notes.txt").write_text("It rained.")
    arguments = ("data", "absent.dat", "--odometry", "snn", "--threshold", 0.9, "--jobs", 2)

    result = family.batch(*arguments)
    assert result.returncode == 2
    assert result.stderr.splitlines()[-1].endswith("2 of 6 captures failed: the table says why")
    assert "[6/6]" in result.stderr
    assert "4 done, 2 failed" in result.stdout
    table = family.table()
    assert all(name in result.stdout for name in table)
    assert {name: row["frames"] for name, row in table.items()} == {
        "data/empty.dat": "",
        "data/hand": "8",
        "data/lab.dat": "10",
        "data/monday/drive": "25",
        "data/tuesday/drive": "12",
        "absent.dat": "",
    }
    assert "No such file" in table["absent.dat"]["note"]
    assert table["data/tuesday/drive"]["note"].startswith("no ATE")
    assert json.loads((out / "hand/summary.json").read_text())["settings"]["threshold"] == 0.9

    row, alone = table["data/monday/drive"], family.folder / "alone"
    replay_to_folder(drive, alone, CaptureSettings(), EstimatorSettings(odometry="snn"))
    assert (out / row["folder"] / "trajectory.tum").read_text() == (
        alone / "trajectory.tum"
    ).read_text()
    ate_m = evaluate_files(alone, drive, "rigid", None, 0.25).report.ate.rmse_m
    assert float(row["ate_rmse_m"]) == pytest.approx(ate_m, abs=1e-6)

    save_ti(data / "empty.dat")
    assert family.batch("data", *arguments[2:]).returncode == 0
    again = family.table()
    assert again.pop("data/empty.dat")["status"] == "done"
    assert again == {name: table[name] | {"status": "skipped"} for name in again}
    assert not family.members()


def test_only_a_capture_that_keeps_killing_its_worker_fails(family, save_ti, save_long):
    save_long(family.folder / "killer.dat")
    save_ti(family.folder / "a.dat")
    save_ti(family.folder / "b.dat")
    batch, killed = family.start_batch(".", *QUICK, "--jobs", 2), set()

    def kill_its_readers():
        for worker in family.workers(reading="killer.dat"):
            worker.kill()
            killed.add(worker.pid)
        return batch.poll() is not None

    family.wait_for(kill_its_readers)
    assert (batch.returncode, len(killed)) == (1, ATTEMPTS)
    assert family.statuses() == {"a.dat": "done", "b.dat": "done", "killer.dat": "failed"}
    assert "died 3 times (signal 9)" in family.table()["killer.dat"]["note"]
    assert sorted(os.listdir(family.folder / "out"))[1:] == ["a", "b", "batch.csv"]  # noqa: PTH208


def test_a_capture_whose_worker_was_killed_is_run_again(family, save_ti):
    save_ti(family.folder / "a.dat")
    batch = family.start_batch("a.dat", *QUICK)
    family.wait_for(family.workers)[0].kill()
    assert family.finish(batch).returncode == 0
    assert family.statuses() == {"a.dat": "done"}


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_batch_leaves_no_process_and_resumes(family, save_ti, save_long, number):
    out = family.folder / "out"
    save_long(family.folder / "long.dat")
    save_ti(family.folder / "short.dat")
    batch = family.start_batch(".", *QUICK, "--jobs", 2)
    family.wait_for(lambda: (out / "short").exists() and family.workers(reading="long.dat"))
    for worker in family.workers(reading="long.dat") if number == signal.SIGINT else ():
        worker.suspend()  # Even one that is stuck must go.
    os.killpg(batch.pid, number)
    result = family.finish(batch)
    family.wait_for(lambda: not family.members())
    assert not list(out.glob("**/long")) + list(out.glob("**/*/*/*/summary.json"))
    assert "Traceback" not in result.stderr
    if number == signal.SIGINT:
        assert result.returncode == 1
        assert "the same command resumes" in result.stderr
        assert family.statuses() == {"long.dat": "pending", "short.dat": "done"}

    save_ti(family.folder / "long.dat")
    assert family.batch(".", *QUICK).returncode == 0
    assert family.statuses() == {"long.dat": "done", "short.dat": "skipped"}
    assert len(list(out.rglob("trajectory.tum"))) == 2


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
def test_a_terminal_gets_a_bar(family, save_drive):
    save_drive(family.folder / "drive")
    ours, theirs = os.openpty()
    batch = family.start_batch("drive", *QUICK, stderr=theirs, environment={"TERM": "xterm"})
    os.close(theirs)
    shown = b""
    with suppress(OSError), open(ours, "rb", buffering=0) as terminal:  # noqa: PTH123
        while chunk := terminal.read(4096):
            shown += chunk
    assert family.finish(batch).returncode == 0
    assert b"Replaying" in shown
    assert b"100%" in shown


def test_help_opens_with_an_example_that_parses():
    example = app["batch"].help_prologue.removeprefix("Example: radar-stream ").split()
    assert len(app.parse_args(example, exit_on_error=False)[1].args[0]) == 2


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [(("--jobs", 0), "above 0"), (("--jobs", 2, "--scheduler", "x"), "leave out --jobs")],
)
def test_bad_options_are_refused_before_any_work(family, arguments, complaint):
    result = family.batch(".", *arguments)
    assert result.returncode == 2
    assert complaint in result.stderr
    assert not (family.folder / "out").exists()

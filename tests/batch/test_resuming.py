"""What is skipped and what is kept. Any executor serves, so these use a thread."""

import os
import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from radar_drivers.errors import InputError
from radar_stream.batch import fingerprints, job
from radar_stream.batch.options import Options, share_out
from radar_stream.batch.runner import Batch
from radar_stream.batch.sources import find_sources
from radar_stream.batch.store import open_store
from radar_stream.odometry.model import SHIPPED
from radar_stream.recording import schema
from radar_stream.recording.files import file_name
from radar_stream.recording.writer import PartWriter
from radar_stream.rig import Rig
from radar_stream.service.stopping import Stop
from radar_stream.settings import CaptureSettings, EstimatorSettings


@pytest.fixture
def drive(tmp_path, save_drive):
    return save_drive(tmp_path / "drive", 4)


@pytest.fixture
def run(tmp_path):
    def call(*paths, rig=None, redo=False, announce=lambda _: None, **estimator):
        sources = find_sources(paths)
        settings = EstimatorSettings(**estimator or {"odometry": "doppler"})
        options = share_out(Options(CaptureSettings(rig=rig), settings), sources)
        with open_store(tmp_path / "out") as store:
            batch = Batch(store, ThreadPoolExecutor(1), announce)
            outcomes = batch.run(sources, options, Stop(), redo)
        return outcomes if len(outcomes) > 1 else outcomes[0]

    return call


def rewrite_unseen(file, old, new):
    """With the same size and time of modification."""
    before = file.stat()
    file.write_text(file.read_text().replace(old, new, 1))
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert file.stat().st_size == before.st_size


def test_content_decides_and_not_names_or_times(run, drive):
    assert run(drive).status == "done"
    (drive / "radar.csv").touch()
    (drive / "notes.txt").write_text("It rained.")
    assert run(drive).status == "skipped"
    rewrite_unseen(drive / "radar.csv", "7", "8")
    assert run(drive).status == "done"
    (drive / "rig.toml").write_text('motion = "planar"')
    assert [run(drive).status for _ in range(2)] == ["done", "skipped"]
    assert run(drive, redo=True).status == "done"


def test_a_growing_recording_is_one_capture_with_a_row_for_each_radar(run, tour, tmp_path):
    tape = tmp_path / "data/tape"
    tape.mkdir(parents=True)
    for number, name in enumerate(("front", "rear", "side"), start=1):
        setup = schema.Setup(
            **dict.fromkeys(("program_version", "run", "profile"), "1"),
            sensor=name,
            device="awr1843",
            rig=Rig(),
            chirps=None,
            estimator=schema.Estimator(),
        )
        part = PartWriter(tape / file_name(number, name), setup)
        for index, cloud in enumerate(tour.clouds[:3]):
            times = dict.fromkeys(("time_ns", "received_ns", "to_unix_ns"), cloud.time_ns)
            doppler = dict.fromkeys(("doppler_step_mps", "max_doppler_mps"))
            entry = schema.Cloud(step=index, frame=index, points=cloud.points, **times, **doppler)
            part.add_input(entry, 0)
        part.finish()
        part.close()
        outcome = run(tape.parent)
        assert (outcome.status, len(outcome.radars)) == ("done", number)
    assert [row["folder"] for row in outcome.rows()] == ["tape/front", "tape/rear", "tape/side"]
    assert len(list(outcome.folder.rglob("trajectory.tum"))) == 3
    assert run(tape).status == "skipped"


def test_settings_rig_model_and_program_count(run, drive, tmp_path, monkeypatch):
    rig, model = tmp_path / "rig.toml", Path(shutil.copy(SHIPPED, tmp_path))
    rig.write_text("translation_m = [1, 0, 0]")
    assert run(drive, rig=rig).status == "done"
    assert run(drive, rig=Path(shutil.copy(rig, tmp_path / "same.toml"))).status == "skipped"
    rewrite_unseen(rig, "1", "2")
    assert run(drive, rig=rig).status == "done"
    assert run(drive, rig=rig, odometry="snn").status == "done"
    assert [run(drive, model=model).status for _ in range(2)] == ["done", "skipped"]
    with model.open("ab") as file:
        file.write(b"\x32\x01x")  # ONNX's doc_string.
    assert run(drive, model=model).status == "done"
    monkeypatch.setattr(job, "program", lambda: "the next")
    assert run(drive, model=model).status == "done"


def test_the_program_is_known_by_its_shipped_models_too(tmp_path, monkeypatch):
    monkeypatch.setattr(fingerprints.radar_drivers, "__path__", [tmp_path])
    monkeypatch.setattr(fingerprints.radar_stream, "__path__", [tmp_path])
    seen = []
    for weights in (b"1", b"1", b"2"):
        (tmp_path / "odometry.onnx").write_bytes(weights)
        seen.append(fingerprints.program.__wrapped__())
    assert seen[0] == seen[1] != seen[2]


def test_only_files_that_may_have_changed_are_read(run, drive, monkeypatch):
    changed_ns, read = (drive / "radar.csv").stat().st_ctime_ns, []
    real = fingerprints.file_sha256
    fingerprints.program()
    monkeypatch.setattr(fingerprints, "file_sha256", lambda file: read.append(file) or real(file))
    monkeypatch.setattr(time, "time_ns", lambda: changed_ns + 1)
    run(drive)
    monkeypatch.setattr(time, "time_ns", lambda: changed_ns + fingerprints.SETTLING_NS)
    for expected in ([drive / "radar.csv"], []):
        read.clear()
        assert run(drive).status == "skipped"
        assert read == expected


def test_damaged_results_are_made_again_and_other_files_kept(run, drive):
    folder = run(drive).folder
    whole = (folder / "trajectory.tum").read_text()
    (folder / "plots").mkdir()
    (folder / "plots/error.svg").write_text("mine")
    for damage in (lambda file: file.write_text(whole[:20]), Path.unlink):
        damage(folder / "trajectory.tum")
        assert run(drive).status == "done"
        assert (folder / "trajectory.tum").read_text() == whole
    (drive / "radar.csv").write_text("spoilt")
    assert run(drive).status == "failed"
    assert (folder / "trajectory.tum").read_text() == whole
    assert (folder / "plots/error.svg").read_text() == "mine"


@pytest.mark.parametrize("steps", range(8))
def test_a_death_while_results_are_replaced_loses_nothing(run, drive, monkeypatch, steps):
    folder, left = run(drive).folder, iter(range(steps))
    (folder / "notes.txt").write_text("mine")
    names = sorted(folder.iterdir())

    def mortal(real):
        def call(*arguments, **options):
            if next(left, None) is None:
                raise SystemExit
            return real(*arguments, **options)

        return call

    with monkeypatch.context() as patch:
        patch.setattr(Path, "rename", mortal(Path.rename))
        patch.setattr(Path, "unlink", mortal(Path.unlink))
        with pytest.raises(SystemExit):
            run(drive, redo=True)
    assert run(drive).status == "skipped"
    assert sorted(folder.iterdir()) == names
    assert (folder / "notes.txt").read_text() == "mine"


def test_folders_are_distinct_and_stable(run, save_drive, tmp_path):
    first, *others = (save_drive(tmp_path / name, 3) for name in ("a/run", "b/run", "c/RUN"))
    assert run(first).folder.name == "run"
    folders = [outcome.folder for outcome in run(*others, first)]
    assert folders[-1].name == "run"
    assert len({folder.name.lower() for folder in folders}) == 3
    (tmp_path / "link").symlink_to(others[0])
    again = run(tmp_path / "link")
    assert (again.folder, again.status) == (folders[0], "skipped")


def test_what_is_not_ours_is_left_alone(run, drive, tmp_path):
    mine = tmp_path / "out/drive/trajectory.tum"
    mine.parent.mkdir(parents=True)
    mine.write_text("mine")
    assert run(drive).folder != mine.parent
    (tmp_path / "out/batch.csv").write_text("mine")
    with pytest.raises(InputError, match="not as a batch left it"):
        run(drive)
    assert mine.read_text() == (tmp_path / "out/batch.csv").read_text() == "mine"


def test_two_batches_cannot_share_a_folder(run, drive, tmp_path):
    with open_store(tmp_path / "out"), pytest.raises(InputError, match="another batch"):
        run(drive)


def test_the_longest_goes_first(run, save_drive, tmp_path):
    drives, ended = [save_drive(tmp_path / str(n), n) for n in (4, 12, 8)], []
    assert [outcome.capture for outcome in run(*drives, announce=ended.append)] == drives
    assert [outcome.capture.name for outcome in ended] == ["12", "8", "4"]


def test_any_name_serves(run, save_ti, tmp_path):
    names = ["-rf.dat", "batch.csv.dat", "長" * 80 + ".dat", os.fsdecode(b"\xff\n.dat")]
    files = [save_ti(tmp_path / "data" / name, 3) for name in names]
    for status in ("done", "skipped"):
        assert [outcome.status for outcome in run(*files)] == [status] * len(names)

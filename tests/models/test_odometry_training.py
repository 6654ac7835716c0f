import h5py
import numpy as np
import pytest
import torch

from radar_drivers.errors import InputError
from radar_models import training
from radar_models.cli import main
from radar_models.odometry.recipe import Recipe
from radar_models.odometry.recordings import recorded_examples
from radar_models.recipes import FOLDER, load_recipe
from radar_stream.odometry import Odometry, OdometryModel
from radar_stream.rig import Rig
from radar_stream.simulation import random_drive

TINY = """
[inputs]
imu_samples = 4
[network]
convolutions = [[4, 3, 2], [4, 3, 2]]
imu_width = 4
channel_gate_width = 2
gate_width = 4
fusion_widths = [8, 8]
output_widths = [8]
[data]
world = "indoor robot"
drives = 1
seconds = 4
clip_frames = 3
[training]
steps = 4
batch_size = 4
learning_rate = 0.01
"""


@pytest.fixture
def tiny(tmp_path):
    (tmp_path / "tiny.toml").write_text(TINY)
    return str(tmp_path / "tiny.toml")


@pytest.fixture
def drive_folder(tmp_path):
    drive, folder = random_drive(11, 6, "kart"), tmp_path / "drives/one"
    folder.mkdir(parents=True)
    rows = [[c.time_ns / 1e9, i, *point] for i, c in enumerate(drive.clouds) for point in c.points]
    np.savetxt(
        folder / "radar.csv", rows, "%.9g", ",", header="t,frame,x,y,z,doppler,snr", comments=""
    )
    truth = drive.truth
    np.savetxt(folder / "truth.tum", np.c_[truth.time_s, truth.position_m, truth.orientation_xyzw])
    (folder / "rig.toml").write_text(
        f"translation_m = {list(map(float, drive.rig.translation_m))}\n"
        f"rotation_rpy_deg = {list(map(float, drive.rig.rotation_rpy_deg))}\n"
    )
    return folder, drive


def write_h5(path, count=12):
    """A file in milliEgo's layout. Returns the pictures before their enlargement."""
    rng = np.random.default_rng(0)
    pictures = rng.uniform(0.1, 1, (count, 1, 16, 64)) * (rng.random((count, 1, 16, 64)) < 0.05)
    large = torch.nn.functional.interpolate(torch.tensor(pictures), None, 4, "bilinear").numpy()
    path.parent.mkdir(exist_ok=True, parents=True)
    with h5py.File(path, "w") as file:
        file["timestamp"] = [1_570_000_000 * 10**9 + 250_000_000 * np.arange(count)]
        file["mmwave_middle_data"] = large[..., None] - 0.034
        file["imu_data"] = np.broadcast_to(np.arange(30.0)[:, None], (count, 30, 6))
        file["label_data"] = np.tile([0.1, 0, 0, 0, 0, 5], (1, count - 1, 1))
    return pictures[:, 0]


def test_the_shipped_recipe_trains_on_simulated_and_recorded_drives(tmp_path, drive_folder):
    text = (FOLDER / "odometry.toml").read_text().partition("[training]")[0]
    (tmp_path / "short.toml").write_text(text + TINY[TINY.index("[training]") :])
    options = ["--recipe", tmp_path / "short.toml", "--data", tmp_path / "drives", "--drives", 1]
    assert main(["train", "odometry", "--out", str(tmp_path / "out"), *map(str, options)]) == 0
    odometry = Odometry(Rig(), "fused", OdometryModel(tmp_path / "out/odometry.onnx"))
    speed_mps = [np.linalg.norm(odometry.step(c).velocity_mps) for c in drive_folder[1].clouds][-1]
    assert speed_mps == pytest.approx(np.linalg.norm(drive_folder[1].radar_twist[-1, :3]), abs=0.5)


def test_a_drive_folders_truth_becomes_the_radars_twist(tiny, drive_folder):
    folder, drive = drive_folder
    twist = recorded_examples(load_recipe(tiny, Recipe), folder)["twist"]
    time_s = drive.truth.time_s
    middle = drive.radar_twist[(time_s > 0.099) & (time_s < time_s[-1] - 0.099)]
    assert np.abs(middle).max() > 0.5
    assert twist.mean(axis=0) == pytest.approx(middle.mean(axis=0), abs=0.03)


def test_milliego_files_are_read_back_to_pictures_and_twists(tiny, tmp_path):
    pictures = write_h5(tmp_path / "a.h5")
    examples = recorded_examples(load_recipe(tiny, Recipe), tmp_path / "a.h5")
    found = examples["projection"].toarray().reshape(-1, 3, 16, 64)[:, 0]
    np.testing.assert_allclose(found, pictures[1:], atol=1e-5)
    assert examples["twist"][0] == pytest.approx([0.4, 0, 0, 0, 0, np.radians(20)])
    assert examples["imu"][0, :, 5].tolist() == [19, 13, 6, 0]


def test_a_model_from_milliego_files_runs_only_alone(tiny, tmp_path, capsys):
    write_h5(tmp_path / "set/a.h5")
    command = ["train", "odometry", "--data", str(tmp_path / "set"), "--out", str(tmp_path / "out")]
    assert main(command) == 2
    assert "--recipe paper" in capsys.readouterr().err
    assert main([*command, "--recipe", tiny]) == 0
    model = OdometryModel(tmp_path / "out/odometry.onnx")
    assert Odometry(Rig(), "snn", model).step(random_drive(1, 4).clouds[0]).epoch == 0
    with pytest.raises(InputError, match="--odometry snn"):
        Odometry(Rig(), "fused", model)

    exported = tmp_path / "again.onnx"
    assert (
        main(["export", "odometry", str(tmp_path / "out/checkpoint.pt"), "--out", str(exported)])
        == 0
    )
    assert exported.read_bytes() == (tmp_path / "out/odometry.onnx").read_bytes()


def test_a_resumed_run_ends_where_an_unbroken_one_does(tmp_path, monkeypatch):
    monkeypatch.setattr(training, "_CHECKPOINT_EVERY_S", 0)
    schedule = training.Schedule(steps=6, batch_size=4, learning_rate=0.1)

    def train(name, stop_after=None, recipe="same"):
        torch.manual_seed(0)
        network, calls = torch.nn.Linear(3, 1), []

        def losses(rng):
            if len(calls) == stop_after:
                raise KeyboardInterrupt
            calls.append(None)
            return {"loss": (network(torch.rand(4, 3, generator=rng)) - 1).square().mean()}

        training.fit(network, losses, schedule, tmp_path / name, recipe)
        return network.weight.tolist(), len(calls)

    with pytest.raises(KeyboardInterrupt):
        train("broken.pt", stop_after=4)
    assert train("broken.pt") == (train("whole.pt")[0], 2)
    with pytest.raises(InputError, match="other settings"):
        train("broken.pt", recipe="another")


@pytest.mark.parametrize("recorded", [False, True])
def test_the_study_reports_every_experiment(tiny, tmp_path, capsys, monkeypatch, recorded):
    monkeypatch.setattr(training, "_MIN_PARALLEL_ITEMS", 100)
    command = [
        "study",
        "odometry",
        "--recipe",
        tiny,
        "--seeds",
        "1",
        "--out",
        str(tmp_path / "out"),
    ]
    if recorded:
        write_h5(tmp_path / "set/train/a.h5")
        write_h5(tmp_path / "set/val/b.h5")
        command += ["--data", str(tmp_path / "set")]
    assert main(command) == 0
    report = capsys.readouterr().out
    for words in ("LSTM twin", "SELayer1D alone", "impulse 0.1", "gaussian 0.1", "fusion.1"):
        assert words in report
    assert "nan" not in report
    assert {p.name for p in (tmp_path / "out").glob("*.png")} == {
        "losses.png",
        "sweep.png",
        "tracks.png",
    }
    assert main(command) == 0
    again = capsys.readouterr()
    assert again.out == report
    assert "step" not in again.err


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["train", "odometry", "--recipe", "nonesuch"], "one of: gesture"),
        (["train", "odometry", "--data", "."], "holds no .h5 file"),
        (["train", "odometry", "--data", "junk", "--recipe", "paper"], "not in milliEgo's layout"),
        (["export", "odometry", "junk"], "not a checkpoint"),
    ],
)
def test_bad_input_gets_its_cause(tmp_path, monkeypatch, capsys, arguments, words):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "junk").write_text("junk")
    assert main([*arguments, "--out", "out"]) == 2
    assert words in capsys.readouterr().err

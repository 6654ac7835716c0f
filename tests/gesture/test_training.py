import contextlib
import json
from unittest import mock

import numpy as np
import pytest
import timm
import torch

from radar_drivers.errors import InputError
from radar_models.cli import main
from radar_models.gesture import data, stills, train
from radar_models.gesture.features import sweep_and_travel
from radar_models.gesture.networks import Classifier, UNet, efficientnet
from radar_models.gesture.recipe import Recipe, Study, UNetShape
from radar_models.gesture.windows import Windows
from radar_models.recipes import load_recipe
from radar_models.training import Schedule, fit, read_checkpoint
from radar_stream.gesture import GestureModel
from radar_stream.simulation.gestures import Sensor, demo_script, empty_room

SHAPE = {
    "start_frequency_Hz": 58_500_000_000,
    "end_frequency_Hz": 62_500_000_000,
    "sample_rate_Hz": 2_000_000,
    "num_samples_per_chirp": 64,
    "num_chirps_per_frame": 32,
    "chirp_repetition_time_s": 0.0003,
    "frame_repetition_time_s": 0.03,
    "rx_antennas": [1, 2, 3],
    "tx_antennas": [1],
    "tx_power_level": 31,
    "if_gain_dB": 30,
}
RECIPE = """
test_gestures = { count = 1, first_seed = 8, seconds = 2.0 }
test_everyday = { count = 1, first_seed = 9, seconds = 2.0, gesture_share = 0.0 }
[denoiser]
scenes = { count = 2, first_seed = 1, seconds = 2.0 }
schedule = { steps = 4, batch_size = 4, learning_rate = 5e-3 }
[classifier]
scenes = [{ count = 2, first_seed = 2, seconds = 8.0, gesture_share = 0.8 }]
encoder_schedule = { steps = 3, batch_size = 6, learning_rate = 1e-3, optimiser = "muon" }
schedule = { steps = 3, batch_size = 6, learning_rate = 1e-3 }
"""
STUDY = """
[stills]
size = 32
block = 4
lit_shares = [0.1, 0.4]
unet = { channels = 4, levels = 1 }
denoiser = { steps = 2, batch_size = 4, learning_rate = 5e-3 }
classifier = { steps = 2, batch_size = 4, learning_rate = 2e-3 }
[pipeline]
cuts_db = [6.0]
noise_codes = [2]
scenes = { count = 1, first_seed = 7, seconds = 4.0, gesture_share = 1.0 }
[pipeline.baseline]
network = "two_features"
scenes = [{ count = 2, first_seed = 2, seconds = 8.0, gesture_share = 0.8 }]
schedule = { steps = 2, batch_size = 6, learning_rate = 1e-3 }
"""


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    (folder / "tiny.toml").write_text(RECIPE)
    assert main(["train", "gesture", f"--out={folder}", f"--recipe={folder}/tiny.toml"]) == 0
    return folder


@pytest.fixture(scope="module")
def ticks(chirps, model):
    return data.read_ticks(demo_script(chirps, 12), model.denoiser)


@pytest.fixture
def dataset(tmp_path, chirps):
    """Made-up stills, with a recording of simulated noise where the study looks for one."""
    labels = np.repeat(["a", "b"], 20)
    images = np.zeros((40, 64, 64), np.uint8)
    images[:20, 10:20, 10:20] = images[20:, 10:20, 40:50] = np.arange(100, 200, 10)
    folder, noise = tmp_path / "stills", tmp_path / "recordings/reflectors"
    folder.mkdir()
    noise.mkdir(parents=True)
    np.savez(folder / "stills.npz", images=images, labels=labels, numbers=np.arange(40) % 20)
    room = empty_room(np.random.default_rng(0), Sensor(chirps=chirps), 0.4)
    np.save(noise / "radar.npy", room.samples)
    (noise / "config.json").write_text(json.dumps({"device_config": {"fmcw_single_shape": SHAPE}}))
    (tmp_path / "study.toml").write_text(STUDY)
    return folder


def test_the_onnx_files_compute_what_pytorch_does(run, ticks):
    model = GestureModel(run / train.MODEL, "cpu")
    settings = load_recipe(str(run / "tiny.toml"), Recipe).classifier
    unet, classifier = UNet(UNetShape()).eval(), Classifier(settings, 5, 32).eval()
    unet.load_state_dict(read_checkpoint(run / train.DENOISER_CHECKPOINT)["network"])
    classifier.load_state_dict(read_checkpoint(run / train.CHECKPOINT)["network"])
    noisy, window = 30 * torch.rand(1, 1, 32, 32), torch.tensor(ticks.columns[None, :48]).float()
    with torch.no_grad():
        denoised, (logits, stroke) = unet(noisy), classifier(window)
    look = model.classify(window[0].numpy())
    np.testing.assert_allclose(model.denoiser(noisy[0, 0].numpy()), denoised[0, 0], atol=0.02)
    np.testing.assert_allclose(look.probabilities, logits.softmax(1)[0], atol=1e-3)
    np.testing.assert_allclose(look.since_end_s, stroke[0, 1], atol=1e-3)


def test_an_export_takes_its_denoiser_along(run, tmp_path):
    assert main(["export", "gesture", str(run / train.CHECKPOINT), f"--out={tmp_path}/a.onnx"]) == 0
    assert GestureModel(tmp_path / "a.onnx", "cpu").denoiser.path == tmp_path / "a-denoiser.onnx"


def test_another_kind_of_checkpoint_is_refused(run, tmp_path, capsys):
    checkpoint = run / train.DENOISER_CHECKPOINT
    assert main(["export", "gesture", str(checkpoint), f"--out={tmp_path}/a.onnx"]) == 2
    assert "not a gesture classifier" in capsys.readouterr().err


def test_the_shipped_recipes_test_on_unseen_seeds():
    recipe, study = load_recipe("gesture", Recipe), load_recipe("gesture-study", Study).pipeline
    parts = recipe.denoiser.scenes, *recipe.classifier.scenes, *study.baseline.scenes
    parts += recipe.test_gestures, recipe.test_everyday, study.scenes
    assert len({seed for part in parts for seed in part.seeds}) == sum(p.count for p in parts)
    assert recipe.test_everyday.count * recipe.test_everyday.seconds >= 3600


def test_mirroring_or_reversing_a_window_swaps_its_label(ticks):
    windows = Windows([ticks], 48, torch.device("cpu"))
    window, labels, _ = windows.draw(300, torch.Generator().manual_seed(0))
    features = sweep_and_travel(window)
    for name, feature, sign in (
        ("left", 0, 1),
        ("right", 0, -1),
        ("away", 1, 1),
        ("towards", 1, -1),
    ):
        assert (sign * features[labels == data.LABELS.index(name), feature]).quantile(0.1) > 0


def test_a_finished_run_simulates_nothing_more(run, monkeypatch):
    before = (run / train.MODEL).read_bytes()
    monkeypatch.delattr(data, "random_scene")
    train.train(load_recipe(str(run / "tiny.toml"), Recipe), run)
    assert (run / train.MODEL).read_bytes() == before


def test_an_unknown_movement_in_a_recipe_is_named(tmp_path):
    path = tmp_path / "bad.toml"
    path.write_text(RECIPE.replace("gesture_share = 0.8", "emphasis = { wave = 2 }"))
    with pytest.raises(InputError, match="wave is not one of: rest, fidget"):
        load_recipe(str(path), Recipe)


def test_muon_learns_and_resumes_exactly(tmp_path):
    schedule = Schedule(steps=60, batch_size=1, learning_rate=0.1, optimiser="muon")

    def learned(name, last_step=None):
        torch.manual_seed(0)
        network = torch.nn.Linear(16, 16)

        def losses(generator):
            if generator.initial_seed() == last_step:
                raise KeyboardInterrupt
            inputs = torch.randn(64, 16, generator=generator)
            return {"error": (network(inputs) - inputs).square().mean()}

        with contextlib.suppress(KeyboardInterrupt):
            fit(network, losses, schedule, tmp_path / name, schedule)
        return network.weight.detach()

    whole = learned("whole.pt")
    torch.testing.assert_close(whole, torch.eye(16), atol=0.05, rtol=0)
    with mock.patch("radar_models.training._CHECKPOINT_EVERY_S", -1):
        learned("cut.pt", last_step=20)
    assert read_checkpoint(tmp_path / "cut.pt")["step"] == 20
    torch.testing.assert_close(learned("cut.pt"), whole)


def test_the_study_writes_its_tables_and_pictures(dataset, tmp_path, capsys):
    options = [f"--out={tmp_path}/out", f"--recipe={tmp_path}/study.toml"]
    assert main(["study", "gesture", str(dataset), *options]) == 0
    report = (tmp_path / "out/report.md").read_text()
    assert report in capsys.readouterr().out
    for row in ("8 held-back", "| U-Net, then B0 |", "| A cut at 6 dB, then B0 |", "40% lit"):
        assert row in report
    assert {path.name for path in tmp_path.glob("out/*.png")} == {"stills.png", "pipeline.png"}


def test_the_noise_lights_its_share_and_is_as_bright_as_the_stills(dataset, tmp_path):
    settings = load_recipe(str(tmp_path / "study.toml"), Study).stills
    part, _ = stills.split(dataset, tmp_path / "recordings/reflectors", settings)
    assert (part.noise > 0).float().mean((1, 2, 3, 4)).cpu() == pytest.approx(
        [0, 0.1, 0.4], abs=0.02
    )
    assert part.noise[part.noise > 0].min() >= part.stills[part.stills > 0].min()


@pytest.mark.parametrize("content", [b"", b"PK\x03\x04 cut short", None])
def test_bad_stills_are_refused(dataset, tmp_path, capsys, content):
    if content is None:
        np.savez(dataset / "stills.npz", images=np.array([{}]), labels=[0], numbers=[0])
    else:
        (dataset / "stills.npz").write_bytes(content)
    assert main(["study", "gesture", str(dataset), f"--out={tmp_path}/out"]) == 2
    assert "cannot read images" in capsys.readouterr().err


@pytest.mark.parametrize("size", [(12, 1), (32, 32)])
def test_trimming_the_kernels_leaves_efficientnet_as_timm_has_it(size):
    plain = timm.create_model("efficientnet_b0", in_chans=2, num_classes=4).double().train()
    trimmed = efficientnet(2, 4).double().train()
    trimmed.load_state_dict(plain.state_dict())
    images = torch.rand(4, 2, *size).double()
    torch.testing.assert_close(trimmed(images), plain(images))

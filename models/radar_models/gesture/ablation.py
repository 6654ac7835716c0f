"""The paper's comparison, made on the live pipeline with simulated streams."""

import shutil
from pathlib import Path

import numpy as np

from radar_drivers.bgt60tr13c import default_profile
from radar_models.gesture import train
from radar_models.gesture.networks import Cut
from radar_models.gesture.recipe import Classifying, PipelineStudy
from radar_models.gesture.trials import Entrant, trial
from radar_stream.gesture import GestureModel
from radar_stream.gesture.grid import Floats, Regridder, level_db
from radar_stream.gesture.model import Denoiser, denoiser_beside
from radar_stream.processing.range_doppler import RangeDoppler
from radar_stream.simulation.gestures import demo_script

_BASELINE_THRESHOLD = 0.5  # two features are seldom sure


def run(model: Path, settings: PipelineStudy, out: Path) -> dict[str, list[float]]:
    """Event F1 for each method, by level of noise. All see the same frames."""
    unet = GestureModel(model, "cpu").denoiser
    entrants = {"U-Net, then B0": Entrant(model)}
    for cut_db in settings.cuts_db:
        cut = out / f"cut-{cut_db:g}.onnx"
        train.export_denoiser(Cut(cut_db), unet.grid, cut)
        entrants[f"A cut at {cut_db:g} dB, then B0"] = Entrant(model, cut)
    entrants["U-Net, then two features"] = _baseline(settings.baseline, unet.path, out)
    by_noise = [
        trial(tuple(entrants.values()), settings.scenes, noise)[0] for noise in settings.noise_codes
    ]
    return {name: [scores[row].f1 for scores in by_noise] for row, name in enumerate(entrants)}


def _baseline(settings: Classifying, denoiser: Path, out: Path) -> Entrant:
    train.train_classifier(settings, denoiser, out)
    shutil.copyfile(denoiser, denoiser_beside(out / train.MODEL))
    train.export_checkpoint(out / train.CHECKPOINT, out / train.MODEL)
    return Entrant(out / train.MODEL, threshold=_BASELINE_THRESHOLD)


def examples(denoiser: Denoiser, settings: PipelineStudy) -> dict[str, list[Floats]]:
    """The middle frame of each simulated gesture at the highest noise, at each stage."""
    chirps = default_profile().chirps
    scene, regridder = demo_script(chirps, 12), Regridder(chirps, denoiser.grid)
    frames = scene.samples[[(true.start_frame + true.end_frame) // 2 for true in scene.gestures]]
    noise = np.random.default_rng(0).normal(0, max(settings.noise_codes), frames.shape)
    powers = map(regridder.power, RangeDoppler(chirps)(frames + noise))
    noisy = [level_db(power, regridder.noise_power(power)) for power in powers]
    return {
        "noisy": noisy,
        f"cut at {max(settings.cuts_db):g} dB": [
            level * (level >= max(settings.cuts_db)) for level in noisy
        ],
        "U-Net": list(map(denoiser, noisy)),
    }

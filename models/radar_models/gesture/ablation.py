"""The paper's comparison, made on the live pipeline with simulated streams."""

import shutil
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from radar_drivers.bgt60tr13c import default_profile
from radar_models.gesture import train
from radar_models.gesture.networks import Cut
from radar_models.gesture.recipe import PipelineStudy
from radar_models.gesture.trials import Entrant, trial
from radar_stream.gesture import GestureModel
from radar_stream.gesture.grid import Floats, Regridder, level_db
from radar_stream.gesture.model import Denoiser, denoiser_beside
from radar_stream.processing.range_doppler import RangeDoppler
from radar_stream.simulation.gestures import demo_script

_BASELINE_THRESHOLD = 0.5  # two features are seldom sure


def run(model: Path, settings: PipelineStudy, out: Path) -> dict[str, list[float]]:
    """Event F1 for each method, by level of noise.

    Taking the U-Net from a model that was trained behind it is unfair to the threshold. So twins
    are also trained, one behind each, on the same scenes for the same time.
    """
    unet, cut = GestureModel(model, "cpu").denoiser, out / "cut.onnx"
    train.export_denoiser(Cut(settings.cut_db), unet.grid, cut)
    two_features = replace(settings.twins, network="two_features")
    entrants = {"The model": Entrant(model), "The model, threshold for U-Net": Entrant(model, cut)}
    for denoiser, twins in {
        unet.path: {"Twin behind the U-Net": settings.twins, "Two features": two_features},
        cut: {"Twin behind a threshold": settings.twins},
    }.items():
        windows = train.simulate_windows(settings.twins, denoiser)
        for name, twin in twins.items():
            folder = out / name.lower().replace(" ", "-")
            train.train_classifier(twin, windows, folder)
            shutil.copyfile(denoiser, denoiser_beside(folder / train.MODEL))
            train.export_checkpoint(folder / train.CHECKPOINT, folder / train.MODEL)
            entrants[name] = Entrant(folder / train.MODEL)
    entrants["Two features"] = Entrant(
        entrants.pop("Two features").model, None, _BASELINE_THRESHOLD
    )
    by_noise = [
        trial(tuple(entrants.values()), settings.scenes, noise)[0] for noise in settings.noise_codes
    ]
    return {name: [scores[row].f1 for scores in by_noise] for row, name in enumerate(entrants)}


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
        "threshold": [level * (level >= settings.cut_db) for level in noisy],
        "U-Net": list(map(denoiser, noisy)),
    }

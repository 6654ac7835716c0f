"""The two networks, and the constants that their files carry.

A gesture model is the classifier's file. It names by digest the denoiser that it was trained
behind: either the shipped one, or NAME-denoiser.onnx beside NAME.onnx.
"""

import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import msgspec
import numpy as np

from radar_drivers.errors import InputError
from radar_stream.gesture.grid import Floats, Grid
from radar_stream.inference import WEIGHTS, Network, Provider

CLASSIFIER_TASK, DENOISER_TASK = "gestures", "gesture denoising"
SHIPPED = WEIGHTS / "gesture.onnx"

_Shapes = dict[str, tuple[int, ...]]


class Constants(msgspec.Struct, frozen=True, kw_only=True):
    """Those of the classifier. The denoiser's are its `Grid`."""

    labels: tuple[str, ...]
    """The first is the class of everything that is not a gesture."""
    opposites: dict[str, str]
    """For a gesture, what its return stroke looks like."""
    planes: tuple[str, ...]
    window_ticks: Annotated[int, msgspec.Meta(ge=1, le=1024)]
    tick_s: Annotated[float, msgspec.Meta(ge=0.005, le=0.1)]
    denoiser_sha256: str


@dataclass(frozen=True, slots=True)
class Look:
    """What the classifier makes of one window. The rest describes the likeliest stroke."""

    probabilities: Floats
    since_start_s: float
    since_end_s: float
    range_m: float
    """Where the hand came nearest."""


class Denoiser:
    """The U-Net. Maps come and go in decibels above the noise."""

    def __init__(self, path: Path, provider: Provider = "auto") -> None:
        self.path = path
        self._network = Network(path, DENOISER_TASK, provider)
        self.grid = self._network.constants(Grid)
        shape = (1, 1, self.grid.size, self.grid.size)
        _check_shapes(self._network, {"noisy_db": shape}, {"denoised_db": shape})

    def __call__(self, noisy_db: Floats) -> Floats:
        outputs = self._network.run({"noisy_db": noisy_db[None, None]})
        return np.asarray(outputs["denoised_db"][0, 0])


class GestureModel:
    """Both networks. They keep no state, so any number of radars may share them."""

    def __init__(self, path: Path | None = None, provider: Provider = "auto") -> None:
        self._network = Network(path or SHIPPED, CLASSIFIER_TASK, provider)
        self.provider = self._network.provider
        self.constants = constants = self._network.constants(Constants)
        self.denoiser = Denoiser(self._find_denoiser(), provider)
        window = (1, constants.window_ticks, len(constants.planes), self.denoiser.grid.size)
        outputs: _Shapes = {"probabilities": (1, len(constants.labels)), "stroke": (1, 3)}
        _check_shapes(self._network, {"window": window}, outputs)

    def classify(self, window: Floats) -> Look:
        """`window` is by tick, plane and bin, the latest tick last."""
        outputs = self._network.run({"window": window[None]})
        return Look(outputs["probabilities"][0], *outputs["stroke"][0].tolist())

    def _find_denoiser(self) -> Path:
        own = denoiser_beside(self._network.path)
        for path in (own, denoiser_beside(SHIPPED)):
            if path.is_file() and digest(path) == self.constants.denoiser_sha256:
                return path
        raise InputError(f"{self._network.path} needs the denoiser it was trained with, as {own}")


def denoiser_beside(classifier: Path) -> Path:
    return classifier.with_name(f"{classifier.stem}-denoiser.onnx")


def digest(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise InputError(f"cannot read the model {path}: {error.strerror}") from error


def _check_shapes(network: Network, inputs: _Shapes, outputs: _Shapes) -> None:
    zeros = network.zeros()
    found = {name: np.shape(tensor) for name, tensor in (zeros | network.run(zeros)).items()}
    if found != inputs | outputs:
        raise InputError(f"the model {network.path} has tensors {found}, not {inputs | outputs}")

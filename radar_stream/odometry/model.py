"""The exported spiking network, and what its outputs mean."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import numpy as np

from radar_drivers.errors import InputError
from radar_stream.inference import WEIGHTS, Network, Provider
from radar_stream.odometry.doppler import Trust
from radar_stream.odometry.features import Inputs, InputSpec, Observation
from radar_stream.rotations import Array

TASK = "odometry"
SHIPPED = WEIGHTS / "odometry.onnx"
STATE, NEXT = "state_", "next_"
# The columns of the `verdicts` output. Angles are in units of the radar's own angle noise.
STATIC_LOGIT, LOG_VARIANCE_FACTOR, AZIMUTH_SHIFT, LOG_AZIMUTH_SPREAD = range(4)


@dataclass(frozen=True, slots=True)
class Prediction:
    twist: Array
    """The radar's velocity and angular velocity, in its own axes."""
    twist_spread: Array
    trust: Trust | None
    """None from a network that has no head per point."""


class Predictor(Protocol):
    """A network's side of the estimator."""

    @property
    def spec(self) -> InputSpec: ...

    def predict(self, observation: Observation, state: Inputs) -> Prediction | None:
        """`state` is the caller's own for each radar. It starts empty and is changed in place."""


class OdometryModel:
    """An ONNX file, by default the shipped one. Any number of radars can share it."""

    def __init__(self, path: Path | None = None, provider: Provider = "auto") -> None:
        self._network = network = Network(path or SHIPPED, TASK, provider)
        self.provider = network.provider
        self.spec = network.constants(InputSpec)
        zeros = network.zeros()
        self._rest = {name: zeros.pop(name) for name in list(zeros) if name.startswith(STATE)}
        expected = {"twist", "twist_spread", *(NEXT + name for name in self._rest)}
        shapes = {name: value.shape for name, value in zeros.items()}
        if shapes != self.spec.shapes() or not expected <= set(network.output_names):
            raise InputError(f"the inputs and outputs of {network.path} do not match its metadata")

    def predict(self, observation: Observation, state: Inputs) -> Prediction:
        outputs = self._network.run(observation.inputs | (state or self._rest))
        for name in self._rest:
            state[name] = outputs[NEXT + name]
        if not math.isfinite(outputs["twist"].sum() + outputs["twist_spread"].sum()):
            raise InputError(f"the model {self._network.path} gives values that are not finite")
        units = np.array([observation.unit_mps] * 3 + [1.0] * 3)
        trust = None
        if "verdicts" in outputs:
            verdicts = outputs["verdicts"].T.astype(np.float64)
            positive = np.exp(np.minimum(verdicts, 20.0))
            trust = Trust(
                positive[STATIC_LOGIT],
                positive[LOG_VARIANCE_FACTOR],
                verdicts[AZIMUTH_SHIFT],
                positive[LOG_AZIMUTH_SPREAD],
            )
        return Prediction(outputs["twist"] * units, outputs["twist_spread"] * units, trust)

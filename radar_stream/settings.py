"""Choices that the command line, the service and replay share. Imports nothing heavy."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from radar_drivers.errors import InputError

DEFAULT_ENDPOINT = "tcp://127.0.0.1:5556"
DEFAULT_NAME = "radar"

PROCESS_ENVIRONMENT = {
    # The matrices are tiny: further BLAS threads would only spin and take memory.
    "MKL_NUM_THREADS": "1",
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "VECLIB_MAXIMUM_THREADS": "1",
    "ORT_DISABLE_TELEMETRY": "1",
}


@dataclass(frozen=True, kw_only=True)
class EstimatorSettings:
    """How poses are estimated.

    Parameters
    ----------
    odometry
        Join the spiking network with Doppler and the IMU, or use the network or Doppler alone.
    model
        An ONNX file to use in place of the shipped network.
    provider
        Where the network runs. With auto, on CUDA if that works and is faster.
    """

    odometry: Literal["fused", "snn", "doppler"] = "fused"
    model: Path | None = None
    provider: Literal["auto", "cpu", "cuda"] = "auto"

    def __post_init__(self) -> None:
        if self.odometry == "doppler" and (self.model or self.provider == "cuda"):
            raise InputError(
                "--odometry doppler runs no network: leave out --model and --provider cuda"
            )

"""What training minimises."""

import math

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from radar_models.odometry import examples
from radar_models.odometry.network import MmSnn
from radar_models.odometry.neurons import Memory
from radar_models.training import Losses
from radar_stream.odometry import model
from radar_stream.odometry.noise import TAIL

# milliEgo weighs a squared degree as a thousandth of a squared metre.
_ROTATION_WEIGHT = 0.001 * math.degrees(1) ** 2


def losses(network: MmSnn, batch: dict[str, Tensor]) -> Losses:
    outputs = network(batch, Memory())
    error = outputs["twist"] - batch["twist"]
    if "verdicts" not in outputs:
        squared = error.square().mean((0, 1))
        if network.training:
            network.usual_error.lerp_(squared.detach().sqrt(), 0.05)
        return {"velocity": squared[:3].mean(), "rate": _ROTATION_WEIGHT * squared[3:].mean()}

    surprise = _surprise(error, outputs["twist_spread"].log())
    verdicts, truth = outputs["verdicts"].unbind(-1), batch["point_truth"].unbind(-1)
    is_static = truth[examples.IS_STATIC]
    static = binary_cross_entropy_with_logits(
        verdicts[model.STATIC_LOGIT], is_static, reduction="none"
    )
    doppler = _surprise(truth[examples.DOPPLER_ERROR], verdicts[model.LOG_VARIANCE_FACTOR] / 2)
    azimuth = _surprise(
        truth[examples.AZIMUTH_ERROR] - verdicts[model.AZIMUTH_SHIFT],
        verdicts[model.LOG_AZIMUTH_SPREAD],
    )
    return {
        "velocity": surprise[..., :3].mean(),
        "rate": surprise[..., 3:].mean(),
        "static": 2 * _mean_where(static, truth[examples.IS_POINT]),
        "doppler": _mean_where(doppler, is_static),
        "azimuth": _mean_where(azimuth, truth[examples.HAS_AZIMUTH]),
    }


def _surprise(error: Tensor, log_spread: Tensor) -> Tensor:
    """The negative log-likelihood of a Student-t, less its constant."""
    return log_spread + (TAIL + 1) / 2 * torch.log1p((error / log_spread.exp()).square() / TAIL)


def _mean_where(values: Tensor, mask: Tensor) -> Tensor:
    return (values * mask).sum() / mask.sum().clamp(min=1)

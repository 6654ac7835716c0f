"""The paper's three attention modules, each a variation on one gate."""

import torch
from torch import Tensor, nn


def gate(inputs: int, hidden: int, outputs: int) -> nn.Module:
    """sigmoid(W2 relu(W1 z))"""
    return nn.Sequential(
        nn.Linear(inputs, hidden, bias=False),
        nn.ReLU(),
        nn.Linear(hidden, outputs, bias=False),
        nn.Sigmoid(),
    )


class SELayer2D(nn.Module):
    """Weighs the channels of (..., channels, rows, columns) by their means."""

    def __init__(self, channels: int, hidden: int) -> None:
        super().__init__()
        self.gate = gate(channels, hidden, channels)

    def forward(self, maps: Tensor) -> Tensor:
        weights: Tensor = self.gate(maps.mean((-2, -1)))
        return maps * weights[..., None, None]


class SELayer1D(nn.Module):
    """Weighs the samples of (..., samples, features) by their means."""

    def __init__(self, samples: int, hidden: int) -> None:
        super().__init__()
        self.gate = gate(samples, hidden, samples)

    def forward(self, sequence: Tensor) -> Tensor:
        weights: Tensor = self.gate(sequence.mean(-1))
        return sequence * weights[..., None]


class HybridAttention(nn.Module):
    """Each sensor's features gate themselves, then those of the other; the results are joined."""

    def __init__(self, radar: int, imu: int, hidden: int) -> None:
        super().__init__()
        self.radar_on_radar, self.imu_on_imu = gate(radar, hidden, radar), gate(imu, hidden, imu)
        self.radar_on_imu, self.imu_on_radar = gate(radar, hidden, imu), gate(imu, hidden, radar)

    def forward(self, radar: Tensor, imu: Tensor) -> Tensor:
        radar, imu = self.radar_on_radar(radar) * radar, self.imu_on_imu(imu) * imu
        return torch.cat([self.radar_on_imu(radar) * imu, self.imu_on_radar(imu) * radar], -1)

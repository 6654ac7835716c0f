"""mm-SNN (Liu et al. 2022, Neuromorph. Comput. Eng. 2 034013), with an optional extension.

    pairs of projections -> spiking CNN -> SELayer2D -+
                                                      +-> hybrid attention -> spiking MLP -> twist
    IMU samples          -> spiking MLP -> SELayer1D -+

One radar frame is one time step. The extension joins a second spiking CNN, on the view from above,
and the mean spikes of the points to the radar's features. It gives the fusing layers the flow,
from which they tell a turn, and it gives a verdict on each point.
"""

from itertools import pairwise

import torch
from torch import Tensor, nn

from radar_models.odometry.attention import HybridAttention, SELayer1D, SELayer2D
from radar_models.odometry.neurons import (
    Memory,
    Neuron,
    SpikingConv,
    SpikingLinear,
    steps_of,
    temporal_layer,
)
from radar_models.odometry.recipe import Architecture, Convolutions
from radar_stream.odometry import features
from radar_stream.odometry.features import InputSpec
from radar_stream.odometry.flow import FLOW_FEATURES
from radar_stream.processing.projection import RangeAzimuth

_CONTEXT_LAYER = 1  # the points read this layer of the view from above


class SpikingCnn(nn.Module):
    """Sees each picture beside the one before."""

    def __init__(
        self, shape: tuple[int, int, int], layers: Convolutions, design: Architecture
    ) -> None:
        super().__init__()
        self.trace = design.extension.trace if design.extension else None
        self.enlarge = design.enlarge
        channels, rows, columns = 2 * shape[0], shape[1] * self.enlarge, shape[2] * self.enlarge
        self.layers = nn.ModuleList()
        for outputs, kernel, stride in layers:
            self.layers.append(SpikingConv(channels, outputs, kernel, stride, design.neuron))
            channels, rows, columns = outputs, -(-rows // stride), -(-columns // stride)
        has_gate = "channel" in design.attention
        self.attention = (
            SELayer2D(channels, design.channel_gate_width) if has_gate else nn.Identity()
        )
        self.width = channels * rows * columns

    def forward(self, pictures: Tensor, memory: Memory) -> tuple[Tensor, list[Tensor]]:
        """The features, and the spikes of every layer."""
        spikes = [self._enlarged(self._pairs(pictures, memory))]
        for layer in self.layers:
            spikes.append(layer(spikes[-1], memory))
        return self.attention(spikes[-1]).flatten(2), spikes[1:]

    def _pairs(self, pictures: Tensor, memory: Memory) -> Tensor:
        if self.trace is None:
            # The paper's pictures hold only nearness, repeated as if it were colour.
            pictures = pictures[:, :, :1].expand_as(pictures)
        earlier = [memory.recall(pictures[:1])]
        for picture in steps_of(pictures):
            if self.trace:
                picture = torch.where(picture[:, :, :1] > 0, picture, self.trace * earlier[-1])
            earlier.append(picture)
        memory.keep(earlier.pop())
        return torch.cat([torch.cat(earlier), pictures], 2)

    def _enlarged(self, pairs: Tensor) -> Tensor:
        if self.enlarge == 1:
            return pairs
        large = nn.functional.interpolate(pairs.flatten(0, 1), None, self.enlarge, "bilinear")
        return torch.unflatten(large, 0, pairs.shape[:2])


class PointHead(nn.Module):
    """Judges each point. Points have no identity from frame to frame, so it keeps no potentials."""

    def __init__(
        self, view: RangeAzimuth, layers: Convolutions, width: int, neuron: Neuron
    ) -> None:
        super().__init__()
        stride = 1
        for _, _, layer_stride in layers[: _CONTEXT_LAYER + 1]:
            stride *= layer_stride
        rows, columns = torch.arange(view.rows) // stride, torch.arange(view.columns) // stride
        coarse_cells = rows[:, None] * (int(columns[-1]) + 1) + columns
        self.coarse_cells: Tensor
        self.register_buffer("coarse_cells", coarse_cells.flatten(), persistent=False)

        around = layers[_CONTEXT_LAYER][0]
        self.look = SpikingLinear(features.POINT_FEATURES, width, neuron)
        self.compare = SpikingLinear(features.AGREEMENT_FEATURES, width, neuron)
        self.weigh = SpikingLinear(2 * width + around, width, neuron)
        self.noise = nn.Linear(width, 2)
        self.verdict = nn.Linear(2 * width, 3)

    def forward(self, inputs: dict[str, Tensor], view_spikes: Tensor) -> tuple[Tensor, Tensor]:
        """The verdicts, and the mean spikes of the points, which the filter has no part in."""
        own, agreement = self.look(inputs["points"]), inputs["agreement"]
        compared = self.compare(agreement)
        maps = view_spikes.flatten(3).transpose(2, 3)
        cells = self.coarse_cells[inputs["cells"]][..., None].expand(-1, -1, -1, maps.shape[-1])
        weighed = self.weigh(torch.cat([own, compared, maps.gather(2, cells)], -1))
        static, shift, log_spread = self.verdict(torch.cat([weighed, compared], -1)).split(1, -1)
        # The variance must not see the residual, or it would only vouch for the prediction.
        of_bins, of_angles = self.noise(own).exp().split(1, -1)
        share = agreement[..., features.ANGLE_SHARE, None]
        log_factor = torch.lerp(of_bins, of_angles, share).log()
        return torch.cat([static, log_factor, shift, log_spread], -1), own.mean(2)


class MmSnn(nn.Module):
    def __init__(self, spec: InputSpec, design: Architecture) -> None:
        super().__init__()
        neuron, extension = design.neuron, design.extension
        self.projection = SpikingCnn(spec.projection.shape, design.convolutions, design)
        self.range_azimuth: SpikingCnn | None = None
        self.points: PointHead | None = None
        radar, imu, context = self.projection.width, spec.imu_samples * design.imu_width, 0
        if extension and (view := spec.range_azimuth):
            self.range_azimuth = SpikingCnn(view.shape, extension.convolutions, design)
            self.points = PointHead(view, extension.convolutions, extension.point_width, neuron)
            self.flow = SpikingLinear(FLOW_FEATURES, extension.flow_width, neuron)
            radar += self.range_azimuth.width + extension.point_width
            context = features.CONTEXT_FEATURES + extension.flow_width

        self.imu = temporal_layer(6, design.imu_width, neuron)
        self.imu_attention: nn.Module = nn.Identity()
        if "temporal" in design.attention:
            self.imu_attention = SELayer1D(spec.imu_samples, max(spec.imu_samples // 4, 2))
        has_hybrid = "hybrid" in design.attention
        self.hybrid = HybridAttention(radar, imu, design.gate_width) if has_hybrid else None
        widths = (radar + imu + context, *design.fusion_widths)
        self.fusion = nn.ModuleList(temporal_layer(a, b, neuron) for a, b in pairwise(widths))
        widths = (widths[-1], *design.output_widths)
        self.output = nn.Sequential(
            *(part for a, b in pairwise(widths) for part in (nn.Linear(a, b), nn.ReLU())),
            nn.Linear(widths[-1], 12 if extension else 6),
        )
        # The paper's network says nothing of its error, so training measures it.
        self.usual_error: Tensor
        self.register_buffer("usual_error", torch.ones(6))

    def forward(self, inputs: dict[str, Tensor], memory: Memory) -> dict[str, Tensor]:
        """Takes the tensors of `InputSpec.shapes`, with steps and batch before their own axes."""
        outputs: dict[str, Tensor] = {}
        radar, _ = self.projection(inputs["projection"], memory)
        if self.range_azimuth and self.points:
            above, spikes = self.range_azimuth(inputs["range_azimuth"], memory)
            outputs["verdicts"], points = self.points(inputs, spikes[_CONTEXT_LAYER])
            radar = torch.cat([radar, above, points], -1)
        imu = self.imu_attention(self.imu(inputs["imu"], memory)).flatten(2)
        fused = self.hybrid(radar, imu) if self.hybrid else torch.cat([imu, radar], -1)
        if self.points:
            fused = torch.cat([fused, inputs["context"], self.flow(inputs["flow"], memory)], -1)
        for layer in self.fusion:
            fused = layer(fused, memory)
        return outputs | self._twist(self.output(fused), inputs)

    def _twist(self, output: Tensor, inputs: dict[str, Tensor]) -> dict[str, Tensor]:
        if not self.points:
            return {"twist": output, "twist_spread": self.usual_error.expand_as(output)}
        velocity, rate, log_spread = torch.split(output, [3, 3, 6], -1)
        # A few hundred spikes cannot carry a gyro's precision, so its mean passes them by.
        has_imu = inputs["context"][..., features.HAS_IMU, None] > 0
        rate = torch.where(has_imu, inputs["imu"][..., 3:].mean(2), rate)
        return {"twist": torch.cat([velocity, rate], -1), "twist_spread": log_spread.exp() + 0.003}

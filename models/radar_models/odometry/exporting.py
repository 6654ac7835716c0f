"""mm-SNN as an ONNX graph for one frame, with its membrane potentials as inputs and outputs."""

from pathlib import Path

import torch
from torch import Tensor, nn

from radar_models.export import export
from radar_models.odometry.network import MmSnn
from radar_models.odometry.neurons import Memory
from radar_stream.odometry.features import InputSpec
from radar_stream.odometry.model import NEXT, STATE, TASK

_PER_POINT = ("points", "agreement", "cells")


class _OneFrame(nn.Module):
    def __init__(self, network: MmSnn, names: list[str]) -> None:
        super().__init__()
        self.network, self.names = network, names

    def forward(self, *tensors: Tensor) -> tuple[Tensor, ...]:
        inputs = {name: x[None, None] for name, x in zip(self.names, tensors, strict=False)}
        memory = Memory(list(tensors[len(self.names) :]))
        outputs = self.network(inputs, memory)
        return *(x[0, 0] for x in outputs.values()), *memory.after


def export_odometry(network: MmSnn, spec: InputSpec, path: Path, *, half: bool = True) -> None:
    network = network.cpu().eval()
    # The exporter takes a length of 1 for a constant, so the example has more points.
    inputs = {
        name: torch.zeros(
            (5, *shape[1:]) if name in _PER_POINT else shape,
            dtype=torch.int64 if name == "cells" else torch.float32,
        )
        for name, shape in spec.shapes().items()
    }
    memory = Memory()
    with torch.no_grad():
        outputs = network({name: x[None, None] for name, x in inputs.items()}, memory)
        state = {f"{STATE}{index}": x.clone() for index, x in enumerate(memory.after)}
        export(
            _OneFrame(network, list(inputs)),
            inputs | state,
            [*outputs, *(NEXT + name for name in state)],
            path,
            task=TASK,
            constants=spec,
            free_axes={name: {0: "count"} for name in _PER_POINT if name in inputs},
            half=half,
        )

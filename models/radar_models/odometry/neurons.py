"""Iterative leaky integrate-and-fire neurons, and the layers built from them.

Sequences are time-major: (steps, batch, ...). Layers keep no state of their own: it is passed
in and handed back, so that one module serves training, export and any number of radars.
"""

from typing import Any

import torch
from torch import Tensor, nn

from radar_models.recipes import Section


class Neuron(Section, frozen=True, kw_only=True):
    threshold: float = 0.4
    decay: float = 0.2
    surrogate_width: float = 1.0
    spiking: bool = True
    """Off, a leaky ReLU takes the neuron's place, as in the paper's non-spiking twin."""


class _Spike(torch.autograd.Function):
    """A step whose gradient is taken to be a rectangle of area 1 around the threshold."""

    @staticmethod
    def forward(context: Any, excess: Tensor, width: float) -> Tensor:
        context.save_for_backward(excess.abs() <= width / 2)
        context.width = width
        return (excess >= 0).to(excess.dtype)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:
        (is_near,) = context.saved_tensors
        return gradient * is_near / context.width, None


def fire(potential: Tensor, neuron: Neuron) -> Tensor:
    if not neuron.spiking:
        return nn.functional.leaky_relu(potential, 0.1)
    if not potential.requires_grad:
        return (potential >= neuron.threshold).to(potential.dtype)
    spikes: Tensor = _Spike.apply(potential - neuron.threshold, neuron.surrogate_width)
    return spikes


class Memory:
    """Hands the layers their state in the order in which they run, and collects the next."""

    def __init__(self, state: list[Tensor] | None = None) -> None:
        self._before = iter(state or [])
        self.after: list[Tensor] = []

    def recall(self, like: Tensor) -> Tensor:
        """The next layer's state, or zeros at the start of a sequence."""
        state = next(self._before, None)
        return torch.zeros_like(like) if state is None else state

    def keep(self, state: Tensor) -> None:
        self.after.append(state)


def steps_of(sequence: Tensor) -> tuple[Tensor, ...]:
    """A single step is left as it is, which keeps the exported graph short."""
    return torch.split(sequence, 1) if len(sequence) > 1 else (sequence,)


def integrate_and_fire(currents: Tensor, neuron: Neuron, memory: Memory) -> Tensor:
    """u' = decay u (1 - o) + current, and o' = [u' >= threshold]. The state is u (1 - o)."""
    if not neuron.spiking:
        return fire(currents, neuron)
    potential, spikes = memory.recall(currents[:1]), []
    for current in steps_of(currents):
        potential = neuron.decay * potential + current
        spikes.append(fire(potential, neuron))
        potential = potential * (1 - spikes[-1])
    memory.keep(potential)
    return torch.cat(spikes) if len(spikes) > 1 else spikes[0]


class SpikingConv(nn.Module):
    def __init__(self, inputs: int, outputs: int, kernel: int, stride: int, neuron: Neuron) -> None:
        super().__init__()
        self.synapses = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False)
        self.norm = nn.BatchNorm2d(outputs)
        self.neuron = neuron

    def forward(self, pictures: Tensor, memory: Memory) -> Tensor:
        currents = self.norm(self.synapses(pictures.flatten(0, 1)))
        return integrate_and_fire(currents.unflatten(0, pictures.shape[:2]), self.neuron, memory)


class SpikingLinear(nn.Module):
    def __init__(self, inputs: int, outputs: int, neuron: Neuron) -> None:
        super().__init__()
        self.synapses = nn.Linear(inputs, outputs, bias=False)
        self.norm = nn.BatchNorm1d(outputs)
        self.neuron = neuron

    def forward(self, values: Tensor, memory: Memory | None = None) -> Tensor:
        """Without a memory, the neurons start from rest at every step."""
        currents = self.norm(self.synapses(values.flatten(0, -2))).unflatten(0, values.shape[:-1])
        if memory is None:
            return fire(currents, self.neuron)
        return integrate_and_fire(currents, self.neuron, memory)


class Recurrent(nn.Module):
    """An LSTM, which stands in for a spiking linear layer in the non-spiking twin."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.cell = nn.LSTMCell(inputs, outputs)

    def forward(self, values: Tensor, memory: Memory) -> Tensor:
        rows = values.flatten(1, -2)
        rest = rows.new_zeros(rows.shape[1], self.cell.hidden_size)
        state, outputs = (memory.recall(rest), memory.recall(rest)), []
        for step in rows:
            state = self.cell(step, state)
            outputs.append(state[0])
        for part in state:
            memory.keep(part)
        return torch.unflatten(torch.stack(outputs), 1, values.shape[1:-1])


def temporal_layer(inputs: int, outputs: int, neuron: Neuron) -> nn.Module:
    return SpikingLinear(inputs, outputs, neuron) if neuron.spiking else Recurrent(inputs, outputs)

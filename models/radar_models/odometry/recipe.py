"""The settings that size and train an mm-SNN. Defaults are the paper's."""

from typing import Annotated, Literal

import msgspec

from radar_models.odometry.neurons import Neuron
from radar_models.recipes import Section
from radar_models.training import Count, Schedule
from radar_stream.odometry.features import InputSpec

Attention = Literal["channel", "temporal", "hybrid"]
Convolutions = Annotated[tuple[tuple[Count, Count, Count], ...], msgspec.Meta(min_length=1)]
"""Channels, kernel and stride of each layer."""
Widths = Annotated[tuple[Count, ...], msgspec.Meta(min_length=1)]


class Extension(Section, frozen=True, kw_only=True):
    """What real use needs beyond the paper: a view from above, the flow, and a head per point."""

    convolutions: Convolutions
    point_width: Count
    flow_width: Count
    trace: float
    """The earlier picture of a pair keeps this share of the one before it, where it is empty."""


class Architecture(Section, frozen=True, kw_only=True):
    convolutions: Convolutions
    enlarge: Count = 1
    imu_width: Count
    attention: tuple[Attention, ...] = ("channel", "temporal", "hybrid")
    channel_gate_width: Count
    gate_width: Count
    fusion_widths: Widths
    output_widths: Widths
    neuron: Neuron = Neuron()
    extension: Extension | None = None


class Data(Section, frozen=True, kw_only=True):
    """What is trained on, and how it is cut up."""

    world: Literal["varied", "indoor robot"] = "varied"
    """Every platform and radar that the simulator has, or one setting like the paper's."""
    drives: Annotated[int, msgspec.Meta(ge=0)]
    seconds: Annotated[float, msgspec.Meta(ge=4)]
    clip_frames: Count
    clip_points: Count = 32
    imu_share: float = 1.0
    first_seed: Annotated[int, msgspec.Meta(ge=0)] = 0
    recordings: tuple[str, ...] = ()
    """Drive folders with truth, and milliEgo's h5 files."""


class Recipe(Section, frozen=True, kw_only=True):
    inputs: InputSpec
    network: Architecture
    data: Data
    training: Schedule

    def __post_init__(self) -> None:
        if (self.inputs.range_azimuth is None) != (self.network.extension is None):
            raise ValueError("[inputs.range_azimuth] and [network.extension] go together")

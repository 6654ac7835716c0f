"""The settings that rebuild a gesture model."""

from typing import Annotated, Literal

import msgspec

from radar_models.recipes import Section
from radar_models.training import Count, Schedule
from radar_stream.gesture.grid import Grid
from radar_stream.simulation.gestures import everyday

Share = Annotated[float, msgspec.Meta(ge=0, le=1)]
Seed = Annotated[int, msgspec.Meta(ge=0)]


class Scenes(Section, frozen=True, kw_only=True):
    """Each has its own seed, person and board."""

    count: Count
    first_seed: Seed
    seconds: Annotated[float, msgspec.Meta(ge=2, le=120)] = 20.0
    gesture_share: Share = 0.5
    other_profile_share: Share = 0.2
    emphasis: dict[str, Annotated[float, msgspec.Meta(gt=0, le=1000)]] = msgspec.field(
        default_factory=dict
    )
    """Makes the everyday movements that it names so many times as common."""

    def __post_init__(self) -> None:
        if unknown := sorted(set(self.emphasis) - set(everyday.NAMES)):
            raise ValueError(f"{unknown[0]} is not one of: {', '.join(everyday.NAMES)}")

    @property
    def seeds(self) -> range:
        return range(self.first_seed, self.first_seed + self.count)


class UNetShape(Section, frozen=True, kw_only=True):
    channels: Count = 8
    levels: Annotated[int, msgspec.Meta(ge=1, le=4)] = 2


class Denoising(Section, frozen=True, kw_only=True):
    unet: UNetShape = UNetShape()
    clean_cut_db: float = 3.0
    """Above the median of the noise, as the other cuts are."""
    noise_cuts_db: tuple[float, float] = (0.0, 1.5)
    grid: Grid = Grid()
    scenes: Scenes
    schedule: Schedule


class Classifying(Section, frozen=True, kw_only=True):
    network: Literal["efficientnet_b0", "two_features"] = "efficientnet_b0"
    window_ticks: Annotated[int, msgspec.Meta(ge=32, le=256, multiple_of=4)] = 48
    channels: Count = 64
    """Of the image that the encoder gives B0."""
    scenes: Annotated[tuple[Scenes, ...], msgspec.Meta(min_length=1)]
    encoder_schedule: Schedule | None = None
    """Trains the encoder first, behind a small tutor from which B0 then learns."""
    schedule: Schedule

    def __post_init__(self) -> None:
        if (self.encoder_schedule is None) != (self.network == "two_features"):
            raise ValueError("efficientnet_b0 needs an encoder_schedule, and two_features has none")


class Recipe(Section, frozen=True, kw_only=True):
    denoiser: Denoising
    classifier: Classifying
    test_gestures: Scenes
    test_everyday: Scenes


class StillsStudy(Section, frozen=True, kw_only=True):
    size: Literal[32, 64, 128]
    block: Count
    """How many stills in a row stay on one side of the split."""
    lit_shares: tuple[Annotated[float, msgspec.Meta(gt=0, lt=1)], ...]
    unet: UNetShape
    denoiser: Schedule
    classifier: Schedule


class PipelineStudy(Section, frozen=True, kw_only=True):
    cuts_db: Annotated[tuple[float, ...], msgspec.Meta(min_length=1)]
    """The thresholds that stand in for the U-Net. At 0, the noisy map goes through as it is."""
    noise_codes: Annotated[
        tuple[Annotated[float, msgspec.Meta(ge=0)], ...], msgspec.Meta(min_length=1)
    ]
    baseline: Classifying
    scenes: Scenes


class Study(Section, frozen=True, kw_only=True):
    """Either half may be left out."""

    stills: StillsStudy | None = None
    pipeline: PipelineStudy | None = None

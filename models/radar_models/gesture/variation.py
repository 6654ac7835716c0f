"""Changes to windows of tracks that keep their labels, and that the simulator alone would lack.

Without them the networks learn the training scenes by heart.
"""

import math

import torch
from torch import Generator, Tensor

from radar_models.gesture.features import (
    AMPLITUDE,
    AZIMUTH,
    DOPPLER,
    ELEVATION,
    PARTS,
    RANGE,
    SHAPE,
)

_ABSENT_SHARE = 0.12
_LEVELLED_GESTURES, _LEVELLED_OTHERS = 0.3, 0.07


def vary(windows: Tensor, labels: Tensor, generator: Generator) -> None:
    """In place."""
    _vary_echo(windows, generator)
    _vary_angles(windows, generator)
    _add_bystander(windows, generator)
    _hide_elevation(windows, labels, generator)


def _vary_echo(windows: Tensor, generator: Generator) -> None:
    """Its strength, contrast, range and speed. Some windows lose the detail of its shape."""
    lit, amplitude = windows[:, AMPLITUDE] > 0, windows[:, AMPLITUDE]
    relative = amplitude / (amplitude.mean(2, keepdim=True) + 0.1) + 0.1
    amplitude *= relative ** _jitter(windows, 1, generator, 0.12, 0)
    amplitude *= _jitter(windows, 1, generator, 0.3, 0.3).exp()
    shift = _jitter(windows, 1, generator, 0.05, 0.04) + _jitter(windows, 3, generator, 0.02, 0.03)
    windows[:, RANGE] += lit * shift
    by_all = _jitter(windows, 1, generator, 0.12, 0.1)
    windows[:, DOPPLER] *= (by_all + _jitter(windows, PARTS, generator, 0.04, 0.1)).exp()
    shape = windows[:, SHAPE]
    kept = torch.rand(len(windows), 1, 1, generator=generator).to(windows.device) < 0.8
    shape *= kept * _jitter(windows, shape.shape[1], generator, 0.15, 0).exp()


def _vary_angles(windows: Tensor, generator: Generator) -> None:
    """Other phase offsets, with the flicker of a real hand's glints."""
    for angle in (AZIMUTH, ELEVATION):
        by_all = _jitter(windows, 1, generator, 0.3, 0.3)
        turn_rad = by_all + _jitter(windows, PARTS, generator, 0.03, 0.12)
        scale = (_jitter(windows, 1, generator, 0.04, 0.1) - 0.02).exp()
        cos, sin = torch.split(windows[:, angle], PARTS, 1)
        by_cos, by_sin = scale * turn_rad.cos(), scale * turn_rad.sin()
        windows[:, angle] = torch.cat([cos * by_cos - sin * by_sin, sin * by_cos + cos * by_sin], 1)


def _add_bystander(windows: Tensor, generator: Generator) -> None:
    """In half the windows, faint and distant movement from another shows through where it can."""
    count, device = len(windows), windows.device
    other = windows[torch.randperm(count, generator=generator)]
    far = other[:, RANGE][:, :1] > 1.4  # 0.6 m
    present = torch.rand(count, 1, 1, generator=generator).to(device) < 0.5
    added = (other[:, AMPLITUDE].clamp(max=2) * far * present).square()
    power = windows[:, AMPLITUDE].square() + added
    windows.lerp_(other, added / (power + 1e-6))
    windows[:, AMPLITUDE] = power.sqrt()


def _hide_elevation(windows: Tensor, labels: Tensor, generator: Generator) -> None:
    """So that elevation helps but is never needed, some windows lose it.

    In some the third antenna is absent. In others it is levelled: every strong echo shows one
    elevation, and the weak ones show another window's. A levelled gesture is still a gesture,
    but a levelled rise or fall can be a push, so other movements are seldom levelled.
    """
    count, device = len(windows), windows.device
    draw, turn, weak = torch.rand(3, count, 1, 1, generator=generator).to(device)
    by_part = torch.randn(count, PARTS, 1, generator=generator).to(device).exp()
    power = windows[:, AMPLITUDE].square()
    strong = (power / (power + 0.03 * 300**weak * by_part)).repeat(1, 2, 1)
    level = torch.cat([(math.tau * turn).cos(), (math.tau * turn).sin()], 1)
    others = windows[:, ELEVATION][torch.randperm(count, generator=generator)] * (power > 0)
    flat = others + strong * (level.repeat_interleave(PARTS, 1) - others)
    share = torch.where(labels == 0, _LEVELLED_OTHERS, _LEVELLED_GESTURES)[:, None, None]
    shown = torch.where(draw < share, flat, windows[:, ELEVATION])
    windows[:, ELEVATION] = shown * (draw < 1 - _ABSENT_SHARE)


def _jitter(
    windows: Tensor, channels: int, generator: Generator, offset: float, flicker: float
) -> Tensor:
    """A normal offset for each window, and noise for each tick that is weak in most windows."""
    count, _, ticks = windows.shape
    values = offset * torch.randn(count, channels, 1, generator=generator)
    if flicker:
        size = flicker * torch.rand(count, 1, 1, generator=generator) ** 2
        values = values + size * torch.randn(count, channels, ticks, generator=generator)
    return values.to(windows.device)

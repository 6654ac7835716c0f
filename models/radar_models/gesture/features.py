"""From columns of views to what the networks take in. It is exported along with them."""

import torch
from torch import Tensor
from torch.nn import functional

from radar_stream.gesture.views import BY_DOPPLER, BY_RANGE, DOPPLER_BY_RANGE

# The channels of `tracks`. An angle has a cosine for each part of the echo, then a sine for each.
PARTS = 6
AMPLITUDE, AZIMUTH, ELEVATION = slice(0, 1), slice(1, 13), slice(13, 25)
RANGE, DOPPLER, SHAPE = slice(25, 28), slice(28, 34), slice(34, None)

_TURN_TICKS = (3, 8)
_TINY = 1e-3


def tracks(window: Tensor) -> Tensor:
    """Windows by tick, plane and bin, to windows by channel and tick. Each tick stands alone.

    They follow six parts of the echo: all of it, its near and far sides, and what moves quickly,
    approaches and recedes. The last channels are its shape in range and in Doppler.
    """
    by_range, by_doppler, size = window[:, :, BY_RANGE], window[:, :, BY_DOPPLER], window.shape[3]
    bins = torch.arange(size, device=window.device) / size
    (in_range, power), (in_doppler, _) = _shares(by_range), _shares(by_doppler)
    behind, doppler = in_range.cumsum(2) - in_range / 2, 8 * bins - 4
    sides = [in_range, 3 * in_range * (1 - behind) ** 2, 3 * in_range * behind**2]
    motions = [in_doppler * weight for weight in (doppler.square(), doppler < 0, doppler > 0)]
    ranges, dopplers = (axis.expand_as(window[:, :, :1]) for axis in (3 * bins, doppler))
    placed, _ = _means(sides, [by_range[:, :, 1:], ranges, window[:, :, DOPPLER_BY_RANGE, None]])
    moving, shares = _means(motions, [by_doppler[:, :, 1:], dopplers])
    channels = [
        power.sqrt(),
        torch.cat([placed[:, :, :4], moving[:, :, :4]], 3).flatten(2),
        placed[:, :, 4:].flatten(2),
        moving[:, :, 4],
        shares.sqrt(),
        3 * functional.avg_pool1d(in_range, 2).sqrt(),
        2 * in_doppler[:, :, size // 4 + 1 : -size // 4].sqrt(),
    ]
    return torch.cat(channels, 2).mT


def picture(tracks: Tensor) -> Tensor:
    """An image one pixel wide, with time down the rows. A network costs by the pixel."""
    level, range_ = torch.log(1 + 4 * tracks[:, AMPLITUDE].square()) / 4, tracks[:, RANGE]
    seen = 1 - torch.exp(-2 * level)
    azimuth, elevation = (_phasors(tracks, angle) * seen[:, None] for angle in (AZIMUTH, ELEVATION))
    channels = [
        level,
        2 * (level - level.amax(2, keepdim=True)).exp(),
        range_,
        4 * seen * (range_ - _usual(range_[:, :1], level)),
        2 * tracks[:, DOPPLER],
        tracks[:, SHAPE],
        azimuth[:, :, 0],
        *_differences(azimuth, level, range_[:, :1]),
        *_differences(elevation, level, range_[:, :1]),
    ]
    return torch.cat(channels, 1)[..., None]


def sweep_and_travel(tracks: Tensor) -> Tensor:
    """The baseline's two features: how the azimuth and the range changed over the last 0.9 s."""
    recent = tracks[..., -30:]
    power = recent[:, AMPLITUDE].square()
    weights = power / (power + 0.02 * power.amax(2, keepdim=True) + 0.1)
    phasors = _phasors(recent, AZIMUTH)[:, :, :1] * weights[:, None]
    sweep, travel = _sine(phasors, _earlier(phasors, 2)), recent[:, DOPPLER][:, :1] * weights
    return torch.cat([sweep, travel], 1).sum(2)


def _shares(planes: Tensor) -> tuple[Tensor, Tensor]:
    """Each bin's share of its tick's power, and that power."""
    power = planes[:, :, 0].square()
    total = power.sum(2, keepdim=True)
    return power / (total + _TINY), total


def _means(weights: list[Tensor], planes: list[Tensor]) -> tuple[Tensor, Tensor]:
    """Each plane's mean under each set of weights, and the sum of each set."""
    stacked = torch.stack(weights, 3)
    totals = stacked.sum(2)
    return torch.cat(planes, 2) @ stacked / (totals[:, :, None] + 0.01), totals


def _phasors(tracks: Tensor, angle: slice) -> Tensor:
    return torch.unflatten(tracks[:, angle], 1, (2, PARTS))


def _usual(values: Tensor, level: Tensor) -> Tensor:
    """The mean over the window, in which strong and recent ticks count most."""
    weights = (level * torch.linspace(0.2, 1, level.shape[2], device=level.device)).square()
    return (values * weights).sum(2, keepdim=True) / (weights.sum(2, keepdim=True) + _TINY)


def _differences(phasors: Tensor, level: Tensor, range_: Tensor) -> list[Tensor]:
    """Of an angle, from its usual and its earlier values. No offset between antennas shows."""
    whole = phasors[:, :, 0]
    usual = _unit(_usual(whole, level), 0.01)
    smooth = _unit(functional.avg_pool1d(whole * level, 5, 1, 2), 0.1)
    turns = [3 * _sine(phasors[:, :, ::3], _earlier(smooth, ticks)) for ticks in _TURN_TICKS]
    spread = 1 - whole.square().sum(1, keepdim=True).sqrt()
    sideways = 3 * range_ * _sine(smooth, usual)
    return [3 * _sine(phasors, usual), (phasors * usual).sum(1), *turns, spread, sideways]


def _unit(phasors: Tensor, floor: float) -> Tensor:
    return (phasors / (phasors.square().sum(1, keepdim=True).sqrt() + floor))[:, :, None]


def _sine(phasors: Tensor, reference: Tensor) -> Tensor:
    return phasors[:, 1] * reference[:, 0] - phasors[:, 0] * reference[:, 1]


def _earlier(values: Tensor, ticks: int) -> Tensor:
    return functional.pad(values[..., :-ticks], (ticks, 0))

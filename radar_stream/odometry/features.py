"""What the spiking network is given for a frame. Training reads its inputs from here too."""

import math
from collections import deque
from dataclasses import dataclass, replace
from typing import Annotated

import msgspec
import numpy as np

from radar_stream.odometry.doppler import Belief, DopplerFrame
from radar_stream.odometry.flow import FLOW_FEATURES, Flow
from radar_stream.odometry.inertial import ImuStep
from radar_stream.odometry.scan import Scan
from radar_stream.processing.projection import AzimuthElevation, Picture, Polar, RangeAzimuth
from radar_stream.rig import GRAVITY_MPS2
from radar_stream.rotations import Array

POINT_FEATURES, AGREEMENT_FEATURES, CONTEXT_FEATURES = 12, 10, 4
ANGLE_SHARE = 0  # the column of `agreement` that holds the angles' share of the Doppler variance
HAS_IMU = 0  # the column of `context`

Inputs = dict[str, np.ndarray[tuple[int, ...], np.dtype[np.float32 | np.int64]]]
_LONGEST_PERIOD_S = 0.16
_Count = Annotated[int, msgspec.Meta(ge=1, le=256)]


class InputSpec(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A model's preprocessing, which is stored in its file."""

    projection: AzimuthElevation = AzimuthElevation()
    pooled_frames: _Count = 1
    imu_samples: _Count = 20
    period_s: float | None = None
    """The paper's network is told no time, so it knows only the frame rate it was trained at."""
    snn_only: bool = False
    """Trained on pictures alone, so nothing says that it agrees with Doppler."""
    range_azimuth: RangeAzimuth | None = None
    """With this view come Doppler, flow and the points themselves. The paper's network has none."""

    def suits(self, duration_s: float, *, has_imu: bool) -> bool:
        """Whether the network has been trained on such a frame."""
        if self.range_azimuth:
            return duration_s < _LONGEST_PERIOD_S
        return has_imu and math.isclose(duration_s, self.period_s or duration_s, rel_tol=0.25)

    def shapes(self) -> dict[str, tuple[int, ...]]:
        """Of the inputs for a frame with one point."""
        shapes = {"projection": self.projection.shape, "imu": (self.imu_samples, 6)}
        if not self.range_azimuth:
            return dict(shapes)
        return {
            **shapes,
            "context": (CONTEXT_FEATURES,),
            "flow": (FLOW_FEATURES,),
            "range_azimuth": self.range_azimuth.shape,
            "points": (1, POINT_FEATURES),
            "agreement": (1, AGREEMENT_FEATURES),
            "cells": (1,),
        }


@dataclass(frozen=True, slots=True)
class Observation:
    inputs: Inputs
    unit_mps: float
    """The unit of the inputs' Doppler, and of the velocity that the network gives."""
    frame: DopplerFrame
    duration_s: float


class Features:
    """Builds the inputs of one radar's frames, in their order."""

    def __init__(self, spec: InputSpec) -> None:
        self._spec = spec
        self._pool = deque[Polar](maxlen=spec.pooled_frames)
        self._flow = Flow()
        self._imu_phases = (np.arange(spec.imu_samples) + 0.5) / spec.imu_samples

    def of(
        self,
        frame: DopplerFrame,
        prior: Belief,
        imu: ImuStep | None,
        mount: Array,
        duration_s: float,
    ) -> Observation:
        scan, view = frame.scan, self._spec.range_azimuth
        # In units of the frame's own Doppler, a walk and a motorway look alike.
        unit_mps = 0.1 + float(np.abs(scan.doppler_mps).sum()) / max(len(scan), 1) if view else 1.0
        polar = replace(scan.polar, doppler_mps=scan.polar.doppler_mps / unit_mps)
        self._pool.append(polar)
        pooled = Polar.joined(self._pool)
        inputs: Inputs = {
            "projection": self._spec.projection(pooled),
            "imu": self._imu(imu, mount),
        }
        if view:
            context = [imu is not None, math.log(duration_s * 20), math.log(unit_mps)]
            inputs["context"] = np.array([*context, math.log1p(len(scan)) - 3], np.float32)
            inputs["flow"] = self._flow.step(scan, prior.velocity_mps, duration_s)
            inputs["range_azimuth"] = view(pooled)
            inputs |= _points(frame, prior, polar, view)
        return Observation(inputs, unit_mps, frame, duration_s)

    def _imu(self, imu: ImuStep | None, mount: Array) -> Picture:
        """Evenly spaced samples in the radar's axes, in g and rad/s. Zeros without an IMU."""
        if imu is None:
            return np.zeros((self._spec.imu_samples, 6), np.float32)
        rows = imu.durations_s.cumsum().searchsorted(self._imu_phases * imu.duration_s)
        readings = imu.readings[rows]
        # Picking samples aliases vibration, so their mean is put back to that of all.
        readings += imu.mean - readings.mean(axis=0)
        readings = readings.reshape(-1, 2, 3) @ mount
        readings[:, 0] /= GRAVITY_MPS2
        return readings.reshape(-1, 6).astype(np.float32)


def _points(frame: DopplerFrame, prior: Belief, polar: Polar, view: RangeAzimuth) -> Inputs:
    if not len(frame.scan):
        # One blank point, as not every provider takes an empty tensor.
        return {
            "points": np.zeros((1, POINT_FEATURES), np.float32),
            "agreement": np.zeros((1, AGREEMENT_FEATURES), np.float32),
            "cells": np.zeros(1, np.int64),
        }
    return {
        "points": _measured(frame.scan, polar),
        "agreement": _agreement(frame, prior),
        "cells": view.cells(polar).astype(np.int64, copy=False),
    }


def _measured(scan: Scan, polar: Polar) -> Picture:
    """What a point is by itself. Nothing here depends on the filter."""
    features = np.empty((POINT_FEATURES, len(scan)), np.float32)
    features[:3] = scan.rays.T
    features[3] = np.minimum(np.maximum(polar.doppler_mps, -4), 4)
    features[4:7] = features[:3] * features[3]
    features[7] = np.log(polar.range_m) / 2 - 1
    features[8] = polar.strength
    features[9] = 4 * (polar.strength - polar.strength.sum() / len(scan))
    features[10] = scan.weight
    features[11] = polar.doppler_mps == 0
    return np.ascontiguousarray(features.T)


def _agreement(frame: DopplerFrame, prior: Belief) -> Picture:
    """How a point's Doppler stands against the filter's prediction."""
    scan, noise = frame.scan, frame.noise
    forward, left, _ = prior.velocity_mps.tolist()
    variance, doubt = noise.variance(scan, prior.velocity_mps), prior.variance_along(scan.rays)
    spread_mps = np.sqrt(variance + doubt)
    surprise = scan.residual_mps(prior.velocity_mps) / spread_mps
    # How the residual moves with a typical error of azimuth. Doppler can sharpen an angle.
    lean = (left * scan.rays[:, 0] - forward * scan.rays[:, 1]) * noise.angle_rad / spread_mps

    features = np.empty((AGREEMENT_FEATURES, len(scan)), np.float32)
    features[ANGLE_SHARE] = 1 - noise.floor_mps**2 / variance
    features[1] = np.tanh(surprise / 4)
    features[2] = np.log1p(np.abs(surprise))
    features[3] = np.abs(lean)
    features[4] = -4 * features[1] * lean
    features[5] = doubt / spread_mps**2
    features[6] = np.log(spread_mps) / 2 + 1
    features[7] = frame.is_world
    features[8] = math.log(noise.angle_rad * 30)
    features[9] = math.log(0.1 + math.hypot(forward, left) / noise.floor_mps) / 2 - 1
    return np.ascontiguousarray(features.T)

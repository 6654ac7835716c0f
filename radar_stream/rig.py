"""Where the sensors sit on the body, and how the body can move: `rig.toml`."""

import math
from pathlib import Path
from typing import Literal

import msgspec
import numpy as np

from radar_drivers.frames import ImuSamples
from radar_stream import rotations
from radar_stream.documents import load_toml
from radar_stream.rotations import Array

GRAVITY_MPS2 = 9.80665
MAX_OFFSET_M = 30.0


class Placement(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A sensor's origin and axes in the body frame."""

    translation_m: tuple[float, float, float] = (0.0, 0.0, 0.0)
    rotation_xyzw: tuple[float, float, float, float] | None = None
    rotation_rpy_deg: tuple[float, float, float] | None = None

    def __post_init__(self) -> None:
        if not math.hypot(*self.translation_m) <= MAX_OFFSET_M:
            raise ValueError(f"translation_m must be in metres, and within {MAX_OFFSET_M:g} m")
        if self.rotation_xyzw and self.rotation_rpy_deg:
            raise ValueError("give rotation_xyzw or rotation_rpy_deg, not both")
        if self.rotation_xyzw and not abs(math.hypot(*self.rotation_xyzw) - 1) < 0.05:
            raise ValueError("rotation_xyzw must be a quaternion of length 1")
        if not all(map(math.isfinite, self.rotation_rpy_deg or ())):
            raise ValueError("rotation_rpy_deg must be finite")

    def rotation(self) -> Array:
        """The matrix that turns the sensor's axes into the body's."""
        if self.rotation_rpy_deg:
            return rotations.from_roll_pitch_yaw(list(map(math.radians, self.rotation_rpy_deg)))
        return rotations.from_quaternion(self.rotation_xyzw or (0.0, 0.0, 0.0, 1.0))


class ImuPlacement(Placement, frozen=True, kw_only=True):
    acceleration_unit: Literal["m/s2", "g"] = "m/s2"
    angular_velocity_unit: Literal["rad/s", "deg/s"] = "rad/s"

    def to_body(self, samples: ImuSamples) -> ImuSamples:
        """The samples in the body's axes and in SI units."""
        turn = self.rotation().T
        to_mps2 = GRAVITY_MPS2 if self.acceleration_unit == "g" else 1.0
        to_radps = math.radians(1) if self.angular_velocity_unit == "deg/s" else 1.0
        return ImuSamples(
            samples.time_ns,
            np.dot(samples.acceleration_mps2, turn * to_mps2),
            np.dot(samples.angular_velocity_radps, turn * to_radps),
        )


class Rig(Placement, frozen=True, kw_only=True):
    """The radar's place on the body. By default the body is the radar."""

    motion: Literal["free", "planar", "wheeled"] = "free"
    """A wheeled body has its origin on the fixed axle, and hardly slips sideways."""
    imu: ImuPlacement | None = None
    """Without it, the IMU is at the body's origin, in the body's axes and in SI units."""


def load_rig(path: Path) -> Rig:
    return load_toml(path, Rig, "rig")

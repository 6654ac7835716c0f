"""Single rotations, for code that runs once a frame.

SciPy's `Rotation` serves whole trajectories. For one rotation, its import and its cost per call
are many times the arithmetic.
"""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]


def cross_matrix(vector: Array) -> Array:
    """The matrix that multiplies as `vector` crosses."""
    x, y, z = vector.tolist()
    return np.array([[0.0, -z, y], [z, 0.0, -x], [-y, x, 0.0]])


def from_quaternion(xyzw: Sequence[float]) -> Array:
    """The matrix of a quaternion of any length but zero."""
    x, y, z, w = xyzw
    s = 2.0 / (x * x + y * y + z * z + w * w)
    return np.array(
        [
            [1 - s * (y * y + z * z), s * (x * y - z * w), s * (x * z + y * w)],
            [s * (x * y + z * w), 1 - s * (x * x + z * z), s * (y * z - x * w)],
            [s * (x * z - y * w), s * (y * z + x * w), 1 - s * (x * x + y * y)],
        ]
    )


def from_rotation_vector(vector_rad: Array) -> Array:
    x, y, z = vector_rad.tolist()
    angle_rad = math.hypot(x, y, z)
    s = math.sin(angle_rad / 2) / angle_rad if angle_rad else 0.5
    return from_quaternion((s * x, s * y, s * z, math.cos(angle_rad / 2)))


def from_roll_pitch_yaw(angles_rad: Sequence[float]) -> Array:
    """Roll about x, then pitch about y, then yaw about z, all axes fixed, as in ROS."""
    roll, pitch, yaw = (from_rotation_vector(turn) for turn in np.diag(angles_rad))
    return yaw @ pitch @ roll


def to_quaternion(matrix: Array) -> Array:
    """The unit quaternion x, y, z, w whose w is not negative."""
    (a, b, c), (d, e, f), (g, h, i) = matrix.tolist()
    # Each row is the quaternion times one of its parts. The largest part rounds least.
    rows = (
        (1 + a - e - i, b + d, c + g, h - f),
        (b + d, 1 - a + e - i, f + h, c - g),
        (c + g, f + h, 1 - a - e + i, d - b),
        (h - f, c - g, d - b, 1 + a + e + i),
    )
    row = rows[max(range(4), key=lambda part: rows[part][part])]
    xyzw: Array = np.array(row) / math.copysign(math.hypot(*row), row[3])
    return xyzw

"""Rotations. Quaternions are (w, x, y, z) everywhere inside the package, and map body to world."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from sim2real_ros.robot.quantities import Array


def gravity_direction(w: float, x: float, y: float, z: float) -> tuple[float, float, float]:
    """Return the world's down direction in the body frame. It uses plain floats, since it runs every cycle."""
    return 2 * (w * y - x * z), -2 * (w * x + y * z), 2 * (x * x + y * y) - 1


def tilt(w: float, x: float, y: float, z: float) -> float:
    """Return the angle between the body's and the world's up axes, in rad."""
    return 2 * math.atan2(math.hypot(x, y), math.hypot(w, z))


def rotate(quaternion: Sequence[float], vector: Sequence[float]) -> tuple[float, float, float]:
    """Return a body-frame vector in the world frame, for a unit quaternion."""
    w, x, y, z = quaternion
    a, b, c = vector
    tx = 2.0 * (y * c - z * b)
    ty = 2.0 * (z * a - x * c)
    tz = 2.0 * (x * b - y * a)
    return a + w * tx + y * tz - z * ty, b + w * ty + z * tx - x * tz, c + w * tz + x * ty - y * tx


def unrotate(quaternion: Sequence[float], vector: Sequence[float]) -> tuple[float, float, float]:
    """Return a world-frame vector in the body frame, for a unit quaternion."""
    w, x, y, z = quaternion
    return rotate((w, -x, -y, -z), vector)


def compose(outer: Sequence[float], inner: Sequence[float]) -> tuple[float, float, float, float]:
    """Return the product of two quaternions: the orientation of a frame that has `inner` in a frame at `outer`."""
    w, x, y, z = outer
    a, b, c, d = inner
    return (
        w * a - x * b - y * c - z * d,
        w * b + x * a + y * d - z * c,
        w * c + y * a + z * b - x * d,
        w * d + z * a + x * c - y * b,
    )


def cross_matrix(vector: Sequence[float] | Array) -> Array:
    """Return the matrix K for which K @ b is vector × b."""
    x, y, z = vector
    return np.array([[0.0, -z, y], [z, 0.0, -x], [-y, x, 0.0]])

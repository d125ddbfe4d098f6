"""Arithmetic on three plain floats. In a control cycle it is several times quicker than NumPy's."""

from __future__ import annotations

from collections.abc import Sequence

from sim2real_ros.robot.quantities import Vector

ZERO = (0.0, 0.0, 0.0)


def add(a: Sequence[float], b: Sequence[float]) -> Vector:
    """Return a + b."""
    return a[0] + b[0], a[1] + b[1], a[2] + b[2]


def subtract(a: Sequence[float], b: Sequence[float]) -> Vector:
    """Return a − b."""
    return a[0] - b[0], a[1] - b[1], a[2] - b[2]


def add_scaled(a: Sequence[float], factor: float, b: Sequence[float]) -> Vector:
    """Return a + factor · b."""
    return a[0] + factor * b[0], a[1] + factor * b[1], a[2] + factor * b[2]


def move_toward(start: Sequence[float], goal: Sequence[float], share: float) -> Vector:
    """Return the point that lies `share` of the way from `start` to `goal`."""
    return add_scaled(start, share, subtract(goal, start))


def dot(a: Sequence[float], b: Sequence[float]) -> float:
    """Return a · b."""
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


def cross(a: Sequence[float], b: Sequence[float]) -> Vector:
    """Return a × b."""
    ax, ay, az = a
    bx, by, bz = b
    return ay * bz - az * by, az * bx - ax * bz, ax * by - ay * bx

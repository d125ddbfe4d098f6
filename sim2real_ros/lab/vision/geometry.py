"""Pinhole cameras, and the plane of the target's region as they see it.

An image point is (u, v), to the right and downwards from the image's centre, in half image heights.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from sim2real_ros.robot.quantities import Array


@dataclass(frozen=True, eq=False)
class Pinhole:
    """A camera. As in MuJoCo, its x is to the right, its y is up, and it looks along −z."""

    position: Array  # (3,) m
    rotation: Array  # (3, 3), whose columns are its axes
    focal_length: float  # in half image heights

    @property
    def vertical_fov(self) -> float:
        """Return the vertical field of view, in degrees."""
        return math.degrees(2 * math.atan(1 / self.focal_length))

    @property
    def rays(self) -> Array:
        """Return the matrix that takes (u, v, 1) to the direction in which the camera sees that point."""
        return self.rotation @ np.diag([1 / self.focal_length, -1 / self.focal_length, -1.0])

    def project(self, points: Array) -> Array:
        """Return the image points of `points` (..., 3). One that is behind the camera gives NaN."""
        scaled = (points - self.position) @ np.linalg.inv(self.rays).T
        depth = np.where(scaled[..., 2:] > 0, scaled[..., 2:], np.nan)
        return scaled[..., :2] / depth

    def homography_to(self, other: Pinhole, axis: int, height: float) -> Array:
        """Return the matrix from this image to the other's, for points whose coordinate `axis` is `height`."""
        baseline = np.outer(self.position - other.position, np.eye(3)[axis])
        on_plane = np.eye(3) + baseline / (height - self.position[axis])
        return np.linalg.inv(other.rays) @ on_plane @ self.rays


def focal_length(vertical_fov: float) -> float:
    """Return the focal length, in half image heights, of a field of view in degrees."""
    return 1 / math.tan(math.radians(vertical_fov) / 2)


def looking_along(direction: Array) -> Array:
    """Return the rotation of a camera with z up in its image, or with y up if it looks along z."""
    backward = -direction / np.linalg.norm(direction)
    is_vertical = math.hypot(backward[0], backward[1]) < 1e-6
    right = np.cross([0.0, 1.0, 0.0] if is_vertical else [0.0, 0.0, 1.0], backward)
    right /= np.linalg.norm(right)
    return np.column_stack([right, np.cross(backward, right), backward])


def plane_axis(camera: Pinhole, low: Array, high: Array) -> int:
    """Return the axis across the region's plane: of its fixed axes, or else of all, the one that faces the camera."""
    facing = np.abs((low + high) / 2 - camera.position)
    is_fixed = low == high
    if is_fixed.any():
        facing[~is_fixed] = -1
    return int(facing.argmax())

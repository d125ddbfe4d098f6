"""A pinhole camera's pose and rays."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from transforms3d.euler import euler2mat

from sim2real_ros.deployment.simulated_cameras import MountError, SimulatedCameraSettings
from sim2real_ros.robot.quantities import Array
from sim2real_ros.wire.camera_info import CameraInfo

# The axes of a camera (x forward, y left, z up), as columns, in an optical frame (x right, y down, z forward).
_IN_OPTICAL = np.array([[0.0, -1.0, 0.0], [0.0, 0.0, -1.0], [1.0, 0.0, 0.0]])


class Pose(NamedTuple):
    """A frame's place in another. A camera looks along its own x, and its z is up."""

    position: Array
    rotation: Array  # its axes, as columns

    def then(self, offset: Pose) -> Pose:
        """Return the pose of a frame that is at `offset` in this one."""
        return Pose(self.position + self.rotation @ offset.position, self.rotation @ offset.rotation)


def mount_pose(settings: SimulatedCameraSettings) -> Pose:
    """Return a mounted camera's pose in the frame that carries it."""
    rotation = euler2mat(*settings.rpy)
    return Pose(np.array(settings.position), rotation @ _IN_OPTICAL if settings.optical else rotation)


def error_pose(error: MountError) -> Pose:
    """Return where a camera is, in the frame of where it should be."""
    return Pose(np.array(error.position), euler2mat(*error.rpy))


def pixel_rays(lens: CameraInfo) -> Array:
    """Return where each pixel's centre looks, 1 m ahead, in the camera's frame. The shape is (pixels, 3)."""
    width, height = lens.size
    left, up = np.meshgrid((lens.cx - np.arange(width)) / lens.fx, (lens.cy - np.arange(height)) / lens.fy)
    return np.column_stack([np.ones(left.size), left.ravel(), up.ravel()])

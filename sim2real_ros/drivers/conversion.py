"""Convert between the hardware's units and the joints'. Power is the same on both sides."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from sim2real_ros.deployment.driver_settings import JointCalibrationSettings
from sim2real_ros.robot.command import POSITION
from sim2real_ros.robot.quantities import Array, per_joint


class JointConversion:
    """Applies `robot.joint_calibration`: hardware position = sign · gear · (joint position − offset)."""

    def __init__(self, settings: JointCalibrationSettings, joints: Sequence[str]) -> None:
        ratio = per_joint(settings.sign, joints, 1.0) * per_joint(settings.gear, joints, 1.0)
        self._offset = per_joint(settings.offset, joints, 0.0)
        # For position, velocity, effort, kp and kd: the hardware's value per unit of the joint's.
        self._scale = np.array([ratio, ratio, 1 / ratio, ratio**-2, ratio**-2])
        self._changes_nothing = bool((ratio == 1).all() and not self._offset.any())

    def to_joints(self, readings: Array, columns: Any = slice(None)) -> Array:
        """Return readings or a command in the joints' units. `columns` says which joints it holds."""
        if self._changes_nothing:
            return readings.copy()
        values = readings / self._scale[: len(readings), columns]
        values[POSITION] += self._offset[columns]
        return values

    def motion_to_hardware(self, positions: Array, velocities: Array) -> tuple[Array, Array]:
        """Return positions and velocities of the shape (points, joints) in the hardware's units."""
        ratio = self._scale[POSITION]
        return (positions - self._offset) * ratio, velocities * ratio

    def to_hardware(self, rows: Array) -> Array:
        """Return a command, or its first rows, in the hardware's units."""
        values = rows.copy()
        if self._changes_nothing:
            return values
        values[POSITION] -= self._offset
        return values * self._scale[: len(rows)]

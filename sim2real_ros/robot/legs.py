"""Where the feet and the IMU are, how they move, and what the feet carry, from the joints' readings."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sim2real_ros.robot.kinematics import Chain, ChainBundle, cross
from sim2real_ros.robot.quantities import Array

# m². A leg with less leverage than the root of this, as a straight one has, cannot feel its load.
_LEAST_LEVERAGE = 0.02**2
_REGULARIZER = _LEAST_LEVERAGE * np.eye(3)


class LegMotion(NamedTuple):
    """The legs at one instant. Vectors are in the world's axes, and relative to the base's origin."""

    height: Array  # (feet,) m above the lowest foot
    foot_velocity: Array  # (feet, 3) m/s, of the point of each foot that would touch the ground
    imu_velocity: Array  # (3,) m/s
    jacobian: Array  # (feet, joints of a leg, 3): a foot's velocity for a unit speed of each joint


class Legs:
    """The kinematics of all the legs, and of the frame that carries the IMU."""

    def __init__(self, feet: Sequence[Chain], imu: Chain, foot_radius: float) -> None:
        """A foot touches the ground `foot_radius` m under its frame."""
        self._chains = ChainBundle([*feet, imu])
        self._to_ground = np.zeros((len(feet) + 1, 3))
        self._to_ground[:-1, 2] = -foot_radius
        self._columns = self._chains.columns[:-1]
        self.joints = np.unique(self._columns[self._chains.present[:-1]])  # the indices of the legs' joints

    def motion(self, rotation: Array, angular_velocity: Array, position: Array, velocity: Array) -> LegMotion:
        """Return the legs' motion. `rotation` is the base's 3 × 3 matrix, and `angular_velocity` is in its frame."""
        tips, origins, axes = self._chains.place(rotation, position)
        points = tips + self._to_ground
        jacobian = cross(axes, points[:, None] - origins)
        speeds = velocity[self._chains.columns][:, None]
        base_spin = rotation @ angular_velocity
        velocities = (speeds @ jacobian)[:, 0] + cross(base_spin, points)
        heights = points[:-1, 2]
        lowest = min(heights.tolist())
        return LegMotion(heights - lowest, velocities[:-1], velocities[-1], jacobian[:-1])

    def loads(self, motion: LegMotion, effort: Array, expected: Array) -> Array:
        """Return the upward force on each foot that best explains the joints' efforts, in N.

        It solves Jᵀ·force = −effort. A straight leg's efforts say nothing of its load, so it gets `expected`.
        """
        transposed = motion.jacobian.swapaxes(1, 2)
        pull = transposed @ -effort[self._columns][..., None]
        pull[:, 2, 0] += _LEAST_LEVERAGE * expected
        forces = np.linalg.solve(transposed @ motion.jacobian + _REGULARIZER, pull)
        return np.asarray(forces[:, 2, 0], dtype=float)

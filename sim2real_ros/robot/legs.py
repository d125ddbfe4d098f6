"""Where the feet and the IMU are, how they move, and what the feet carry, from the joints' readings.

It is on the way from each state to its command, so it computes in plain floats.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

from sim2real_ros.robot.kinematics import Chain
from sim2real_ros.robot.quantities import Vector
from sim2real_ros.robot.rotations import compose, rotate
from sim2real_ros.robot.vectors import ZERO, add, add_scaled, cross, dot, subtract

# m². A leg with less leverage than the root of this, as a straight one has, cannot feel its load.
_LEAST_LEVERAGE = 0.02**2

# For each joint of a limb: its index in the robot's arrays, and the tip's velocity for a unit speed of it.
Jacobian = list[tuple[int, Vector]]


class LegMotion(NamedTuple):
    """The legs at one instant, foot by foot. Vectors are in the world's axes, and relative to the base's origin."""

    height: list[float]  # m above the lowest foot
    foot_velocity: list[Vector]  # m/s, of the point of each foot that would touch the ground
    imu_velocity: Vector  # m/s
    jacobian: list[Jacobian]


class Legs:
    """The kinematics of all the legs, and of the frame that carries the IMU."""

    def __init__(self, feet: Sequence[Chain], imu: Chain, foot_radius: float) -> None:
        """A foot touches the ground `foot_radius` m under its frame."""
        self._legs = [_Limb(foot, foot_radius) for foot in feet]
        self._imu = _Limb(imu, 0.0)
        self.joints = sorted({hinge.column for foot in feet for hinge in foot.hinges()})  # their indices

    def motion(
        self,
        orientation: Sequence[float],
        angular_velocity: Sequence[float],
        position: Sequence[float],
        velocity: Sequence[float],
    ) -> LegMotion:
        """Return the legs' motion. `orientation` is the base's unit quaternion. `angular_velocity` is in its frame."""
        spin = rotate(orientation, angular_velocity)
        heights = []
        foot_velocities = []
        jacobians = []
        for leg in self._legs:
            point, jacobian = leg.place(orientation, position)
            heights.append(point[2])
            foot_velocities.append(_velocity_of(point, jacobian, spin, velocity))
            jacobians.append(jacobian)
        point, jacobian = self._imu.place(orientation, position)
        imu_velocity = _velocity_of(point, jacobian, spin, velocity)
        lowest = min(heights)
        return LegMotion([height - lowest for height in heights], foot_velocities, imu_velocity, jacobians)

    def loads(self, motion: LegMotion, effort: Sequence[float], expected: Sequence[float]) -> list[float]:
        """Return the upward force on each foot that best explains the joints' efforts, in N.

        A straight leg's efforts say nothing of its load, so it gets `expected`.
        """
        pairs = zip(motion.jacobian, expected, strict=True)
        return [_upward_force(jacobian, effort, load) for jacobian, load in pairs]


class _Limb:
    """A chain of hinges, and a point that lies `drop` m straight under its tip."""

    def __init__(self, chain: Chain, drop: float) -> None:
        self._hinges = chain.hinges()
        self._tip = chain.tip
        self._drop = drop

    def place(self, orientation: Sequence[float], position: Sequence[float]) -> tuple[Vector, Jacobian]:
        """Return the point and its Jacobian, for a base that is at the origin with this orientation."""
        origin = ZERO
        joints = []
        for column, reference, offset, placement, (x, y, z) in self._hinges:
            origin = add(origin, rotate(orientation, offset))
            if placement is not None:
                orientation = compose(orientation, placement)
            joints.append((column, origin, rotate(orientation, (x, y, z))))
            half_angle = 0.5 * (position[column] - reference)
            sine = math.sin(half_angle)
            orientation = compose(orientation, (math.cos(half_angle), sine * x, sine * y, sine * z))
        x, y, z = add(origin, rotate(orientation, self._tip))
        point = (x, y, z - self._drop)
        return point, [(column, cross(axis, subtract(point, origin))) for column, origin, axis in joints]


def _velocity_of(point: Vector, jacobian: Jacobian, spin: Vector, speeds: Sequence[float]) -> Vector:
    """Return the velocity that the base's `spin` and the joints' `speeds` give a limb's point."""
    velocity = cross(spin, point)
    for column, per_speed in jacobian:
        velocity = add_scaled(velocity, speeds[column], per_speed)
    return velocity


def _upward_force(jacobian: Jacobian, effort: Sequence[float], expected: float) -> float:
    """Return the z of the force that best fits Jᵀ·force = −effort. With λ for the least leverage, it solves:

    (J·Jᵀ + λ·I) · force = −J·effort + λ · (0, 0, expected)
    """
    xx = yy = zz = _LEAST_LEVERAGE
    xy = xz = yz = 0.0
    pull: Vector = (0.0, 0.0, _LEAST_LEVERAGE * expected)
    for column, per_speed in jacobian:
        x, y, z = per_speed
        xx += x * x
        yy += y * y
        zz += z * z
        xy += x * y
        xz += x * z
        yz += y * z
        pull = add_scaled(pull, -effort[column], per_speed)
    # By Cramer's rule. This is the last row of the inverse, times the determinant.
    row = cross((xx, xy, xz), (xy, yy, yz))
    return dot(row, pull) / dot(row, (xz, yz, zz))

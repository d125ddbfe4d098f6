"""Measure by experiment what Gazebo does not report, so that it holds for any shape, engine and world."""

from __future__ import annotations

from typing import Protocol

import numpy as np

from sim2real_ros.deployment.loading import Deployment
from sim2real_ros.inputs.errors import Where
from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.quantities import Array
from sim2real_ros.sim.physics import Physics

HIGH_UP = 1000.0  # m: clear of everything
_CLEARANCE = 0.4  # m from the lowest link's origin down to z = 0, at the start of a drop
_FALL_TIME = 1.0  # s
_STOPPED = 1e-3  # m/s and rad/s; dry friction chatters at about this
_TOUCH_SPEED = 1e-3  # rad/s: a limp joint that moves faster has been hit by the floor
_SHORT_DROP = 5e-4  # m


class PlaceablePhysics(Physics, Protocol):
    """An engine whose robot can be put at any height, which every experiment here needs."""

    def place(self, position: Array, height: float) -> None:
        """Put the joints at `position`, and a floating base upright at `height`, in m."""


class Brake:
    """Stops a floating base by impulses. Harmonic would hold it for ever at a velocity that was set."""

    def __init__(self, physics: PlaceablePhysics, deployment: Deployment) -> None:
        self._physics = physics
        self._pose = deployment.setup.default_pose
        self._base = deployment.robot.base
        before = self._try_wrench(np.zeros(6))
        self._fall = self._try_wrench(np.zeros(6)) - before  # what one step adds
        # Impulses that move the joints against their friction find the least inertia, so it never overshoots.
        sizes = physics.mass / physics.step_size * np.repeat([1.0, 0.01], 3)
        responses = []
        for wrench, size in zip(np.diag(sizes), sizes, strict=True):
            responses.append((self._try_wrench(wrench) - self._try_wrench(-wrench) + self._fall) / size)
        self._inertia = np.linalg.inv(np.transpose(responses))
        self.stop()

    def stop(self) -> None:
        """Leave the base at such a velocity that the step of placing it brings it to rest."""
        wrench = np.zeros(6)
        last = self._try_wrench(np.zeros(6)) + self._fall
        for _ in range(300):
            error = self._try_wrench(wrench) + self._fall
            if np.abs(error).max() < _STOPPED:
                break
            wrench = wrench - self._inertia @ (2 * error - last)
            last = error
        self._physics.set_wrench(self._base, np.zeros(3), np.zeros(3))

    def _try_wrench(self, wrench: Array) -> Array:
        """Apply a wrench to the base for one step in the air, and return its linear and angular velocity."""
        self._physics.set_wrench(self._base, wrench[:3], wrench[3:])
        self._physics.place(self._pose, HIGH_UP)
        base = self._physics.frame(self._base)
        return np.concatenate([base.velocity, base.angular_velocity])


def link_inertia(physics: PlaceablePhysics, deployment: Deployment) -> Array:
    """Return the inertia that each joint's effort accelerates while the others are free.

    Each is measured with two efforts, so that gravity cancels.
    """
    pose = deployment.setup.default_pose
    inertia = np.zeros(len(deployment.joints))
    for index, name in enumerate(deployment.joints):
        joint = deployment.robot.joints[name]
        speeds = []
        nearer_lower = pose[index] - joint.lower < joint.upper - pose[index]
        direction = 1.0 if nearer_lower else -1.0  # away from the nearer stop
        probe = min(joint.effort, 1e3) * direction
        for effort in (probe, 2 * probe):
            physics.place(pose, HIGH_UP)
            physics.step(effort * (np.arange(len(pose)) == index))
            speeds.append(physics.velocity[index])
        gained = speeds[1] - speeds[0]
        if not gained * probe > 0:
            raise Where(deployment.robot.path, f"joint '{name}'").error(
                "does not move in Gazebo. Is it stuck in the world, or its friction above its effort limit?"
            )
        inertia[index] = probe * physics.step_size / gained
    return inertia


def standing_height(physics: PlaceablePhysics, brake: Brake, robot: Robot, pose: Array) -> float:
    """Return the base's height at the first touch of a drop. A limp robot falls as one body until then."""
    physics.place(pose, HIGH_UP)
    lowest = min(physics.frame(name).position[2] for name in robot.frames if _hangs_from_base(robot, name))
    height = HIGH_UP - lowest + _CLEARANCE
    for _ in range(2):  # the second drop is short, so it is slow and exact
        brake.stop()
        physics.place(pose, height)
        height = _drop(physics, robot, height) + _SHORT_DROP
    return height - _SHORT_DROP


def _drop(physics: PlaceablePhysics, robot: Robot, height: float) -> float:
    limp = np.zeros_like(physics.position)
    falling = 0.0
    above = height
    for count in range(round(_FALL_TIME / physics.step_size)):
        physics.step(limp)
        base = physics.frame(robot.base)
        if np.abs(physics.velocity).max() > _TOUCH_SPEED or -base.velocity[2] <= falling:
            if count:
                return above  # a touch acts one step after it happens
            break
        above = height
        height = float(base.position[2])
        falling = -base.velocity[2]
    raise Where(robot.path).error(
        "Gazebo found no height at which it stands. Are its collision meshes missing, or is the floor far "
        "from z = 0? Give simulation.start_height."
    )


def _hangs_from_base(robot: Robot, frame: str | None) -> bool:
    while frame is not None and frame != robot.base:
        frame = robot.frames[frame].parent
    return frame is not None

"""What Gazebo does not tell, found by trying it. So it holds for any shape, engine and world."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from sim2real_ros.deployment.loading import Deployment
from sim2real_ros.inputs.errors import Where
from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.quantities import Array

if TYPE_CHECKING:
    from sim2real_ros.sim.gazebo.physics import GazeboPhysics

HIGH_UP = 1000.0  # m: clear of everything
_CLEARANCE = 0.4  # m from the lowest link's origin down to z = 0, at the start of a drop
_FALL_TIME = 1.0  # s
_STOPPED = 1e-3  # m/s and rad/s; dry friction chatters at about this
_STIR = 1e-3  # rad/s


class Brake:
    """Stops a floating base by impulses. Harmonic would hold it for ever at a velocity that was set."""

    def __init__(self, physics: GazeboPhysics, deployment: Deployment) -> None:
        self._physics = physics
        self._pose = deployment.setup.default_pose
        self._base = deployment.robot.base
        before = self._kick(np.zeros(6))
        self._fall = self._kick(np.zeros(6)) - before  # what one step adds
        # Kicks hard enough to move the joints against their friction find the least inertia: never overshoot.
        sizes = physics.mass / physics.step_size * np.repeat([1.0, 0.01], 3)
        responses = []
        for wrench, size in zip(np.diag(sizes), sizes, strict=True):
            responses.append((self._kick(wrench) - self._kick(-wrench) + self._fall) / size)
        self._inertia = np.linalg.inv(np.transpose(responses))
        self.stop()

    def stop(self) -> None:
        """Leaves the base such that the step of placing it brings it to rest."""
        wrench = np.zeros(6)
        last = self._kick(np.zeros(6)) + self._fall
        for _ in range(300):
            error = self._kick(wrench) + self._fall
            if np.abs(error).max() < _STOPPED:
                break
            wrench = wrench - self._inertia @ (2 * error - last)
            last = error
        self._physics.set_wrench(self._base, np.zeros(3), np.zeros(3))

    def _kick(self, wrench: Array) -> Array:
        self._physics.set_wrench(self._base, wrench[:3], wrench[3:])
        self._physics.place(self._pose, HIGH_UP)
        return np.concatenate(self._physics.frame(self._base)[2:])


def link_inertia(physics: GazeboPhysics, deployment: Deployment) -> Array:
    """What each joint's effort accelerates while the others are free. Two kicks, so that gravity cancels."""
    pose = deployment.setup.default_pose
    inertia = np.zeros(len(deployment.joints))
    for index, name in enumerate(deployment.joints):
        joint = deployment.robot.joints[name]
        speeds = []
        kick = min(joint.effort, 1e3) * (
            1.0 if pose[index] - joint.lower < joint.upper - pose[index] else -1.0
        )
        for effort in (kick, 2 * kick):
            physics.place(pose, HIGH_UP)
            physics.step(effort * (np.arange(len(pose)) == index))
            speeds.append(physics.velocity[index])
        if not (speeds[1] - speeds[0]) * kick > 0:
            raise Where(deployment.robot.path, f"joint '{name}'").error(
                "does not move in Gazebo. Is it stuck in the world, or its friction above its effort limit?"
            )
        inertia[index] = kick * physics.step_size / (speeds[1] - speeds[0])
    return inertia


def standing_height(physics: GazeboPhysics, brake: Brake, robot: Robot, pose: Array) -> float:
    """The base's height at the first touch. A limp robot falls as one body until then."""
    physics.place(pose, HIGH_UP)
    lowest = min(physics.frame(name).position[2] for name in robot.frames if _hangs_from_base(robot, name))
    height = HIGH_UP - lowest + _CLEARANCE
    for _ in range(2):  # the second drop is short, so it is slow and exact
        brake.stop()
        physics.place(pose, height)
        height = _drop(physics, robot, height) + 5e-4
    return height - 5e-4


def _drop(physics: GazeboPhysics, robot: Robot, height: float) -> float:
    limp = np.zeros_like(physics.position)
    falling = 0.0
    above = height
    for count in range(round(_FALL_TIME / physics.step_size)):
        physics.step(limp)
        base = physics.frame(robot.base)
        if np.abs(physics.velocity).max() > _STIR or -base.velocity[2] <= falling:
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

"""The cameras as a trainer's model has them. A trainer moves a camera on the axes of the body that carries it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sim2real_ros.deployment.loading import Deployment
from sim2real_ros.robot.quantities import Array
from sim2real_ros.sim.cameras.mounts import find_mount
from sim2real_ros.sim.cameras.plan import CameraPlan
from sim2real_ros.sim.cameras.seen_model import pose_model, seen_model
from sim2real_ros.sim.mujoco.model import mujoco


@dataclass(frozen=True)
class ExportedCamera:
    """One camera's names, and how it is turned on its body."""

    name: str
    in_model: str  # its name there. A camera that the deployment mounts is taken to have its own.
    is_on_robot: bool
    rotation: Array  # its axes, as columns, in its body's frame

    def box_in_body(self, ranges: Sequence[tuple[float, float]]) -> list[list[float]]:
        """Return the least ranges on the body's axes that hold these on the camera's. It suits small turns too."""
        low, high = np.transpose(ranges)
        middle = self.rotation @ (low + high) / 2
        reach = np.abs(self.rotation) @ (high - low) / 2
        box: list[list[float]] = np.column_stack([middle - reach, middle + reach]).round(9).tolist()
        return box


def exported_cameras(deployment: Deployment, plans: Sequence[CameraPlan]) -> list[ExportedCamera]:
    """Return the planned cameras as the deployment's model has them."""
    if not plans:
        return []
    model, _ = seen_model(deployment, in_colour=False)
    data = mujoco.MjData(model)
    pose_model(model, data, model.qpos0)
    robot = model.body_rootid[model.joint(deployment.joints[0]).bodyid[0]]
    cameras = []
    for plan in plans:
        mount = find_mount(model, plan, is_alone=len(plans) == 1)
        rotation = data.xmat[mount.body].reshape(3, 3).T @ mount.pose_in(data).rotation
        is_on_robot = bool(model.body_rootid[mount.body] == robot)
        cameras.append(ExportedCamera(plan.name, mount.name or plan.name, is_on_robot, rotation))
    return cameras

"""Pictures of a MuJoCo simulation: depth by rays, and colour by OpenGL."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

from sim2real_ros.camera.frame import Pixels
from sim2real_ros.deployment.loading import Deployment
from sim2real_ros.deployment.simulated_cameras import MountError
from sim2real_ros.robot.quantities import Array
from sim2real_ros.sim.cameras.mounts import find_mount
from sim2real_ros.sim.cameras.optics import error_pose
from sim2real_ros.sim.cameras.plan import CameraPlan
from sim2real_ros.sim.cameras.rays import Rays
from sim2real_ros.sim.cameras.renderer import Renderer
from sim2real_ros.sim.cameras.seen_model import pose_model, seen_model
from sim2real_ros.sim.flaws import Flaw
from sim2real_ros.sim.mujoco.appearance import AppearanceRanges
from sim2real_ros.sim.mujoco.model import mujoco
from sim2real_ros.sim.mujoco.visible import HIDDEN, ROBOT


class MujocoImager:
    """Poses a model of its own as the simulation is, so that taking a picture changes nothing there."""

    def __init__(self, deployment: Deployment, physics: Any, plans: Sequence[CameraPlan]) -> None:
        """`physics` is a `MujocoPhysics`. Raise if a camera is not in its model, or needs OpenGL and has none."""
        self._simulated = physics.data
        self._plans = {plan.name: plan for plan in plans}
        self._in_colour = not all(plan.is_depth for plan in plans)
        model, self._flaws = seen_model(deployment, self._in_colour)
        self._model = model
        self._data = mujoco.MjData(model)
        self._mounts = {plan.name: find_mount(model, plan, is_alone=len(plans) == 1) for plan in plans}
        self.lenses = {name: mount.lens for name, mount in self._mounts.items()}
        self._rays = {name: Rays(model, lens) for name, lens in self.lenses.items()}
        self._groups = {plan.name: self._groups_seen_by(plan) for plan in plans}
        self._last: dict[str, tuple[object, Pixels]] = {}  # each camera's last picture, after what it shows
        self._renderer = None
        if drawn := [plan for plan in plans if not _uses_rays(plan)]:
            self._renderer = Renderer(model, drawn, self.lenses, self._groups)

    def expose(self, name: str, mount_error: MountError, elapsed: float) -> Callable[[], Pixels]:
        """Copy the simulation's pose, and return a function that makes the camera's picture of it."""
        return functools.partial(self._picture, name, self._simulated.qpos.copy(), mount_error)

    def set_look(self, ranges: AppearanceRanges, seed: int) -> None:
        """Give the scene the lights, colours and textures that `seed` draws from `ranges`."""
        if self._renderer is not None and self._in_colour:
            self._renderer.set_look(ranges, seed)
            self._last.clear()

    def flaws(self) -> list[Flaw]:
        """Return what the cameras cannot see of the description."""
        return self._flaws

    def close(self) -> None:
        """End the drawing process, if there is one."""
        if self._renderer is not None:
            self._renderer.close()

    def _picture(self, name: str, qpos: Array, mount_error: MountError) -> Pixels:
        shown = qpos.tobytes(), mount_error
        if name in self._last and self._last[name][0] == shown:  # a robot is still between its runs
            return self._last[name][1]
        pose_model(self._model, self._data, qpos)
        pose = self._mounts[name].pose_in(self._data).then(error_pose(mount_error))
        if self._renderer is None or _uses_rays(self._plans[name]):
            self._model.geom_group[:] = self._groups[name]
            picture = self._rays[name].depths(self._data, pose)
        else:
            picture = self._renderer.draw(name, qpos, pose)
        self._last[name] = shown, picture
        return picture

    def _groups_seen_by(self, plan: CameraPlan) -> Array:
        """Return the group of each shape, with those that this camera does not see as HIDDEN."""
        model = self._model
        mount = self._mounts[plan.name]
        described = model.geom_group.copy()
        if not plan.settings.sees_robot:
            model.geom_group[described == ROBOT] = HIDDEN
        pose_model(model, self._data, model.qpos0)
        self._rays[plan.name].hide_housing(self._data, mount.pose_in(self._data), mount.body)
        groups: Array = model.geom_group.copy()
        model.geom_group[:] = described
        return groups


def _uses_rays(plan: CameraPlan) -> bool:
    return plan.is_depth and plan.settings.depth_from == "rays"

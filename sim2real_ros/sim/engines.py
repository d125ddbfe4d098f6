"""Choose the physics engine, and what makes the cameras' pictures. Each is imported only when it is used."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import TYPE_CHECKING, cast

from sim2real_ros.deployment.loading import Deployment
from sim2real_ros.inputs.errors import InputError
from sim2real_ros.sim.cameras.cameras import SimulatedCameras
from sim2real_ros.sim.cameras.imager import Imager
from sim2real_ros.sim.cameras.plan import CameraPlan, camera_plans
from sim2real_ros.sim.cameras.recorded import RecordedImager
from sim2real_ros.sim.physics import Physics, state_period

if TYPE_CHECKING:
    from sim2real_ros.sim.gazebo.physics import GazeboPhysics


def open_physics(deployment: Deployment) -> Physics:
    """Start the simulator that the deployment's back end names."""
    if deployment.backend == "mujoco":
        from sim2real_ros.sim.mujoco.physics import MujocoPhysics

        return MujocoPhysics(deployment)
    if deployment.backend == "gazebo":
        from sim2real_ros.sim.gazebo.physics import GazeboPhysics

        return GazeboPhysics(deployment)
    raise InputError(f"'{deployment.backend}' is not a simulator.")


def open_cameras(deployment: Deployment, physics: Physics, seed: int) -> SimulatedCameras:
    """Start the cameras of the deployment's policies, in the simulator `physics`. There may be none."""
    plans = camera_plans(deployment)
    imagers = []
    with contextlib.ExitStack() as on_failure:
        for imager in _open_imagers(deployment, physics, plans):
            imagers.append(imager)
            on_failure.callback(imager.close)
        on_failure.pop_all()
    return SimulatedCameras(plans, imagers, state_period(deployment), seed)


def _open_imagers(deployment: Deployment, physics: Physics, plans: list[CameraPlan]) -> Iterator[Imager]:
    yield from (RecordedImager(plan) for plan in plans if plan.settings.replay)
    seeing = [plan for plan in plans if not plan.settings.replay]
    if seeing and deployment.backend == "mujoco":
        from sim2real_ros.sim.cameras.mujoco_imager import MujocoImager

        yield MujocoImager(deployment, physics, seeing)
    elif seeing:
        from sim2real_ros.sim.cameras.gazebo_imager import GazeboImager

        for sees_robot in (True, False):  # its depth cameras cannot be told to leave a shape out
            if alike := [plan for plan in seeing if plan.settings.sees_robot == sees_robot]:
                yield GazeboImager(deployment, cast("GazeboPhysics", physics), alike, len(seeing) == 1)

"""Choose the physics engine. Each is imported only when it is used."""

from __future__ import annotations

from sim2real_ros.deployment.loading import Deployment
from sim2real_ros.inputs.errors import InputError
from sim2real_ros.sim.physics import Physics


def open_physics(deployment: Deployment) -> Physics:
    """Start the simulator that the deployment's back end names."""
    if deployment.backend == "mujoco":
        from sim2real_ros.sim.mujoco.physics import MujocoPhysics

        return MujocoPhysics(deployment)
    if deployment.backend == "gazebo":
        from sim2real_ros.sim.gazebo.physics import GazeboPhysics

        return GazeboPhysics(deployment)
    raise InputError(f"'{deployment.backend}' is not a simulator.")

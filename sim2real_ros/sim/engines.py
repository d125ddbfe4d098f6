"""Choose the physics engine. Each is imported only when it is used."""

from __future__ import annotations

from sim2real_ros.deployment.loading import Deployment
from sim2real_ros.inputs.errors import InputError
from sim2real_ros.sim.cameras.cameras import SimulatedCameras
from sim2real_ros.sim.cameras.imager import Imager
from sim2real_ros.sim.cameras.plan import camera_plans
from sim2real_ros.sim.cameras.recorded import RecordedImager
from sim2real_ros.sim.physics import Physics, state_period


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
    imagers: list[Imager] = [RecordedImager(plan) for plan in plans if plan.settings.replay]
    seeing = [plan for plan in plans if not plan.settings.replay]
    if seeing and deployment.backend == "mujoco":
        from sim2real_ros.sim.cameras.mujoco_imager import MujocoImager

        imagers.append(MujocoImager(deployment, physics, seeing))
    elif seeing:
        raise (deployment.where / "policy.cameras").error("are simulated only in MuJoCo")
    return SimulatedCameras(plans, imagers, state_period(deployment), seed)

"""Pictures of a Gazebo simulation, which a second Gazebo draws so that the first never waits for its renderer."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from transforms3d.quaternions import mat2quat, quat2mat

from sim2real_ros.camera.frame import Pixels
from sim2real_ros.deployment.loading import Deployment
from sim2real_ros.deployment.simulated_cameras import MountError
from sim2real_ros.inputs.errors import InputError
from sim2real_ros.robot.calibration import ContactTwin
from sim2real_ros.sim.cameras.gazebo_scene import camera_model, camera_name, find_mount, seen_robot
from sim2real_ros.sim.cameras.optics import Pose, error_pose
from sim2real_ros.sim.cameras.plan import CameraPlan
from sim2real_ros.sim.flaws import Flaw
from sim2real_ros.sim.gazebo.connection import Connection
from sim2real_ros.sim.gazebo.installation import CAMERA_SERVER
from sim2real_ros.sim.gazebo.model import MODEL_NAME
from sim2real_ros.sim.gazebo.physics import GazeboPhysics
from sim2real_ros.sim.gazebo.world import World

_STEP = 1e-6  # s


class GazeboImager:
    """Has Gazebo's own sensors draw the world, as the simulation has it."""

    def __init__(
        self, deployment: Deployment, physics: GazeboPhysics, plans: Sequence[CameraPlan], is_alone: bool
    ) -> None:
        """Raise `InputError` if a camera cannot be placed, or if Gazebo cannot draw on this computer.

        The cameras must agree on `sees_robot`. One that `is_alone` is the deployment's only camera.
        """
        self._physics = physics
        self._plans = plans
        robot = deployment.robot
        self._mounts = {plan.name: find_mount(physics.model, robot, plan, is_alone) for plan in plans}
        self.lenses = {name: mount.lens for name, mount in self._mounts.items()}
        self._errors = {plan.name: plan.settings.mount_error for plan in plans}
        self._drawn: object = None  # the scene of the last pictures
        self._pictures: dict[str, Pixels] = {}
        world = World(deployment)
        self._gazebo = Connection([world.path.parent, robot.path.resolve().parent], CAMERA_SERVER)
        try:
            self._open(world, robot.floating)
        except InputError as error:
            self.close()
            raise InputError(
                f"The camera {plans[0].name} needs Gazebo to draw, and here it cannot. It needs a display, or EGL "
                f"(`apt install libegl1 libegl-mesa0 libgl1-mesa-dri`). In MuJoCo, depth needs neither. ({error})"
            ) from error
        except BaseException:
            self.close()
            raise

    def expose(self, name: str, mount_error: MountError, elapsed: float) -> Callable[[], Pixels]:
        """Note where everything is, and return a function that makes the camera's picture of it."""
        self._errors[name] = mount_error
        return functools.partial(self._picture, name, self._scene())

    def flaws(self) -> list[Flaw]:
        """Return nothing: the simulation itself reports the shapes that Gazebo lacks."""
        return []

    def close(self) -> None:
        """End the Gazebo that draws."""
        self._gazebo.close()

    def _open(self, world: World, is_floating: bool) -> None:
        cameras = [camera_model(plan, self.lenses[plan.name]) for plan in self._plans]
        robot = seen_robot(self._physics.model, self._plans[0].settings.sees_robot)
        file = world.write(
            self._gazebo.folder, robot, _STEP, ContactTwin(), ["Physics", "Sensors"], more=cameras
        )
        scene = self._scene()
        self._gazebo.call(
            "open",
            file=str(file),
            window=False,
            model=MODEL_NAME,
            step=_STEP,
            moving=list(scene["joints"]),
            driven=[],
            links=[],
            lifted={},
            movable=[name for name in scene["models"] if is_floating or name != MODEL_NAME],
            cameras=[camera_name(plan) for plan in self._plans],
        )

    def _scene(self) -> dict[str, Any]:
        """Return the robot's joints, and the pose of each camera and of each model that can move."""
        scene = self._physics.snapshot()
        for plan in self._plans:
            mount = self._mounts[plan.name]
            carrier = Pose(np.zeros(3), np.eye(3))
            if mount.frame is not None:
                motion = self._physics.frame(mount.frame)
                carrier = Pose(motion.position, quat2mat(motion.orientation))
            pose = carrier.then(mount.offset).then(error_pose(self._errors[plan.name]))
            scene["models"][camera_name(plan)] = [*pose.position.tolist(), *mat2quat(pose.rotation).tolist()]
        return scene

    def _picture(self, name: str, scene: dict[str, Any]) -> Pixels:
        if scene != self._drawn:  # every camera draws at once
            data = self._gazebo.call_for_bytes("draw", **scene)
            self._drawn = scene
            start = 0
            for plan in self._plans:
                width, height = plan.contract.size
                shape = (height, width) if plan.is_depth else (height, width, 3)
                pixels = np.frombuffer(
                    data, np.float32 if plan.is_depth else np.uint8, math.prod(shape), start
                )
                self._pictures[plan.name] = pixels.reshape(shape)
                start += pixels.nbytes
        return self._pictures[name]

"""Find where each camera is in a MuJoCo model, and its lens."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from sim2real_ros.inputs.errors import suggest
from sim2real_ros.sim.cameras.optics import Pose, mount_pose
from sim2real_ros.sim.cameras.plan import CameraPlan
from sim2real_ros.sim.mujoco.model import mujoco
from sim2real_ros.wire.camera_info import CameraInfo

# The axes of a camera (x forward, y left, z up), as columns, in MuJoCo's own (x right, y up, z backward).
_IN_MUJOCO = np.array([[0.0, -1.0, 0.0], [0.0, 0.0, 1.0], [-1.0, 0.0, 0.0]])


class Mount(NamedTuple):
    """A camera in a model."""

    body: int  # that carries it
    lens: CameraInfo
    pose_in: Callable[[Any], Pose]  # its pose in the world, from a `mujoco.MjData` that is posed
    name: str = ""  # of the model's own camera, if it is one


def find_mount(model: Any, plan: CameraPlan, is_alone: bool) -> Mount:
    """Return the plan's camera. One that `is_alone` takes a model's only camera, whatever that is called."""
    if plan.settings.frame is not None:
        return _on_frame(model, plan, plan.settings.frame)
    names = [model.camera(index).name for index in range(model.ncam)]
    # A camera that is not fixed follows the robot, for a viewer.
    is_fixed = bool((model.cam_mode == mujoco.mjtCamLight.mjCAMLIGHT_FIXED).all())
    return _of_model(model, plan, plan.chosen_camera(names, is_alone and is_fixed))


def _on_frame(model: Any, plan: CameraPlan, frame: str) -> Mount:
    offset = mount_pose(plan.settings)
    bodies = [model.body(index).name for index in range(model.nbody)]
    sites = [model.site(index).name for index in range(model.nsite)]
    if frame not in bodies + sites:
        named = [name for name in bodies + sites if name and "#" not in name]
        raise (plan.where / "frame").error(
            f"the model has no link or site '{frame}'. {suggest(frame, named)}"
        )

    def pose_in(data: Any) -> Pose:
        carrier = data.body(frame) if frame in bodies else data.site(frame)
        return Pose(carrier.xpos, carrier.xmat.reshape(3, 3)).then(offset)

    body = bodies.index(frame) if frame in bodies else int(model.site_bodyid[sites.index(frame)])
    return Mount(body, plan.mounted_lens(), pose_in)


def _of_model(model: Any, plan: CameraPlan, index: int) -> Mount:
    if model.cam_projection[index] != mujoco.mjtProjection.mjPROJ_PERSPECTIVE:
        raise plan.where.error(f"the model's camera '{model.camera(index).name}' is orthographic")

    def pose_in(data: Any) -> Pose:
        return Pose(data.cam_xpos[index].copy(), data.cam_xmat[index].reshape(3, 3) @ _IN_MUJOCO)

    return Mount(
        int(model.cam_bodyid[index]), _model_lens(model, plan, index), pose_in, model.camera(index).name
    )


def _model_lens(model: Any, plan: CameraPlan, index: int) -> CameraInfo:
    size = plan.contract.size
    sensor = model.cam_sensorsize[index]
    if plan.settings.vertical_fov is not None or not sensor.all():
        return CameraInfo.pinhole(size, plan.settings.vertical_fov or float(model.cam_fovy[index]))
    width, height = size
    fx, fy, shift_x, shift_y = (model.cam_intrinsic[index] * np.tile(np.array(size) / sensor, 2)).tolist()
    return CameraInfo(size, fx, fy, (width - 1) / 2 - shift_x, (height - 1) / 2 - shift_y)

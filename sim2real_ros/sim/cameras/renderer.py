"""Our end of the process that draws the cameras' pictures with OpenGL."""

from __future__ import annotations

import math
import mmap
import os
import tempfile
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from sim2real_ros.camera.frame import Pixels
from sim2real_ros.inputs.errors import InputError
from sim2real_ros.robot.quantities import Array
from sim2real_ros.sim.cameras.optics import Pose
from sim2real_ros.sim.cameras.plan import CameraPlan
from sim2real_ros.sim.graphics.drawer import start_offscreen
from sim2real_ros.sim.mujoco.appearance import AppearanceRanges
from sim2real_ros.sim.mujoco.model import mujoco
from sim2real_ros.wire.camera_info import CameraInfo

_DRAWING = "sim2real_ros.sim.cameras.drawing"


def shared_picture(memory: mmap.mmap, lens: CameraInfo, is_depth: bool) -> Pixels:
    """Return the memory that the two processes share, as a camera's picture whose first row is the lowest."""
    width, height = lens.size
    if is_depth:
        return np.ndarray((height, width), np.float32, memory)
    return np.ndarray((height, width, 3), np.uint8, memory)


class Renderer:
    """Has a child process draw a model, through the lenses of these cameras."""

    def __init__(
        self,
        model: Any,
        plans: Sequence[CameraPlan],
        lenses: Mapping[str, CameraInfo],
        groups: Mapping[str, Array],
    ) -> None:
        """`groups` gives the group of each shape, for each camera. Raise `InputError` if no OpenGL works."""
        size = max(4 * math.prod(plan.contract.size) for plan in plans)
        cameras = {
            plan.name: {
                "lens": vars(lenses[plan.name]),
                "is_depth": plan.is_depth,
                "is_fast": plan.settings.quality == "fast",
                "groups": "".join(map(str, groups[plan.name])),
            }
            for plan in plans
        }
        with (
            os.fdopen(os.memfd_create("pictures"), "r+b") as memory,
            tempfile.NamedTemporaryFile(suffix=".mjb") as file,
        ):
            memory.truncate(size)
            shared = mmap.mmap(memory.fileno(), size)
            mujoco.mj_saveModel(model, file.name)
            job = {"model": file.name, "memory": memory.fileno(), "cameras": cameras}
            self._drawer, _ = start_offscreen(_DRAWING, job, [memory.fileno()], f"The camera {plans[0].name}")
        self._pictures = {
            plan.name: shared_picture(shared, lenses[plan.name], plan.is_depth) for plan in plans
        }

    def draw(self, name: str, qpos: Array, pose: Pose) -> Pixels:
        """Return what the camera `name` sees from `pose`, with the model at the positions `qpos`."""
        request = {"camera": name, "qpos": qpos.tolist(), "pose": [part.tolist() for part in pose]}
        self._drawer.channel.send(request)
        try:
            self._drawer.answer()
        except InputError as error:
            raise InputError(f"The camera {name} cannot be drawn: {error}") from error
        return self._pictures[name][::-1].copy()

    def set_look(self, ranges: AppearanceRanges, seed: int) -> None:
        """Give the scene the lights, colours and textures that `seed` draws from `ranges`."""
        self._drawer.channel.send({"look": vars(ranges), "seed": seed})

    def close(self) -> None:
        """End the process."""
        self._drawer.close()

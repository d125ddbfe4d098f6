"""The process that draws the cameras' pictures with OpenGL. `Renderer` starts it."""

from __future__ import annotations

import mmap
from typing import Any

import numpy as np

from sim2real_ros.camera.frame import Pixels
from sim2real_ros.robot.quantities import Array
from sim2real_ros.sim.cameras.optics import Pose
from sim2real_ros.sim.cameras.renderer import shared_picture
from sim2real_ros.sim.cameras.seen_model import pose_model
from sim2real_ros.sim.graphics.channel import Channel
from sim2real_ros.sim.graphics.child import open_graphics, serve
from sim2real_ros.sim.mujoco.appearance import Appearance, AppearanceRanges
from sim2real_ros.sim.mujoco.model import mujoco
from sim2real_ros.wire.camera_info import CameraInfo

_NEAR = 0.005  # m. Nothing nearer or farther is drawn.
_FAR = 200.0
_LOOK_STREAM = 7  # each use of a seed has its own random stream
_SPARE_SHAPES = 1000  # that a scene has room for, besides the model's


class _Camera:
    """Draws one camera's picture into the shared memory."""

    def __init__(
        self, model: Any, memory: mmap.mmap, lens: dict[str, Any], is_depth: bool, is_fast: bool, groups: str
    ) -> None:
        self._model = model
        self._lens = CameraInfo(**lens)
        self._is_depth = is_depth
        self._groups = np.array(list(groups), int)
        self._picture: Pixels = shared_picture(memory, self._lens, is_depth)
        self._context = _new_context(model, self._lens, is_fast)
        self._scene = mujoco.MjvScene(model, model.ngeom + _SPARE_SHAPES)
        for flag in (mujoco.mjtRndFlag.mjRND_SHADOW, mujoco.mjtRndFlag.mjRND_REFLECTION):
            self._scene.flags[flag] = not is_fast
        self._options = mujoco.MjvOption()
        self._options.sitegroup[:] = 0

    def draw(self, data: Any, pose: Pose) -> None:
        """Draw the posed model as it is seen from `pose`."""
        model = self._model
        scene = self._scene
        model.geom_group[:] = self._groups
        everything = mujoco.mjtCatBit.mjCAT_ALL
        mujoco.mjv_updateScene(model, data, self._options, None, mujoco.MjvCamera(), everything, scene)
        for eye in scene.camera:
            _aim(eye, self._lens, pose)
        mujoco.mjv_makeLights(model, data, scene)  # anew, since the headlight goes with the camera
        whole = mujoco.MjrRect(0, 0, *self._lens.size)
        mujoco.mjr_setBuffer(mujoco.mjtFramebuffer.mjFB_OFFSCREEN, self._context)
        mujoco.mjr_render(whole, scene, self._context)
        if self._is_depth:
            mujoco.mjr_readPixels(None, self._picture, whole, self._context)
            self._picture[:] = _metres(self._picture)
        else:
            mujoco.mjr_readPixels(self._picture, None, whole, self._context)


def _new_context(model: Any, lens: CameraInfo, is_fast: bool) -> Any:
    quality = model.vis.quality
    described = quality.shadowsize, quality.offsamples
    if is_fast:
        quality.shadowsize = 0
        quality.offsamples = 0
    model.vis.global_.offwidth, model.vis.global_.offheight = lens.size
    context = mujoco.MjrContext(model, mujoco.mjtFontScale.mjFONTSCALE_100)
    context.readDepthMap = mujoco.mjtDepthMap.mjDEPTH_ZEROFAR
    quality.shadowsize, quality.offsamples = described
    return context


def _aim(eye: Any, lens: CameraInfo, pose: Pose) -> None:
    """Give a `mujoco.MjvGLCamera` this lens and pose."""
    width, height = lens.size
    eye.pos[:] = pose.position
    eye.forward[:] = pose.rotation[:, 0]
    eye.up[:] = pose.rotation[:, 2]
    eye.orthographic = 0
    eye.frustum_near = _NEAR
    eye.frustum_far = _FAR
    eye.frustum_top = _NEAR * (lens.cy + 0.5) / lens.fy
    eye.frustum_bottom = eye.frustum_top - _NEAR * height / lens.fy
    eye.frustum_center = _NEAR * ((width - 1) / 2 - lens.cx) / lens.fx
    eye.frustum_width = _NEAR * width / 2 / lens.fx


def _metres(buffer: Pixels) -> Array:
    """Return the depths of a depth buffer that holds 1 at the near plane and 0 at the far one."""
    return np.where(buffer > 0, _NEAR * _FAR / (_NEAR + buffer.astype(float) * (_FAR - _NEAR)), np.inf)


def _work(channel: Channel, job: dict[str, Any]) -> None:
    """Answer when OpenGL works, when ready, and after each picture."""
    _graphics = open_graphics(1, 1)  # each camera has a buffer of its own
    channel.send({"notes": []})
    model = mujoco.MjModel.from_binary_path(job["model"])
    data = mujoco.MjData(model)
    memory = mmap.mmap(job["memory"], 0)
    cameras = {name: _Camera(model, memory, **camera) for name, camera in job["cameras"].items()}
    channel.send({"notes": []})
    described = None
    while request := channel.receive():
        if "look" in request:
            random = np.random.default_rng([request["seed"], _LOOK_STREAM])
            described = described or Appearance(model, AppearanceRanges())
            described.draw(random)  # which takes the last look off
            Appearance(model, AppearanceRanges(**request["look"])).draw(random)
            continue
        pose_model(model, data, request["qpos"])
        cameras[request["camera"]].draw(data, Pose(*map(np.array, request["pose"])))
        channel.send({"notes": []})


if __name__ == "__main__":
    serve(_work)

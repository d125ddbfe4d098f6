"""The process that draws the renders with OpenGL. `render` starts it."""

from __future__ import annotations

import mmap
from typing import Any

import numpy as np

from sim2real_ros.camera.frame import Pixels
from sim2real_ros.camera.settings import ImageStep, Resize
from sim2real_ros.camera.steps import apply_step
from sim2real_ros.inputs.errors import Where
from sim2real_ros.inputs.typed import parse
from sim2real_ros.lab.vision.geometry import Pinhole
from sim2real_ros.lab.vision.renders import ANSWER_EVERY, render_type
from sim2real_ros.lab.vision.scene import TrainingScene
from sim2real_ros.lab.vision.task import Task, VisionRanges
from sim2real_ros.robot.quantities import Array
from sim2real_ros.sim.graphics.channel import Channel
from sim2real_ros.sim.graphics.child import open_graphics, serve
from sim2real_ros.sim.mujoco.model import mujoco

_OVERSAMPLING = 1.5  # a render is drawn so much larger and then shrunk, which smooths its edges
_EMPTY_SHARE = 0.06  # of the renders have no target, so that the network learns to say so
_TRIES = 20  # to place the target in view
_NEAR = 0.01  # m. Nothing nearer or farther is drawn.
_FAR = 200.0
_SPARE_SHAPES = 1000  # that a scene has room for, besides the model's


class _Canvas:
    """Draws a scene as it is posed. It leaves out shadows and reflections, which take 20 times as long."""

    def __init__(self, scene: TrainingScene, size: tuple[int, int]) -> None:
        model = scene.model
        height = round(size[1] * _OVERSAMPLING)
        width = round(height * scene.aspect)
        model.vis.quality.shadowsize = 0
        model.vis.quality.offsamples = 0
        model.vis.quality.numslices = 12
        model.vis.quality.numstacks = 8
        model.vis.global_.offwidth = width
        model.vis.global_.offheight = height
        model.vis.map.znear = _NEAR / model.stat.extent
        model.vis.map.zfar = _FAR / model.stat.extent
        self._scene = scene
        self._pixels = np.zeros((height, width, 3), np.uint8)
        self._whole = mujoco.MjrRect(0, 0, width, height)
        self._shrinking = ImageStep(resize=Resize(size, "area"))
        self._context = mujoco.MjrContext(model, mujoco.mjtFontScale.mjFONTSCALE_100)
        mujoco.mjr_setBuffer(mujoco.mjtFramebuffer.mjFB_OFFSCREEN, self._context)
        self._shapes = mujoco.MjvScene(model, model.ngeom + _SPARE_SHAPES)
        self._shapes.flags[mujoco.mjtRndFlag.mjRND_SHADOW] = False
        self._shapes.flags[mujoco.mjtRndFlag.mjRND_REFLECTION] = False
        self._options = mujoco.MjvOption()
        self._options.sitegroup[:] = 0  # a site may mark the target, and the real one has no such mark
        self._camera = mujoco.MjvCamera()
        self._camera.type = mujoco.mjtCamera.mjCAMERA_FIXED
        self._camera.fixedcamid = scene.camera_id

    def draw(self) -> Pixels:
        """Return the picture, at the size of the network's input."""
        scene = self._scene
        everything = mujoco.mjtCatBit.mjCAT_ALL
        mujoco.mjv_updateScene(
            scene.model, scene.data, self._options, None, self._camera, everything, self._shapes
        )
        mujoco.mjr_render(self._whole, self._shapes, self._context)
        mujoco.mjr_readPixels(self._pixels, None, self._whole, self._context)
        return apply_step(self._shrinking, self._pixels[::-1])


def _show_target(scene: TrainingScene, camera: Pinhole, rng: np.random.Generator) -> Array | None:
    """Put the target at a random place that the camera sees, and return it. Hide it if none is found."""
    for _ in range(_TRIES):
        position = rng.uniform(scene.low, scene.high)
        yaw = rng.uniform(-1, 1) * scene.ranges.target_yaw
        if scene.place_target(position, yaw, camera) and np.isfinite(camera.project(position)).all():
            return position
    scene.hide_target()
    return None


def _work(channel: Channel, job: dict[str, Any]) -> None:
    """Answer when OpenGL works, when ready, and after each batch of renders."""
    _graphics = open_graphics(1, 1)
    channel.send({"notes": []})
    scene = TrainingScene(parse(Task, job["task"], Where()), parse(VisionRanges, job["ranges"], Where()))
    canvas = _Canvas(scene, tuple(job["size"]))
    renders = np.frombuffer(mmap.mmap(job["file"], 0), render_type(job["size"]))
    rng = np.random.default_rng(job["seed"])
    plane = (scene.low + scene.high)[scene.axis] / 2
    channel.send({"notes": []})
    for done, each in enumerate(renders, 1):
        camera = scene.draw(rng)
        position = None if rng.uniform() < _EMPTY_SHARE else _show_target(scene, camera, rng)
        if position is not None:
            each["visible"] = True
            each["position"] = position
            each["point"] = camera.project(position)
        each["homography"] = camera.homography_to(scene.camera, scene.axis, plane)
        each["image"] = canvas.draw()
        if done % ANSWER_EVERY == 0 or done == len(renders):
            channel.send({"notes": []})


if __name__ == "__main__":
    serve(_work)

"""Draw moments off the screen, and have ffmpeg encode them."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from sim2real_ros.inputs.evidence import VIDEO_COMMENT
from sim2real_ros.sim.graphics.channel import Channel
from sim2real_ros.sim.graphics.child import open_graphics
from sim2real_ros.sim.mujoco.model import mujoco
from sim2real_ros.sim.viewing.drawing.framing import AZIMUTH, ELEVATION
from sim2real_ros.sim.viewing.drawing.lettering import lines_of
from sim2real_ros.sim.viewing.drawing.stage import Stage
from sim2real_ros.sim.viewing.ffmpeg import encode
from sim2real_ros.sim.viewing.moment import FRAME_RATE, Moment, Subject
from sim2real_ros.sim.viewing.video_formats import HEIGHT, WIDTH

_FONT = mujoco.mjtFontScale.mjFONTSCALE_100
_LINE_HEIGHT = 22  # pixels
_LINE_WIDTH = 78  # characters
_MARKS = 100  # shapes that a scene has room for, besides the model's and the ghost's
_DARK = (0.12, 0.13, 0.16)
_RED = (0.75, 0.05, 0.05)
_AMBER = (0.5, 0.38, 0.0)


def film(channel: Channel, subject: Subject, ffmpeg: str, options: str, file: int) -> None:
    """Answer when OpenGL works and when ready. Then hear every moment, and answer for each frame and at the end."""
    _graphics = open_graphics(WIDTH, HEIGHT)
    channel.send({"notes": []})
    stage = Stage(subject)
    camera = _Camera(stage)
    channel.send({"notes": stage.notes})

    moments = []
    while "end" not in (message := channel.receive() or {}):
        moments.append(Moment(**message))
        stage.pose(moments[-1])  # this frames all of the motion first, so that the camera need not zoom
    stage.rewind()

    def frames() -> Iterator[Any]:
        for moment in moments:
            yield camera.draw(moment)
            channel.send({"notes": []})

    source = f"-pix_fmt rgb24 -s {WIDTH}x{HEIGHT} -r {FRAME_RATE}"
    encode(frames(), ffmpeg, source, [*options.split(), "-metadata", f"comment={VIDEO_COMMENT}"], file)
    channel.send({"notes": []})


class _Camera:
    """Draws a stage in the current OpenGL context."""

    def __init__(self, stage: Stage) -> None:
        self._stage = stage
        self._context = mujoco.MjrContext(stage.model, _FONT)
        mujoco.mjr_setBuffer(mujoco.mjtFramebuffer.mjFB_OFFSCREEN, self._context)
        self._scene = mujoco.MjvScene(stage.model, 2 * stage.model.ngeom + 1000 + _MARKS)
        self._options = mujoco.MjvOption()
        self._options.sitegroup[:] = 0
        self._camera = mujoco.MjvCamera()
        self._camera.azimuth = AZIMUTH
        self._camera.elevation = ELEVATION
        self._pixels = np.zeros((HEIGHT, WIDTH, 3), np.uint8)

    def draw(self, moment: Moment) -> bytes:
        """Return a moment's picture, as rows of RGB from the top."""
        stage = self._stage
        camera = self._camera
        stage.pose(moment)
        camera.lookat[:], camera.distance = stage.framing.view(stage.model.vis.global_.fovy)
        everything = mujoco.mjtCatBit.mjCAT_ALL
        mujoco.mjv_updateScene(stage.model, stage.data, self._options, None, camera, everything, self._scene)
        stage.decorate(self._scene)
        whole = mujoco.MjrRect(0, 0, WIDTH, HEIGHT)
        mujoco.mjr_render(whole, self._scene, self._context)

        for index, line in enumerate(lines_of(moment.caption.splitlines(), _LINE_WIDTH)):
            self._write(line, HEIGHT - (index + 1) * _LINE_HEIGHT, _DARK)
        only_warns = all(fault.startswith("Warning: ") for fault in moment.faults)
        for index, line in enumerate(reversed(lines_of(moment.faults, _LINE_WIDTH))):
            self._write(line, index * _LINE_HEIGHT, _AMBER if only_warns else _RED)
        mujoco.mjr_readPixels(self._pixels, None, whole, self._context)
        return self._pixels[::-1].tobytes()

    def _write(self, line: str, bottom: int, colour: tuple[float, ...]) -> None:
        bar = mujoco.MjrRect(0, bottom, WIDTH, _LINE_HEIGHT)
        mujoco.mjr_rectangle(bar, *colour, 1.0)
        mujoco.mjr_text(mujoco.mjtFont.mjFONT_NORMAL, line, self._context, 0.01, 0.2, 1, 1, 1)

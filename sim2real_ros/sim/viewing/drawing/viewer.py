"""Show the newest moment in MuJoCo's viewer."""

from __future__ import annotations

import select
import threading
import warnings
from typing import Any

import numpy as np

from sim2real_ros.inputs.errors import InputError, require
from sim2real_ros.sim.graphics.channel import Channel
from sim2real_ros.sim.mujoco.model import mujoco
from sim2real_ros.sim.viewing.drawing.framing import AZIMUTH, ELEVATION
from sim2real_ros.sim.viewing.drawing.lettering import lines_of
from sim2real_ros.sim.viewing.drawing.stage import Stage
from sim2real_ros.sim.viewing.moment import FRAME_RATE, Moment, Subject

_LINE_WIDTH = 70  # characters


def view(channel: Channel, subject: Subject, only_check: bool) -> None:
    """Answer when OpenGL works and when the window is open. Then show moments until it or the channel closes."""
    _check_graphics()
    channel.send({"notes": []})
    stage = Stage(subject)
    if only_check:
        channel.send({"notes": stage.notes})
        return
    launch = require("mujoco.viewer", "sim").launch_passive
    viewer = launch(stage.model, stage.data, show_left_ui=False, show_right_ui=False)
    with viewer.lock():
        viewer.opt.sitegroup[:] = 0
        viewer.cam.azimuth = AZIMUTH
        viewer.cam.elevation = ELEVATION
        viewer.cam.lookat[:] = 0
        viewer.cam.distance = 1
        framed = _follow(viewer.cam, (np.zeros(3), 1.0), stage)
    viewer.sync()
    _wait_for_first_frame(viewer)
    channel.send({"notes": stage.notes})

    moment = None
    while viewer.is_running():
        select.select([channel.socket], [], [], 1 / FRAME_RATE)
        while message := channel.receive(wait=False):
            moment = Moment(**message)
        with viewer.lock():
            if moment is not None:
                stage.pose(moment)
            viewer.user_scn.ngeom = 0
            stage.decorate(viewer.user_scn)
            framed = _follow(viewer.cam, framed, stage)
        if moment is not None:
            viewer.set_texts(_texts(moment))
        viewer.sync()


def _check_graphics() -> None:
    """Open a hidden window. Where none can open, MuJoCo's viewer would wait for ever."""
    glfw = require("glfw", "sim")
    with warnings.catch_warnings(record=True) as said:
        warnings.simplefilter("always")
        window = None
        if glfw.init():
            glfw.window_hint(glfw.VISIBLE, False)
            window = glfw.create_window(64, 64, "", None, None)
    if not window:
        raise InputError(str(said[0].message) if said else "GLFW gave no reason")
    glfw.destroy_window(window)
    glfw.terminate()


def _wait_for_first_frame(viewer: Any) -> None:
    """Wait until the viewer has drawn. Its first frame can take seconds, in which a run's start would be missed."""

    def upload() -> None:
        for _ in range(3):
            viewer.update_texture(0)  # it is done between two frames, and never if the window closes first

    uploading = threading.Thread(target=upload, daemon=True)
    uploading.start()
    while uploading.is_alive() and viewer.is_running():
        uploading.join(1 / FRAME_RATE)


def _follow(camera: Any, last: tuple[Any, float], stage: Stage) -> tuple[Any, float]:
    """Move the camera by as much as the framing has since `last`, which keeps what the user did with the mouse."""
    centre, distance = stage.framing.view(stage.model.vis.global_.fovy)
    camera.lookat[:] += centre - last[0]
    camera.distance *= distance / last[1]
    return centre, distance


def _texts(moment: Moment) -> list[tuple[Any, Any, str, str]]:
    corners = mujoco.mjtGridPos
    texts = []
    for corner, sentences in (
        (corners.mjGRID_TOPLEFT, moment.caption.splitlines()),
        (corners.mjGRID_BOTTOMLEFT, moment.faults),
    ):
        if sentences:
            texts.append(
                (mujoco.mjtFont.mjFONT_NORMAL, corner, "\n".join(lines_of(sentences, _LINE_WIDTH)), "")
            )
    return texts

"""The drawing process's start. Its one argument is the descriptor of its channel."""

from __future__ import annotations

import contextlib
import os
from pathlib import Path
from typing import Any

from sim2real_ros.sim.graphics.channel import Channel
from sim2real_ros.sim.graphics.child import serve
from sim2real_ros.sim.viewing.moment import Subject

_NICENESS = 10  # At the lowest priority, the window would freeze on a busy computer.


def _lower_priority() -> None:
    os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))  # in place of the robot's real-time priority
    os.nice(_NICENESS)
    with contextlib.suppress(
        OSError
    ):  # where Linux shares the processor by session, only this niceness counts
        Path("/proc/self/autogroup").write_text(str(_NICENESS))


def _work(channel: Channel, job: dict[str, Any]) -> None:
    if job.get("background"):
        _lower_priority()
    subject = Subject(**job["subject"])
    # MuJoCo loads OpenGL on import, which may fail, and its viewer needs GLFW where a video does not.
    if "file" in job:
        from sim2real_ros.sim.viewing.drawing.film import film

        film(channel, subject, job["ffmpeg"], job["options"], job["file"])
    else:
        from sim2real_ros.sim.viewing.drawing.viewer import view

        view(channel, subject, job["only_check"])


if __name__ == "__main__":
    serve(_work)

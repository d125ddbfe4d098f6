"""Randomized renders of a scene, with what is true of each. A child process draws them."""

from __future__ import annotations

import contextlib
import mmap
import tempfile
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from sim2real_ros.lab.vision.task import Task, VisionRanges, plain
from sim2real_ros.sim.graphics.drawer import start_offscreen

Renders = Any  # a structured array of `render_type`
ANSWER_EVERY = 20  # renders
_DRAWING = "sim2real_ros.lab.vision.drawing"
_REPORT_EVERY = 1000  # renders


def render_type(size: Sequence[int]) -> np.dtype[Any]:
    """Return the fields of one render whose image has this width and height."""
    fields = [
        ("image", np.uint8, (size[1], size[0], 3)),
        ("visible", bool),  # the target is in the picture
        ("position", np.float32, 3),  # m
        ("point", np.float32, 2),  # the target in the image
        ("homography", np.float32, (3, 3)),  # to the stated camera's image, on the region's plane
    ]
    return np.dtype(fields, align=True)


def render(
    task: Task,
    ranges: VisionRanges,
    size: tuple[int, int],
    count: int,
    seed: Sequence[int],
    progress: Callable[[str], None] = lambda text: None,
) -> Renders:
    """Draw `count` renders at the width and height `size`. Raise `InputError` if no OpenGL works."""
    kind = render_type(size)
    with tempfile.TemporaryFile() as file:
        file.truncate(count * kind.itemsize)
        memory = mmap.mmap(file.fileno(), 0)
        job = {
            "task": plain(task),
            "ranges": plain(ranges),
            "size": size,
            "seed": seed,
            "file": file.fileno(),
        }
        drawer, _ = start_offscreen(_DRAWING, job, [file.fileno()], "Training on renders")
    with contextlib.closing(drawer):
        for done in range(0, count, ANSWER_EVERY):
            if done and done % _REPORT_EVERY == 0:
                progress(f"rendered {done} of {count}")
            drawer.answer()
    return np.frombuffer(memory, kind)

"""A sheet of pictures, by which to judge the stated camera and the ranges before training."""

from __future__ import annotations

import io

import numpy as np
from PIL import Image

from sim2real_ros.camera.frame import Pixels
from sim2real_ros.lab.vision.renders import render
from sim2real_ros.lab.vision.task import NO_RANDOMIZATION, Task, VisionRanges

_COLUMNS = 6
_ROWS = 4


def preview(task: Task, ranges: VisionRanges, size: tuple[int, int], real: Pixels | None) -> bytes:
    """Return a PNG file. Its top row has the scene as it is, a real image, and the two blended. Renders follow."""
    stated = render(task, NO_RANDOMIZATION, (2 * size[0], 2 * size[1]), 1, [0])["image"][0]
    top = [stated, np.zeros_like(stated), np.zeros_like(stated)]
    if real is not None:
        top[1] = real.repeat(2, axis=0).repeat(2, axis=1)
        top[2] = stated // 2 + top[1] // 2
    images = render(task, ranges, size, _ROWS * _COLUMNS, [0])["image"]
    rows = [np.hstack(list(row)) for row in np.split(images, _ROWS)]
    file = io.BytesIO()
    Image.fromarray(np.vstack([np.hstack(top), *rows])).save(file, "PNG")
    return file.getvalue()

"""The ways in which a simulated camera can be made to fail, and what it then sends."""

from __future__ import annotations

from typing import Literal

import numpy as np

from sim2real_ros.camera.frame import Pixels
from sim2real_ros.sim.cameras.optics import pixel_rays
from sim2real_ros.sim.cameras.sensor import patches
from sim2real_ros.wire.camera_info import CameraInfo

InjectedFault = Literal["none", "silent", "frozen", "black", "covered"]

_DARK_LEVELS = 3  # of a colour sensor that gets no light
_COVER_COLOUR = (28, 18, 14)  # of the light that comes through a hand or a tape
_COVER_NOISE = 4.0  # levels
_COVER_DEPTH = 0.03  # m
_COVER_HOLES = 0.9  # most of a cover is too near to measure


def black_frame(like: Pixels, random: np.random.Generator) -> Pixels:
    """Return a frame of a camera that gets no light, or measures no depth."""
    if like.ndim == 2:
        return np.full_like(like, np.nan)
    return random.integers(_DARK_LEVELS, size=like.shape, dtype=np.uint8)


def covered_frame(like: Pixels, random: np.random.Generator) -> Pixels:
    """Return a frame of a camera with something against its lens: dim and without detail, or very near."""
    height, width = like.shape[:2]
    if like.ndim == 2:
        depths = _COVER_DEPTH * (1 + 0.05 * random.standard_normal(like.shape, np.float32))
        depths[patches(like.shape, _COVER_HOLES, random)] = np.nan
        return depths
    off_axis = np.linalg.norm(pixel_rays(CameraInfo.pinhole((width, height), 40)), axis=1).reshape(
        height, width, 1
    )
    glow = np.array(_COVER_COLOUR) / off_axis**4  # a lens passes less light towards its edge
    return np.rint(random.normal(glow, _COVER_NOISE)).clip(0, 255).astype(np.uint8)

"""Turn a perfect picture into what a camera's sensor gives: range, blur, exposure, noise and holes."""

from __future__ import annotations

import math

import numpy as np

from sim2real_ros.camera.frame import Pixels
from sim2real_ros.deployment.simulated_cameras import CameraFlaws
from sim2real_ros.inputs.errors import require
from sim2real_ros.sim.cameras.plan import CameraPlan

_GAMMA = 2.2  # of sRGB, nearly
_HOLES_ACROSS = 32  # a hole's width goes this many times into the frame's
# A real sensor never gives the same frame twice, and a camera that does is taken for frozen. So each frame
# is a little over or under the last. Unlike noise, that survives a resize and a compression.
_FLICKER = (0, 1, -1)
_DEPTH_FLICKER = 1e-5  # m
_COMPRESSED_DEPTH_FLICKER = 1e-3  # m: it is sent in millimetres


def sensed(
    picture: Pixels, plan: CameraPlan, flaws: CameraFlaws, number: int, random: np.random.Generator
) -> Pixels:
    """Return the camera's frame as a new array. `number` counts the frames that might otherwise be equal."""
    flicker = _FLICKER[number % len(_FLICKER)]
    if not plan.is_depth:
        return _flickered(_sensed_color(picture, flaws, random), flicker)
    step = _COMPRESSED_DEPTH_FLICKER if plan.contract.compressed else _DEPTH_FLICKER
    return _sensed_depth(picture, plan.settings.range, flaws, random) + np.float32(flicker * step)


def _flickered(pixels: Pixels, levels: int) -> Pixels:
    if levels > 0:
        return np.minimum(pixels, 255 - levels) + np.uint8(levels)
    return np.maximum(pixels, -levels) - np.uint8(-levels)


def _sensed_color(picture: Pixels, flaws: CameraFlaws, random: np.random.Generator) -> Pixels:
    if not (flaws.blur or flaws.exposure or flaws.noise):
        return picture
    values = _blurred(picture.astype(np.float32), flaws.blur)
    values *= 2 ** (flaws.exposure / _GAMMA)  # a stop doubles the light
    if flaws.noise:
        values += 255 * flaws.noise * random.standard_normal(values.shape, np.float32)
    return np.rint(values).clip(0, 255).astype(np.uint8)


def _sensed_depth(
    picture: Pixels, ends: tuple[float, float], flaws: CameraFlaws, random: np.random.Generator
) -> Pixels:
    near, far = ends
    measured = (picture >= near) & (picture <= far)
    depths = np.where(measured, picture, np.float32(0))
    if flaws.blur:  # of the measured depths alone
        weights = _blurred(measured.astype(np.float32), flaws.blur)
        depths = _blurred(depths, flaws.blur) / np.maximum(weights, 1e-6)
    if flaws.noise:
        depths *= 1 + flaws.noise * random.standard_normal(depths.shape, np.float32)
    # REP 117 and 118 give these three marks.
    depths[np.minimum(depths, picture) < near] = -np.inf
    depths[picture > far] = np.inf
    depths[np.isnan(picture) | (picture == 0)] = np.nan  # a recording has holes of its own
    if flaws.holes:
        depths[patches(depths.shape, flaws.holes, random)] = np.nan
    return depths


def patches(shape: tuple[int, ...], share: float, random: np.random.Generator) -> Pixels:
    """Return a mask of small squares at random, which cover `share` of it on average."""
    height, width = shape
    side = math.ceil(width / _HOLES_ACROSS)
    chosen = random.random((math.ceil(height / side), math.ceil(width / side))) < share
    return chosen.repeat(side, axis=0).repeat(side, axis=1)[:height, :width]


def _blurred(values: Pixels, sigma: float) -> Pixels:
    if not sigma:
        return values
    blurred: Pixels = require("cv2", "camera").GaussianBlur(values, (0, 0), sigma)
    return blurred

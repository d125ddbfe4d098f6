"""What a camera can do to a picture. Colour stays uint8, and an unmeasured depth stays unmeasured."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from sim2real_ros.camera.frame import Pixels, measured
from sim2real_ros.robot.quantities import Array

LUMA = np.array([0.299, 0.587, 0.114])  # ITU-R BT.601
Size = tuple[int, int]  # width, height


def size_of(pixels: Pixels) -> Size:
    """Return the width and the height."""
    return pixels.shape[1], pixels.shape[0]


def resized(pixels: Pixels, size: Size) -> Pixels:
    """Return the picture at another size. Depths are picked and not averaged, which would smear their holes."""
    if size_of(pixels) == size:
        return pixels
    if pixels.ndim == 2:
        return cv2.resize(pixels, size, interpolation=cv2.INTER_NEAREST_EXACT)
    shrinks = math.prod(size) < math.prod(size_of(pixels))
    return cv2.resize(pixels, size, interpolation=cv2.INTER_AREA if shrinks else cv2.INTER_CUBIC)


def reduced_size(size: Size, longest: int) -> Size:
    """Return a size divided by the least whole number that brings its sides within `longest`."""
    factor = math.ceil(max(size) / longest)
    return max(size[0] // factor, 1), max(size[1] // factor, 1)


def middle(pixels: Pixels, zoom: Sequence[float]) -> Pixels:
    """Return what a lens that magnifies by `zoom`, across and down, would see. A zoom under 1 crops nothing."""
    left, top = (int(side * (1 - 1 / max(by, 1)) / 2) for side, by in zip(size_of(pixels), zoom, strict=True))
    return np.ascontiguousarray(pixels[top : pixels.shape[0] - top, left : pixels.shape[1] - left])


def tone_matrix(gains: Array, contrast: float = 1, saturation: float = 1, pivot: float = 0) -> Array:
    """Return the (3, 4) affine map of RGB that scales saturation, then contrast about `pivot`, then each channel."""
    mixing = saturation * np.eye(3) + (1 - saturation) * LUMA
    return gains[:, None] * np.column_stack([contrast * mixing, np.full(3, (1 - contrast) * pivot)])


def toned(pixels: Pixels, matrix: Array) -> Pixels:
    """Return colours after a `tone_matrix`, clipped as a camera clips them."""
    values = cv2.transform(pixels, matrix)
    return np.clip(values, 0, 255, out=values)


def smoothed(values: NDArray[Any], sigma: float, known: NDArray[np.bool_] | None = None) -> NDArray[Any]:
    """Return values under a Gaussian of `sigma` pixels. With `known`, only those values count."""
    if known is None:
        return cv2.GaussianBlur(values, (0, 0), sigma)
    weights = smoothed(known.astype(np.float32), sigma)
    return smoothed(np.where(known, values, np.float32(0)), sigma) / np.maximum(weights, np.float32(1e-6))


def blurred(pixels: Pixels, sigma: float) -> Pixels:
    """Return the picture under a Gaussian blur of `sigma` pixels."""
    if pixels.ndim == 3:
        return smoothed(pixels, sigma)
    known = measured(pixels)
    return np.where(known, smoothed(pixels, sigma, known), pixels)


def noisy(pixels: Pixels, deviation: float, random: np.random.Generator) -> Pixels:
    """Return the picture with white Gaussian noise, in levels of 255 or in m."""
    values = pixels + np.float32(deviation) * random.standard_normal(pixels.shape, np.float32)
    if pixels.ndim == 3:
        return values.round().clip(0, 255).astype(np.uint8)
    return np.where(measured(pixels), values, pixels)


def with_holes(depths: Pixels, share: float, random: np.random.Generator) -> Pixels:
    """Return the depths with this share of them lost, pixel by pixel."""
    return np.where(random.random(depths.shape) < share, np.float32(0), depths)

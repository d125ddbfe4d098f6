"""Do to a frame what training did: crop, resize, turn, pad, inpaint, blur, clip and normalize it."""

from __future__ import annotations

import importlib.util

import numpy as np
from numpy.typing import NDArray

from sim2real_ros.camera.frame import Pixels, measured
from sim2real_ros.camera.settings import CameraSettings, ImageStep, Inpaint, Resize
from sim2real_ros.inputs.errors import Where

_LUMA = np.array([0.299, 0.587, 0.114], np.float32)  # ITU-R BT.601, as in OpenCV, Pillow and torchvision


def require_libraries(where: Where) -> None:
    """Raise unless the `camera` extra is installed. It imports nothing, since most processes see no frame."""
    for module, library in (("cv2", "OpenCV"), ("PIL", "Pillow")):
        if importlib.util.find_spec(module) is None:
            raise where.error(f"needs {library}. Install it with: pip install 'sim2real_ros[camera]'")


def plain_frame(settings: CameraSettings) -> Pixels:
    """Return a whole frame that shows nothing in particular: mid-grey, or a wall 2 m away."""
    width, height = settings.size
    if settings.type == "depth":
        return np.full((height, width), 2, np.float32)
    return np.full((height, width, 3), 128, np.uint8)


def shrink(settings: CameraSettings, pixels: Pixels) -> Pixels:
    """Return a copy of a whole frame, as it is kept. Depths that were not measured become `missing`."""
    if settings.type == "depth":
        pixels = np.where(measured(pixels), pixels, settings.missing).astype(np.float32, copy=False)
    for step in settings.shrinking_steps:
        pixels = apply_step(step, pixels)
    return np.array(pixels, order="C")


def finish(settings: CameraSettings, kept: Pixels) -> NDArray[np.float32]:
    """Return a kept frame as the network takes it, with the shape (height, width, channels)."""
    values = kept.astype(np.float32)
    if settings.channels == "bgr":
        values = values[..., ::-1]
    elif settings.channels == "gray":
        values = (values * _LUMA).sum(axis=-1)
    for step in settings.later_steps:
        values = apply_step(step, values)
    return np.atleast_3d(values)


def apply_step(step: ImageStep, pixels: Pixels) -> Pixels:
    """Return the pixels after one step. Some steps return a view."""
    if step.crop is not None:
        crop = step.crop
        return pixels[crop.top : crop.top + crop.height, crop.left : crop.left + crop.width]
    if step.resize is not None:
        return _resize(step.resize, np.ascontiguousarray(pixels))
    if step.flip is not None:
        return pixels[:, ::-1] if step.flip == "horizontal" else pixels[::-1]
    if step.rotate is not None:
        return np.rot90(pixels, -step.rotate // 90)
    if step.pad is not None:
        pad = step.pad
        widths = [(pad.top, pad.bottom), (pad.left, pad.right), (0, 0)]
        return np.pad(pixels, widths[: pixels.ndim], constant_values=pad.value)
    if step.inpaint is not None:
        return _inpaint(step.inpaint, np.ascontiguousarray(pixels))
    if step.blur is not None:
        import cv2  # here, so that a robot with no camera does not need it

        return cv2.GaussianBlur(np.ascontiguousarray(pixels), (step.blur.size,) * 2, step.blur.sigma)
    if step.clip is not None:
        return np.clip(pixels, *step.clip)
    assert step.normalize is not None
    mean = np.array(step.normalize.mean, np.float32)
    std = np.array(step.normalize.std, np.float32)
    return (pixels / np.float32(step.normalize.divide) - mean) / std


def _inpaint(inpaint: Inpaint, depth: Pixels) -> Pixels:
    import cv2

    holes = depth < inpaint.below
    return cv2.inpaint(depth, holes.view(np.uint8), inpaint.radius, cv2.INPAINT_NS) if holes.any() else depth


def _resize(resize: Resize, pixels: Pixels) -> Pixels:
    if resize.antialias:
        return _resize_as_pillow(resize, pixels)
    import cv2

    methods = {
        "nearest": cv2.INTER_NEAREST,
        "linear": cv2.INTER_LINEAR,
        "cubic": cv2.INTER_CUBIC,
        "area": cv2.INTER_AREA,
    }
    return cv2.resize(pixels, resize.size, interpolation=methods[resize.method])


def _resize_as_pillow(resize: Resize, pixels: Pixels) -> Pixels:
    from PIL import Image

    if pixels.dtype != np.uint8 and pixels.ndim == 3:  # Pillow's floating point images have one channel
        return np.dstack([_resize_as_pillow(resize, channel) for channel in np.moveaxis(pixels, -1, 0)])
    methods = {
        "nearest": Image.Resampling.NEAREST,
        "linear": Image.Resampling.BILINEAR,
        "cubic": Image.Resampling.BICUBIC,
        "area": Image.Resampling.BOX,
    }
    return np.asarray(Image.fromarray(pixels).resize(resize.size, methods[resize.method]))

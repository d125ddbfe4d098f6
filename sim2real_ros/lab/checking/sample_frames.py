"""The frames and the image inputs that reference samples keep in files beside them."""

from __future__ import annotations

import dataclasses
import functools
import math
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sim2real_ros.camera.feed import CameraFeed
from sim2real_ros.camera.frame import Pixels, kind_of, measured
from sim2real_ros.camera.settings import MAX_VALUES, CameraSettings
from sim2real_ros.inputs.errors import Where, suggest
from sim2real_ros.inputs.files import MEGABYTE, check_file
from sim2real_ros.logs.image_files import read_image
from sim2real_ros.policy.contract import MAX_CAMERAS, PolicySettings
from sim2real_ros.policy.samples import Samples

MAX_BYTES = 512 * MEGABYTE  # of one file
_CACHED_VALUES = 100_000_000  # of one camera's frames that stay in memory
_MILLIMETRE = np.float32(0.001)  # m
_FARTHEST = 100.0  # m: a frame whose typical depth is beyond this is in another unit


def with_frames(samples: Samples, settings: PolicySettings) -> Samples:
    """Return the samples with a reader of the frames of each camera that a network sees."""
    for name in samples.frame_files:
        if name not in settings.cameras:
            raise Where(samples.path, f"frames.{name}").error(
                f"is not under policy.cameras. {suggest(name, settings.cameras)}"
            )
    readers = {}
    for name in settings.seen_cameras:
        if name not in samples.frame_files:
            raise Where(samples.path, f"frames.{name}").error(
                "is missing from the samples, and the contract needs it. Give each sample that camera's frame"
            )
        readers[name] = _reader(samples.frame_files[name], settings.cameras[name])
    return dataclasses.replace(samples, frames=readers)


def show_frames(samples: Samples, row: int, feeds: Mapping[str, CameraFeed]) -> None:
    """Make the frames of one sample the newest of their feeds."""
    for name, read in samples.frames.items():
        feeds[name].hear(read(row), 0.0, 0.0)


def read_input(path: Path, size: int) -> NDArray[np.float32]:
    """Return the values that training gave an input of `size` values, as one row."""
    values = _read_array(path)
    if values.size != size:
        raise Where(path).error(
            f"has the shape {values.shape}, and the model's input takes {size} values. "
            "Record that input itself, for one environment"
        )
    if not np.isfinite(values).all():
        raise Where(path).error("holds a value that is not finite")
    return values.astype(np.float32).reshape(-1)


def _reader(files: tuple[Path, ...], camera: CameraSettings) -> Callable[[int], Pixels]:
    @functools.lru_cache(maxsize=_CACHED_VALUES // math.prod(camera.size) // 3)
    def read(path: Path) -> Pixels:
        return _read_frame(path, camera)

    return lambda row: read(files[row])


def _read_frame(path: Path, camera: CameraSettings) -> Pixels:
    """Return a whole frame as the camera would send it, or raise if it cannot be one of that camera's."""
    is_array = path.suffix.lower() == ".npy"
    pixels = _as_frame(_read_array(path), camera, path) if is_array else read_image(path).pixels
    kind = kind_of(pixels)
    if kind != camera.type:
        raise Where(path).error(f"holds {kind}, and the camera's `type` is {camera.type}")
    height, width = pixels.shape[:2]
    if (width, height) != camera.size:
        fix = "Record the frame before training crops or resizes it"
        if (height, width) == camera.size:
            fix = f"That key is [width, height]: set it to [{width}, {height}]"
        raise Where(path).error(
            f"is {width}×{height}, and the camera's `size` is {camera.size[0]}×{camera.size[1]}. {fix}"
        )
    if kind == "depth":
        depths = pixels[measured(pixels)]
        if depths.size and depths.min() > _FARTHEST:
            raise Where(path).error(
                f"has depths from {depths.min():g} up, so its depth units are not metres. "
                "Save depth as floats in m, or as uint16 in mm"
            )
    return pixels


def _as_frame(values: NDArray[Any], camera: CameraSettings, path: Path) -> Pixels:
    """Take a simulator's array as it comes: in a batch of one, with alpha, or with an axis for one channel."""
    axes = 2 if camera.type == "depth" else 3
    if camera.type == "depth" and values.ndim > 2 and values.shape[-1] == 1:
        values = values[..., 0]
    while values.ndim > axes and len(values) == 1:
        values = values[0]
    if values.ndim == 2 and values.dtype == np.uint16:
        return values * _MILLIMETRE
    if values.ndim == 2 and values.dtype.kind == "f":
        with np.errstate(over="ignore"):
            return values.astype(np.float32)
    if values.ndim == 3 and values.dtype == np.uint8 and values.shape[-1] in (3, 4):
        return values[..., :3]
    raise Where(path).error(
        f"is {values.dtype} of the shape {values.shape}. A colour frame is uint8 RGB of (height, width, 3). "
        "A depth frame is (height, width), as floats in m or as uint16 in mm"
    )


def _read_array(path: Path) -> NDArray[Any]:
    check_file(path, MAX_BYTES)
    try:
        mapped = np.lib.format.open_memmap(
            path, mode="r"
        )  # which never unpickles, nor trusts the stated size
    except Exception as error:  # its parser's errors share no base class
        raise Where(path).error("is not a whole array of numbers, as numpy.save writes one") from error
    if mapped.dtype.kind not in "fiu" or not 0 < mapped.size <= MAX_CAMERAS * MAX_VALUES:
        raise Where(path).error(f"is {mapped.dtype} of the shape {mapped.shape}, which is no image")
    return np.array(mapped, mapped.dtype.newbyteorder("="))

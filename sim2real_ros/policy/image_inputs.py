"""A network's input that takes the frames of one or several cameras."""

from __future__ import annotations

import itertools
import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from sim2real_ros.camera.feed import View, image_values
from sim2real_ros.camera.settings import CameraSettings
from sim2real_ros.inputs.errors import Where
from sim2real_ros.policy.tensor_types import TYPES, is_float


class ImageInput:
    """Holds the buffer of an input under `images`. Several cameras follow one another along its first axis."""

    def __init__(
        self, port: Any, names: tuple[str, ...], cameras: Mapping[str, CameraSettings], where: Where
    ) -> None:
        """`port` is ONNX Runtime's description of the input. Raise unless the cameras' frames fit it."""
        self.cameras = {name: cameras[name] for name in names}
        shapes = {settings.shape for settings in self.cameras.values()}
        if len(shapes) > 1:
            raise where.error(f"its cameras give different shapes: {' and '.join(map(str, sorted(shapes)))}")
        given = (len(names), *shapes.pop())
        shape = _fitted_shape(given, port.shape)
        if shape is None:
            layout = cameras[names[0]].layout
            raise where.error(
                f"takes the shape {port.shape}, and is given {list(given[1:])} in the layout {layout} "
                f"by {' and '.join(names)}. Check the camera's `steps`, `history` and `layout`. "
                "A size there is [width, height]"
            )
        self.buffer = np.zeros(shape, self._value_type(port.type, where))
        self._parts = self.buffer.reshape(len(names), -1)

    def use(self, cameras: Mapping[str, CameraSettings]) -> None:
        """Follow other settings of the same cameras, which give as many values."""
        self.cameras = {name: cameras[name] for name in self.cameras}

    def show(self, views: Mapping[str, View]) -> None:
        """Fill the buffer. `views` holds the frames of each camera, by its name."""
        for part, (name, settings) in zip(self._parts, self.cameras.items(), strict=True):
            if is_float(part.dtype):
                image_values(settings, views[name], part.reshape(settings.shape))
            else:
                part[...] = np.rint(image_values(settings, views[name])).clip(0, 255).reshape(-1)

    def _value_type(self, kind: str, where: Where) -> Any:
        value_type = TYPES.get(kind)
        if value_type is not None and is_float(np.dtype(value_type)):
            return value_type
        if value_type is not np.uint8:
            raise where.error(f"has the type {kind}. An image's input must be floating point or uint8")
        for name, settings in self.cameras.items():
            if settings.type == "depth" or any(step.normalize for step in settings.steps):
                raise where.error(f"is uint8, which cannot hold the fractions of the camera {name}")
        return value_type


def _fitted_shape(given: tuple[int, ...], wanted: list[Any]) -> list[int] | None:
    """Return the input's shape with its open axes filled in, or None if `given` does not fit it.

    Axes of one may be added or dropped, and neighbours may be merged. The same number of values in
    another order does not fit.
    """
    sizes = [size for size in given if size > 1]
    ends = range(len(sizes) + 1)
    for cuts in itertools.combinations_with_replacement(ends, max(len(wanted) - 1, 0)):
        bounds = itertools.pairwise((0, *cuts, len(sizes)))
        groups = [sizes[start:end] for start, end in bounds]
        if len(groups) == len(wanted) and all(map(_fits_axis, groups, wanted)):
            return [math.prod(group) for group in groups]
    return None


def _fits_axis(group: list[int], wanted: Any) -> bool:
    return math.prod(group) == wanted if isinstance(wanted, int) else len(group) <= 1

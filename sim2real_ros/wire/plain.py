"""String, Bool, Clock, labelled Float64MultiArray, and the goal messages."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any

import numpy as np

from sim2real_ros.robot.layout import Layout
from sim2real_ros.robot.quantities import Array
from sim2real_ros.wire.cdr import Cursor, Template, decoder

MAX_JSON_BYTES = 1 << 20
GOAL_TYPES = {
    "velocity": "geometry_msgs/msg/Twist",
    "stamped_velocity": "geometry_msgs/msg/TwistStamped",
    "point": "geometry_msgs/msg/PointStamped",
    "pose": "geometry_msgs/msg/PoseStamped",
    "array": "std_msgs/msg/Float64MultiArray",
}
ARRAY_TYPES = {"float64": "std_msgs/msg/Float64MultiArray", "float32": "std_msgs/msg/Float32MultiArray"}
_POSE_ORDER = [0, 1, 2, 6, 3, 4, 5]  # where a message, whose quaternion is xyzw, holds our wxyz
_TWISTS = ("velocity", "stamped_velocity")
_TWIST_ORDER = [0, 1, 5]  # where a Twist holds vx, vy and the yaw rate


def encode_json(value: Mapping[str, Any]) -> bytes:
    """Return a String message that holds `value` as JSON."""
    template = Template()
    template.string(json.dumps(value, separators=(",", ":")))
    return bytes(template.data)


@decoder
def decode_json(data: bytes) -> dict[str, Any]:
    """Return the JSON object in a String message."""
    try:
        value = json.loads(Cursor(data).string()) if len(data) <= MAX_JSON_BYTES else None
    except RecursionError:
        value = None
    if not isinstance(value, dict):
        raise ValueError("not a JSON object of a usable size")
    return value


def encode_bool(value: bool) -> bytes:
    """Return a Bool message."""
    return bytes(Template().data) + bytes([value])


@decoder
def decode_bool(data: bytes) -> bool:
    """Return a Bool message's value."""
    return data[4] != 0  # the byte after the preamble


def encode_clock(seconds: float) -> bytes:
    """Return a Clock message."""
    template = Template()
    template.data += bytes(8)
    template.stamp(seconds)
    return bytes(template.data)


class ArrayEncoder:
    """Encodes `values` as a Float64MultiArray whose parts are labelled.

    Each entry of `layout.dim` names one part of `data`: `size` values from index `stride`.
    """

    def __init__(self, layout: Layout) -> None:
        template = Template()
        self._template = template
        template.count(len(layout.sizes))
        for name, part in layout.slices.items():
            template.string(name)
            template.count(part.stop - part.start)
            template.count(part.start)
        template.count(0)  # data_offset
        self.values = template.view(template.doubles(layout.size))

    def encode(self) -> bytes:
        """Return the message, with what `values` holds now."""
        return bytes(self._template.data)


@decoder
def decode_array(data: bytes, kind: str = "float64") -> tuple[Layout, Array]:
    """Return a MultiArray's layout and its values as float64. `kind` is one of `ARRAY_TYPES`."""
    cursor = Cursor(data)
    sizes = {}
    for _ in range(cursor.count()):
        name = cursor.string()
        sizes[name] = cursor.count()
        cursor.count()  # stride
    data_offset = cursor.count()
    if kind == "float64":
        return Layout(sizes), cursor.doubles()[data_offset:]
    size = cursor.count()
    values = np.frombuffer(data, "<f4", size, cursor.at)
    return Layout(sizes), values[data_offset:].astype(np.float64)


def encode_goal(kind: str, values: Any) -> bytes:
    """Return the message for a goal. `kind` is one of `GOAL_TYPES`."""
    template = Template()
    if kind == "stamped_velocity":
        template.header("")
    if kind in _TWISTS:
        template.view(template.doubles(6, counted=False))[_TWIST_ORDER] = values
    elif kind == "point":
        template.header("")
        template.view(template.doubles(3, counted=False))[:] = values
    elif kind == "pose":
        template.header("")
        template.view(template.doubles(7, counted=False))[_POSE_ORDER] = values
    else:
        template.count(0)  # dimensions
        template.count(0)  # data_offset
        template.view(template.doubles(len(values)))[:] = values
    return bytes(template.data)


@decoder
def decode_framed_goal(kind: str, data: bytes) -> tuple[str, Array]:
    """Return a goal's frame, which is '' if its message has no header, and its values in that frame.

    A velocity is the whole twist: linear, then angular.
    """
    if kind == "array":
        return "", decode_array(data)[1]
    cursor = Cursor(data)
    frame = ""
    if kind != "velocity":
        cursor.time()  # the header's stamp
        frame = cursor.string()
    if kind in _TWISTS:
        return frame, cursor.doubles(6)
    if kind == "point":
        return frame, cursor.doubles(3)
    return frame, cursor.doubles(7)[_POSE_ORDER]


def decode_goal(kind: str, data: bytes) -> Array:
    """Return the values that `encode_goal` takes, in the message's own frame. That may not be the base's."""
    _, values = decode_framed_goal(kind, data)
    return values[_TWIST_ORDER] if kind in _TWISTS else values

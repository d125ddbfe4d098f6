"""String, Bool, Clock, labelled Float64MultiArray, and the goal messages."""

from __future__ import annotations

import json
from typing import Any

import numpy as np

from sim2real_ros.robot.layout import Layout
from sim2real_ros.robot.quantities import Array
from sim2real_ros.wire.cdr import Cursor, Template, decoder

MAX_JSON_BYTES = 1 << 20
GOAL_TYPES = {
    "velocity": "geometry_msgs/msg/Twist",
    "point": "geometry_msgs/msg/PointStamped",
    "pose": "geometry_msgs/msg/PoseStamped",
    "array": "std_msgs/msg/Float64MultiArray",
}
ARRAY_TYPES = {"float64": "std_msgs/msg/Float64MultiArray", "float32": "std_msgs/msg/Float32MultiArray"}
_POSE_ORDER = [0, 1, 2, 6, 3, 4, 5]  # where a message, whose quaternion is xyzw, holds our wxyz


def encode_json(value: dict[str, Any]) -> bytes:
    template = Template()
    template.string(json.dumps(value, separators=(",", ":")))
    return bytes(template.data)


@decoder
def decode_json(data: bytes) -> dict[str, Any]:
    try:
        value = json.loads(Cursor(data).string()) if len(data) <= MAX_JSON_BYTES else None
    except RecursionError:
        value = None
    if not isinstance(value, dict):
        raise ValueError("not a JSON object of a usable size")
    return value


def encode_bool(value: bool) -> bytes:
    return bytes(Template().data) + bytes([value])


@decoder
def decode_bool(data: bytes) -> bool:
    return data[4] != 0


def encode_clock(seconds: float) -> bytes:
    template = Template()
    template.data += bytes(8)
    template.stamp(seconds)
    return bytes(template.data)


class ArrayEncoder:
    """Each entry of `layout.dim` names one stretch of `data`: `size` values from index `stride`."""

    def __init__(self, layout: Layout) -> None:
        self._template = template = Template()
        template.count(len(layout.sizes))
        for name, part in layout.slices.items():
            template.string(name)
            template.count(part.stop - part.start)
            template.count(part.start)
        template.count(0)
        self.values = template.view(template.doubles(layout.size))

    def encode(self) -> bytes:
        return bytes(self._template.data)


@decoder
def decode_array(data: bytes, kind: str = "float64") -> tuple[Layout, Array]:
    """`kind` is one of `ARRAY_TYPES`."""
    cursor = Cursor(data)
    sizes = {}
    for _ in range(cursor.count()):
        name = cursor.string()
        sizes[name], _ = cursor.count(), cursor.count()
    skipped = cursor.count()
    if kind == "float64":
        return Layout(sizes), cursor.doubles()[skipped:]
    size = cursor.count()
    return Layout(sizes), np.frombuffer(data, "<f4", size, cursor.at)[skipped:].astype(np.float64)


def encode_goal(kind: str, values: Any) -> bytes:
    template = Template()
    if kind == "velocity":
        template.view(template.doubles(6, counted=False))[[0, 1, 5]] = values
    elif kind == "point":
        template.header("")
        template.view(template.doubles(3, counted=False))[:] = values
    elif kind == "pose":
        template.header("")
        template.view(template.doubles(7, counted=False))[_POSE_ORDER] = values
    else:
        template.count(0)
        template.count(0)
        template.view(template.doubles(len(values)))[:] = values
    return bytes(template.data)


@decoder
def decode_goal(kind: str, data: bytes) -> Array:
    """Velocity is (vx, vy, yaw rate). A point or pose is taken to be in the base frame."""
    cursor = Cursor(data)
    if kind == "velocity":
        return cursor.doubles(6)[[0, 1, 5]]
    if kind == "point":
        cursor.time(), cursor.string()
        return cursor.doubles(3)
    if kind == "pose":
        cursor.time(), cursor.string()
        return cursor.doubles(7)[_POSE_ORDER]
    return decode_array(data)[1]

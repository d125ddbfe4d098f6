"""The numbers in one ROS message, by name."""

from __future__ import annotations

import dataclasses
import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from sim2real_ros.inputs.errors import require
from sim2real_ros.logs.bag_storage import Topic
from sim2real_ros.logs.recording import JOINT_CHANNELS

MAX_ARRAY = 512  # a longer array is a scan or an image, not a set of signals

# The names, which a joint message gives as `<joint>.<channel>` and any other as `/field/field`, and values.
Numbers = tuple[tuple[str, ...], list[float]]

NOT_SIGNALS = {
    "Image",
    "CompressedImage",
    "CameraInfo",
    "PointCloud2",
    "LaserScan",
    "OccupancyGrid",
    "TFMessage",
    "Marker",
    "MarkerArray",
    "Log",
    "ParameterEvent",
    "DiagnosticArray",
    "String",
}
_IDL_SEPARATOR = "=" * 80 + "\nIDL: "


def decoder(topic: Topic) -> Callable[[bytes], Any]:
    """Return a function from bytes to a message, by the bag's own definition of the type or the standard one."""
    typesys = require("rosbags.typesys", "analysis")
    kind = topic.type if topic.type.count("/") == 2 else topic.type.replace("/", "/msg/")
    if topic.definition.startswith(_IDL_SEPARATOR):
        store = typesys.get_typestore(typesys.Stores.EMPTY)
        types = {}
        for part in topic.definition.split(_IDL_SEPARATOR)[1:]:
            types.update(typesys.get_types_from_idl(part.partition("\n")[2]))
        store.register(types)
    elif topic.definition:
        store = typesys.get_typestore(typesys.Stores.EMPTY)
        store.register(typesys.get_types_from_msg(topic.definition, kind))
    else:
        store = standard_types()
    store.get_msgdef(kind)
    method = {"cdr": store.deserialize_cdr, "ros1": store.deserialize_ros1}[topic.encoding]
    return lambda data: method(data, kind)


@functools.cache
def standard_types() -> Any:
    """Return the store of rosbags that knows ROS's own messages."""
    typesys = require("rosbags.typesys", "analysis")
    return typesys.get_typestore(typesys.Stores.LATEST)


def header_stamp(message: Any) -> float:
    """Return the stamp of a message's header in s, or NaN if it has none."""
    header = getattr(message, "header", None)
    stamp = getattr(header, "stamp", None)
    if stamp is None or not hasattr(stamp, "sec"):
        return math.nan
    return stamp.sec + stamp.nanosec * 1e-9


def extractor(topic: Topic) -> Callable[[Any], Numbers]:
    """Return the function that takes the names and numbers out of this topic's messages."""
    return JOINT_TYPES.get(topic.type.rpartition("/")[2], _fields)


def _by_joint(joints: Sequence[str], channels: dict[str, Any]) -> Numbers:
    """Return the channels' values by joint. A channel that the message leaves empty is absent."""
    given = []
    values = []
    for channel, array in channels.items():
        if len(array) == len(joints):
            given.append(channel)
            values += array.tolist()
        elif len(array):
            raise ValueError(f"it names {len(joints)} joints, but has {len(array)} values of {channel}")
    return _joint_columns(tuple(joints), tuple(given)), values


@functools.lru_cache(maxsize=256)
def _joint_columns(joints: tuple[str, ...], channels: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(f"{joint}.{channel}" for channel in channels for joint in joints)


def _joint_state(message: Any) -> Numbers:
    channels = {"position": message.position, "velocity": message.velocity, "effort": message.effort}
    return _by_joint(message.name, channels)


def _targets(point: Any) -> dict[str, Any]:
    return {"command": point.positions, "command_velocity": point.velocities, "command_effort": point.effort}


def _trajectory(message: Any) -> Numbers:
    """Return a trajectory's command: a single point, or our own pair of targets and gains. A plan gives none."""
    points = message.points
    if len(points) == 2 and not any(p.time_from_start.sec or p.time_from_start.nanosec for p in points):
        gains = {"kp": points[1].positions, "kd": points[1].velocities}
        return _by_joint(message.joint_names, _targets(points[0]) | gains)
    return _by_joint(message.joint_names, _targets(points[0]) if len(points) == 1 else {})


def _filled_point(message: Any, *names: str) -> Any:
    """Return the first of these points that holds positions, or None. Releases of ROS name them differently."""
    for name in names:
        point = vars(message).get(name)
        if point and len(point.positions):
            return point
    return None


def _controller_state(message: Any) -> Numbers:
    wanted = _filled_point(message, "reference", "desired")
    actual = _filled_point(message, "feedback", "actual")
    channels = _targets(wanted) if wanted else {}
    if actual:
        channels |= {"position": actual.positions, "velocity": actual.velocities, "effort": actual.effort}
    return _by_joint(message.joint_names, channels)


def _dynamic_joint_state(message: Any) -> Numbers:
    numbers = {}
    for joint, interfaces in zip(message.joint_names, message.interface_values, strict=True):
        for name, value in zip(interfaces.interface_names, interfaces.values.tolist(), strict=True):
            column = f"{joint}.{name}" if name in JOINT_CHANNELS else f"/{joint}/{name}"
            numbers[column] = value
    return tuple(numbers), list(numbers.values())


JOINT_TYPES: dict[str, Callable[[Any], Numbers]] = {
    "JointState": _joint_state,
    "JointTrajectoryControllerState": _controller_state,
    "DynamicJointState": _dynamic_joint_state,
    "JointTrajectory": _trajectory,
}


def _fields(message: Any) -> Numbers:
    numbers: dict[str, float] = {}
    _collect(message, "", numbers)
    return tuple(numbers), list(numbers.values())


def _collect(value: Any, path: str, numbers: dict[str, float]) -> None:
    if isinstance(value, int | float):
        numbers[path] = value
    elif isinstance(value, list | np.ndarray):
        if len(value) <= MAX_ARRAY:
            for index, item in enumerate(value if isinstance(value, list) else value.tolist()):
                _collect(item, f"{path}[{index}]", numbers)
    elif not isinstance(value, str):
        for name in _signal_fields(value.__class__):
            _collect(getattr(value, name), f"{path}/{name}", numbers)


@functools.cache
def _signal_fields(kind: Any) -> list[str]:
    """Return the fields of a message type that may hold signals. Its constants, in capitals, are left out."""
    return [
        field.name
        for field in dataclasses.fields(kind)
        if not (field.name.isupper() and field.default is not dataclasses.MISSING)
        and field.name not in ("header", "layout")
        and not field.name.endswith(("covariance", "__"))
    ]

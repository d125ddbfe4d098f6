"""Message definitions in the `ros2msg` form that a log embeds, so any reader can decode it."""

from __future__ import annotations

from collections.abc import Callable

Fields = list[tuple[str, str]]  # type and name

# The types that the log writes itself, where ROS may be absent. Tests compare them with rclpy's.
_OWN: dict[str, Fields] = {
    "builtin_interfaces/Time": [("int32", "sec"), ("uint32", "nanosec")],
    "std_msgs/Header": [("builtin_interfaces/Time", "stamp"), ("string", "frame_id")],
    "std_msgs/String": [("string", "data")],
    "std_msgs/MultiArrayDimension": [("string", "label"), ("uint32", "size"), ("uint32", "stride")],
    "std_msgs/MultiArrayLayout": [("std_msgs/MultiArrayDimension[]", "dim"), ("uint32", "data_offset")],
    "std_msgs/Float64MultiArray": [("std_msgs/MultiArrayLayout", "layout"), ("float64[]", "data")],
    "sensor_msgs/JointState": [
        ("std_msgs/Header", "header"),
        ("string[]", "name"),
        *(("float64[]", name) for name in ("position", "velocity", "effort")),
    ],
    "sensor_msgs/Image": [
        ("std_msgs/Header", "header"),
        ("uint32", "height"),
        ("uint32", "width"),
        ("string", "encoding"),
        ("uint8", "is_bigendian"),
        ("uint32", "step"),
        ("uint8[]", "data"),
    ],
    "sensor_msgs/CompressedImage": [("std_msgs/Header", "header"), ("string", "format"), ("uint8[]", "data")],
}


def definition(kind: str, fields_of: Callable[[str], Fields] = _OWN.__getitem__) -> str:
    """Return the definition of `kind`, such as `std_msgs/msg/String`, and of every type that it contains."""
    order = [kind.replace("/msg/", "/")]
    parts: list[str] = []
    for name in order:  # the list grows as nested types are found
        fields = fields_of(name)
        heading = f"{'=' * 80}\nMSG: {name}\n" if parts else ""
        parts.append(heading + "".join(f"{field_type} {field}\n" for field_type, field in fields))
        for field_type, _ in fields:
            nested = field_type.partition("[")[0]
            if "/" in nested and nested not in order:
                order.append(nested)
    return "".join(parts)

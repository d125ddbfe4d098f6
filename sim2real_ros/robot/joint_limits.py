"""Apply a ros2_control or MoveIt `joint_limits.yaml` over a robot's description."""

from __future__ import annotations

import dataclasses
import math
from pathlib import Path
from typing import Any

from sim2real_ros.inputs.errors import Where
from sim2real_ros.inputs.typed import parse
from sim2real_ros.inputs.yaml_file import read_yaml
from sim2real_ros.robot.description import Joint, Robot


@dataclasses.dataclass(frozen=True)
class LimitOverride:
    """One joint's entry. Jerk limits and the soft limits' gains are read, and not enforced."""

    has_position_limits: bool | None = None
    min_position: float | None = None
    max_position: float | None = None
    has_velocity_limits: bool | None = None
    max_velocity: float | None = None
    min_velocity: float | None = None
    has_acceleration_limits: bool | None = None
    max_acceleration: float | None = None
    has_deceleration_limits: bool | None = None
    max_deceleration: float | None = None
    has_jerk_limits: bool | None = None
    max_jerk: float | None = None
    has_effort_limits: bool | None = None
    max_effort: float | None = None
    angle_wraparound: bool = False
    has_soft_limits: bool | None = None
    soft_lower_limit: float | None = None
    soft_upper_limit: float | None = None
    k_position: float | None = None
    k_velocity: float | None = None

    def validate(self, where: Where) -> None:
        """Refuse a `has_…` flag without its values, and values without their flag."""
        # Upstream ignores half a limit. Here that would leave a joint looser than its owner believes.
        for flag, keys in _VALUES.items():
            given = [key for key in keys if getattr(self, key) is not None]
            if getattr(self, flag) and len(given) < len(keys):
                raise where.error(f"{flag} is true, so it needs {' and '.join(keys)}")
            if getattr(self, flag) is None and given:
                raise where.error(f"{given[0]} has no effect without {flag}. Set that to true or false.")


_VALUES = {
    "has_position_limits": ("min_position", "max_position"),
    "has_velocity_limits": ("max_velocity",),
    "has_acceleration_limits": ("max_acceleration",),
    "has_deceleration_limits": ("max_deceleration",),
    "has_effort_limits": ("max_effort",),
    "has_soft_limits": ("soft_lower_limit", "soft_upper_limit"),
}


def read_joint_limits(path: Path) -> dict[str, LimitOverride]:
    """Return the overrides in a `joint_limits.yaml`, by joint."""
    found = _find(read_yaml(path), Where(path))
    if len(found) != 1:
        places = ", ".join(where.field for where, _ in found) or "none"
        raise Where(path).error(f"needs exactly one 'joint_limits' map. Found: {places}.")
    where, data = found[0]
    return parse(dict[str, LimitOverride], data, where)


def apply_joint_limits(robot: Robot, path: Path) -> Robot:
    """Return the robot with the limits of a `joint_limits.yaml` applied."""
    joints = dict(robot.joints)
    for name, override in read_joint_limits(path).items():
        where = Where(path, "joint_limits") / name
        joints[name] = _overridden(robot.joint(name, where), override)
        joints[name].check(where)
    return dataclasses.replace(robot, joints=joints)


def _find(data: Any, where: Where) -> list[tuple[Where, Any]]:
    """Return every `joint_limits` map. It may sit under `<node>.ros__parameters` or `robot_description_planning`."""
    if not isinstance(data, dict):
        return []
    if "joint_limits" in data:
        return [(where / "joint_limits", data["joint_limits"])]
    return [found for key, value in data.items() for found in _find(value, where / key)]


def _overridden(joint: Joint, given: Any) -> Joint:
    values: dict[str, Any] = dataclasses.asdict(joint)
    for name in ("velocity", "acceleration", "effort"):
        flag = getattr(given, f"has_{name}_limits")
        if flag is not None:
            values[name] = getattr(given, f"max_{name}") if flag else math.inf
    if given.has_deceleration_limits:
        values["acceleration"] = abs(given.max_deceleration)  # only braking uses it
    if given.has_jerk_limits is not None:
        values["jerk"] = (given.has_jerk_limits and given.max_jerk) or math.inf
    if given.has_position_limits:
        values.update(lower=given.min_position, upper=given.max_position)
    elif given.has_position_limits is False:
        values.update(lower=-math.inf, upper=math.inf)
    if given.has_soft_limits:
        values["lower"] = max(values["lower"], given.soft_lower_limit)
        values["upper"] = min(values["upper"], given.soft_upper_limit)
    if joint.kind == "continuous" and math.isfinite(values["lower"]):
        values["kind"] = "revolute"
    elif joint.kind == "revolute" and given.angle_wraparound and math.isinf(values["lower"]):
        values["kind"] = "continuous"
    return Joint(**values)

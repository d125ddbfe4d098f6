"""Isaac Lab's names for terms and actions, and its regular expressions over joints."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any

from sim2real_ros.inputs.errors import InputError, Where
from sim2real_ros.lab.importing.action_parts import BINARY, BINARY_VELOCITY, FROM_MEASURED, IK
from sim2real_ros.lab.importing.section import Section
from sim2real_ros.robot.description import Robot

TERMS = {
    **{name: name for name in ("base_lin_vel", "base_ang_vel", "projected_gravity", "last_action")},
    **{name: name for name in ("joint_pos", "joint_pos_rel", "joint_vel", "joint_effort", "gait_phase")},
    "joint_vel_rel": "joint_vel",
    "generated_commands": "goal",
    "base_pos_z": "base_height",
    "root_lin_vel_w": "world_lin_vel",
    "root_ang_vel_w": "world_ang_vel",
    "motion_anchor_pos_b": "motion_anchor_position",
    "motion_anchor_ori_b": "motion_anchor_orientation",
}
_ACTIONS = {
    "JointPositionAction": "position",
    "RelativeJointPositionAction": FROM_MEASURED,
    "JointVelocityAction": "velocity",
    "JointEffortAction": "effort",
    "DifferentialInverseKinematicsAction": IK,
    "BinaryJointPositionAction": BINARY,
    "AbsBinaryJointPositionAction": BINARY,
    "BinaryJointVelocityAction": BINARY_VELOCITY,
}


def short_name(section: Section, key: str) -> str:
    """Return the name of the function or class at `key`, without its module."""
    return str(re.split(r"[.:]", section.get(key, str))[-1])


def action_type(section: Section, key: str) -> str:
    """Return our action type for the Isaac Lab class at `key`. Raise InputError if there is none."""
    name = short_name(section, key)
    if name not in _ACTIONS:
        raise (section.where / key).error(f"{name} is not supported. Known: {', '.join(_ACTIONS)}.")
    return _ACTIONS[name]


def matches(pattern: str, joint: str, where: Where) -> bool:
    """Return whether a pattern matches the joint's name, with or without `_joint` added."""
    # Repeats of repeats can take for ever to fail, and no joint's name needs them.
    repeats_a_group = re.search(r"\)[*+{]", pattern)
    repeats = len(re.findall(r"[*+{?]", pattern))
    if len(pattern) > 300 or repeats_a_group or repeats > 12:
        raise where.error(f"the pattern '{pattern[:80]}' is too intricate. List the joints by name.")
    if any(len(re.findall(r"[*+{]", option)) > 4 for option in pattern.split("|")):
        raise where.error(f"the pattern '{pattern[:80]}' has too many wildcards. List the joints by name.")
    try:
        return any(re.fullmatch(pattern, name) for name in (joint, f"{joint}_joint"))
    except re.error as error:
        raise where.error(f"'{pattern}' is not a regular expression: {error}") from error


def select(section: Section, key: str, joints: Sequence[str], may_reorder: bool = True) -> list[str]:
    """Return the joints that the patterns name, in the articulation's order unless `preserve_order` is set.

    Without `may_reorder`, that key has no effect.
    """
    found = section.get(key, str | tuple[str, ...])
    where = section.where / key
    chosen = []
    patterns = [found] if isinstance(found, str) else found
    for pattern in patterns:
        own = [name for name in joints if matches(pattern, name, where)]
        if not own:
            raise where.error(f"'{pattern}' matches none of the joints in use: {', '.join(joints)}")
        chosen += own
    if may_reorder and section.get("preserve_order", bool, False):
        return list(dict.fromkeys(chosen))
    return [name for name in joints if name in chosen]


def by_pattern(section: Section, key: str, joints: Sequence[str], kind: Any = float) -> dict[str, Any]:
    """Return values by joint, from one value for all or a map of patterns. Joints that it leaves out are absent."""
    if not isinstance(section.get(key, Any, None), dict):
        return dict.fromkeys(joints, section.get(key, kind)) if key in section else {}
    values: dict[str, Any] = {}
    for pattern, value in section.get(key, dict[str, kind]).items():
        for name in joints:
            if not matches(pattern, name, section.where / key):
                continue
            if values.setdefault(name, value) != value:
                raise (section.where / key).error(f"gives {name} both {values[name]} and {value}")
    return values


def by_first_pattern(section: Section, key: str, joints: Sequence[str]) -> dict[str, float]:
    """Return values by joint as mjlab reads a pose: the first pattern that matches the start of a name counts."""
    patterns = section.get(key, dict[str, float])
    values: dict[str, float] = {}
    for pattern, value in patterns.items():
        for name in joints:
            if matches(f"(?:{pattern}).*", name, section.where / key):
                values.setdefault(name, value)
    return values


def other_names(robot: Robot, pattern: str, where: Where, left_out: str) -> InputError:
    """Return the error for a pattern that matches no joint, while the joint `left_out` gets no value."""
    return where.error(
        f"'{pattern}' matches no joint of {robot.path.name}, and {left_out} is given no value. Training's robot had "
        "other joints, or other names. Import with training's description."
    )


def unmatched(section: Section, key: str, joints: Sequence[str]) -> list[str]:
    """Return the patterns of the map at `key` that name none of the joints."""
    found = section.peek(key)
    patterns = found if isinstance(found, dict) else {}
    where = section.where / key
    return [each for each in patterns if not any(matches(f"(?:{each}).*", name, where) for name in joints)]

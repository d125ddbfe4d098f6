"""Isaac Lab's differential IK and binary actions, as `env.yaml` holds them."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, Literal

from sim2real_ros.inputs.errors import suggest
from sim2real_ros.lab.importing.action_parts import BINARY, BINARY_VELOCITY, IK, ActionPart, Bound
from sim2real_ros.lab.importing.draft import LARGEST_CLIP
from sim2real_ros.lab.importing.facts import NO_CLIP
from sim2real_ros.lab.importing.section import Section
from sim2real_ros.lab.importing.statements import Hearing
from sim2real_ros.lab.importing.trainers.isaac_dialects import note_own_code, robot_section
from sim2real_ros.lab.importing.trainers.isaac_names import by_pattern, matches, select, short_name
from sim2real_ros.policy.action_groups import Method
from sim2real_ros.policy.contract import Numbers
from sim2real_ros.robot.description import Quaternion
from sim2real_ros.robot.quantities import NonNegative, Vector

_THRESHOLDED = "AbsBinaryJointPositionAction"
_PARAMETERS = {  # of each method: our key, by Isaac Lab's, with its default
    "pinv": {"k_val": ("gain", 1.0)},
    "svd": {"k_val": ("gain", 1.0), "min_singular_value": ("min_singular_value", 1e-5)},
    "trans": {"k_val": ("gain", 1.0)},
    "dls": {"lambda_val": ("damping", 0.01)},
    "adaptive_dls": {
        "lambda_min": ("damping", 0.05),
        "lambda_max": ("max_damping", 0.2),
        "sigma_thresh": ("damp_below", 0.02),
    },
}


def group_part(hearing: Hearing, entry: Section, kind: str) -> ActionPart:
    """Return an action term whose `kind` is IK or binary."""
    if entry.get("asset_name", str, "robot") != "robot":
        raise (entry.where / "asset_name").error(
            "drives another asset than the robot, which is not supported"
        )
    joints = select(entry, "joint_names", hearing.joints, may_reorder=False)
    if not joints:
        raise (entry.where / "joint_names").error("names no joint")
    if kind == IK:
        group = _ik(hearing, entry, joints)
        return ActionPart(kind, joints, [1.0] * len(joints), [None] * len(joints), group=group)
    clip = by_pattern(entry, "clip", joints, tuple[Bound, Bound])
    return ActionPart(kind, joints, [1.0] * len(joints), [None] * len(joints), clip, _binary(entry, joints))


def action_width(entry: Section, kind: str, joints: Sequence[str]) -> int:
    """Return how many of the network's outputs an action term takes."""
    if kind in (BINARY, BINARY_VELOCITY):
        return 1
    if kind != IK:
        return len(joints)
    if entry.get("controller.command_type", Literal["position", "pose"]) == "position":
        return 3
    return 6 if entry.get("controller.use_relative_mode", bool, False) else 7


def find_link(hearing: Hearing, section: Section, key: str, pattern: str) -> str:
    """Return the one link of the description that `pattern`, from `key`, names."""
    robot = hearing.source.robot
    links = [name for name in robot.named_frames if matches(pattern, name, section.where / key)]
    if len(links) != 1:
        raise (section.where / key).error(
            f"'{pattern}' must name one link of {robot.path.name}, and names {len(links)}. "
            f"{suggest(pattern, robot.named_frames)} Import with training's description."
        )
    return links[0]


def _ik(hearing: Hearing, entry: Section, joints: list[str]) -> dict[str, Any]:
    """Return the keys of an `action.ik` entry. Its `rot` is still in training's quaternion order."""
    controller = entry / "controller"
    if "class_type" in controller:
        if short_name(controller, "class_type") != "DifferentialIKController":
            raise (controller.where / "class_type").error(
                "is not DifferentialIKController, so it is not supported"
            )
        note_own_code(hearing, controller, "class_type")
    size = action_width(entry, IK, joints)
    method = controller.get("ik_method", Method)
    group: dict[str, Any] = {
        "joints": joints,
        "frame": find_link(hearing, entry, "body_name", entry.get("body_name", str)),
        "command": "position" if size == 3 else "pose",
        "relative": controller.get("use_relative_mode", bool, False),
        "method": method,
    }
    for theirs, (ours, default) in _PARAMETERS[method].items():
        group[ours] = controller.get(f"ik_params.{theirs}", float, default)
    for theirs, ours, default in (("scale", "scale", 1.0), ("offset", "shift", 0.0)):
        values = entry.numbers(theirs, size, default)
        if set(values) != {default}:
            group[ours] = values if len(set(values)) > 1 else values[0]
    if "body_offset" in entry:
        group["offset"] = list(entry.get("body_offset.pos", Vector, (0.0, 0.0, 0.0)))
        group["rot"] = entry.get("body_offset.rot", Quaternion, None)
    if size > 3 and "orientation_weight" in controller:
        group["orientation_weight"] = controller.numbers("orientation_weight", 3)
    gain = controller.get("joint_limit_avoidance_gain", NonNegative, 0.0)
    margin = controller.get("joint_limit_avoidance_margin", float, 0.3)
    if gain:
        share = robot_section(hearing.source.files["env"]).get("soft_joint_pos_limit_factor", float, 1.0)
        group["limit_avoidance"] = {"gain": gain, "margin": margin, "range_share": share}
    return group | _command_clip(entry, joints, size)


def _command_clip(entry: Section, joints: list[str], size: int) -> dict[str, Numbers]:
    """Return `min` and `max`. Isaac Lab keys them by joint, and clips the command's value at that joint's place."""
    clip = by_pattern(entry, "clip", joints, tuple[Bound, Bound])
    if not clip:
        return {}
    if beyond := [name for name in joints[size:] if name in clip]:
        raise (entry.where / "clip").error(
            f"names {beyond[0]}, whose place is past the command's {size} values"
        )
    ranges = [clip.get(name, NO_CLIP) for name in joints[:size]] + [NO_CLIP] * (size - len(joints))
    low, high = zip(*ranges, strict=True)
    return {"min": tuple(map(_finite, low)), "max": tuple(map(_finite, high))}


def _finite(bound: float) -> float:
    return math.copysign(min(abs(bound), LARGEST_CLIP), bound)


def _binary(entry: Section, joints: list[str]) -> dict[str, Any]:
    """Return the keys of an `action.binary` entry."""
    group: dict[str, Any] = {"joints": joints}
    for ours in ("open", "close"):
        key = f"{ours}_command_expr"
        targets = by_pattern(entry, key, joints)
        if missing := [name for name in joints if name not in targets]:
            raise (entry.where / key).error(f"gives no value for {', '.join(missing)}")
        group[ours] = {name: targets[name] for name in joints}
    if short_name(entry, "class_type") == _THRESHOLDED:
        group["threshold"] = entry.get("threshold", float, 0.5)
        group["opens"] = "above" if entry.get("positive_threshold", bool, True) else "below"
    return group

"""`deploy.yaml` of unitree_rl_lab and unitree_rl_mjlab."""

from __future__ import annotations

from typing import Any

from sim2real_ros.inputs.errors import InputError
from sim2real_ros.lab.importing.action_parts import ActionPart, Bound, state_action
from sim2real_ros.lab.importing.evidence import Origin, Reading
from sim2real_ros.lab.importing.facts import NO_CLIP
from sim2real_ros.lab.importing.joint_order import OrderClues, unlike_sides
from sim2real_ros.lab.importing.section import Section
from sim2real_ros.lab.importing.source import TrainerFiles
from sim2real_ros.lab.importing.statements import Hearing
from sim2real_ros.lab.importing.trained_terms import (
    MOTION_COMMAND,
    TrainedTerm,
    note_sorted_terms,
    oldest_first,
    state_processing,
    state_terms,
    translate,
)
from sim2real_ros.lab.importing.trainers.instinct_cameras import IMAGE_TERMS, read_image_term
from sim2real_ros.lab.importing.trainers.isaac_dialects import is_mjlab, robot_section
from sim2real_ros.lab.importing.trainers.isaac_names import select
from sim2real_ros.lab.importing.trainers.isaac_terms import MJLAB_STILL
from sim2real_ros.lab.importing.trainers.unitree_motors import add_motor_order
from sim2real_ros.policy.contract import Numbers
from sim2real_ros.robot.quantities import Period, Positive

HARMLESS = (
    "*.params.command_name",
    "*.asset_cfg.name",
    "*.asset_cfg.joint_names",
    "*.preserve_order",
    "*.heading",
    "*.debug_vis",
)
_TERMS = {
    **{name: name for name in ("base_ang_vel", "projected_gravity", "joint_pos", "joint_pos_rel")},
    **{name: name for name in ("base_lin_vel", "last_action", "gait_phase", MOTION_COMMAND)},
    **dict.fromkeys(("velocity_commands", "keyboard_velocity_commands"), "goal"),
    **IMAGE_TERMS,
    "depth_image": "image",
    "generated_commands": "goal",
    "joint_vel_rel": "joint_vel",
    "motion_anchor_ori_b": "motion_anchor_orientation",
    "motion_anchor_pos_b": "motion_anchor_position",
}
_ACTIONS = {"JointPositionAction": "position", "JointVelocityAction": "velocity"}
_GAIN_KEYS = ("stiffness", "damping")
_MAP = "joint_ids_map"
_ANCHOR = "torso_link"  # its programs compute this link's orientation


def _motors(file: Section) -> tuple[int, ...]:
    motors = file.get(_MAP, tuple[int, ...])
    if not motors or len(set(motors)) != len(motors) or min(motors) < 0:
        raise (file.where / _MAP).error("must name different motors, counted from 0")
    return tuple(motors)


def find_order(source: TrainerFiles, clues: OrderClues) -> None:
    """Add the order that the motor numbers give, by the SDK's names and by those that `env.yaml` lists."""
    file = source.files["deploy"]
    motors = _motors(file)
    clues.sizes.append((len(motors), file.origin(_MAP)))
    clues.columns.append((file.numbers("default_joint_pos", len(motors)), file.origin("default_joint_pos")))
    add_motor_order(source, clues, motors, file.origin(_MAP))
    robot = robot_section(source.files["env"]) if "env" in source.files else None
    if robot is None or "joint_sdk_names" not in robot:
        return
    names = robot.get("joint_sdk_names", tuple[str, ...])
    if max(motors) >= len(names):
        raise (file.where / _MAP).error(f"names motor {max(motors)}, past {robot.cite('joint_sdk_names')}")
    joints = source.named([names[motor] for motor in motors], robot.where / "joint_sdk_names")
    clues.stated.append(
        Reading(joints, robot.origin("joint_sdk_names", f", in the order of {file.cite(_MAP)}"))
    )


def state_deploy(hearing: Hearing) -> None:
    """State all that `deploy.yaml` gives."""
    file = hearing.source.files["deploy"]
    evidence = hearing.evidence
    evidence.state("period", file.get("step_dt", Period), file.origin("step_dt"))
    hearing.state_column("default_pose", file, "default_joint_pos")
    (kp, kp_origin), (kd, kd_origin) = (_gains(hearing, file, key) for key in _GAIN_KEYS)
    hearing.state_exported_gains(kp, kd, (kp_origin, kd_origin))
    _state_observations(hearing, file / "observations")
    note_sorted_terms(hearing, file, file / "observations")
    parts = [_action(hearing, name, entry) for name, entry in (file / "actions").maps()]
    state_action(hearing, parts, file / "actions")
    ranges = "commands.base_velocity.ranges"
    if ranges in file:
        hearing.state_velocity_goal(file / ranges)
    hearing.motors.extend(_motors(file))
    note = f"Assumed: the motion's anchor is {_ANCHOR}, as in Unitree's programs. env.yaml would settle it."
    evidence.assume("motion_anchor", _ANCHOR, file.origin(), note)


def _gains(hearing: Hearing, file: Section, key: str) -> tuple[dict[str, float], Origin]:
    """Return a gain by joint, or nothing if the list's order is in doubt.

    The file lists it by motor, or leaves out the motors that this robot lacks.
    """
    motors = _motors(file)
    values = file.get(key, Numbers)
    fact = "kp" if key == _GAIN_KEYS[0] else "kd"
    if max(motors) < len(values):
        idle = [
            f"{value:g} at motor {motor}"
            for motor, value in enumerate(values)
            if motor not in motors and value
        ]
        if idle:
            hearing.draft.not_used.append(f"{file.cite(key)}: {', '.join(idle)} (not in {_MAP})")
        gains = hearing.by_joint([values[motor] for motor in motors])
        origin = file.origin(key, ", which is in the SDK's order")
        unlike = unlike_sides(gains)
        in_doubt = unlike and len(values) == len(motors) and not unlike_sides(hearing.by_joint(values))
        if not in_doubt or hearing.evidence.first(fact):  # another source will confirm it, or disagree
            return gains, origin
        doubt = f"gives {unlike} in the SDK's order, and has both sides alike in the policy's"
    elif len(values) == len(motors):
        origin = file.origin(key, ", which has one value for each joint")
        if [values[sorted(motors).index(motor)] for motor in motors] == list(values):
            return hearing.by_joint(values), origin
        doubt = "has one value for each joint, and does not show whether they are in the policy's order or the SDK's"
    else:
        raise (file.where / key).error(
            f"has {len(values)} values. It needs one for each motor up to {max(motors)}, or for each of "
            f"the {len(motors)} joints."
        )
    file.set_aside(key, f"it {doubt}")
    hearing.evidence.lack(fact, (file.where / key).error(f"{doubt}. Pass --{fact} in the policy's order."))
    return {}, origin


def _state_observations(hearing: Hearing, section: Section) -> None:
    first = next((entry for _, entry in section.maps()), section)
    first_is_a_term = bool({"params", "scale", "history_length"} & first.data.keys())
    # A model with several inputs has a group of terms for each.
    groups = [(None, section)] if first_is_a_term else list(section.maps())
    terms = []
    orders = set()
    layouts = set()
    for input_name, group in groups:
        scale_first = False  # the flag holds for the terms after it
        layout = "frame_major" if group.get("use_gym_history", bool, False) else "term_major"
        for name in group.data:
            if name == "scale_first":
                scale_first = group.get(name, bool)
            elif name != "use_gym_history":
                term = _term(hearing, name, group / name)
                term.input = input_name
                terms.append(term)
                orders |= {scale_first} if term.clip != NO_CLIP and term.is_scaled else set()
                layouts |= {layout} if term.lags != [0] else set()
    if len(orders) > 1:
        raise section.where.error(
            "scales some terms before their clip and others after, which is not supported"
        )
    if len(layouts) > 1:
        raise section.where.error(
            "has use_gym_history in some groups and not in others, which is not supported"
        )
    state_terms(hearing, terms, section.origin())
    state_processing(
        hearing, terms, section.origin(), min(layouts, default="term_major"), "first", True in orders
    )


def _term(hearing: Hearing, name: str, entry: Section) -> TrainedTerm:
    term = translate(hearing, name, _TERMS, entry.where)
    if term.kind == "gait_phase":
        term.params = {"still_below": MJLAB_STILL} if _is_of_mjlab(hearing.source, entry) else {}
        hearing.evidence.state(
            "gait_period", entry.get("params.period", Positive), entry.origin("params.period")
        )
    elif term.kind == "image":
        read_image_term(hearing, term, entry)
    elif term.reads_joints:
        term.joints = _chosen(hearing, entry, "params.asset_cfg.")
    term.scale = entry.get("scale", float | Numbers, 1.0)
    term.clip = entry.get("clip", tuple[Bound, Bound], NO_CLIP)
    term.lags = oldest_first(entry.get("history_length", int, 1))
    return term


def _is_of_mjlab(source: TrainerFiles, entry: Section) -> bool:
    if source.answers.kind in ("unitree_rl_lab", "unitree_rl_mjlab"):
        return source.answers.kind == "unitree_rl_mjlab"
    if "env" in source.files:
        return is_mjlab(source.files["env"])
    raise InputError(
        f"{entry.where.file} has a gait clock, which unitree_rl_mjlab stops at a zero command and "
        "unitree_rl_lab does not. Pass --kind unitree_rl_lab or --kind unitree_rl_mjlab."
    )


def _chosen(hearing: Hearing, entry: Section, prefix: str) -> list[str]:
    """Return the joints of `joint_ids`, and hold them against the `joint_names` beside it.

    A null, or Python's `slice(None)`, means every joint.
    """
    key = f"{prefix}joint_ids"
    joints = hearing.joints
    if entry.get(key, Any, None) not in (None, [], [None] * 3, "slice(None,None,None)"):
        joints = hearing.joints_by_index(entry, key)
    names = entry.peek(f"{prefix}joint_names")
    if names:
        named = select(entry, f"{prefix}joint_names", hearing.joints)
        if sorted(named) != sorted(joints):
            raise (entry.where / key).error(
                f"gives {','.join(joints)} in this joint order, and the joint_names beside it give {','.join(named)}. "
                "The order or the file is wrong."
            )
    return joints


def _action(hearing: Hearing, name: str, entry: Section) -> ActionPart:
    if name not in _ACTIONS:
        raise entry.where.error(f"is not supported. Known: {', '.join(_ACTIONS)}.")
    joints = _chosen(hearing, entry, "")
    clips = entry.get("clip", tuple[tuple[Bound, Bound], ...], None)
    if clips is not None and len(clips) != len(joints):
        raise (entry.where / "clip").error(f"has {len(clips)} ranges for {len(joints)} joints")
    scale = entry.numbers("scale", len(joints), 1.0)
    offset = entry.numbers("offset", len(joints), 0.0)
    return ActionPart(_ACTIONS[name], joints, scale, offset, dict(zip(joints, clips or (), strict=False)))

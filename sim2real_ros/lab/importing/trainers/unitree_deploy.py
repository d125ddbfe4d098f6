"""`deploy.yaml` of unitree_rl_lab and unitree_rl_mjlab."""

from __future__ import annotations

from typing import Any

from sim2real_ros.inputs.errors import InputError, Where
from sim2real_ros.lab.importing.action_parts import ActionPart, Bound, set_action
from sim2real_ros.lab.importing.draft import Draft, Term, shaped
from sim2real_ros.lab.importing.known_robots import recognize
from sim2real_ros.lab.importing.section import Section
from sim2real_ros.lab.importing.source import TrainerFiles
from sim2real_ros.policy.contract import Numbers
from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.quantities import Period, Positive
from sim2real_ros.robot.unitree_models import identify_model

_TERMS = {
    **{name: name for name in ("base_ang_vel", "projected_gravity", "joint_pos", "joint_pos_rel")},
    **{name: name for name in ("last_action", "gait_phase")},
    **dict.fromkeys(("velocity_commands", "keyboard_velocity_commands"), "goal"),
    "joint_vel_rel": "joint_vel",
}
_ACTIONS = {"JointPositionAction": "position", "JointVelocityAction": "velocity"}
_GAIN_KEYS = {"kp": "stiffness", "kd": "damping"}
_MJLAB_STILL = 0.1  # unitree_rl_mjlab stops its gait clock under this command


def read_unitree_deploy(source: TrainerFiles) -> Draft:
    """Return a draft from `deploy.yaml`."""
    file = source.files["deploy"]
    draft = Draft(source.answers.kind or "unitree_deploy")
    motors = file.get("joint_ids_map", tuple[int, ...])
    gains = {gain: file.get(key, Numbers) for gain, key in _GAIN_KEYS.items()}
    count = min(map(len, gains.values()))
    if len(set(motors)) != len(motors) or not all(0 <= motor < count for motor in motors):
        raise (file.where / "joint_ids_map").error(f"must name different motors, from 0 to {count - 1}")
    source.set_period(draft, (file.get("step_dt", Period), file.cite("step_dt")))
    set_joints_from_sdk(source, draft, motors, file.cite("joint_ids_map"))
    pose = file.numbers("default_joint_pos", len(motors))
    draft.set_by_joint("policy.default_pose", pose, file.cite("default_joint_pos"))
    for gain, key in _GAIN_KEYS.items():
        note = f"{file.cite(key)}, which is in the SDK's order"
        source.set_gain(draft, gain, [gains[gain][motor] for motor in motors], note)
    _read_observations(source, draft, file / "observations")
    _read_actions(draft, file / "actions")
    if draft.uses("goal", "gait_phase"):
        ranges = "commands.base_velocity.ranges"
        draft.set_velocity_goal(file / ranges if ranges in file else None)
    return draft


def set_joints_from_sdk(source: TrainerFiles, draft: Draft, motors: tuple[int, ...], place: str) -> None:
    """Name the joints that a Unitree file gives only as motor numbers."""
    robot_name, sdk_joints = _sdk_joints(source.robot)
    names = None
    if all(motor in sdk_joints for motor in motors):
        names = [sdk_joints[motor] for motor in motors]
        note = f"{place}, through the motor order of the {robot_name}'s SDK"
        given = None if source.answers.joint_order is None else source.given_order()
        if given in (None, names, list(sdk_joints.values())):  # the SDK's own order says the same
            draft.set_joints(names, note)
            return
    stated = dict(source.model.metadata).get("joint_names")
    if stated is not None and names is None and source.answers.joint_order is None:
        draft.set_joints(source.named(stated.split(","), Where(source.model.path)), "the model's metadata")
        return
    why = f"{place} numbers the motors and names none, and the SDK order of '{source.robot.name}' is unknown."
    draft.set_joints(source.given_order(why, len(motors)), "--joint-order")
    if names is not None:
        draft.warnings.append(
            f"Conflict on the joint order. Used, from --joint-order: {','.join(draft.joints)}. "
            f"Not used, from {note}: {','.join(names)}."
        )


def _sdk_joints(robot: Robot) -> tuple[str, dict[int, str]]:
    """Return the robot's name, and its described joints by motor number, in that order. Empty if it is unknown."""
    if known := recognize(robot):
        return known.name, dict(enumerate(known.joints))
    if model := identify_model(robot):
        described = [(motor, joint) for joint, motor in model.motors.items() if joint in robot.joints]
        return model.name.upper(), dict(sorted(described))
    return "", {}


def _read_observations(source: TrainerFiles, draft: Draft, section: Section) -> None:
    first = next((entry for _, entry in section.maps()), section)
    first_is_a_term = bool({"params", "scale", "history_length"} & first.data.keys())
    # A model with several inputs has a group of terms for each.
    groups = [("", section)] if first_is_a_term else list(section.maps())
    terms = []
    orders = set()
    for input_name, group in groups:
        scale_first = False  # the flag holds for the terms after it
        for name in group.data:
            if name == "scale_first":
                scale_first = group.get(name, bool)
            elif name == "use_gym_history":
                if group.get(name, bool):
                    draft.set("policy.history.layout", "frame_major", group.cite(name))
            else:
                term = _term(source, draft, name, group / name)
                if not first_is_a_term:
                    term["input"] = input_name
                terms.append(term)
                if "clip" in term and "scale" in term:
                    orders.add(scale_first)
    if len(orders) > 1:
        raise section.where.error(
            "scales some terms before their clip and others after, which is not supported"
        )
    draft.set("policy.observations", terms, section.cite())
    if True in orders:
        draft.set("policy.scale_first", True, section.cite("scale_first"))


def _term(source: TrainerFiles, draft: Draft, name: str, entry: Section) -> Term:
    term = source.translate(draft, name, _TERMS, entry.where)
    if term["term"] == "gait_phase":
        kind = source.answers.kind
        if kind is None:
            raise InputError(
                f"{entry.where.file} has a gait clock, which unitree_rl_mjlab stops at a zero command and "
                "unitree_rl_lab does not. Pass --kind unitree_rl_lab or --kind unitree_rl_mjlab."
            )
        term["params"] = {"period": entry.get("params.period", Positive)}
        if kind == "unitree_rl_mjlab":
            term["params"]["still_below"] = _MJLAB_STILL
    elif term["term"].startswith("joint_"):
        joints = _chosen(draft, entry, "params.asset_cfg.joint_ids")
        if joints:
            term["params"] = {"joints": joints}
    scale = entry.get("scale", float | Numbers, 1.0)
    clip = entry.get("clip", tuple[float, float], None)
    return shaped(term, scale, clip, entry.get("history_length", int, 1))


def _chosen(draft: Draft, entry: Section, key: str) -> list[str] | None:
    """Return the joints whose indices are at `key`.

    Return None where it means every joint: a null, or Python's `slice(None)`.
    """
    if entry.get(key, Any, None) in (None, [], [None] * 3, "slice(None,None,None)"):
        return None
    places = entry.get(key, tuple[int, ...])
    if not all(0 <= place < len(draft.joints) for place in places):
        raise (entry.where / key).error(f"must lie between 0 and {len(draft.joints) - 1}")
    return [draft.joints[place] for place in places]


def _read_actions(draft: Draft, section: Section) -> None:
    parts = []
    for name, entry in section.maps():
        if name not in _ACTIONS:
            raise entry.where.error(f"is not supported. Known: {', '.join(_ACTIONS)}.")
        joints = _chosen(draft, entry, "joint_ids") or draft.joints
        clips = entry.get("clip", tuple[tuple[Bound, Bound], ...], None)
        if clips is not None and len(clips) != len(joints):
            raise (entry.where / "clip").error(f"has {len(clips)} ranges for {len(joints)} joints")
        scale = entry.numbers("scale", len(joints), 1.0)
        offset = entry.numbers("offset", len(joints), 0.0)
        clip_by_joint = dict(zip(joints, clips or (), strict=False))
        parts.append(ActionPart(_ACTIONS[name], joints, scale, offset, clip_by_joint))
    set_action(draft, parts, section)

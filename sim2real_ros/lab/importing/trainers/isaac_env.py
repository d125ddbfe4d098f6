"""Isaac Lab's `params/env.yaml`."""

from __future__ import annotations

from sim2real_ros.lab.importing.action_parts import ActionPart, Bound, set_action
from sim2real_ros.lab.importing.draft import Draft, Term, shaped
from sim2real_ros.lab.importing.section import Section
from sim2real_ros.lab.importing.source import TrainerFiles
from sim2real_ros.lab.importing.template import leave_open
from sim2real_ros.lab.importing.trainers.isaac_names import (
    TERMS,
    action_type,
    by_pattern,
    matches,
    select,
    short_name,
)
from sim2real_ros.policy.contract import Numbers
from sim2real_ros.robot.quantities import Positive


def read_isaac_env(source: TrainerFiles, order: tuple[list[str], str] | None = None) -> Draft:
    """Return a draft from `env.yaml`.

    `order` is the articulation's joints and where they stand, if another file gives them.
    """
    env = source.files["env"]
    draft = Draft("isaac_lab")
    source.set_period(draft)
    why = (
        f"{env.where.file} lacks the order of the joints: in Isaac Lab, print "
        "env.unwrapped.scene['robot'].joint_names."
    )
    if order is None:
        order = (source.given_order(why), "--joint-order")
    draft.set_joints(*order)
    robot_key = next((key for key in ("scene.robot", "robot", "robot_cfg") if key in env), "scene.robot")
    robot = env / robot_key
    pose = by_pattern(robot, "init_state.joint_pos", draft.joints)
    note = robot.cite("init_state.joint_pos")
    draft.set_by_joint("policy.default_pose", [pose.get(name, 0.0) for name in draft.joints], note)
    if any(by_pattern(robot, "init_state.joint_vel", draft.joints).values()):
        raise (robot.where / "init_state.joint_vel").error("is not zero, which is not supported")
    _read_actuators(source, draft, robot / "actuators")
    if robot.get("spawn.rigid_props.disable_gravity", bool, False):
        draft.set("simulation.gravity_compensation", True, robot.cite("spawn.rigid_props.disable_gravity"))
    if "observations" not in env:
        draft.warnings.append(
            f"{env.cite()} is of a direct task, whose observations and actions are only in its code."
        )
        leave_open(source, draft)
        return draft
    _read_observations(source, draft, env)
    _read_actions(draft, env / "actions")
    agent = source.files.get("agent")
    if agent is not None and "clip_actions" in agent:
        draft.set("policy.action.clip", agent.get("clip_actions", Positive), agent.cite("clip_actions"))
        draft.set("policy.action.feed_back", "clipped")
    return draft


def _read_actuators(source: TrainerFiles, draft: Draft, section: Section) -> None:
    keys = ("stiffness", "damping", "armature", "effort_limit", "velocity_limit")
    found: dict[str, dict[str, float]] = {key: {} for key in keys}
    for _, group in section.maps():
        patterns = group.get("joint_names_expr", tuple[str, ...])
        where = group.where / "joint_names_expr"
        joints = [name for name in draft.joints if any(matches(each, name, where) for each in patterns)]
        if "network_file" in group:
            draft.warnings.append(f"{group.cite()} is a learned actuator. Here the motors run a PD law.")
        for key, values in found.items():
            values.update(by_pattern(group, f"{key}_sim", joints) | by_pattern(group, key, joints))
    for gain, key in (("kp", "stiffness"), ("kd", "damping")):
        values = found[key]
        complete = len(values) == len(draft.joints)
        in_order = [values[name] for name in draft.joints] if complete else None
        source.set_gain(draft, gain, in_order, section.cite())
    if found["armature"]:
        armature = found["armature"]
        draft.set("simulation.armature", armature, section.cite())
    for name in ("effort", "velocity"):
        draft.limits[name] = found[f"{name}_limit"], section.cite()


def _read_observations(source: TrainerFiles, draft: Draft, env: Section) -> None:
    group = env / ("observations.actor" if "observations.actor" in env else "observations.policy")
    terms = []
    layouts = set()
    for name, entry in group.maps():
        if "modifiers" in entry and entry.data["modifiers"] != []:
            raise (entry.where / "modifiers").error("are code, and cannot be imported")
        function = name if name in source.answers.terms else short_name(entry, "func")
        term = source.translate(draft, function, TERMS, entry.where)
        _read_params(source, draft, term, entry)
        owner = group if "history_length" in group else entry  # a group's history overrides its terms'
        length = owner.get("history_length", int, 0)
        if length > 1:
            layouts.add(owner.get("flatten_history_dim", bool, True))
        scale = entry.get("scale", float | Numbers, 1.0)
        clip = entry.get("clip", tuple[Bound, Bound], None)
        terms.append(shaped(term, scale, clip, length))
    if len(layouts) > 1:
        raise group.where.error(
            "flattens the history of some terms and not of others, which is not supported"
        )
    draft.set("policy.observations", terms, group.cite())
    if layouts == {False}:
        draft.set("policy.history.layout", "frame_major", group.cite("flatten_history_dim"))


def _read_params(source: TrainerFiles, draft: Draft, term: Term, entry: Section) -> None:
    ours = term["term"]
    env = source.files["env"]
    if ours != "array" and entry.get("params.asset_cfg.name", str, "robot") != "robot":
        raise entry.where.error("observes another asset than the robot. Pass --term to read it from a topic.")
    if ours.startswith("joint_") and "params.asset_cfg.joint_names" in entry:
        joints = select(entry / "params.asset_cfg", "joint_names", draft.joints)
        if joints != draft.joints:
            term["params"] = {"joints": joints}
    elif ours == "gait_phase":
        term["params"] = {"period": entry.get("params.period", Positive)}
    elif ours == "last_action" and "params.action_name" in entry and len(list((env / "actions").maps())) > 1:
        raise (entry.where / "params.action_name").error(
            "picks one of several actions, which is not supported"
        )
    elif ours == "goal":
        _read_command(source, draft, term, env / "commands" / entry.get("params.command_name", str))


def _read_command(source: TrainerFiles, draft: Draft, term: Term, command: Section) -> None:
    ranges = command / ("limit_ranges" if "limit_ranges" in command else "ranges")  # a curriculum's last
    earlier_note = draft.notes.get("policy.goal", ranges.cite())
    if earlier_note.partition(";")[0] != ranges.cite():  # a goal's note begins with where its ranges stand
        raise command.where.error("is a second command. Pass --term to read one of them from a topic.")
    if "lin_vel_x" in ranges:
        draft.set_velocity_goal(ranges)
        return
    if "pos_z" not in ranges:
        raise command.where.error("is neither a velocity nor a pose. Pass --term to read it from a topic.")
    low, high = zip(*(ranges.get(f"pos_{axis}", tuple[float, float]) for axis in "xyz"), strict=True)
    note = f"{ranges.cite()}; the policy is shown x, y, z, then w, x, y, z, as in Isaac Lab 1 and 2"
    goal = {"type": "pose", "min": list(low), "max": list(high)}
    if "pitch" in ranges:
        goal["rpy"] = [sum(ranges.get(axis, tuple[float, float])) / 2 for axis in ("roll", "pitch", "yaw")]
    draft.set("policy.goal", goal, note)
    if command.get("make_quat_unique", bool, False):
        term["params"] = {"positive_w": True}
    if command.get("body_name", str, "") in source.robot.frames:
        draft.set("gates.task.type", "reach")
        draft.set("gates.task.frame", command.data["body_name"], command.cite("body_name"))


def _read_actions(draft: Draft, section: Section) -> None:
    parts = []
    pose = draft.by_joint("policy.default_pose")
    for _, entry in section.maps():
        kind = action_type(entry, "class_type")
        joints = select(entry, "joint_names", draft.joints)
        scale = by_pattern(entry, "scale", joints)
        offset = by_pattern(entry, "offset", joints)
        if entry.get("use_default_offset", bool, False) or entry.get("use_zero_offset", bool, False):
            offset = pose if kind == "position" else {}
        clip = by_pattern(entry, "clip", joints, tuple[Bound, Bound])
        if clip and kind == "position_increment":
            raise (entry.where / "clip").error("of a relative action is not supported")
        scales = [scale.get(name, 1.0) for name in joints]
        offsets = [offset.get(name, 0.0) for name in joints]
        parts.append(ActionPart(kind, joints, scales, offsets, clip))
    set_action(draft, parts, section)

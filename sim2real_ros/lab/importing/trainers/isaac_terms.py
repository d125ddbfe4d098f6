"""The observation terms and commands in the `env.yaml` of Isaac Lab and mjlab."""

from __future__ import annotations

from typing import Any

import numpy as np

from sim2real_ros.lab.importing.action_parts import Bound
from sim2real_ros.lab.importing.evidence import FLAGS, NO_CHOICE, Origin
from sim2real_ros.lab.importing.facts import NO_CLIP
from sim2real_ros.lab.importing.section import Section
from sim2real_ros.lab.importing.statements import VELOCITY_AXES, Hearing
from sim2real_ros.lab.importing.trained_terms import (
    MOTION_COMMAND,
    TrainedTerm,
    note_sorted_terms,
    oldest_first,
    state_processing,
    state_terms,
    translate,
)
from sim2real_ros.lab.importing.trainers.agent import actor_groups
from sim2real_ros.lab.importing.trainers.instinct_cameras import IMAGE_TERMS, read_image_term
from sim2real_ros.lab.importing.trainers.isaac_dialects import is_mjlab, note_own_code
from sim2real_ros.lab.importing.trainers.isaac_groups import action_width
from sim2real_ros.lab.importing.trainers.isaac_names import TERMS, action_type, select, short_name
from sim2real_ros.lab.importing.trainers.isaac_tool_terms import (
    TOOL_TERMS,
    read_gripper,
    read_tool,
    refusal_of,
)
from sim2real_ros.lab.importing.trainers.mjlab_sensors import STOCK_SENSORS, described_sensor
from sim2real_ros.policy.contract import Numbers
from sim2real_ros.robot.quantities import Positive

MJLAB_STILL = 0.1  # unitree_rl_mjlab stops its gait clock under this command
_MJLAB_TERMS = {**TERMS, "phase": "gait_phase"}


def state_observations(hearing: Hearing, env: Section) -> None:
    """State the terms of the groups that the actor was given."""
    groups = _groups(hearing, env / "observations")
    terms: list[TrainedTerm] = []
    layouts = set()
    for input_name, group in groups:
        entries = group / "terms" if is_mjlab(env) and "terms" in group else group
        for name, entry in entries.maps():
            term = _term(hearing, env, name, entry)
            owner = group if "history_length" in group else entry  # a group's history overrides its terms'
            entry.get("history_length", int, 0)
            term.lags = oldest_first(owner.get("history_length", int, 0))
            term.input = input_name
            if len(term.lags) > 1:
                layouts.add("term_major" if owner.get("flatten_history_dim", bool, True) else "frame_major")
            terms.append(term)
    first = groups[0][1]
    if len(layouts) > 1 or (layouts == {"frame_major"} and len(groups) > 1 and groups[0][0] is None):
        raise first.where.error(
            "flattens the history of some terms and not of others, which is not supported"
        )
    if layouts == {"frame_major"} and first.get("concatenate_dim", int, -1) not in (-1, 1):
        raise (first.where / "concatenate_dim").error(
            "joins the terms along their history, which is not supported"
        )
    note_sorted_terms(hearing, env, first / "terms" if "terms" in first else first)
    state_terms(hearing, terms, first.origin(), names_are_code=True)
    state_processing(hearing, terms, first.origin(), min(layouts, default="term_major"), "first", False)


def _groups(hearing: Hearing, section: Section) -> list[tuple[str | None, Section]]:
    """Return the actor's groups, each with the model's input that it feeds, or None for the only input."""
    named = [name for name in hearing.source.model.inputs if name in section]
    if len(named) > 1:
        return [(name, section / name) for name in named]
    chosen = actor_groups(hearing.source)
    if not chosen or not all(name in section for name in chosen):
        chosen = ("actor" if "actor" in section else "policy",)
    return [(None, section / name) for name in chosen]


def _term(hearing: Hearing, env: Section, name: str, entry: Section) -> TrainedTerm:
    if entry.get("modifiers", Any, None):
        raise (entry.where / "modifiers").error("are code, and cannot be imported")
    function = short_name(entry, "func")
    table = _MJLAB_TERMS if is_mjlab(env) else TERMS | TOOL_TERMS | IMAGE_TERMS
    chosen = next((each for each in (name, function) if each in hearing.source.answers.terms), None)
    if chosen is not None:
        term = translate(hearing, chosen, table, entry.where)
        _hold_against_function(hearing, entry, table.get(function), term)
    elif function == "builtin_sensor":
        term = _sensor_term(hearing, name, entry)
    else:
        term = translate(hearing, function, table, entry.where)
        if term.kind:
            note_own_code(hearing, entry, "func")
        else:
            term.refusal = refusal_of(function, entry) or term.refusal
    term.scale = entry.get("scale", float | Numbers, 1.0)
    term.clip = entry.get("clip", tuple[Bound, Bound], NO_CLIP)
    if (function, term.kind) in (("ee_frame_pos", "frame_position"), ("ee_frame_quat", "frame_orientation")):
        read_tool(hearing, env, term, entry)
    elif (function, term.kind) == ("gripper_pos", "joint_pos"):
        read_gripper(hearing, env, term, entry)
    elif term.kind == "image":
        term.name = name
        read_image_term(hearing, term, entry, env)
    elif term.kind and term.kind != "array":
        _read_params(hearing, env, term, entry)
    return term


def _hold_against_function(hearing: Hearing, entry: Section, known: str | None, term: TrainedTerm) -> None:
    """Object to a `--term` that reads a function that we know as another that we know."""
    known = known or STOCK_SENSORS.get(str(entry.peek("params.sensor_name")).rpartition("/")[2])
    if known and term.kind in TERMS.values():
        hearing.evidence.state("term_kind", {term.name: term.kind}, Origin(FLAGS, "--term"))
        hearing.evidence.state("term_kind", {term.name: known}, Origin(NO_CHOICE, entry.cite("func")))


def _sensor_term(hearing: Hearing, name: str, entry: Section) -> TrainedTerm:
    """Return the term of one of MuJoCo's sensors, which training's model defines and the description may."""
    sensor = entry.get("params.sensor_name", str).rpartition("/")[2]
    term = described_sensor(hearing, sensor, entry.where)
    if term is None and sensor in STOCK_SENSORS:
        hearing.draft.warnings.append(
            f"{entry.cite()} reads the sensor {sensor}, which {hearing.source.robot.path.name} lacks. Assumed: it is "
            "at the base's origin, in the base's axes."
        )
        return TrainedTerm(STOCK_SENSORS[sensor])
    return term if term is not None and term.kind else translate(hearing, name, {}, entry.where)


def _read_params(hearing: Hearing, env: Section, term: TrainedTerm, entry: Section) -> None:
    if entry.get("params.asset_cfg.name", str, "robot") != "robot":
        raise entry.where.error("observes another asset than the robot. Pass --term to read it from a topic.")
    if term.reads_joints:
        term.joints = _chosen_joints(hearing, entry)
    elif term.kind == "gait_phase":
        if "params.period" in entry:
            hearing.evidence.state(
                "gait_period", entry.get("params.period", Positive), entry.origin("params.period")
            )
        stops = is_mjlab(env) and entry.get("params.command_name", str, "")
        term.params = {"still_below": MJLAB_STILL} if stops else {}
    elif term.kind == "last_action":
        if entry.get("params.action_name", str, "") and len(list((env / "actions").maps())) > 1:
            term.params = {"values": _action_places(hearing, env, entry)}
    elif term.kind == "goal" or term.kind.startswith("motion_"):
        state_command(hearing, term, env / "commands" / entry.get("params.command_name", str))


def _action_places(hearing: Hearing, env: Section, entry: Section) -> list[int]:
    """Return the indices, in the whole action, of the one action term that `entry` observes."""
    where = entry.where / "params.action_name"
    if is_mjlab(env):
        raise where.error("picks one of several actions, which is not supported")
    first = 0
    for name, action in (env / "actions").maps():
        joints = select(action, "joint_names", hearing.joints)
        width = action_width(action, action_type(action, "class_type"), joints)
        if name == entry.get("params.action_name", str):
            return list(range(first, first + width))
        first += width
    raise where.error("names none of the actions")


def _chosen_joints(hearing: Hearing, entry: Section) -> list[str]:
    joints = hearing.joints
    indices = entry.get("params.asset_cfg.joint_ids", Any, None)
    if "params.asset_cfg.joint_names" in entry:
        return select(entry / "params.asset_cfg", "joint_names", joints)
    if not isinstance(indices, list) or None in indices:  # Python's slice(None) is saved as three nulls
        if isinstance(indices, list) and len(indices) == 3:
            return joints[slice(*entry.get("params.asset_cfg.joint_ids", tuple[int | None, ...]))]
        return joints
    return hearing.joints_by_index(entry, "params.asset_cfg.joint_ids")


def state_command(hearing: Hearing, term: TrainedTerm, command: Section) -> None:
    """State the goal or the motion that `term` observes, and adapt the term to it."""
    if "anchor_body_name" in command:
        term.kind = MOTION_COMMAND if term.kind == "goal" else term.kind
        anchor = command.get("anchor_body_name", str)
        hearing.evidence.state("motion_anchor", anchor, command.origin("anchor_body_name"))
        return
    ranges = command / ("limit_ranges" if "limit_ranges" in command else "ranges")  # a curriculum's last
    if hearing.commands and command.where not in hearing.commands:
        raise command.where.error("is a second command. Pass --term to read one of them from a topic.")
    hearing.commands.add(command.where)
    if "lin_vel_x" in ranges:
        hearing.state_velocity_goal(ranges)
        if "velocity_ranges" in command:
            _state_ranges_by_terrain(hearing, command / "velocity_ranges")
        return
    if "pos_z" not in ranges:
        raise command.where.error("is neither a velocity nor a pose. Pass --term to read it from a topic.")
    bounds = list(zip(*(ranges.get(f"pos_{axis}", tuple[float, float]) for axis in "xyz"), strict=True))
    if "pitch" in ranges:
        bounds.append(
            tuple(sum(ranges.get(axis, tuple[float, float])) / 2 for axis in ("roll", "pitch", "yaw"))
        )
    hearing.evidence.state("goal", "pose", ranges.origin())
    hearing.evidence.state("goal_range", bounds, ranges.origin())
    if command.get("make_quat_unique", bool, False):
        term.params = {"positive_w": True}
    body = command.get("body_name", str, "")
    if body in hearing.source.robot.frames:
        hearing.draft.set("gates.task.type", "reach")
        hearing.draft.set("gates.task.frame", body, command.cite("body_name"))
    else:
        command.set_aside(
            "body_name", f"{hearing.source.robot.path.name} has no such link, so set gates.task"
        )


def _state_ranges_by_terrain(hearing: Hearing, terrains: Section) -> None:
    """State the goal's range from InstinctLab's ranges for each kind of terrain, which override the general one."""
    ends = np.array(
        [[each.get(axis, tuple[float, float]) for axis in VELOCITY_AXES] for _, each in terrains.maps()]
    )
    if ends.size:
        bounds = ends.min(axis=(0, 2), initial=0).tolist(), ends.max(axis=(0, 2), initial=0).tolist()
        hearing.evidence.state("goal_range", bounds, terrains.origin())

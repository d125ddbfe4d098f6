"""Isaac Lab's IO descriptors, which give the joint order that `env.yaml` lacks."""

from __future__ import annotations

from typing import Any

from sim2real_ros.lab.importing.action_parts import ActionPart, Bound, set_action
from sim2real_ros.lab.importing.draft import Draft, Term, shaped
from sim2real_ros.lab.importing.section import Section
from sim2real_ros.lab.importing.source import TrainerFiles, conflict
from sim2real_ros.lab.importing.trainers.isaac_env import read_isaac_env
from sim2real_ros.lab.importing.trainers.isaac_names import TERMS, action_type, short_name
from sim2real_ros.policy.contract import Numbers
from sim2real_ros.robot.quantities import Period

_GOALS = {3: "velocity", 7: "pose"}


def read_isaac_descriptors(source: TrainerFiles) -> Draft:
    """Return a draft from the descriptors, or from `env.yaml` in their joint order if it is there too."""
    file = source.files["descriptors"]
    robot = file / "articulations.robot"
    names = robot.get("joint_names", tuple[str, ...])
    place = robot.cite("joint_names")
    joints = source.stated_order(names, robot.where / "joint_names", place)
    pose = robot.numbers("default_joint_pos", len(joints))
    # env.yaml says more: descriptors leave out terms that have none, and the gains of explicit actuators.
    draft = read_isaac_env(source, (joints, place)) if "env" in source.files else Draft("isaac_lab")
    source.set_period(draft, (file.get("scene.dt", Period), file.cite("scene.dt")))
    if "env" in source.files:
        for (name, ours), theirs in zip(draft.by_joint("policy.default_pose").items(), pose, strict=True):
            if abs(ours - theirs) > 1e-3:
                first = f"{ours:g}", draft.notes["policy.default_pose"]
                raise conflict(f"the default pose of {name}", first, (f"{theirs:g}", robot.cite()))
        return draft
    draft.set_joints(joints, place)
    draft.set_by_joint("policy.default_pose", _as_typed(pose), robot.cite("default_joint_pos"))
    gains = {
        "kp": robot.numbers("default_joint_stiffness", len(joints)),
        "kd": robot.numbers("default_joint_damping", len(joints)),
    }
    stated = any(gains["kp"] + gains["kd"])  # all zero where the actuators are explicit
    for gain, values in gains.items():
        source.set_gain(draft, gain, _as_typed(values) if stated else None, robot.cite())
    terms = [_term(source, draft, entry) for entry in file.items("observations.policy")]
    note = f"{file.cite('observations.policy')}, which leaves out any term that has no descriptor"
    draft.set("policy.observations", terms, note)
    parts = [_action(source, entry) for entry in file.items("actions")]
    set_action(draft, parts, Section({}, file.where / "actions"))
    return draft


def _as_typed(values: list[float]) -> list[float]:
    """Return the numbers that were typed, before they passed through single precision."""
    return [float(f"{value:.7g}") for value in values]


def _term(source: TrainerFiles, draft: Draft, entry: Section) -> Term:
    if entry.get("extras.modifiers", Any, None):
        raise (entry.where / "extras.modifiers").error("are code, and cannot be imported")
    term = source.translate(draft, short_name(entry, "full_path"), TERMS, entry.where)
    if term["term"].startswith("joint_"):
        joints = source.named(entry.get("joint_names", tuple[str, ...]), entry.where / "joint_names")
        if joints != draft.joints:
            term["params"] = {"joints": joints}
    elif term["term"] == "goal":
        (size,) = entry.get("shape", tuple[int])
        if "policy.goal" in draft.values:
            raise entry.where.error("is a second command, and only one is supported")
        draft.set_velocity_goal(None)
        goal = {"type": _GOALS[size]} if size in _GOALS else {"type": "array", "size": size}
        draft.set("policy.goal", goal)
        draft.warnings.append(
            f"{entry.cite()} does not say what its command is. Assumed from its {size} values: "
            f"{_GOALS.get(size, 'array')}. env.yaml in the same folder would settle it, and give its range."
        )
    length = entry.get("overloads.history_length", int, 0)
    if length > 1 and not entry.get("overloads.flatten_history_dim", bool, True):
        draft.set("policy.history.layout", "frame_major", entry.cite("overloads.flatten_history_dim"))
    scale = entry.get("overloads.scale", float | Numbers, 1.0)
    scale = _as_typed(list(scale) if isinstance(scale, tuple) else [scale])
    return shaped(term, scale, entry.get("overloads.clip", tuple[Bound, Bound], None), length)


def _action(source: TrainerFiles, entry: Section) -> ActionPart:
    joints = source.named(entry.get("joint_names", tuple[str, ...]), entry.where / "joint_names")
    kind = action_type(entry, "full_path")
    clips = entry.get("clip", tuple[tuple[Bound, Bound], ...], ())
    if clips and (len(clips) != len(joints) or kind == "position_increment"):
        raise (entry.where / "clip").error(
            "needs one range for each joint, of an action that is not relative"
        )
    flat = Section({key: _first_environment(value) for key, value in entry.data.items()}, entry.where)
    scale = flat.numbers("scale", len(joints), 1.0)
    offset = flat.numbers("offset", len(joints), 0.0)
    return ActionPart(
        kind, joints, _as_typed(scale), _as_typed(offset), dict(zip(joints, clips, strict=False))
    )


def _first_environment(value: Any) -> Any:
    """Return the first row of a nested list: a scale by joint keeps the axis of environments."""
    if isinstance(value, list) and value and isinstance(value[0], list):
        return value[0]
    return value

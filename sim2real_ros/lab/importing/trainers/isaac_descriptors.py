"""Isaac Lab's IO descriptors, which give the joint order that `env.yaml` lacks."""

from __future__ import annotations

from typing import Any

from sim2real_ros.lab.importing.action_parts import (
    FROM_MEASURED,
    GROUP_TYPES,
    ActionPart,
    Bound,
    state_action,
)
from sim2real_ros.lab.importing.evidence import Reading
from sim2real_ros.lab.importing.facts import NO_CLIP
from sim2real_ros.lab.importing.joint_order import OrderClues
from sim2real_ros.lab.importing.section import Section
from sim2real_ros.lab.importing.source import TrainerFiles
from sim2real_ros.lab.importing.statements import Hearing
from sim2real_ros.lab.importing.trained_terms import (
    TrainedTerm,
    oldest_first,
    state_processing,
    state_terms,
    translate,
)
from sim2real_ros.lab.importing.trainers.isaac_dialects import assume_older_order
from sim2real_ros.lab.importing.trainers.isaac_names import TERMS, action_type, short_name
from sim2real_ros.policy.contract import Numbers
from sim2real_ros.robot.quantities import Period

HARMLESS = (
    *(
        "*.name",
        "*.shape",
        "*.dtype",
        "*.mdp_type",
        "*_type",
        "*.extras",
        "*.extras.*",
        "*.flatten_history_dim",
    ),
    *("*.joint_pos_offsets", "*.default_joint_pos_limits", "scene.physics_dt", "scene.decimation"),
    "observations.*critic*",
)
_GOALS = {3: "velocity", 7: "pose"}


def find_order(source: TrainerFiles, clues: OrderClues) -> None:
    """Add the order that the descriptors state."""
    robot = source.files["descriptors"] / "articulations.robot"
    clues.stated.append(Reading(source.joints_at(robot, "joint_names"), robot.origin("joint_names")))


def state_descriptors(hearing: Hearing) -> None:
    """State all that the descriptors give."""
    file = hearing.source.files["descriptors"]
    robot = file / "articulations.robot"

    def column(key: str) -> dict[str, float]:
        return hearing.by_joint(_as_typed(robot.numbers(key, len(hearing.joints))))

    hearing.evidence.state("period", file.get("scene.dt", Period), file.origin("scene.dt"))
    hearing.evidence.state("default_pose", column("default_joint_pos"), robot.origin("default_joint_pos"))
    keys = ("default_joint_stiffness", "default_joint_damping")
    hearing.state_exported_gains(
        column(keys[0]), column(keys[1]), (robot.origin(keys[0]), robot.origin(keys[1]))
    )
    if "default_joint_armature" in robot and "simulation.armature" not in hearing.draft.values:
        armature = list(column("default_joint_armature").values())
        hearing.draft.set_by_joint("simulation.armature", armature, robot.cite("default_joint_armature"))
    if "env" not in hearing.source.files:
        assume_older_order(hearing, file)
    _state_observations(hearing, file)
    if hearing.evidence.first("action_groups"):
        file.set_aside("actions", "descriptors hold only part of an IK or binary action")
        return
    parts = [_action(hearing.source, entry) for entry in file.items("actions")]
    state_action(hearing, parts, Section({}, file.where / "actions"))


def _as_typed(values: list[float]) -> list[float]:
    """Return the numbers that were typed, before they passed through single precision."""
    return [float(f"{value:.7g}") for value in values]


def _state_observations(hearing: Hearing, file: Section) -> None:
    entries = file.items("observations.policy")
    listed = hearing.evidence.first("observations")
    if listed is not None and len(entries) < len(listed) - 1:
        file.set_aside("observations.policy", "it leaves out terms that have no descriptor")
        return
    terms = [_term(hearing, entry) for entry in entries]
    stacked = [entry for entry in entries if entry.get("overloads.history_length", int, 0) > 1]
    flat = all(entry.get("overloads.flatten_history_dim", bool, True) for entry in stacked)
    origin = file.origin("observations.policy", ", which leaves out any term that has no descriptor")
    state_terms(hearing, terms, origin, names_are_code=True)
    state_processing(hearing, terms, origin, "term_major" if flat else "frame_major", "first", False)


def _term(hearing: Hearing, entry: Section) -> TrainedTerm:
    if entry.get("extras.modifiers", Any, None):
        raise (entry.where / "extras.modifiers").error("are code, and cannot be imported")
    term = translate(hearing, short_name(entry, "full_path"), TERMS, entry.where)
    if term.reads_joints:
        term.joints = hearing.source.joints_at(entry, "joint_names")
    elif term.kind == "goal" and "env" not in hearing.source.files:
        if hearing.commands:
            raise entry.where.error("is a second command, and only one is supported")
        hearing.commands.add(entry.where)
        (size,) = entry.get("shape", tuple[int])
        note = (
            f"{entry.cite()} does not say what its command is. Assumed from its {size} values: "
            f"{_GOALS.get(size, 'array')}. env.yaml in the same folder would settle it, and give its range."
        )
        hearing.evidence.assume("goal", _GOALS.get(size, f"array:{size}"), entry.origin(), note)
    scale = entry.get("overloads.scale", float | Numbers, 1.0)
    term.scale = _as_typed(list(scale)) if isinstance(scale, tuple) else _as_typed([scale])[0]
    term.clip = entry.get("overloads.clip", tuple[Bound, Bound], NO_CLIP)
    term.lags = oldest_first(entry.get("overloads.history_length", int, 0))
    return term


def _action(source: TrainerFiles, entry: Section) -> ActionPart:
    joints = source.joints_at(entry, "joint_names")
    kind = action_type(entry, "full_path")
    if kind in GROUP_TYPES:
        raise entry.where.error(
            f"is a {kind} action, of which descriptors hold only part. Put training's env.yaml in the same folder."
        )
    clips = entry.get("clip", tuple[tuple[Bound, Bound], ...], ())
    if clips and (len(clips) != len(joints) or kind == FROM_MEASURED):
        raise (entry.where / "clip").error(
            "needs one range for each joint, of an action that is not relative"
        )
    flat = Section(
        {key: _first_environment(entry.get(key, Any, None)) for key in ("scale", "offset")}, entry.where
    )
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

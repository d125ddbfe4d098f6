"""rl_sar's `config.yaml`, over the robot's `base.yaml`."""

from __future__ import annotations

from pathlib import Path
from typing import Any, Literal

from sim2real_ros.lab.importing.evidence import Reading
from sim2real_ros.lab.importing.facts import NO_CLIP
from sim2real_ros.lab.importing.joint_order import OrderClues
from sim2real_ros.lab.importing.robot_identity import state_robot
from sim2real_ros.lab.importing.section import Section
from sim2real_ros.lab.importing.source import TrainerFiles
from sim2real_ros.lab.importing.statements import Hearing
from sim2real_ros.lab.importing.trained_terms import state_processing, state_terms, translate
from sim2real_ros.lab.importing.trainers.unitree_motors import add_usual_order
from sim2real_ros.robot.quantities import Count, Period, Positive

HARMLESS = ("*.model_name", "*.framework", "*.joint_controller_names", "*.observations_history_priority")
_TERMS = {
    "lin_vel": "base_lin_vel",
    # All of these end in the base frame.
    **dict.fromkeys(("ang_vel", "ang_vel_body", "ang_vel_world"), "base_ang_vel"),
    "gravity_vec": "projected_gravity",
    "commands": "goal",
    "dof_pos": "joint_pos_rel",
    "dof_vel": "joint_vel",
    "actions": "last_action",
}
_COLUMNS = {"default_pose": "default_dof_pos", "kp": "rl_kp", "kd": "rl_kd", "action_scale": "action_scale"}
_SCALES = {
    "base_lin_vel": "lin_vel_scale",
    "base_ang_vel": "ang_vel_scale",
    "joint_pos_rel": "dof_pos_scale",
    "joint_vel": "dof_vel_scale",
}


def _holder(source: TrainerFiles, key: str) -> Section:
    """Return the section that gives `key`. The policy's own overrides the robot's."""
    own, *others = [
        next(source.files[role].maps())[1] for role in ("rl_sar", "rl_sar_base") if role in source.files
    ]
    for base in others:
        if key in base and key not in own:
            return base
        if base.peek(key) == own.peek(key):
            base.get(key, Any, None)
        else:
            base.set_aside(key, f"{Path(own.where.file).name} overrides it")
    return own


def find_order(source: TrainerFiles, clues: OrderClues) -> None:
    """Add the order that `joint_mapping` makes of the robot's names."""
    mapped = _holder(source, "joint_mapping")
    named = _holder(source, "joint_names")
    mapping = mapped.get("joint_mapping", tuple[int, ...])
    clues.sizes.append((len(mapping), mapped.origin("joint_mapping")))
    counted = _holder(source, "num_of_dofs")
    if "num_of_dofs" in counted:
        clues.sizes.append((counted.get("num_of_dofs", Count), counted.origin("num_of_dofs")))
    if "joint_names" not in named:
        clues.lacking = f"{mapped.where.file} names no joints, and no base.yaml in a folder above it does."
        add_usual_order(source, clues, mapping, mapped.origin("joint_mapping"))
        for key in ("default_dof_pos", "rl_kp"):
            clues.columns.append(
                (_holder(source, key).numbers(key, len(mapping)), _holder(source, key).origin(key))
            )
        return
    names = named.get("joint_names", tuple[str, ...])
    if not all(0 <= index < len(names) for index in mapping):
        raise (mapped.where / "joint_mapping").error(f"must lie between 0 and {len(names) - 1}")
    joints = source.named([names[index] for index in mapping], named.where / "joint_names")
    clues.stated.append(
        Reading(joints, mapped.origin("joint_mapping", f", over {named.cite('joint_names')}"))
    )


def state_rl_sar(hearing: Hearing) -> None:
    """State all that rl_sar's files give."""
    source = hearing.source
    evidence = hearing.evidence
    joints = hearing.joints
    stepped = _holder(source, "dt")
    if "dt" in stepped:
        period = stepped.get("dt", Period) * _holder(source, "decimation").get("decimation", Count)
        evidence.state("period", period, stepped.origin("dt", " × decimation"))
    for fact, key in _COLUMNS.items():
        hearing.state_column(fact, _holder(source, key), key)
    wheeled = _holder(source, "wheel_indices")
    wheels = hearing.joints_by_index(wheeled, "wheel_indices") if "wheel_indices" in wheeled else []
    own = _holder(source, "observations")
    state_robot(hearing, own.where.field, own.origin())
    evidence.state("action_order", joints, own.origin())
    types = {name: "velocity" if name in wheels else "position" for name in joints}
    evidence.state("action_type", types, wheeled.origin("wheel_indices") if wheels else own.origin())
    _state_action_clip(hearing, own)
    _state_observations(hearing, own, wheels)
    limited = _holder(source, "torque_limits")
    if "torque_limits" in limited:
        efforts = hearing.by_joint(limited.numbers("torque_limits", len(joints)))
        hearing.state_limits("effort", efforts, limited.cite("torque_limits"))


def _state_action_clip(hearing: Hearing, file: Section) -> None:
    keys = ("clip_actions_lower", "clip_actions_upper")
    clips = dict.fromkeys(hearing.joints, NO_CLIP)
    if all(file.peek(key) for key in keys):
        low, high = (file.numbers(key, len(clips)) for key in keys)
        clips = dict(zip(clips, zip(low, high, strict=True), strict=True))
    hearing.evidence.state("action_clip", clips, file.origin(keys[0]))


def _state_observations(hearing: Hearing, file: Section, wheels: list[str]) -> None:
    terms = []
    bound = file.get("clip_obs", Positive)
    lags = file.get("observations_history", tuple[int, ...], ())
    for index, name in enumerate(file.get("observations", tuple[str, ...])):
        term = translate(hearing, name, _TERMS, file.where / "observations" / index)
        scale = file.get(_SCALES[term.kind], float) if term.kind in _SCALES else 1.0
        if term.kind == "goal":
            scale = file.numbers("commands_scale", 3)
        elif term.kind == "joint_pos_rel":  # a wheel's angle is hidden from the policy
            scale = [0.0 if joint in wheels else scale for joint in hearing.joints]
        term.scale = scale
        term.clip = (-bound, bound)
        term.lags = list(lags or [0])
        term.joints = hearing.joints if term.reads_joints else None
        terms.append(term)
    layout = "term_major"
    if lags and file.get("observations_history_priority", Literal["time", "term"]) == "time":
        layout = "frame_major"
    state_terms(hearing, terms, file.origin("observations"))
    state_processing(hearing, terms, file.origin(remark=", as rl_sar reads it"), layout, "zero", True)
    hearing.check_frame_size(file, "num_observations", max(len(lags), 1))

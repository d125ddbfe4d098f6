"""holosoma: the model's metadata, and the experiment's settings in it or in `holosoma_config.yaml`."""

from __future__ import annotations

from typing import Any, Literal

from sim2real_ros.inputs.errors import Where
from sim2real_ros.lab.importing.action_parts import Bound, state_position_action
from sim2real_ros.lab.importing.evidence import Origin, Reading
from sim2real_ros.lab.importing.facts import NO_CLIP
from sim2real_ros.lab.importing.joint_order import OrderClues
from sim2real_ros.lab.importing.known_robots import G1
from sim2real_ros.lab.importing.section import Section
from sim2real_ros.lab.importing.source import TrainerFiles
from sim2real_ros.lab.importing.statements import Hearing
from sim2real_ros.lab.importing.template import observation_size
from sim2real_ros.lab.importing.trained_terms import (
    MOTION_COMMAND,
    TrainedTerm,
    oldest_first,
    state_processing,
    state_terms,
    translate,
)
from sim2real_ros.lab.importing.trainers.isaac_names import short_name
from sim2real_ros.policy.contract import Numbers
from sim2real_ros.robot.quantities import Count, PerJoint, Positive

_LEARNING = "env_class training algo logger nightly eval_overrides reward termination curriculum"
_NOISE_NAMES_AND_SOLVER = """
    robot_urdf* wandb* iteration *.heading *.noise *.enable_noise *.concatenate *critic* *simulator.* *terrain
    *command.* *robot.*_names *robot.*_name *robot.num_* *robot.*_dim *robot.*_size *robot.*_bodies *robot.*_on
    *robot.bridge *robot.asset.* *.init_state.*
"""
HARMLESS = (
    *_LEARNING.split(),
    *(f"experiment_config.{name}" for name in _LEARNING.split()),
    *_NOISE_NAMES_AND_SOLVER.split(),
)
_AXES = ("lin_vel_x", "lin_vel_y", "ang_vel_yaw")
_TERMS = {
    **{name: name for name in ("base_lin_vel", "base_ang_vel", "projected_gravity", MOTION_COMMAND)},
    **dict.fromkeys(("command_lin_vel", "command_ang_vel"), "goal"),
    **dict.fromkeys(("sin_phase", "cos_phase"), "gait_phase"),
    "dof_pos": "joint_pos_rel",
    "dof_vel": "joint_vel",
    "actions": "last_action",
    "motion_ref_ori_b": "motion_anchor_orientation",
}
_CLOCK = {"offsets": [0.0, 0.5], "still_below": 0.01, "still_test": "speed_and_yaw", "still_phase": 0.5}
_PARAMS: dict[str, dict[str, Any]] = {
    "command_lin_vel": {"values": [0, 1]},
    "command_ang_vel": {"values": [2]},
    "sin_phase": {"order": "sin", **_CLOCK},
    "cos_phase": {"order": "cos", **_CLOCK},
}

# Its stock experiments for the G1, for a model that was exported without its settings.
_STOCK = Origin("preset", "holosoma's stock G1 experiment")
_STOCK_POSE = {
    "*": 0.0,
    "*_hip_pitch_*": -0.312,
    "*_knee_*": 0.669,
    "*_ankle_pitch_*": -0.363,
    "*_shoulder_pitch_*": 0.2,
    "left_shoulder_roll_*": 0.2,
    "right_shoulder_roll_*": -0.2,
    "*_elbow_*": 0.6,
}
_STOCK_ARMATURE = {  # kg·m²
    "*": 0.003609725,
    **dict.fromkeys(("*_wrist_pitch_*", "*_wrist_yaw_*"), 0.00425),
    **dict.fromkeys(("*_ankle_*", "waist_*"), 0.00721945),
    **dict.fromkeys(("*_hip_*", "waist_yaw_*"), 0.01017752),
    **dict.fromkeys(("*_hip_roll_*", "*_knee_*"), 0.025101925),
}
_JOINT_TERMS = {"actions": 1.0, "dof_pos": 1.0}
_WALKING = dict.fromkeys(
    ("command_ang_vel", "command_lin_vel", "cos_phase", "sin_phase", "projected_gravity"), 1.0
)
_TRACKING = dict.fromkeys((MOTION_COMMAND, "motion_ref_ori_b"), 1.0)
_STOCK_TASKS = {  # by the observation's size: each term's scale, and the action's
    100: ({**_JOINT_TERMS, **_WALKING, "base_ang_vel": 0.25, "dof_vel": 0.05}, 0.25),
    154: ({**_JOINT_TERMS, **_TRACKING, "base_ang_vel": 1.0, "dof_vel": 1.0}, 1.0),
}


def find_order(source: TrainerFiles, clues: OrderClues) -> None:
    """Add the order that `holosoma_config.yaml` states."""
    _add_order(source, clues, source.files["holosoma"], "robot.dof_names")


def find_metadata_order(source: TrainerFiles, clues: OrderClues) -> None:
    """Add each order that the metadata states."""
    file = source.files["holosoma_metadata"]
    _add_order(source, clues, file, "dof_names")
    if "experiment_config" in file:
        _add_order(source, clues, file / "experiment_config", "robot.dof_names")


def _add_order(source: TrainerFiles, clues: OrderClues, file: Section, key: str) -> None:
    clues.stated.append(Reading(source.joints_at(file, key), file.origin(key)))


def state_config(hearing: Hearing) -> None:
    """State all that `holosoma_config.yaml` gives."""
    _state_experiment(hearing, hearing.source.files["holosoma"])


def state_metadata(hearing: Hearing) -> None:
    """State all that the metadata gives. Without the experiment's settings, assume the stock ones."""
    file = hearing.source.files["holosoma_metadata"]
    if "experiment_config" in file:
        _state_experiment(hearing, file / "experiment_config")
    elif "holosoma" not in hearing.source.files:
        _assume_stock(hearing)
    for fact in ("kp", "kd", "action_scale"):
        if fact in file:
            hearing.state_column(fact, file, fact)
    if "command_ranges" in file:
        hearing.state_velocity_goal(file / "command_ranges", _AXES)


def _assume_stock(hearing: Hearing) -> None:
    model = hearing.source.model
    evidence = hearing.evidence
    size = observation_size(model)
    if set(hearing.joints) != set(G1) or size not in _STOCK_TASKS:
        raise Where(model.path).error(
            "was exported by holosoma without its experiment's settings, and is not one of its stock G1 tasks. "
            "Import the run's folder, with its holosoma_config.yaml."
        )
    scales, action_scale = _STOCK_TASKS[size]
    hearing.draft.warnings.append(
        f"{model.path.name} gives only joints, gains and commands. Assumed, from {_STOCK.place}: the period, the "
        "default pose, the terms, all scales and the physics. If you changed any, import the run's folder, with its "
        "holosoma_config.yaml."
    )
    evidence.assume("period", 0.02, _STOCK)
    evidence.assume("gait_period", 1.0, _STOCK)
    evidence.assume("motion_anchor", "torso_link", _STOCK)
    evidence.assume(
        "default_pose", hearing.by_joint(PerJoint(_STOCK_POSE).resolve(hearing.joints).tolist()), _STOCK
    )
    evidence.assume("action_order", hearing.joints, _STOCK)
    evidence.assume("action_type", dict.fromkeys(hearing.joints, "position"), _STOCK)
    evidence.assume("action_scale", dict.fromkeys(hearing.joints, action_scale), _STOCK)
    armature = PerJoint(_STOCK_ARMATURE).resolve(hearing.joints).tolist()
    hearing.draft.set_by_joint("simulation.armature", armature, _STOCK.place)
    hearing.draft.set("simulation.self_collision", False, _STOCK.place)
    terms = []
    for name in sorted(scales):
        terms.append(_term(hearing, name, Where(model.path)))
        terms[-1].scale = scales[name]
    state_terms(hearing, terms, _STOCK)


def _term(hearing: Hearing, name: str, where: Where) -> TrainedTerm:
    term = translate(hearing, name, _TERMS, where)
    if term.kind == _TERMS.get(name):
        term.params = _PARAMS.get(name)
    return term


def _state_experiment(hearing: Hearing, config: Section) -> None:
    evidence = hearing.evidence
    steps = config / "simulator.config.sim"
    period = steps.get("control_decimation", Count) / steps.get("fps", Positive)
    evidence.state("period", period, steps.origin("control_decimation", " / fps"))
    robot = config / "robot"
    pose = robot.get("init_state.default_joint_angles", dict[str, float])
    where = robot.where / "init_state.default_joint_angles"
    named = dict(zip(hearing.source.named(list(pose), where), pose.values(), strict=True))
    evidence.state("default_pose", named, robot.origin("init_state.default_joint_angles"))
    _state_control(hearing, robot)
    _set_physics(hearing, robot)
    _state_observations(hearing, config / "observation")
    for _, term in (config / "action.terms").maps() if "action.terms" in config else ():
        if short_name(term, "func") != "JointPositionActionTerm":
            raise (term.where / "func").error("is not supported. Known: JointPositionActionTerm.")
        if term.get("scale", float, 1.0) != 1:
            term.set_aside("scale", "robot.control.action_scale is")
    for _, term in (config / "command.setup_terms").maps() if "command.setup_terms" in config else ():
        if "params.gait_period" in term:
            evidence.state(
                "gait_period", term.get("params.gait_period", Positive), term.origin("params.gait_period")
            )
        if "params.command_ranges" in term:
            hearing.state_velocity_goal(term / "params.command_ranges", _AXES)
        if "params.motion_config.body_name_ref" in term:
            (anchor,) = term.get("params.motion_config.body_name_ref", tuple[str])
            evidence.state("motion_anchor", anchor, term.origin("params.motion_config.body_name_ref"))


def _state_control(hearing: Hearing, robot: Section) -> None:
    control = robot / "control"
    joints = hearing.joints
    control.get("control_type", Literal["P"], "P")
    gains = {}
    for fact, key in (("kp", "stiffness"), ("kd", "damping")):
        by_part = control.get(key, dict[str, float])  # the last key that is a part of a joint's name counts
        gains[fact] = {name: value for name in joints for part, value in by_part.items() if part in name}
        hearing.evidence.state(fact, gains[fact], control.origin(key))
    efforts = hearing.by_joint(robot.numbers("dof_effort_limit_list", len(joints)))
    if control.get("clip_torques", bool, True):
        hearing.state_limits("effort", efforts, robot.cite("dof_effort_limit_list"))
    scale = dict.fromkeys(joints, control.get("action_scale", float))
    if control.get("action_scales_by_effort_limit_over_p_gain", bool, False):
        kp = gains["kp"]
        scale = {name: scale[name] * efforts[name] / kp[name] if kp.get(name) else 0.0 for name in joints}
    state_position_action(hearing, scale, control.origin("action_scale"))
    bound = control.get("action_clip_value", Positive, None)
    if control.get("clip_actions", bool, False) and bound is not None:
        hearing.evidence.state(
            "action_clip", dict.fromkeys(joints, (-bound, bound)), control.origin("clip_actions")
        )
        hearing.draft.set("policy.action.feed_back", "raw")


def _set_physics(hearing: Hearing, robot: Section) -> None:
    size = len(hearing.joints)
    for ours, key in (("armature", "dof_armature_list"), ("joint_friction", "dof_joint_friction_list")):
        if key in robot:
            hearing.draft.set_by_joint(f"simulation.{ours}", robot.numbers(key, size), robot.cite(key))
    if "dof_vel_limit_list" in robot:
        speeds = hearing.by_joint(robot.numbers("dof_vel_limit_list", size))
        hearing.state_limits("velocity", speeds, robot.cite("dof_vel_limit_list"))
    key = "asset.enable_self_collisions"
    if key in robot:
        hearing.draft.set("simulation.self_collision", robot.get(key, bool), robot.cite(key))


def _state_observations(hearing: Hearing, section: Section) -> None:
    """State the actor's terms, which holosoma joins in the alphabetical order of their names."""
    group = section / "groups.actor_obs"
    lags = oldest_first(group.get("history_length", int, 1))
    terms = []
    for name, entry in sorted((group / "terms").maps(), key=lambda pair: pair[0]):
        function = short_name(entry, "func")
        term = _term(hearing, name if name in hearing.source.answers.terms else function, entry.where)
        term.scale = entry.get("scale", float | Numbers, 1.0)
        term.clip = entry.get("clip", tuple[Bound, Bound], NO_CLIP)
        term.lags = lags
        terms.append(term)
    origin = group.origin(remark=", in alphabetical order")
    state_terms(hearing, terms, origin, names_are_code=True)
    state_processing(hearing, terms, origin, "term_major", "zero", True)

"""`params/env.yaml` of Isaac Lab, and of mjlab, which keeps the same managers under other keys."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

from sim2real_ros.lab.importing.action_parts import (
    FROM_MEASURED,
    GROUP_TYPES,
    ActionPart,
    Bound,
    state_action,
)
from sim2real_ros.lab.importing.evidence import Reading
from sim2real_ros.lab.importing.facts import plain
from sim2real_ros.lab.importing.joint_order import OrderClues, against_mujoco, against_physx
from sim2real_ros.lab.importing.robot_identity import state_robot
from sim2real_ros.lab.importing.section import Section
from sim2real_ros.lab.importing.source import TrainerFiles
from sim2real_ros.lab.importing.statements import Hearing
from sim2real_ros.lab.importing.trainers.isaac_dialects import (
    is_mjlab,
    note_own_code,
    robot_section,
    state_quaternion_order,
)
from sim2real_ros.lab.importing.trainers.isaac_groups import group_part
from sim2real_ros.lab.importing.trainers.isaac_names import (
    action_type,
    by_first_pattern,
    by_pattern,
    matches,
    other_names,
    select,
    unmatched,
)
from sim2real_ros.lab.importing.trainers.isaac_physics import state_physics
from sim2real_ros.lab.importing.trainers.isaac_terms import state_observations
from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.quantities import Period

_LEARNING_AND_DISPLAY = """
    rewards terminations curriculum metrics recorders viewer video_recorders seed log_dir io_descriptors*
    export_io_descriptors episode_length_s is_finite_horizon auto_reset scale_rewards_by_dt class_type
    ui_window_class_type *rerender* wait_for_textures xr teleop_devices isaac_teleop *debug_vis *visualizer*
    *.viz
"""
_SOLVER_AND_SCENE = """
    sim.phys* sim.render* sim.device sim.use_* sim.*log* sim.enable_* sim.create_* sim.n* sim.contact_* sim.ls_*
    sim.broadphase* sim.mujoco.[cijlst]* scene.num_envs scene.env_spacing scene.lazy_* scene.replicate_*
    scene.filter_* scene.extent scene.clone_* scene.*light scene.ground scene.terrain scene.terrain.*
    scene.contact_* scene.sensors *.prim_path *.collision_group *.soft_joint_pos_limit_factor *.sort_actuators
    *robot*.class_type scene.*.class_type *_marker *.spec_fn *.lights *.cameras *.textures *.materials *.meshes
    *.init_state.pos *.init_state.rot *.spawn.func *.spawn.vis* *.spawn.copy_from_source *.spawn.*usd*
    *.spawn.asset_path *.spawn.activate_* *.spawn.make_* *.spawn.*.max_* *.spawn.*.solver_* *.spawn.*_threshold
    *.spawn.joint_drive *.spawn.collider_type *.spawn.merge_* *.spawn.replace_* *.spawn.physics_material_path
    *.transmission_type
"""
_CRITIC_NOISE_AND_SAMPLING = """
    observations.*critic* observations.*.noise observations.*.enable_corruption observations.*.nan_*
    observations.*.concatenate_* *.flatten_history_dim *.delay_per_env* *.params.biased commands.*.class_type
    commands.*.resampling_* commands.*.rel_* commands.*.*_range *.adaptive_* commands.*.sampling_mode
    commands.*.heading_* commands.*.heading *.asset_name *.entity_name commands.*.ranges commands.*.motion_file
    commands.*.body_names observations.*.sensor_cfg
"""
HARMLESS = tuple((_LEARNING_AND_DISPLAY + _SOLVER_AND_SCENE + _CRITIC_NOISE_AND_SAMPLING).split())


def find_order(source: TrainerFiles, clues: OrderClues) -> None:
    """Add what the file says of the joint order. It seldom states it, and often rules some orders out."""
    env = source.files["env"]
    robot = robot_section(env)
    ordering = robot.get("joint_ordering", Any, None)
    engine = str(ordering or env.peek("sim.physics.class_type")).lower()  # whose order the joints have
    clues.lacking = clues.lacking or (
        f"{env.where.file} lacks the order of the joints: in training, print "
        "env.unwrapped.scene['robot'].joint_names."
    )
    if isinstance(ordering, list):
        clues.stated.append(
            Reading(source.joints_at(robot, "joint_ordering"), robot.origin("joint_ordering"))
        )
    elif is_mjlab(env) or "mjwarp" in engine:
        clues.guesses_ruled_out.append((functools.partial(against_mujoco, source.robot), env.origin("sim")))
    elif "physx" in engine or "sim.physx" in env:
        clues.guesses_ruled_out.append((functools.partial(against_physx, source.robot), env.origin("sim")))
    else:
        clues.doubts.append(functools.partial(_doubt_physx, source.robot))
    if is_mjlab(env) and source.robot.path.suffix == ".xml":
        _add_mjcf_order(source, clues)
    for section in filter(_is_resolved_selection, env.descendants()):
        objection = functools.partial(_against_indices, section)
        clues.objections.append((objection, section.origin("joint_ids")))


def _doubt_physx(robot: Robot, order: Sequence[str]) -> str:
    reason = against_physx(robot, order)
    return reason and f"If training ran on PhysX, --joint-order is wrong: {reason}."


def _add_mjcf_order(source: TrainerFiles, clues: OrderClues) -> None:
    """Assume the description's order, since mjlab numbers the joints as its MJCF lists them."""
    name = source.robot.path.name
    joints = list(source.robot.joints)
    rule = "mjlab numbers the joints as training's MJCF lists them"
    note = f"{rule}. Assumed: that is the order of {name}. If it is not, pass --joint-order."
    clues.usual.append(Reading(joints, source.files["env"].origin(remark=f", and the order of {name}"), note))
    doubt = f"{rule}, and --joint-order is not the order of {name}. It is right only if training had another MJCF."
    clues.doubts.append(
        lambda order: "" if list(order) == [each for each in joints if each in order] else doubt
    )


def _is_resolved_selection(section: Section) -> bool:
    """Return whether this is a choice of the robot's joints that was saved with both their names and indices."""
    indices = section.peek("joint_ids")
    resolved = isinstance(indices, list) and all(isinstance(index, int) for index in indices)
    return resolved and "joint_names" in section and section.peek("name") in (None, "robot")


def _against_indices(section: Section, order: Sequence[str]) -> str:
    """Say which of a selection's indices does not fit its names in this order, or return ''."""
    names = section.peek("joint_names")
    patterns = [str(each) for each in (names if isinstance(names, list) else [names])]
    indices = section.peek("joint_ids")
    one_each = bool(section.peek("preserve_order")) and len(patterns) == len(indices)
    for place, index in enumerate(indices):
        wanted = [patterns[place]] if one_each else patterns
        found = order[index] if 0 <= index < len(order) else "absent"
        if not any(matches(pattern, found, section.where / "joint_names") for pattern in wanted):
            return f"the joint at index {index} is {' or '.join(wanted)}, not {found}"
    return ""


def state_env(hearing: Hearing) -> None:
    """State all that `env.yaml` gives. That of a direct task has no observations or actions."""
    env = hearing.source.files["env"]
    step = "sim.mujoco.timestep" if is_mjlab(env) else "sim.dt"
    period = env.get(step, Period) * env.get("decimation", int)
    hearing.evidence.state("period", period, env.origin(step, " × decimation"))
    robot = robot_section(env)
    for key in ("spawn.usd_path", "spawn.asset_path", "spec_fn"):
        state_robot(hearing, str(robot.peek(key)), robot.origin(key))
    pose = _state_pose(hearing, robot)
    kp = state_physics(hearing, env, robot)
    state_quaternion_order(hearing, env, robot)
    env.set_aside("events", "training's resets and randomization")
    if "observations" in env:
        state_observations(hearing, env)
    elif hearing.evidence.first("default_pose") and hearing.draft.kind == "isaac_lab":
        hearing.draft.warnings.append(
            f"{env.cite()} is of a direct task, whose observations and actions are only in its code."
        )
    if "actions" in env:
        parts = [_action(hearing, entry, pose, kp) for _, entry in (env / "actions").maps()]
        state_action(hearing, parts, env / "actions")


def _state_pose(hearing: Hearing, robot: Section) -> dict[str, float]:
    """State the default pose, and return it. It is empty where the file leaves it to the model's keyframe."""
    key = "init_state.joint_pos"
    joints = hearing.joints
    if any(by_pattern(robot, "init_state.joint_vel", joints).values()):
        raise (robot.where / "init_state.joint_vel").error("is not zero, which is not supported")
    if key not in robot:
        return {}
    read = by_first_pattern if is_mjlab(hearing.source.files["env"]) else by_pattern
    named = read(robot, key, joints)
    _check_patterns(hearing, robot, key, [name for name in joints if name not in named])
    pose = {name: named.get(name, 0.0) for name in joints}
    hearing.evidence.state("default_pose", pose, robot.origin(key))
    return pose


def _check_patterns(hearing: Hearing, section: Section, key: str, left_out: list[str]) -> None:
    """Refuse a map whose values may be meant for the joints that it leaves out, under other names."""
    idle = unmatched(section, key, hearing.joints)
    strangers = [
        each for each in unmatched(section, key, list(hearing.source.robot.joints)) if section.peek(key)[each]
    ]
    if strangers and left_out:
        raise other_names(hearing.source.robot, strangers[0], section.where / key, left_out[0])
    if idle:
        values = plain({pattern: section.peek(key)[pattern] for pattern in idle})
        hearing.draft.not_used.append(f"{section.cite(key)}: {values} (none of the policy's joints)")


def _action(hearing: Hearing, entry: Section, pose: dict[str, float], kp: dict[str, float]) -> ActionPart:
    if is_mjlab(hearing.source.files["env"]):
        kind, joints = _mjlab_action(hearing, entry, kp)
    else:
        kind = action_type(entry, "class_type")
        if kind in GROUP_TYPES:
            note_own_code(hearing, entry, "class_type")
            return group_part(hearing, entry, kind)
        joints = select(entry, "joint_names", hearing.joints)
    if "class_type" in entry:
        note_own_code(hearing, entry, "class_type")
    scale = by_pattern(entry, "scale", joints)
    _check_patterns(hearing, entry, "scale", [name for name in joints if name not in scale])
    offset = by_pattern(entry, "offset", joints)
    if entry.get("use_default_offset", bool, "class_type" not in entry) or entry.get(
        "use_zero_offset", bool, False
    ):
        offset = pose if kind == "position" else {}
        if kind == "position" and not pose:
            offset = dict.fromkeys(joints)
    clip = by_pattern(entry, "clip", joints, tuple[Bound, Bound])
    if clip and kind == FROM_MEASURED:
        raise (entry.where / "clip").error("of a relative action is not supported")
    scales = [scale.get(name, 1.0) for name in joints]
    offsets = [offset.get(name, 0.0) for name in joints]
    return ActionPart(kind, joints, scales, offsets, clip)


def _mjlab_action(hearing: Hearing, entry: Section, kp: dict[str, float]) -> tuple[str, list[str]]:
    """Return an mjlab action's type and joints. It takes those that have motors, always in the model's order."""
    kd = hearing.evidence.first("kd") or {}
    joints = [name for name in hearing.joints if kp.get(name) != 0 or kd.get(name)]
    if "actuator_names" in entry:
        joints = select(entry, "actuator_names", joints, may_reorder=False)
    if "class_type" in entry:
        return action_type(entry, "class_type"), joints
    # Newer versions do not save the class. Only two classes have `use_default_offset`, and metadata is exported
    # only if the action named joint_pos is of positions.
    exported = "metadata" in hearing.source.files and entry.keys[-1] == "joint_pos"
    if "use_default_offset" not in entry and not exported:
        raise entry.where.error(
            "does not say what kind of action it is, and is neither of positions nor of velocities. "
            "Pass --kind template, and fill in policy.action."
        )
    return "velocity" if all(kp.get(name) == 0 for name in joints) else "position", joints

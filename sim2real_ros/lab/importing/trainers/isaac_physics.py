"""The actuators and physics that `env.yaml` states: gains, limits, armature, friction and contacts."""

from __future__ import annotations

from collections import defaultdict
from typing import Any

from sim2real_ros.lab.importing.action_parts import Bound
from sim2real_ros.lab.importing.section import Section
from sim2real_ros.lab.importing.statements import Hearing
from sim2real_ros.lab.importing.trainers.isaac_dialects import actuator_groups, is_mjlab, version_3_sign
from sim2real_ros.lab.importing.trainers.isaac_names import by_pattern, matches, other_names
from sim2real_ros.robot.quantities import GRAVITY, NonNegative

# Each value by joint, with the keys that may give it. Of several limits, the lowest held in training.
_BY_JOINT = {
    "kp": ("stiffness",),
    "kd": ("damping",),
    "simulation.armature": ("armature",),
    "simulation.joint_friction": ("friction", "frictionloss"),
    "simulation.joint_damping": ("viscous_friction", "viscous_damping"),
    "effort": ("effort_limit", "effort_limit_sim", "joint_effort_limit", "actuator_effort_limit"),
    "velocity": ("velocity_limit", "velocity_limit_sim", "joint_velocity_limit", "actuator_velocity_limit"),
}
_SELF_COLLISION = ("enabled_self_collisions", "self_collision_enabled")
_COMBINE = {  # in PhysX's order of precedence
    "max": max,
    "multiply": lambda first, second: first * second,
    "min": min,
    "average": lambda first, second: (first + second) / 2,
}


def state_physics(hearing: Hearing, env: Section, robot: Section) -> dict[str, float]:
    """State the gains, and carry training's physics into the draft. Return kp by joint, where it is known."""
    draft = hearing.draft
    found = _by_joint(hearing, env, robot)
    origin = robot.origin("articulation.actuators" if is_mjlab(env) else "actuators")
    for name, values in found.items():
        if name in ("kp", "kd"):
            hearing.evidence.state(name, values, origin)
        elif name in ("effort", "velocity"):
            hearing.state_limits(name, values, origin.place)
        elif len(values) == len(hearing.joints):
            draft.set_by_joint(name, [values[joint] for joint in hearing.joints], origin.place)
        elif values:
            draft.set(name, values, origin.place)
    _set_gravity(hearing, env, robot)
    if is_mjlab(env):
        _set_mjlab_contacts(hearing, robot)
    else:
        _set_self_collision(hearing, robot)
        _set_floor_friction(hearing, env)
    return found["kp"]


def _by_joint(hearing: Hearing, env: Section, robot: Section) -> dict[str, dict[str, float]]:
    found: dict[str, dict[str, float]] = defaultdict(dict)
    without_motor = set(hearing.joints)
    strangers = []
    for group in actuator_groups(robot):
        key = "target_names_expr" if "target_names_expr" in group else "joint_names_expr"
        patterns = group.get(key, tuple[str, ...])
        where = group.where / key
        joints = [name for name in hearing.joints if any(matches(each, name, where) for each in patterns)]
        without_motor -= set(joints)
        described = hearing.source.robot.joints
        strangers += [
            (each, where) for each in patterns if not any(matches(each, name, where) for name in described)
        ]
        if "network_file" in group:
            hearing.draft.warnings.append(
                f"{group.cite()} is a learned actuator. Here the motors run a PD law."
            )
        for name, keys in _BY_JOINT.items():
            stated = [
                by_pattern(group, key, joints, Bound) for key in keys if _is_usable(env, robot, group, key)
            ]
            for joint in joints:
                if values := [each[joint] for each in stated if joint in each]:
                    found[name][joint] = min(values)
    if strangers and without_motor:
        raise other_names(hearing.source.robot, *strangers[0], min(without_motor))
    if is_mjlab(env) and actuator_groups(robot):
        for gain in ("kp", "kd"):
            found[gain] |= {name: 0.0 for name in hearing.joints if name in without_motor}
    return found


def _is_usable(env: Section, robot: Section, group: Section, key: str) -> bool:
    """Return whether a key's unit is ours. Before Isaac Sim 5, a joint's friction was a share of its load."""
    old_module = str(group.peek("class_type")).startswith("omni.")
    old_keys = "sim.physx" in env and "dynamic_friction" not in group.data and not version_3_sign(env, robot)
    if key == "friction" and group.peek(key) and (old_module or old_keys):
        group.set_aside(key, "a share of the load in this Isaac Lab, and simulation.joint_friction takes N·m")
        return False
    return True


def _set_gravity(hearing: Hearing, env: Section, robot: Section) -> None:
    key = "sim.mujoco.gravity" if is_mjlab(env) else "sim.gravity"
    x, y, z = env.get(key, tuple[float, float, float], (0.0, 0.0, -GRAVITY))
    settings = _spawn_settings(robot, "disable_gravity")
    weightless = [section.cite() for section in settings if section.get("disable_gravity", bool)]
    if not (x or y or z):
        weightless.append(env.cite(key))
    elif x or y or abs(z + GRAVITY) > 0.02:
        env.set_aside(key, "the simulators have the Earth's, straight down")
    if weightless:
        hearing.draft.set("simulation.gravity_compensation", True, weightless[0])


def _spawn_settings(robot: Section, key: str) -> list[Section]:
    """Return the sections under `spawn` that have this key. Their names and nesting vary with the version."""
    return (
        [section for section in (robot / "spawn").descendants() if key in section] if "spawn" in robot else []
    )


def _set_self_collision(hearing: Hearing, robot: Section) -> None:
    stated = {
        section.get(key, bool): section.cite(key)
        for key in _SELF_COLLISION
        for section in _spawn_settings(robot, key)
    }
    if len(stated) > 1:
        hearing.draft.not_used.append(f"{' and '.join(stated.values())} (they differ)")
    elif stated:
        hearing.draft.set("simulation.self_collision", *stated.popitem())


def _set_floor_friction(hearing: Hearing, env: Section) -> None:
    """Set the friction that PhysX makes of the ground's material and the robot's."""
    if "scene.terrain.physics_material.static_friction" not in env:
        return
    ground = env / "scene.terrain.physics_material"
    own = env.get("sim.physics_material.static_friction", NonNegative, 0.5)
    place = "sim.physics_material"
    for _, event in (env / "events").maps() if "events" in env else ():
        on_robot = event.peek("params.asset_cfg.name") == "robot"
        if on_robot and "params.static_friction_range" in event:
            own = sum(event.get("params.static_friction_range", tuple[float, float])) / 2
            place = f"the middle of {event.where.field}"
    modes = {ground.peek("friction_combine_mode"), env.peek("sim.physics_material.friction_combine_mode")}
    combine: Any = next((_COMBINE[mode] for mode in _COMBINE if mode in modes), _COMBINE["average"])
    friction = combine(ground.get("static_friction", NonNegative), own)
    hearing.draft.set("simulation.floor_friction", round(friction, 6), f"{ground.cite()}, with {place}")


def _set_mjlab_contacts(hearing: Hearing, robot: Section) -> None:
    """Set self-collision and the feet's friction, where one rule holds for the whole robot."""
    rules = robot.items("collisions") if "collisions" in robot else []
    if len(rules) != 1:
        return
    robot.set_aside("collisions", "but for self-collision and friction, the description's contacts hold")
    (rule,) = rules
    masks = [rule.peek(key) for key in ("contype", "conaffinity")]
    if all(isinstance(mask, int) for mask in masks):
        collides = bool(rule.get("contype", int) & rule.get("conaffinity", int))
        hearing.draft.set("simulation.self_collision", collides, rule.cite("contype"))
    by_shape = rule.peek("friction")
    if isinstance(by_shape, dict) and len(by_shape) == 1:
        (friction,) = rule.get("friction", dict[str, tuple[NonNegative, ...]]).values()
        hearing.draft.set("simulation.floor_friction", friction[0], rule.cite("friction"))

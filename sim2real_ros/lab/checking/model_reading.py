"""Hold our own reading of an MJCF against MuJoCo's.

The supervisor's limits and zones come from ours, since a robot's computer need not have MuJoCo.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from sim2real_ros.deployment.loading import Deployment
from sim2real_ros.inputs.errors import InputError
from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.kinematics import Chain
from sim2real_ros.robot.loading import load_robot, read_source
from sim2real_ros.sim.flaws import listed
from sim2real_ros.sim.mujoco.model import compile_spec, load_spec, mujoco

TOLERANCE = 1e-5  # m, rad, or a share of the value
_SLIDE = int(mujoco.mjtJoint.mjJNT_SLIDE)
_HINGE = int(mujoco.mjtJoint.mjJNT_HINGE)
_ON_JOINT = (int(mujoco.mjtTrn.mjTRN_JOINT), int(mujoco.mjtTrn.mjTRN_JOINTINPARENT))


def reading_differences(deployment: Deployment) -> tuple[list[str], list[str]]:
    """Return the differences that fail a check, and those that only warn. A URDF or SDF has none."""
    path = deployment.robot.path
    arguments = deployment.robot.xacro_arguments
    if read_source(path, arguments).tag != "mujoco":
        return [], []
    robot = load_robot(path, (), arguments)  # without the deployment's overrides
    try:
        model = _compiled(robot)
    except InputError as error:
        return [], [f"Our reading of {path.name} could not be compared with MuJoCo's. {error}"]
    failures = []
    warnings = []
    for name in deployment.joints:
        if mujoco.mj_name2id(model, mujoco.mjtObj.mjOBJ_JOINT, name) < 0:
            failures.append(f"MuJoCo finds no joint {name} in {path.name}.")
            continue
        failures += _joint_differences(robot, model, name)
        ours = robot.joints[name].effort
        theirs = _effort_limit(model, model.joint(name).id)
        in_use = deployment.robot.joints[name].effort
        if math.isclose(ours, theirs, rel_tol=TOLERANCE) or math.isclose(in_use, theirs, rel_tol=TOLERANCE):
            continue
        text = f"{_difference(robot, name, 'effort limit', ours, theirs)} {in_use:g} is used: see robot.limits.effort."
        if in_use == ours and ours > theirs:
            failures.append(text)
        else:
            warnings.append(text)
    if not failures:  # or every frame below the joint would be named too
        failures += _frame_differences(deployment, robot, model)
    return failures, warnings


def _compiled(robot: Robot) -> Any:
    spec = load_spec(robot.path, robot.xacro_arguments)
    for element in (*spec.sensors, *spec.pairs, *spec.keys):  # they may name a missing shape, or the floor
        spec.delete(element)
    spec.compiler.fusestatic = False
    spec.compiler.boundmass = 1e-3
    spec.compiler.boundinertia = 1e-6
    return compile_spec(spec, robot.path)


def _joint_differences(robot: Robot, model: Any, name: str) -> Iterator[str]:
    ours = robot.joints[name]
    theirs = model.joint(name)
    kind = _SLIDE if ours.kind == "prismatic" else _HINGE
    if kind != theirs.type[0]:
        yield f"We read {name} in {robot.path.name} as {ours.kind}, and MuJoCo does not."
    facts = {
        "axis": (ours.axis, theirs.axis),
        "range": ((ours.lower, ours.upper), theirs.range if theirs.limited[0] else (-math.inf, math.inf)),
    }
    for fact, (our_value, their_value) in facts.items():
        if not np.allclose(our_value, their_value, rtol=TOLERANCE, atol=TOLERANCE):
            yield _difference(robot, name, fact, our_value, their_value)


def _effort_limit(model: Any, joint: int) -> float:
    """Return the effort that the actuators on a joint can give in both directions, in N·m or N."""
    actuators = np.flatnonzero(
        np.isin(model.actuator_trntype, _ON_JOINT) & (model.actuator_trnid[:, 0] == joint)
    )
    efforts = [_actuator_limit(model.actuator(index)) for index in actuators]
    effort = sum(efforts) or math.inf
    if model.jnt_actfrclimited[joint]:
        effort = min(effort, np.abs(model.jnt_actfrcrange[joint]).min())
    return float(effort)


def _actuator_limit(actuator: Any) -> float:
    force = np.abs(actuator.forcerange).min() if actuator.forcelimited[0] else math.inf
    is_motor = not (actuator.biastype[0] or actuator.gaintype[0] or actuator.dyntype[0])
    if is_motor and actuator.ctrllimited[0]:
        force = min(force, np.abs(actuator.ctrlrange * actuator.gainprm[0]).min())
    gear = abs(actuator.gear[0])
    return float(force * gear) if gear else 0.0


def _frame_differences(deployment: Deployment, robot: Robot, model: Any) -> list[str]:
    """Compare the pose of every link and site on the robot, with each joint moved by another amount."""
    names = list(robot.joints)
    position = np.random.default_rng(0).uniform(-1, 1, len(names))
    data = mujoco.MjData(model)
    for name, value in zip(names, position, strict=True):
        data.joint(name).qpos[0] = value
    mujoco.mj_kinematics(model, data)
    to_base = np.linalg.inv(_pose(data.body(robot.base)))
    errors = {}
    for name in robot.links_below(deployment.joints):
        is_body = mujoco.mj_name2id(model, mujoco.mjtObj.mjOBJ_BODY, name) >= 0
        theirs = to_base @ _pose(data.body(name) if is_body else data.site(name))
        ours = Chain(robot, name, names, deployment.where).pose(position)
        errors[name] = np.abs(ours - theirs).max()
    wrong = [name for name, error in errors.items() if error > TOLERANCE]
    if not wrong:
        return []
    return [
        f"We place these frames of {robot.path.name} up to {max(errors.values()):.3g} m or rad from where MuJoCo "
        f"does: {listed(wrong)}. Save the compiled model from MuJoCo, and use that."
    ]


def _pose(frame: Any) -> Any:
    pose = np.eye(4)
    pose[:3, :3] = frame.xmat.reshape(3, 3)
    pose[:3, 3] = frame.xpos
    return pose


def _difference(robot: Robot, joint: str, fact: str, ours: Any, theirs: Any) -> str:
    shown = [" ".join(f"{number:.4g}" for number in np.atleast_1d(value)) for value in (ours, theirs)]
    return f"We read the {fact} of {joint} in {robot.path.name} as {shown[0]}, and MuJoCo as {shown[1]}."

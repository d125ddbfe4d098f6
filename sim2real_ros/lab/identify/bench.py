"""A robot's model as a log exercised it: the base held still, and only the logged joints free."""

from __future__ import annotations

import copy
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from sim2real_ros.deployment.loading import Deployment
from sim2real_ros.inputs.errors import Where, suggest
from sim2real_ros.logs.currents import currents_advice
from sim2real_ros.logs.recording import Recording
from sim2real_ros.robot.calibration import VERSION, Calibration
from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.quantities import Array, PerJoint, per_joint
from sim2real_ros.sim.mujoco.calibration import apply_settings, calibrate_model, free_inertial_frames
from sim2real_ros.sim.mujoco.model import compile_spec, load_spec, mujoco
from sim2real_ros.sim.physics import fitted_step

MAX_JOINTS = 64
_LEAST_MASS = 1e-8  # kg, given to a link that has none


@dataclass(frozen=True)
class Drive:
    """How the robot was driven.

    Gains given here override a log's own, which override the deployment's or the model's.
    """

    kp: PerJoint | None = None
    kd: PerJoint | None = None
    deployment: Deployment | None = None  # also for its step, damping, armature and gravity compensation
    # What the motors followed between two logged commands. None is held, unless the response shows ramps.
    commands: Literal["held", "ramped"] | None = None


@dataclass(frozen=True, eq=False)
class Bench:
    """A MuJoCo model with a fixed base and only the logged joints, and the gains that drive them."""

    robot: Robot
    joints: tuple[str, ...]  # in the order of the model's degrees of freedom
    model: Any  # as described: no calibration, and no actuators
    calibration: Calibration  # the starting point
    given_gains: Array  # (2, joints): kp and kd; NaN where there is none
    usual_gains: Array  # likewise, from the deployment or else the model
    torque_constants: dict[str, float]  # N·m/A, where the deployment gives them
    ramped: bool  # commands move in a straight line from one logged value to the next
    notes: tuple[str, ...]

    @property
    def effort_limit(self) -> Array:
        """Return each joint's effort limit in the robot's description, in N·m or N."""
        return np.array([self.robot.joints[name].effort for name in self.joints])

    @property
    def has_scene(self) -> bool:
        """Return whether there is a floor or an obstacle to touch."""
        return not self.model.opt.disableflags & int(mujoco.mjtDisableBit.mjDSBL_CONTACT)

    def calibrated(self, calibration: Calibration) -> Any:
        """Return a copy of the MuJoCo model with `calibration` applied."""
        model = copy.copy(self.model)
        used = {name: twin for name, twin in calibration.joints.items() if name in self.joints}
        calibrate_model(model, replace(calibration, joints=used))
        return model


def is_commanded(log: Recording) -> bool:
    """Return whether any joint of the log has both a position command and a position."""
    return any(log.get(joint, "command") and log.get(joint, "position") for joint in log.joints)


def make_bench(
    robot: Robot, logs: Sequence[Recording], drive: Drive | None = None, start: Calibration | None = None
) -> Bench:
    """Build the bench for the joints that all `logs` exercise. `start` is the calibration to begin from."""
    drive = drive or Drive()
    wanted, notes = _usable_joints(robot, logs)
    spec = load_spec(robot.path, robot.xacro_arguments)
    # A last link often has no inertia in its description. Its motor's armature is then all there is.
    spec.compiler.boundmass = max(spec.compiler.boundmass, _LEAST_MASS)
    spec.compiler.boundinertia = max(spec.compiler.boundinertia, _LEAST_MASS**1.5)
    servo = _servo_gains(compile_spec(spec, robot.path))
    for element in (*spec.keys, *spec.actuators, *spec.sensors):
        spec.delete(element)
    idle = [name for name in robot.joints if name not in wanted]
    if idle:
        notes.append(f"Held at the model's zero pose, for lack of data: {', '.join(idle)}.")
    if robot.floating:
        notes.append("The base is held still and touches nothing, as for a robot that hangs in the air.")
    if spec.equalities or spec.tendons:
        notes.append("The model's tendons and equality constraints are left out.")
        for element in (*spec.equalities, *spec.tendons):
            spec.delete(element)
    free = [joint.parent.name for joint in spec.joints if joint.type == mujoco.mjtJoint.mjJNT_FREE]
    if loose := [name or "one with no name" for name in free if name != robot.base]:
        notes.append(
            f"The scene's loose objects are left out: {', '.join(loose)}. "
            "Wherever the robot pushes or carries one, that counts as its own error."
        )
    furniture = [body for body in spec.worldbody.bodies if not body.find_all("joint")]
    for joint in list(spec.joints):
        if joint.name not in wanted:
            spec.delete(joint)
    free_inertial_frames(spec)
    deployment = drive.deployment
    if deployment and deployment.settings.simulation.gravity_compensation:
        for body in spec.bodies[1:]:
            body.gravcomp = 1.0
    model = compile_spec(spec, robot.path)
    _touch_only_the_scene(model, [body.id for body in furniture], robot.floating)
    joints = tuple(model.joint(index).name for index in range(model.njnt))
    constants = {}
    if deployment:
        pairs = zip(deployment.joints, deployment.limits.motors.torque_constant.tolist(), strict=True)
        constants = {name: constant for name, constant in pairs if math.isfinite(constant)}
        model.opt.timestep = fitted_step(deployment, model.opt.timestep)
        apply_settings(model, deployment.settings.simulation, deployment.joints)
        policy = deployment.settings.policy
        for known, gain in zip(servo, (policy.kp, policy.kd), strict=True):
            values = per_joint(gain, deployment.joints, math.nan)
            known.update(zip(deployment.joints, values.tolist(), strict=True))
    usual = [[known.get(name, math.nan) for name in joints] for known in servo]
    order = [name for name in logs[0].joints if name in robot.joints]  # a list of gains goes by the log
    places = [order.index(name) for name in joints]
    given = [per_joint(gain, order, math.nan)[places] for gain in (drive.kp, drive.kd)]
    return Bench(
        robot=robot,
        joints=joints,
        model=model,
        calibration=start or Calibration(VERSION),
        given_gains=np.array(given),
        usual_gains=np.array(usual),
        torque_constants=constants,
        ramped=drive.commands == "ramped",
        notes=tuple(notes),
    )


def _check_efforts(log: Recording, logged: list[str]) -> None:
    """Refuse a log without commands whose efforts may be amperes, or that has currents in their place."""
    cause = log.effort_doubt if logged else currents_advice(log)
    if cause:
        raise Where(log.source).error(f"has no commands, so its efforts are needed, but {cause}.")


def _usable_joints(robot: Robot, logs: Sequence[Recording]) -> tuple[list[str], list[str]]:
    """Return the joints that can be fitted, and notes on those left out.

    A joint needs a position and a command in every log. Where no log has commands, a torque does instead.
    """
    inputs = ("command",) if any(map(is_commanded, logs)) else ("effort", "command_effort")
    usable = list(robot.joints)
    for log in logs:
        logged = [j for j in log.joints if log.get(j, "position") and any(log.get(j, c) for c in inputs)]
        if "effort" in inputs:
            _check_efforts(log, logged)
        if not logged:
            raise Where(log.source).error(
                "has no joint with both a position and a command"
                + ("" if "command" in inputs else " or an effort")
                + ". Columns are named <joint>.command and <joint>.position, or by a column map. "
                + f"It has: {', '.join(list(log.columns)[:12])}."
            )
        usable = [name for name in usable if name in logged]
        if not usable:
            raise Where(log.source).error(
                f"none of its joints ({', '.join(logged[:12])}) is in {robot.path.name} and in every other "
                f"log. Use --rename LOGGED=JOINT. {suggest(logged[0], robot.joints)}"
            )
    if len(usable) > MAX_JOINTS:
        raise Where(logs[0].source).error(f"moves {len(usable)} joints, over the limit of {MAX_JOINTS}")
    foreign = dict.fromkeys(name for log in logs for name in log.joints if name not in robot.joints)
    notes = [f"Not in {robot.path.name}, so left out: {', '.join(foreign)}."] if foreign else []
    return usable, notes


def _servo_gains(model: Any) -> tuple[dict[str, float], dict[str, float]]:
    """Return kp and kd of the model's own position actuators, by joint."""
    kp = {}
    kd = {}
    for index in range(model.nu):
        actuator = model.actuator(index)
        on_joint = actuator.trntype[0] == mujoco.mjtTrn.mjTRN_JOINT
        if on_joint and actuator.biastype[0] == mujoco.mjtBias.mjBIAS_AFFINE and actuator.biasprm[1] < 0:
            name = model.joint(actuator.trnid[0]).name
            kp[name], kd[name] = -actuator.biasprm[1:3] * actuator.gear[0] ** 2
    return kp, kd


def _touch_only_the_scene(model: Any, furniture: Sequence[int], floating: bool) -> None:
    """Let the robot collide with the world's shapes and with the `furniture` bodies, but not with itself.

    Collision shapes that overlap each other are common in descriptions, and would jam a replay.
    """
    solid = (model.geom_contype | model.geom_conaffinity) != 0
    scene = solid & np.isin(model.body_rootid[model.geom_bodyid], [0, *furniture])
    model.geom_contype[:] = scene
    model.geom_conaffinity[:] = solid & ~scene
    if floating or not scene.any():
        model.opt.disableflags |= int(mujoco.mjtDisableBit.mjDSBL_CONTACT)

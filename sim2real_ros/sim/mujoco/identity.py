"""Tell one model from another by its dynamics, whatever its file is called or looks like."""

from __future__ import annotations

import zlib
from collections.abc import Collection, Iterable
from typing import Any

import numpy as np

from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.fitted_with import FittedWith, JointDynamics
from sim2real_ros.sim.mujoco.model import compile_spec, load_spec, mujoco

_POSES = 3
_SLIDE_REACH = 0.1  # m, where a hinge turns by up to 1 rad
_LEAST_MASS = 1e-8  # kg, given to a link that has none


def model_identity(robot: Robot, joints: Collection[str], links: Collection[str]) -> FittedWith:
    """Return what these joints feel in the description, and the described mass and centre of these links."""
    model = _compiled(robot)
    data = mujoco.MjData(model)
    dofs = {name: model.joint(name).dofadr[0] for name in joints}
    loads = np.zeros((_POSES, model.nv))
    inertias = np.zeros((_POSES, model.nv))
    momentum = np.zeros(model.nv)
    for pose in range(_POSES):
        for name, joint in robot.joints.items():
            data.joint(name).qpos[0] = _position(name, pose) * (
                _SLIDE_REACH if joint.kind == "prismatic" else 1
            )
        mujoco.mj_forward(model, data)
        loads[pose] = data.qfrc_bias - data.qfrc_passive
        for dof in dofs.values():
            mujoco.mj_mulM(model, data, momentum, np.eye(model.nv)[dof])
            inertias[pose, dof] = momentum[dof]
    dynamics = {}
    for name, dof in dofs.items():
        damping, friction = _rounded([model.dof_damping[dof], model.dof_frictionloss[dof]])
        dynamics[name] = JointDynamics(_rounded(loads[:, dof]), _rounded(inertias[:, dof]), damping, friction)
    bodies = {name: _rounded([*model.body(name).mass, *model.body(name).ipos]) for name in links}
    roots = {model.body_rootid[model.dof_bodyid[dof]] for dof in dofs.values()}
    (mass,) = _rounded([sum(model.body_subtreemass[root] for root in roots)])
    return FittedWith(robot.path.name, dynamics=dynamics, links=bodies, mass=mass)


def _compiled(robot: Robot) -> Any:
    spec = load_spec(robot.path, robot.xacro_arguments)
    for element in (*spec.keys, *spec.actuators, *spec.sensors, *spec.pairs):
        spec.delete(element)
    spec.compiler.fusestatic = False
    spec.compiler.boundmass = max(spec.compiler.boundmass, _LEAST_MASS)
    spec.compiler.boundinertia = max(spec.compiler.boundinertia, _LEAST_MASS**1.5)
    model = compile_spec(spec, robot.path)
    model.opt.disableflags |= int(mujoco.mjtDisableBit.mjDSBL_CONSTRAINT)
    return model


def _position(joint: str, pose: int) -> float:
    """Return a number from −1 to 1 that only the joint's name and the pose's number decide. Files rely on it."""
    return zlib.crc32(f"{pose} {joint}".encode()) / 2**31 - 1


def _rounded(values: Iterable[float]) -> Any:
    return tuple(float(f"{round(value, 12):.6g}") + 0.0 for value in values)

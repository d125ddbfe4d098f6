"""The part of a calibration that MuJoCo simulates itself: inertias, damping, contact and the base's tilt."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from transforms3d.quaternions import mat2quat, quat2mat

from sim2real_ros.deployment.simulation_settings import SimulationSettings
from sim2real_ros.robot.calibration import BodyTwin, Calibration, gravity_in_base, inertia_matrix
from sim2real_ros.robot.quantities import Array, per_joint
from sim2real_ros.sim.mujoco.contacts import set_floor_friction
from sim2real_ros.sim.mujoco.model import mujoco

_CHANGED = (
    "dof_armature", "dof_damping", "dof_frictionloss", "body_mass", "body_ipos", "body_inertia", "body_iquat",
    "geom_friction", "pair_friction", "geom_solref", "pair_solref",
)  # fmt: skip


def apply_settings(model: Any, settings: SimulationSettings, joints: Sequence[str]) -> None:
    """Set a deployment's own damping, armature and friction in the model, which may lack some of its joints."""
    present = []
    dofs = []
    for index, name in enumerate(joints):
        if mujoco.mj_name2id(model, mujoco.mjtObj.mjOBJ_JOINT, name) >= 0:
            present.append(index)
            dofs.append(model.joint(name).dofadr[0])
    for values, setting in (
        (model.dof_damping, settings.joint_damping),
        (model.dof_armature, settings.armature),
        (model.dof_frictionloss, settings.joint_friction),
    ):
        given = per_joint(setting, joints, math.nan)[present]
        values[dofs] = np.where(np.isnan(given), values[dofs], given)
    if settings.floor_friction is not None:
        set_floor_friction(model, settings.floor_friction)


def calibrate_model(
    model: Any,
    calibration: Calibration,
    payloads: Sequence[tuple[int, float, Array]] = (),
    scratch: Any = None,
) -> None:
    """Change a compiled model in place. Dry friction that the twin gives is left to `TwinActuators`.

    Each payload is a body, a point mass, and its place in that body's frame. A tilt turns gravity, not the model.
    `scratch` is an `MjData` of the model that may be overwritten, which saves making one.
    """
    for name, twin in calibration.joints.items():
        joint = model.joint(name)
        dof = joint.dofadr[0]
        if twin.armature is not None:
            model.dof_armature[dof] = twin.armature
        if twin.viscous_damping is not None:
            model.dof_damping[dof] = twin.viscous_damping
        if twin.coulomb_friction is not None:
            model.dof_frictionloss[dof] = 0.0
    for name, changes in calibration.bodies.items():
        _set_inertial(model.body(name), *calibrated_inertial(model, name, changes))
    for body, extra, place in payloads:
        mass, centre, inertia = calibrated_inertial(model, body, BodyTwin())
        if extra > 0:
            arm = place - centre
            share = extra / (mass + extra)
            inertia = inertia + mass * share * (arm @ arm * np.eye(3) - np.outer(arm, arm))
            _set_inertial(model.body(body), mass + extra, centre + share * arm, inertia)
    if calibration.contact.friction is not None:
        model.geom_friction[:, 0] = calibration.contact.friction  # sliding
        model.pair_friction[:, :2] = calibration.contact.friction  # sliding, in both directions
    if calibration.contact.restitution is not None:
        for solref in (model.geom_solref, model.pair_solref):
            solref[:] = _bounce(calibration.contact.restitution, max(0.02, 10 * model.opt.timestep))
    if any(calibration.base_tilt):
        model.opt.gravity[:] = gravity_in_base(calibration.base_tilt, model.opt.gravity)
    mujoco.mj_setConst(model, scratch or mujoco.MjData(model))


def restore_model(model: Any, described: Any) -> None:
    """Undo `calibrate_model`, given a copy from before it."""
    for name in _CHANGED:
        getattr(model, name)[:] = getattr(described, name)
    model.opt.gravity[:] = described.opt.gravity


def free_inertial_frames(spec: Any) -> None:
    """Let every body's inertia change after compiling.

    Otherwise MuJoCo takes shortcuts for a body whose centre of mass lies on its own frame.
    """
    for body in spec.bodies:
        body.simple = False


def calibrated_inertial(model: Any, name: str | int, twin: BodyTwin) -> tuple[float, Array, Array]:
    """Return a body's mass, centre of mass and inertia about it, in the link's frame, with `twin` applied."""
    body = model.body(name)
    described = float(body.mass[0])
    mass = described if twin.mass is None else twin.mass
    centre = np.array(body.ipos if twin.center_of_mass is None else twin.center_of_mass)
    if twin.inertia is not None:
        return mass, centre, inertia_matrix(twin.inertia)
    axes = quat2mat(body.iquat)
    scale = mass / described if described > 0 else 1.0
    return mass, centre, axes @ np.diag(body.inertia) @ axes.T * scale


def least_inertia(model: Any, dofs: Any) -> Array:
    """Return the inertia that each joint's torque accelerates with all others free, in the model's own pose."""
    return 1 / model.dof_invweight0[dofs]


def _set_inertial(body: Any, mass: float, centre: Array, inertia: Array) -> None:
    body.mass[0] = mass
    body.ipos[:] = centre
    body.inertia[:], body.iquat[:] = _principal_axes(inertia.astype(float).tobytes())


@functools.lru_cache(maxsize=256)  # a change of payload or friction calibrates every link again
def _principal_axes(inertia: bytes) -> tuple[Array, Array]:
    """Return the principal moments of a 3 × 3 inertia, given as bytes, and the quaternion of their axes."""
    moments, axes = np.linalg.eigh(np.frombuffer(inertia).reshape(3, 3))
    return moments, mat2quat(axes * np.sign(np.linalg.det(axes)))


@functools.lru_cache(maxsize=4)
def _bounce(restitution: float, time_constant: float) -> tuple[float, float]:
    """Return MuJoCo's negative stiffness and damping for a contact that rebounds at this share of its speed."""
    low = 0.0
    high = 1.0
    for _ in range(40):  # bisect the damping ratio
        # A contact that cannot pull lets go early, so it rebounds faster than the textbook oscillator.
        ratio = (low + high) / 2
        root = math.sqrt(1 - ratio**2)
        rebound = math.exp(-2 * ratio / root * math.atan2(root, ratio))
        if rebound > restitution:
            low = ratio
        else:
            high = ratio
    return -1 / time_constant**2, -2 * ratio / time_constant

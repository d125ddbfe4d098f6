"""A legged robot's MuJoCo model with a free base, and its legs, soles and the links that may carry a load."""

from __future__ import annotations

import dataclasses
import itertools
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from transforms3d.quaternions import quat2mat

from sim2real_ros.deployment.loading import Deployment
from sim2real_ros.lab.identify.bench import Bench
from sim2real_ros.robot.calibration import VERSION, Calibration
from sim2real_ros.robot.quantities import Array
from sim2real_ros.robot.sensing import ImuMounting
from sim2real_ros.sim.mujoco.calibration import calibrate_model, free_inertial_frames
from sim2real_ros.sim.mujoco.model import compile_spec, load_spec, mujoco
from sim2real_ros.sim.mujoco.scene import mount_base

BASE = 6  # the base's degrees of freedom, which come first
_LEG_REACH = 0.7  # of the lowest limb's depth under the base. A limb that ends higher is an arm.
_JOINTS_WITH_ANKLE = 5  # a leg with fewer stands on a point
_TRUNK_SHARE = 0.12  # of the robot's mass: a heavier link outside the legs is part of the trunk
_CORNERS = np.array(list(itertools.product((-1.0, 1.0), repeat=3)))


@dataclass(frozen=True, eq=False)
class Leg:
    """One leg. Its sole is a set of balls in the frame of its last link."""

    link: int
    dofs: NDArray[np.int_]
    centres: Array  # (balls, 3) m
    radii: Array  # m
    rolling: float  # m, the model's rolling friction

    @property
    def is_flat(self) -> bool:
        """Return whether the foot can press on the floor with a moment, and not only with a force."""
        return len(self.dofs) >= _JOINTS_WITH_ANKLE


@dataclass(frozen=True, eq=False)
class Body:
    """A robot with a free base and no gravity: the accelerometer's reading stands in for that."""

    bench: Bench  # its joints, their gains and the starting calibration
    model: Any
    legs: tuple[Leg, ...]
    trunk: tuple[int, ...]  # the links on which a payload is looked for first
    hands: tuple[int, ...]  # the last link of each limb that is not a leg
    imu: ImuMounting
    floor_friction: float | None  # as the deployment gives it

    @property
    def mass(self) -> float:
        """Return the whole robot's mass in the starting model, in kg."""
        return float(self.model.body_subtreemass[self.model.jnt_bodyid[0]])

    @property
    def carriers(self) -> tuple[int, ...]:
        """Return the links whose mass may be fitted."""
        return (*self.trunk, *self.hands)

    def limb_of(self, joint: int) -> list[str]:
        """Return the names of the joints in a joint's leg, or only its own if it is in none."""
        dofs = next((leg.dofs for leg in self.legs if joint + BASE in leg.dofs), [joint + BASE])
        return [self.bench.joints[dof - BASE] for dof in dofs]


def make_body(bench: Bench, poses: Array, deployment: Deployment | None) -> Body | None:
    """Return the bench's robot with its base freed, or None if fewer than two limbs reach down in any of `poses`."""
    if bench.robot.base == "world" or len(_limb_ends(bench.model)) < 2:
        return None
    model = _free_model(bench)
    if model.jnt_type[0] != mujoco.mjtJoint.mjJNT_FREE or len(set(model.body_rootid[model.jnt_bodyid])) > 1:
        return None
    data = mujoco.MjData(model)
    mujoco.mj_kinematics(model, data)
    limbs = [_limb(model, data, dof) for dof in _limb_ends(model)]
    depths = np.zeros(len(limbs))
    for pose in poses:
        data.qpos[:] = 0, 0, 0, 1, 0, 0, 0, *pose
        mujoco.mj_kinematics(model, data)
        depths = np.maximum(depths, [-lowest_point(data, limb)[2] for limb in limbs])
    legs = [limb for limb, depth in zip(limbs, depths, strict=True) if depth > _LEG_REACH * max(depths) > 0]
    if len({leg.dofs[0] for leg in legs}) < 2:  # a gripper's fingers are one limb
        return None
    in_legs = {int(model.dof_bodyid[dof]) for leg in legs for dof in leg.dofs}
    others = [int(link) for link in model.jnt_bodyid if link not in in_legs]
    least = _TRUNK_SHARE * model.body_subtreemass[others[0]]
    heavy = [link for link in others[1:] if model.body_mass[model.body_weldid == link].sum() > least]
    hands = [limb.link for limb in limbs if limb not in legs and limb.link not in heavy]
    return Body(
        bench=bench,
        model=model,
        legs=tuple(legs),
        trunk=tuple(_heaviest_part(model, link) for link in (others[0], *heavy)),
        hands=tuple(_heaviest_part(model, link) for link in hands),
        imu=deployment.settings.robot.imu if deployment else ImuMounting(),
        floor_friction=deployment.settings.simulation.floor_friction if deployment else None,
    )


def lowest_point(data: Any, leg: Leg) -> Array:
    """Return where the leg's last link would first touch a level floor, in the world frame."""
    points = data.xpos[leg.link] + leg.centres @ data.xmat[leg.link].reshape(3, 3).T
    points[:, 2] -= leg.radii
    return np.asarray(points[points[:, 2].argmin()])


def _free_model(bench: Bench) -> Any:
    robot = bench.robot
    spec = load_spec(robot.path, robot.xacro_arguments)
    spec.compiler.fusestatic = False
    spec.compiler.boundmass = max(spec.compiler.boundmass, 1e-8)
    spec.compiler.boundinertia = max(spec.compiler.boundinertia, 1e-12)
    for element in (*spec.keys, *spec.actuators, *spec.sensors, *spec.equalities, *spec.tendons):
        spec.delete(element)
    for joint in list(spec.joints):
        if joint.name not in bench.joints:
            spec.delete(joint)
    mount_base(spec, dataclasses.replace(robot, floating=True))
    free_inertial_frames(spec)
    model = compile_spec(spec, robot.path)
    model.opt.gravity[:] = 0.0
    fixed = bench.calibrated(bench.calibration)
    model.dof_armature[BASE:] = fixed.dof_armature
    model.dof_damping[BASE:] = fixed.dof_damping
    calibrate_model(model, Calibration(VERSION, bodies=bench.calibration.bodies))
    return model


def _limb_ends(model: Any) -> list[int]:
    """Return the degrees of freedom that carry no other."""
    return sorted(set(range(model.nv)) - set(model.dof_parentid.tolist()))


def _limb(model: Any, data: Any, last: int) -> Leg:
    """Return the limb that ends in a degree of freedom. With no collision shape, its frames are its sole."""
    link = int(model.dof_bodyid[last])
    dofs = [last]
    while model.dof_parentid[dofs[0]] >= BASE:
        dofs.insert(0, int(model.dof_parentid[dofs[0]]))
    paired = np.isin(np.arange(model.ngeom), (model.pair_geom1, model.pair_geom2))
    solid = paired | ((model.geom_contype | model.geom_conaffinity) != 0)
    points = []
    radii = []
    own = solid & (model.body_weldid[model.geom_bodyid] == link)
    for geom in np.flatnonzero(own):
        centres, radius = _balls(model, int(geom))
        points += list(data.geom_xpos[geom] + centres @ data.geom_xmat[geom].reshape(3, 3).T)
        radii += [radius] * len(centres)
    if not points:
        points = [*data.xpos[model.body_weldid == link], *data.xipos[model.body_weldid == link]]
        points += list(data.site_xpos[model.body_weldid[model.site_bodyid] == link])
        radii = [0.0] * len(points)
    centres = (np.array(points) - data.xpos[link]) @ quat2mat(data.xquat[link])
    rolling = model.geom_friction[own & (model.geom_condim == 6), 2].max(initial=0.0)
    return Leg(link, np.array(dofs), centres, np.array(radii), float(rolling))


def _balls(model: Any, geom: int) -> tuple[Array, float]:
    """Return the centres, in a shape's frame, and the radius of balls whose hull is about that shape."""
    kind = model.geom_type[geom]
    size = model.geom_size[geom]
    if kind == mujoco.mjtGeom.mjGEOM_SPHERE:
        return np.zeros((1, 3)), float(size[0])
    if kind == mujoco.mjtGeom.mjGEOM_CAPSULE:
        return np.array([[0, 0, size[1]], [0, 0, -size[1]]]), float(size[0])
    if kind == mujoco.mjtGeom.mjGEOM_MESH:
        first = model.mesh_vertadr[model.geom_dataid[geom]]
        count = model.mesh_vertnum[model.geom_dataid[geom]]
        return np.array(model.mesh_vert[first : first + count : 1 + count // 500], dtype=float), 0.0
    return model.geom_aabb[geom, :3] + _CORNERS * model.geom_aabb[geom, 3:], 0.0


def _heaviest_part(model: Any, link: int) -> int:
    """Return the heaviest of the links that are fixed to a moving one."""
    return int(np.argmax(np.where(model.body_weldid == link, model.body_mass, -1.0)))

"""Convert between a twin and parameter values: each key's value in the twin, and the twin for a draw."""

from __future__ import annotations

import dataclasses
from typing import Any

import numpy as np

from sim2real_ros.deployment.loading import Deployment
from sim2real_ros.inputs.errors import Where, suggest
from sim2real_ros.lab.randomize.camera_values import camera_values
from sim2real_ros.lab.randomize.parameters import (
    CENTRE,
    JOINT_TWIN,
    LOOK,
    OF_A_CAMERA,
    PARAMETERS,
    PLAIN_LOOK,
    STRETCH,
    Values,
    parameter,
    split,
)
from sim2real_ros.lab.randomize.randomization import Randomization
from sim2real_ros.robot.calibration import (
    VERSION,
    BodyTwin,
    Calibration,
    JointTwin,
    inertia_values,
    load_calibration,
)
from sim2real_ros.robot.quantities import Array
from sim2real_ros.sim.calibration_match import calibration_name, deployed_gains, refuse_mismatch
from sim2real_ros.sim.cameras.plan import camera_plans
from sim2real_ros.sim.cameras.seen_model import seen_model
from sim2real_ros.sim.mujoco.appearance import geoms_named
from sim2real_ros.sim.mujoco.calibration import calibrated_inertial
from sim2real_ros.sim.mujoco.model import mujoco
from sim2real_ros.sim.mujoco.physics import MujocoPhysics

_MASSLESS = 1e-3  # kg: a lighter link is only a frame


def described_physics(deployment: Deployment) -> MujocoPhysics:
    """Return a simulator of the robot as its description has it, with no calibration and no payload."""
    simulation = dataclasses.replace(deployment.settings.simulation, calibration=None, payloads={})
    settings = dataclasses.replace(deployment.settings, simulation=simulation)
    return MujocoPhysics(dataclasses.replace(deployment, settings=settings))


class TwinValues:
    """The value of each randomizable key for one robot.

    `values` holds what the calibrated twin has for each key, and `described` what the description has.
    """

    def __init__(self, deployment: Deployment, randomization: Randomization) -> None:
        robot = deployment.robot
        simulation = deployment.settings.simulation
        if randomization.calibration is not None:
            self.calibration = load_calibration(randomization.calibration, robot)
        else:
            self.calibration = simulation.twin(robot, deployment.where) or Calibration(VERSION)
        name = str(randomization.calibration or calibration_name(deployment))
        refuse_mismatch(self.calibration, name, robot, deployed_gains(deployment))
        self.deployment = deployment
        physics = described_physics(deployment)
        model = physics.model
        self.step = physics.step_size
        movers = [model.body(index) for index in np.flatnonzero(model.body_weldid)]
        self.links = [b.name for b in movers if b.name in robot.frames and b.mass[0] >= _MASSLESS]
        self.frames = [name for name in robot.frames if "#" not in name]
        task = deployment.settings.gates.measured_task
        self.carrier: str | None = None  # the frame that takes loads and pushes
        if robot.floating:
            self.carrier = robot.base
        elif task:
            self.carrier = task.frame
        self.inertials = {
            link: calibrated_inertial(model, link, self.calibration.bodies.get(link, BodyTwin()))
            for link in self.links
        }
        self.mass = sum(mass for mass, _, _ in self.inertials.values())  # that moves, in kg
        self.described = self._values(physics, Calibration(VERSION))
        self.values = self._values(physics, self.calibration)
        self.values |= {f"payload.{frame}": mass for frame, mass in simulation.payloads.items()}
        self.cameras = camera_plans(deployment)
        for plan in self.cameras:
            self.values |= camera_values(plan)
        self.sees_color = not all(plan.is_depth for plan in self.cameras)
        if self.sees_color:
            self.values |= PLAIN_LOOK

    def check(self, randomization: Randomization, where: Where) -> None:
        """Raise InputError if a range names a joint, link, frame or camera that this robot lacks."""
        known = {"joint": self.deployment.joints, "link": self.links, "frame": self.frames, "robot": [""]}
        self._check_cameras(randomization, where)
        for key in randomization.ranges:
            kind = parameter(key).owner
            name, owner = split(key)
            if kind != "camera" and owner not in known[kind]:
                wanted = {"joint": "joint in use", "link": "moving link with mass"}.get(kind, kind)
                raise (where / "ranges" / key).error(
                    f"{self.deployment.robot.path.name} has no {wanted} '{owner}'. "
                    + suggest(owner, known[kind])
                )
            if name == "stall_effort" and f"no_load_speed.{owner}" not in self.values | randomization.nominal:
                raise (where / "ranges" / key).error("needs no_load_speed, the other end of its line")

    def _check_cameras(self, randomization: Randomization, where: Where) -> None:
        names = [plan.name for plan in self.cameras]
        for key in randomization.ranges:
            name, owner = split(key)
            place = where / "ranges" / key
            if name in OF_A_CAMERA and owner not in names:
                raise place.error(f"'{owner}' is not under policy.cameras. {suggest(owner, names)}")
            if name in OF_A_CAMERA and key not in self.values:
                raise place.error(f"a camera of the type of {owner} has no {name.removeprefix('camera_')}")
            if name in LOOK and not self.sees_color:
                raise place.error("only a colour camera would see it, and the policy has none")
        if randomization.keep_look:
            model, _ = seen_model(self.deployment, in_colour=False)
            for name in randomization.keep_look:
                geoms_named(model, name, where / "keep_look")

    def drawn(self, values: Values) -> Calibration:
        """Return the calibration with `values` put in. A value that the twin has already changes nothing."""
        changes: dict[str, dict[str, dict[str, Any]]] = {"joint": {}, "link": {}, "robot": {"": {}}}
        for key, value in values.items():
            name, owner = split(key)
            kind = PARAMETERS[name].owner
            in_calibration = name in JOINT_TWIN or kind == "link" or name in ("friction", "restitution")
            if in_calibration and value != self.values.get(key):
                changes[kind].setdefault(owner, {})[name] = value
        twin = self.calibration
        joints = {
            name: dataclasses.replace(twin.joints.get(name, JointTwin()), **own)
            for name, own in changes["joint"].items()
        }
        bodies = {name: self._body(name, own) for name, own in changes["link"].items()}
        contact = dataclasses.replace(twin.contact, **changes["robot"][""])
        return dataclasses.replace(
            twin, joints=twin.joints | joints, bodies=twin.bodies | bodies, contact=contact
        )

    def _body(self, link: str, own: Values) -> BodyTwin:
        """Return a link with these values.

        The inertia is that of the same matter, stretched: it is physical whatever is drawn.
        """
        mass, centre, inertia = self.inertials[link]
        stretch = np.array([own.get(name, 1.0) for name in STRETCH])
        new_mass = own.get("mass", mass)
        moments = second_moments(inertia) * np.outer(stretch, stretch) * new_mass / mass
        new_inertia = moments.trace() * np.eye(3) - moments
        x = own.get("center_x", float(centre[0]))
        y = own.get("center_y", float(centre[1]))
        z = own.get("center_z", float(centre[2]))
        return BodyTwin(new_mass, (x, y, z), inertia_values(new_inertia))

    def _values(self, physics: MujocoPhysics, twin: Calibration) -> Values:
        deployment = self.deployment
        model = physics.model
        values = {"observation_delay": 0.0, "action_hold": 0.0, "dropout": 0.0, "friction_swap": 1.0}
        friction = twin.contact.friction
        values["friction"] = _floor_friction(physics, deployment) if friction is None else friction
        if twin.contact.restitution is not None:
            values["restitution"] = twin.contact.restitution
        for joint, dof in zip(deployment.joints, physics.dofs, strict=True):
            own = {
                "coulomb_friction": model.dof_frictionloss[dof],
                "viscous_damping": model.dof_damping[dof],
                "armature": model.dof_armature[dof],
                "effort_limit": deployment.robot.joints[joint].effort,
                "initial_pose": 0.0,
            }
            given = vars(twin.joints.get(joint, JointTwin()))
            own |= {name: given[name] for name in JOINT_TWIN if given[name] is not None}
            values |= {f"{name}.{joint}": float(value) for name, value in own.items()}
        for link in self.links:
            mass, centre, _ = calibrated_inertial(model, link, twin.bodies.get(link, BodyTwin()))
            own = {"mass": mass, **dict(zip(CENTRE, centre, strict=True)), **dict.fromkeys(STRETCH, 1.0)}
            values |= {f"{name}.{link}": float(value) for name, value in own.items()}
        return values


def second_moments(inertia: Array) -> Array:
    """Return ∫ r rᵀ dm about the centre of mass, from the (3, 3) inertia tensor."""
    return inertia.trace() / 2 * np.eye(3) - inertia


def _floor_friction(physics: MujocoPhysics, deployment: Deployment) -> float:
    """Return the friction with the robot stood on the floor.

    MuJoCo mixes it from the two shapes and any declared pair.
    """
    model = physics.model
    data = physics.data
    if deployment.robot.floating:
        physics.reset(deployment.setup.default_pose)
        free_joint = model.body(deployment.robot.base).jntadr[0]
        height = model.jnt_qposadr[free_joint] + 2
        data.qpos[height] -= 0.002  # m, so that the feet touch
        mujoco.mj_forward(model, data)
    if data.ncon:
        return float(np.median(data.contact.friction[:, 0]))
    return float(np.median(model.geom_friction[:, 0])) if model.ngeom else 1.0

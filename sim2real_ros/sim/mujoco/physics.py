"""MuJoCo behind the `Physics` interface."""

from __future__ import annotations

import copy
import itertools
from typing import Any

import numpy as np

from sim2real_ros.deployment.loading import Deployment
from sim2real_ros.inputs.errors import InputError, Where
from sim2real_ros.robot.calibration import VERSION, Calibration
from sim2real_ros.robot.quantities import Array
from sim2real_ros.sim.flaws import Flaw, Resistance, dropped_shape_flaws, limp_joint_flaws
from sim2real_ros.sim.mujoco.calibration import apply_settings, calibrate_model, least_inertia, restore_model
from sim2real_ros.sim.mujoco.constraints import dry_friction, resistances, row_jacobian
from sim2real_ros.sim.mujoco.contacts import exclude
from sim2real_ros.sim.mujoco.inspection import (
    floor_flaws,
    inertia_flaws,
    joint_flaws,
    overlap_flaws,
    sunken_links,
)
from sim2real_ros.sim.mujoco.model import mujoco
from sim2real_ros.sim.mujoco.overlaps import Overlap, false_overlaps
from sim2real_ros.sim.mujoco.scene import Scene
from sim2real_ros.sim.mujoco.start import Start
from sim2real_ros.sim.mujoco.terrain import Terrain, harden_stops
from sim2real_ros.sim.physics import FrameMotion, fitted_step
from sim2real_ros.sim.start_pose import driven_start

_BODY = int(mujoco.mjtObj.mjOBJ_XBODY)  # MuJoCo takes a plain int faster
_SITE = int(mujoco.mjtObj.mjOBJ_SITE)
_EXPLICIT_DAMPING = int(mujoco.mjtDisableBit.mjDSBL_EULERDAMP)
_CAREFUL_ITERATIONS = 50  # it stops sooner once it has converged


class Diverged(InputError):
    """The simulation became unstable, and MuJoCo reset it."""


class MujocoPhysics:
    """Simulates a deployment's robot in MuJoCo, in this process."""

    release = f"mujoco {mujoco.__version__}"

    def __init__(self, deployment: Deployment, keep_contacts: bool = False) -> None:
        """With `keep_contacts`, no contact that the model allows is turned off, as a search for collisions needs."""
        settings = deployment.settings.simulation
        robot = deployment.robot
        joints = deployment.joints
        self._deployment = deployment
        self._scene = Scene(deployment, keep_contacts)
        model, self._mended = (
            (self._scene.compile(), []) if keep_contacts else _compiled(deployment, self._scene)
        )
        self._start = Start(deployment, self._scene, model)
        self.model = model
        self.data = mujoco.MjData(model)
        self.step_size = fitted_step(deployment, model.opt.timestep)
        model.opt.timestep = self.step_size
        self._qpos = np.array([model.joint(name).qposadr[0] for name in joints])
        self.dofs = np.array([model.joint(name).dofadr[0] for name in joints])
        apply_settings(model, settings, joints)
        self._terrain = Terrain(model)
        self.has_terrain = robot.floating and bool(self._terrain.shapes.size)
        hard_by_default = self.has_terrain and deployment.settings.version > 1
        if settings.hard_stops or (settings.hard_stops is None and hard_by_default):
            harden_stops(model, joints)
        self._described = copy.copy(model)
        self._scratch = mujoco.MjData(model)  # in which a calibration's constants are computed
        self._base = model.body(robot.base).id if robot.floating else 0
        self._path = robot.path
        self.position = np.zeros(len(joints))
        self.velocity = np.zeros(len(joints))
        self._frames: dict[str, tuple[Any, int, int]] = {}
        self._placed = False  # the frames' poses belong to the present joint positions
        self._kd = np.zeros(len(joints))
        self._policy_kd = deployment.settings.policy.kd.resolve(joints)
        self._payloads = dict(settings.payloads)
        data = self.data  # what compiled code needs in order to do as `step` does
        self.buffers = self._kd, self._qpos, self.dofs, data.qpos, data.qvel, data.qfrc_applied
        self.calibrate(settings.twin(robot, deployment.where) or Calibration(VERSION))

    def calibrate(self, calibration: Calibration) -> None:
        """Apply a calibration in place of any earlier one, without disturbing the motion."""
        model = self.model
        points = []
        for name, mass in self._payloads.items():
            kind, index, body = self._find(name)
            points.append((body, mass, model.site_pos[index] if kind == _SITE else np.zeros(3)))
        restore_model(model, self._described)
        calibrate_model(model, calibration, points, self._scratch)
        if self._deployment.robot.floating:  # the tilt was that of a stand, which the robot has left
            model.opt.gravity[:] = self._described.opt.gravity
        self._calibration = calibration
        self.passive_damping = model.dof_damping[self.dofs]
        self.least_inertia = least_inertia(model, self.dofs)
        self.mass = float(model.body_subtreemass[self._base])
        self._placed = False
        self._apply_damping()

    def set_payload(self, name: str, mass: float) -> None:
        """Put a point mass, in kg, at a frame's origin, in place of the last one there."""
        self._find(name)  # raises for an unknown frame
        self._payloads[name] = mass
        self.calibrate(self._calibration)

    def contact(self, name: str) -> Array:
        """Return the world-frame force on a link's own collision shapes, in N."""
        model = self.model
        data = self.data
        _, _, body = self._find(name)
        # MuJoCo gives the force on a contact's second shape, in the contact's own frame.
        signs = (model.geom_bodyid[data.contact.geom] == body) @ np.array([-1, 1])
        total = np.zeros(3)
        wrench = np.zeros(6)
        for index in np.flatnonzero(signs):
            mujoco.mj_contactForce(model, data, index, wrench)
            total += signs[index] * wrench[:3] @ data.contact.frame[index].reshape(3, 3)
        return total

    def reset(self, position: Array) -> None:
        """Put the robot at rest in this pose, with a floating base at its start."""
        self._start.place(self.data, position)
        self._read()

    def come_to_rest(self) -> None:
        """Take away the last of the speed of a robot that has settled."""
        self.data.qvel[:] = 0.0
        self._read()

    def flaws(self) -> list[Flaw]:
        """Return how the robot differs from its description, and what is wrong with it at its start."""
        deployment = self._deployment
        model = self.model
        start = self._start
        data = mujoco.MjData(model)
        start.place(data, driven_start(deployment))
        tied = np.zeros(model.nv)
        for row in range(data.ne):
            tied += np.abs(row_jacobian(model, data, row))
        idle = [name for name in self._scene.motorized if name not in deployment.joints]
        return [
            *dropped_shape_flaws(self._scene.dropped),
            *self._scene.lying_flaws,
            *inertia_flaws(self._scene),
            *limp_joint_flaws([name for name in idle if not tied[model.joint(name).dofadr[0]]]),
            *start.flaws(data),
            *floor_flaws(deployment, self._scene, start, model, data),
            *overlap_flaws(self._mended, start, model, data),
            *joint_flaws(deployment, start, model, data, self._dry_friction()),
        ]

    def ground_below(self, point: Array) -> float:
        """Return the height of the ground straight under a point of the world, in m."""
        return self._terrain.height_below(self.data, point)

    def sunken_links(self) -> dict[str, float]:
        """Return the depth, in m, of each link whose centre of mass is under the floor now."""
        return sunken_links(self.model, self.data, self._start)

    def resistance(self, joint: int, effort: float) -> Resistance | None:
        """Return what takes up most of the effort of a joint that stands still."""
        efforts = resistances(self.model, self.data, int(self.dofs[joint]), self._start.on_robot)
        friction = float(self._dry_friction()[joint])
        if friction > self.model.dof_frictionloss[self.dofs[joint]]:  # the twin's motors simulate it
            efforts[dry_friction(friction)] = float(
                np.clip(-effort - sum(efforts.values()), -friction, friction)
            )
        return min(efforts, key=lambda each: efforts[each] * np.sign(effort))

    def set_damping(self, kd: Array) -> None:
        """Have MuJoCo integrate this part of the motors' damping implicitly."""
        if kd.tobytes() != self._kd.tobytes():
            self._kd[:] = kd
            self._apply_damping()

    def step(self, effort: Array) -> None:
        """Apply the joints' efforts for one step. Raise `Diverged` if the simulation does."""
        # MuJoCo applies −kd·velocity itself, implicitly, which keeps light joints stable.
        data = self.data
        time = self.data.time
        data.qfrc_applied[self.dofs] = effort + self._kd * self.velocity
        mujoco.mj_step(self.model, data)
        self.stepped(time, 1)
        self._read()

    def stepped(self, began: float, steps: int) -> None:
        """Take note of `steps` calls of `mj_step` from the time `began`, and raise if MuJoCo diverged.

        MuJoCo resets itself when it diverges, so its clock falls behind.
        """
        if self.data.time < began + (steps - 0.5) * self.step_size:
            raise Diverged(
                f"{self._path}: the simulation diverged. Lower simulation.step, or give an armature."
            )
        self._placed = False

    def frame(self, name: str) -> FrameMotion:
        """Return a body's or site's pose and velocity in the world frame."""
        model = self.model
        data = self.data
        kind, index, _ = self._find(name)
        if not self._placed:  # a step leaves them as they were before it
            mujoco.mj_kinematics(model, data)
            mujoco.mj_comPos(model, data)
            mujoco.mj_comVel(model, data)
            self._placed = True
        twist = np.empty(6)
        mujoco.mj_objectVelocity(model, data, kind, index, twist, 0)
        angular_velocity = twist[:3]
        velocity = twist[3:]
        if kind == _SITE:
            orientation = np.empty(4)
            mujoco.mju_mat2Quat(orientation, data.site_xmat[index])
            return FrameMotion(data.site_xpos[index].copy(), orientation, velocity, angular_velocity)
        return FrameMotion(data.xpos[index].copy(), data.xquat[index].copy(), velocity, angular_velocity)

    def all_positions(self) -> dict[str, list[float]]:
        """Return a copy of every joint's part of qpos, by name. Unlike `frame`, it computes nothing in `data`."""
        model = self.model
        qpos = self.data.qpos.tolist()
        bounds = itertools.pairwise([*model.jnt_qposadr.tolist(), model.nq])
        return {model.joint(index).name: qpos[start:end] for index, (start, end) in enumerate(bounds)}

    def set_wrench(self, name: str, force: Array, torque: Array) -> None:
        """Apply a world-frame force and torque at a frame's origin, until the next call for its body."""
        _, _, body = self._find(name)
        x, y, z = (self.frame(name).position - self.data.xipos[body]).tolist()
        fx, fy, fz = force.tolist()
        wrench = self.data.xfrc_applied[body]  # MuJoCo acts on the centre of mass
        wrench[:3] = force
        wrench[3:] = torque + np.array([y * fz - z * fy, z * fx - x * fz, x * fy - y * fx])

    def close(self) -> None:
        """Do nothing: MuJoCo holds only memory."""

    def _apply_damping(self) -> None:
        damping = self.passive_damping + self._kd
        self.model.dof_damping[self.dofs] = damping
        if self._deployment.limits.postures is not None:
            self._fit_solver(damping)

    def _fit_solver(self, damping: Array) -> None:
        """Use the model's own solver options under the policy's damping, and careful ones under a posture's.

        A model made for training may cut its solver short and damp explicitly, which suits its policy's low kd.
        A posture's kd would chatter there. Implicit damping cures that, but diverges unless the solver converges.
        """
        options = self.model.opt
        own = self._described.opt
        options.disableflags = own.disableflags
        options.iterations = own.iterations
        options.ls_iterations = own.ls_iterations
        would_chatter = (damping * self.step_size > self.least_inertia).any()
        is_not_the_policys = (self._kd > 2 * self._policy_kd).any()  # more than a randomized gain
        if own.disableflags & _EXPLICIT_DAMPING and (would_chatter or is_not_the_policys):
            options.disableflags &= ~_EXPLICIT_DAMPING
            options.iterations = max(own.iterations, _CAREFUL_ITERATIONS)
            options.ls_iterations = max(own.ls_iterations, _CAREFUL_ITERATIONS)

    def _dry_friction(self) -> Array:
        friction = np.array(self.model.dof_frictionloss[self.dofs])
        for index, name in enumerate(self._deployment.joints):
            twin = self._calibration.joints.get(name)
            if twin is not None and twin.coulomb_friction is not None:
                friction[index] = twin.coulomb_friction
        return friction

    def _read(self) -> None:
        self.position[...] = self.data.qpos[self._qpos]
        self.velocity[...] = self.data.qvel[self.dofs]
        self._placed = False

    def _find(self, name: str) -> tuple[Any, int, int]:
        """Return a frame's kind of object, its index, and its body's index."""
        if name not in self._frames:
            body = mujoco.mj_name2id(self.model, mujoco.mjtObj.mjOBJ_BODY, name)
            site = mujoco.mj_name2id(self.model, _SITE, name)
            if body < 0 and site < 0:
                raise Where(self._path).error(f"has no body or site '{name}'")
            if body >= 0:
                self._frames[name] = _BODY, body, body
            else:
                self._frames[name] = _SITE, site, self.model.site_bodyid[site]
        return self._frames[name]


def _compiled(deployment: Deployment, scene: Scene) -> tuple[Any, list[Overlap]]:
    """Return the model without the contacts that only crude shapes cause, and those contacts."""
    model = scene.compile()
    data = mujoco.MjData(model)
    start = Start(deployment, scene, model)
    start.place(data, driven_start(deployment))
    found = false_overlaps(model, data, start.on_robot)
    if not found:
        return model, []
    exclude(
        scene.spec, [(model.body(each.bodies[0]).name, model.body(each.bodies[1]).name) for each in found]
    )
    return scene.compile(), found

"""Gazebo, one step at a time."""

from __future__ import annotations

import math
import os
import re
from typing import Any

import numpy as np
from transforms3d.euler import euler2mat
from transforms3d.quaternions import mat2quat, qmult

from sim2real_ros.deployment.loading import Deployment
from sim2real_ros.inputs.errors import InputError, Where, suggest
from sim2real_ros.robot.calibration import VERSION, Calibration, gravity_in_base
from sim2real_ros.robot.quantities import Array, per_joint
from sim2real_ros.robot.rotations import rotate
from sim2real_ros.robot.sdf_poses import own_pose
from sim2real_ros.sim.flaws import (
    SUNKEN,
    DroppedShape,
    Flaw,
    Resistance,
    dropped_shape_flaws,
    limp_joint_flaws,
    listed,
    sunken_text,
)
from sim2real_ros.sim.gazebo.connection import Connection
from sim2real_ros.sim.gazebo.inertials import carrier, read_inertial
from sim2real_ros.sim.gazebo.late_payloads import LatePayloads
from sim2real_ros.sim.gazebo.model import MODEL_NAME, add_trunk_shape, build_model, contact_topic
from sim2real_ros.sim.gazebo.probing import Brake, link_inertia, standing_height
from sim2real_ros.sim.gazebo.rotors import Rotors
from sim2real_ros.sim.gazebo.world import World
from sim2real_ros.sim.physics import GUI_VARIABLE, FrameMotion, fitted_step
from sim2real_ros.sim.start_pose import passive_joints, passive_start

FINEST_STEP = 5e-5  # s
_STABLE = 1.2  # (kd + kp·step)·step/inertia; one joint alone would diverge near 2
# The parts of a link's motion, as the server gives it.
_POSITION = slice(0, 3)
_ORIENTATION = slice(3, 7)
_VELOCITY = slice(7, 10)
_ANGULAR_VELOCITY = slice(10, 13)
_WORLD_MOTION = [0.0, 0.0, 0.0, 1.0] + [0.0] * 9


class GazeboPhysics:
    """Gazebo behind the `Physics` interface.

    Gazebo cannot change a body that it has loaded, so a calibration counts from the next reset. Until then, a change
    of payload acts as a force.
    """

    def __init__(self, deployment: Deployment) -> None:
        self._deployment = deployment
        self._robot = deployment.robot
        self._settings = deployment.settings.simulation
        self._passive_start = passive_start(deployment)
        self._world = World(deployment)
        self._calibration = self._settings.twin(self._robot, deployment.where) or Calibration(VERSION)
        self._changed = False
        self._used = False
        self._alone = True
        self._brake: Brake | None = None
        self._payloads: dict[str, float] = {}
        self._late: LatePayloads | None = None
        self._late_forces: dict[str, tuple[Array, Array]] = {}  # each as a wrench at its link's origin
        self._felt_gravity = self._world.gravity
        for name, mass in self._settings.payloads.items():
            self.set_payload(name, mass)
        self.position = np.zeros(len(deployment.joints))
        self.velocity = np.zeros(len(deployment.joints))
        self.has_terrain = False
        self._load(fitted_step(deployment, self._world.step))

    @property
    def needs_restart(self) -> bool:
        """Return whether the next reset needs a new server, to load a changed body or put other models back."""
        return self._changed or (self._used and not self._alone)

    def reset(self, position: Array) -> None:
        """Put the robot at rest in this pose, with a floating base at its start. It may restart Gazebo."""
        if self.needs_restart:
            self.close()
            self._load(self.step_size)
        for name in list(self._wrenches):
            self.set_wrench(name, np.zeros(3), np.zeros(3))
        height = self._settings.start_height or 0.0
        if self._brake is not None:
            if not height:
                height = self._height_for(position, self._brake)
            self._brake.stop()
        self.place(position, height)
        self._at_rest = True  # what the step of placing added is not reported
        self._used = False

    def come_to_rest(self) -> None:
        """Report no speed until the next step. Gazebo itself keeps the little that a settled robot has."""
        self.velocity[:] = 0.0
        self._at_rest = True

    def place(self, position: Array, height: float) -> None:
        """Put the robot level above its start, with its joints at rest. A floating base keeps its velocity."""
        x, y, heading = self._settings.start_place or (0.0, 0.0, 0.0)
        turn = euler2mat(0, 0, heading)
        origin = turn @ self._origin[:3, 3] + (x, y, height)
        pose = [*origin, *mat2quat(turn @ self._origin[:3, :3])] if self._robot.floating else None
        named = dict(zip(self._deployment.joints, position.tolist(), strict=True))
        named |= self._passive_start
        for name, mimic in self._robot.mimics.items():
            named.setdefault(name, mimic.multiplier * named.get(mimic.leader, 0.0) + mimic.offset)
        self._gazebo.call("place", position=named, pose=pose)
        self.position[:] = position
        self.velocity[:] = 0.0
        self._at_rest = False
        self._motions: dict[str | None, list[float]] = {}
        if self._rotors is not None:
            self._rotors.reset()

    def calibrate(self, calibration: Calibration) -> None:
        """Use this calibration from the next reset on."""
        self._changed |= calibration != self._calibration
        self._calibration = calibration

    def set_payload(self, name: str, mass: float) -> None:
        """Put a point mass, in kg, at a frame's origin, in place of the last one there."""
        self._check_frame(name)
        self._changed |= mass != self._payloads.get(name, 0.0)
        self._payloads[name] = mass

    def set_damping(self, kd: Array) -> None:
        """Do nothing: Gazebo has no implicit damping that can change, and the step is short enough without it."""

    def step(self, effort: Array) -> None:
        """Apply the joints' efforts for one step. Raise if the simulation diverges."""
        if self._rotors is not None:
            effort = self._rotors.transmit(effort, self.velocity)
        if self._late_forces or self._payloads != self._loaded_payloads:
            self._carry_late_payloads(effort)
        state = self._gazebo.step(effort)
        self.position[:], self.velocity[:] = state
        self._at_rest = False
        self._used = True
        self._motions.clear()
        if not abs(state.sum()) < 1e9:
            raise InputError(f"{self._robot.path}: the simulation diverged. Lower simulation.step.")

    def frame(self, name: str) -> FrameMotion:
        """Return a frame's pose and velocity in the world frame."""
        link, offset, turn = self._find(name)
        if link not in self._motions:
            self._motions[link] = _WORLD_MOTION if link is None else self._gazebo.call("motion", link=link)
        values = np.array(self._motions[link])
        position = values[_POSITION]
        orientation = values[_ORIENTATION]
        velocity = values[_VELOCITY]
        angular_velocity = values[_ANGULAR_VELOCITY]
        if self._at_rest:
            velocity[:] = 0.0
            angular_velocity[:] = 0.0
        if name == link:
            return FrameMotion(position, orientation, velocity, angular_velocity)
        arm = rotate(orientation.tolist(), offset)
        velocity = velocity + np.cross(angular_velocity, arm)
        return FrameMotion(position + arm, qmult(orientation, turn), velocity, angular_velocity)

    def snapshot(self) -> dict[str, Any]:
        """Return each of the robot's joints' positions, and the pose of the first link of each model that can move."""
        return dict(self._gazebo.call("snapshot"))

    def set_wrench(self, name: str, force: Array, torque: Array) -> None:
        """Apply a world-frame force and torque at a frame's origin, until the next call for that frame."""
        self._wrenches[name] = self._at_link(name, force, torque)
        self._send_wrench(name)

    def contact(self, name: str) -> Array:
        """Return the world-frame contact force on one of the links in `simulation.contacts`, in N."""
        if self._at_rest:
            return np.zeros(3)
        topic = contact_topic(self._settings.contacts.index(name))
        return np.array(self._gazebo.call("contact", topic=topic))

    def flaws(self) -> list[Flaw]:
        """Return how the robot differs from its description, and the links that are under the floor."""
        flaws = dropped_shape_flaws(self._dropped) + self._lying_flaws
        passive = passive_joints(self._deployment)
        followers = [name for name in passive if name in self._robot.mimics]
        motorized = [name for name in passive if math.isfinite(self._robot.joints[name].effort)]
        flaws += limp_joint_flaws([name for name in motorized if name not in followers])
        if followers:
            flaws.append(
                Flaw(
                    f"Gazebo's default engine does not tie mimic joints to their leaders: {listed(followers)}."
                )
            )
        if self._settings.keyframe is not None:
            flaws.append(Flaw("simulation.keyframe is not applied in Gazebo. Give simulation.start_pose."))
        if sunken := self.sunken_links():
            remedy = "See their collision shapes, and simulation.start_height."
            flaws.append(
                Flaw(f"Links start under the floor: {sunken_text(sunken)}. {remedy}", disqualifies=True)
            )
        return flaws

    def ground_below(self, point: Array) -> float:
        """Return 0: a world's ground is taken to be level."""
        return 0.0

    def sunken_links(self) -> dict[str, float]:
        """Return the depth, in m, of each link whose centre of mass is under the default world's floor now."""
        if not self._robot.floating or self._settings.world is not None:
            return {}
        depths = {}
        for link, centre in self._centres.items():
            if link in self._robot.frames:
                motion = self.frame(link)
                depths[link] = -float(motion.position[2] + rotate(motion.orientation.tolist(), centre)[2])
        return {link: depth for link, depth in depths.items() if depth > SUNKEN}

    def resistance(self, joint: int, effort: float) -> Resistance | None:
        """Return None: Gazebo does not report what holds a joint."""
        return None

    def close(self) -> None:
        """End the Gazebo process."""
        self._gazebo.close()

    def _carry_late_payloads(self, effort: Array) -> None:
        """Apply the forces of the masses by which the payloads differ from those that Gazebo has loaded."""
        changes = {name: mass - self._loaded_payloads.get(name, 0.0) for name, mass in self._payloads.items()}
        masses = {name: mass for name, mass in changes.items() if mass != 0}
        forces = {}
        if masses:
            if self._late is None:
                self._late = LatePayloads(self._deployment, self._loaded_calibration, self._felt_gravity)
            forces = self._late.forces(self, masses, effort)
        else:
            self._late = None
        touched = {*self._late_forces, *forces}
        self._late_forces = {name: self._at_link(name, force, np.zeros(3)) for name, force in forces.items()}
        for name in touched:
            self._send_wrench(name)

    def _at_link(self, name: str, force: Array, torque: Array) -> tuple[Array, Array]:
        """Return a wrench at a frame's origin as one at the origin of the link that carries the frame."""
        link, _, _ = self._find(name)
        if link is not None and name != link:
            torque = torque + np.cross(self.frame(name).position - self.frame(link).position, force)
        return force, torque

    def _send_wrench(self, name: str) -> None:
        """Give Gazebo the sum of all the wrenches on the link that carries this frame."""
        link, _, _ = self._find(name)
        if link is None:
            return
        applied = (*self._wrenches.items(), *self._late_forces.items())
        on_link = [wrench for frame, wrench in applied if self._find(frame)[0] == link]
        force, torque = np.reshape(on_link, (-1, 2, 3)).sum(axis=0)
        self._gazebo.call("wrench", link=link, force=force.tolist(), torque=torque.tolist())

    def _height_for(self, position: Array, brake: Brake) -> float:
        """Return the height at which the robot stands in this pose. Each is kept, as it is slow to find."""
        pose = tuple(position.tolist())
        if pose not in self._heights:
            self._heights[pose] = standing_height(self, brake, self._robot, position)
        return self._heights[pose]

    def _load(self, step: float) -> None:
        self._gazebo = Connection([self._world.path.parent, self._robot.path.resolve().parent])
        try:
            self._open(step)
            stable = self._stable_step()
        except BaseException:
            self.close()
            raise
        if stable < step:
            self.close()
            self._load(stable)

    def _open(self, step: float) -> None:
        deployment = self._deployment
        where = Where(self._robot.path)
        self._dropped: list[DroppedShape] = []
        model = build_model(deployment, self._calibration, self._payloads, self._convert, self._dropped)
        self._lying_flaws = [] if deployment.limits.postures is None else add_trunk_shape(model, self._robot)
        inertials = {link.get("name", ""): read_inertial(link, True, where) for link in model.findall("link")}
        masses = {name: inertial[0] for name, inertial in inertials.items()}
        self._centres = {name: inertial[1].tolist() for name, inertial in inertials.items()}
        window = os.environ.get(GUI_VARIABLE) == "1"
        systems = ["Physics"]
        if self._settings.contacts:
            systems.append("Contact")
        if window:
            systems.append("SceneBroadcaster")
        tilt = (0.0, 0.0) if self._robot.floating else self._calibration.base_tilt
        file = self._world.write(self._gazebo.folder, model, step, self._calibration.contact, systems, tilt)
        opened = self._gazebo.call(
            "open",
            file=str(file),
            window=window,
            world=self._world.name,
            model=MODEL_NAME,
            step=step,
            driven=deployment.joints,
            moving=[joint.get("name") for joint in model.findall("joint") if joint.get("type") != "fixed"],
            links=list(masses),
            lifted=masses if self._settings.gravity_compensation else {},
            contacts=[contact_topic(index) for index in range(len(self._settings.contacts))],
        )
        self.model = model  # the robot, as SDF
        self.step_size = step
        self.mass = sum(masses.values())
        self._links = set(masses)
        self._origin = own_pose(model, where)
        self._changed = False
        self._frames: dict[str, tuple[str | None, list[float], Array]] = {}
        self._heights: dict[tuple[float, ...], float] = {}  # at which it touches the floor, by pose
        self._rotors: Rotors | None = None
        armature = per_joint(self._settings.armature, deployment.joints, 0.0).copy()
        for index, name in enumerate(deployment.joints):
            twin = self._calibration.joints.get(name)
            if twin is not None and twin.armature is not None:
                armature[index] = twin.armature
        self._wrenches: dict[str, tuple[Array, Array]] = {}
        self._loaded_calibration = self._calibration
        self._loaded_payloads = dict(self._payloads)
        self._late = None
        self._late_forces = {}
        self._felt_gravity = gravity_in_base(tilt, self._world.gravity)
        if self._settings.gravity_compensation:  # which lifts a payload too
            self._felt_gravity = np.zeros(3)
        self._brake = Brake(self, deployment) if self._robot.floating else None
        links = link_inertia(self, deployment)
        self.release = f"gazebo {opened['version']}"
        self._alone = opened["alone"]
        self._used = False
        self.least_inertia = links + armature
        self._rotors = Rotors(armature, links, step) if armature.any() else None

    def _stable_step(self) -> float:
        """Return the longest step, up to the present one, at which the PD law is stable on the lightest link."""
        deployment = self._deployment
        step = self.step_size
        policy = deployment.settings.policy
        limits = deployment.limits
        kp = np.maximum(per_joint(policy.kp, deployment.joints, 0.0), limits.safe_kp)
        kd = np.maximum(per_joint(policy.kd, deployment.joints, 0.0), limits.safe_kd)
        if limits.postures is not None:
            kp = np.maximum(kp, limits.postures.kp)
            kd = np.maximum(kd, limits.postures.kd)
        room = 2 * _STABLE * self.least_inertia
        longest = room / np.maximum(kd + np.sqrt(kd * kd + 2 * kp * room), 1e-12)
        if step <= longest.min():
            return step
        stable = step / math.ceil(1.1 * step / longest.min())
        if self._settings.step is not None or stable < FINEST_STEP:
            raise (deployment.where / "simulation.step").error(
                f"the gains of {deployment.joints[int(longest.argmin())]} need a step of at most "
                f"{longest.min():.2g} s in Gazebo. Give a shorter one, or the motor's simulation.armature."
            )
        return stable

    def _convert(self, urdf: str) -> str:
        answer = self._gazebo.call("convert", urdf=urdf)
        if "error" in answer:
            dropped = re.search(r"link\[(.*?)\] is not modeled", self._gazebo.complaints())
            cause = answer["error"]
            if dropped:
                cause = f"'{dropped[1]}' moves, so it needs an <inertial> with a mass"
            raise Where(self._robot.path).error(f"Gazebo cannot read it: {cause.strip().splitlines()[0]}")
        return str(answer["sdf"])

    def _check_frame(self, name: str) -> None:
        if name not in self._robot.frames:
            named = self._robot.named_frames
            raise Where(self._robot.path).error(f"has no link '{name}'. {suggest(name, named)}")

    def _find(self, name: str) -> tuple[str | None, list[float], Array]:
        """Return the link that carries a frame, and the frame's position and orientation in it."""
        if name not in self._frames:
            self._check_frame(name)
            link, offset = carrier(self._robot, name, self._links)
            self._frames[name] = link, offset[:3, 3].tolist(), mat2quat(offset[:3, :3])
        return self._frames[name]

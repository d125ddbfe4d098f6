"""Gazebo, one step at a time."""

from __future__ import annotations

import math
import os
import re

import numpy as np
from transforms3d.quaternions import mat2quat, qmult

from sim2real_ros.deployment.loading import Deployment
from sim2real_ros.inputs.errors import InputError, Where, suggest
from sim2real_ros.robot.calibration import VERSION, Calibration
from sim2real_ros.robot.quantities import Array, per_joint
from sim2real_ros.robot.rotations import rotate
from sim2real_ros.robot.sdf_poses import own_pose
from sim2real_ros.sim.gazebo.connection import Connection
from sim2real_ros.sim.gazebo.inertials import carrier, read_inertial
from sim2real_ros.sim.gazebo.model import MODEL_NAME, build_model, contact_topic
from sim2real_ros.sim.gazebo.probing import Brake, link_inertia, standing_height
from sim2real_ros.sim.gazebo.rotors import Rotors
from sim2real_ros.sim.gazebo.world import World
from sim2real_ros.sim.physics import GUI_VARIABLE, FrameMotion, fitted_step

FINEST_STEP = 5e-5  # s
_STABLE = 1.2  # (kd + kp·step)·step/inertia; one joint alone would diverge near 2
_STILL = [0.0, 0.0, 0.0, 1.0] + [0.0] * 9


class GazeboPhysics:
    """Gazebo cannot change a body that it has loaded, so a payload or calibration counts from the next reset."""

    def __init__(self, deployment: Deployment) -> None:
        self._deployment = deployment
        self._robot = deployment.robot
        self._settings = deployment.settings.simulation
        self._world = World(deployment)
        self._calibration = self._settings.twin(self._robot, deployment.where) or Calibration(VERSION)
        self._changed = False
        self._used = False
        self._alone = True
        self._brake: Brake | None = None
        self._stance: tuple[list[float], float] = [], 0.0  # a pose, and the height at which it stands
        self._payloads: dict[str, float] = {}
        for name, mass in self._settings.payloads.items():
            self.set_payload(name, mass)
        self.position = np.zeros(len(deployment.joints))
        self.velocity = np.zeros(len(deployment.joints))
        self._load(fitted_step(deployment, self._world.step))

    @property
    def needs_restart(self) -> bool:
        """Only a new server takes a changed body, or puts the world's other models back."""
        return self._changed or (self._used and not self._alone)

    def reset(self, position: Array) -> None:
        if self.needs_restart:
            self.close()
            self._load(self.step_size)
        for name in list(self._wrenches):
            self.set_wrench(name, np.zeros(3), np.zeros(3))
        height = self._settings.start_height or 0.0
        if self._brake is not None:
            if not height and self._stance[0] != position.tolist():
                self._stance = position.tolist(), standing_height(self, self._brake, self._robot, position)
            height = height or self._stance[1]
            self._brake.stop()
        self.place(position, height)
        self._at_rest, self._used = True, False  # what the step of placing added is not reported

    def place(self, position: Array, height: float) -> None:
        """Level, above the origin, with the joints at rest. A floating base keeps its velocity."""
        origin = self._origin[:3, 3] + (0.0, 0.0, height)
        pose = [*origin, *mat2quat(self._origin[:3, :3])] if self._robot.floating else None
        named = dict(zip(self._deployment.joints, position.tolist(), strict=True))
        self._gazebo.call("place", position=named, pose=pose)
        self.position[:] = position
        self.velocity[:] = 0.0
        self._at_rest = False
        self._motions: dict[str | None, list[float]] = {}
        if self._rotors is not None:
            self._rotors.reset()

    def calibrate(self, calibration: Calibration) -> None:
        self._changed |= calibration != self._calibration
        self._calibration = calibration

    def set_payload(self, name: str, mass: float) -> None:
        self._check_frame(name)
        self._changed |= mass != self._payloads.get(name, 0.0)
        self._payloads[name] = mass

    def set_damping(self, kd: Array) -> None:
        """Gazebo has no implicit damping that can change. The step is short enough without it."""

    def step(self, effort: Array) -> None:
        if self._rotors is not None:
            effort = self._rotors.transmit(effort, self.velocity)
        self.position[:], self.velocity[:] = state = self._gazebo.step(effort)
        self._at_rest = False
        self._used = True
        self._motions.clear()
        if not abs(state.sum()) < 1e9:
            raise InputError(f"{self._robot.path}: the simulation diverged. Lower simulation.step.")

    def frame(self, name: str) -> FrameMotion:
        link, offset, turn = self._find(name)
        if link not in self._motions:
            self._motions[link] = _STILL if link is None else self._gazebo.call("motion", link=link)
        values = np.array(self._motions[link])
        if self._at_rest:
            values[7:] = 0.0
        if name == link:
            return FrameMotion(values[:3], values[3:7], values[7:10], values[10:])
        arm = rotate(values[3:7].tolist(), offset)
        velocity = values[7:10] + np.cross(values[10:], arm)
        return FrameMotion(values[:3] + arm, qmult(values[3:7], turn), velocity, values[10:])

    def set_wrench(self, name: str, force: Array, torque: Array) -> None:
        link = self._find(name)[0]
        if link is None:
            return
        if name != link:
            torque = torque + np.cross(self.frame(name).position - self.frame(link).position, force)
        self._wrenches[name] = force, torque
        total = np.sum([own for frame, own in self._wrenches.items() if self._find(frame)[0] == link], axis=0)
        self._gazebo.call("wrench", link=link, force=total[0].tolist(), torque=total[1].tolist())

    def contact(self, name: str) -> Array:
        """Only of the links in `simulation.contacts`."""
        if self._at_rest:
            return np.zeros(3)
        return np.array(
            self._gazebo.call("contact", topic=contact_topic(self._settings.contacts.index(name)))
        )

    def close(self) -> None:
        self._gazebo.close()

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
        model = build_model(deployment, self._calibration, self._payloads, self._convert)
        masses = {link.get("name", ""): read_inertial(link, True, where)[0] for link in model.findall("link")}
        window = os.environ.get(GUI_VARIABLE) == "1"
        systems = ["Physics", *["Contact"] * bool(self._settings.contacts), *["SceneBroadcaster"] * window]
        opened = self._gazebo.call(
            "open",
            file=str(self._world.write(self._gazebo.folder, model, step, self._calibration.contact, systems)),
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
        self.step_size, self.mass, self._links = step, sum(masses.values()), set(masses)
        self._origin = own_pose(model, where)
        self._changed = False
        self._frames: dict[str, tuple[str | None, list[float], Array]] = {}
        self._stance = [], 0.0
        self._rotors: Rotors | None = None
        armature = per_joint(self._settings.armature, deployment.joints, 0.0).copy()
        for index, name in enumerate(deployment.joints):
            twin = self._calibration.joints.get(name)
            if twin is not None and twin.armature is not None:
                armature[index] = twin.armature
        self._wrenches: dict[str, tuple[Array, Array]] = {}
        self._brake = Brake(self, deployment) if self._robot.floating else None
        links = link_inertia(self, deployment)
        self.release = f"gazebo {opened['version']}"
        self._alone = opened["alone"]
        self._used = False
        self.least_inertia = links + armature
        self._rotors = Rotors(armature, links, step) if armature.any() else None

    def _stable_step(self) -> float:
        """The longest step at which the PD law is stable on the lightest link."""
        deployment = self._deployment
        step = self.step_size
        policy = deployment.settings.policy
        limits = deployment.limits
        kp = np.maximum(per_joint(policy.kp, deployment.joints, 0.0), limits.safe_kp)
        kd = np.maximum(per_joint(policy.kd, deployment.joints, 0.0), limits.safe_kd)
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
            cause = (
                f"'{dropped[1]}' moves, so it needs an <inertial> with a mass" if dropped else answer["error"]
            )
            raise Where(self._robot.path).error(f"Gazebo cannot read it: {cause.strip().splitlines()[0]}")
        return str(answer["sdf"])

    def _check_frame(self, name: str) -> None:
        if name not in self._robot.frames:
            named = [frame for frame in self._robot.frames if "#" not in frame]
            raise Where(self._robot.path).error(f"has no link '{name}'. {suggest(name, named)}")

    def _find(self, name: str) -> tuple[str | None, list[float], Array]:
        """The link that carries a frame, and the frame's position and orientation in it."""
        if name not in self._frames:
            self._check_frame(name)
            link, offset = carrier(self._robot, name, self._links)
            self._frames[name] = link, offset[:3, 3].tolist(), mat2quat(offset[:3, :3])
        return self._frames[name]

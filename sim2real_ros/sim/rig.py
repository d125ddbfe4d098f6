"""The tether and the gantry, worked as an operator would work them through the stages of a run."""

from __future__ import annotations

from typing import Literal

import numpy as np

from sim2real_ros.deployment.loading import Deployment
from sim2real_ros.robot.quantities import Array
from sim2real_ros.sim.gantry import Gantry, Task
from sim2real_ros.sim.physics import Physics
from sim2real_ros.sim.tether import Tether

RigStage = Literal["resting", "standing", "policy", "supported"]
_TASKS = {"resting": Task.CARRY, "standing": Task.LOWER, "supported": Task.SUPPORT}
_ARM_TETHER_MASS = 0.25  # of the whole robot's: a stiffer rope would ring on a light link
_STEADY_SPEED = 0.05  # m/s
_STEADY_TURNING = 0.15  # rad/s
_STEADY_TIME = 0.2  # s
_LONGEST_SWAY = 3.0  # s after the winch has stopped, when an operator waits no longer


class Rig:
    """Holds the ropes of one robot, and applies their pull to the physics.

    `pushes` holds the other forces on the robot, by frame, since an engine takes one wrench for each.
    """

    def __init__(self, deployment: Deployment, physics: Physics, pushes: dict[str, Array]) -> None:
        """Measure the robot, which must be upright in its start pose. No rope is on it yet."""
        robot = deployment.robot
        settings = deployment.settings.simulation.tether
        postures = deployment.limits.postures
        self._physics = physics
        self._pushes = pushes
        self._has_postures = postures is not None
        self._rope: Tether | None = None
        frame = settings.frame or (robot.base if robot.floating else None)
        if frame is not None:
            mass = physics.mass * (1.0 if robot.floating else _ARM_TETHER_MASS)
            self._rope = Tether(settings, frame, physics, mass)
        self.gantry: Gantry | None = None
        if postures is not None and postures.lying is None:
            self.gantry = Gantry(deployment, physics)
        self.tether: Tether | None = None  # while it is on the robot
        self.stage: RigStage | None = None  # None for a robot that was put on its feet, until its policy runs
        self._tethered = False
        self._pulled: set[str] = set()
        self._swaying = False
        self._swayed_for = 0.0
        self._steady_for = 0.0

    @property
    def in_use(self) -> bool:
        """Return whether `pull` has anything to do."""
        return self.tether is not None or self._is_hooked or bool(self._pulled)

    @property
    def moving(self) -> bool:
        """Return whether a rope is still being worked, or the robot still sways from that."""
        if self.gantry is not None:
            return self.gantry.winding or self._swaying
        return self.stage == "resting" and self.tether is not None and self.tether.tension > 0

    def stand(self, tethered: bool) -> None:
        """Begin a run of a robot that has just been put on its feet."""
        self._tethered = tethered
        self.tether = self._rope if tethered else None

    def rest(self, tethered: bool) -> None:
        """Begin a run of a robot that lies or hangs, or that fell while it was off its gantry."""
        self._tethered = tethered
        self.stage = "resting"
        self._wind(Task.CARRY)

    def carry_on(self, tethered: bool) -> None:
        """Begin a run of a robot that is where the last one left it."""
        self._tethered = tethered
        if not tethered:
            self.tether = None
        if self.stage in (None, "policy"):
            self._set_tether()
        elif self.stage == "resting":
            self.rest(tethered)

    def work(self, stage: RigStage) -> None:
        """Work the ropes for this stage of a run."""
        if not self._has_postures or (self.stage is None and stage != "policy"):
            return
        self.stage = stage
        if stage == "policy":
            self._swaying = False
            self._set_tether()
            if self.gantry is not None:
                self.gantry.unhook()
        elif self._is_hooked or self.tether is not None or stage == "supported":
            # Otherwise the policy let go with no rope on the robot, and nothing may hide its fall.
            self._wind(_TASKS[stage])

    def pull(self, duration: float) -> None:
        """Apply the ropes' pull for the next `duration` seconds."""
        wrenches: dict[str, tuple[Array, Array]] = {}
        if self.tether is not None:
            if self._physics.has_terrain and self.stage in (None, "policy"):
                self.tether.follow_ground(duration)
            force, torque = self.tether.wrench()
            if self.tether.tension > 0:
                wrenches[self.tether.frame] = force, torque
            if self.stage == "resting" and self.gantry is None and not self.tether.pay_out(duration):
                self.tether = None
        if self.gantry is not None and self._is_hooked:
            force, torque = self.gantry.wrench(duration)
            other_force, other_torque = wrenches.get(self.gantry.frame, (0.0, 0.0))
            wrenches[self.gantry.frame] = force + other_force, torque + other_torque
            if self._swaying and not self.gantry.winding:
                self._watch_sway(self.gantry.frame, duration)
        for frame in sorted(self._pulled.union(wrenches)):
            force, torque = wrenches.get(frame) or (np.zeros(3), np.zeros(3))
            self._physics.set_wrench(frame, force + self._pushes.get(frame, 0.0), torque)
        self._pulled = set(wrenches)

    @property
    def _is_hooked(self) -> bool:
        return self.gantry is not None and self.gantry.task is not None

    def _set_tether(self) -> None:
        if self._tethered and self._rope is not None:
            self._rope.take_up(anew=self.tether is None)
            self.tether = self._rope

    def _wind(self, task: Task) -> None:
        if self.gantry is None or self.gantry.task == task:
            return
        self.gantry.begin(task)
        self._swaying = task != Task.SUPPORT  # a policy that steps on the spot is never still
        self._swayed_for = 0.0
        self._steady_for = 0.0

    def _watch_sway(self, frame: str, duration: float) -> None:
        motion = self._physics.frame(frame)
        self._swayed_for += duration
        self._steady_for += duration
        is_moving = np.linalg.norm(motion.velocity) > _STEADY_SPEED
        is_turning = np.linalg.norm(motion.angular_velocity) > _STEADY_TURNING
        if is_moving or is_turning:
            self._steady_for = 0.0
        self._swaying = self._steady_for < _STEADY_TIME and self._swayed_for < _LONGEST_SWAY

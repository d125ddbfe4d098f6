"""A gantry: a winch and a harness that carry a robot which cannot stand without its policy."""

from __future__ import annotations

from collections import defaultdict
from enum import Enum, auto

import numpy as np
from transforms3d.quaternions import qconjugate, qmult

from sim2real_ros.deployment.loading import Deployment
from sim2real_ros.robot.description import Robot
from sim2real_ros.robot.quantities import GRAVITY, Array
from sim2real_ros.robot.rotations import rotate, unrotate
from sim2real_ros.sim.physics import Physics
from sim2real_ros.sim.tether import DAMPING_TIME, STRETCH

LIFT = 0.15  # m over its standing height at which a robot hangs, so that limp legs and toes clear the floor
STANDING_SHARE = 0.2  # of the weight, that the rope keeps while the robot stands
SUPPORT_SHARE = 0.4  # of the weight, that it takes from a policy. With more, the policy's feet would slip.
_LOWEST = 0.12  # m under its standing height, past which a robot whose legs give way is not lowered
_WAIST_JOINTS = 3  # at most, between the base and the chest. A hand also has several limbs.
_WINCH_SPEED = 0.2  # m/s
_WINCH_ACCELERATION = 1.0  # m/s²
_WINCH_GAIN = 6.0  # m/s for each m of rope that is still to go
_ARRIVED = 0.002  # m of rope
_GRIP_TIME = 0.4  # s over which the harness tightens
# The harness, for each kg of the robot. It stands for two straps and an operator's steadying hand.
_SWAY_STIFFNESS = 36.0  # N/m
_SWAY_DAMPING = 8.0  # N·s/m
_TURN_STIFFNESS = np.array([12.0, 12.0, 0.5])  # N·m/rad, about the world's axes
_TURN_DAMPING = np.array([0.3, 0.3, 0.08])  # N·m·s/rad
_GREATEST_TURN = 0.3  # rad, past which the harness pulls no harder


class Task(Enum):
    """What the winch is doing."""

    CARRY = auto()
    LOWER = auto()
    SUPPORT = auto()


class Gantry:
    """Pulls up on a hook over the robot's shoulders, and keeps it from swaying and turning."""

    def __init__(self, deployment: Deployment, physics: Physics) -> None:
        """Measure the robot, which must be upright in its standing pose. The gantry starts unhooked."""
        settings = deployment.settings.simulation.tether
        chest, shoulders = _chest(deployment.robot, physics)
        self.frame = settings.frame or chest
        self._physics = physics
        motion = physics.frame(self.frame)
        height = settings.hook_height
        if not settings.frame:
            height += max(shoulders - motion.position[2], 0.0)
        self._hook = unrotate(motion.orientation.tolist(), (0.0, 0.0, height))
        self._standing_height = float(motion.position[2] + height)
        self._hook_over_ground = self._standing_height - physics.ground_below(motion.position)
        self._first_orientation = motion.orientation
        self._upright: Array = motion.orientation  # at the heading that it had when it was hooked on
        self._grip = 0.0  # how tight the harness is, from 0 to 1
        self.unhook()

    def unhook(self) -> None:
        """Let go of the robot."""
        self.task: Task | None = None
        self.winding = False
        self.tension = 0.0  # N

    def begin(self, task: Task) -> None:
        """Set the winch to work. A robot that is not on the hook is hooked where it is."""
        if self.task is None:
            self._hook_on()
        self.task = task
        self.winding = True

    def wrench(self, duration: float) -> tuple[Array, Array]:
        """Run for `duration` seconds, and return the force and torque on the frame's origin, in the world frame."""
        mass = self._physics.mass
        motion = self._physics.frame(self.frame)
        arm = np.array(rotate(motion.orientation.tolist(), self._hook))
        hook = motion.position + arm
        velocity = motion.velocity + _cross(motion.angular_velocity, arm)
        if self.winding:
            self._wind(float(hook[2]), duration)
        self._grip = min(self._grip + duration / _GRIP_TIME, 1.0)
        if self._grip < 1.0:  # a loose harness goes along with the robot
            self._anchor += (hook - self._anchor) * (1.0 - self._grip) * min(20.0 * duration, 1.0)

        stretch = self._taut_below - hook[2]
        self.tension = 0.0
        if stretch > 0:
            stretching = self._winch_speed - velocity[2]
            self.tension = max(mass * GRAVITY / STRETCH * (stretch + DAMPING_TIME * stretching), 0.0)
        force = self._grip * mass * (_SWAY_STIFFNESS * (self._anchor - hook) - _SWAY_DAMPING * velocity)
        force[2] = self.tension

        turn = qmult(self._upright, qconjugate(motion.orientation))
        error = np.clip(np.copysign(2.0, turn[0]) * turn[1:], -_GREATEST_TURN, _GREATEST_TURN)
        righting = self._grip * mass * (_TURN_STIFFNESS * error - _TURN_DAMPING * motion.angular_velocity)
        return force, _cross(arm, force) + righting

    def _hook_on(self) -> None:
        motion = self._physics.frame(self.frame)
        self._anchor = motion.position + rotate(motion.orientation.tolist(), self._hook)
        self._taut_below = float(self._anchor[2])
        if self._physics.has_terrain:
            self._standing_height = self._physics.ground_below(motion.position) + self._hook_over_ground
        self._winch_speed = 0.0
        self._grip = 0.0
        w, _, _, z = qmult(motion.orientation, qconjugate(self._first_orientation))
        heading = np.arctan2(z, w)  # half of it
        self._upright = qmult([np.cos(heading), 0.0, 0.0, np.sin(heading)], self._first_orientation)

    def _wind(self, hook_height: float, duration: float) -> None:
        """Move the rope's end towards where the task wants it, and stop the winch once it is there."""
        if self.task == Task.CARRY:
            wanted = self._standing_height + LIFT + STRETCH
        elif self.task == Task.LOWER:
            wanted = max(hook_height, self._standing_height - _LOWEST) + STANDING_SHARE * STRETCH
        else:
            wanted = min(hook_height, self._standing_height) + SUPPORT_SHARE * STRETCH
        to_go = wanted - self._taut_below
        if abs(to_go) < _ARRIVED and self._grip == 1.0:
            self.winding = False
            self._winch_speed = 0.0
            return
        speed = min(max(_WINCH_GAIN * to_go, -_WINCH_SPEED), _WINCH_SPEED)
        change = _WINCH_ACCELERATION * duration
        self._winch_speed += min(max(speed - self._winch_speed, -change), change)
        self._taut_below += self._winch_speed * duration


def _chest(robot: Robot, physics: Physics) -> tuple[str, float]:
    """Return the highest link of the trunk from which several limbs branch, and the height of those limbs, in m."""
    limbs = defaultdict(list)
    for name in robot.named_frames:
        parent, joints = _parent_link(robot, name)
        if parent is not None and joints and _joints_from_base(robot, parent) <= _WAIST_JOINTS:
            limbs[parent].append(float(physics.frame(name).position[2]))
    branching = {link: max(heights) for link, heights in limbs.items() if len(heights) > 1}
    if not branching:
        return robot.base, float(physics.frame(robot.base).position[2])
    chest = max(branching, key=lambda link: branching[link])
    return chest, branching[chest]


def _parent_link(robot: Robot, name: str) -> tuple[str | None, int]:
    """Return the nearest frame above this one that the description names, and the number of joints between them."""
    joints = 0
    while True:
        frame = robot.frames[name]
        joints += frame.joint is not None
        if frame.parent is None or "#" not in frame.parent:
            return frame.parent, joints
        name = frame.parent


def _joints_from_base(robot: Robot, link: str) -> int:
    total = 0
    name: str | None = link
    while name is not None and name != robot.base:
        name, joints = _parent_link(robot, name)
        total += joints
    return total


def _cross(a: Array, b: Array) -> Array:
    """Return a × b. For one pair of vectors, NumPy's own takes longer than a physics step."""
    return np.array([a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]])

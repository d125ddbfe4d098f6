"""Watch the simulator's true state while the policy has the robot, and say what the robot did wrong."""

from __future__ import annotations

import math

import numpy as np

from sim2real_ros.deployment.loading import Deployment
from sim2real_ros.robot.quantities import GRAVITY, Array
from sim2real_ros.robot.rotations import rotate, unrotate
from sim2real_ros.safety.faults import Fault
from sim2real_ros.sim.flaws import Flaw, sunken_text
from sim2real_ros.sim.following import SAMPLE_PERIOD, FollowingWatch
from sim2real_ros.sim.lockstep import Lockstep

FALLEN = 1.0  # rad of tilt from the start
COLLAPSED = 0.5  # of the base's height above its lowest link at the start
LEAST_HEIGHT = 0.1  # m: a lower robot has nowhere to collapse to
LEAST_GOAL = 0.25  # m and rad that a velocity goal must add up to before the robot is expected to have moved
STANDING = 0.15  # of the way that the goal asked for
START_UP = 1.0  # s that a gait takes to get going


class MotionWatch:
    """Call `sample` after each tick of a run that has begun, and `findings` before its stop."""

    def __init__(self, loop: Lockstep) -> None:
        self._loop = loop
        self._deployment: Deployment = loop.deployment
        self._physics = loop.robot.physics
        self._began = loop.now()
        self._sampled = loop.now()
        self._following = FollowingWatch(loop)
        self._asked = np.zeros(2)  # m and rad that the velocity goal has added up to
        self._moved = np.zeros(2)  # the furthest from the start, and the whole turn
        self._heading = 0.0
        if self._deployment.robot.floating:
            base = self._physics.frame(self._deployment.robot.base)
            self._origin = base.position
            self._up = unrotate(base.orientation.tolist(), (0.0, 0.0, 1.0))  # in the base
            self._start_height = self._height()

    def sample(self) -> None:
        """Take note of the present state, if `SAMPLE_PERIOD` has passed."""
        elapsed = self._loop.now() - self._sampled
        if elapsed < SAMPLE_PERIOD - 1e-9:
            return
        self._sampled = self._loop.now()
        self._following.sample(elapsed)
        if self._deployment.robot.floating:
            self._sample_base(elapsed)

    def findings(self) -> list[Flaw]:
        """Return what went wrong. A robot that is down gets no findings on its joints or its progress."""
        floating = self._deployment.robot.floating
        if floating and (fall := self._fall()):
            return fall
        down = self._sinking()
        if floating and not down:
            down = self._collapse()
        return down or self._following.findings() + self._standstill()

    def _sample_base(self, elapsed: float) -> None:
        base = self._physics.frame(self._deployment.robot.base)
        self._heading += base.angular_velocity[2] * elapsed
        moved = math.dist(base.position[:2], self._origin[:2]), abs(self._heading)
        np.maximum(self._moved, moved, out=self._moved)
        goal = self._deployment.settings.policy.goal
        if goal is not None and goal.type == "velocity" and self._sampled - self._began > START_UP:
            forward, left, turn = self._loop.policy.runner.inputs.goal[:3]
            self._asked += elapsed * math.hypot(forward, left), elapsed * abs(turn)

    def _fall(self) -> list[Flaw]:
        base = self._physics.frame(self._deployment.robot.base)
        upright = rotate(base.orientation.tolist(), self._up)[2]
        tilt = math.acos(np.clip(upright, -1, 1))
        tripped = any(finding.fault is Fault.TILT for finding in self._loop.supervisor.findings)
        meant = self._deployment.settings.safety.tilt or 0  # a handstand's limit is past a fall
        if tilt > max(FALLEN, meant) or (tripped and not self._loop.armed):
            return [Flaw(f"The robot falls: {self._when()} its base is tilted by {math.degrees(tilt):.0f}°.")]
        tether = self._loop.robot.tether
        if tether is not None and tether.tension > 0.5 * self._physics.mass * GRAVITY:
            return [
                Flaw(f"The robot falls into its tether: {self._when()} that carries {tether.tension:.0f} N.")
            ]
        return []

    def _sinking(self) -> list[Flaw]:
        sunken = self._physics.sunken_links()
        if not sunken:
            return []
        text = f"The robot sinks through the floor: {self._when()} these links are under it: {sunken_text(sunken)}."
        return [Flaw(text, disqualifies=self._deployment.robot.floating)]

    def _collapse(self) -> list[Flaw]:
        height = self._height()
        if self._start_height < LEAST_HEIGHT or height > COLLAPSED * self._start_height:
            return []
        heights = f"from {self._start_height:.2f} m above its lowest link to {height:.2f} m"
        return [Flaw(f"The robot collapses: {self._when()} its base has sunk {heights}.")]

    def _standstill(self) -> list[Flaw]:
        expected = self._asked > LEAST_GOAL
        if not expected.any() or (self._moved > STANDING * self._asked)[expected].any():
            return []
        asked = _distance_and_turn(self._asked)
        moved = _distance_and_turn(self._moved)
        return [Flaw(f"The robot does not move: its velocity goal added up to {asked}, and it made {moved}.")]

    def _height(self) -> float:
        """Return how far the base is above the lowest of the links that the policy's joints move, in m."""
        robot = self._deployment.robot
        links = [robot.base, *robot.links_below(self._deployment.joints)]
        heights = [self._physics.frame(link).position[2] for link in links]
        return float(heights[0] - min(heights))

    def _when(self) -> str:
        return f"after {self._loop.now() - self._began:.1f} s"


def _distance_and_turn(way: Array) -> str:
    return f"{way[0]:.2f} m and {way[1]:.2f} rad"

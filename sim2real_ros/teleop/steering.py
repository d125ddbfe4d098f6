"""From what the operator sends to a command, one policy period at a time."""

from __future__ import annotations

import math

import numpy as np

from sim2real_ros.deployment.loading import Deployment
from sim2real_ros.deployment.teleop_settings import TeleopSettings
from sim2real_ros.robot.command import EFFORT, KP, POSITION, VELOCITY, nearest_turn, pd_effort
from sim2real_ros.robot.quantities import Array, per_joint
from sim2real_ros.robot.state import RobotState

TURNING_SPEED, SLIDING_SPEED = 1.0, 0.1  # rad/s and m/s, by default


class Steering:
    """Owns `command`. A joint with a spring has its target moved; one without, a wheel, gets a velocity."""

    def __init__(self, deployment: Deployment, settings: TeleopSettings, rest: Array, state: RobotState):
        limits = deployment.limits
        joints = deployment.joints
        slides = np.array([deployment.robot.joints[name].kind == "prismatic" for name in joints])
        usual = np.minimum(np.where(slides, SLIDING_SPEED, TURNING_SPEED), limits.tethered.slew)
        self.speed = per_joint(settings.speed, joints, usual)
        self.command = rest.copy()
        self._state = state
        self._period = limits.policy_period
        self._envelope = limits.powered
        self._sprung = rest[KP] > 0
        self._continuous = limits.continuous > 0
        self._kp = np.where(self._sprung, rest[KP], math.inf)
        self._relative = settings.follow == "relative"
        self._clutch = np.full(len(joints), math.nan)  # the target less the leader's position

    def grip(self, last: Array) -> None:
        """Stop where the robot is, and keep the part of the `last` request that carries its load.

        That request may be far ahead of a moving joint, and the bare position would let an arm sag.
        """
        position = self._state.position
        state = self._state
        effort = np.where(np.isfinite(state.effort), state.effort, pd_effort(last, position, state.velocity))
        ahead = self._nearby(last[POSITION], position) - position
        carrying = np.nan_to_num((effort - last[EFFORT]) / self._kp)
        spring = np.clip(carrying, np.minimum(ahead, 0), np.maximum(ahead, 0))
        self.command[POSITION] = last[POSITION] + (spring - ahead)
        self.command[VELOCITY], self.command[EFFORT] = 0.0, np.where(self._sprung, last[EFFORT], 0.0)
        self._clutch[:] = math.nan

    def advance(self, position: Array, velocity: Array) -> None:
        """NaN stands for no input. A joint with neither a position nor a velocity stays as it is."""
        target = self.command[POSITION]
        led = np.isfinite(position)
        fresh = target - position if self._relative else 0.0
        self._clutch = np.where(led, np.where(np.isfinite(self._clutch), self._clutch, fresh), math.nan)
        jog = np.clip(np.nan_to_num(velocity), -self.speed, self.speed)
        reach = self.speed * self._period
        wanted = self._nearby(position + self._clutch, target) - target
        moved = target + np.where(led, np.clip(wanted, -reach, reach), jog * self._period)
        # Past the effort limit a target only winds up, and the joint would leap once it came free.
        here = self._nearby(self._state.position, target)
        lead = self._envelope.effort / self._kp
        low = np.fmax(self._envelope.lower, here - lead)
        high = np.fmin(self._envelope.upper, here + lead)
        bounded = np.clip(moved, np.minimum(low, target), np.maximum(high, target))
        self.command[POSITION] = np.where(self._sprung, bounded, target)
        self.command[VELOCITY] = np.where(self._sprung, 0.0, jog)

    def _nearby(self, angle: Array, reference: Array) -> Array:
        return np.where(self._continuous, nearest_turn(angle, reference), angle)

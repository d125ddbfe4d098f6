"""From what the operator sends to a command, one policy period at a time."""

from __future__ import annotations

import math

import numpy as np

from sim2real_ros.deployment.loading import Deployment
from sim2real_ros.deployment.teleop_settings import TeleopSettings
from sim2real_ros.robot.command import EFFORT, KP, POSITION, VELOCITY, nearest_turn, pd_effort
from sim2real_ros.robot.quantities import Array, per_joint
from sim2real_ros.robot.state import RobotState

TURNING_SPEED = 1.0  # rad/s, by default
SLIDING_SPEED = 0.1  # m/s, by default


class Steering:
    """Keeps the operator's `command`, and moves it by their input.

    A joint with a position gain has its target moved. One without, such as a wheel, gets a velocity.
    """

    def __init__(self, deployment: Deployment, settings: TeleopSettings, rest: Array, state: RobotState):
        """`rest` is the policy's command at rest, whose gains the operator's command keeps."""
        limits = deployment.limits
        joints = deployment.joints
        slides = np.array([deployment.robot.joints[name].kind == "prismatic" for name in joints])
        default_speed = np.minimum(np.where(slides, SLIDING_SPEED, TURNING_SPEED), limits.tethered.slew)
        self.speed = per_joint(settings.speed, joints, default_speed)  # rad/s or m/s, at most
        self.command = rest.copy()
        self._state = state
        self._period = limits.policy_period
        self._envelope = limits.powered
        self._has_kp = rest[KP] > 0
        self._continuous = limits.continuous > 0
        self._kp = np.where(self._has_kp, rest[KP], math.inf)  # only ever a divisor
        self._relative = settings.follow == "relative"
        # The target less the leader device's position, or NaN for a joint that follows none.
        self._leader_offset = np.full(len(joints), math.nan)

    def take_over(self, last: Array) -> None:
        """Stop where the robot is, and keep the part of the `last` request that carries its load.

        That request may be far ahead of a moving joint, and the bare position would let an arm sag.
        """
        state = self._state
        position = state.position
        commanded_effort = pd_effort(last, position, state.velocity)
        effort = np.where(np.isfinite(state.effort), state.effort, commanded_effort)
        # Each of these is a target's distance from the joint, in rad or m.
        last_lead = self._same_turn(last[POSITION], position) - position
        lead_for_load = np.nan_to_num((effort - last[EFFORT]) / self._kp)
        kept_lead = np.clip(lead_for_load, np.minimum(last_lead, 0), np.maximum(last_lead, 0))
        self.command[POSITION] = last[POSITION] + (kept_lead - last_lead)
        self.command[VELOCITY] = 0.0
        self.command[EFFORT] = np.where(self._has_kp, last[EFFORT], 0.0)
        self._leader_offset[:] = math.nan

    def advance(self, position: Array, velocity: Array) -> None:
        """Move `command` by one period: after a leader device's `position`, or else at `velocity`.

        Both are by joint, and NaN stands for no input. A joint with neither stays as it is.
        """
        target = self.command[POSITION]
        follows = np.isfinite(position)

        # A joint keeps the offset with which it began to follow, for as long as it follows.
        new_offset = target - position if self._relative else 0.0
        offset = np.where(np.isfinite(self._leader_offset), self._leader_offset, new_offset)
        self._leader_offset = np.where(follows, offset, math.nan)

        longest_step = self.speed * self._period
        to_leader = self._same_turn(position + self._leader_offset, target) - target
        following_step = np.clip(to_leader, -longest_step, longest_step)
        jog_velocity = np.clip(np.nan_to_num(velocity), -self.speed, self.speed)
        moved = target + np.where(follows, following_step, jog_velocity * self._period)

        # Past the effort limit a target only winds up, and the joint would leap once it came free.
        measured = self._same_turn(self._state.position, target)
        longest_lead = self._envelope.effort / self._kp
        low = np.fmax(self._envelope.lower, measured - longest_lead)
        high = np.fmin(self._envelope.upper, measured + longest_lead)
        # A target that is already out of bounds may stay or come back, but does not jump.
        bounded = np.clip(moved, np.minimum(low, target), np.maximum(high, target))

        self.command[POSITION] = np.where(self._has_kp, bounded, target)
        self.command[VELOCITY] = np.where(self._has_kp, 0.0, jog_velocity)

    def _same_turn(self, angle: Array, reference: Array) -> Array:
        """Return `angle`, with each continuous joint's moved to the turn that is nearest `reference`."""
        return np.where(self._continuous, nearest_turn(angle, reference), angle)

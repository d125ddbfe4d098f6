"""Whose command goes to the supervisor, and the fade from one driver to the other."""

from __future__ import annotations

import math

import numpy as np

from sim2real_ros.deployment.loading import Deployment
from sim2real_ros.policy.runner import PolicyRunner
from sim2real_ros.robot.command import KP, POSITION, ROWS, nearest_turn
from sim2real_ros.robot.quantities import Array
from sim2real_ros.safety.shaping import smoothstep
from sim2real_ros.teleop.steering import Steering

_PEAK_SLOPE = 1.5  # of a smoothstep


class Handover:
    """Steps the runner, and leaves the request of whoever drives in `runner.request`.

    The policy keeps running while the operator drives, so its history is current when it gets the robot
    back. The outputs depend only on `inputs` and the runner's own, which keeps replay exact.
    """

    def __init__(self, deployment: Deployment, runner: PolicyRunner) -> None:
        settings = deployment.settings.teleop
        size = len(deployment.joints)
        assert settings is not None
        self._runner = runner
        self._state = runner.inputs.state
        self._period = deployment.limits.policy_period
        self._shortest = settings.handover
        self._continuous = deployment.limits.continuous > 0
        self.steering = Steering(deployment, settings, runner.actions.rest, self._state)
        self.driving, self.share = np.zeros(1), np.zeros(1)  # `share` is the operator's, from 0 to 1
        self.position = np.full(size, math.nan)
        self.velocity = np.full(size, math.nan)
        self.proposed = runner.actions.rest.copy()  # by the policy
        self.outside = -1  # the policy's observation that is out of range, whoever drives
        self.inputs = {
            "teleop.driving": self.driving,
            "teleop.position": self.position,
            "teleop.velocity": self.velocity,
        }
        self.logged = {
            **self.inputs,
            "teleop.share": self.share,
            **{f"proposed.{row}": self.proposed[index] for index, row in enumerate(ROWS)},
        }
        self._last = runner.actions.rest.copy()
        self._origin = self._last.copy()
        self._origin_share = 0.0
        self._drove = False
        self._faded = self._fade_cycles = 0

    def step(self, goal: Array | None) -> None:
        runner = self._runner
        driving = bool(self.driving[0])
        if runner.cycle < 0:
            self._begin_run(driving)
        elif self.share[0]:  # an increment, or a wait for a goal, starts from where the operator left off
            runner.actions.hold(self._last[POSITION])
        runner.step(goal)
        self.proposed[...] = runner.request
        self.outside = runner.outside
        if driving != self._drove:
            self._switch(driving)
        if driving:
            self.steering.advance(self.position, self.velocity)
            runner.request[...] = self.steering.command
            runner.outside = -1  # leaving the policy's range is what a rescue often needs
        self.share[0] = driving
        if self._faded < self._fade_cycles:
            done = smoothstep(self._faded / self._fade_cycles)
            runner.request[...] = self._origin + done * self._gap(runner.request)
            self.share[0] = self._origin_share + done * (driving - self._origin_share)
            self._faded += 1
        self._last[...] = runner.request

    def _begin_run(self, driving: bool) -> None:
        """The supervisor blends a run in, so there is nothing to fade from."""
        self._last[...] = self._runner.actions.rest
        self._last[POSITION] = self._state.position
        self._drove = driving
        self._fade_cycles = 0
        self.steering.grip(self._last)

    def _switch(self, driving: bool) -> None:
        self._origin[...], self._origin_share = self._last, float(self.share[0])
        self._drove, self._faded, seconds = driving, 0, self._shortest
        if driving:
            self.steering.grip(self._last)
        else:  # a policy that wants to be far away gets there no faster than the operator could
            times = np.abs(self._gap(self.proposed)[POSITION]) / self.steering.speed
            counted = np.isfinite(times) & (self.proposed[KP] > 0)
            seconds = max(seconds, _PEAK_SLOPE * times.max(initial=0.0, where=counted))
        self._fade_cycles = math.ceil(seconds / self._period - 1e-9)

    def _gap(self, command: Array) -> Array:
        gap = command - self._origin
        gap[POSITION] = np.where(
            self._continuous, nearest_turn(gap[POSITION], 0 * gap[POSITION]), gap[POSITION]
        )
        return gap

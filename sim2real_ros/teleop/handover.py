"""Whose command goes to the supervisor, and the fade between the policy's and the operator's."""

from __future__ import annotations

import math

import numpy as np

from sim2real_ros.deployment.loading import Deployment
from sim2real_ros.policy.runner import PolicyRunner
from sim2real_ros.robot.command import KP, POSITION, ROWS, VELOCITY, Queue, nearest_turn
from sim2real_ros.robot.quantities import Array
from sim2real_ros.safety.shaping import smoothstep
from sim2real_ros.teleop.steering import Steering

_PEAK_SLOPE = 1.5  # of a smoothstep
_ROUNDING = 1e-9  # cycles


class Handover:
    """Steps the runner, and leaves the request of whoever drives in `runner.request`.

    The policy keeps running while the operator drives, so its history is current when it gets the robot
    back. The outputs depend only on `inputs` and the runner's own, which keeps replay exact.
    """

    def __init__(self, deployment: Deployment, runner: PolicyRunner) -> None:
        settings = deployment.settings.teleop
        assert settings is not None
        joint_count = len(deployment.joints)
        self._runner = runner
        self._state = runner.measured
        self._period = deployment.limits.policy_period
        self._shortest_fade = settings.handover  # s
        self._continuous = deployment.limits.continuous > 0
        self.steering = Steering(deployment, settings, runner.actions.rest, self._state)

        # The inputs, which the caller writes in place. Even a flag is an array, so that a log can hold a view.
        self.driving = np.zeros(1)  # 1 while the operator has the robot
        self.position = np.full(joint_count, math.nan)  # rad or m; NaN is no input
        self.velocity = np.full(joint_count, math.nan)  # rad/s or m/s; NaN is no input
        self.inputs = {
            "teleop.driving": self.driving,
            "teleop.position": self.position,
            "teleop.velocity": self.velocity,
        }

        self.share = np.zeros(1)  # the operator's share of the request, from 0 to 1
        self.proposed = runner.actions.rest.copy()  # the policy's own request, whoever drives
        self.outside = -1  # the index of the policy's observation that is out of range, whoever drives
        self.logged = {
            **self.inputs,
            "teleop.share": self.share,
            **{f"proposed.{row}": self.proposed[index] for index, row in enumerate(ROWS)},
        }

        self._last_request = runner.actions.rest.copy()
        self._was_driving = False
        self._awaits_chunk = False  # the operator has let go, and the policy has yet to see where
        self._fade_origin = self._last_request.copy()  # the request at which the fade began
        self._fade_origin_share = 0.0
        self._fade_cycles = 0  # the fade's length
        self._faded_cycles = 0  # how much of it has passed

    def step(self, goal: Array | None) -> None:
        """Run one cycle of the policy, and replace or blend its request with the operator's as needed."""
        runner = self._runner
        driving = bool(self.driving[0])
        if runner.cycle < 0:
            self._begin_run(driving)
        elif self.share[0]:  # an increment, or a wait for a goal, starts from where the operator left off
            runner.actions.hold(self._last_request[POSITION])

        is_handed_back = self._was_driving and not driving
        if runner.queue is not None and is_handed_back and not self._awaits_chunk:
            runner.queue.drop(ease_in=False)  # its plan may be from before the operator's last move

        runner.step(goal)
        self.proposed[...] = runner.request
        self.outside = runner.outside

        self._awaits_chunk = is_handed_back and runner.queue_state != Queue.PLAYING
        if self._awaits_chunk:
            runner.request[...] = self._last_request
            runner.request[VELOCITY] = 0
            return

        if driving != self._was_driving:
            self._begin_fade(driving)
        if driving:
            self.steering.advance(self.position, self.velocity)
            runner.request[...] = self.steering.command
            runner.outside = -1  # leaving the policy's range is what a rescue often needs

        final_share = 1.0 if driving else 0.0
        if self._faded_cycles < self._fade_cycles:
            progress = smoothstep(self._faded_cycles / self._fade_cycles)
            runner.request[...] = self._fade_origin + progress * self._offset_from_origin(runner.request)
            self.share[0] = self._fade_origin_share + progress * (final_share - self._fade_origin_share)
            self._faded_cycles += 1
        else:
            self.share[0] = final_share
        self._last_request[...] = runner.request

    def _begin_run(self, driving: bool) -> None:
        """Start from the robot's position with no fade, since the supervisor blends a run in."""
        self._last_request[...] = self._runner.actions.rest
        self._last_request[POSITION] = self._state.position
        self._was_driving = driving
        self._awaits_chunk = False
        self._fade_cycles = 0
        self.steering.take_over(self._last_request)

    def _begin_fade(self, driving: bool) -> None:
        """Start to fade from the last request to the operator's if `driving`, or else to the policy's."""
        self._fade_origin[...] = self._last_request
        self._fade_origin_share = float(self.share[0])
        self._was_driving = driving
        self._faded_cycles = 0
        seconds = self._shortest_fade
        if driving:
            self.steering.take_over(self._last_request)
        else:  # a policy that wants to be far away gets there no faster than the operator could
            distance = np.abs(self._offset_from_origin(self.proposed)[POSITION])
            travel_time = distance / self.steering.speed
            counted = np.isfinite(travel_time) & (self.proposed[KP] > 0)
            seconds = max(seconds, _PEAK_SLOPE * travel_time.max(initial=0.0, where=counted))
        self._fade_cycles = math.ceil(seconds / self._period - _ROUNDING)

    def _offset_from_origin(self, command: Array) -> Array:
        """Return `command` less the fade's origin. A continuous joint goes the short way round."""
        offset = command - self._fade_origin
        angle = offset[POSITION]
        offset[POSITION] = np.where(self._continuous, nearest_turn(angle, np.zeros_like(angle)), angle)
        return offset

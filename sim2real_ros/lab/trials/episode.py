"""One run of a randomized model, behind the real policy loop and supervisor."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from sim2real_ros.deployment.loading import Deployment
from sim2real_ros.lab.randomize.camera_values import drawn_flaws
from sim2real_ros.lab.randomize.parameters import (
    OF_A_CAMERA,
    ON_THE_LINK,
    PUSH_PERIOD,
    PUSH_TIME,
    Values,
    of_kind,
    parameter_name,
)
from sim2real_ros.lab.randomize.twin_values import TwinValues
from sim2real_ros.lab.trials.link import LinkedRobot
from sim2real_ros.robot.quantities import Array
from sim2real_ros.safety.authority import Mode
from sim2real_ros.sim.lockstep import PREPARE_TIME, Lockstep

SETTLING_TIME = 1.0  # s at each end of an episode with no push
_RUN_STREAM = 4  # each use of a case's seed has its own random stream
_SWAPPED_FRICTIONS = ("friction", "coulomb_friction", "static_friction")


class RandomizedRun(Lockstep):
    """A lockstep run that applies its pushes and half-time swaps by itself.

    Call `begin`, and then `tick` until it is `over`.
    """

    robot: LinkedRobot

    def __init__(
        self,
        deployment: Deployment,
        robot: LinkedRobot,
        twin: TwinValues,
        values: Values,
        seed: int,
        seconds: float,
        steps: Iterator[Values] | None = None,
        logged: bool = False,
    ) -> None:
        """Give `robot` the parameter `values`. `steps` gives the values that change at each state period."""
        self._twin = twin
        self.values = dict(values)
        self._seed = seed
        self._stepwise = steps
        self._random = np.random.default_rng([seed, _RUN_STREAM])
        self._length = math.ceil(seconds / robot.period - 1e-9)
        self.ticks = 0
        self._running = False
        self._has_cameras = bool(robot.cameras.by_name)
        self._swapped = False
        self._pushing = False
        self._push_duration = max(PUSH_TIME, robot.period)  # s
        self._pushes_end = self._length * robot.period - 2 * SETTLING_TIME  # s after they begin
        self._push_forces = of_kind(values, "push")  # N, by frame
        self._has_pushes = any(self._push_forces.values())
        robot.renew(twin.drawn(values), seed)
        super().__init__(deployment, robot, logged)
        self._set_payloads()
        self._set_link()
        self._set_cameras()
        scatter = [values.get(f"initial_pose.{joint}", 0.0) for joint in deployment.joints]
        robot.start_pose = np.clip(
            robot.home_pose + scatter, deployment.limits.lower, deployment.limits.upper
        )

    @property
    def over(self) -> bool:
        """Whether the time is up, the supervisor has stopped the robot, or a camera's fault is halting it."""
        if self.ticks >= self._length or not self.armed:
            return True
        return self._has_cameras and bool(self.policy.halts_for)

    def begin(self, goal: Sequence[float] | Array | None, mode: Mode, log: Path | None = None) -> None:
        """Start the run toward `goal`.

        The link loses nothing until the run has begun, and its first readings have time to arrive.
        """
        self.goal = goal
        robot = self.robot
        dropout = robot.dropout
        robot.dropout = 0.0
        if robot.delay > PREPARE_TIME / 2:
            robot.reset(tethered=False)
            self.wait(robot.delay)
        self.start(mode, log)
        robot.dropout = dropout
        self._running = True

    def sense(self) -> None:
        """Deliver the readings that have come through the link."""
        for stamp, readings in self.robot.arrivals():
            readings.deliver(self.assembler, stamp, self.now())

    def tick(self) -> None:
        """Step the policy, the supervisor and the robot through one state period."""
        self.step_supervisor()
        self.advance()

    def step_supervisor(self) -> None:
        """Run a tick up to and including the supervisor's step. The robot has not moved yet."""
        self.step_policy()
        self.supervise()

    def step_policy(self) -> None:
        """Run a tick up to and including the policy's step. The supervisor has not stepped yet."""
        self._disturb()
        self.sense()
        self.look()
        self.renew()
        self.operate()
        self.decide()

    def _disturb(self) -> None:
        """Apply the per-step values, the swap and the push that are due at this tick."""
        if not self._running:
            return
        self.ticks += 1
        if self._stepwise is not None:
            changes = next(self._stepwise, None)
            if changes:
                self._apply_changes(changes)
        past_half_time = 2 * self.ticks > self._length
        if past_half_time and not self._swapped:
            self._swapped = True
            swaps_friction = self.values.get("friction_swap", 1.0) != 1
            swaps_payload = any(of_kind(self.values, "payload_swap").values())
            if swaps_friction or swaps_payload:
                self._recalibrate()
        if self._has_pushes:
            self._push()

    def _apply_changes(self, changes: Values) -> None:
        self.values |= changes
        self._set_link()
        self._set_cameras()
        self._push_forces |= of_kind(changes, "push")
        self._has_pushes |= any(self._push_forces.values())
        if any(parameter_name(key) not in (*ON_THE_LINK, *OF_A_CAMERA, "push") for key in changes):
            self._recalibrate()

    def _set_link(self) -> None:
        robot = self.robot
        values = self.values
        robot.delay = values.get("observation_delay", 0.0)
        robot.dropout = values.get("dropout", 0.0)
        robot.hold = round(values.get("action_hold", 0.0))

    def _set_cameras(self) -> None:
        for camera in self.robot.cameras.by_name.values():
            camera.flaws = drawn_flaws(camera.plan, self.values)

    def _recalibrate(self) -> None:
        values = self.values
        factor = self.values.get("friction_swap", 1.0)
        if self._swapped and factor != 1:
            present = self._twin.values | values
            frictions = {
                key: value for key, value in present.items() if parameter_name(key) in _SWAPPED_FRICTIONS
            }
            values = values | {key: factor * value for key, value in frictions.items()}
        noise_seed = int(self._random.integers(1 << 31))
        self.robot.recalibrate(self._twin.drawn(values), noise_seed)
        self._set_payloads()

    def _set_payloads(self) -> None:
        masses = of_kind(self._twin.values, "payload") | of_kind(self.values, "payload")
        if self._swapped:
            for frame, change in of_kind(self.values, "payload_swap").items():
                masses[frame] = max(masses.get(frame, 0.0) + change, 0.0)
        self.robot.carry(masses)

    def _push(self) -> None:
        """Start, continue or end a horizontal push. Each has a new direction."""
        time = self.ticks * self.robot.period - SETTLING_TIME
        due = 1e-9 < time % PUSH_PERIOD <= self._push_duration + 1e-9 and 0 < time < self._pushes_end
        if due and not self._pushing:
            self._heading = self._random.uniform(0, math.tau)
        if due or self._pushing:
            strength = 1.0 if due else 0.0  # a force of zero ends the push
            direction = strength * np.array([math.cos(self._heading), math.sin(self._heading), 0.0])
            for frame, force in self._push_forces.items():
                self.robot.push(frame, force * direction)
        self._pushing = due

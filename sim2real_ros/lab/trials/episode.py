"""One drawn robot for one run, behind the real policy loop and supervisor."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from sim2real_ros.deployment.loading import Deployment
from sim2real_ros.lab.randomize.parameters import ON_THE_LINK, PUSH_PERIOD, PUSH_TIME, Values, of_kind, split
from sim2real_ros.lab.randomize.twin_values import TwinValues
from sim2real_ros.lab.trials.link import LinkedRobot
from sim2real_ros.robot.quantities import Array
from sim2real_ros.safety.authority import Mode
from sim2real_ros.sim.lockstep import PREPARE_TIME, Lockstep

SETTLING_TIME = 1.0  # s at each end of an episode with no push


class RandomizedRun(Lockstep):
    """`begin`, then `tick` until it is `over`. Pushes and swaps come by themselves."""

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
        """`steps` gives the values that change at each state period."""
        self._twin = twin
        self.values = dict(values)
        self._seed = seed
        self._stepwise = steps
        self._random = np.random.default_rng([seed, 4])
        self._length = math.ceil(seconds / robot.period - 1e-9)
        self.ticks = 0
        self._running = self._swapped = self._pushing = False
        self._pushed = any(of_kind(values, "push").values())
        robot.renew(twin.drawn(values), seed)
        super().__init__(deployment, robot, logged)
        self._load()
        self._set_link()
        scatter = [values.get(f"initial_pose.{joint}", 0.0) for joint in deployment.joints]
        robot.start_pose = np.clip(
            robot.home_pose + scatter, deployment.limits.lower, deployment.limits.upper
        )

    @property
    def over(self) -> bool:
        return not self.armed or self.ticks >= self._length

    def begin(self, goal: Sequence[float] | Array | None, mode: Mode, log: Path | None = None) -> None:
        """The link loses nothing until the run has begun, and its first readings have time to arrive."""
        self.goal, robot = goal, self.robot
        dropout = robot.dropout
        robot.dropout = 0.0
        if robot.delay > PREPARE_TIME / 2:
            robot.reset(tethered=False)
            self.wait(robot.delay)
        self.start(mode, log)
        robot.dropout = dropout
        self._running = True

    def sense(self) -> None:
        for stamp, readings in self.robot.arrivals():
            readings.deliver(self.assembler, stamp, self.now())

    def tick(self) -> None:
        self.think()
        self.advance()

    def think(self) -> None:
        """A tick, up to where the robot moves."""
        self.look()
        self.supervise()

    def look(self) -> None:
        """A tick, up to where the supervisor steps."""
        self._disturb()
        self.sense()
        self.renew()
        self.operate()
        self.decide()

    def _disturb(self) -> None:
        """Whatever is due at this tick."""
        if not self._running:
            return
        self.ticks += 1
        if self._stepwise is not None and (news := next(self._stepwise, None)):
            self.values |= news
            self._set_link()
            self._pushed |= any(of_kind(news, "push").values())
            if any(split(key)[0] not in (*ON_THE_LINK, "push") for key in news):
                self._become()
        if not self._swapped and 2 * self.ticks > self._length:
            self._swapped = True
            if self.values.get("friction_swap", 1.0) != 1 or any(
                of_kind(self.values, "payload_swap").values()
            ):
                self._become()
        if self._pushed:
            self._push()

    def _set_link(self) -> None:
        robot = self.robot
        values = self.values
        robot.delay, robot.dropout = values.get("observation_delay", 0.0), values.get("dropout", 0.0)
        robot.hold = round(values.get("action_hold", 0.0))

    def _become(self) -> None:
        values = self.values
        factor = self.values.get("friction_swap", 1.0)
        if self._swapped and factor != 1:
            swapped = ("friction", "coulomb_friction", "static_friction")
            present = self._twin.values | values
            values = values | {key: factor * x for key, x in present.items() if split(key)[0] in swapped}
        self.robot.recalibrate(self._twin.drawn(values), int(self._random.integers(1 << 31)))
        self._load()

    def _load(self) -> None:
        masses = of_kind(self._twin.values, "payload") | of_kind(self.values, "payload")
        for frame, change in of_kind(self.values, "payload_swap").items() if self._swapped else ():
            masses[frame] = max(masses.get(frame, 0.0) + change, 0.0)
        self.robot.carry(masses)

    def _push(self) -> None:
        """Level, in a new direction each time."""
        time = self.ticks * self.robot.period - SETTLING_TIME
        end = self._length * self.robot.period
        due = (
            0 < time < end - 2 * SETTLING_TIME
            and 1e-9 < time % PUSH_PERIOD <= max(PUSH_TIME, self.robot.period) + 1e-9
        )
        if due and not self._pushing:
            self._heading = self._random.uniform(0, math.tau)
        if due or self._pushing:
            direction = due * np.array([math.cos(self._heading), math.sin(self._heading), 0.0])
            for frame, force in of_kind(self.values, "push").items():
                self.robot.push(frame, force * direction)
        self._pushing = due

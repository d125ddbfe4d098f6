"""When the policy steps, and what becomes of its request."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from sim2real_ros.control.journal import Journal
from sim2real_ros.control.lease import LeaseWatch
from sim2real_ros.control.teleop_desk import TeleopDesk
from sim2real_ros.deployment.loading import SIMULATORS, Deployment
from sim2real_ros.policy.arrays import ArrayKeeper
from sim2real_ros.policy.goal import GoalKeeper
from sim2real_ros.record.cycles import PolicyRecord
from sim2real_ros.record.goals import GOAL_BOUNDED, GOAL_BOUNDED_END
from sim2real_ros.robot.quantities import Array
from sim2real_ros.robot.state import JOINTS, RobotState
from sim2real_ros.safety.authority import Phase
from sim2real_ros.wire.commands import Tag

SendCommand = Callable[[float, Tag, Array], None]  # the state's stamp, the tag, the command


class PolicyLoop:
    def __init__(
        self,
        deployment: Deployment,
        state: RobotState,
        leases: LeaseWatch,
        journal: Journal,
        send: SendCommand,
        clock: Callable[[], float],
        stamp_clock: Callable[[], float],
    ) -> None:
        self.runner = deployment.new_runner(state)
        goal = deployment.settings.policy.goal
        self.goals = GoalKeeper(goal) if goal else None
        arrays = deployment.settings.policy.arrays
        simulated = deployment.backend in SIMULATORS
        self.arrays = ArrayKeeper(arrays, self.runner.inputs.arrays, simulated) if arrays else None
        self.obstacle = ""  # why it sends nothing
        self.prepared = 0  # the run that it is ready for
        self._state = state
        self._leases = leases
        self._journal = journal
        self._send = send
        self._clock = clock
        self._stamp_clock = stamp_clock
        self._period = deployment.limits.policy_period
        self._max_latency = deployment.limits.max_latency
        self.teleop = TeleopDesk(deployment, self.runner, journal) if deployment.settings.teleop else None
        self._record = PolicyRecord(self.runner, self.teleop.handover.logged if self.teleop else None)
        self._due = -math.inf
        self._asked: tuple[float, ...] | None = None  # the goal out of bounds that the log last heard of

    def warnings(self) -> list[str]:
        """What an operator should know, though it bars nothing."""
        text = self.goals.warning() if self.goals is not None else ""
        return [text] if text else []

    def poll(self, early: float) -> None:
        """Step, if the next cycle is due within `early` seconds. A negative value waits for a late state."""
        now = self._clock()
        journal = self._journal
        lease = self._leases.lease
        phase = self._leases.phase(now)
        if journal.open and (phase != Phase.RUN or lease.run != journal.run):
            journal.end(now)
        if phase == Phase.PREPARE and lease.run != self.prepared:
            self.runner.reset()
            self.prepared = lease.run
        elif phase >= Phase.RUN and lease.run == self.prepared != journal.run:
            journal.begin(lease.run)
            self._due = now
            self.obstacle = ""
            self._asked = None
            if self.goals is not None:
                self.goals.begin_run(now)
            if phase != Phase.RUN:
                journal.end(now)
        if now + early < self._due:
            return
        # Keep the beat, but never make up for missed cycles in a burst.
        self._due = (self._due if now - self._due < self._period else now) + self._period
        if self.arrays is not None and self._blocked(self.arrays.obstacle(now), now):
            return
        if journal.open:
            self._step(now)
        else:
            self._send(0.0, Tag(), self.runner.actions.rest)

    def _blocked(self, obstacle: str, now: float) -> bool:
        """Silence makes the supervisor refuse to arm, or stop the run. The event says what caused it."""
        if obstacle and not self.obstacle:
            self._journal.event("fault", now, fault="stale_array", response="warn", text=obstacle)
        self.obstacle = obstacle
        return bool(obstacle)

    def _step(self, now: float) -> None:
        runner = self.runner
        journal = self._journal
        stamp_now = self._stamp_clock()
        goal = self.goals.current(now) if self.goals is not None else None
        if halting := self._leases.lease.halting:
            goal = np.zeros_like(runner.inputs.goal)
        no_goal = self.goals is not None and goal is None
        if self.teleop is None:
            runner.step(goal)
        elif self.teleop.step(goal, now, halting):
            no_goal = False
        duration = self._clock() - now
        timely = duration <= self._max_latency
        if timely:
            tag = Tag(journal.run, runner.cycle, runner.outside, no_goal)
            self._send(self._state.stamp[JOINTS], tag, runner.request)
        if journal.wants_records:
            journal.record(self._record.encode(journal.run, now, stamp_now, duration, timely, goal))
        if self.goals is not None:
            self._log_bounding(self.goals, in_use=goal is not None and not halting, now=now)

    def _log_bounding(self, goals: GoalKeeper, in_use: bool, now: float) -> None:
        """The records hold the goal that the policy was given. Events say where another was asked for."""
        asked = goals.asked if in_use else None
        if asked == self._asked:
            return
        self._asked = asked
        cycle = self.runner.cycle
        if asked is None:
            self._journal.event(GOAL_BOUNDED_END, now, cycle=cycle)
        else:
            self._journal.event(GOAL_BOUNDED, now, cycle=cycle, asked=list(asked), text=goals.warning())

"""An operator's input and actions during teleoperation, and their events in the run's log."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from sim2real_ros.control.journal import Journal
from sim2real_ros.deployment.loading import Deployment
from sim2real_ros.deployment.teleop_settings import Act
from sim2real_ros.inputs.errors import suggest
from sim2real_ros.policy.runner import PolicyRunner
from sim2real_ros.record.interventions import INTERVENTION
from sim2real_ros.robot.command import POSITION, VELOCITY
from sim2real_ros.robot.quantities import Array
from sim2real_ros.teleop.handover import Handover

SENTENCES = {
    "take_over": "The operator has the robot.",
    "hand_back": "The policy has the robot.",
    "input_expired": "The operator's input is missing or has expired. The robot holds still.",
    "input_resumed": "The operator's input is back.",
    "recovery_begin": "A recovery begins.",
    "recovery_end": "The recovery is over.",
    "success": "The operator marked the run a success.",
    "failure": "The operator marked the run a failure.",
}


class TeleopLoop:
    """Steps the policy and the operator's steering together, and keeps track of which of them drives.

    The robot goes back to the policy only when someone says so: not on silence, nor with a new run.
    Every `now` is in s on the steady clock.
    """

    def __init__(self, deployment: Deployment, runner: PolicyRunner, journal: Journal) -> None:
        assert deployment.settings.teleop is not None
        self.handover = Handover(deployment, runner)
        self.driving = False  # the operator has the robot
        self._runner = runner
        self._journal = journal
        self._timeout = deployment.settings.teleop.timeout
        self._columns = {name: index for index, name in enumerate(deployment.joints)}
        self._observation_names = deployment.limits.observation_names
        self._input = np.full((2, len(self._columns)), math.nan)  # NaN is no input
        self._received_at = np.full(len(self._columns), -math.inf)  # of each joint's input
        self._run = 0  # the run that the two below are about
        self._recovering = False
        self._expired = False  # the log's last word is that the input has expired

    def hear(
        self,
        names: Sequence[str],
        position: Sequence[float] | Array,
        velocity: Sequence[float] | Array,
        now: float,
    ) -> None:
        """Store the operator's input for the joints in `names`: positions to follow or, with none, velocities.

        They are in rad and rad/s, or m and m/s. Each joint's input expires by itself.
        A message that cannot be used raises ValueError, and voids all that came before it.
        """
        if len(position):
            row = POSITION
            values = position
        else:
            row = VELOCITY
            values = velocity
        known = [index for index, name in enumerate(names) if name in self._columns]
        problem = self._input_problem(names, values, known)
        if problem:
            self._received_at[:] = -math.inf
            raise ValueError(problem)
        columns = [self._columns[names[index]] for index in known]
        self._input[:, columns] = math.nan
        self._input[row, columns] = [values[index] for index in known]
        self._received_at[columns] = now

    def act(self, act: Act, now: float) -> tuple[bool, str]:
        """Carry out an operator's action, which counts from the next cycle.

        Return whether it was done, and the sentence for the operator.
        """
        self._follow_run(now)
        refusal = self._refusal(act)
        if refusal:
            return False, refusal
        if act in ("take_over", "hand_back"):
            wants_to_drive = act == "take_over"
            if self.driving == wants_to_drive:  # nothing changes, so nothing is logged
                return True, SENTENCES[act]
            self.driving = wants_to_drive
            self._expired = False
        elif act == "recovery_begin":
            self._recovering = True
        elif act == "recovery_end":
            self._recovering = False
        self._log_intervention(act, now)
        return True, SENTENCES[act]

    def step(self, goal: Array | None, now: float, halting: bool = False) -> bool:
        """Run one cycle, which leaves its request in the runner. Return whether the operator drives.

        While the run is `halting`, the operator's input is ignored.
        """
        self._follow_run(now)
        handover = self.handover
        fresh = now - self._received_at <= self._timeout  # by joint
        usable = np.where(fresh & (not halting), self._input, math.nan)
        handover.driving[0] = self.driving
        handover.position[:] = usable[POSITION]
        handover.velocity[:] = usable[VELOCITY]
        if self.driving:
            expired = not fresh.any()
            if expired != self._expired:
                self._expired = expired
                self._log_intervention("input_expired" if expired else "input_resumed", now)
        handover.step(goal)
        return self.driving

    def _input_problem(self, names: Sequence[str], values: Sequence[float] | Array, known: list[int]) -> str:
        """Return why a message cannot be used, or ''. `known` indexes the names that are the policy's joints."""
        if len(values) != len(names) or len(set(names)) < len(names):
            return "it needs one position or one velocity for each name, and no name twice"
        if not known:
            first_name = names[0] if names else ""
            return f"it names none of the policy's joints. {suggest(first_name, self._columns)}"
        if not all(math.isfinite(values[index]) for index in known):
            return "it holds a value that is not finite"
        return ""

    def _refusal(self, act: Act) -> str:
        """Return why an action cannot be carried out now, or ''."""
        if act == "take_over":
            return ""
        if act == "hand_back":
            return self._hand_back_refusal()
        if not self._journal.open:
            return "No run is in progress, so there is nothing to mark."
        if act == "recovery_begin" and self._recovering:
            return "A recovery has already begun."
        if act == "recovery_end" and not self._recovering:
            return "No recovery has begun."
        return ""

    def _hand_back_refusal(self) -> str:
        """Return why the policy is not fit to get the robot back, or ''."""
        policy_is_running = self._journal.open and self._runner.cycle >= 0
        if not (policy_is_running and self.driving):
            return ""
        if not np.isfinite(self.handover.proposed).all():
            return "The policy asks for a value that is not finite. Stop the run."
        if self.handover.outside >= 0:
            name = self._observation_names[self.handover.outside]
            return f"The policy's {name} is outside its reference range. Drive back into it, or stop the run."
        return ""

    def _follow_run(self, now: float) -> None:
        """When a new run has begun, forget the last one, and log it if the operator already drives."""
        if self._journal.open and self._run != self._journal.run:
            self._run = self._journal.run
            self._recovering = False
            self._expired = False
            if self.driving:
                self._log_intervention("take_over", now)

    def _log_intervention(self, action: str, now: float) -> None:
        next_cycle = self._runner.cycle + 1
        self._journal.event(INTERVENTION, now, action=action, cycle=next_cycle, text=SENTENCES[action])

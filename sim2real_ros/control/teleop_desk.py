"""What an operator sends and asks for, and its place in the run's log."""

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


class TeleopDesk:
    """The robot goes back to the policy only when someone says so: not on silence, nor with a new run."""

    def __init__(self, deployment: Deployment, runner: PolicyRunner, journal: Journal) -> None:
        assert deployment.settings.teleop is not None
        self.handover = Handover(deployment, runner)
        self.driving = False
        self._runner = runner
        self._journal = journal
        self._timeout = deployment.settings.teleop.timeout
        self._columns = {name: index for index, name in enumerate(deployment.joints)}
        self._names = deployment.limits.observation_names
        self._input = np.full((2, len(self._columns)), math.nan)  # position over velocity
        self._heard = np.full(len(self._columns), -math.inf)
        self._run = 0  # the run that the two below are about
        self._recovering = self._expired = False

    def hear(
        self,
        names: Sequence[str],
        position: Sequence[float] | Array,
        velocity: Sequence[float] | Array,
        now: float,
    ) -> None:
        """Positions to follow or, with none, velocities. Each joint's input expires by itself.

        A message that cannot be used raises ValueError, and voids all that came before it.
        """
        row, values = (0, position) if len(position) else (1, velocity)
        known = [index for index, name in enumerate(names) if name in self._columns]
        if len(values) != len(names) or len(set(names)) < len(names):
            problem = "it needs one position or one velocity for each name, and no name twice"
        elif not known:
            problem = f"it names none of the policy's joints. {suggest(''.join(names[:1]), self._columns)}"
        elif not all(math.isfinite(values[index]) for index in known):
            problem = "it holds a value that is not finite"
        else:
            columns = [self._columns[names[index]] for index in known]
            self._input[:, columns] = math.nan
            self._heard[columns] = now
            self._input[row, columns] = [values[index] for index in known]
            return
        self._heard[:] = -math.inf
        raise ValueError(problem)

    def act(self, act: Act, now: float) -> tuple[bool, str]:
        """Whether it was done, and the sentence for the operator. It counts from the next cycle."""
        self._follow_run(now)
        if refusal := self._refusal(act):
            return False, refusal
        if act in ("take_over", "hand_back"):
            if self.driving == (act == "take_over"):
                return True, SENTENCES[act]
            self.driving = act == "take_over"
            self._expired = False
        elif act in ("recovery_begin", "recovery_end"):
            self._recovering = act == "recovery_begin"
        self._note(act, now)
        return True, SENTENCES[act]

    def step(self, goal: Array | None, now: float, halting: bool = False) -> bool:
        """One cycle. True if the operator drives. While the run is `halting`, their input is ignored."""
        self._follow_run(now)
        handover = self.handover
        fresh = now - self._heard <= self._timeout
        handover.driving[0] = self.driving
        handover.position[:], handover.velocity[:] = np.where(fresh & (not halting), self._input, math.nan)
        if self.driving and self._expired == fresh.any():
            self._expired = not self._expired
            self._note("input_expired" if self._expired else "input_resumed", now)
        handover.step(goal)
        return self.driving

    def _refusal(self, act: Act) -> str:
        running = self._journal.open
        handover = self.handover
        if act == "hand_back" and running and self.driving and self._runner.cycle >= 0:
            if not np.isfinite(handover.proposed).all():
                return "The policy asks for a value that is not finite. Stop the run."
            if handover.outside >= 0:
                name = self._names[handover.outside]
                return f"The policy's {name} is outside its reference range. Drive back into it, or stop the run."
        if act not in ("take_over", "hand_back") and not running:
            return "No run is in progress, so there is nothing to mark."
        if act == "recovery_begin" and self._recovering:
            return "A recovery has already begun."
        return "No recovery has begun." if act == "recovery_end" and not self._recovering else ""

    def _follow_run(self, now: float) -> None:
        if self._journal.open and self._run != self._journal.run:
            self._run = self._journal.run
            self._recovering = False
            self._expired = False
            if self.driving:
                self._note("take_over", now)

    def _note(self, action: str, now: float) -> None:
        self._journal.event(
            INTERVENTION, now, action=action, cycle=self._runner.cycle + 1, text=SENTENCES[action]
        )

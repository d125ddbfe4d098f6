"""Score a policy by what the randomized robots did, and say whether a residual beats its base."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from sim2real_ros.inputs.errors import require
from sim2real_ros.lab.trials.cases import Case, CaseRunner
from sim2real_ros.lab.trials.episode import RandomizedRun
from sim2real_ros.safety.faults import Fault

CONFIDENCE = 0.95


@dataclass(frozen=True)
class Outcome:
    """How one robot did. A run that ended early has no error, so ending early cannot lower a mean."""

    passed: bool
    error: float | None  # of the task, in m or m/s
    tripped: bool  # the run was stopped
    fell: bool  # it lay on the floor, or passed the tilt limit


class OutcomeRunner(CaseRunner):
    """A runner of cases that also tells trips and falls from a missed task."""

    def episode(self, *args: Any, **keys: Any) -> RandomizedRun:
        """Begin the run of a case, and remember it."""
        self._loop: RandomizedRun | None = None
        self._loop = super().episode(*args, **keys)
        self._start_height = self.height(self._loop)
        return self._loop

    def outcomes(self, seeds: Sequence[int]) -> list[Outcome]:
        """Run the case of each seed."""
        return [self.outcome(Case(seed)) for seed in seeds]

    def outcome(self, case: Case) -> Outcome:
        """Run one case."""
        result = self.run(case)
        loop = self._loop
        if loop is None or not loop.over:  # the simulation diverged
            return Outcome(passed=False, error=None, tripped=True, fell=False)
        tripped = not loop.armed or bool(loop.policy.halts_for)
        tilted = any(event.get("fault") == Fault.TILT.label for event in loop.events)
        fell = tilted or self.has_fallen(loop, self._start_height)
        return Outcome(result.passed, None if tripped or fell else result.error, tripped, fell)


@dataclass(frozen=True)
class TaskScore:
    """How a policy did on a set of robots."""

    success: float  # the share that passed
    error: float | None  # the task's mean, over the runs that lasted
    trips: int
    falls: int

    @classmethod
    def of(cls, outcomes: Sequence[Outcome]) -> TaskScore:
        """Return the score of these runs."""
        errors = [each.error for each in outcomes if each.error is not None]
        return cls(
            success=sum(each.passed for each in outcomes) / len(outcomes),
            error=float(np.mean(errors)) if errors else None,
            trips=sum(each.tripped for each in outcomes),
            falls=sum(each.fell for each in outcomes),
        )


@dataclass(frozen=True)
class Comparison:
    """The base and the residual on the same robots."""

    before: TaskScore
    after: TaskScore
    error_change: float | None  # the mean, over the robots on which both lasted
    error_margin: (
        float | None
    )  # half the width of its 95% interval. Both are None with under two such robots.

    @classmethod
    def of(cls, before: Sequence[Outcome], after: Sequence[Outcome]) -> Comparison:
        """Compare two lists of runs, robot by robot."""
        changes = [
            new.error - old.error
            for old, new in zip(before, after, strict=True)
            if old.error is not None and new.error is not None
        ]
        change = None
        margin = None
        if len(changes) > 1:
            quantile = require("scipy.stats", "ppo").t.ppf((1 + CONFIDENCE) / 2, len(changes) - 1)
            change = float(np.mean(changes))
            margin = float(quantile * np.std(changes, ddof=1) / math.sqrt(len(changes)))
        return cls(TaskScore.of(before), TaskScore.of(after), change, margin)

    @property
    def shortfall(self) -> str:
        """Return why the residual does not beat the base, or ''."""
        if self.after.falls > self.before.falls:
            return "More robots fall with it."
        if self.after.trips > self.before.trips:
            return "The supervisor stops more runs with it."
        if self.after.success < self.before.success:
            return "Fewer runs pass with it."
        if self.error_change is None or self.error_margin is None:
            return "Too few runs last to compare their errors."
        if self.error_change >= 0:
            return "It does not lower the task's error."
        if self.error_change + self.error_margin >= 0:
            return "It lowers the task's error by less than chance could."
        return ""

    @property
    def rank(self) -> tuple[int, float]:
        """Return a key by which the better residual sorts first: by its trips and falls, and then by its error."""
        return self.after.trips + self.after.falls, self.error_change or 0.0

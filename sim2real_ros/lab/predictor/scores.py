"""Whether a predictor helps: its error on held-out runs, and the robot's survival with it and without."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sim2real_ros.lab.figures.proportions import Proportion, success_rate
from sim2real_ros.lab.predictor.episodes import Episode
from sim2real_ros.lab.trials.cases import FELL, CaseResult
from sim2real_ros.robot.layout import Layout
from sim2real_ros.robot.quantities import Array

SIGNIFICANCE = 0.05  # of a one-sided sign test over the paired robots
FEWEST_TRIALS = 5  # with which that test can pass
_STOPPED, _SURVIVED, _PASSED = range(3)  # how a run ended, from worst to best
LEAST_CHANGE = 0.1  # of the task's error. A smaller one is neither help nor harm.


@dataclass(frozen=True)
class Survival:
    """How one deployment did on the held-out robots, at one delay."""

    survival: Proportion  # ran to the end, with no stop and no fall
    success: Proportion  # met the task too
    error: float | None  # the task's mean, over the robots that survive both with the predictor and without

    @classmethod
    def of(cls, grades: Array, errors: Array) -> Survival:
        """Return the score of runs that ended so, with these errors."""
        survival = success_rate((grades >= _SURVIVED).tolist())
        success = success_rate((grades == _PASSED).tolist())
        return cls(survival, success, float(errors.mean()) if len(errors) else None)


@dataclass(frozen=True)
class Comparison:
    """The same robots without the predictor and with it, at one delay."""

    delay: float  # s in all
    before: Survival
    after: Survival
    verdict: str  # better, worse or same, which also covers a difference that chance could explain

    @classmethod
    def of(
        cls, delay: float, before: Sequence[CaseResult], after: Sequence[CaseResult], seconds: float
    ) -> Comparison:
        """Compare paired runs of `seconds`: by how they ended, and if that decides nothing, by the task's error."""
        grades = np.array([[_grade(result, seconds) for result in runs] for runs in (before, after)])
        errors = np.array([[result.error for result in runs] for runs in (before, after)], dtype=float)
        errors = errors[:, ((grades >= _SURVIVED) & np.isfinite(errors)).all(axis=0)]
        verdict = _sign_test(grades[1] - grades[0])
        if verdict == "same":
            verdict = _by_error(errors[0], errors[1], ended_worse=grades[1].sum() < grades[0].sum())
        return cls(delay, Survival.of(grades[0], errors[0]), Survival.of(grades[1], errors[1]), verdict)


@dataclass(frozen=True)
class HeldOutError:
    """RMS errors on runs that the fit never saw, at every candidate delay up to the longest, in SI units."""

    late: dict[str, float]  # of the measured state against the true one, by field
    predicted: dict[str, float]  # the same, of the predicted state
    delay: float | None  # s, of each run's median inferred delay. None if no run moved enough to show one.

    @classmethod
    def of(cls, episodes: Sequence[Episode], layout: Layout) -> HeldOutError:
        """Return the errors of the predictor that ran in these episodes, of which some must have steps."""
        true = np.concatenate([each.change for each in episodes])
        predicted = np.concatenate([each.predicted for each in episodes])
        shown = [each for each in episodes if np.isfinite(each.inferred_delay).any()]
        misses = [np.nanmedian(each.inferred_delay) - each.delay for each in shown]
        return cls(
            {name: _rms(values) for name, values in layout.split(true).items()},
            {name: _rms(values) for name, values in layout.split(true - predicted).items()},
            _rms(np.array(misses)) if misses else None,
        )


def _grade(result: CaseResult, seconds: float) -> int:
    if result.passed:
        return _PASSED
    ended_early = result.seconds < seconds - 1e-6
    return _STOPPED if ended_early or result.failure == FELL else _SURVIVED


def _by_error(before: Array, after: Array, ended_worse: bool) -> str:
    """Return the verdict on paired errors. A smaller error does not pay for runs that `ended_worse`."""
    if after.sum() > (1 + LEAST_CHANGE) * before.sum():
        return "worse" if _sign_test(before - after) == "worse" else "same"
    if after.sum() < (1 - LEAST_CHANGE) * before.sum() and not ended_worse:
        return "better" if _sign_test(before - after) == "better" else "same"
    return "same"


def _sign_test(gains: Array) -> str:
    """Return whether so many of the pairs gain, or lose, that chance is an unlikely cause."""
    wins = int(np.count_nonzero(gains > 0))
    losses = int(np.count_nonzero(gains < 0))
    decided = wins + losses
    chance = sum(math.comb(decided, count) for count in range(min(wins, losses) + 1)) / 2**decided
    if chance > SIGNIFICANCE:
        return "same"
    return "better" if wins > losses else "worse"


def _rms(values: Array) -> float:
    return float(np.sqrt(np.mean(values**2)))

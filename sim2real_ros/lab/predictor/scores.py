"""Whether a predictor helps: its error on held-out runs, and the robot's survival with it and without."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sim2real_ros.lab.figures.proportions import Proportion, success_rate
from sim2real_ros.lab.predictor.episodes import Episode
from sim2real_ros.lab.trials.cases import CaseResult
from sim2real_ros.robot.layout import Layout
from sim2real_ros.robot.quantities import Array

SIGNIFICANCE = 0.05  # of a one-sided sign test over the paired robots
LEAST_CHANGE = 0.1  # of the task's error. A smaller one is neither help nor harm.


@dataclass(frozen=True)
class Survival:
    """How one deployment did on the held-out robots, at one delay."""

    success: Proportion
    error: float | None  # the task's mean, over the robots that pass both with the predictor and without


@dataclass(frozen=True)
class Comparison:
    """The same robots without the predictor and with it, at one delay."""

    delay: float  # s in all
    before: Survival
    after: Survival
    verdict: str  # better, worse or same, which also covers a difference that chance could explain

    @classmethod
    def of(cls, delay: float, before: Sequence[CaseResult], after: Sequence[CaseResult]) -> Comparison:
        """Compare paired runs: by which robots pass, and if that decides nothing, by the task's error."""
        passes = np.array([[result.passed for result in results] for results in (before, after)], dtype=float)
        pairs = [(a.error, b.error) for a, b in zip(before, after, strict=True) if a.passed and b.passed]
        errors = np.array([pair for pair in pairs if None not in pair]).reshape(-1, 2)
        verdict = _sign_test(passes[1] - passes[0])
        error_before = None
        error_after = None
        if len(errors):
            error_before, error_after = errors.mean(axis=0).tolist()
            if verdict == "same" and abs(error_after - error_before) > LEAST_CHANGE * error_before:
                by_error = _sign_test(errors[:, 0] - errors[:, 1])
                is_gain = error_after < error_before and passes[1].sum() >= passes[0].sum()
                if by_error == "worse" or is_gain:
                    verdict = by_error
        return cls(
            delay,
            Survival(success_rate([result.passed for result in before]), error_before),
            Survival(success_rate([result.passed for result in after]), error_after),
            verdict,
        )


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

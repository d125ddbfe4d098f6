"""Estimates with intervals, from images whose neighbours may be alike."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.distance import pdist, squareform
from scipy.special import stdtrit

from sim2real_ros.robot.quantities import Array

Verdict = Literal["differs", "same", "cannot tell"]
LEAST_IMAGES = 5  # of each set, for any verdict
# Up to nine measures are judged at once, so this keeps the chance of any false alarm under 5%.
CONFIDENCE = 0.995
_ALIKE = 0.3  # the summed correlation above which a set is taken for a film
_FADED = 0.1  # the summed correlation under which the frames of a film count as independent
_CHANCE = 0.7  # over the root of the count: a correlation that independent images often show
_SURELY_ALIKE = 0.5
_LEAST_WORTH = 3  # independent samples that even a slow drift is worth: its start, its middle and its end


@dataclass(frozen=True)
class Estimate:
    """A value and its interval."""

    value: float
    low: float = -math.inf
    high: float = math.inf

    def mapped(self, rising: Callable[[float], float]) -> Estimate:
        """Return the estimate of a rising function of the value."""
        return Estimate(float(rising(self.value)), float(rising(self.low)), float(rising(self.high)))

    def moved_to(self, value: float) -> Estimate:
        """Return an interval of the same width about another value."""
        return self.mapped(lambda each: each - self.value + value)

    def verdict(self, tolerance: float) -> Verdict:
        """Return `differs` if it is surely not zero and is over `tolerance`, and `same` if it is surely small."""
        if abs(self.value) >= tolerance:
            return "differs" if self.low > 0 or self.high < 0 else "cannot tell"
        return "same" if max(-self.low, self.high) < 2 * tolerance else "cannot tell"


def half_width(variance: float, freedom: float, confidence: float) -> float:
    """Return the half-width of Student's interval."""
    return float(stdtrit(freedom, (1 + confidence) / 2)) * math.sqrt(variance)


def mean_difference(simulated: Array, real: Array) -> Estimate:
    """Return the real values' mean less the simulated ones'. An image with no value has NaN.

    Sets of one size are paired in order. That is sound for any two, and much sharper if they show the same scenes.
    """
    series = [real - simulated] if len(real) == len(simulated) else [real, -simulated]
    series = [values[np.isfinite(values)] for values in series]
    if min(map(len, series)) < LEAST_IMAGES:
        return Estimate(0.0)
    value = float(sum(values.mean() for values in series))
    worths = np.array([_worth(values) for values in series])
    variances = np.array([values.var(ddof=1) for values in series]) / worths + 1e-24
    freedom = variances.sum() ** 2 / np.sum(variances**2 / (worths - 1))  # Welch's
    width = half_width(variances.sum(), freedom, CONFIDENCE)
    return Estimate(value, value - width, value + width)


def independent_rows(samples: Array) -> NDArray[Any]:
    """Return evenly spaced rows of (samples, values), far enough apart that neighbours are no longer alike.

    Correlations are summed over lags for as long as they are over chance, since noise can hide a slow drift at each.
    """
    count = len(samples)
    correlations = _correlations(samples.astype(float))
    by_chance = _CHANCE / math.sqrt(count)
    for stride in range(1, count):
        lasting = sum(itertools.takewhile(lambda each: each > by_chance, correlations[stride::stride]))
        if lasting <= (_ALIKE if stride == 1 else _FADED):
            return np.arange(0, count, stride)
    return np.arange(1)


def _correlations(samples: Array) -> Array:
    """Return, for each lag from 0, by what share rows that far apart are nearer than any two are."""
    count = len(samples)
    if count < 2 or not np.ptp(samples, axis=0).any():
        return np.ones(count)
    distances = pdist(samples, "sqeuclidean")
    square = squareform(distances)
    return 1 - np.array([square.diagonal(lag).mean() for lag in range(count)]) / distances.mean()


def _worth(values: Array) -> float:
    """Return the number of independent samples whose mean is as sure as this series' mean."""
    count = len(values)
    centred = values - values.mean()
    if not centred.any():
        return count
    found = centred[1:] @ centred[:-1] / (centred @ centred)
    if found < 1 / math.sqrt(count):  # within chance
        return count
    correlation = found + (1 + 3 * found) / count  # the estimate is short by this much
    if found > _SURELY_ALIKE:  # the worth now hangs on the estimate's own error, so allow for that too
        correlation += math.sqrt((1 - found**2) / count)
    return max(float(count * (1 - correlation) / (1 + correlation)), _LEAST_WORTH)

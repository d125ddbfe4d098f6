"""Seeded draws from a randomization. It needs only NumPy, so any trainer can use it."""

from __future__ import annotations

import math
from collections.abc import Iterator
from statistics import NormalDist

import numpy as np

from sim2real_ros.lab.randomize.parameters import Values
from sim2real_ros.lab.randomize.randomization import ParameterRange, Randomization

_NORMAL = NormalDist()
_EDGE = 1e-15  # keeps a quantile off 0 and 1


class Sampler:
    """The same seed gives the same values, whatever the order of the file and of the calls."""

    def __init__(self, randomization: Randomization) -> None:
        ranges = sorted(randomization.ranges.items())
        self._episodic = {key: span for key, span in ranges if span.per == "episode"}
        self._stepwise = {key: span for key, span in ranges if span.per == "step"}

    def episode(self, seed: int) -> Values:
        """A value for every key. Those that are drawn per step are at their nominal."""
        drawn = _draw(self._episodic, np.random.default_rng([seed, 0]))
        return drawn | {key: span.centre for key, span in self._stepwise.items()}

    def steps(self, seed: int) -> Iterator[Values]:
        """For each step of that episode, the values that are drawn per step. Empty if there are none."""
        random = np.random.default_rng([seed, 1])
        while self._stepwise:
            yield _draw(self._stepwise, random)


def _draw(ranges: dict[str, ParameterRange], random: np.random.Generator) -> Values:
    """A Gaussian copula: coupling changes how values go together, and leaves each one's distribution."""
    groups = sorted({span.group for span in ranges.values() if span.group is not None})
    shared = dict(zip(groups, random.standard_normal(len(groups)).tolist(), strict=True))
    values = {}
    for (key, span), own in zip(ranges.items(), random.standard_normal(len(ranges)).tolist(), strict=True):
        if span.group is not None:
            own = span.coupling * shared[span.group] + math.sqrt(1 - span.coupling**2) * own
        values[key] = _quantile(span, _NORMAL.cdf(own), whole=key == "action_hold")
    return values


def _quantile(span: ParameterRange, share: float, whole: bool) -> float:
    low = span.low
    high = span.high
    if whole:  # so that the ends are as likely as the numbers between them
        low = round(low) - 0.5
        high = round(high) + 0.5
    value = low + share * (high - low)
    if span.deviation is not None:
        normal = NormalDist(span.centre, span.deviation)
        first = normal.cdf(low)
        last = normal.cdf(high)
        value = normal.inv_cdf(min(max(first + share * (last - first), _EDGE), 1 - _EDGE))
    return min(max(float(round(value)) if whole else value, span.low), span.high)

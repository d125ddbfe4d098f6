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
_EPISODE_STREAM = 0  # each use of a seed has its own random stream
_STEP_STREAM = 1


class Sampler:
    """Draws parameter values from a randomization.

    The same seed gives the same values, whatever the order of the file and of the calls.
    """

    def __init__(self, randomization: Randomization) -> None:
        ranges = sorted(randomization.ranges.items())
        self._episodic = {key: value_range for key, value_range in ranges if value_range.per == "episode"}
        self._stepwise = {key: value_range for key, value_range in ranges if value_range.per == "step"}

    def episode(self, seed: int) -> Values:
        """Return a value for every key. Those that are drawn per step are at their nominal."""
        drawn = _draw(self._episodic, np.random.default_rng([seed, _EPISODE_STREAM]))
        return drawn | {key: value_range.centre for key, value_range in self._stepwise.items()}

    def steps(self, seed: int) -> Iterator[Values]:
        """Yield the per-step values for each step of that episode, without end. Yield nothing if there are none."""
        random = np.random.default_rng([seed, _STEP_STREAM])
        while self._stepwise:
            yield _draw(self._stepwise, random)


def _draw(ranges: dict[str, ParameterRange], random: np.random.Generator) -> Values:
    """Draw one value from each range.

    Groups use a Gaussian copula: coupling changes how values go together, and leaves each one's distribution.
    """
    groups = sorted({value_range.group for value_range in ranges.values() if value_range.group is not None})
    shared = dict(zip(groups, random.standard_normal(len(groups)).tolist(), strict=True))
    own_draws = random.standard_normal(len(ranges)).tolist()
    values = {}
    for (key, value_range), own in zip(ranges.items(), own_draws, strict=True):
        if value_range.group is not None:
            own = (
                value_range.coupling * shared[value_range.group]
                + math.sqrt(1 - value_range.coupling**2) * own
            )
        values[key] = _quantile(value_range, _NORMAL.cdf(own), whole=key == "action_hold")
    return values


def _quantile(value_range: ParameterRange, share: float, whole: bool) -> float:
    """Return the value under which `share` of the draws lie. `whole` rounds it to a whole number."""
    low = value_range.low
    high = value_range.high
    if whole:  # so that the ends are as likely as the numbers between them
        low = round(low) - 0.5
        high = round(high) + 0.5
    value = low + share * (high - low)
    if value_range.deviation is not None:
        normal = NormalDist(value_range.centre, value_range.deviation)
        first = normal.cdf(low)
        last = normal.cdf(high)
        probability = first + share * (last - first)
        value = normal.inv_cdf(min(max(probability, _EDGE), 1 - _EDGE))
    if whole:
        value = float(round(value))
    return min(max(value, value_range.low), value_range.high)

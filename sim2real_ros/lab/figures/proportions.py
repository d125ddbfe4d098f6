"""Success rates and their 95% intervals."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

_Z = 1.959964  # the normal distribution's 97.5th percentile


@dataclass(frozen=True)
class Proportion:
    """A share, or a difference of shares, with the ends of its 95% interval."""

    value: float
    low: float
    high: float


def success_rate(outcomes: Sequence[bool]) -> Proportion:
    """Return the share of true outcomes, or NaN if there are no outcomes.

    The interval is Wilson's score interval, which holds up for few trials and for rates of 0 and 1.
    """
    trials = len(outcomes)
    if not trials:
        return Proportion(math.nan, 0.0, 1.0)
    rate = sum(map(bool, outcomes)) / trials
    centre = rate + _Z**2 / (2 * trials)
    half = _Z * math.sqrt(rate * (1 - rate) / trials + _Z**2 / (4 * trials**2))
    scale = 1 + _Z**2 / trials
    low = (centre - half) / scale
    high = (centre + half) / scale
    return Proportion(rate, min(max(low, 0.0), rate), max(min(high, 1.0), rate))


def success_drop(before: Sequence[bool], after: Sequence[bool]) -> Proportion:
    """Return the first success rate minus the second, with Newcombe's interval from the two Wilson intervals."""
    a = success_rate(before)
    b = success_rate(after)
    drop = round(a.value - b.value, 12)  # so that 19/20 − 18/20 is not under 5 points
    return Proportion(
        drop,
        drop - math.hypot(a.value - a.low, b.high - b.value),
        drop + math.hypot(a.high - a.value, b.value - b.low),
    )

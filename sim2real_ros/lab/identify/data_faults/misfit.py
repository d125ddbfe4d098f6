"""What a regression leaves at each joint, when one such remainder beats another, and the value that leaves least."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from sim2real_ros.robot.quantities import Array

CLEAR_GAIN = 1.2  # of the cost: the square error at one joint falls to 30%, or at three joints to 67%
_FLOOR = 5e-5  # rad: an error that counts as none
_KEPT = 0.8  # of the errors, smallest first
_WORTH_A_STEP = 0.3  # of the cost
_STEPS = 8
_LONGEST_STEP = 20  # probes


@dataclass(frozen=True, eq=False)
class Misfit:
    """Each joint's errors, in the units of the log's commands. A joint that does not move has none.

    `plain` allows for the common mechanisms. `wide` also allows for a spring, an integrator, gravity
    compensation, a tilted base and a payload that changes. It hides more faults, but is fooled less.
    """

    plain: list[Array]
    wide: list[Array]

    @functools.cached_property
    def costs(self) -> Array:
        """Return the (2, joints) logarithms of the typical square error, plain and wide. Outliers do not count."""
        return np.array([[cost_of(errors) for errors in each] for each in (self.plain, self.wide)])

    @property
    def cost(self) -> float:
        """Return the sum over the joints of the mean of both costs."""
        return float(self.costs.sum() / 2)

    def beats(self, other: Misfit, witnesses: Sequence[bool] | bool = True) -> bool:
        """Return whether this does clearly better than any mechanism could, or as well as they all together.

        A gain counts only at the joints that are `witnesses`. A loss counts everywhere.
        """
        gains = other.costs - self.costs
        plain_gain, wide_gain = np.where(witnesses, gains, np.minimum(gains, 0)).sum(axis=1)
        if wide_gain > CLEAR_GAIN:
            return bool(plain_gain > 0)
        return bool(plain_gain > 2 * CLEAR_GAIN and (self.costs[0] - other.costs[1]).max() < CLEAR_GAIN)


def robust_fit(terms: Array, wanted: Array) -> tuple[Array, Array]:
    """Return the coefficients of the (rows, columns) `terms` that give `wanted`, and the errors.

    Cauchy's weights keep a touch or a saturation from bending the fit.
    """
    sizes = np.linalg.norm(terms, axis=0) + 1e-30
    terms = terms / sizes
    ridge = 1e-10 * np.eye(len(sizes))
    weights = np.ones(len(wanted))
    for _ in range(4):
        weighted = terms.T * weights
        values = np.linalg.solve(weighted @ terms + ridge, weighted @ wanted)
        errors = wanted - terms @ values
        weights = 1 / (1 + (errors / (2 * (np.abs(errors) @ weights) / weights.sum() + _FLOOR)) ** 2)
    return values / sizes, errors


def best_value(misfit: Callable[[float], Misfit], start: float, probe: float) -> float:
    """Return the argument of `misfit` that leaves least, by Gauss-Newton steps from `start`.

    Slopes are taken over `probe`. If no step promises much, the result is `start`, for one more evaluation.
    """
    value = start
    here = misfit(value)
    for count in range(_STEPS):
        step, promised = _step(here, misfit(value + probe))
        if here.cost - promised < (0.01 if count or start else _WORTH_A_STEP):
            break
        there = misfit(value + step * probe)
        if there.cost >= here.cost:
            break
        value += step * probe
        here = there
    return value


def _step(here: Misfit, probed: Misfit) -> tuple[float, float]:
    """Return the best step in probes if the errors are linear in it, and the cost that it would then leave."""
    errors = [*here.plain, *here.wide]
    slopes = [after - before for before, after in zip(errors, [*probed.plain, *probed.wide], strict=True)]
    step = 0.0
    for _ in range(4):
        downhill = 0.0
        curvature = 1e-30
        for error, slope in zip(errors, slopes, strict=True):
            if len(error):
                square = (error + step * slope) ** 2
                weighted = slope / (square + 4 * np.median(square) + _FLOOR**2)
                downhill -= weighted @ error
                curvature += weighted @ slope
        step = float(np.clip(downhill / curvature, -_LONGEST_STEP, _LONGEST_STEP))
    return step, sum(cost_of(error + step * slope) for error, slope in zip(errors, slopes, strict=True)) / 2


def cost_of(errors: Array) -> float:
    """Return the logarithm of the mean square of the errors, without the largest fifth of them."""
    if not len(errors):
        return 2 * math.log(_FLOOR)
    return math.log(np.sort(errors**2)[: round(_KEPT * len(errors))].mean() + _FLOOR**2)

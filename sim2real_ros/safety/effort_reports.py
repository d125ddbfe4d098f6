"""How the effort that the motors report compares with what they are asked for."""

from __future__ import annotations

from typing import ClassVar

import numpy as np

from sim2real_ros.robot.quantities import Array
from sim2real_ros.safety.loads import MOVING_AVERAGE

TRUE_REPORT = 0.5  # of the asked effort. A motor that reports less gives zeros, or another quantity.
NEGLIGIBLE = (
    0.001  # of the effort limit, summed over a run: a joint that was asked for less has shown nothing
)
OWN_WEIGHT = 0.3  # of the load, the most by which the motors may report otherwise


class EffortReports:
    """Some hardware carries the weight by itself, and reports that too. Some reports zeros, or amperes."""

    carried: ClassVar = {"bias": "bias", "at_rest": "at_rest", "trusted": "_trusted"}

    def __init__(self, limit: Array) -> None:
        """`limit` is each joint's effort limit."""
        self._limit = limit
        self.bias = np.zeros_like(limit)  # how much more than is asked the motors report in the hold
        self.at_rest = np.zeros_like(limit)  # the mean report, since the robot last moved
        self._trusted = np.zeros(len(limit), dtype=bool)
        self.begin()

    def begin(self) -> None:
        """Forget the last run."""
        self._surplus = np.zeros_like(self._limit)  # the mean of the reported effort less the asked one
        self._asked_sum = np.zeros_like(self._limit)  # of the sizes
        self._reported_sum = np.zeros_like(self._limit)

    def observe(self, dt: float, asked: Array, reported: Array) -> None:
        surplus = np.where(np.isfinite(reported), reported - asked, 0.0)
        self._surplus += min(dt / MOVING_AVERAGE, 1.0) * (surplus - self._surplus)
        self._asked_sum += np.abs(asked)
        self._reported_sum += _size(reported)

    def conclude(self, asked: Array, reported: Array) -> None:
        """Judge the reports by the run that now stops, and by these last efforts."""
        self.bias = self._surplus.copy()
        given = self._reported_sum + _size(reported)
        excess = (given - TRUE_REPORT * (self._asked_sum + np.abs(asked))) / self._limit
        self._trusted = (excess > -NEGLIGIBLE) & (excess.sum() > 0)

    def trusted(self, reported: Array) -> Array:
        """`reported`, with NaN for each motor whose reports are not its effort."""
        return np.where(self._trusted & np.isfinite(reported), reported, np.nan)

    def average(self, dt: float, still_for: float, reported: Array) -> None:
        """Add a report, `dt` after the last, of a robot that has been still for so long."""
        if dt >= still_for:
            self.at_rest = reported.copy()
        else:
            mean = self.at_rest + max(dt, 0.0) / still_for * (reported - self.at_rest)
            self.at_rest = np.where(np.isnan(self.at_rest), reported, mean)

    def confirm(self, load: Array) -> bool:
        """Whether the motors give just what is asked in this run, so that the robot would sink without `load`."""
        return bool(self._reported_sum.any()) and self._is_small(self._surplus, load)

    def weight_is_ours(self, load: Array) -> bool:
        """Whether it is the hold's `load` that carries the robot, and not the hardware itself."""
        return self._is_small(self.bias, load)

    def _is_small(self, surplus: Array, load: Array) -> bool:
        return bool(np.abs(surplus / self._limit).sum() < OWN_WEIGHT * np.abs(load / self._limit).sum())


def _size(reported: Array) -> Array:
    return np.where(np.isfinite(reported), np.abs(reported), 0.0)

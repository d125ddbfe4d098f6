"""Compare the effort that the motors report with the effort that they are asked for."""

from __future__ import annotations

from typing import ClassVar

import numpy as np

from sim2real_ros.robot.band import all_finite
from sim2real_ros.robot.quantities import Array
from sim2real_ros.safety.loads import MOVING_AVERAGE

# Of the asked effort. A motor that reports less gives zeros, or another quantity.
LEAST_REPORTED_SHARE = 0.5
# Of the effort limit, summed over a run. A joint that was asked for less has shown nothing.
NEGLIGIBLE_SHORTFALL = 0.001
# Of the load. With a greater surplus in the reports, the hardware carries the weight by itself.
MOST_SURPLUS_SHARE = 0.3


class EffortReports:
    """Learns during a run what the motors' effort reports are worth.

    Some hardware carries the weight by itself, and reports that too. Some reports zeros, or amperes.
    Efforts have shape (joints,), in N·m or N. A surplus is the reported effort less the asked one.
    """

    saved_fields: ClassVar = {"bias": "bias", "at_rest": "at_rest", "trusted": "_trusted"}

    def __init__(self, limit: Array) -> None:
        """`limit` is each joint's effort limit."""
        self._limit = limit
        self.bias = np.zeros_like(limit)  # the surplus in the hold
        self.at_rest = np.zeros_like(limit)  # the mean report, since the robot last moved
        self._trusted = np.zeros(len(limit), dtype=bool)
        self.begin()

    def begin(self) -> None:
        """Forget the last run."""
        self._mean_surplus = np.zeros_like(self._limit)
        self._asked_sum = np.zeros_like(self._limit)  # Σ|asked|
        self._reported_sum = np.zeros_like(self._limit)  # Σ|reported|

    def observe(self, dt: float, asked: Array, reported: Array) -> None:
        """Add one sample of a run, `dt` seconds after the last."""
        surplus = reported - asked
        magnitude = np.abs(reported)
        if not all_finite(reported):
            surplus = np.where(np.isfinite(reported), surplus, 0.0)
            magnitude = _magnitude(reported)
        filter_gain = min(dt / MOVING_AVERAGE, 1.0)
        self._mean_surplus += filter_gain * (surplus - self._mean_surplus)
        self._asked_sum += np.abs(asked)
        self._reported_sum += magnitude

    def judge_run(self, asked: Array, reported: Array) -> None:
        """Decide which motors' reports to trust, from the run that now stops and from these last efforts.

        A motor is trusted if Σ|reported| is about half of Σ|asked| or more, and the robot as a whole reports more.
        """
        self.bias = self._mean_surplus.copy()
        reported_sum = self._reported_sum + _magnitude(reported)
        asked_sum = self._asked_sum + np.abs(asked)
        excess = (reported_sum - LEAST_REPORTED_SHARE * asked_sum) / self._limit
        joint_reports_enough = excess > -NEGLIGIBLE_SHORTFALL
        robot_reports_enough = excess.sum() > 0
        self._trusted = joint_reports_enough & robot_reports_enough

    def trusted(self, reported: Array) -> Array:
        """Return `reported`, with NaN for each motor whose reports are not its effort."""
        return np.where(self._trusted & np.isfinite(reported), reported, np.nan)

    def average_at_rest(self, dt: float, still_for: float, reported: Array) -> None:
        """Add a report to `at_rest`, `dt` seconds after the last. The robot has been still for `still_for` s."""
        if dt >= still_for:  # this is the first report since it moved
            self.at_rest = reported.copy()
        else:
            weight = max(dt, 0.0) / still_for
            mean = self.at_rest + weight * (reported - self.at_rest)
            self.at_rest = np.where(np.isnan(self.at_rest), reported, mean)

    def run_carries_weight(self, load: Array) -> bool:
        """Return whether the motors give just what is asked in this run, so the robot would sink without `load`."""
        has_reports = bool(self._reported_sum.any())
        return has_reports and self._is_small(self._mean_surplus, load)

    def hold_carries_weight(self, load: Array) -> bool:
        """Return whether it is the hold's `load` that carries the robot, and not the hardware itself."""
        return self._is_small(self.bias, load)

    def _is_small(self, surplus: Array, load: Array) -> bool:
        """Compare the two over the whole robot, with each joint in shares of its effort limit."""
        total_surplus = np.abs(surplus / self._limit).sum()
        total_load = np.abs(load / self._limit).sum()
        return bool(total_surplus < MOST_SURPLUS_SHARE * total_load)


def _magnitude(reported: Array) -> Array:
    """Return |reported|, with zero for a missing report."""
    return np.where(np.isfinite(reported), np.abs(reported), 0.0)

"""Where a policy breaks: a boundary on each axis, and its success over the whole distribution."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sim2real_ros.lab.figures.proportions import Proportion, success_rate
from sim2real_ros.lab.randomize.parameters import Values
from sim2real_ros.lab.stress.axes import StressAxis
from sim2real_ros.lab.trials.batches import Batches
from sim2real_ros.lab.trials.cases import Case, CaseResult

GRID = 5  # intervals of the first pass along an axis


def axis_case(axis: StressAxis, value: float, seed: int) -> Case:
    """Return the case at `value` on an axis. Only its start pose is randomized."""
    return Case(seed, ("initial_pose",), axis.values(value))


@dataclass(frozen=True)
class Sweep:
    """The results of all cases along one axis."""

    axis: StressAxis
    points: dict[int, dict[int, CaseResult]]  # by quanta from the start, in order, and then by seed

    @property
    def bracket(self) -> tuple[int | None, int | None]:
        """The last point before any failure and the first with one, in quanta. A pass beyond that is luck."""
        last = None
        for quanta, results in self.points.items():
            if not all(result.passed for result in results.values()):
                return last, quanta
            last = quanta
        return last, None

    @property
    def survived(self) -> float | None:
        """The furthest value before any failure, or None if the start fails."""
        last_passed, _ = self.bracket
        return None if last_passed is None else self.axis.at(last_passed)

    @property
    def failed(self) -> float | None:
        """The first value at which a case failed, or None."""
        _, first_failed = self.bracket
        return None if first_failed is None else self.axis.at(first_failed)

    @property
    def boundary(self) -> float | None:
        """The furthest value that it survived, where it fails further on. None if it never failed."""
        if self.failed is None:
            return None
        return self.axis.start if self.survived is None else self.survived

    @property
    def first_failure(self) -> tuple[int, CaseResult] | None:
        """The seed and result of the first case that failed, or None."""
        _, first_failed = self.bracket
        if first_failed is None:
            return None
        results = self.points[first_failed]
        return next(((seed, result) for seed, result in results.items() if not result.passed), None)

    @property
    def sensitivity(self) -> float:
        """How much of the way to the first failure the ranges reach. From 1 up, they hold failures."""
        axis = self.axis
        if self.failed is None:
            return 0.0
        if self.survived is None:
            return math.inf
        return (axis.edge - axis.start) / (self.failed - axis.start)

    @property
    def error_growth(self) -> float:
        """The task's mean error at the edge of the ranges, less that at the start."""
        means = {}
        for quanta, results in self.points.items():
            errors = [result.error for result in results.values() if result.error is not None]
            if errors:
                means[quanta] = np.mean(errors)
        if not means:
            return math.nan
        edge = abs(self.axis.edge - self.axis.start) / self.axis.quantum
        mean_errors = list(means.values())
        at_edge = np.interp(edge, list(means), mean_errors)
        return float(at_edge - mean_errors[0])


@dataclass(frozen=True)
class Stress:
    """The results of a stress test: the sweeps, and the runs on randomized models."""

    sweeps: dict[str, Sweep]  # the most sensitive first
    draws: dict[int, CaseResult]  # by seed
    nominal: Sequence[CaseResult] = ()  # where no sweep has tried the nominal robot

    @property
    def success(self) -> Proportion | None:
        """The share of randomized models that passed, with its interval. None if there were no draws."""
        return success_rate([result.passed for result in self.draws.values()]) if self.draws else None


def stress(
    batches: Batches,
    axes: Sequence[StressAxis],
    trials: int,
    draws: int,
    seed: int = 0,
    nominal_values: Values | None = None,
) -> Stress:
    """Find the boundary on each axis with `trials` seeds a point, and then run `draws` randomized models.

    Each axis gets a coarse grid, then bisection down to its quantum. Which cases run never depends on timing.
    The axes that start at the `nominal_values` share the runs of that point.
    """
    seeds = range(seed, seed + trials)
    points: dict[str, dict[int, dict[int, CaseResult]]] = {axis.name: {} for axis in axes}
    wanted = [(axis, quanta) for axis in axes for quanta in _coarse_grid(axis)]
    sweeps = []
    title = "sweeping"
    while wanted:
        cases = [_sweep_case(axis, quanta, each, nominal_values) for axis, quanta in wanted for each in seeds]
        results = iter(batches.run(cases, title))
        for axis, quanta in wanted:
            points[axis.name][quanta] = {each: next(results) for each in seeds}
        sweeps = [Sweep(axis, dict(sorted(points[axis.name].items()))) for axis in axes]
        wanted = []
        title = "narrowing"
        for sweep in sweeps:
            last, first = sweep.bracket
            if last is not None and first is not None and first - last > 1:
                wanted.append((sweep.axis, (last + first) // 2))
    sweeps.sort(key=lambda sweep: (-sweep.sensitivity, -np.nan_to_num(sweep.error_growth)))
    draw_seeds = range(seed, seed + draws)
    outcomes = batches.run([Case(each) for each in draw_seeds], "drawing")
    nominal = []
    if not axes:
        nominal = batches.run([_nominal_case(each) for each in seeds], "nominal")
    named = {sweep.axis.name: sweep for sweep in sweeps}
    return Stress(named, dict(zip(draw_seeds, outcomes, strict=True)), nominal)


def _nominal_case(seed: int) -> Case:
    return Case(seed, ("initial_pose",))


def _sweep_case(axis: StressAxis, quanta: int, seed: int, nominal_values: Values | None) -> Case:
    """Return the case at a point of an axis. At the nominal robot, it is the same case for every axis."""
    case = axis_case(axis, axis.at(quanta), seed)
    is_nominal = nominal_values is not None and case.fixed.items() <= nominal_values.items()
    return _nominal_case(seed) if is_nominal else case


def _coarse_grid(axis: StressAxis) -> list[int]:
    return sorted({round(axis.count * interval / GRID) for interval in range(GRID + 1)})

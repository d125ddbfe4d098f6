"""Bounded Levenberg-Marquardt over joints that are predicted apart.

SciPy's solvers want one dense Jacobian over every sample of every joint. Here a parameter costs a
simulation of only the joints that it affects, and one batch tries several step lengths at once.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sim2real_ros.lab.identify.mechanisms import PAYLOAD_TIMES
from sim2real_ros.lab.identify.problem import Parameter, Problem, scope_of, with_details
from sim2real_ros.robot.quantities import Array

FLOOR = 2e-5**2  # a mean square error that counts as none
_DAMPINGS = np.array([0.02, 1.0, 50.0])  # the multiples of the current damping that one batch tries
_DIVERGED_COST = 700.0  # about the logarithm of the largest float


@dataclass(frozen=True, eq=False)
class Fit:
    """A vector of parameters, with the residuals that it leaves: measured minus predicted."""

    vector: Array
    active: tuple[Parameter, ...]  # those that differ from the start
    residuals: tuple[Array, ...]  # per joint, over all of its samples
    costs: Array  # per joint: the logarithm of the fitted samples' mean square error

    @property
    def cost(self) -> float:
        """Return the sum of the joints' costs.

        Up to a factor, it is the negative log-likelihood when each joint's noise is unknown.
        """
        return float(self.costs.sum())

    @property
    def score(self) -> float:
        """Return the cost, plus a penalty for each mechanism in use. Lower is better."""
        return self.cost + sum(
            p.penalty + p.mechanism.rarity_penalty(self.vector[p.index]) for p in self.active
        )


def evaluate(
    problem: Problem,
    vector: Array,
    active: Sequence[Parameter],
    known: Fit | None = None,
    joints: Sequence[int] = (),
) -> Fit:
    """Simulate `vector`, and return it as a fit. Given a `known` fit, only `joints` are simulated again."""
    residuals = []
    costs = []
    for joint in range(len(problem.joints)):
        if known is not None and joint not in joints:
            residuals.append(known.residuals[joint])
            costs.append(known.costs[joint])
        else:
            residual = problem.residual(joint, vector)
            residuals.append(residual)
            costs.append(_cost(residual[: problem.fitted[joint]]))
    return Fit(vector, tuple(active), tuple(residuals), np.array(costs))


def jacobian(problem: Problem, fit: Fit, joint: int, free: Sequence[Parameter], step: float = 2e-3) -> Array:
    """Return the (free, fitted samples) derivatives of one joint's prediction.

    They are forward differences over `step` times each parameter's size.
    """
    count = problem.fitted[joint]
    vectors = np.tile(fit.vector, (len(free), 1))
    steps = np.empty(len(free))
    if not free:
        return np.zeros((0, count))
    for row, parameter in enumerate(free):
        steps[row] = step * problem.size(parameter, fit.vector)
        vectors[row, parameter.index] += steps[row]
    slopes = problem.predict(joint, vectors)[:, :count]
    slopes -= (problem.measured[joint] - fit.residuals[joint])[:count]
    return np.nan_to_num(slopes / steps[:, None], copy=False, posinf=0, neginf=0)


def improve(
    problem: Problem, fit: Fit, free: Sequence[Parameter], rounds: int, tolerance: float = 2e-3
) -> Fit:
    """Return the fit after at most `rounds` Levenberg-Marquardt steps on the `free` parameters.

    It stops sooner when a round lowers the cost, which is a logarithm, by less than `tolerance`.
    """
    if not free:
        return fit
    free = [
        p
        for p in with_details(free)
        if not (p.mechanism.name in PAYLOAD_TIMES and problem.holds_out(p.joint))
    ]
    indices = [parameter.index for parameter in free]
    low, high = np.array([problem.bounds(parameter) for parameter in free]).reshape(-1, 2).T
    joints = scope_of(free)
    damping = 1e-3
    for _ in range(rounds):
        curvature, downhill = _normal_equations(problem, fit, free, joints)
        values = fit.vector[indices]
        for _ in range(2):
            vectors = np.tile(fit.vector, (len(_DAMPINGS), 1))
            for vector, factor in zip(vectors, _DAMPINGS, strict=True):
                step = bounded_step(curvature, downhill, damping * factor, low - values, high - values)
                vector[indices] = np.clip(values + step, low, high)
            best, trial = best_of(problem, fit, vectors, joints)
            if trial.cost < fit.cost:
                break
            damping *= _DAMPINGS[-1] / _DAMPINGS[0]  # the next batch starts where this one ended
        gained = fit.cost - trial.cost
        if gained > 0:
            fit = trial
            damping = max(damping * _DAMPINGS[best], 1e-7)
        if not gained > tolerance:
            break
    return fit


def polish(problem: Problem, fit: Fit, tolerance: float = 1e-3) -> Fit:
    """Refit every active parameter, each independent group of joints on its own."""
    left = list(fit.active)
    while left:
        group = _coupled(left[0], left)
        fit = improve(problem, fit, group, rounds=12, tolerance=tolerance)
        left = [p for p in left if p not in group]
    return fit


def _coupled(first: Parameter, parameters: Sequence[Parameter]) -> list[Parameter]:
    """Return the parameters that share a joint with `first`, directly or through others, and `first` itself."""
    group = [first]
    while True:
        joints = set(scope_of(group))
        wider = [p for p in parameters if joints.intersection(p.scope)]
        if len(wider) <= len(group):
            return group
        group = wider


def bounded_step(curvature: Array, downhill: Array, damping: float, low: Array, high: Array) -> Array:
    """Return the damped Gauss-Newton step for JᵀJ = `curvature` and Jᵀr = `downhill`, between `low` and `high`.

    A parameter that would leave its bounds is held on them, and the rest are solved for again.
    """
    scale = np.sqrt(np.diag(curvature)) + 1e-150
    matrix = curvature / scale / scale[:, None] + damping * np.eye(len(scale))
    step = np.zeros(len(scale))
    free = np.ones(len(scale), bool)
    while free.any():
        right_side = downhill[free] / scale[free] - matrix[np.ix_(free, ~free)] @ (step * scale)[~free]
        step[free] = np.linalg.solve(matrix[np.ix_(free, free)], right_side) / scale[free]
        outside = (step < low) | (step > high)
        if not outside.any():
            break
        step = np.clip(step, low, high)
        free = free & ~outside
    return step


def _normal_equations(
    problem: Problem, fit: Fit, free: Sequence[Parameter], joints: Sequence[int]
) -> tuple[Array, Array]:
    curvature = np.zeros((len(free), len(free)))
    downhill = np.zeros(len(free))
    for joint in joints:
        rows = [row for row, parameter in enumerate(free) if joint in parameter.scope]
        slopes = jacobian(problem, fit, joint, [free[row] for row in rows])
        count = problem.fitted[joint]
        weight = np.exp(-fit.costs[joint]) / max(count, 1)
        curvature[np.ix_(rows, rows)] += weight * slopes @ slopes.T
        downhill[rows] += weight * slopes @ np.nan_to_num(fit.residuals[joint][:count])
    return curvature, downhill


def best_of(problem: Problem, fit: Fit, vectors: Array, joints: Sequence[int]) -> tuple[int, Fit]:
    """Simulate `joints` for each row of `vectors`, and return the index and the fit of the best."""
    tried = {joint: problem.measured[joint] - problem.predict(joint, vectors) for joint in joints}
    costs = np.tile(fit.costs, (len(vectors), 1))
    for joint, rows in tried.items():
        costs[:, joint] = [_cost(row[: problem.fitted[joint]]) for row in rows]
    best = int(costs.sum(axis=1).argmin())
    residuals = tuple(tried[j][best].copy() if j in tried else kept for j, kept in enumerate(fit.residuals))
    return best, Fit(vectors[best], fit.active, residuals, costs[best])


def _cost(residual: Array) -> float:
    mean_square = residual @ residual / max(len(residual), 1)
    return float(np.log(mean_square + FLOOR)) if np.isfinite(mean_square) else _DIVERGED_COST

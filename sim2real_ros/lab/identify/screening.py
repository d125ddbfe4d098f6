"""Estimate cheaply which unused mechanisms might explain the residual, and from what value to try each."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from sim2real_ros.lab.identify.least_squares import FLOOR, Fit, jacobian
from sim2real_ros.lab.identify.problem import FEWEST_FITTED, Parameter, Problem, scope_of
from sim2real_ros.robot.quantities import Array

# These start from infinity, so there is no halfway to them.
_LIMITS = ("effort_limit", "no_load_speed", "command_rate_limit", "lower_stop", "upper_stop")


class Candidate(NamedTuple):
    """An unused parameter, with what screening predicts for it."""

    reduction: float  # in cost
    parameter: Parameter
    value: float  # to start fitting from


def screen(problem: Problem, fit: Fit, candidates: Sequence[Parameter]) -> list[Candidate]:
    """Return each candidate with its predicted reduction in cost and its best starting value, best first.

    Each starting value is simulated once, and changes the prediction by d. The active parameters follow it
    linearly, which costs no simulation. With r the residual, the best multiple of the change is d·r / d·d.
    """
    trials = [(p, value) for p in candidates for value in _starts(problem, fit, p)]
    terms = np.zeros((len(problem.joints), 2, len(trials)))  # over the squared error: d·r and d·d
    for joint in scope_of(candidates):
        rows = [k for k, (p, _) in enumerate(trials) if joint in p.scope]
        count = problem.fitted[joint]
        if not rows or count < FEWEST_FITTED:
            continue
        vectors = np.array([with_value(problem, fit.vector, *trials[k]) for k in rows])
        changes = problem.predict(joint, vectors)[:, :count]
        changes -= (problem.measured[joint] - fit.residuals[joint])[:count]
        residual = fit.residuals[joint][:count]
        slopes = jacobian(problem, fit, joint, [p for p in fit.active if p.body is None and p.joint == joint])
        slopes /= np.linalg.norm(slopes, axis=1, keepdims=True) + 1e-150
        # Project out of each change what the active parameters could do as well.
        shared = changes @ slopes.T
        followed = np.linalg.solve(slopes @ slopes.T + 1e-9 * np.eye(len(slopes)), shared.T).T
        along = changes @ residual - followed @ (slopes @ residual)
        length = np.einsum("ij,ij->i", changes, changes) - (followed * shared).sum(axis=1)
        terms[joint][:, rows] = np.nan_to_num([along, length]) / (residual @ residual + FLOOR * count)
    along, length = terms.sum(axis=0)
    multiple = np.clip(along / (np.abs(length) + 1e-12), 0.0, 2.0)
    error_left = 1 - 2 * multiple * terms[:, 0] + multiple**2 * terms[:, 1]
    reduction = -np.log(np.maximum(error_left, 1e-9)).sum(axis=0)
    best: dict[Parameter, Candidate] = {}
    for k in np.argsort(-reduction):
        parameter, value = trials[k]
        now = fit.vector[parameter.index]
        if multiple[k] < 0.7 and parameter.mechanism.name not in _LIMITS:
            value = now + multiple[k] * (value - now)
        best.setdefault(parameter, Candidate(float(reduction[k]), parameter, value))
    return sorted(best.values(), key=lambda one: one.parameter.mechanism.penalty - one.reduction)


def _starts(problem: Problem, fit: Fit, parameter: Parameter) -> Iterable[float]:
    mechanism = parameter.mechanism
    sizes = problem.sizes(parameter, fit.vector)
    now = fit.vector[parameter.index]
    size = mechanism.size(sizes)
    low, high = problem.bounds(parameter)
    origin = now if mechanism.name == "center_of_mass" else mechanism.origin(sizes)
    values = [origin + start * size for start in mechanism.starts]
    if mechanism.name == "delay":
        values += [0.0, -0.3 * size]
    return sorted({min(max(value, low), high) for value in values} - {now})


def with_value(problem: Problem, vector: Array, parameter: Parameter, value: float) -> Array:
    """Return a copy of `vector` with this value, and with the mechanism's other form switched off."""
    changed = vector.copy()
    changed[[form.index for form in problem.other_forms(parameter)]] = 0.0
    changed[parameter.index] = value
    return changed

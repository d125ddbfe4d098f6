"""Estimate cheaply which unused mechanisms might explain the residual, and from what value to try each."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sim2real_ros.lab.identify.first_guesses import first_guesses
from sim2real_ros.lab.identify.least_squares import FLOOR, Fit, jacobian
from sim2real_ros.lab.identify.mechanisms import LIMITS
from sim2real_ros.lab.identify.problem import FEWEST_FITTED, Parameter, Problem, scope_of, with_details
from sim2real_ros.robot.quantities import Array


class Candidate(NamedTuple):
    """An unused parameter, with what screening predicts for it."""

    reduction: float  # in cost
    parameter: Parameter
    values: Sequence[float]  # to start fitting from: its own, then its details


def screen(problem: Problem, fit: Fit, candidates: Sequence[Parameter]) -> list[Candidate]:
    """Return each candidate with its predicted reduction in cost and its best starting value, best first.

    Each starting value is simulated once, and changes the prediction by d. The active parameters follow it
    linearly, which costs no simulation. With r the residual, the best multiple of the change is d·r / d·d.
    """
    trials = [
        (p, values) for p in candidates if p not in problem.barred for values in _starts(problem, fit, p)
    ]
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
        own = with_details(p for p in fit.active if p.body is None and p.joint == joint)
        slopes = jacobian(problem, fit, joint, own)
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
        parameter, (value, *details) = trials[k]
        now = fit.vector[parameter.index]
        if multiple[k] < 0.7 and parameter.mechanism.starts and parameter.mechanism.name not in LIMITS:
            value = now + multiple[k] * (value - now)
        best.setdefault(parameter, Candidate(float(reduction[k]), parameter, (value, *details)))
    return sorted(best.values(), key=lambda one: one.parameter.mechanism.penalty - one.reduction)


def _starts(problem: Problem, fit: Fit, parameter: Parameter) -> Sequence[Sequence[float]]:
    """Return the starting points of a parameter, each with values for its details."""
    if not parameter.mechanism.starts:
        return first_guesses(problem, fit, parameter)
    return list(itertools.product(*(_values(problem, fit, p) for p in with_details([parameter]))))


def _values(problem: Problem, fit: Fit, parameter: Parameter) -> list[float]:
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


def with_value(problem: Problem, vector: Array, parameter: Parameter, values: Sequence[float]) -> Array:
    """Return a copy of `vector` with these values for a parameter and its details, and its other form switched off."""
    changed = vector.copy()
    for form in problem.other_forms(parameter):
        changed[form.indices] = problem.start[form.indices]
        changed[form.index] = 0.0
    changed[parameter.indices] = values
    return changed

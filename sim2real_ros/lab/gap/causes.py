"""Rank mechanisms by the share of the held-out error that each explains."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from sim2real_ros.lab.identify.evidence import advantage, white_noise
from sim2real_ros.lab.identify.least_squares import Fit
from sim2real_ros.lab.identify.problem import LEAST_FREE_DELAY, Parameter, Problem, rms
from sim2real_ros.lab.identify.selection import PROOF, prune, rivals, select, without

# Two sound simulators differ by about half a step of timing. No smaller effect is called a cause.
_SLIGHTEST_SHIFT = 6e-4  # s
_SMALLEST_SHARE = 0.005
_LARGEST_EFFECT = 3.0  # times the gap: mechanisms can partly cancel
_ORDERS = 8  # each also in reverse, which makes the mean exact where effects simply add
_RIVALS_FOR = 8  # of the leading causes


@dataclass(frozen=True)
class Cause:
    """One mechanism at one joint, and how much of the gap it explains."""

    mechanism: str
    joint: str  # for a link's mass or inertia, the joint that moves the link
    share: float  # of the held-out squared error, over all joints
    value: float
    described: float  # what the model had
    unit: str
    evidence: float  # the held-out reduction in error, in its own standard errors
    rivals: tuple[str, ...]  # mechanisms that explain the same error about as well
    remedy: str
    onset: str = ""


@dataclass(frozen=True)
class Attribution:
    """The causes of a gap, the largest first, and the share of the squared error that they leave."""

    causes: tuple[Cause, ...]
    unexplained: float  # with the causes' shares, it sums to 1
    noise: float  # the part of `unexplained` that is sample-to-sample noise


def attribute(
    problem: Problem, gaps: Sequence[float], progress: Callable[[str], None] = lambda text: None
) -> Attribution:
    """Find the causes of a gap, and each one's share of the held-out squared error.

    Causes are fitted on one part of the data, and are kept only if they also lower the error on the other.
    `gaps` is each joint's RMSE between the runs, less noise: nothing much larger can be a cause of it.
    """
    problem.least_delay = LEAST_FREE_DELAY
    fit = prune(problem, select(problem, progress), held_out=True)
    noise = sum(white_noise(residual) ** 2 for residual in fit.residuals)
    reductions, total = _shapley_values(problem, fit)
    if not total > 0:
        return Attribution((), 1.0, 0.0)
    causes: dict[tuple[str, str], Cause] = {}
    # A mechanism that hides part of the error has a value below zero. The others share what is explained.
    explained = max(sum(reductions.values()), 0.0)
    positive = sum(reduction for reduction in reductions.values() if reduction > 0)
    scale = explained / (positive or 1.0)
    for parameter in sorted(reductions, key=lambda p: -reductions[p]):
        reduction = scale * reductions[parameter]
        effect = _effect(problem, fit, parameter)
        least_effect = _SLIGHTEST_SHIFT * math.hypot(*(problem.speed(joint) for joint in parameter.scope))
        most_effect = _LARGEST_EFFECT * math.hypot(*(gaps[joint] for joint in parameter.scope))
        if reduction < _SMALLEST_SHARE * total or not least_effect < effect < most_effect:
            continue
        cause = _cause(problem, fit, parameter, reduction / total, len(causes) < _RIVALS_FOR)
        if same := causes.get((cause.mechanism, cause.joint)):  # another axis of a centre of mass
            cause = dataclasses.replace(same, share=same.share + cause.share)
        causes[cause.mechanism, cause.joint] = cause
    ranked = sorted(causes.values(), key=lambda cause: -cause.share)
    unexplained = max(1 - sum(cause.share for cause in ranked), 0.0)
    return Attribution(tuple(ranked), unexplained, min(noise / total, unexplained))


def _shapley_values(problem: Problem, fit: Fit) -> tuple[dict[Parameter, float], float]:
    """Return each mechanism's Shapley value, and the held-out squared error with none switched on.

    The value is the reduction in held-out error as the mechanism is switched on, averaged over orders.
    Nothing is refitted, so no mechanism can take credit by standing in for another.
    """
    reductions = dict.fromkeys(fit.active, 0.0)
    total = 0.0
    random = np.random.default_rng(0)
    for joint, fitted in enumerate(problem.fitted):
        acting = [p for p in fit.active if joint in p.scope]
        measured = problem.measured[joint][fitted:]
        if not len(measured):
            continue
        orders = [random.permutation(len(acting)) for _ in range(_ORDERS if len(acting) > 2 else 1)]
        for order in (*orders, *(order[::-1] for order in orders)):
            vectors = np.tile(problem.start, (len(acting) + 1, 1))
            for step, k in enumerate(order, 1):
                vectors[step:, acting[k].index] = fit.vector[acting[k].index]
            errors = np.mean((problem.predict(joint, vectors)[:, fitted:] - measured) ** 2, axis=1)
            for k, reduction in zip(order, -np.diff(errors), strict=True):
                reductions[acting[k]] += float(reduction) / (2 * len(orders))
        total += float(errors[0])
    return reductions, total


def _effect(problem: Problem, fit: Fit, parameter: Parameter) -> float:
    """Return the RMS change in the prediction when this mechanism is switched off."""
    vector = fit.vector.copy()
    vector[parameter.index] = problem.start[parameter.index]
    return math.hypot(
        *(rms(problem.residual(joint, vector) - fit.residuals[joint]) for joint in parameter.scope)
    )


def _cause(problem: Problem, fit: Fit, parameter: Parameter, share: float, with_rivals: bool) -> Cause:
    mechanism = parameter.mechanism
    value = float(fit.vector[parameter.index])
    close = []
    if with_rivals:
        for rival in rivals(problem, fit, parameter):
            name = rival.active[-1].mechanism.name
            lead = advantage(problem, fit, rival, parameter.scope, held_out=True)
            if lead < PROOF and name != mechanism.name and name not in close:
                close.append(name)
    remedy = mechanism.remedy
    if mechanism.name == "delay" and value < 0:
        remedy = "The response leads the command: check that both are stamped by one clock, as they are sent."
    return Cause(
        mechanism=mechanism.name,
        joint=problem.joints[parameter.joint],
        share=share,
        value=value,
        described=float(problem.start[parameter.index]),
        unit=mechanism.unit,
        evidence=advantage(problem, fit, without(problem, fit, parameter), parameter.scope, held_out=True),
        rivals=tuple(close),
        remedy=remedy,
    )

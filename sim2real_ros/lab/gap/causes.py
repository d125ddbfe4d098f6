"""Rank mechanisms by the share of the held-out error that each explains."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from sim2real_ros.lab.identify.evidence import advantage, white_noise
from sim2real_ros.lab.identify.least_squares import Fit
from sim2real_ros.lab.identify.problem import Parameter, Problem, rms
from sim2real_ros.lab.identify.selection import PROOF, prune, rivals, select, without

# Two sound simulators differ by about half a step of timing. No smaller effect is called a cause.
_SLIGHTEST_SHIFT = 6e-4  # s
_SMALLEST_SHARE = 0.005
_LARGEST_EFFECT = 3.0  # times the gap: mechanisms can partly cancel
_ORDERS = 8  # each also in reverse, which makes the mean exact where effects simply add
_RIVALS_FOR = 8  # of the leading causes


@dataclass(frozen=True)
class Cause:
    mechanism: str
    joint: str  # for a link's mass or inertia, the joint that moves the link
    share: float  # of the held-out squared error, over all joints
    value: float
    described: float  # what the model had
    unit: str
    evidence: float  # the held-out fall in error, in its own standard errors
    rivals: tuple[str, ...]  # mechanisms that explain the same error about as well
    remedy: str
    onset: str = ""


@dataclass(frozen=True)
class Attribution:
    causes: tuple[Cause, ...]
    unexplained: float  # with the causes' shares, it sums to 1
    noise: float  # the part of `unexplained` that is sample-to-sample noise


def attribute(
    problem: Problem, gaps: Sequence[float], progress: Callable[[str], None] = lambda text: None
) -> Attribution:
    """Causes are fitted on one part of the data, and must prove themselves on the other.

    `gaps` is each joint's RMSE between the runs, less noise: nothing much larger can be a cause of it.
    """
    problem.least_delay = -0.1
    fit = prune(problem, select(problem, progress), held_out=True)
    noise = sum(white_noise(residual) ** 2 for residual in fit.residuals)
    falls, total = _shapley_values(problem, fit)
    if not total > 0:
        return Attribution((), 1.0, 0.0)
    causes: dict[tuple[str, str], Cause] = {}
    # A mechanism that hides part of the error has a value below zero. The others share what is explained.
    scale = max(sum(falls.values()), 0.0) / (sum(fall for fall in falls.values() if fall > 0) or 1.0)
    for parameter in sorted(falls, key=lambda p: -falls[p]):
        fall = scale * falls[parameter]
        effect = _effect(problem, fit, parameter)
        slight = _SLIGHTEST_SHIFT * math.hypot(*(problem.speed(joint) for joint in parameter.scope))
        seen = math.hypot(*(gaps[joint] for joint in parameter.scope))
        if fall < _SMALLEST_SHARE * total or not slight < effect < _LARGEST_EFFECT * seen:
            continue
        cause = _cause(problem, fit, parameter, fall / total, len(causes) < _RIVALS_FOR)
        if same := causes.get((cause.mechanism, cause.joint)):  # another axis of a centre of mass
            cause = dataclasses.replace(same, share=same.share + cause.share)
        causes[cause.mechanism, cause.joint] = cause
    ranked = sorted(causes.values(), key=lambda cause: -cause.share)
    unexplained = max(1 - sum(cause.share for cause in ranked), 0.0)
    return Attribution(tuple(ranked), unexplained, min(noise / total, unexplained))


def _shapley_values(problem: Problem, fit: Fit) -> tuple[dict[Parameter, float], float]:
    """Each mechanism's fall in held-out error as it is switched on, averaged over orders; and the total.

    Nothing is refitted, so no mechanism can take credit by standing in for another.
    """
    falls = dict.fromkeys(fit.active, 0.0)
    total = 0.0
    random = np.random.default_rng(0)
    for joint, fitted in enumerate(problem.fitted):
        felt = [p for p in fit.active if joint in p.scope]
        measured = problem.measured[joint][fitted:]
        if not len(measured):
            continue
        orders = [random.permutation(len(felt)) for _ in range(_ORDERS if len(felt) > 2 else 1)]
        for order in (*orders, *(order[::-1] for order in orders)):
            vectors = np.tile(problem.start, (len(felt) + 1, 1))
            for step, k in enumerate(order, 1):
                vectors[step:, felt[k].index] = fit.vector[felt[k].index]
            errors = np.mean((problem.predict(joint, vectors)[:, fitted:] - measured) ** 2, axis=1)
            for k, fall in zip(order, -np.diff(errors), strict=True):
                falls[felt[k]] += float(fall) / (2 * len(orders))
        total += float(errors[0])
    return falls, total


def _effect(problem: Problem, fit: Fit, parameter: Parameter) -> float:
    """How far the prediction moves without this mechanism."""
    vector = fit.vector.copy()
    vector[parameter.index] = problem.start[parameter.index]
    return math.hypot(
        *(rms(problem.residual(joint, vector) - fit.residuals[joint]) for joint in parameter.scope)
    )


def _cause(problem: Problem, fit: Fit, parameter: Parameter, share: float, with_rivals: bool) -> Cause:
    mechanism = parameter.mechanism
    value = float(fit.vector[parameter.index])
    close = [
        rival.active[-1].mechanism.name
        for rival in (rivals(problem, fit, parameter) if with_rivals else [])
        if advantage(problem, fit, rival, parameter.scope, held_out=True) < PROOF
    ]
    early = "The response leads the command: check that both are stamped by one clock, as they are sent."
    return Cause(
        mechanism.name,
        problem.joints[parameter.joint],
        share,
        value,
        float(problem.start[parameter.index]),
        mechanism.unit,
        advantage(problem, fit, without(problem, fit, parameter), parameter.scope, held_out=True),
        tuple(name for name in dict.fromkeys(close) if name != mechanism.name),
        early if mechanism.name == "delay" and value < 0 else mechanism.remedy,
    )

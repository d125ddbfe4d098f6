"""Rank mechanisms by the share of the held-out error that each explains."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from sim2real_ros.analysis.identification.evidence import advantage
from sim2real_ros.analysis.identification.fitted_twin import white_noise
from sim2real_ros.analysis.identification.least_squares import Fit
from sim2real_ros.analysis.identification.problem import Parameter, Problem, rms
from sim2real_ros.analysis.identification.selection import PROOF, prune, rivals, select, without

# Two sound simulators differ by about half a step of timing. No smaller effect is called a cause.
_SLIGHTEST_SHIFT = 6e-4  # s
_SMALLEST_SHARE = 0.005
_LARGEST_EFFECT = 3.0  # times the gap: mechanisms can partly cancel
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

    `gaps` is each joint's RMSE between the two runs: nothing much larger than that can be a cause of it.
    """
    problem.least_delay = -0.1
    fit = prune(problem, select(problem, progress), held_out=True)
    noise = sum(white_noise(residual) ** 2 for residual in fit.residuals)
    steps, total = _take_away(problem, fit)
    if not total > 0:
        return Attribution((), 1.0, 0.0)
    causes: dict[tuple[str, str], Cause] = {}
    for parameter, fall, effect in sorted(steps, key=lambda step: -step[1]):
        slight = _SLIGHTEST_SHIFT * math.hypot(*(problem.speed(joint) for joint in parameter.scope))
        seen = math.hypot(*(gaps[joint] for joint in parameter.scope))
        if fall < _SMALLEST_SHARE * total or not slight < effect < _LARGEST_EFFECT * seen:
            continue
        cause = _cause(problem, fit, parameter, fall / total, len(causes) < _RIVALS_FOR)
        if same := causes.get((cause.mechanism, cause.joint)):  # another axis of a centre of mass
            cause = dataclasses.replace(same, share=same.share + cause.share)
        causes[cause.mechanism, cause.joint] = cause
    ranked = sorted(causes.values(), key=lambda cause: -cause.share)
    explained = sum(cause.share for cause in ranked)
    if explained > 1:  # some step made the held-out error worse
        ranked = [dataclasses.replace(cause, share=cause.share / explained) for cause in ranked]
    unexplained = max(1 - explained, 0.0)
    return Attribution(tuple(ranked), unexplained, min(noise / total, unexplained))


def _take_away(problem: Problem, fit: Fit) -> tuple[list[tuple[Parameter, float, float]], float]:
    """Remove the least needed mechanism and refit, until none is left.

    Returns each one's rise in held-out error and the size of its effect, and the error without any.
    """
    steps = []
    losses: dict[Parameter, float] = {}
    while fit.active:
        for p in fit.active:
            if p not in losses:
                losses[p] = float(np.exp(without(problem, fit, p).costs).sum() - np.exp(fit.costs).sum())
        least = min(fit.active, key=losses.__getitem__)
        rest = without(problem, fit, least)
        effect = math.hypot(*(rms(rest.residuals[joint] - fit.residuals[joint]) for joint in least.scope))
        steps.append((least, _held_out_error(problem, rest) - _held_out_error(problem, fit), effect))
        fit, losses = rest, {p: loss for p, loss in losses.items() if not set(p.scope) & set(least.scope)}
    return steps, _held_out_error(problem, fit)


def _held_out_error(problem: Problem, fit: Fit) -> float:
    return float(
        np.nansum([rms(r[count:]) ** 2 for r, count in zip(fit.residuals, problem.fitted, strict=True)])
    )


def _cause(problem: Problem, fit: Fit, parameter: Parameter, share: float, with_rivals: bool) -> Cause:
    mechanism, value = parameter.mechanism, float(fit.vector[parameter.index])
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

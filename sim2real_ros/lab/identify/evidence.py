"""How sure one can be that a model beats another, when residuals are correlated in time."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from sim2real_ros.lab.identify.least_squares import FLOOR, Fit
from sim2real_ros.lab.identify.problem import Problem
from sim2real_ros.robot.quantities import Array

BLOCKS = 20  # into which residuals are cut, so that each is about independent of the others


def block_starts(count: int) -> list[int]:
    """Return the first index of each block of `count` samples."""
    return [block * count // BLOCKS for block in range(BLOCKS)]


def white_noise(residual: Array, chosen: Any = None) -> float:
    """Return the standard deviation of the sample-to-sample noise, which no mechanism can explain.

    A third difference removes smooth motion, and has 1 + 9 + 9 + 1 = 20 times the variance of white noise.
    `chosen` is a mask of the third differences to use.
    """
    if len(residual) <= 8:
        return 0.0
    differences = np.diff(residual, 3)
    if chosen is not None:
        differences = differences[chosen]
    return float(np.sqrt(np.mean(differences**2) / 20))


def correlation_length(residual: Array) -> float:
    """Return how many neighbouring samples are worth one independent one: Bartlett's estimate, at least 1."""
    width = max(len(residual) // BLOCKS, 1)
    total = np.append(0.0, np.cumsum(residual))
    sums = total[width:] - total[:-width]
    return max(float(np.mean(sums**2) / width / (np.mean(residual**2) + FLOOR)), 1.0)


def advantage(problem: Problem, better: Fit, worse: Fit, joints: Sequence[int], held_out: bool) -> float:
    """Return the reduction in squared error from `worse` to `better`, in standard errors of that reduction.

    It is taken over the held-out samples of `joints` if `held_out`, and otherwise over the fitted ones.

    The reduction is |δ|² + 2·δ·r, where δ is the change in prediction and r the remaining residual. Chance
    enters through δ·r, whose variance is taken from sums over blocks, and is never less than for white noise.
    """
    reduction = 0.0
    variance = 0.0
    for joint in joints:
        part = slice(problem.fitted[joint], None) if held_out else slice(problem.fitted[joint])
        residual = better.residuals[joint][part]
        change = worse.residuals[joint][part] - residual
        if len(residual) < BLOCKS:
            continue
        noise = float(residual @ residual) / len(residual) + FLOOR
        size = float(change @ change)
        sums = np.add.reduceat(change * residual, block_starts(len(residual)))
        reduction += (size + 2 * float(sums.sum())) / noise
        variance += 4 * max(sums.var(ddof=1) * BLOCKS / noise**2, size / noise)
    return float(reduction / np.sqrt(variance)) if variance > 0 else 0.0

"""How sure one can be that a model beats another, when residuals are correlated in time."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from sim2real_ros.lab.identify.least_squares import FLOOR, Fit
from sim2real_ros.lab.identify.problem import Problem
from sim2real_ros.robot.quantities import Array

BLOCKS = 20


def block_starts(count: int) -> list[int]:
    return [block * count // BLOCKS for block in range(BLOCKS)]


def white_noise(residual: Array, chosen: Any = None) -> float:
    """The standard deviation of what changes from sample to sample, which no mechanism can explain."""
    return float(np.sqrt(np.mean(np.diff(residual, 3)[chosen] ** 2) / 20)) if len(residual) > 8 else 0.0


def correlation_length(residual: Array) -> float:
    """How many neighbouring samples are worth one independent one: Bartlett's estimate, at least 1."""
    width = max(len(residual) // BLOCKS, 1)
    total = np.append(0.0, np.cumsum(residual))
    sums = total[width:] - total[:-width]
    return max(float(np.mean(sums**2) / width / (np.mean(residual**2) + FLOOR)), 1.0)


def advantage(problem: Problem, better: Fit, worse: Fit, joints: Sequence[int], held_out: bool) -> float:
    """The fall in squared error from `worse` to `better`, in standard errors of that fall.

    The fall is |δ|² + 2·δ·r, where δ is the change in prediction and r the remaining residual. Chance enters
    through δ·r, whose variance is taken from sums over blocks, and is never less than for white noise.
    """
    fall = variance = 0.0
    for joint in joints:
        part = slice(problem.fitted[joint], None) if held_out else slice(problem.fitted[joint])
        left = better.residuals[joint][part]
        change = worse.residuals[joint][part] - left
        if len(left) < BLOCKS:
            continue
        noise = float(left @ left) / len(left) + FLOOR
        size = float(change @ change)
        sums = np.add.reduceat(change * left, block_starts(len(left)))
        fall += (size + 2 * float(sums.sum())) / noise
        variance += 4 * max(sums.var(ddof=1) * BLOCKS / noise**2, size / noise)
    return float(fall / np.sqrt(variance)) if variance > 0 else 0.0

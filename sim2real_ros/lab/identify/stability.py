"""Test whether a mechanism is equally strong in different parts of a log. A stand-in for another seldom is."""

from __future__ import annotations

import math

import numpy as np

from sim2real_ros.lab.identify.evidence import correlation_length
from sim2real_ros.lab.identify.least_squares import FLOOR, Fit, jacobian
from sim2real_ros.lab.identify.problem import FEWEST_FITTED, Parameter, Problem, switched_off, with_details
from sim2real_ros.robot.quantities import Array

_LARGEST_CONTRAST = 0.15  # of the mean effect, by which either part may differ from it
_SIGNIFICANT = 4.0  # standard errors
_PARTS = (
    ("late in the log", "early"),
    ("when the joint moves up", "when it moves down"),
    ("at high speed", "at low speed"),
    ("at high positions", "at low ones"),
)


def instability(problem: Problem, fit: Fit, parameter: Parameter) -> str:
    """Return how the mechanism's effect differs between two parts of the log, or '' if it does not.

    `problem` holds no sample out. The effect d is added to the fit as +c·d in one part and −c·d in the other,
    and c follows by regression on the residual, with every fitted value free to follow.
    """
    off = switched_off(problem, fit.vector, parameter)
    along = np.zeros(len(_PARTS))
    length = np.full(len(_PARTS), 1e-12)
    resolved = np.zeros(len(_PARTS))  # the squared size of a unit contrast, over what the twin can resolve
    for joint in parameter.scope:
        residual = fit.residuals[joint]
        if len(residual) < FEWEST_FITTED:
            continue
        effect = np.nan_to_num(problem.residual(joint, off) - residual)
        contrasts = _signs(problem, fit, joint) * effect
        slopes = jacobian(problem, fit, joint, with_details(p for p in fit.active if joint in p.scope))
        slopes = np.vstack([slopes, effect])
        slopes /= np.linalg.norm(slopes, axis=1, keepdims=True) + 1e-150
        contrasts -= np.linalg.lstsq(slopes.T, contrasts.T, rcond=1e-6)[0].T @ slopes
        variance = (np.mean(residual**2) + FLOOR) * correlation_length(residual)
        along += contrasts @ residual / variance
        length += (contrasts**2).sum(axis=1) / variance
        resolved += (contrasts**2).mean(axis=1) / (problem.resolution(joint, fit.vector) ** 2 + FLOOR)
    for (one, other), contrast, information, size in zip(
        _PARTS, along / length, length, resolved, strict=True
    ):
        significant = abs(contrast) * math.sqrt(information) > _SIGNIFICANT
        if significant and abs(contrast) > _LARGEST_CONTRAST and contrast**2 * size > 0.25:
            return f"It is not steady: {1 + contrast:.0%} of its effect is seen {one}, and {1 - contrast:.0%} {other}."
    return ""


def _signs(problem: Problem, fit: Fit, joint: int) -> Array:
    """Return +1 or −1 for each sample and each way to halve the log."""
    position, velocity, _ = problem.states(joint, fit.vector)
    time = problem.times[joint]
    speed = np.abs(velocity)
    above = [time > np.median(time), velocity > 0, speed > np.median(speed), position > np.median(position)]
    return np.where(above, 1.0, -1.0)

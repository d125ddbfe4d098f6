"""Steps of the search for an encoder's bias, which turns the links that its joint carries, as a moved weight does."""

from __future__ import annotations

import numpy as np

from sim2real_ros.lab.identify.least_squares import Fit, evaluate, improve, polish
from sim2real_ros.lab.identify.problem import Problem, switched_off
from sim2real_ros.lab.identify.screening import with_value

_USUAL_BIAS = 0.06  # rad
_FELT_BIAS = 0.005  # rad
_AS_WELL = 0.03  # a difference in score that does not tell two fits apart


def following_biases(problem: Problem, before: Fit, fit: Fit) -> Fit:
    """Return the fit after the other joints have felt any new encoder bias.

    A bias at one joint turns the links that it carries. Until the tables show that, each of their joints seems
    to have a bias too.
    """
    for _ in range(3):
        biases = [p.index for p in fit.active if p.mechanism.name == "encoder_bias"]
        if not (np.abs(fit.vector[biases] - before.vector[biases]) > _FELT_BIAS).any():
            break
        problem.refine(fit.vector)
        before = fit
        fit = polish(problem, evaluate(problem, fit.vector, fit.active), tolerance=0.02)
    return fit


def bias_before_center(problem: Problem, fit: Fit, share: float = 0.9, largest: float = _USUAL_BIAS) -> Fit:
    """Replace a fitted centre of mass by an encoder bias, wherever that does nearly as well on the joint itself.

    An encoder's bias looks like its link's centre of mass, turned about the joint. Only the centre's effect
    on other joints is seen before `refine`, which would favour it. A later round can bring the centre back.
    The bias must win `share` of what the centre did, and be under `largest` rad.
    """
    biases = {p.joint: p for p in problem.parameters if p.mechanism.field == "loop_bias"}
    for centre in [p for p in fit.active if p.mechanism.name == "center_of_mass" and p.joint in biases]:
        bias = biases[centre.joint]
        joint = centre.joint
        dropped = (centre, bias, *problem.other_forms(bias))
        vector = with_value(
            problem, switched_off(problem, fit.vector, centre), bias, [fit.vector[bias.index]]
        )
        trial = evaluate(
            problem, vector, [*(p for p in fit.active if p not in dropped), bias], fit, centre.scope
        )
        own = [p for p in trial.active if p.body is None and p.joint == joint]
        error_without_either = np.exp(trial.costs[joint])
        trial = improve(problem, trial, own, rounds=6)
        won_by_bias = error_without_either - np.exp(trial.costs[joint])
        won_by_centre = error_without_either - np.exp(fit.costs[joint])
        if won_by_bias > share * won_by_centre > 0 and abs(trial.vector[bias.index]) < largest:
            fit = trial
    return fit


def bias_for_center(problem: Problem, fit: Fit) -> Fit:
    """Return the fit with an encoder bias in place of a centre of mass, if it then does as well on every joint."""
    trial = bias_before_center(problem, fit, share=0.5, largest=2 * _USUAL_BIAS)
    if trial is fit:
        return fit
    for _ in range(3):  # the other joints feel a bias only through the motion that they follow
        problem.refine(trial.vector)
        trial = polish(problem, evaluate(problem, trial.vector, trial.active))
    if trial.score < fit.score + _AS_WELL:
        return trial
    problem.refine(fit.vector)
    return evaluate(problem, fit.vector, fit.active)

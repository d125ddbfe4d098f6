"""Choose the mechanisms that the data call for: add greedily, trade for rivals, then drop the unproven."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Iterable, Sequence

import numpy as np

from sim2real_ros.lab.identify.encoder_bias import bias_before_center, bias_for_center, following_biases
from sim2real_ros.lab.identify.evidence import advantage
from sim2real_ros.lab.identify.least_squares import Fit, best_of, evaluate, improve, polish
from sim2real_ros.lab.identify.mechanisms import COMMON, PAYLOAD_TIMES
from sim2real_ros.lab.identify.problem import FEWEST_FITTED, Parameter, Problem, scope_of, switched_off
from sim2real_ros.lab.identify.screening import Candidate, screen, with_value
from sim2real_ros.robot.quantities import Array

_ROUNDS = 14  # of adding mechanisms, at most
# The evidence that keeps a mechanism, in standard errors of the reduction in error. The parameter itself is
# then twice as many of its own standard errors from its start.
PROOF = 2.0  # on held-out data
_PROOF_IN_SAMPLE = 1.5
_MANY_CHANCES = (
    2.0  # times as much is asked of a mechanism with several values, which was the best of many tries
)
_RESOLVED = 0.5  # of a joint's resolution
_SCAN = np.geomspace(0.5, 3, 20)  # multiples of a static friction to try
_SHIFTS = np.array([0.0, -0.3, -0.2, -0.1, -0.05, 0.05, 0.1])  # s by which to try moving a payload's time
_FINALISTS = 3  # screened candidates that get a full fit
_PAYLOAD_COMPANIONS = ("delay", "gain", "coulomb_friction", "viscous_damping")


@np.errstate(over="ignore", invalid="ignore")  # a trial may diverge, and then loses
def select(problem: Problem, progress: Callable[[str], None] = lambda text: None) -> Fit:
    """Return the fit with the mechanisms that the data support. `progress` is called with a line at each stage."""
    fit = search_from(problem, evaluate(problem, problem.start, ()), progress)
    seeds = _payload_seeds(problem, fit)
    if not seeds:
        return fit
    progress("searching again, from a payload")
    # The loads come first, or a light joint's gain runs to zero.
    loads = [p for p in seeds if p.mechanism.name != "gain"]
    other = polish(problem, evaluate(problem, problem.start, loads), tolerance=0.01)
    problem.refine(other.vector)
    other = polish(problem, evaluate(problem, other.vector, seeds), tolerance=0.01)
    other = search_from(problem, other, progress)
    if other.score < fit.score:
        return other
    problem.refine(fit.vector)
    return evaluate(problem, fit.vector, fit.active)


def _payload_seeds(problem: Problem, fit: Fit) -> list[Parameter]:
    """Return the parameters from which to search again if a payload may have been missed, or none.

    Fitted one at a time, each joint mistakes a payload for a weaker motor, and no single step leads back from
    there. So where gains changed at two joints that carry the same end link, its mass and the joints' usual
    mechanisms are fitted all at once.
    """
    changed = {p.joint for p in fit.active if p.mechanism.name == "gain"}
    masses = [p for p in problem.parameters if p.mechanism.name == "mass"]
    ends = [p for p in masses if not any(set(p.scope) < set(other.scope) for other in masses)]
    ends = [p for p in ends if len(changed.intersection(p.scope)) > 1 and p not in fit.active]
    joints = [joint for joint in scope_of(ends) if problem.fitted[joint] >= FEWEST_FITTED]
    usual = [p for p in problem.parameters if p.mechanism.name in _PAYLOAD_COMPANIONS and p.joint in joints]
    return [*ends, *(p for p in usual if p.mechanism.name != "gain" or p.joint in changed)]


def search_from(problem: Problem, start: Fit, progress: Callable[[str], None]) -> Fit:
    """Add mechanisms to `start`, trade each for its best rival, add again, and drop the unproven."""
    fit = grow(problem, start, progress)
    if fit.active:
        progress("checking each mechanism against its rivals")
        fit = bias_before_center(problem, fit)
        problem.refine(fit.vector)
        fit = polish(problem, evaluate(problem, fit.vector, fit.active))
        fit = prune(problem, fit)
        for parameter in fit.active:
            if parameter in fit.active:  # an earlier trade may have replaced it
                fit = min([fit, *rivals(problem, fit, parameter)], key=lambda option: option.score)
        fit = grow(problem, fit, progress)
        problem.refine(fit.vector)
        fit = prune(problem, polish(problem, evaluate(problem, fit.vector, fit.active)))
        fit = _timed(problem, bias_for_center(problem, fit))
    fit = polish(problem, fit, tolerance=1e-5)
    changed = tuple(p for p in fit.active if (fit.vector[p.indices] != problem.start[p.indices]).any())
    return dataclasses.replace(fit, active=changed)


def grow(problem: Problem, fit: Fit, progress: Callable[[str], None]) -> Fit:
    """Add mechanisms greedily until none improves the score.

    In each round every joint takes its best mechanism, unless a change to a link does better than all the
    joints that it affects.
    """
    unsettled = {joint for joint, count in enumerate(problem.fitted) if count >= FEWEST_FITTED}
    for _ in range(_ROUNDS):
        before = fit
        fit, unsettled = _grow_once(problem, fit, unsettled)
        if not unsettled:
            break
        fit = following_biases(problem, before, fit)
        if any(p.body is not None for p in fit.active):
            fit = _timed(problem, polish(problem, fit, tolerance=0.02))
        progress(f"fitting: {len(fit.active)} mechanisms are on trial")
    return fit


def _grow_once(problem: Problem, before: Fit, unsettled: set[int]) -> tuple[Fit, set[int]]:
    """Add at most one mechanism for each unsettled joint. Return the fit, and the joints that it changed."""
    unused = [p for p in problem.parameters if p not in before.active and unsettled.intersection(p.scope)]
    ranked = screen(problem, before, unused)
    moves = {}
    for joint in sorted(unsettled):
        own = [one for one in ranked if one.parameter.scope == (joint,) and one.parameter.body is None]
        options = [before, *_fit_finalists(problem, before, own), *_rescaled(problem, before, own)]
        moves[joint] = min(options, key=lambda option: option.score)
    improvements = {joint: before.score - move.score for joint, move in moves.items()}

    def improvement_at(joints: Sequence[int]) -> float:
        return sum(improvements.get(joint, 0) for joint in joints)

    links = [
        one
        for one in ranked
        if one.parameter.body is not None and one.reduction > 0.3 * improvement_at(one.parameter.scope)
    ]
    fit = before
    changed: set[int] = set()
    for move in sorted(_fit_finalists(problem, before, links), key=lambda option: option.score):
        scope = move.active[-1].scope
        needed = improvement_at(scope) + _luck_threshold(problem, scope)
        if changed.isdisjoint(scope) and before.score - move.score > needed:
            fit = _merged(fit, before, move, scope)
            changed.update(scope)
    for joint, move in moves.items():
        if joint not in changed and improvements[joint] > _luck_threshold(problem, [joint]):
            fit = _merged(fit, before, move, [joint])
            changed.add(joint)
    return fit, changed


def prune(problem: Problem, fit: Fit, held_out: bool = False) -> Fit:
    """Drop, weakest first, each mechanism whose loss the others can make up for."""
    evidence: dict[Parameter, float] = {}
    needed = PROOF if held_out else _PROOF_IN_SAMPLE
    while True:
        for parameter in fit.active:
            if parameter not in evidence:
                rest = without(problem, fit, parameter)
                if fit.score < rest.score and _is_resolved(problem, fit, parameter, rest.costs - fit.costs):
                    evidence[parameter] = advantage(problem, fit, rest, parameter.scope, held_out)
                    if parameter.details and not held_out:
                        evidence[parameter] /= _MANY_CHANCES
                else:
                    evidence[parameter] = 0.0
        weakest = min(fit.active, key=lambda p: evidence[p], default=None)
        if weakest is None or evidence[weakest] >= needed:
            return fit
        fit = without(problem, fit, weakest)
        # Removing a neighbour seldom weakens a mechanism, so only the doubtful are tried again.
        evidence = {p: z for p, z in evidence.items() if z >= needed or not set(p.scope) & set(weakest.scope)}


def without(problem: Problem, fit: Fit, parameter: Parameter) -> Fit:
    """Return the best fit with this parameter back at its starting value."""
    vector = switched_off(problem, fit.vector, parameter)
    rest = evaluate(problem, vector, [p for p in fit.active if p is not parameter], fit, parameter.scope)
    return improve(problem, rest, _companions(rest, parameter), rounds=6)


def rivals(problem: Problem, fit: Fit, parameter: Parameter) -> list[Fit]:
    """Return the best fits with another mechanism in this one's place. The rival is the last of each `active`."""
    rest = without(problem, fit, parameter)
    others = [p for p in problem.parameters if p not in fit.active and set(p.scope) <= set(parameter.scope)]
    ranked = screen(problem, rest, others)
    # A rival must be predicted to win back most of what was lost.
    lost = rest.cost - fit.cost
    likely = [one for one in ranked if one.reduction > 0.5 * lost]
    return _fit_finalists(problem, rest, likely)


def _fit_finalists(problem: Problem, fit: Fit, ranked: Sequence[Candidate]) -> list[Fit]:
    """Return a fit for each of the best screened candidates that is predicted to be worth its penalty."""
    fits = []
    for predicted, parameter, values in ranked[:_FINALISTS]:
        penalty_bar = 0.7 * parameter.penalty
        resolved = _is_resolved(problem, fit, parameter, np.full(len(fit.costs), -predicted))
        if resolved and predicted > max(penalty_bar, 0.3 * ranked[0].reduction):
            forms = problem.other_forms(parameter)
            active = [*(p for p in fit.active if p not in forms), parameter]
            trial = evaluate(
                problem, with_value(problem, fit.vector, parameter, values), active, fit, parameter.scope
            )
            trial = improve(problem, trial, _companions(trial, parameter), rounds=6, tolerance=0.005)
            if parameter.mechanism.field == "static_friction":
                trial = _scanned(problem, trial, parameter)
            elif parameter.mechanism.name == "payload_change":
                trial = _timed(problem, trial)
            fits.append(trial)
    return fits


def _scanned(problem: Problem, fit: Fit, parameter: Parameter) -> Fit:
    """Return the fit after a scan over multiples of the parameter's value.

    Stick and slip make the cost too rugged for slopes alone: each slip comes at a threshold.
    """
    vectors = np.tile(fit.vector, (len(_SCAN), 1))
    vectors[:, parameter.index] *= _SCAN
    _, trial = best_of(problem, fit, vectors, parameter.scope)
    if trial.cost < fit.cost:
        return improve(problem, trial, _companions(trial, parameter), rounds=6, tolerance=0.005)
    return fit


def _timed(problem: Problem, fit: Fit) -> Fit:
    """Return the fit with its payloads' times fitted on all samples, since the moment may be a held-out one."""
    whole = problem.on_all_samples()
    for payload in [p for p in fit.active if p.mechanism.name == "payload_change"]:
        times = [detail for detail in payload.details if detail.mechanism.name in PAYLOAD_TIMES]
        timed = evaluate(whole, fit.vector, fit.active)
        for detail in times:
            vectors = np.tile(timed.vector, (len(_SHIFTS), 1))
            vectors[:, detail.index] = np.clip(vectors[:, detail.index] + _SHIFTS, *problem.bounds(detail))
            if 0 < timed.vector[detail.index] < problem.times[payload.joint].max():
                _, timed = best_of(whole, timed, vectors, payload.scope)
        timed = improve(whole, timed, times, rounds=6)
        fit = evaluate(problem, timed.vector, fit.active, fit, payload.scope)
        fit = improve(problem, fit, _companions(fit, payload), rounds=6, tolerance=0.005)
    return fit


def _rescaled(problem: Problem, fit: Fit, ranked: Sequence[Candidate]) -> list[Fit]:
    """Return a full fit with the gain added, if it is among the candidates and has companions.

    Gain trades against every torque along a curve, which a linear screen cannot follow.
    """
    trials = []
    for _, parameter, _ in ranked:
        if parameter.mechanism.name == "gain" and len(_companions(fit, parameter)) > 1:
            trial = dataclasses.replace(fit, active=(*fit.active, parameter))
            trials.append(improve(problem, trial, _companions(trial, parameter), rounds=12, tolerance=0.005))
    return trials


def _companions(fit: Fit, parameter: Parameter) -> list[Parameter]:
    """Return the active parameters that affect no joint outside this one's scope."""
    return [p for p in fit.active if set(p.scope) <= set(parameter.scope)]


def _is_resolved(problem: Problem, fit: Fit, parameter: Parameter, changes: Array) -> bool:
    """Return whether these changes in the joints' costs are more than the twin's own errors could make.

    A rare mechanism would otherwise be chosen to mend those. A common one is harmless, and keeps the rest true.
    """
    if parameter.mechanism.name in (*COMMON, "mass", "ratio_error"):
        return True
    squares = np.exp(fit.costs) * np.abs(np.expm1(changes))
    return any(squares[j] > (_RESOLVED * problem.resolution(j, fit.vector)) ** 2 for j in parameter.scope)


def _luck_threshold(problem: Problem, joints: Iterable[int]) -> float:
    """Return the share of the squared error that chance can explain, which matters in a short log."""
    return 6 / max(1, *(problem.fitted[joint] for joint in joints))


def _merged(fit: Fit, before: Fit, move: Fit, joints: Sequence[int]) -> Fit:
    """Return `fit` plus the change from `before` to `move`, which affects only `joints`."""
    dropped = [p for p in before.active if p not in move.active]
    inside = np.isin(np.arange(len(fit.costs)), joints)
    return Fit(
        np.where(move.vector != before.vector, move.vector, fit.vector),
        (*(p for p in fit.active if p not in dropped), move.active[-1]),
        tuple((move if moved else fit).residuals[joint] for joint, moved in enumerate(inside)),
        np.where(inside, move.costs, fit.costs),
    )

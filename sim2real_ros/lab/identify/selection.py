"""Choose the mechanisms that the data call for: add greedily, trade for rivals, then drop the unproven."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Iterable, Sequence

import numpy as np

from sim2real_ros.lab.identify.evidence import advantage
from sim2real_ros.lab.identify.least_squares import Fit, best_of, evaluate, improve
from sim2real_ros.lab.identify.problem import FEWEST_FITTED, Parameter, Problem, scope_of
from sim2real_ros.lab.identify.screening import Candidate, screen, with_value

_ROUNDS = 14  # of adding mechanisms, at most
# The evidence that keeps a mechanism, in standard errors of the reduction in error. The parameter itself is
# then twice as many of its own standard errors from its start.
PROOF = 2.0  # on held-out data
_PROOF_IN_SAMPLE = 1.5
_USUAL_BIAS = 0.06  # rad
_SCAN = np.geomspace(0.5, 3, 20)  # multiples of a static friction to try
_FINALISTS = 3  # screened candidates that get a full fit
_PAYLOAD_COMPANIONS = ("delay", "gain", "coulomb_friction", "viscous_damping")


@np.errstate(over="ignore", invalid="ignore")  # a trial may diverge, and then loses
def select(problem: Problem, progress: Callable[[str], None] = lambda text: None) -> Fit:
    """Return the fit with the mechanisms that the data support. `progress` is called with a line at each stage."""
    fit = _search(problem, evaluate(problem, problem.start, ()), progress)
    seeds = _payload_seeds(problem, fit)
    if not seeds:
        return fit
    progress("searching again, from a payload")
    # The loads come first, or a light joint's gain runs to zero.
    loads = [p for p in seeds if p.mechanism.name != "gain"]
    other = polish(problem, evaluate(problem, problem.start, loads), tolerance=0.01)
    problem.refine(other.vector)
    other = polish(problem, evaluate(problem, other.vector, seeds), tolerance=0.01)
    other = _search(problem, other, progress)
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


def _search(problem: Problem, start: Fit, progress: Callable[[str], None]) -> Fit:
    """Add mechanisms to `start`, trade each for its best rival, add again, and drop the unproven."""
    fit = grow(problem, start, progress)
    if fit.active:
        progress("checking each mechanism against its rivals")
        fit = _bias_before_center(problem, fit)
        problem.refine(fit.vector)
        fit = polish(problem, evaluate(problem, fit.vector, fit.active))
        fit = prune(problem, fit)
        for parameter in fit.active:
            if parameter in fit.active:  # an earlier trade may have replaced it
                fit = min([fit, *rivals(problem, fit, parameter)], key=lambda option: option.score)
        fit = grow(problem, fit, progress)
        problem.refine(fit.vector)
        fit = prune(problem, polish(problem, evaluate(problem, fit.vector, fit.active)))
    fit = polish(problem, fit, tolerance=1e-5)
    changed = tuple(p for p in fit.active if fit.vector[p.index] != problem.start[p.index])
    return dataclasses.replace(fit, active=changed)


def grow(problem: Problem, fit: Fit, progress: Callable[[str], None]) -> Fit:
    """Add mechanisms greedily until none improves the score.

    In each round every joint takes its best mechanism, unless a change to a link does better than all the
    joints that it affects.
    """
    unsettled = {joint for joint, count in enumerate(problem.fitted) if count >= FEWEST_FITTED}
    for _ in range(_ROUNDS):
        fit, unsettled = _grow_once(problem, fit, unsettled)
        if not unsettled:
            break
        if any(p.body is not None for p in fit.active):
            fit = polish(problem, fit, tolerance=0.02)
        progress(f"mechanisms so far: {len(fit.active)}")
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
                if fit.score < rest.score:
                    evidence[parameter] = advantage(problem, fit, rest, parameter.scope, held_out)
                else:
                    evidence[parameter] = 0.0
        weakest = min(fit.active, key=lambda p: evidence[p], default=None)
        if weakest is None or evidence[weakest] >= needed:
            return fit
        fit = without(problem, fit, weakest)
        # Removing a neighbour seldom weakens a mechanism, so only the doubtful are tried again.
        evidence = {p: z for p, z in evidence.items() if z >= needed or not set(p.scope) & set(weakest.scope)}


def polish(problem: Problem, fit: Fit, tolerance: float = 1e-3) -> Fit:
    """Refit every active parameter, each independent group of joints on its own."""
    left = list(fit.active)
    while left:
        group = _coupled(left[0], left)
        fit = improve(problem, fit, group, rounds=12, tolerance=tolerance)
        left = [p for p in left if p not in group]
    return fit


def _coupled(first: Parameter, parameters: Sequence[Parameter]) -> list[Parameter]:
    """Return the parameters that share a joint with `first`, directly or through others, and `first` itself."""
    group = [first]
    while True:
        joints = set(scope_of(group))
        wider = [p for p in parameters if joints.intersection(p.scope)]
        if len(wider) <= len(group):
            return group
        group = wider


def without(problem: Problem, fit: Fit, parameter: Parameter) -> Fit:
    """Return the best fit with this parameter back at its starting value."""
    vector = fit.vector.copy()
    vector[parameter.index] = problem.start[parameter.index]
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
    for predicted, parameter, value in ranked[:_FINALISTS]:
        penalty_bar = 0.7 * parameter.mechanism.penalty * len(parameter.scope)
        if predicted > max(penalty_bar, 0.3 * ranked[0].reduction):
            forms = problem.other_forms(parameter)
            active = [*(p for p in fit.active if p not in forms), parameter]
            trial = evaluate(
                problem, with_value(problem, fit.vector, parameter, value), active, fit, parameter.scope
            )
            trial = improve(problem, trial, _companions(trial, parameter), rounds=6, tolerance=0.005)
            if parameter.mechanism.name == "static_friction":
                trial = _scanned(problem, trial, parameter)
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


def _bias_before_center(problem: Problem, fit: Fit) -> Fit:
    """Replace a fitted centre of mass by an encoder bias, wherever that does nearly as well on the joint itself.

    An encoder's bias looks like its link's centre of mass, turned about the joint. Only the centre's effect
    on other joints is seen before `refine`, which would favour it. A later round can bring the centre back.
    """
    biases = {p.joint: p for p in problem.parameters if p.mechanism.field == "loop_bias"}
    for centre in [p for p in fit.active if p.mechanism.name == "center_of_mass" and p.joint in biases]:
        bias = biases[centre.joint]
        joint = centre.joint
        if not {bias, *problem.other_forms(bias)} & set(fit.active):
            vector = with_value(problem, fit.vector, centre, problem.start[centre.index])
            trial = evaluate(
                problem, vector, [*(p for p in fit.active if p is not centre), bias], fit, centre.scope
            )
            own = [p for p in trial.active if p.body is None and p.joint == joint]
            error_without_either = np.exp(trial.costs[joint])
            trial = improve(problem, trial, own, rounds=6)
            won_by_bias = error_without_either - np.exp(trial.costs[joint])
            won_by_centre = error_without_either - np.exp(fit.costs[joint])
            if won_by_bias > 0.9 * won_by_centre > 0 and abs(trial.vector[bias.index]) < _USUAL_BIAS:
                fit = trial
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

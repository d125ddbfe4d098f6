"""The whole search of a log: choose mechanisms, look at what they leave, and search again around any contact."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from sim2real_ros.lab.identify.least_squares import Fit, evaluate, polish
from sim2real_ros.lab.identify.noise_split import measure_remainders
from sim2real_ros.lab.identify.plausibility import absurdity
from sim2real_ros.lab.identify.position_problem import PositionProblem
from sim2real_ros.lab.identify.problem import FEWEST_FITTED, Problem, switched_off
from sim2real_ros.lab.identify.remainder import Remainder
from sim2real_ros.lab.identify.selection import search_from, select
from sim2real_ros.lab.identify.shortcut import shortcut_errors
from sim2real_ros.lab.identify.spans import Part, merged, without_times
from sim2real_ros.lab.identify.unseen_contact import Touches, find_touches

_ROUNDS = 3  # of searching again, at most
_LEAST_SHARE = 0.4  # of the missing torque, that bursts must hold to be worth another search
_MOST_SAMPLES = 20_000  # over all joints: a longer log is not searched again for bursts that are in doubt
_LEAST_GAIN = 10.0  # by this factor, leaving contact out must lower the squared excess


@dataclass(frozen=True, eq=False)
class Finding:
    """A fit, the problem that it solves, and what it leaves."""

    problem: Problem
    parts: Sequence[Part]
    fit: Fit  # to the fitted samples
    whole: Fit  # the same mechanisms, fitted to the held-out samples too
    remainders: dict[str, Remainder]  # of `whole`
    touches: Touches | None = None  # their times are left out of `problem`, unless they are in doubt
    untouched: Problem | None = None  # the problem before they were left out

    @property
    def is_noise(self) -> bool:
        """Return whether the remainder looks like noise at every joint."""
        return all(remainder.is_noise for remainder in self.remainders.values())

    @property
    def left_out(self) -> Touches | None:
        """Return the contact whose times were left out of the fit, if there is any."""
        return None if self.touches is None or self.touches.doubt else self.touches

    @property
    def excess(self) -> float:
        """Return the sum of the squares of what is not noise."""
        return sum(remainder.excess**2 for remainder in self.remainders.values())


def search(
    problem: Problem,
    parts: Sequence[Part],
    build: Callable[[Sequence[Part]], Problem],
    choose: Callable[[Problem], Fit],
    progress: Callable[[str], None] = lambda text: None,
) -> Finding:
    """Return the finding for the problem that `build` made of `parts`. `choose` picks a problem's mechanisms.

    Where the remainder comes in bursts that look like contact, those times are left out and the search begins
    again, so that no contact is fitted as mechanics.
    """
    first = _finding(problem, choose, parts)
    if first.is_noise or not isinstance(problem, PositionProblem):
        return first
    problem.shortcut_errors = shortcut_errors(problem, first.fit.vector)  # worth its time only now
    first = dataclasses.replace(first, remainders=measure_remainders(problem.on_all_samples(), first.whole))
    return first if first.is_noise else _apart_from_contact(first, build, choose, progress)


def _apart_from_contact(
    first: Finding,
    build: Callable[[Sequence[Part]], Problem],
    choose: Callable[[Problem], Fit],
    progress: Callable[[str], None],
) -> Finding:
    """Return the finding around any contact. Bursts that are in doubt stay in the fit, and are only noted."""
    problem = first.problem
    assert isinstance(problem, PositionProblem)
    seen = [find_touches(problem, vector) for vector in (first.fit.vector, problem.start)]
    touches = max(filter(None, seen), key=lambda each: (not each.doubt, each.strength), default=None)
    if touches is None:
        return first
    # A fit that contact has bent gives a poor view of it, so a doubt does not yet settle the matter.
    is_short = sum(problem.fitted) <= _MOST_SAMPLES
    is_worth_it = touches.share > _LEAST_SHARE and (is_short or not touches.doubt)
    around = _around(first, touches, build, choose, progress) if is_worth_it else None
    if around and around.left_out:
        return around
    problem.refine(first.fit.vector)
    touches = around.touches if around else touches
    return (
        dataclasses.replace(first, touches=touches, untouched=problem) if touches and touches.doubt else first
    )


def _around(
    first: Finding,
    touches: Touches,
    build: Callable[[Sequence[Part]], Problem],
    choose: Callable[[Problem], Fit],
    progress: Callable[[str], None],
) -> Finding | None:
    """Return the finding without the times of the bursts, or None if that leaves nearly as much unexplained."""
    problem = first.problem
    assert isinstance(problem, PositionProblem)
    edges = touches.edges
    best = first
    for _ in range(_ROUNDS):
        progress("searching again, around what looks like contact")
        parts = without_times(first.parts, problem.spans, edges)
        again = build(parts)
        assert isinstance(again, PositionProblem)
        again.shortcut_errors = problem.shortcut_errors
        if min(again.fitted) < FEWEST_FITTED:
            break
        finding = _finding(again, choose, parts)
        if finding.excess > 0.5 * best.excess and not finding.is_noise:
            break
        problem.refine(finding.fit.vector)
        clearer = find_touches(problem, finding.fit.vector)
        best = dataclasses.replace(finding, touches=clearer, untouched=problem)
        if best.is_noise or clearer is None:
            break
        # Faint touches show only once the strong ones are out of the way.
        fainter = find_touches(again, finding.fit.vector)
        edges = merged(np.concatenate([edges, clearer.edges, fainter.edges if fainter else np.zeros(0)]))
    return best if best.is_noise or best.excess * _LEAST_GAIN < first.excess else None


@np.errstate(over="ignore", invalid="ignore")
def select_plausible(problem: Problem, progress: Callable[[str], None] = lambda text: None) -> Fit:
    """Return the fit with the mechanisms that the data support, and no value that cannot be believed.

    A mechanism whose value is absurd stands in for something else. It is barred, and the rest are fitted again.
    """
    fit = select(problem, progress)
    searches = 0
    while absurd := {p: why for p in fit.active if (why := absurdity(problem, fit, p))}:
        progress("searching again, without values that cannot be believed")
        problem.barred.update(absurd)
        vector = fit.vector
        for parameter in absurd:
            vector = switched_off(problem, vector, parameter)
        fit = polish(problem, evaluate(problem, vector, [p for p in fit.active if p not in absurd]))
        if searches < _ROUNDS:
            searches += 1
            fit = search_from(problem, fit, progress)
    return fit


def _finding(problem: Problem, choose: Callable[[Problem], Fit], parts: Sequence[Part]) -> Finding:
    fit = choose(problem)
    if not fit.active:
        problem.refine(fit.vector)
        fit = evaluate(problem, fit.vector, ())
    everything = problem.on_all_samples()
    with np.errstate(over="ignore", invalid="ignore"):  # a trial may diverge, and then loses
        whole = polish(everything, evaluate(everything, fit.vector, fit.active))
    return Finding(problem, parts, fit, whole, measure_remainders(everything, whole))

"""The real fit on the busiest stretches of a log, which confirms or rejects what the regression suggests."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from sim2real_ros.lab.identify.bench import Bench
from sim2real_ros.lab.identify.contact import contact_times
from sim2real_ros.lab.identify.data_faults.wiring import Wiring
from sim2real_ros.lab.identify.least_squares import evaluate
from sim2real_ros.lab.identify.mechanisms import COMMON
from sim2real_ros.lab.identify.position_problem import PositionProblem
from sim2real_ros.lab.identify.problem import FEWEST_FITTED, as_records
from sim2real_ros.lab.identify.selection import select
from sim2real_ros.lab.identify.spans import Span, choose_spans, tail
from sim2real_ros.logs.recording import Recording

_SPANS = 3
_LOOKS = 40  # at each span, to see which joints move in it
_SLIGHT_MOTION = 0.01  # rad RMS
_CLEARLY_BETTER = 0.5  # of the score: 40% of one joint's square error
_SLACK = 0.05  # of the score, for each further mechanism that a fit does without
_SIMPLER = 2  # fewer mechanisms, with which an equally good fit wins


@dataclass(frozen=True)
class Trial:
    """How well the mechanisms fit a log: the fit's score, and the name of each that it took."""

    score: float
    mechanisms: tuple[str, ...]

    def beats(self, other: Trial) -> bool:
        """Return whether this fits clearly better than the other, or as well with clearly fewer mechanisms."""
        if self.score < other.score - _CLEARLY_BETTER:
            return True
        spare = len(other.mechanisms) - len(self.mechanisms) - _SIMPLER
        return spare >= 0 and self.score < other.score + min(_SLACK * spare, _CLEARLY_BETTER)

    def rivals(self, other: Trial) -> list[str]:
        """Return the further mechanisms with which the other fits about as well as this, or none if it does not."""
        if self.score < other.score - _CLEARLY_BETTER:
            return []
        return [name for name in other.mechanisms if name not in self.mechanisms]


def busiest_spans(bench: Bench, log: Recording) -> list[Span]:
    """Return up to three spans of the log, in order, in which as many joints as possible move freely."""
    part = dataclasses.replace(tail(log, 0.0), excluded=contact_times(log, floating=bench.robot.floating))
    spans = choose_spans([part], bench.joints, math.inf, held_out=True)
    if len(spans) <= _SPANS:
        return spans
    time = np.array([np.linspace(span.start, span.end, _LOOKS) for span in spans])
    motion = np.transpose([log.series(joint, "position").at(time).var(axis=1) for joint in bench.joints])
    motion *= part.is_fitted(time).mean(axis=1)[:, None]
    seen = np.full(len(bench.joints), _SLIGHT_MOTION**2)
    chosen: list[int] = []
    for _ in range(_SPANS):
        worth = np.log(seen + motion).sum(axis=1)
        worth[chosen] = -math.inf
        chosen.append(int(worth.argmax()))
        seen = seen + motion[chosen[-1]]
    return [spans[index] for index in sorted(chosen)]


def on_log(spans: list[Span], log: Recording) -> list[Span]:
    """Return the same stretches of time in another version of their log."""
    part = dataclasses.replace(spans[0].part, log=log)
    return [Span(part, span.start, span.end) for span in spans]


def try_log(bench: Bench, spans: list[Span], only: Collection[str] = ()) -> Trial:
    """Fit the mechanisms that are named in `only` to the spans, or else all of them."""
    problem = PositionProblem(bench, spans)
    if only:
        problem.restrict(only)
    fit = select(problem)
    if not fit.active:  # the search takes the noise out of its tables only once it has a mechanism
        problem.refine(fit.vector)
        fit = evaluate(problem, fit.vector, ())
    return Trial(fit.score, tuple(parameter.mechanism.name for parameter in fit.active))


def try_wiring(bench: Bench, spans: list[Span], wiring: Wiring, only: Collection[str] = ()) -> Trial:
    """Fit mechanisms to the spans with this wiring undone. Errors count in the units of the log."""
    trial = try_log(bench, on_log(spans, wiring.mend(spans[0].part.log)), only)
    units = sum(2 * math.log(abs(wiring.wires(joint)[0].scale)) for joint in bench.joints)
    return Trial(trial.score + units, trial.mechanisms)


def fitted_delays(bench: Bench, spans: list[Span]) -> list[float]:
    """Return the delay of each joint that moves, in s, from a fit of the common mechanisms."""
    problem = PositionProblem(bench, spans)
    problem.restrict(COMMON)
    vector = select(problem).vector
    return [
        float(as_records(vector[None], joint)["delay"][0])
        for joint, measured in enumerate(problem.measured)
        if problem.fitted[joint] >= FEWEST_FITTED and measured.std() > _SLIGHT_MOTION
    ]

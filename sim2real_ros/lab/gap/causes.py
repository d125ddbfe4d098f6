"""Rank mechanisms by the share of the held-out error that each explains."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from sim2real_ros.lab.gap.doubts import doubts_about, is_a_matter_of_steps, remainder_doubt, whole_effect
from sim2real_ros.lab.identify.data_faults.fault import WIRING
from sim2real_ros.lab.identify.evidence import advantage
from sim2real_ros.lab.identify.intervals import LEAST_TURN
from sim2real_ros.lab.identify.least_squares import Fit
from sim2real_ros.lab.identify.model_problem import ModelProblem
from sim2real_ros.lab.identify.noise_split import diagnosis_of
from sim2real_ros.lab.identify.payloads import payload_times
from sim2real_ros.lab.identify.problem import LEAST_FREE_DELAY, Parameter, Problem, rms
from sim2real_ros.lab.identify.remainder import Diagnosis, Remainder
from sim2real_ros.lab.identify.search import Finding
from sim2real_ros.lab.identify.selection import PROOF, prune, rivals, select, without

# Two sound simulators differ by about half a step of timing. No smaller effect is called a cause.
_SLIGHTEST_SHIFT = 6e-4  # s
_SMALLEST_SHARE = 0.005
_LARGEST_EFFECT = 3.0  # times the gap: mechanisms can partly cancel
_ORDERS = 8  # each also in reverse, which makes the mean exact where effects simply add
_RIVALS_FOR = 8  # of the leading causes
_WEAK = 0.95  # a gain
_CONTACT_MARGIN = 8.0
_MOST_IN_DOUBT = 0.1  # the candidates' share of a gap that is called explained
# What the twin has no value for, or only another form of, and what moves the joints just as a mechanism does.
_ALIKE = {
    "center_of_mass": ("link_length",),
    "mass": ("link_length",),
    "static_friction": ("stribeck",),
}


@dataclass(frozen=True)
class Cause:
    """One mechanism at one joint, and how much of the gap it explains."""

    mechanism: str
    joint: str | None  # of a mass: the joint that moves the link, or a walker's link. None if all share it
    share: float  # of the held-out squared error, over all joints
    value: float
    described: float  # what the model had
    unit: str
    evidence: float  # the held-out reduction in error, in its own standard errors
    rivals: tuple[str, ...]  # mechanisms that explain the same error about as well
    remedy: str
    onset: str = ""
    other_joint: str | None = None  # the joint that it is swapped with
    time: float | None = None  # s into the log, for what happens at one moment
    doubts: tuple[str, ...] = ()  # the tests that a candidate fails; a cause has none
    details: dict[str, float] = field(default_factory=dict)  # the further values of a mechanism with several

    def as_json(self) -> dict[str, Any]:
        """Return it as `gap --json` prints it: a cause with its remedy, or a candidate with its doubts."""
        values = dataclasses.asdict(self)
        del values["remedy" if self.doubts else "doubts"]
        return values


@dataclass(frozen=True)
class Attribution:
    """The causes of a gap, the largest first, and the share of the squared error that they leave."""

    causes: tuple[Cause, ...]
    unexplained: float  # with the causes' shares, it sums to 1
    noise: float  # the part of `unexplained` that looks like noise
    candidates: tuple[Cause, ...] = ()  # what fits, but fails a test; their shares count as unexplained
    diagnosis: Diagnosis = "unexplained"
    remainders: dict[str, Remainder] = field(default_factory=dict)  # by joint, the largest first


def choose_causes(problem: Problem, progress: Callable[[str], None] = lambda text: None) -> Fit:
    """Return the mechanisms that are fitted on one part of the data, and also lower the error on the other."""
    problem.least_delay = LEAST_FREE_DELAY
    return prune(problem, select(problem, progress), held_out=True)


def attribute(finding: Finding, gaps: Sequence[float]) -> Attribution:
    """Return a finding's causes and candidates, each with its share of the held-out squared error.

    `gaps` is each joint's RMSE between the runs, less noise: nothing much larger can be a cause of it.
    """
    problem = finding.problem
    reductions, total = _shapley_values(problem, finding.fit)
    if not total > 0:
        return Attribution(
            (), 1.0, 0.0, diagnosis=diagnosis_of(finding.remainders), remainders=finding.remainders
        )
    contact = _contact(finding, gaps)
    touched = contact[0].share if contact and finding.left_out else 0.0
    named: dict[tuple[str, str | None], Cause] = {}
    # A mechanism that hides part of the error has a value below zero. The others share what is explained.
    explained = max(sum(reductions.values()), 0.0)
    positive = sum(reduction for reduction in reductions.values() if reduction > 0)
    scale = explained / (positive or 1.0) / total
    for parameter in sorted(reductions, key=lambda p: -reductions[p]):
        share = max(scale * reductions[parameter], 0.0)
        if not _is_worth_naming(finding, parameter, share, gaps):
            continue
        cause = _cause(finding, parameter, (1 - touched) * share, len(named) < _RIVALS_FOR)
        if same := named.get((cause.mechanism, cause.joint)):  # another axis of a centre of mass
            cause = dataclasses.replace(same, share=same.share + cause.share)
        named[cause.mechanism, cause.joint] = cause
    noise = (1 - touched) * sum(remainder.accepted**2 for remainder in finding.remainders.values()) / total
    return judged([*contact, *named.values()], noise, finding.remainders)


def judged(named: Sequence[Cause], noise: float, remainders: dict[str, Remainder]) -> Attribution:
    """Return the attribution in which those of `named` with no doubts are the causes."""
    ranked = sorted(named, key=lambda cause: (cause.mechanism not in WIRING, -cause.share))
    causes = tuple(cause for cause in ranked if not cause.doubts)
    candidates = tuple(dataclasses.replace(cause, remedy="") for cause in ranked if cause.doubts)
    unexplained = max(1 - sum(cause.share for cause in causes), 0.0)
    in_doubt = sum(candidate.share for candidate in candidates)
    diagnosis: Diagnosis = "partly" if causes else "unexplained"
    if diagnosis_of(remainders) == "explained" and in_doubt < _MOST_IN_DOUBT:
        diagnosis = "explained"
        noise = max(unexplained - in_doubt, 0.0)
    return Attribution(causes, unexplained, min(noise, unexplained), candidates, diagnosis, remainders)


def _is_worth_naming(finding: Finding, parameter: Parameter, share: float, gaps: Sequence[float]) -> bool:
    """Return whether a mechanism's effect is more than two simulators differ by, and not far more than the gap."""
    if parameter.mechanism.name == "ratio_error" or is_a_matter_of_steps(finding, parameter):
        return False
    effect = whole_effect(finding, parameter)
    least = _SLIGHTEST_SHIFT * math.hypot(*(finding.problem.speed(joint) for joint in parameter.scope))
    most = _LARGEST_EFFECT * math.hypot(*(gaps[joint] for joint in parameter.scope))
    # Beside a far larger cause, a real one has a tiny share. Where only noise is left, it is no stand-in.
    return least < effect < most and (share >= _SMALLEST_SHARE or finding.is_noise)


def _contact(finding: Finding, gaps: Sequence[float]) -> list[Cause]:
    """Return the unrecorded contact as a cause or a candidate, with the share of the error that it leaves."""
    touches = finding.touches
    problem = finding.untouched
    if touches is None or problem is None or not any(gaps[joint] for joint in touches.joints):
        return []
    joints = range(len(problem.joints))
    before = sum(rms(problem.residual(joint, problem.start)) ** 2 for joint in joints)
    left = sum(rms(problem.residual(joint, finding.fit.vector)) ** 2 for joint in joints)
    noise = sum(remainder.noise**2 for remainder in finding.remainders.values())
    # No model of contact is fitted, so it need only stand far above whatever else is left.
    stands_out = left > _CONTACT_MARGIN**2 * finding.excess
    doubts = (touches.doubt, "" if stands_out else remainder_doubt(finding, touches.joints))
    contact = Cause(
        mechanism="contact",
        joint=problem.joints[touches.joint],
        share=min(max((left - noise) / before, 0.0), 1.0),
        value=touches.torque,
        described=0.0,
        unit="N·m",
        evidence=touches.strength,
        rivals=(),
        remedy=f"Something touches the robot, first at {touches.time:.1f} s. Clear it, or add it to the scene.",
        time=touches.time,
        doubts=tuple(filter(None, doubts)),
    )
    return [contact]


def _shapley_values(problem: Problem, fit: Fit) -> tuple[dict[Parameter, float], float]:
    """Return each mechanism's Shapley value, and the held-out squared error with none switched on.

    The value is the reduction in held-out error as the mechanism is switched on, averaged over orders.
    Nothing is refitted, so no mechanism can take credit by standing in for another.
    """
    reductions = dict.fromkeys(fit.active, 0.0)
    total = 0.0
    random = np.random.default_rng(0)
    for joint, fitted in enumerate(problem.fitted):
        acting = [p for p in fit.active if joint in p.scope]
        measured = problem.measured[joint][fitted:]
        if not len(measured):
            continue
        orders = [random.permutation(len(acting)) for _ in range(_ORDERS if len(acting) > 2 else 1)]
        for order in (*orders, *(order[::-1] for order in orders)):
            vectors = np.tile(problem.start, (len(acting) + 1, 1))
            for step, k in enumerate(order, 1):
                vectors[step:, acting[k].indices] = fit.vector[acting[k].indices]
            errors = np.mean((problem.predict(joint, vectors)[:, fitted:] - measured) ** 2, axis=1)
            for k, reduction in zip(order, -np.diff(errors), strict=True):
                reductions[acting[k]] += float(reduction) / (2 * len(orders))
        total += float(errors[0])
    return reductions, total


def _cause(finding: Finding, parameter: Parameter, share: float, with_rivals: bool) -> Cause:
    problem = finding.problem
    fit = finding.fit
    mechanism = parameter.mechanism
    doubts = doubts_about(finding, parameter)
    cause = Cause(
        mechanism=mechanism.name,
        joint=problem.joints[parameter.joint],
        share=share,
        value=float(finding.whole.vector[parameter.index]),
        described=float(problem.start[parameter.index]),
        unit=mechanism.unit,
        evidence=advantage(problem, fit, without(problem, fit, parameter), parameter.scope, held_out=True),
        rivals=_rivals(problem, fit, parameter)
        if with_rivals and not doubts
        else _ALIKE.get(mechanism.name, ()),
        remedy=mechanism.remedy,
        doubts=doubts,
        details={p.mechanism.name: float(finding.whole.vector[p.index]) for p in parameter.details},
    )
    if mechanism.name == "delay" and cause.value < 0:
        remedy = "The response leads the command: check that both are stamped by one clock, as they are sent."
        return dataclasses.replace(cause, remedy=remedy)
    if mechanism.name == "base_tilt":
        return dataclasses.replace(
            cause,
            joint=problem.joints[0],
            value=math.hypot(*finding.whole.vector[parameter.indices]),
            described=math.hypot(*problem.start[parameter.indices]),
            details={"base_roll": cause.value, **cause.details},
        )
    if mechanism.name == "payload_change":
        since, until = payload_times(parameter, finding.whole.vector)
        return dataclasses.replace(
            cause, time=since if since > problem.times[parameter.joint].min() else until
        )
    return cause


def _rivals(problem: Problem, fit: Fit, parameter: Parameter) -> tuple[str, ...]:
    """Return the mechanisms that do about as well on held-out data, and those that no log of positions tells apart."""
    close = []
    for rival in rivals(problem, fit, parameter):
        if advantage(problem, fit, rival, parameter.scope, held_out=True) < PROOF:
            close.append(rival.active[-1].mechanism.name)
    name = parameter.mechanism.name
    weakened = [p for p in fit.active if p.mechanism.name == "gain" and fit.vector[p.index] < _WEAK]
    if (
        parameter in weakened
        and len(weakened) > 1
        and not any(p.mechanism.name == "mass" for p in fit.active)
    ):
        close.append("mass")  # positions show only the ratio of strength to load
    if name == "center_of_mass" and isinstance(problem, ModelProblem) and parameter.body is not None:
        is_turned = problem.links.turn(parameter.body, fit.vector) > LEAST_TURN
        close += ["encoder_bias"] if is_turned else []
    return tuple(other for other in dict.fromkeys([*close, *_ALIKE.get(name, ())]) if other != name)

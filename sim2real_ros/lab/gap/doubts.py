"""The tests that a mechanism must pass before it is called a cause."""

from __future__ import annotations

import math

from sim2real_ros.lab.identify.least_squares import Fit
from sim2real_ros.lab.identify.plausibility import absurdity, oddity
from sim2real_ros.lab.identify.problem import Parameter, Problem, rms, switched_off
from sim2real_ros.lab.identify.search import Finding
from sim2real_ros.lab.identify.selection import without
from sim2real_ros.lab.identify.stability import instability

# How many times an effect must exceed what a sound fit may leave. A smaller one could be anything.
_CLEAR = 2.0
_CLEAR_BESIDE_THE_UNKNOWN = 8.0  # where another joint's remainder is not noise
_CLEAR_BESIDE_A_STAND_IN = 30.0  # where the same mechanism fails to explain another joint
_COARSE_STEP = 0.0016  # s: a simulator that steps at 2 ms leads by half of that, and a little more
_LATEST_FEEDBACK = 0.03  # s
_NEEDED = 0.7  # of a joint's resolution: what must be lost without a mechanism, once the others are refitted
_LEAST_MARGIN = 4.0  # times the excess that is in fact left


def effects(finding: Finding, parameter: Parameter) -> dict[int, float]:
    """Return the RMS change in each joint's prediction when this mechanism is switched off."""
    problem = finding.problem
    vector = switched_off(problem, finding.whole.vector, parameter)
    return {
        joint: rms(problem.residual(joint, vector) - finding.whole.residuals[joint])
        for joint in parameter.scope
        if problem.joints[joint] in finding.remainders
    }


def whole_effect(finding: Finding, parameter: Parameter) -> float:
    """Return the root of the sum of the squares of a mechanism's `effects`."""
    return math.hypot(*effects(finding, parameter).values())


def is_a_matter_of_steps(finding: Finding, parameter: Parameter) -> bool:
    """Return whether a lead, or a fall in armature, is no more than a simulator with a coarse step shows."""
    fall = finding.problem.start[parameter.index] - finding.whole.vector[parameter.index]
    if parameter.mechanism.name == "armature":
        return 0 < fall < _COARSE_STEP * finding.problem.sizes(parameter, finding.whole.vector).damping
    return parameter.mechanism.name == "delay" and 0 < fall < _COARSE_STEP


def doubts_about(finding: Finding, parameter: Parameter) -> tuple[str, ...]:
    """Return a sentence for each test that the mechanism fails."""
    problem = finding.problem.on_all_samples()
    fit = finding.whole
    found = (
        absurdity(problem, fit, parameter)
        or oddity(fit, parameter)
        or _late_feedback(problem, fit, parameter),
        remainder_doubt(finding, parameter.scope) or _faintness(finding, parameter),
        instability(problem, fit, parameter),
        _longer_link(finding, parameter)
        or _bad_company(finding, parameter)
        or _redundancy(finding, parameter),
    )
    return tuple(filter(None, found))


def remainder_doubt(finding: Finding, joints: tuple[int, ...]) -> str:
    """Return a sentence on those of `joints` whose remainder is not noise, or ''."""
    names = [finding.problem.joints[joint] for joint in joints]
    left = [name for name, each in finding.remainders.items() if name in names and not each.is_noise]
    if not left:
        return ""
    return f"What is left at {', '.join(left)} does not look like noise, so the twin lacks something there."


def _late_feedback(problem: Problem, fit: Fit, parameter: Parameter) -> str:
    """Return a sentence if late feedback in the motor's loop, which the twin lacks, would look the same, or ''.

    A late damper acts as less inertia, and a late spring as less damping.
    """
    name = parameter.mechanism.name
    value = fit.vector[parameter.index]
    fall = problem.start[parameter.index] - value
    sizes = problem.sizes(parameter, fit.vector)
    if name == "armature" and 0 < fall < _LATEST_FEEDBACK * sizes.damping:
        return f"A velocity that reaches the motor's loop {1e3 * fall / sizes.damping:.2g} ms late looks the same."
    if name == "viscous_damping" and value == 0:
        return (
            "The search ended at its bound of no damping. A late position in the motor's loop looks the same."
        )
    return ""


def _longer_link(finding: Finding, parameter: Parameter) -> str:
    """Return a sentence if a link's length, which the twin lacks, may be behind this and a centre of mass, or ''.

    A longer link moves the weight of all that it carries, and also changes the inertia that each joint feels.
    """
    if parameter.mechanism.name not in ("gain", "armature", "inertia", "mass", "gravity_compensation"):
        return ""
    links = [p for p in finding.problem.parameters if p.mechanism.name == "mass"]
    own = whole_effect(finding, parameter)
    for centre in [p for p in finding.fit.active if p.mechanism.name == "center_of_mass"]:
        carries_another = any(set(centre.scope) < set(link.scope) for link in links)
        if carries_another and own < whole_effect(finding, centre):
            joint = finding.problem.joints[centre.joint]
            return f"If the link that {joint} moves has another length than described, that would look like this."
    return ""


def _bad_company(finding: Finding, parameter: Parameter) -> str:
    """Return a sentence if the fit leans, at the same joints, on a value that cannot be believed, or ''."""
    problem = finding.problem.on_all_samples()
    for other in finding.fit.active:
        if other is parameter or not set(other.scope) & set(parameter.scope):
            continue
        is_odd = absurdity(problem, finding.whole, other) or oddity(finding.whole, other)
        if is_odd and not _faintness(finding, other):
            return f"It fits only beside a value of {other.mechanism.name} that is hard to believe."
    return ""


def _redundancy(finding: Finding, parameter: Parameter) -> str:
    """Return a sentence if a larger mechanism at the same joint can do its work, within the twin's resolution."""
    own = whole_effect(finding, parameter)
    beside = [p for p in finding.fit.active if p is not parameter and p.scope == parameter.scope]
    if not any(whole_effect(finding, p) > own for p in beside):
        return ""
    problem = finding.problem.on_all_samples()
    rest = without(problem, finding.whole, parameter)
    for joint in parameter.scope:
        lost = rms(rest.residuals[joint]) ** 2 - rms(finding.whole.residuals[joint]) ** 2
        if lost > (_NEEDED * problem.resolution(joint, finding.whole.vector)) ** 2:
            return ""
    return "The other mechanisms at this joint do nearly as well without it."


def _faintness(finding: Finding, parameter: Parameter) -> str:
    """Return a sentence if the effect is too small beside the remainder to be told from a stand-in, or ''."""
    name = parameter.mechanism.name
    alike = [p for p in finding.fit.active if p.mechanism.name == name]
    if finding.is_noise:
        is_leading = parameter is max(finding.fit.active, key=lambda p: whole_effect(finding, p))
        clear = 1.0 if is_leading else _CLEAR
    elif any(remainder_doubt(finding, p.scope) for p in alike):
        clear = _CLEAR_BESIDE_A_STAND_IN
    else:
        clear = _CLEAR_BESIDE_THE_UNKNOWN
    ratios = []
    for joint, effect in effects(finding, parameter).items():
        remainder = finding.remainders[finding.problem.joints[joint]]
        ratios.append(effect / max(clear * remainder.allowed, _LEAST_MARGIN * remainder.excess))
    if math.hypot(*ratios) >= 1:
        return ""
    return "Its effect is so small, beside what is left, that something else could have the same one."

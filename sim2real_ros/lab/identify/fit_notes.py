"""What a person should know about a fit, beyond its values."""

from __future__ import annotations

from sim2real_ros.lab.identify.bench import is_commanded
from sim2real_ros.lab.identify.payloads import payload_times
from sim2real_ros.lab.identify.problem import rms
from sim2real_ros.lab.identify.search import Finding


def fit_notes(finding: Finding) -> list[str]:
    """Return sentences on what was left out of a fit, and on what may have bent it."""
    notes = _left_out(finding)
    if not is_commanded(finding.parts[0].log):
        return [*notes, "The logs have no position commands, so torques were fitted instead of positions."]
    if {"gain", "mass"} <= {p.mechanism.name for p in finding.fit.active}:
        notes.append(
            "Positions fix only the ratios of gains, masses and torques. Their values and intervals take the "
            "other links' masses as described. Weigh a changed link to be sure."
        )
    if early := _early_joints(finding):
        notes.append(
            f"These joints respond before they are commanded: {', '.join(early)}. The commands' clock is "
            "late, or the motors followed a smoother command than the log holds (--commands ramped). Other "
            "values may be making up for it."
        )
    return notes


def _left_out(finding: Finding) -> list[str]:
    problem = finding.problem
    notes = []
    if finding.left_out:
        notes.append(f"Something seems to touch the robot, first at {finding.left_out.time:.1f} s.")
    if any(len(part.excluded) for part in finding.parts):
        notes.append("Times of contact are left out of the fit and of its score.")
    for parameter in finding.fit.active:
        if parameter.mechanism.name == "payload_change":
            since, until = payload_times(parameter, finding.fit.vector)
            times = problem.times[parameter.joint]
            notes.append(
                f"The robot seems to hold {finding.fit.vector[parameter.index]:.2g} kg from "
                f"{max(since, 0.0):.1f} s to {min(until, times.max()):.1f} s. The twin is of the robot without "
                "it, and is scored at the other times."
            )
    for parameter, why in problem.barred.items():
        notes.append(f"{problem.joints[parameter.joint]}: {why} It is left as described.")
    return notes


def _early_joints(finding: Finding) -> list[str]:
    """Return the joints that would fit clearly better with a delay below the least that is allowed."""
    problem = finding.problem
    fit = finding.fit
    early = []
    for p in problem.parameters:
        if p.mechanism.name == "delay" and fit.vector[p.index] <= 0 and problem.fitted[p.joint]:
            ahead = fit.vector.copy()
            ahead[p.index] -= 0.002
            if rms(problem.residual(p.joint, ahead)) < 0.9 * rms(fit.residuals[p.joint]):
                early.append(problem.joints[p.joint])
    return early

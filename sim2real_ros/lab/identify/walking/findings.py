"""What a walker's fit found to differ from the model, and the tests that each finding must pass to be a cause."""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass

import numpy as np

from sim2real_ros.lab.identify.remainder import Remainder
from sim2real_ros.lab.identify.walking.balance import ARMATURE, GAIN, JOINT_FIELDS, LINK_FIELDS
from sim2real_ros.lab.identify.walking.search import WalkFit
from sim2real_ros.lab.identify.walking.solver import BLOCKS
from sim2real_ros.lab.identify.walking.unknowns import Unknown, joint_allowances
from sim2real_ros.robot.quantities import Array

STUDENT_T = 2.2  # at 97.5%, with BLOCKS - 1 degrees of freedom
SCALE_SHARE = 0.025  # of the robot's mass: only the legs' own inertia tells a payload from weaker motors
CENTRE_SHIFT = 0.005  # m, of the whole robot's centre of mass
_STEADY_SHARE = 0.4  # of a change: the halves of a log may differ by this, beyond their noise
_MOST_ILL_FITTING = 0.25  # of the joints: with more, nothing that they share is trusted
_MANY_ABSURD = 3  # joints with an implausible value, which put every finding in doubt
_VAGUE = 0.15  # of a gain, or of the robot's mass
_VAGUE_DOUBT = "the log hardly determines it"
_SLOW_IMU_DOUBT = "the IMU is sampled between the encoders' samples, and too seldom: log it at 100 Hz or more"
_PLAUSIBLE = {"gain": (0.3, 3.0), "delay": (0.0, 0.09), "lag": (0.0, 0.09)}
_MOST_SHIFT = 0.5  # of the base's height, for a link's centre of mass
_LEAST_MASS = 0.5  # of a link's own


@dataclass(frozen=True, eq=False)
class Finding:
    """One mechanism that differs from the model by more than its interval."""

    unknown: Unknown  # of a centre of mass, the axis that moved most
    indices: tuple[int, ...]  # of its unknowns
    evidence: float  # its change, in standard errors
    doubts: tuple[str, ...]  # the tests that it fails


def standard_errors(fit: WalkFit, combinations: Array) -> Array:
    """Return the standard error of each row's combination of the unknowns, by the larger of two estimates."""
    variances = [((combinations @ covariance) * combinations).sum(axis=1) for covariance in fit.covariances]
    return np.asarray(np.sqrt(np.maximum(*variances)))


def allowance(fit: WalkFit, unknown: Unknown) -> float:
    """Return by how much the method itself can shift an unknown, whatever the length of the log."""
    body = fit.balance.body
    if unknown.link is not None:
        on_trunk = 1.0 if unknown.link < len(body.trunk) else 0.2
        return on_trunk * body.mass * (SCALE_SHARE if unknown.field == "mass" else CENTRE_SHIFT)
    by_joint = joint_allowances(fit.balance)[JOINT_FIELDS.index(unknown.field)]
    if unknown.joint is not None:
        # One joint has nothing to average its errors over, and a foot that drags looks like a gain.
        return (3 if unknown.field == "gain" else 2) * float(by_joint[unknown.joint])
    if unknown.field == "gain":
        return float(np.median(by_joint / fit.balance.split(fit.balance.start)[0][GAIN]))
    return float(np.median(by_joint))


def find_findings(fit: WalkFit, remainders: dict[str, Remainder]) -> list[Finding]:
    """Return what the fit changed by more than its interval, the surest first."""
    solution = fit.solution()
    errors = standard_errors(fit, np.eye(len(solution)))
    early, late = (fit.solution(blocks) for blocks in np.array_split(np.arange(BLOCKS), 2))
    groups: dict[tuple[str, int | None, int | None], list[int]] = {}
    for index in np.flatnonzero(fit.freed).tolist():
        unknown = fit.unknowns[index]
        groups.setdefault((unknown.mechanism, unknown.joint, unknown.link), []).append(index)
    findings = []
    absurd = []
    for indices in groups.values():
        slack = allowance(fit, fit.unknowns[indices[0]])
        halves = STUDENT_T * errors + slack
        index = max(indices, key=lambda k: abs(solution[k]) / halves[k])
        if abs(solution[index]) <= halves[index]:
            continue
        unknown = fit.unknowns[index]
        doubts = [_implausibility(fit, unknown, halves[index]), _misfit(fit, unknown, remainders)]
        if any(log.has_imu_between_edges for log in fit.balance.logs):
            doubts.append(_SLOW_IMU_DOUBT)
        if doubts[0] and doubts[0] != _VAGUE_DOUBT:
            absurd.append(unknown)
        noise = 2 * STUDENT_T * errors[index] + slack / 2
        if abs(early[index] - late[index]) > noise + _STEADY_SHARE * abs(solution[index]):
            doubts.append("it differs between the first and the second half of the walk")
        evidence = abs(solution[index]) / np.hypot(errors[index], slack / STUDENT_T)
        findings.append(Finding(unknown, tuple(indices), float(evidence), tuple(filter(None, doubts))))
    findings = [_beside_absurd(fit, finding, absurd) for finding in findings]
    return sorted(findings, key=lambda finding: -finding.evidence)


def _beside_absurd(fit: WalkFit, finding: Finding, absurd: list[Unknown]) -> Finding:
    """Return a finding with a doubt added if it was fitted together with a value that cannot be."""
    body = fit.balance.body
    joint = finding.unknown.joint
    if not finding.doubts and len({other.joint for other in absurd}) >= _MANY_ABSURD:
        doubt = "it comes with implausible values at several joints, as when the encoders are noisy"
        return dataclasses.replace(finding, doubts=(doubt,))
    for other in absurd:
        in_limb = (
            joint is not None and other.joint is not None and body.limb_of(joint) == body.limb_of(other.joint)
        )
        if not finding.doubts and (other.joint is None or in_limb):
            return dataclasses.replace(finding, doubts=(f"it comes with an implausible {other.mechanism}",))
    return finding


def _implausibility(fit: WalkFit, unknown: Unknown, half_width: float) -> str:
    """Return why no such robot is likely to exist or why the value is of no use, or ''."""
    balance = fit.balance
    body = balance.body
    joints, links, _ = balance.split(fit.values())
    if unknown.link is not None:
        added = links[unknown.link]
        own = body.model.body_mass[body.carriers[unknown.link]]
        if not _LEAST_MASS * own < own + added[0] < own + body.mass:
            return f"the link would weigh {own + added[0]:.3g} kg, and not {own:.3g} kg"
        if unknown.field == "mass":
            return _mass_doubt(fit, added[LINK_FIELDS.index("mass")], half_width)
        shift = np.linalg.norm(added[1:4]) / (own + added[0])
        is_far = shift > _MOST_SHIFT * np.median(balance.windows.height)
        return f"the centre of mass would move by {shift:.2g} m" if is_far else ""
    row = JOINT_FIELDS.index(unknown.field)
    values = joints[row] if unknown.joint is None else joints[row, [unknown.joint]]
    value = float(np.median(values))
    low, high = _PLAUSIBLE.get(unknown.field, (0.0, np.inf))
    if row == ARMATURE:
        high = body.mass * float(np.median(balance.windows.height)) ** 2
    if not low - (0 if row == GAIN else half_width) <= value <= high:
        return f"no sound robot has a value of {value:.3g}"
    return _VAGUE_DOUBT if row == GAIN and half_width > _VAGUE * value else ""


def _mass_doubt(fit: WalkFit, added: float, half_width: float) -> str:
    if half_width > _VAGUE * fit.balance.body.mass:
        return _VAGUE_DOUBT
    if added < 0 and any(log.log.metadata.get("mode") == "tethered" for log in fit.balance.logs):
        return "the tether may carry that weight"
    return ""


def _misfit(fit: WalkFit, unknown: Unknown, remainders: dict[str, Remainder]) -> str:
    """Return why what the fit leaves casts doubt on an unknown, or ''."""
    body = fit.balance.body
    ill = [name for name, remainder in remainders.items() if not remainder.is_noise]
    if body.bench.robot.base in ill and (unknown.link is not None or unknown.field == "gain"):
        return "a force on the base is left over, as when the load changes or something pulls"
    in_legs = sum(len(leg.dofs) for leg in body.legs)
    if len(ill) >= _MOST_ILL_FITTING * in_legs:
        return f"the fit leaves more than noise at {len(ill)} joints, so the twin lacks something"
    limb = body.limb_of(unknown.joint) if unknown.joint is not None else ()
    near = [name for name in ill if name in limb]
    return f"the fit leaves more than noise at {near[0]}" if near else ""

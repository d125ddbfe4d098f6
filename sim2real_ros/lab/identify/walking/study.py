"""Fit a walk, test the fit, and score it on windows that it never saw."""

from __future__ import annotations

import dataclasses
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from sim2real_ros.lab.identify.bench import Bench
from sim2real_ros.lab.identify.intervals import Estimate
from sim2real_ros.lab.identify.mechanisms import NAMES
from sim2real_ros.lab.identify.remainder import Diagnosis, Remainder
from sim2real_ros.lab.identify.walking.balance import JOINT_FIELDS
from sim2real_ros.lab.identify.walking.body import BASE
from sim2real_ros.lab.identify.walking.findings import Finding, find_findings
from sim2real_ros.lab.identify.walking.floor import (
    FLOOR_FRICTION,
    Footing,
    described_friction,
    find_footing,
    floor_friction,
)
from sim2real_ros.lab.identify.walking.remainders import find_remainders
from sim2real_ros.lab.identify.walking.search import WalkFit, fit_walk
from sim2real_ros.lab.identify.walking.solver import Weights
from sim2real_ros.lab.identify.walking.walk import Walk
from sim2real_ros.robot.calibration import JointTwin
from sim2real_ros.robot.quantities import Array

_BLOCK = 25  # windows that are held out together
_EVERY = 4  # one block of this many is held out
_LEARNING = 6  # steps


@dataclass(frozen=True, eq=False)
class Study:
    """Everything that is known of a walk."""

    walk: Walk
    held_out: NDArray[np.bool_]  # by window
    fit: WalkFit  # with the gain and the payload both free, as the intervals need
    solution: Array  # of the unknowns, with either of those held where the data do not show a change
    weights: Weights  # of all the windows
    findings: tuple[Finding, ...]
    remainders: dict[str, Remainder]
    footing: Footing
    friction: Estimate

    @property
    def causes(self) -> list[Finding]:
        """Return the findings that pass every test."""
        return [finding for finding in self.findings if not finding.doubts]

    @property
    def diagnosis(self) -> Diagnosis:
        """Return whether the causes leave only noise, or explain a part, or nothing."""
        is_noise = all(remainder.is_noise for remainder in self.remainders.values())
        if is_noise and len(self.causes) == len(self.findings):
            return "explained"
        return "partly" if self.causes else "unexplained"

    def twin(self, findings: Sequence[Finding]) -> Array:
        """Return the values of the starting model with only these findings."""
        kept = np.zeros(len(self.solution), dtype=bool)
        for finding in findings:
            kept[list(finding.indices)] = True
            if (
                finding.unknown.field == "mass"
            ):  # a payload sits somewhere, even if it moves the centre little
                kept |= self.fit.freed & [each.link == finding.unknown.link for each in self.fit.unknowns]
        return self.fit.values(self.solution * kept)

    def values(self, findings: Sequence[Finding]) -> Array:
        """Return `twin` with what is fitted but never written: the sensors' biases, and the steps of the loop."""
        unnamed = [not unknown.mechanism for unknown in self.fit.unknowns]
        return self.twin(findings) + (self.solution * unnamed) @ self.fit.directions

    def place(self, finding: Finding) -> str | None:
        """Return the name of a finding's joint or link, or None if it is of every joint."""
        body = self.walk.balance.body
        if finding.unknown.link is not None:
            return str(body.model.body(body.carriers[finding.unknown.link]).name)
        return None if finding.unknown.joint is None else body.bench.joints[finding.unknown.joint]

    def errors(self, findings: Sequence[Finding]) -> Array:
        """Return the torque that the model with these findings leaves in each window, or NaN where it is unknown."""
        known = self.weights.known(self.fit.values(self.solution))
        return np.where(known, self.weights.unexplained(self.values(findings))[:, BASE:], np.nan)

    def notes(self) -> list[str]:
        """Return what a reader must know of the fit: what it rests on, the payload and the floor."""
        balance = self.walk.balance
        notes = [
            f"The robot walks, so {self.walk.seconds:.1f} s were taken in windows that each start from the logged "
            f"encoders and IMU. {self.walk.left_out:.1f} s of standing, lying, falling or hanging are left out."
        ]
        bench = balance.body.bench
        if idle := [name for name in bench.robot.joints if name not in bench.joints]:
            notes.append(f"Held at the model's zero pose, for lack of data: {', '.join(idle)}.")
        if ignored := _ignored_mechanisms(bench):
            notes.append(f"A walk is fitted without the calibration's {', '.join(ignored)}.")
        loaded = [self.place(finding) or "" for finding in self.causes if finding.unknown.field == "mass"]
        if loaded:
            payload = balance.split(self.twin(self.causes))[1][:, 0].sum()
            notes.append(f"Payload: {payload:+.2f} kg, placed on {' and '.join(loaded)}.")
        if {"gain", "mass"} & {finding.unknown.field for finding in self.causes}:
            notes.append(
                "Gains and payloads take the limbs' masses as described. Weigh the robot to be sure."
            )
        if not self.friction.identifiable and self.friction.low:
            notes.append(
                f"The feet do not slide steadily. The floor's friction is at least {self.friction.low:.2f}."
            )
        return notes


def _ignored_mechanisms(bench: Bench) -> list[str]:
    """Return the mechanisms of the starting calibration that the balance of a walk has no term for."""
    others = [name for name in NAMES if name not in (*JOINT_FIELDS, "effort_limit")]
    twins = [vars(twin) for twin in bench.calibration.joints.values()]
    plain = vars(JointTwin())
    return [name for name in others if any(twin.get(name) != plain.get(name) for twin in twins)]


def every_fourth_block(walk: Walk) -> NDArray[np.bool_]:
    """Return which windows are held out by default."""
    return np.arange(len(walk.lifted)) // _BLOCK % _EVERY == _EVERY // 2


def study_walk(walk: Walk, held_out: NDArray[np.bool_], only: Collection[str] = NAMES) -> Study:
    """Fit the mechanisms named in `only` to the windows of a walk that are not held out, and test the result."""
    fitted = walk.only(~held_out)
    fit = fit_walk(fitted.balance, fitted.lifted, only)
    values = fit.values()
    weights = fit.weights.for_windows(walk.balance.windows, walk.lifted, values)
    for _ in range(_LEARNING):
        weights.learn(values)
    remainders = find_remainders(weights, values)
    findings = find_findings(fit, remainders)
    footing = find_footing(weights, values)
    described = described_friction(walk.balance.body)
    friction = floor_friction(footing, described)
    study = Study(
        walk, held_out, fit, _refitted(fit, findings), weights, tuple(findings), remainders, footing, friction
    )
    is_wanted = FLOOR_FRICTION in only or set(only) >= set(NAMES)
    if study.diagnosis == "unexplained" or not is_wanted:
        advice = "a twin that fits the legs" if is_wanted else "fitting it: it was left out"
        friction = Estimate(described, 0.0, np.inf, False, False, "", advice)
    return dataclasses.replace(study, friction=friction)


def _refitted(fit: WalkFit, findings: Sequence[Finding]) -> Array:
    """Return the solution with the gain or the payload as described, if no finding changes it.

    Their ratio is known far better than either, so this sharpens the other.
    """
    found = {index for finding in findings for index in finding.indices}
    spreads = fit.spreads.copy()
    for index, unknown in enumerate(fit.unknowns):
        if unknown.field in ("gain", "mass") and unknown.joint is None and index not in found:
            spreads[index] = min(spreads[index], unknown.usual / 10)
    return dataclasses.replace(fit, spreads=spreads).solution()

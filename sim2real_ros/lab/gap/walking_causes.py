"""A walker's findings as causes and candidates, each with its share of the held-out error."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence

import numpy as np

from sim2real_ros.lab.gap.causes import Attribution, Cause
from sim2real_ros.lab.gap.onset import Onset
from sim2real_ros.lab.identify.mechanisms import BODY_MECHANISMS, JOINT_MECHANISMS
from sim2real_ros.lab.identify.walking.balance import JOINT_FIELDS, LINK_FIELDS
from sim2real_ros.lab.identify.walking.findings import Finding
from sim2real_ros.lab.identify.walking.floor import FLOOR_FRICTION, described_friction
from sim2real_ros.lab.identify.walking.study import Study

_MECHANISMS = {mechanism.name: mechanism for mechanism in (*JOINT_MECHANISMS, *BODY_MECHANISMS)}
_FLOOR_REMEDY = "Randomize the floor's friction around this in training, or clean the floor and the feet."
_RIVALS = {"coulomb_friction": ("backlash",), "gain": ("compliance",)}  # which a walk is not fitted with
_ORDERS = 3  # each also in reverse


def attribute_walk(study: Study, onsets: dict[str, Onset]) -> Attribution:
    """Return a walk's causes and candidates, the largest first."""
    shares, rest = _shares(study)
    named = [_cause(study, each, share) for each, share in zip(study.findings, shares, strict=True)]
    named = [dataclasses.replace(c, onset=onsets[c.joint].kind) if c.joint in onsets else c for c in named]
    named.sort(key=lambda cause: -cause.share)
    if study.friction.changed:
        named.append(_floor_cause(study))
    causes = tuple(cause for cause in named if not cause.doubts)
    noise = sum(remainder.noise**2 for remainder in study.remainders.values())
    excess = sum(remainder.excess**2 for remainder in study.remainders.values() if not remainder.is_noise)
    return Attribution(
        causes=causes,
        unexplained=1 - sum(cause.share for cause in causes),
        noise=rest * noise / (noise + excess) if excess else rest,
        candidates=tuple(cause for cause in named if cause.doubts),
        diagnosis=study.diagnosis,
        remainders=study.remainders,
    )


def _shares(study: Study) -> tuple[list[float], float]:
    """Return each finding's Shapley value as a share of the held-out weighted error, and the share that is left."""

    def error(findings: Sequence[Finding]) -> float:
        return float(study.weights.cost(study.values(findings))[study.held_out].sum())

    count = len(study.findings)
    total = error(())
    reductions = np.zeros(count)
    random = np.random.default_rng(0)
    orders = [random.permutation(count) for _ in range(_ORDERS if count > 2 else 1)]
    for order in (*orders, *(order[::-1] for order in orders)):
        errors = [error([study.findings[k] for k in order[:step]]) for step in range(1, count + 1)]
        reductions[order] -= np.diff([total, *errors]) / (2 * len(orders))
    explained = max(float(reductions.sum()), 0.0) / total
    positive = np.maximum(reductions, 0.0)
    return (explained * positive / (positive.sum() or 1.0)).tolist(), 1 - explained


def _cause(study: Study, finding: Finding, share: float) -> Cause:
    balance = study.walk.balance
    unknown = finding.unknown
    mechanism = _MECHANISMS[unknown.mechanism]
    joints, links, _ = balance.split(study.twin(study.findings))
    rivals: tuple[str, ...] = ()
    if unknown.link is None:
        at = JOINT_FIELDS.index(unknown.field), slice(None) if unknown.joint is None else unknown.joint
        value = np.median(joints[at])
        described = np.median(balance.split(balance.start)[0][at])
        rivals = _RIVALS.get(unknown.field, ())
    else:
        link = balance.body.model.body(balance.body.carriers[unknown.link])
        mass = link.mass[0] + links[unknown.link, 0]
        column = LINK_FIELDS.index(unknown.field)
        described = link.ipos[column - 1] if column else link.mass[0]
        value = described + links[unknown.link, column] / mass if column else mass
        rivals = ("tether",) if unknown.field == "mass" and value < described else ()
    return Cause(
        mechanism=mechanism.name,
        joint=study.place(finding),
        share=share,
        value=float(value),
        described=float(described),
        unit=mechanism.unit,
        evidence=finding.evidence,
        rivals=rivals,
        remedy=mechanism.remedy,
        doubts=finding.doubts,
    )


def _floor_cause(study: Study) -> Cause:
    """Return the floor's friction as a cause. It has no share: the fit takes the floor's forces as they come."""
    friction = study.friction
    described = described_friction(study.walk.balance.body)
    return Cause(
        mechanism=FLOOR_FRICTION,
        joint=None,
        share=0.0,
        value=friction.value,
        described=described,
        unit="",
        evidence=abs(friction.value - described) / ((friction.high - friction.low) / 4),
        rivals=(),
        remedy=_FLOOR_REMEDY,
    )

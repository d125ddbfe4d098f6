"""A walker's twin: its calibration, its estimates and its score on held-out windows."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sim2real_ros.inputs.errors import Where
from sim2real_ros.lab.identify.intervals import Estimate
from sim2real_ros.lab.identify.provenance import with_provenance
from sim2real_ros.lab.identify.spans import Part
from sim2real_ros.lab.identify.validation import Validation
from sim2real_ros.lab.identify.walking.balance import GAIN
from sim2real_ros.lab.identify.walking.estimates import joint_estimates, link_estimates
from sim2real_ros.lab.identify.walking.floor import FLOOR_FRICTION
from sim2real_ros.lab.identify.walking.study import Study, every_fourth_block, study_walk
from sim2real_ros.lab.identify.walking.walk import LEAST_SECONDS, Walk
from sim2real_ros.robot.calibration import BodyTwin, Calibration, JointTwin, inertia_values
from sim2real_ros.robot.fitted_with import FittedGains
from sim2real_ros.sim.mujoco.calibration import calibrated_inertial

_FEWEST_HELD_OUT = 20  # windows
_TRACE = 150  # windows kept for a plot
_FURTHEST_PAYLOAD = 0.5  # m from its link's centre of mass


def identify_walk(walk: Walk, parts: Sequence[Part] | None, only: Collection[str]) -> dict[str, Any]:
    """Fit a walk, and return the fields of its `Identification`.

    `parts` says how much of the end of each log is held out. Without them, every fourth block is.
    """
    bench = walk.balance.body.bench
    logs = [each.log for each in walk.balance.logs]
    if walk.obstacle:
        raise Where(logs[0].source).error(walk.obstacle)
    held_out = every_fourth_block(walk) if parts is None else _held_out(walk, parts)
    study = study_walk(walk, held_out, only)
    validation = _validation(study)
    fitted = [logs[source] for source in np.unique(walk.balance.windows.source[~held_out])]
    source = (
        f"Fitted to the walk in {', '.join(log.source.name for log in fitted)} on {bench.robot.path.name}."
    )
    calibration = dataclasses.replace(walker_calibration(study), notes=(source, validation.summary))
    doubted = [
        f"Not written: {each.unknown.mechanism} at {study.place(each) or 'every joint'}, as {each.doubts[0]}."
        for each in study.findings
        if each.doubts
    ]
    refusal = "The twin does not explain this walk, and no finding passes the tests."
    return {
        "bench": bench,
        "calibration": with_provenance(calibration, bench.robot, bench.joints, _walking_gains(walk)),
        "joints": joint_estimates(study),
        "bodies": {**link_estimates(study), "floor": {FLOOR_FRICTION: study.friction}},
        "validation": validation,
        "gains": dict(zip(bench.joints, walk.balance.gains.T, strict=True)),
        "fitted_seconds": walk.only(~held_out).seconds,
        "notes": (*study.notes(), *doubted),
        "diagnosis": study.diagnosis,
        "remainders": study.remainders,
        "data_faults": walk.faults,
        "refusal": refusal if study.diagnosis == "unexplained" else "",
    }


def walker_calibration(study: Study) -> Calibration:
    """Return the starting calibration with each cause put in, and the interval of each determined value."""
    body = study.walk.balance.body
    start = body.bench.calibration
    joints = dict(start.joints)
    for name, estimates in joint_estimates(study).items():
        twin = joints.get(name, JointTwin())
        # A joint that hardly moves takes what the others share, with no interval.
        values: dict[str, Any] = {field: each.value for field, each in estimates.items() if each.changed}
        known = {field: each for field, each in estimates.items() if each.identifiable}
        # An interval needs its value beside it. Dry friction stays the engine's to simulate unless it changed.
        values |= {field: each.value for field, each in known.items() if field != "coulomb_friction"}
        intervals = {field: (known[field].low, known[field].high) for field in values if field in known}
        joints[name] = dataclasses.replace(twin, **values, intervals={**twin.intervals, **intervals})
    bodies = dict(start.bodies)
    for name, estimates in link_estimates(study).items():
        if any(each.changed for each in estimates.values()):
            bodies[name] = _body_twin(study, name, estimates)
    contact = start.contact
    if study.friction.changed:
        contact = dataclasses.replace(contact, friction=study.friction.value)
    return dataclasses.replace(start, joints=joints, bodies=bodies, contact=contact)


def _body_twin(study: Study, name: str, estimates: dict[str, Estimate]) -> BodyTwin:
    """Return a link with its new mass and centre. A payload adds the inertia of a point at its place."""
    own, centre, inertia = calibrated_inertial(study.walk.balance.body.model, name, BodyTwin())
    mass = estimates["mass"]
    x, y, z = (estimates[f"center_of_mass_{axis}"].value for axis in "xyz")
    added = mass.value - own
    if added > 0:
        arm = (np.array([x, y, z]) - centre) * mass.value / added
        arm *= _FURTHEST_PAYLOAD / max(_FURTHEST_PAYLOAD, math.hypot(*arm))
        inertia = inertia + own * added / mass.value * (arm @ arm * np.eye(3) - np.outer(arm, arm))
    else:
        inertia = inertia * mass.value / own
    intervals = {"mass": (mass.low, mass.high)} if mass.identifiable else {}
    return BodyTwin(mass.value, (x, y, z), inertia_values(inertia), intervals)


def _held_out(walk: Walk, parts: Sequence[Part]) -> NDArray[np.bool_]:
    windows = walk.balance.windows
    held_out = np.zeros(len(windows), dtype=bool)
    for source, part in enumerate(parts):
        # A share of the walk, and not of the log, which often ends lying down.
        share = np.clip((part.log.end - part.held_out[0]) / (part.log.end - part.log.start), 0, 1)
        own = np.flatnonzero(windows.source == source)
        held_out[own[round((1 - share) * len(own)) :]] = True
    fitted = walk.only(~held_out).seconds
    if held_out.sum() < _FEWEST_HELD_OUT or fitted < LEAST_SECONDS / 2:
        raise Where(parts[0].log.source).error(
            f"leaves {fitted:.1f} s of walking to fit, and {walk.seconds - fitted:.1f} s to validate on. "
            "Both need more: change --holdout or --validate."
        )
    return held_out


def _validation(study: Study) -> Validation:
    """Score the torque that the starting model and the twin leave unexplained in the held-out windows."""
    balance = study.walk.balance
    names = balance.body.bench.joints
    twin_joints, _, _ = balance.split(study.values(study.causes))
    given = (twin_joints[GAIN] * balance.asked(twin_joints))[study.held_out]
    errors = [np.nan_to_num(study.errors(each)[study.held_out]) for each in ((), study.causes)]
    stock, twin = (
        dict(zip(names, np.sqrt(np.mean(each**2, axis=0)).tolist(), strict=True)) for each in errors
    )
    needed = given + errors[1]
    rows = np.array([needed, needed - errors[0], given])[:, :_TRACE]
    traces = {name: np.vstack([np.arange(rows.shape[1]), rows[:, :, k]]) for k, name in enumerate(names)}
    return Validation("effort", stock, twin, traces)


def _walking_gains(walk: Walk) -> dict[str, FittedGains]:
    """Return the gains of the walk itself. A log also holds those of standing up, which were not fitted with."""
    pairs = zip(walk.balance.body.bench.joints, walk.balance.gains.T.tolist(), strict=True)
    return {name: FittedGains((kp, kp), (kd, kd)) for name, (kp, kd) in pairs}

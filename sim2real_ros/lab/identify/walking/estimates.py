"""Each value of a walker's twin with its 95% interval, and whether the walk determines it."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sim2real_ros.lab.identify.intervals import Estimate
from sim2real_ros.lab.identify.walking.balance import JOINT_FIELDS
from sim2real_ros.lab.identify.walking.findings import CENTRE_SHIFT, SCALE_SHARE, STUDENT_T, standard_errors
from sim2real_ros.lab.identify.walking.study import Study
from sim2real_ros.lab.identify.walking.unknowns import joint_allowances
from sim2real_ros.robot.quantities import Array

# Each value's unit, and the half-width under which it is determined: a share of the value, or else this much.
_JOINT_VALUES = {
    "gain": ("", 0.15, 0.0),
    "delay": ("s", 0.0, 0.004),
    "lag": ("s", 0.5, 0.0),
    "viscous_damping": ("N·m·s/rad", 0.5, 0.15),
    "armature": ("kg·m²", 0.5, 0.003),
    "coulomb_friction": ("N·m", 0.5, 0.15),
}
_MASS_SHARE = 0.06  # of the robot's mass, likewise
_CENTRE = 0.04  # m, likewise
_HANGING = "a log of the robot hanging (excite), or a longer and livelier walk"
_LONGER = "a longer walk, with turns and changes of speed"
_IN_DOUBT = "a twin that leaves only noise: see the candidates of `gap`"


def joint_estimates(study: Study) -> dict[str, dict[str, Estimate]]:
    """Return the estimates of each joint, by name."""
    balance = study.walk.balance
    bench = balance.body.bench
    values, _, _ = balance.split(study.twin(study.causes))
    start, _, _ = balance.split(balance.start)
    centres, halves = (balance.split(each)[0] for each in _intervals(study))
    shifts, own_halves = (balance.split(each)[0] for each in _own_intervals(study))
    centres = centres + shifts
    halves = np.hypot(halves, own_halves) + joint_allowances(balance)
    in_doubt, _, _ = balance.split(_in_doubt(study))
    found: dict[str, dict[str, Estimate]] = {}
    for joint, name in enumerate(bench.joints):
        found[name] = {}
        for field, (unit, share, least) in _JOINT_VALUES.items():
            at = JOINT_FIELDS.index(field), joint
            is_sound = study.remainders[name].is_noise and not in_doubt[at]
            changed = bool(is_sound and values[at] != start[at])
            value = max(float(values[at] if changed else start[at]), 0.0)
            low = max(min(float(centres[at] - halves[at]), value), 0.0)
            high = max(float(centres[at] + halves[at]), value)
            determined = bool(is_sound and (high - low) / 2 < max(share * value, least))
            advice = _HANGING if is_sound else _IN_DOUBT
            found[name][field] = Estimate(
                value, low, high, determined, changed, unit, None if determined else advice
            )
    return found


def link_estimates(study: Study) -> dict[str, dict[str, Estimate]]:
    """Return the mass, the payload and the centre of mass of the trunk's link and of any other that changed."""
    balance = study.walk.balance
    body = balance.body
    _, values, _ = balance.split(study.twin(study.causes))
    centres, halves = (balance.split(each)[1] for each in _intervals(study))
    _, in_doubt, _ = balance.split(_in_doubt(study))
    named = {finding.unknown.link for finding in study.findings if finding.unknown.link is not None}
    found = {}
    for index in sorted({study.fit.carrier, *named}):
        link = body.model.body(body.carriers[index])
        own = float(link.mass[0])
        mass = own + values[index, 0]
        # Each row is a change: as the twin has it, as the widest fit has it, and that fit's half-width.
        added = values[index, 0], centres[index, 0], halves[index, 0] + SCALE_SHARE * body.mass
        moments = np.array([values[index], centres[index], halves[index] + CENTRE_SHIFT * body.mass])
        is_sound = not in_doubt[index, 0]
        each = {
            "payload": _link_estimate(0.0, added, _MASS_SHARE * body.mass, "kg", is_sound),
            "mass": _link_estimate(own, added, _MASS_SHARE * body.mass, "kg", is_sound),
        }
        for column, axis in enumerate("xyz", 1):
            shift = moments[:, column] / mass
            is_sound = not in_doubt[index, column]
            each[f"center_of_mass_{axis}"] = _link_estimate(
                link.ipos[column - 1], shift, _CENTRE, "m", is_sound
            )
        found[link.name] = each
    return found


def _link_estimate(
    start: float, changes: Iterable[float], widest: float, unit: str, is_sound: bool
) -> Estimate:
    change, centre, half = map(float, changes)
    changed = is_sound and change != 0
    value = float(start + (change if changed else 0.0))
    low = min(float(start) + centre - half, value)
    high = max(float(start) + centre + half, value)
    if is_sound and (changed or half < widest):
        return Estimate(value, low, high, True, changed, unit, None)
    return Estimate(value, low, high, False, False, unit, _LONGER if is_sound else _IN_DOUBT)


def _intervals(study: Study) -> tuple[Array, Array]:
    """Return each value as the widest fit has it, and the half-width that the log's noise gives it."""
    fit = study.fit
    is_named = np.array([bool(unknown.mechanism) for unknown in fit.unknowns])
    combinations = fit.directions.T * is_named
    return fit.values(fit.solution() * is_named), STUDENT_T * standard_errors(fit, combinations)


def _own_intervals(study: Study) -> tuple[Array, Array]:
    """Return how far each joint's own motion would move its values from the shared ones, and the half-width."""
    fit = study.fit
    is_tied = ~fit.freed & [unknown.joint is not None for unknown in fit.unknowns]
    value, error = fit.if_freed()
    shifts = np.where(is_tied, value - fit.solution(), 0.0)
    return shifts @ fit.directions, STUDENT_T * np.where(is_tied, error, 0.0) @ fit.directions


def _in_doubt(study: Study) -> NDArray[Any]:
    """Return which values a finding that failed a test has a part in. If nothing is explained, that is all."""
    doubted = [index for finding in study.findings if finding.doubts for index in finding.indices]
    return np.asarray((study.fit.directions[doubted] != 0).any(axis=0) | (study.diagnosis == "unexplained"))

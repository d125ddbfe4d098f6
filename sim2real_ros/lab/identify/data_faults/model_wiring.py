"""Wiring that only the model's dynamics show: a search over signs, swaps and ratios, judged by regression."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from sim2real_ros.lab.identify.data_faults.misfit import CLEAR_GAIN, Misfit, best_value
from sim2real_ros.lab.identify.data_faults.regression import Regression
from sim2real_ros.lab.identify.data_faults.wiring import UNITS, Side, Wiring, nearest_unit
from sim2real_ros.robot.description import Robot

_LEAST_RATIO = 1.03  # a ratio nearer to 1 is no fault
SPRINGIEST = 1.3  # the ratio of command to reading that a spring may plausibly cause
_SIDES: tuple[Side, ...] = ("reading", "both", "command")
_SUSPECTS = 6  # the joints that fit worst, among which changes are tried
_ROUNDS = 6
_PROBE = 0.03  # of the ratio's logarithm
_WIDEST = 5.0  # ratio between a reading and its command
_LONGEST_TRAVEL = 7.0  # rad: a joint that seems to move further may be in another unit
_TIE = 0.5  # of the cost
_OUT_OF_RANGE = 0.15  # rad beyond a joint's limit, which no encoder bias accounts for
_RANGE_PENALTY = 0.7  # enough to break a tie, and too little to make a fault
_UNIT_TOLERANCE = 0.02


@dataclass(frozen=True)
class Finding:
    """The wiring that fits best, and others that fit as well."""

    wiring: Wiring
    ties: tuple[Wiring, ...]


@dataclass(frozen=True, eq=False)
class _Option:
    wiring: Wiring
    misfit: Misfit
    faults: int
    score: float  # the cost, with a penalty for each fault


def wiring_from_model(regression: Regression, robot: Robot, start: Wiring) -> Finding:
    """Return the wiring that fits the model's dynamics best, searching one change at a time from `start`."""
    regression.find_delays(start)
    best = _option(regression, robot, start)
    tried = []
    for _ in range(_ROUNDS):
        options = [_option(regression, robot, wiring) for wiring in _changes(regression, best)]
        tried += options
        better = [option for option in options if _is_better(regression, option, best)]
        if not better:
            break
        before = best.wiring
        best = min(better, key=lambda option: option.score)
        if any(not regression.follows(before, joint) for joint in regression.joints):
            regression.find_delays(best.wiring)
            best = _option(regression, robot, best.wiring)
            tried = []
    names = _names(best.wiring)
    ties = [
        option.wiring
        for option in tried
        if option.faults == best.faults
        and option.score < best.score + _TIE
        and _names(option.wiring) != names
    ]
    return Finding(best.wiring, tuple(ties))


def _option(regression: Regression, robot: Robot, wiring: Wiring) -> _Option:
    misfit = regression.misfit(wiring)
    faults = len(wiring.faults())
    score = misfit.cost + CLEAR_GAIN * faults
    for joint in regression.joints:
        lowest, highest = regression.reach(wiring, joint)
        limits = robot.joints[joint]
        if lowest < limits.lower - _OUT_OF_RANGE or highest > limits.upper + _OUT_OF_RANGE:
            score += _RANGE_PENALTY
    return _Option(wiring, misfit, faults, score)


def _is_better(regression: Regression, option: _Option, best: _Option) -> bool:
    """Return whether to move to this option. A new fault must do what no ordinary mechanism does.

    The evidence for it must come from joints that show their load, or whose command and reading it brings
    together.
    """
    if option.score > best.score - 0.05:
        return False
    if {fault.identity for fault in option.wiring.faults()} <= {
        fault.identity for fault in best.wiring.faults()
    }:
        return True
    ratios = [_pairing(option.wiring, j)[2] / _pairing(best.wiring, j)[2] for j in regression.joints]
    if np.abs(np.log(np.abs(ratios))).max() > math.log(SPRINGIEST):
        plain_gain, wide_gain = (best.misfit.costs - option.misfit.costs).sum(axis=1)
        if plain_gain > 3 * CLEAR_GAIN and wide_gain > -_TIE:  # the wide regression takes it for a spring
            return True
    witnesses = [
        _pairing(option.wiring, joint) not in {_pairing(best.wiring, each) for each in regression.joints}
        or regression.shows_load(option.wiring, joint)
        for joint in regression.joints
    ]
    return option.misfit.beats(best.misfit, witnesses)


def _pairing(wiring: Wiring, joint: str) -> tuple[str, str, float]:
    """Return which logged reading follows which logged command at a joint, and at what ratio."""
    reading, command = wiring.wires(joint)
    return reading.logged, command.logged, reading.scale / command.scale


def _changes(regression: Regression, best: _Option) -> Iterator[Wiring]:
    """Yield the wirings that differ from the best by one sign, one swap or one joint's ratio."""
    wiring = best.wiring
    named = {joint for fault in wiring.faults() for joint in (fault.joint, fault.other_joint)}
    worst_first = [regression.joints[place] for place in np.argsort(-best.misfit.costs[0])]
    moving = [joint for joint in worst_first if regression.moves(wiring.wires(joint)[0].logged)]
    suspects = [joint for rank, joint in enumerate(moving) if rank < _SUSPECTS or joint in named]
    astray = {joint for joint in suspects if not regression.follows(wiring, joint)}
    for joint, other in itertools.combinations(suspects, 2):
        yield wiring.swapped(joint, other)
        if {joint, other} <= astray:
            yield wiring.swapped(joint, other, "reading")
    for joint in suspects:
        yield wiring.reversed(joint)
        if joint in astray:
            yield wiring.reversed(joint, "reading")
        if not regression.is_driven(wiring, joint):
            continue
        reading, command = (abs(wire.scale) for wire in wiring.wires(joint))
        if (reading, command) != (1, 1):
            yield wiring.with_ratio(joint, "both", 1.0)
        starts = {"reading": reading / command, "command": command / reading, "both": max(reading, command)}
        if reading != command:
            starts["both"] = 1.0
        elif np.ptp(regression.reach(wiring, joint)) > _LONGEST_TRAVEL:
            yield from (wiring.with_ratio(joint, "both", ratio) for ratio in UNITS.values() if ratio > 1)
        for side in _SIDES:
            ratio = _best_ratio(regression, wiring, joint, side, starts[side])
            # The signals alone would have shown a reading that is further from its command.
            if ratio and (side == "both" or 1 / _WIDEST < ratio / starts[side] < _WIDEST):
                yield wiring.with_ratio(joint, side, ratio)


def _best_ratio(regression: Regression, wiring: Wiring, joint: str, side: Side, start: float) -> float | None:
    """Return the ratio on this side of a joint that fits best, or None if it is about 1."""

    def misfit(logarithm: float) -> Misfit:
        return regression.misfit(wiring.with_ratio(joint, side, math.exp(logarithm)))

    logarithm = best_value(misfit, math.log(start), _PROBE)
    if abs(logarithm) < math.log(_LEAST_RATIO):
        return None
    return nearest_unit(math.exp(logarithm), _UNIT_TOLERANCE)


def _names(wiring: Wiring) -> set[tuple[str, str | None, str | None, str]]:
    return {(fault.kind, fault.joint, fault.other_joint, fault.side) for fault in wiring.faults()}

"""Wiring that the signals alone show: a reading that follows another command, the opposite one, or a multiple."""

from __future__ import annotations

import numpy as np

from sim2real_ros.inputs.errors import require
from sim2real_ros.lab.identify.data_faults.tracking import (
    CLEAR_MATCH,
    CLEARLY_LESS,
    ORDINARY_LAGS,
    STEP,
    Tracking,
    ndimage,
)
from sim2real_ros.lab.identify.data_faults.wiring import Wire, Wiring, nearest_unit
from sim2real_ros.lab.identify.problem import rms
from sim2real_ros.robot.quantities import Array

optimize = require("scipy.optimize", "analysis")

# Gravity, a spring or friction can shrink a weak joint's motion far more than anything can enlarge it.
_ORDINARY_RATIOS = (0.2, 2.5)
_SLOW = 0.3  # s: the deviation of the window that leaves only motion below any servo's resonance
_SLOW_SHARE = 0.3  # of the command's variance that must be slow
_SLOW_MATCH = 0.95
_LARGE_MOTION = 0.1  # rad RMS
_FAR_ZERO = 0.7  # rad: no load holds a joint so far from its command
_UNIT_TOLERANCE = 0.25  # a load changes the size of the motion by up to about this


def wiring_from_signals(tracking: Tracking, joints: tuple[str, ...]) -> Wiring:
    """Return the wiring of `joints` under which each reading follows its command.

    The signals cannot tell a wrong reading from a wrong command. The reading is blamed, unless a ratio shows
    the command to be in a usual unit.
    """
    wiring = Wiring.straight(joints)
    correlations = tracking.correlations()
    alike = correlations.max(axis=0)
    opposite = -correlations.min(axis=0)
    # Half a period of a fast gait is an ordinary lag, so a periodic motion can match with either sign.
    is_reversed = (opposite > CLEAR_MATCH) & (alike < 0.5 * opposite)
    match = np.where(is_reversed, opposite, np.maximum(alike, 0))
    for reading, command in zip(*np.nonzero(match > CLEAR_MATCH), strict=True):
        sign = -1.0 if is_reversed[reading, command] else 1.0
        if (reading != command or sign < 0) and not _is_astray(tracking, reading, command, sign):
            match[reading, command] = 0.0
            is_reversed[reading, command] = False
    for command, reading in enumerate(_readings_by_command(match)):
        joint = tracking.joints[command]
        sign = -1.0 if is_reversed[reading, command] else 1.0
        wiring = wiring.with_wires(joint, Wire(tracking.joints[reading], sign), Wire(joint))
        lag = ORDINARY_LAGS[int(np.argmax(sign * correlations[:, reading, command]))]
        ratio = sign * _slow_ratio(tracking, reading, command, lag)
        is_unusual = ratio > 0 and not _ORDINARY_RATIOS[0] < ratio < _ORDINARY_RATIOS[1]
        if is_unusual and _is_astray(tracking, reading, command, sign * ratio):
            wiring = _with_ratio(wiring, joint, ratio, float(np.ptp(tracking.command[:, command])))
        wiring = _with_offset(wiring, tracking, reading, command)
    return wiring


def _is_astray(tracking: Tracking, reading: int, command: int, scale: float) -> bool:
    """Return whether a reading is far from its own command, and like this one once it is divided by `scale`.

    A policy that holds a pose moves its commands against each small disturbance, which is no reversed sign.
    Where the two are alike but for an offset, the motion must be large.
    """
    known = tracking.read[:, reading] & tracking.commanded[:, command]
    logged = tracking.reading[known, reading]
    target = tracking.command[known, command]
    error = logged / scale - target
    as_logged = rms(logged - tracking.command[known, reading])
    if rms(error) * min(abs(scale), 1.0) < 0.5 * as_logged and rms(error) < rms(target):
        return True
    return bool(
        min(logged.std(), target.std()) > _LARGE_MOTION
        and abs(np.corrcoef(logged, target)[0, 1]) > CLEAR_MATCH
    )


def _with_offset(wiring: Wiring, tracking: Tracking, reading: int, command: int) -> Wiring:
    """Return the wiring with the zero of a reversed or scaled reading moved, if it is far from the command's."""
    joint = tracking.joints[command]
    reading_wire, command_wire = wiring.wires(joint)
    known = tracking.read[:, reading] & tracking.commanded[:, command]
    if reading_wire.scale == 1 or not known.any():
        return wiring
    target = tracking.command[known, command] / command_wire.scale
    offset = float(np.mean(tracking.reading[known, reading] - reading_wire.scale * target))
    if abs(offset / reading_wire.scale) < _FAR_ZERO:
        return wiring
    return wiring.with_wires(joint, reading_wire._replace(offset=offset), command_wire)


def _readings_by_command(match: Array) -> list[int]:
    """Return the reading that follows each command, from the (readings, commands) `match`.

    It is the joint's own, unless a whole ring of joints each follow another's command clearly better.
    """
    mismatch = 1 - match**2
    own = np.diag(mismatch)
    better = (match > CLEAR_MATCH) & (mismatch < CLEARLY_LESS * own[:, None]) & (own[:, None] > 0.2)
    cost = np.where(better | np.eye(len(own), dtype=bool), mismatch, len(own))
    return list(optimize.linear_sum_assignment(cost.T)[1])


def _slow_ratio(tracking: Tracking, reading: int, command: int, lag: int) -> float:
    """Return a reading's slow motion over a command's, or zero if they are not in proportion."""
    early = slice(len(tracking.time) - lag)
    known = tracking.read[lag:, reading] & tracking.commanded[early, command]
    if known.sum() * STEP < 2.0:
        return 0.0
    signals = np.array([tracking.reading[lag:, reading], tracking.command[early, command]])
    spread = np.cov(ndimage.gaussian_filter1d(signals, _SLOW / STEP, mode="nearest")[:, known])
    is_slow = spread[1, 1] > _SLOW_SHARE * signals[1, known].var()
    if not is_slow or not spread[0, 1] ** 2 > _SLOW_MATCH**2 * spread[0, 0] * spread[1, 1]:
        return 0.0
    return float(spread[0, 1] / spread[1, 1])


def _with_ratio(wiring: Wiring, joint: str, ratio: float, command_travel: float) -> Wiring:
    """Return the wiring with the reading at `ratio` times the command, blaming the side that looks wrong."""
    reading_ratio = nearest_unit(ratio, _UNIT_TOLERANCE)
    command_ratio = nearest_unit(1 / ratio, _UNIT_TOLERANCE)
    if reading_ratio == ratio and (command_ratio != 1 / ratio or (ratio < 1 and command_travel > 10)):
        return wiring.with_ratio(joint, "command", command_ratio)
    return wiring.with_ratio(joint, "reading", reading_ratio)

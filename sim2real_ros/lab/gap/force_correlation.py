"""How well two runs' forces or efforts correlate, whichever side of a command's step a sample fell on.

A PD law's effort jumps at each new command. Logs are often sampled at that very instant, so a fraction of a
millisecond decides whether a sample shows the jump.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sim2real_ros.lab.gap.signals import RunPair
from sim2real_ros.lab.identify.replay import EARLIER, LATER, STAMP_DOUBT
from sim2real_ros.robot.quantities import Array

_SHIFTS = (-1.0, -0.5, 0.0, 0.5, 1.0)  # of the doubt about a stamp


class Correlation(NamedTuple):
    """Pearson's correlation, and how high it could be for all that the logs show of their timing."""

    value: float  # with all of a replay's stamps shifted alike, by what fits best within their doubt
    most: float  # with each sample on the side of its command's step that fits best


def correlate(pair: RunPair, names: Sequence[str]) -> Correlation | None:
    """Return the correlation over all the named columns, or None if neither run's ever change.

    Each column's own mean is removed, so that a constant load does not raise the correlation.
    """
    sums = np.zeros((len(_SHIFTS) + 1, 3))  # the covariance and the two variances, at each shift and at best
    for name in names:
        time, there = pair.instants(name)
        if not len(time):
            continue
        ours, theirs = (values[:, 0] for values in pair.values([name], time, there))
        if name + LATER in pair.other.columns:  # a replay knows what lies between its samples
            earlier, later = (pair.other.columns[name + side].at(there) for side in (EARLIER, LATER))
            shifted = [
                theirs + abs(shift) * ((later if shift > 0 else earlier) - theirs) for shift in _SHIFTS
            ]
            nearest = np.clip(ours, np.min(shifted, axis=0), np.max(shifted, axis=0))
        else:
            shifted = [theirs] * len(_SHIFTS)
            nearest = theirs + _missed_jumps(pair, name, time, ours - theirs)
        a = _centred(ours)
        for row, b in zip(sums, map(_centred, [*shifted, nearest]), strict=True):
            row += a @ b, a @ a, b @ b
    if not sums.any():
        return None
    found = [both / math.sqrt(a * b) if a and b else 0.0 for both, a, b in sums.tolist()]
    return Correlation(max(found[:-1]), max(found))


def _missed_jumps(pair: RunPair, name: str, time: Array, difference: Array) -> Array:
    """Return the part of an effort's `difference` that goes with a step of the command at the sample's instant."""
    joint, _, channel = name.rpartition(".")
    command = pair.reference.get(joint, "command") if channel == "effort" else None
    if command is None:
        return np.zeros_like(difference)
    steps = command.held(time + STAMP_DOUBT) - command.held(time - STAMP_DOUBT)
    return steps * (steps @ difference) / (steps @ steps) if steps.any() else steps


def _centred(values: Array) -> Array:
    shifted = values.astype(float) - values[0]  # so that a constant becomes exactly zero
    return shifted - shifted.mean()

"""Find when, and under what condition, two runs of a joint start to differ."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

import numpy as np

from sim2real_ros.lab.identify.evidence import white_noise
from sim2real_ros.lab.identify.problem import rms
from sim2real_ros.robot.quantities import Array

Kind = Literal["none", "at once", "at contact", "slowly growing", "only under load"]
_WINDOW = 0.5  # s
_NEGLIGIBLE = 3e-4  # rad
_CONTRAST = 2.5  # how many times larger the error must be in one condition than in the other


@dataclass(frozen=True)
class Onset:
    """How one joint's position error begins. Errors are in rad."""

    kind: Kind
    time: float | None  # s into the run at which the error first reaches half its RMS
    rmse: float
    excess: float  # the RMSE without its noise, or zero if that is negligible
    trace: Array  # (2, windows): time and RMS error


def find_onset(time: Array, measured: Array, error: Array, effort: Array | None, contact: Array) -> Onset:
    """Classify how a joint's error begins, from its RMS in windows of time.

    `time` starts at zero. `measured` is the joint's position, and `error` and `effort` are at the same
    stamps. `contact` holds the sorted starts and ends of contacts, alternating.
    """
    count = int(np.clip(time[-1] / _WINDOW, min(9, len(time)), min(600, len(time))))
    starts = np.linspace(0, len(time), count, endpoint=False).astype(int)
    ends = np.append(starts[1:], len(time))

    def window_mean(values: Array) -> Array:
        return np.add.reduceat(values, starts) / (ends - starts)

    noise = white_noise(error)
    squares = window_mean(error**2)
    middle = window_mean(time)
    excess = np.sqrt(np.maximum(squares - noise**2, 0))
    trace = np.array([middle, np.sqrt(squares)])
    total_excess = rms(excess) if rms(excess) > _NEGLIGIBLE else 0.0
    if total_excess <= noise:
        return Onset("none", None, rms(error), total_excess, trace)
    first = float(time[starts[np.argmax(excess > 0.5 * rms(excess))]])
    motion = np.sqrt(np.maximum(window_mean(measured**2) - window_mean(measured) ** 2, 0))
    # A faster motion makes most errors larger, which is neither growth nor load.
    relative = excess / (motion + 0.5 * rms(motion) + 1e-9)
    load = np.zeros(count) if effort is None else np.abs(window_mean(effort))
    by_time = min(_contrast(excess, middle), _contrast(relative, middle))
    by_load = min(_contrast(excess, load), _contrast(relative, load)) if load.any() else 0.0
    grows_steadily = np.corrcoef(middle, excess + 1e-12 * middle)[0, 1] > 0.6
    kind: Kind = "at once"
    if len(contact) and _starts_at_contact(time[ends - 1], time[starts], excess, contact):
        kind = "at contact"
        first = max(float(contact[0]), 0.0)
    elif grows_steadily and by_time > max(_CONTRAST, by_load):
        kind = "slowly growing"
    elif by_load > _CONTRAST:
        kind = "only under load"
    return Onset(kind, first, rms(error), total_excess, trace)


def _starts_at_contact(ends: Array, starts: Array, excess: Array, contact: Array) -> bool:
    """Return whether the error is much larger in the windows with contact than before the first contact."""
    passed = np.searchsorted(contact, ends)
    touching = (passed % 2 == 1) | (passed != np.searchsorted(contact, starts))
    return bool(rms(excess[touching]) > _CONTRAST * rms(excess[passed == 0]))


def _contrast(error: Array, condition: Array) -> float:
    """Return the RMS error in the condition's highest quarter, divided by that in its lowest."""
    ordered = error[np.argsort(condition)]
    quarter = max(len(error) // 4, 1)
    return rms(ordered[-quarter:]) / (rms(ordered[:quarter]) + 1e-12)

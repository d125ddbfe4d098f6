"""How hard one run was on the robot: smoothness, impacts and interventions. Arrays are (steps, …)."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from sim2real_ros.robot.quantities import GRAVITY, Array

JERK_WINDOW = 0.1  # s
IMPACT_LEVEL = 1.5 * GRAVITY  # m/s²
SPIKE_WINDOW = 0.2  # s: an effort that lasts under half of this is an impact, not a load
CALM = 0.5  # s without an intervention, after which the robot has recovered


@dataclass(frozen=True)
class Jerk:
    """Jerk over all joints in rad/s³, with the sampling rate and the filter that it was computed with."""

    rms: float
    peak: float
    rate: float  # Hz
    filter: str


def jerk(time: Array, velocity: Array, period: float) -> Jerk | None:
    """Return the jerk of (steps, joints) velocities, or None if the run is too short.

    The velocity is resampled every `period` seconds. Jerk is the second derivative of a cubic that is fitted
    to the velocity around each sample.
    """
    half = max(round(JERK_WINDOW / period / 2), 2)
    grid = np.arange(time[0], time[-1] + 1e-9, period)
    if len(grid) <= 2 * half:
        return None
    cubic_fit = np.linalg.pinv(np.vander(np.arange(-half, half + 1.0), 4))  # rows give x³, x², x and 1
    weights = 2 * cubic_fit[1] / period**2
    values = np.array([np.correlate(np.interp(grid, time, joint), weights) for joint in velocity.T])
    name = f"Savitzky–Golay, cubic, {2 * half + 1} samples"
    return Jerk(float(np.sqrt(np.mean(values**2))), float(np.abs(values).max()), 1 / period, name)


def slew(time: Array, target: Array, period: float) -> float:
    """Return the highest speed of any joint's target, in rad/s.

    It is measured over spans of about `period`, so that two steps close together do not count as a jump.
    """
    before = np.searchsorted(time, time - 0.75 * period, side="right") - 1
    now = np.flatnonzero(before >= 0)
    speeds = np.abs(target[now] - target[before[now]]) / (time[now] - time[before[now]])[:, None]
    return float(speeds.max(initial=0.0))


def base_impulse(time: Array, acceleration: Array) -> float:
    """Return the largest ∫(|a| − g)dt over one stretch above 1.5 g, in N·s for each kg of robot."""
    size = np.linalg.norm(acceleration, axis=1)
    if not np.isfinite(size).all():
        return math.nan
    return _largest_burst((size - GRAVITY) * np.gradient(time), size > IMPACT_LEVEL)


def joint_impulse(time: Array, effort: Array, period: float) -> float:
    """Return the largest area of one spike of a joint's effort beyond its running median, in N·m·s."""
    if not np.isfinite(effort).all():
        return math.nan
    half = min(max(round(SPIKE_WINDOW / period / 2), 1), 100)
    largest = 0.0
    step = np.gradient(time)
    for joint in effort.T:
        windows = np.lib.stride_tricks.sliding_window_view(np.pad(joint, half, mode="edge"), 2 * half + 1)
        chunks = np.array_split(windows, len(joint) // 20_000 + 1)  # the median copies its input
        usual = np.concatenate([np.median(chunk, axis=1) for chunk in chunks])
        for spike in (joint - usual, usual - joint):
            largest = max(largest, _largest_burst(spike * step, spike > 0))
    return largest


def recoveries(time: Array, intervening: np.ndarray) -> tuple[list[float], bool]:
    """Return how long each spell of interventions lasted in s, and whether the run ended unrecovered.

    Interventions less than `CALM` apart are one spell.
    """
    steps = np.flatnonzero(intervening)
    if not len(steps):
        return [], False
    ends = time[np.minimum(steps + 1, len(time) - 1)]
    breaks = np.flatnonzero(time[steps[1:]] - ends[:-1] >= CALM)
    spell_starts = time[steps[np.append(0, breaks + 1)]]
    spells = ends[np.append(breaks, -1)] - spell_starts
    return spells.tolist(), bool(time[-1] - ends[-1] < CALM)


def _largest_burst(areas: Array, inside: np.ndarray) -> float:
    """Return the largest sum of `areas` over one unbroken stretch in which `inside` is true."""
    begins = inside & ~np.append(False, inside[:-1])
    burst = np.cumsum(begins)
    return float(np.bincount(burst[inside], areas[inside]).max(initial=0.0))

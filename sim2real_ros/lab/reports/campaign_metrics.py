"""How hard one run was on the robot: smoothness, impacts and interventions. Arrays are (steps, …)."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from sim2real_ros.robot.quantities import GRAVITY, Array

JERK_WINDOW = 0.1  # s
IMPACT_LEVEL = 1.5 * GRAVITY
SPIKE_WINDOW = 0.2  # s: an effort that lasts under half of this is a blow, not a load
CALM = 0.5  # s without an intervention, after which the robot has recovered


@dataclass(frozen=True)
class Jerk:
    rms: float
    peak: float
    rate: float  # Hz
    filter: str


def jerk(time: Array, velocity: Array, period: float) -> Jerk | None:
    """The second derivative of a cubic fitted to the velocity around each sample."""
    half = max(round(JERK_WINDOW / period / 2), 2)
    grid = np.arange(time[0], time[-1] + 1e-9, period)
    if len(grid) <= 2 * half:
        return None
    weights = 2 * np.linalg.pinv(np.vander(np.arange(-half, half + 1.0), 4))[1] / period**2
    values = np.array([np.correlate(np.interp(grid, time, joint), weights) for joint in velocity.T])
    name = f"Savitzky–Golay, cubic, {2 * half + 1} samples"
    return Jerk(float(np.sqrt(np.mean(values**2))), float(np.abs(values).max()), 1 / period, name)


def slew(time: Array, target: Array, period: float) -> float:
    """The fastest that a target moved, over spans of a period: two steps close together are no leap."""
    before = np.searchsorted(time, time - 0.75 * period, side="right") - 1
    now = np.flatnonzero(before >= 0)
    speeds = np.abs(target[now] - target[before[now]]) / (time[now] - time[before[now]])[:, None]
    return float(speeds.max(initial=0.0))


def base_impulse(time: Array, acceleration: Array) -> float:
    """The largest ∫(|a| − g)dt over one stretch above 1.5 g: N·s for each kg of robot."""
    size = np.linalg.norm(acceleration, axis=1)
    if not np.isfinite(size).all():
        return math.nan
    return _largest_burst((size - GRAVITY) * np.gradient(time), size > IMPACT_LEVEL)


def joint_impulse(time: Array, effort: Array, period: float) -> float:
    """The largest area of one spike of a joint's effort beyond its running median, in N·m·s."""
    if not np.isfinite(effort).all():
        return math.nan
    half = min(max(round(SPIKE_WINDOW / period / 2), 1), 100)
    largest = 0.0
    step = np.gradient(time)
    for joint in effort.T:
        windows = np.lib.stride_tricks.sliding_window_view(np.pad(joint, half, mode="edge"), 2 * half + 1)
        usual = np.concatenate(
            [np.median(part, axis=1) for part in np.array_split(windows, len(joint) // 20_000 + 1)]
        )
        for spike in (joint - usual, usual - joint):
            largest = max(largest, _largest_burst(spike * step, spike > 0))
    return largest


def recoveries(time: Array, intervening: np.ndarray) -> tuple[list[float], bool]:
    """How long each spell of interventions lasted, and whether the run ended in or just after the last."""
    steps = np.flatnonzero(intervening)
    if not len(steps):
        return [], False
    ends = time[np.minimum(steps + 1, len(time) - 1)]
    breaks = np.flatnonzero(time[steps[1:]] - ends[:-1] >= CALM)
    spells = ends[np.append(breaks, -1)] - time[steps[np.append(0, breaks + 1)]]
    return spells.tolist(), bool(time[-1] - ends[-1] < CALM)


def _largest_burst(areas: Array, inside: np.ndarray) -> float:
    burst = np.cumsum(inside & ~np.append(False, inside[:-1]))
    return float(np.bincount(burst[inside], areas[inside]).max(initial=0.0))

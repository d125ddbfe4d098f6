"""Stamps that do not say when their samples were taken: jittered, bunched, or more even than the sampling was."""

from __future__ import annotations

import itertools

import numpy as np

from sim2real_ros.inputs.errors import require
from sim2real_ros.lab.identify.data_faults.columns import restamped, sampled_with, state_columns
from sim2real_ros.lab.identify.data_faults.fault import DataFault
from sim2real_ros.lab.identify.problem import rms
from sim2real_ros.logs.recording import Recording
from sim2real_ros.robot.quantities import Array

ndimage = require("scipy.ndimage", "analysis")

_FEWEST = 100  # samples
_EXAMINED = 20_000  # samples from the middle of a longer log
_SMOOTHING = 40  # samples: the deviation of the window that evens stamps out
_HOLE = 0.25  # s
_LEAST_ERROR = 5e-4  # s: two sound simulators differ by this much
_LEAST_UNEVENNESS = 1.2e-3  # s: a loop that takes the latest reading of a 250 Hz sensor has this much
_SMOOTHER = 0.75  # the roughness with even stamps, over that with the log's own
_ALTERNATING = -0.65  # the correlation of neighbouring fourth differences, which is −0.8 for white noise
_SHARED = 0.6  # the correlation between the joints' errors of timing
_LONGEST_HOLD = 0.025  # s: a command that is held for longer shakes all joints in time with it


def with_true_stamps(log: Recording) -> tuple[Recording, list[DataFault]]:
    """Return the log with its readings stamped as they were taken, and a fault for each set of wrong stamps."""
    faults = []
    left = [f"{joint}.position" for joint in log.joints if log.get(joint, "position")]
    everywhere = len(left)
    while left:
        time = log.columns[left[0]].time
        together = sampled_with(log, time, left)
        left = [name for name in left if name not in together]
        if len(time) < _FEWEST or time[-1] <= time[0]:
            continue
        joint = together[0].rpartition(".")[0] if len(together) == 1 < everywhere else None
        found = _uneven_stamps(log, together, joint) or _uneven_sampling(log, together)
        if found:
            stamps, fault = found
            log = _with_stamps(log, time, stamps)
            faults.append(fault)
    return log, faults


def _with_stamps(log: Recording, old: Array, new: Array) -> Recording:
    return restamped(log, sampled_with(log, old, state_columns(log)), lambda time: new)


def _uneven_stamps(log: Recording, names: list[str], joint: str | None) -> tuple[Array, DataFault] | None:
    """Return even stamps and the fault, if the positions are much smoother with them than with their own."""
    time = log.columns[names[0]].time
    part = _middle(len(time))
    if np.ptp(np.diff(time[part])) < _LEAST_ERROR:
        return None
    even = _evened(time[part])
    error = rms(time[part] - even)
    if error < _LEAST_ERROR:
        return None
    values = np.array([log.columns[name].values[part] for name in names])
    if not rms(_roughness(even, values)) < _SMOOTHER * rms(_roughness(time[part], values)):
        return None
    even = _evened(time)
    bunched = np.mean(np.diff(time) < 0.25 * np.median(np.diff(even))) > 0.3
    if bunched:
        even += np.quantile(time - even, 0.02)  # no sample arrives before it is taken
    seen = (
        f"The readings were taken evenly, but their stamps {'come in bunches' if bunched else 'jitter'}, "
        f"and are off by {1e3 * error:.1f} ms RMS."
    )
    remedy = "Stamp each reading in the driver when it is measured, and not when it arrives or is written."
    return even, DataFault(
        "bunched_stamps" if bunched else "jittered_stamps", joint, error, "s", seen, remedy
    )


def _uneven_sampling(log: Recording, names: list[str]) -> tuple[Array, DataFault] | None:
    """Return better stamps and the fault, if all joints are ahead of their smooth motion, or behind it, together.

    A sample that was taken δ late is off by δ × speed at every joint. Noise is not shared in that way.
    """
    if len(names) < 2:
        return None
    time = log.columns[names[0]].time
    part = _middle(len(time))
    period = float(np.median(np.diff(time[part])))
    if period <= 0 or _command_hold(log, names) > max(_LONGEST_HOLD, 1.5 * period):
        return None
    values = np.array([log.columns[name].values[part] for name in names])
    speed = ndimage.gaussian_filter1d(values, 2.0, order=1, mode="nearest")[:, 2:-2] / period
    rough = _roughness(time[part], values)
    # Errors of single samples alternate in sign. A gait that is sampled sparsely is rough too, but does not.
    if np.sum(rough[:, 1:] * rough[:, :-1]) > _ALTERNATING * np.sum(rough**2):
        return None
    ahead = rough * speed
    first = ahead[::2].sum(axis=0)
    second = ahead[1::2].sum(axis=0)
    # By ranks, so that one impact, which jolts every joint, does not count.
    if not first.any() or not second.any() or _rank_correlation(first, second) < _SHARED:
        return None
    error = float(np.sqrt(max(first @ second, 0) / ((speed[::2] ** 2).sum(0) @ (speed[1::2] ** 2).sum(0))))
    if error < max(_LEAST_UNEVENNESS, 0.1 * period):
        return None
    seen = (
        f"All joints run ahead of their stamps and fall behind them together, by {1e3 * error:.1f} ms RMS. "
        "The samples were taken unevenly, or rows were lost, and the stamps hide it."
    )
    remedy = "Log the time of each measurement, and not a row number over a nominal rate."
    fault = DataFault("stretched_samples", None, error, "s", seen, remedy)
    return _stamps_from_motion(time, [log.columns[name].values for name in names], period), fault


def _stamps_from_motion(time: Array, columns: list[Array], period: float) -> Array:
    """Return the stamps that put the samples of all joints nearest to their smoothed motion."""
    ahead = np.zeros(len(time))
    weight = np.zeros(len(time))
    for values in columns:
        once = ndimage.gaussian_filter1d(values, 2.0, mode="nearest")
        smooth = 2 * once - ndimage.gaussian_filter1d(once, 2.0, mode="nearest")  # keeps the curvature
        speed = np.gradient(smooth, period)
        ahead += (values - smooth) * speed
        weight += speed**2
    return np.maximum.accumulate(time + np.clip(ahead / (weight + 0.02 * weight.mean()), -period, period))


def _command_hold(log: Recording, names: list[str]) -> float:
    """Return the longest time, among these positions' joints, for which a command is typically held, in s."""
    holds = [0.0]
    for name in names:
        if command := log.get(name.rpartition(".")[0], "command"):
            part = _middle(len(command))
            changes = command.time[part][1:][np.diff(command.values[part]) != 0]
            if len(changes) > 1:
                holds.append(float(np.median(np.diff(changes))))
    return max(holds)


def _middle(count: int) -> slice:
    first = max((count - _EXAMINED) // 2, 0)
    return slice(first, first + _EXAMINED)


def _evened(time: Array) -> Array:
    """Return the stamps smoothed against the sample's number, between the log's holes."""
    holes = np.flatnonzero(np.diff(time) > max(_HOLE, 5 * (time[-1] - time[0]) / len(time))) + 1
    even = time.copy()
    for first, last in itertools.pairwise([0, *holes.tolist(), len(time)]):
        if last - first > 4:
            number = np.arange(last - first)
            since = time[first:last] - time[first]
            line = np.polyval(np.polyfit(number, since, 1), number)
            even[first:last] = time[first] + line + ndimage.gaussian_filter1d(since - line, _SMOOTHING)
    return np.maximum.accumulate(even)


def _roughness(time: Array, values: Array) -> Array:
    """Return how far each of the (joints, samples) values lies from the motion of its four neighbours.

    The samples' fourth difference removes smooth motion. The same difference of the stamps, times the speed,
    is the part that uneven stamps account for.
    """
    span = np.maximum(time[4:] - time[:-4], 1e-9)
    usual = float(np.mean(span))
    speed = (values[:, 4:] - values[:, :-4]) / np.maximum(span, 0.5 * usual)
    rough = (np.diff(values, 4) - speed * np.diff(time, 4)) / np.sqrt(70)  # 70 = 1 + 16 + 36 + 16 + 1
    return np.where(span < max(_HOLE, 3 * usual), rough, 0.0)


def _rank_correlation(first: Array, second: Array) -> float:
    ranks = [np.argsort(np.argsort(each, kind="stable")) for each in (first, second)]
    moving = (first != 0) & (second != 0)
    return float(np.corrcoef(ranks[0][moving], ranks[1][moving])[0, 1]) if moving.sum() > _FEWEST else 0.0

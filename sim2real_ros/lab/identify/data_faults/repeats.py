"""Readings that were logged again under a new stamp, while the joint moved on."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from sim2real_ros.lab.identify.data_faults.columns import READING_CHANNELS, sampled_with, with_columns
from sim2real_ros.lab.identify.data_faults.fault import DataFault
from sim2real_ros.lab.identify.data_faults.tracking import LONGEST_DELAY, is_powered
from sim2real_ros.logs.recording import Recording, Series
from sim2real_ros.robot.quantities import Array

_CLEAR_STEP = 2.5  # encoder counts: a smaller step may be rounding
_LEAST_STEP = 1e-4  # rad
_LEAST_SHARE = 0.02  # of the moving samples; fewer repeats harm no fit
_FEWEST_REPEATS = 8
_EXAMINED = 50_000  # values, for the encoder's step
_HARMLESS_HOLD = 0.0025  # s
_OVER_CHANCE = 4.0  # repeats, over the number that noise gives
_JOINED_HOLDS = 0.1  # s
_FROZEN_SAMPLES = 5
_FROZEN_JUMP = 4.0  # the step that ends a frozen stretch, over the largest step near it
_IGNORED_COMMAND = 0.1  # rad
_IGNORED_SECONDS = 0.5
_UNUSUAL = 20  # a run's length, over that of nearly every other
_REMEDY = "Log each reading once, with the stamp of its measurement. Check the driver's rate, and the bus for timeouts."


@dataclass(frozen=True, eq=False)
class _Runs:
    """A signal as runs of equal values."""

    first: NDArray[np.intp]  # each run's first sample
    length: NDArray[np.intp]
    seconds: Array  # until the next run starts
    step: Array  # to the next run; zero for the last
    count: float  # the encoder's step, or about zero if it has none

    @property
    def clear_step(self) -> float:
        """Return the smallest step that is surely motion and not rounding."""
        return max(_CLEAR_STEP * self.count, _LEAST_STEP)


def without_repeats(log: Recording) -> tuple[Recording, list[DataFault]]:
    """Return the log without its stale readings, and a fault for each joint that had some."""
    faults = []
    for joint in log.joints:
        position = log.get(joint, "position")
        if position is None or len(position) < 3 * _FEWEST_REPEATS:
            continue
        distinct = position.distinct()
        if np.diff(distinct.values).all():
            continue
        runs = _runs(distinct)
        held = _held(runs)
        frozen = (_frozen(runs) | _ignoring_commands(log, joint, distinct, runs)) & ~held
        if not (held.any() or frozen.any()):
            continue
        stale = np.repeat(held | frozen, runs.length)
        stale[runs.first] = False
        faults.append(_fault(joint, distinct.time - log.start, runs, stale, frozen, bool(held.any())))
        kept = ~stale[np.searchsorted(distinct.time, position.time)]
        names = [f"{joint}.{channel}" for channel in READING_CHANNELS if log.get(joint, channel)]
        time = position.time[kept]
        names = sampled_with(log, position.time, names)
        log = with_columns(log, {name: Series(time, log.columns[name].values[kept]) for name in names})
    return log, faults


def _runs(series: Series) -> _Runs:
    first = np.append(0, np.flatnonzero(np.diff(series.values)) + 1)
    values = series.values[first]
    return _Runs(
        first=first,
        length=np.diff(first, append=len(series)),
        seconds=np.diff(series.time[first], append=series.time[-1]),
        step=np.diff(values, append=values[-1]),
        count=_encoder_step(values),
    )


def _encoder_step(values: Array) -> float:
    """Return the spacing of the values, or the smallest step that they often take exactly, if that is larger."""
    levels = np.diff(np.unique(values[:: 1 + len(values) // _EXAMINED]))
    if not len(levels):
        return 0.0
    steps, counts = np.unique(np.abs(np.diff(values[:_EXAMINED])).round(9), return_counts=True)
    usual = steps[(counts > max(0.02 * counts.sum(), _FEWEST_REPEATS)) & (counts > 0.5 * counts.max())]
    spacing = float(np.quantile(levels, 0.1))
    is_on_grid = np.mean(np.abs(levels / spacing - np.round(levels / spacing)) < 0.2) > 0.9 and spacing > 1e-7
    return spacing if is_on_grid or not len(usual) else max(spacing, float(usual[0]))


def _held(runs: _Runs) -> NDArray[np.bool_]:
    """Return which runs are short holds of a stale reading: none, unless there are more than chance gives.

    The step after a stale reading catches up, so the mean speed over the run is that of the runs beside it.
    A joint that truly stopped does not catch up. Noise gives a step of zero about as often as one of a count.
    """
    none = np.zeros(len(runs.first), bool)
    if len(runs.first) < 3 * _FEWEST_REPEATS:
        return none
    speed = runs.step[:-1] / runs.seconds[:-1]
    clear = np.abs(runs.step[:-1]) > runs.clear_step
    moving = clear[:-2] & clear[2:] & (speed[:-2] * speed[2:] > 0)
    catching_up = np.abs(2 * speed[1:-1] - speed[:-2] - speed[2:]) < 0.6 * np.abs(speed[:-2] + speed[2:])
    length = runs.length[1:-2]
    # Rounding to a few digits gives equal steps that are larger than the finest count.
    size = np.abs(runs.step[:-1])
    is_rounded = np.maximum(np.abs(size[:-2] - size[1:-1]), np.abs(size[2:] - size[1:-1])) < 1e-3 * size[1:-1]
    stale = moving & catching_up & clear[1:-1] & ~is_rounded & (length > 1)
    stale &= runs.seconds[1:-2] > _HARMLESS_HOLD
    by_chance = np.sum(moving & (np.abs(runs.step[1:-2]) < 1.5 * runs.count)) / 2
    if stale.sum() < _FEWEST_REPEATS + _OVER_CHANCE * by_chance:
        return none
    if np.sum(length[stale] - 1) < _LEAST_SHARE * length[moving].sum():
        return none
    # Where a joint turns round, a few fresh readings are equal, and their runs join.
    longest = runs.seconds[1:-2][stale].max()
    return (runs.length > 1) & (runs.seconds <= max(1.01 * longest, min(4 * longest, _JOINED_HOLDS)))


def _frozen(runs: _Runs) -> NDArray[np.bool_]:
    """Return which runs are long, and end in a jump that is far larger than the steps around them."""
    frozen = np.zeros(len(runs.first), bool)
    size = np.abs(runs.step)
    long = np.flatnonzero((runs.length >= _FROZEN_SAMPLES) & (size > 4 * runs.clear_step))
    long = long[long < len(size) - 4]
    near = np.maximum(np.add.outer(long, np.array([-2, -1, 1, 2, 3])), 0).astype(int)
    beside = np.where(near == long[:, None], 0.0, size[near])
    frozen[long] = size[long] > _FROZEN_JUMP * beside.max(axis=1)
    return frozen


def _ignoring_commands(log: Recording, joint: str, position: Series, runs: _Runs) -> NDArray[np.bool_]:
    """Return which runs last while a powered joint's command does what would surely have moved it."""
    ignoring = np.zeros(len(runs.first), bool)
    command = log.get(joint, "command")
    long = np.flatnonzero(runs.seconds > _IGNORED_SECONDS)
    if command is None or not len(long):
        return ignoring
    # Heavy friction holds a joint until its error is as large as it is in motion.
    moves = runs.first[1 :: 1 + len(runs.first) // _EXAMINED]
    in_motion = np.abs(command.held(position.time[moves]) - position.values[moves])
    breakaway = 1.5 * float(np.quantile(in_motion, 0.9)) if len(moves) else 0.0
    unusual = _UNUSUAL * np.quantile(runs.length, 0.999, method="lower")
    lowest = position.values.min() + _IGNORED_COMMAND
    highest = position.values.max() - _IGNORED_COMMAND
    for run in long:
        first = runs.first[run]
        time = position.time[first : first + runs.length[run]]
        time = time[time <= max(time[-1] - LONGEST_DELAY, time[0])]  # a later command may be on its way
        if not is_powered(log, joint, time).all():
            continue
        error = command.held(time) - position.values[first]
        # A gripper on its object, or a joint on its stop, holds still against a command to one side.
        on_both_sides = min(np.mean(error > _IGNORED_COMMAND), np.mean(error < -_IGNORED_COMMAND)) > 0.1
        if on_both_sides and np.abs(error).max() > breakaway:
            ignoring[run] = True
        elif runs.length[run] > unusual and lowest < position.values[first] < highest:
            ignoring[run] = np.ptp(error) > _IGNORED_COMMAND
    return ignoring


def _fault(
    joint: str, time: Array, runs: _Runs, stale: NDArray[np.bool_], frozen: NDArray[np.bool_], held: bool
) -> DataFault:
    share = float(stale.mean())
    if held:
        seen = f"{share:.0%} of {joint}'s readings repeat the one before while the joint moves on."
        return DataFault("repeated_samples", joint, share, "", seen, _REMEDY)
    longest = int(np.argmax(runs.seconds * frozen))
    start = float(time[runs.first[longest]])
    seen = f"{joint}'s reading is frozen for {runs.seconds[longest]:.2f} s from {start:.2f} s"
    seen += f", the longest of {frozen.sum()} such stretches." if frozen.sum() > 1 else "."
    jumps = abs(runs.step[longest]) > 4 * runs.clear_step
    rivals = () if jumps else ("a jammed joint", "a motor that is off")
    return DataFault("repeated_samples", joint, share, "", seen, _REMEDY, rivals=rivals, time=start)

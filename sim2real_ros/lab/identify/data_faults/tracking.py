"""Commands and readings on one grid, and how well the one follows the other. No model is needed."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from sim2real_ros.inputs.errors import require
from sim2real_ros.logs.recording import Recording, Series
from sim2real_ros.robot.quantities import Array

ndimage = require("scipy.ndimage", "analysis")

STEP = 0.02  # s
LONGEST_DELAY = 0.3  # s: up to this, a delay is physics and is left to the fit
ORDINARY_LAGS = range(round((LONGEST_DELAY + 0.06) / STEP) + 1)  # in steps; a servo adds a lag of its own
CLEAR_MATCH = 0.8  # the correlation of speeds at which a reading surely follows a command
CLEARLY_LESS = 0.35  # the mismatch that another explanation leaves, over that of the ordinary one
_SMOOTHING = 0.08  # s: the deviation of a Gaussian window, which halves the power at 1.7 Hz
_LEAST_SPEED = 1e-3  # rad/s RMS, for a signal to count as moving
_HOLE = 0.25  # s
_REACH = 60.0  # s before and after the readings, in which commands are looked at


@dataclass(frozen=True, eq=False)
class Tracking:
    """The joints whose command or reading moves, with (samples, joints) signals every `STEP` seconds.

    The speeds are smoothed. They are zero where the signal was not logged, or the motor was off.
    """

    joints: tuple[str, ...]
    time: Array
    command: Array
    reading: Array
    command_speed: Array
    reading_speed: Array
    commanded: NDArray[np.bool_]  # where the command's speed is known
    read: NDArray[np.bool_]  # and the reading's

    def correlations(self, lags: range = ORDINARY_LAGS) -> Array:
        """Return the (lags, readings, commands) correlations of speeds, with each command `lag` steps earlier."""
        count = len(self.time)
        commanded = self.commanded.any(axis=1).astype(float)
        read = self.read.any(axis=1).astype(float)
        command_power = self.command_speed**2
        reading_power = self.reading_speed**2
        found = []
        for lag in lags:
            late = slice(max(lag, 0), count + min(lag, 0))
            early = slice(max(-lag, 0), count - max(lag, 0))
            power = np.outer(commanded[early] @ reading_power[late], read[late] @ command_power[early])
            found.append(self.reading_speed[late].T @ self.command_speed[early] / np.sqrt(power + 1e-30))
        return np.array(found)

    def mismatch(self) -> float:
        """Return the share of the motion that follows no command at an ordinary lag, whatever the wiring."""
        return float(np.mean(1 - (self.correlations() ** 2).max(axis=(0, 2))))

    def reversals(self) -> int:
        """Return how often the commands turn round while the joints are read, over all joints."""
        count = 0
        for speed in (self.command_speed * self.read).T:
            brisk = speed[np.abs(speed) > max(0.3 * speed.std(), _LEAST_SPEED)]
            count += int(np.count_nonzero(np.diff(np.sign(brisk))))
        return count


def track(log: Recording) -> Tracking | None:
    """Return the log's commands and readings on one grid, or None if no commanded joint moves."""
    joints = [joint for joint in log.joints if log.get(joint, "command") and log.get(joint, "position")]
    if not joints:
        return None
    commands = [log.series(joint, "command") for joint in joints]
    readings = [log.series(joint, "position") for joint in joints]
    first = min(series.time[0] for series in readings)
    last = max(series.time[-1] for series in readings)
    first = np.clip(min(series.time[0] for series in commands), first - _REACH, first)
    last = np.clip(max(series.time[-1] for series in commands), last, last + _REACH)
    time = first + STEP * np.arange(math.floor((last - first) / STEP) + 1)
    if len(time) < 4 * len(ORDINARY_LAGS):
        return None
    # The mean of two looks at each step, so that a command is not late by up to a step.
    command = np.transpose([(s.held(time - STEP / 4) + s.held(time + STEP / 4)) / 2 for s in commands])
    reading = np.transpose([series.at(time) for series in readings])
    powered = np.transpose([is_powered(log, joint, time) for joint in joints])
    commanded = _inner(powered & np.transpose([(time >= s.time[0]) & (time <= s.time[-1]) for s in commands]))
    read = _inner(powered & np.transpose([is_logged(series, time) for series in readings]))
    command_speed = speed_of(command) * commanded
    reading_speed = speed_of(reading) * read
    moving = np.maximum(command_speed.std(axis=0), reading_speed.std(axis=0)) > _LEAST_SPEED
    if not moving.any():
        return None
    return Tracking(
        joints=tuple(joint for joint, moves in zip(joints, moving, strict=True) if moves),
        time=time,
        command=command[:, moving],
        reading=reading[:, moving],
        command_speed=command_speed[:, moving],
        reading_speed=reading_speed[:, moving],
        commanded=commanded[:, moving],
        read=read[:, moving],
    )


def speed_of(values: Array) -> Array:
    """Return the smoothed rate of change of values that are `STEP` seconds apart along their first axis."""
    return ndimage.gaussian_filter1d(values, _SMOOTHING / STEP, axis=0, order=1, mode="nearest") / STEP


def smooth(values: Array) -> Array:
    """Return values that are `STEP` seconds apart along their first axis, smoothed as the speeds are."""
    return ndimage.gaussian_filter1d(values, _SMOOTHING / STEP, axis=0, mode="nearest")


def is_logged(series: Series, time: Array) -> NDArray[np.bool_]:
    """Return whether each time lies between two samples that are close together."""
    after = np.searchsorted(series.time, time)
    inside = (after > 0) & (after < len(series))
    gap = series.time[np.minimum(after, len(series) - 1)] - series.time[np.maximum(after - 1, 0)]
    return inside & (gap <= _HOLE)


def is_powered(log: Recording, joint: str, time: Array) -> NDArray[np.bool_]:
    """Return whether the joint's position loop is closed at each time, as far as the log says."""
    powered = np.ones(len(time), bool)
    for channel in ("enabled", "kp"):
        if switch := log.get(joint, channel):
            powered &= switch.held(time) > 0
    return powered


def _inner(known: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Return where a smoothed speed draws only on known samples."""
    return ndimage.minimum_filter1d(known, round(5 * _SMOOTHING / STEP) + 1, axis=0, mode="constant")

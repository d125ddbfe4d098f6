"""The edits that mend a log: other stamps, fewer samples or another scale, for some of its columns."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Iterable

import numpy as np
from numpy.typing import NDArray

from sim2real_ros.logs.recording import COMMAND_CHANNELS, Recording, Series
from sim2real_ros.robot.quantities import Array

READING_CHANNELS = ("position", "velocity", "effort", "current", "temperature")


def command_columns(log: Recording) -> list[str]:
    """Return the names of the columns that were sent to the robot."""
    return [name for name in log.columns if name.rpartition(".")[2] in COMMAND_CHANNELS]


def state_columns(log: Recording) -> list[str]:
    """Return the names of the columns that came from the robot."""
    return [name for name in log.columns if name.rpartition(".")[2] not in COMMAND_CHANNELS]


def with_columns(log: Recording, columns: dict[str, Series]) -> Recording:
    """Return the log with these columns in place of its own."""
    return dataclasses.replace(log, columns={**log.columns, **columns})


def restamped(log: Recording, names: Iterable[str], stamps: Callable[[Array], Array]) -> Recording:
    """Return the log with `stamps(time)` as the stamps of these columns. Shared stamps stay shared.

    A sample whose new stamp is NaN is left out. A column that would lose every sample stays as it is.
    """
    changes: dict[int, tuple[NDArray[np.bool_], Array]] = {}
    columns = {}
    for name in names:
        series = log.columns[name]
        if id(series.time) not in changes:
            time = stamps(series.time)
            kept = np.isfinite(time)
            changes[id(series.time)] = (kept, time[kept])
        kept, time = changes[id(series.time)]
        if len(time):
            columns[name] = Series(time, series.values if kept.all() else series.values[kept])
    return with_columns(log, columns)


def with_clock_slowed(log: Recording, names: Iterable[str], rate: float, origin: float) -> Recording:
    """Return the log with the time since `origin` divided by `rate`, in these columns."""
    return restamped(log, names, lambda time: origin + (time - origin) / rate)


def sampled_with(log: Recording, time: Array, names: Iterable[str]) -> list[str]:
    """Return those of the columns `names` that have exactly these stamps."""
    return [
        name
        for name in names
        if log.columns[name].time is time or np.array_equal(log.columns[name].time, time)
    ]

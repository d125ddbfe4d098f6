"""A log of any format, as named signals with their own stamps."""

from __future__ import annotations

import math
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from sim2real_ros.inputs.errors import Where, suggest
from sim2real_ros.robot.quantities import Array

# What a column named `<joint>.<channel>` holds, with its unit for a revolute joint.
JOINT_CHANNELS = {
    "command": "rad",  # the position target
    "position": "rad",
    "velocity": "rad/s",
    "effort": "N·m",
    "current": "A",
    "temperature": "°C",
    "voltage": "V",
    "kp": "N·m/rad",
    "kd": "N·m·s/rad",
    "command_velocity": "rad/s",
    "command_effort": "N·m",  # feedforward
    "enabled": "",  # 0 while the motor is off
}
_MOTION = ("command", "position", "velocity", "effort")
# These stay in force until their next sample, as a goal does. Some logs have them only when they change.
COMMAND_CHANNELS = ("command", "command_velocity", "command_effort", "kp", "kd", "enabled")
_SELDOM = 0.1  # s without a sample


@dataclass(frozen=True, eq=False)
class Series:
    """One signal: at least one sample, all finite, unfiltered, in time order. Stamps may repeat."""

    time: Array  # s, on the log's own clock, which need not start at zero
    values: Array

    def __len__(self) -> int:
        return len(self.time)

    @property
    def period(self) -> float:
        """Return the median step between distinct stamps, in s, or NaN if there is only one."""
        steps = np.diff(self.time)
        return float(np.median(steps[steps > 0])) if steps.any() else math.nan

    def at(self, time: Array) -> Array:
        """Return the values at these times, interpolated linearly as suits a measurement. The ends are held."""
        return np.interp(time, self.time, self.values)

    def held(self, time: Array) -> Array:
        """Return the latest sample at each time, as suits a command. Earlier times get the first sample."""
        latest = np.searchsorted(self.time, time, side="right") - 1
        return self.values[np.maximum(latest, 0)]

    def distinct(self) -> Series:
        """Return the signal with only the last sample at each stamp."""
        last = np.append(self.time[1:] > self.time[:-1], True)
        return self if last.all() else Series(self.time[last], self.values[last])


@dataclass(frozen=True, eq=False)
class Recording:
    """A log's signals, in SI units. Columns that were sampled together share one `time` array."""

    source: Path
    format: str
    columns: dict[str, Series]  # `<joint>.<channel>`, and any other signal under its own name
    metadata: dict[str, Any] = field(default_factory=dict)
    notes: tuple[str, ...] = ()  # what the reader skipped, reordered or assumed, for the user to see
    stated_efforts: frozenset[str] = frozenset()  # the joints whose effort came with a unit or a scale
    effort_doubt: str = ""  # why the efforts may not be in N·m, and how to settle it

    @property
    def joints(self) -> tuple[str, ...]:
        """Return the joints that have a command, position, velocity or effort, in the log's order."""
        pairs = (name.rpartition(".") for name in self.columns)
        return tuple(dict.fromkeys(joint for joint, _, channel in pairs if joint and channel in _MOTION))

    @property
    def start(self) -> float:
        """Return the earliest stamp of any column, in s."""
        return min((float(series.time[0]) for series in self.columns.values()), default=math.nan)

    @property
    def end(self) -> float:
        """Return the latest stamp of any column, in s."""
        return max((float(series.time[-1]) for series in self.columns.values()), default=math.nan)

    def get(self, joint: str, channel: str) -> Series | None:
        """Return one channel of a joint, or None if the log lacks it."""
        return self.columns.get(f"{joint}.{channel}")

    def series(self, joint: str, channel: str) -> Series:
        """Return one channel of a joint, or raise if the log lacks it."""
        return self.column(f"{joint}.{channel}")

    def column(self, name: str) -> Series:
        """Return the column of this name, or raise an error that suggests the nearest."""
        if name not in self.columns:
            raise Where(self.source).error(f"has no column '{name}'. {suggest(name, self.columns)}")
        return self.columns[name]

    def between(self, start: float, end: float) -> Recording:
        """Return the samples stamped from `start` to `end`, both included.

        A command, gain or goal that is seldom logged begins with the value then in force. Nothing else is copied.
        """
        columns = {}
        cuts = {}
        for name, series in self.columns.items():
            if id(series.time) not in cuts:
                part = slice(np.searchsorted(series.time, start), np.searchsorted(series.time, end, "right"))
                cuts[id(series.time)] = part, series.time[part]
            part, time = cuts[id(series.time)]
            if len(time):
                columns[name] = Series(time, series.values[part])
        if not columns:
            raise Where(self.source).error(
                f"has no sample from {start - self.start:g} s to {end - self.start:g} s; "
                f"it lasts {self.end - self.start:g} s"
            )
        first = min(float(series.time[0]) for series in columns.values())
        for name, series in self.columns.items():
            is_seldom = name not in columns or columns[name].time[0] > first + _SELDOM
            if is_seldom and _is_held(name) and series.time[0] < first:
                columns[name] = _begun_at(first, series, columns.get(name))
        return replace(self, columns={name: columns[name] for name in self.columns if name in columns})


def _is_held(column: str) -> bool:
    joint, _, channel = column.rpartition(".")
    return column.startswith("goal[") or (bool(joint) and channel in COMMAND_CHANNELS)


def _begun_at(first: float, whole: Series, cut: Series | None) -> Series:
    """Return the `cut` of a series, if it has one, after a sample of the value that is in force at `first`."""
    time = np.array([first])
    values = whole.held(time)
    if cut is None:
        return Series(time, values)
    return Series(np.append(time, cut.time), np.append(values, cut.values))

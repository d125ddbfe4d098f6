"""A CSV log: a time column or a fixed rate, and a signal in every other column."""

from __future__ import annotations

import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from sim2real_ros.inputs.errors import Where, suggest
from sim2real_ros.logs.column_map import ColumnMap, ColumnSource, apply_map
from sim2real_ros.logs.csv_text import read_table
from sim2real_ros.logs.recording import JOINT_CHANNELS, Recording
from sim2real_ros.logs.table import ColumnTable, Timeline
from sim2real_ros.logs.units import split_unit, to_si
from sim2real_ros.robot.quantities import Array

_TIME_NAME = re.compile(r"(?:time|timestamp|stamp|t)(?:_(s|sec|ms|us|ns))?", re.IGNORECASE)
_LATEST = 1e11  # s: the year 5138, so a larger stamp counts something smaller than seconds

# What Universal Robots' RTDE recorder writes, under the joint names of their ROS description.
_RTDE = ColumnMap(
    joints=tuple(
        f"{name}_joint"
        for name in ("shoulder_pan", "shoulder_lift", "elbow", "wrist_1", "wrist_2", "wrist_3")
    ),
    columns={
        "{joint}.command": ColumnSource("target_q_{index}"),
        "{joint}.position": ColumnSource("actual_q_{index}"),
        "{joint}.velocity": ColumnSource("actual_qd_{index}"),
        "{joint}.current": ColumnSource("actual_current_{index}"),
        "{joint}.temperature": ColumnSource("joint_temperatures_{index}"),
        "{joint}.voltage": ColumnSource("actual_joint_voltage_{index}"),
    },
)


def read_csv(path: Path, layout: ColumnMap) -> Recording:
    """Read one CSV file. The columns of a Universal Robots RTDE log are recognized, and given our names."""
    notes: list[str] = []
    headings, table = read_table(path, notes)
    if not len(table):
        raise Where(path).error("has no rows of numbers")
    clock = _time_column(headings, layout, path)
    names: list[str | None] = []
    scale = []
    for index, heading in enumerate(headings):
        name, factor = _signal_name(heading, path)
        if name and name in names:
            raise Where(path).error(
                f"columns {names.index(name) + 1} and {index + 1} are both named '{name}'"
            )
        names.append(name if name and index != clock else None)
        scale.append(factor)
    time = _time(table, headings, clock, layout, path)
    columns = Timeline(time, Where(path), notes).signals(table, names, scale)
    recording = Recording(path, "csv", columns, notes=tuple(notes))
    if "actual_q_5" in columns and not layout.columns:
        present = {k: v for k, v in _RTDE.columns.items() if v.column.format(index=0) in columns}
        return apply_map(replace(recording, format="rtde"), replace(_RTDE, columns=present))
    return recording


def read_csv_folder(path: Path, layout: ColumnMap) -> Recording:
    """Read one run from a folder of CSV files. A column that is not a joint's is named `<file>/<column>`."""
    files = sorted(path.glob("*.[cC][sS][vV]"))
    wanted = {name.partition("/")[0] for source in layout.columns.values() for name in source.names()}
    columns = {}
    notes = []
    origin: dict[str, str] = {}
    chosen = [file for file in files if file.stem in wanted]
    for file in chosen or files:
        part = read_csv(file, layout)
        notes += [f"{file.name}: {note}" for note in part.notes]
        for name, series in part.columns.items():
            own = name.rpartition(".")[2] in JOINT_CHANNELS and "." in name and file.stem not in wanted
            if own and name in columns:
                raise Where(path).error(
                    f"'{name}' is in both {origin[name]} and {file.name}. If they are separate runs, "
                    "name the files rather than their folder."
                )
            key = name if own else f"{file.stem}/{name}"
            columns[key] = series
            origin[name] = file.name
    return Recording(path, "csv", columns, notes=tuple(notes))


def _signal_name(heading: str, path: Path) -> tuple[str, float]:
    """Return a column's name and its factor to SI. Only a joint's column is converted, and loses its unit."""
    name, unit = split_unit(heading)
    joint, _, channel = name.rpartition(".")
    channel = channel.strip().lower()
    if not joint or channel not in JOINT_CHANNELS:
        return heading, 1.0
    return f"{joint.strip()}.{channel}", to_si(unit, channel, Where(path, f"column '{heading}'"))


def _time_column(headings: list[str], layout: ColumnMap, path: Path) -> int | None:
    bare = [split_unit(heading)[0] for heading in headings]
    if layout.time is not None:
        if layout.time not in headings + bare:
            raise Where(path).error(f"has no time column '{layout.time}'. {suggest(layout.time, headings)}")
        if layout.time in headings:
            return headings.index(layout.time)
        return bare.index(layout.time)
    found = [index for index, name in enumerate(bare) if _TIME_NAME.fullmatch(name)]
    found = [index for index in found if bare[index].lower() == "time"] or found
    if layout.rate is None and len(found) != 1:
        raise Where(path).error(
            f"has {'more than one' if found else 'no'} 'time' column. Name it with --time, or give the "
            f"sampling --rate. {suggest('time', headings)}"
        )
    return found[0] if found else None


def _time(table: ColumnTable, headings: list[str], clock: int | None, layout: ColumnMap, path: Path) -> Array:
    if layout.rate is not None:
        return np.arange(len(table)) / layout.rate
    assert clock is not None
    where = Where(path, f"column '{headings[clock]}'")
    name, unit = split_unit(headings[clock])
    suffix = _TIME_NAME.fullmatch(name)
    named_unit = suffix[1].lower() if suffix and suffix[1] else None  # as in `time_ms`
    unit = layout.time_unit or unit or named_unit
    time = table.column(clock) / round(1 / to_si(unit, "time", where))
    known = time[np.isfinite(time)]
    if not len(known):
        raise where.error("holds no times. Write them as seconds, or as 2024-05-31T14:30:00.250.")
    if np.abs(known).max() > _LATEST:
        raise where.error(f"{np.abs(known).max():.15g} is too large for seconds. Give its --time-unit.")
    return time

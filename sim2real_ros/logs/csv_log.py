"""A CSV log: a time column or a fixed rate, and a signal in every other column."""

from __future__ import annotations

import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from sim2real_ros.inputs.errors import Where, suggest
from sim2real_ros.logs.column_map import ColumnMap, ColumnSource, apply_map
from sim2real_ros.logs.csv_header import Header
from sim2real_ros.logs.csv_text import read_rows
from sim2real_ros.logs.currents import UR_JOINTS
from sim2real_ros.logs.recording import JOINT_CHANNELS, Recording
from sim2real_ros.logs.table import ColumnTable, Timeline
from sim2real_ros.logs.units import CURRENT, split_unit, to_si
from sim2real_ros.robot.quantities import Array

_TIME_NAME = re.compile(r"(?:time|timestamp|stamp|t)(?:_(s|sec|ms|us|ns))?", re.IGNORECASE)
_LATEST = 1e11  # s: the year 5138, so a larger stamp counts something smaller than seconds
_HOW_TO_MAP = "a --map, or as in --column knee.position=2"

# What Universal Robots' RTDE recorder writes, under the joint names of their ROS description.
_RTDE = ColumnMap(
    joints=UR_JOINTS,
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
    header, table = read_rows(path, notes, layout.headings)
    headings = header.names
    if not len(table):
        raise Where(path).error("has no rows of numbers")
    clock = _time_column(header, layout, path)
    numbers = _mapped_numbers(header, layout, path, notes)
    names: list[str | None] = []
    scale = []
    stated = set()
    for index, heading in enumerate(headings):
        name, factor = _signal_name(heading, path, notes)
        if name.endswith(".effort") and split_unit(heading)[1]:
            stated.add(name.removesuffix(".effort"))
        name = numbers.get(index, name)
        if name and name in names:
            raise Where(path).error(
                f"columns {names.index(name) + 1} and {index + 1} are both named '{name}'"
            )
        names.append(name if name and index != clock else None)
        scale.append(factor)
    time = _time(table, headings, clock, layout, path)
    columns = Timeline(time, Where(path), notes).signals(table, names, scale)
    recording = Recording(
        path, "csv", columns, notes=tuple(dict.fromkeys(notes)), stated_efforts=frozenset(stated)
    )
    if "actual_q_5" in columns and not layout.columns:
        present = {k: v for k, v in _RTDE.columns.items() if str(v.column).format(index=0) in columns}
        return apply_map(replace(recording, format="rtde"), replace(_RTDE, columns=present))
    return recording


def read_csv_folder(path: Path, layout: ColumnMap) -> Recording:
    """Read one run from a folder of CSV files. A column that is not a joint's is named `<file>/<column>`."""
    files = sorted(path.glob("*.[cC][sS][vV]"))
    wanted = {name.partition("/")[0] for source in layout.columns.values() for name in source.names()}
    columns = {}
    notes = []
    origin: dict[str, str] = {}
    stated: frozenset[str] = frozenset()
    chosen = [file for file in files if file.stem in wanted]
    for file in chosen or files:
        part = read_csv(file, layout)
        notes += [f"{file.name}: {note}" for note in part.notes]
        stated |= part.stated_efforts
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
    return Recording(path, "csv", columns, notes=tuple(notes), stated_efforts=stated)


def _mapped_numbers(header: Header, layout: ColumnMap, path: Path, notes: list[str]) -> dict[int, str]:
    """Return the columns that the map takes by number, each by its index with that number as its name."""
    if header.line is None and not layout.columns:
        notes.append(f"it {_numbered(header)}; say what they hold with {_HOW_TO_MAP}")
    own = {name.removeprefix(f"{path.stem}/") for name in layout.sources()}
    numbers = {_column_index(name, header, path): name for name in sorted(own) if _is_number(name, header)}
    if numbers and header.line is not None:
        shown = ", ".join(f"{name} is '{header.names[index]}'" for index, name in sorted(numbers.items()))
        notes.append(f"by the headings in line {header.line + 1}, column {shown}")
    return numbers


def _is_number(name: str, header: Header) -> bool:
    """Return whether a name in the map is a column's number. Where headings are numbers, it is one of those."""
    has_numbers_as_headings = header.line is not None and any(map(str.isdecimal, header.names))
    return name.isdecimal() and not has_numbers_as_headings


def _column_index(number: str, header: Header, path: Path) -> int:
    if not 1 <= int(number) <= len(header.names):
        raise Where(path).error(
            f"has no column {number}: its columns are numbered from 1 to {len(header.names)}. "
            "In a pattern, {number} counts from 1."
        )
    return int(number) - 1


def _numbered(header: Header) -> str:
    return f"has no heading row, so its columns are numbered from 1 to {len(header.names)}"


def _signal_name(heading: str, path: Path, notes: list[str]) -> tuple[str, float]:
    """Return a column's name and its factor to SI. Only a joint's column is converted, and loses its unit."""
    name, unit = split_unit(heading)
    joint, _, channel = name.rpartition(".")
    channel = channel.strip().lower()
    if not joint or channel not in JOINT_CHANNELS:
        return heading, 1.0
    if channel == "effort" and unit in CURRENT:
        channel = "current"
        notes.append(f"efforts in {unit} were read as currents")
    return f"{joint.strip()}.{channel}", to_si(unit, channel, Where(path, f"column '{heading}'"))


def _time_column(header: Header, layout: ColumnMap, path: Path) -> int | None:
    headings = header.names
    bare = [split_unit(heading)[0] for heading in headings]
    if layout.time is not None:
        wanted = str(layout.time)
        if _is_number(wanted, header):
            return _column_index(wanted, header, path)
        if wanted not in headings + bare:
            raise Where(path).error(f"has no time column '{wanted}'. {suggest(wanted, headings)}")
        if wanted in headings:
            return headings.index(wanted)
        return bare.index(wanted)
    if header.line is None and layout.rate is None:
        raise Where(path).error(
            f"{_numbered(header)}. Give the time column's number with --time, or the sampling --rate. "
            f"Say what the others hold with {_HOW_TO_MAP}."
        )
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
